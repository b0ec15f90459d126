"""What holds for every request, signed in or not: the Host that it may name, and the headers of its answer."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from nbfilterd.config.web import Web
from nbfilterd.doors.web import monitoring

_SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Server": "nbfilterd",
    "X-Content-Type-Options": "nosniff",
}


def check_host(settings: Web) -> Middleware:
    """Another site can point its own name at this address, and its scripts would then count as ours."""
    own = {"localhost", "127.0.0.1", "::1", settings.public_url and urlsplit(settings.public_url).hostname}
    if not isinstance(settings.address, Path):
        own.add(settings.address.host)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        host = re.sub(r":\d+$", "", request.headers.get("Host", "localhost")).strip("[]").lower()
        # Monitors on other machines, which `allow` lists, know this one by names that we cannot.
        is_remote_monitor = request.path in monitoring.PATHS and not settings.is_on_loopback
        if host not in own and not is_remote_monitor:
            raise web.HTTPForbidden(text="This is not the name of this server. Behind a proxy, set [web] public_url.\n")
        return await handler(request)

    return check


async def add_safety_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_SAFETY_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
