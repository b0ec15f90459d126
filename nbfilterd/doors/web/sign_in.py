"""Signing in and out, and the check that stands before every page and API call."""

from hmac import compare_digest
from http import HTTPStatus
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.http import HttpProcessingError

from nbfilterd.common import log
from nbfilterd.common.domain import DAY
from nbfilterd.doors.web.context import RequestContext, RequestError, WebDoor
from nbfilterd.engine import signed_tokens
from nbfilterd.engine.signed_tokens import Login, Purpose

SESSION_SECONDS = 7 * DAY

_COOKIE = "nbfilterd"
_NEW_LINK = "Ask your administrator for a new link."


async def sign_in(door: WebDoor, request: web.Request) -> web.Response:
    """Swaps the link's token for a cookie, and leaves its address at once, so that no page is ever shown there."""
    link = await door.run(signed_tokens.check, door.engine, Purpose.LINK, request.query.get("token", ""))
    if link is None:
        raise RequestError(HTTPStatus.UNAUTHORIZED, f"This link has expired, was ended, or is incomplete. {_NEW_LINK}")
    session = await door.run(signed_tokens.issue, door.engine, Purpose.SESSION, link.user, SESSION_SECONDS, link)
    log.info("signed-in", user=link.user)
    return _with_cookie(door, "review", session, SESSION_SECONDS)


async def sign_out(context: RequestContext) -> web.Response:
    await context.run(signed_tokens.end_session, context.engine, context.login)
    log.info("signed-out", user=context.login.user)
    return _with_cookie(context.door, "./", "", 0)


async def admit(door: WebDoor, request: web.Request) -> RequestContext:
    """Nothing of the body is read before the visitor is known."""
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    is_api = request.path.startswith("/api/")
    if is_api and scheme.lower() == "bearer":  # no browser sends this unasked, so it needs no CSRF token
        if login := await door.run(signed_tokens.check, door.engine, Purpose.API, bearer.strip()):
            return RequestContext(door, request, login)
    elif login := await door.run(signed_tokens.check, door.engine, Purpose.SESSION, request.cookies.get(_COOKIE, "")):
        if request.method == "POST":
            await _check_csrf(request, login, is_api)
        return RequestContext(door, request, login)
    if is_api:
        raise RequestError(HTTPStatus.UNAUTHORIZED, "Send a current API token as a Bearer.")
    raise RequestError(HTTPStatus.UNAUTHORIZED, f"You are not signed in. {_NEW_LINK}")


async def _check_csrf(request: web.Request, login: Login, is_api: bool) -> None:
    try:
        given = request.headers.get("X-CSRF-Token") if is_api else (await request.post()).get("csrf")
    except (ValueError, LookupError, HttpProcessingError):
        raise RequestError(HTTPStatus.BAD_REQUEST, "The form cannot be read.") from None
    if not (isinstance(given, str) and given.isascii() and compare_digest(given, login.csrf)):
        raise RequestError(HTTPStatus.FORBIDDEN, "The form's CSRF token is missing or stale. Reload the page.")


def _with_cookie(door: WebDoor, location: str, value: str, seconds: int) -> web.Response:
    url = urlsplit(door.settings.url)
    response = web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": location})
    # Strict would drop the cookie on the redirect from a link that was clicked in webmail.
    response.set_cookie(
        _COOKIE, value, max_age=seconds, path=url.path, httponly=True, samesite="Lax", secure=url.scheme == "https"
    )
    return response
