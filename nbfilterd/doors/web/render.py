"""Fill the templates. Everything is escaped, so text from mail stays text.

Every address in a page is relative and one level deep, so a proxy may serve the pages under any path.
"""

import math
import time
from datetime import datetime
from http import HTTPStatus
from importlib.resources import files
from urllib.parse import urlencode
from zlib import crc32

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from nbfilterd.common.domain import DAY
from nbfilterd.doors.web.context import RequestContext
from nbfilterd.engine.reports.review import PAGE_SIZE

_TYPES = {"style.css": "text/css", "keys.js": "text/javascript", "icon.svg": "image/svg+xml"}
_ASSETS = {name: (files("nbfilterd.doors.web") / "static" / name).read_bytes() for name in _TYPES}


def _age(moment: float) -> str:
    seconds = time.time() - moment
    for unit, length in (("d", DAY), ("h", 3600), ("min", 60)):
        if seconds >= length:
            return f"{int(seconds // length)} {unit} ago"
    return "just now"


def _sender(field: str) -> tuple[str, str]:
    """Name and address. A field that is more than that is shown whole, as its address may be a decoy."""
    name, _, address = field.removesuffix(">").rpartition("<")
    return (name.strip(' "'), address) if field.endswith(">") and "<" not in name else ("", field)


_templates = Environment(
    loader=PackageLoader("nbfilterd.doors.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals.update(PAGE_SIZE=PAGE_SIZE, assets_version=f"{crc32(b''.join(_ASSETS.values())):x}")
_templates.filters.update(
    age=_age,
    sender=_sender,
    log1p=math.log1p,
    number="{:,}".format,
    percent="{:.2%}".format,
    moment=lambda moment: datetime.fromtimestamp(moment).astimezone().isoformat(" ", "seconds"),
)


async def page(context: RequestContext, name: str, **shown: object) -> web.Response:
    def url(path: str, **query: object) -> str:
        """It keeps the user whom the administrator is looking at."""
        query = {"user": context.user if context.login.is_admin else "", **query}
        return f"{path}?{urlencode({key: value for key, value in query.items() if value})}"

    def fill() -> str:
        common = {"context": context, "url": url, "page": name, "notice": "", "settings": context.door.settings}
        return _templates.get_template(f"{name}.html").render(common | shown)

    return web.Response(text=await context.run(fill), content_type="text/html")


def error_page(status: HTTPStatus, text: str) -> web.Response:
    html = _templates.get_template("error.html").render(status=status, text=text)
    return web.Response(status=status, text=html, content_type="text/html")


def asset_routes() -> list[web.RouteDef]:
    """The same bytes for everybody, so they need no sign-in: the page that asks for one uses them."""

    async def asset(request: web.Request) -> web.Response:
        name, lasting = request.path.rpartition("/")[2], {"Cache-Control": "max-age=31536000, immutable"}
        return web.Response(body=_ASSETS[name], content_type=_TYPES[name], charset="utf-8", headers=lasting)

    return [web.get(f"/{name}", asset) for name in _ASSETS]
