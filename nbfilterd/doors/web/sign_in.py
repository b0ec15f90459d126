"""Signing in and out, and the check that stands before every page and API call."""

from hmac import compare_digest
from http import HTTPStatus
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.http import HttpProcessingError

from nbfilterd.common import log
from nbfilterd.common.domain import DAY
from nbfilterd.doors.web import signed_tokens
from nbfilterd.doors.web.context import Refusal, RequestContext, WebContext
from nbfilterd.doors.web.signed_tokens import Pass, Purpose

SESSION_SECONDS = 7 * DAY

_COOKIE = "nbfilterd"
_NEW_LINK = "Ask your administrator for a new link; `nbfilterd web-link` prints one."


async def sign_in(desk: WebContext, request: web.Request) -> web.Response:
    """Swaps the link's token for a cookie, and leaves its address at once, so that no page is ever shown there."""
    store = desk.service.engine.store
    link = await desk.run(signed_tokens.check, store, Purpose.LINK, request.query.get("token", ""))
    if link is None:
        raise Refusal(HTTPStatus.UNAUTHORIZED, f"This link has expired, or is incomplete. {_NEW_LINK}")
    session = await desk.run(signed_tokens.issue, store, Purpose.SESSION, link.user, SESSION_SECONDS)
    log.info("signed-in", user=link.user)
    return _with_cookie(desk, "review", session, SESSION_SECONDS)


async def sign_out(visit: RequestContext) -> web.Response:
    return _with_cookie(visit.desk, "./", "", 0)


async def admit(desk: WebContext, request: web.Request) -> RequestContext:
    """Nothing of the body is read before the visitor is known."""
    store = desk.service.engine.store
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    is_api = request.path.startswith("/api/")
    if is_api and scheme.lower() == "bearer":  # no browser sends this unasked, so it needs no CSRF token
        if holder := await desk.run(signed_tokens.check, store, Purpose.API, bearer.strip()):
            return RequestContext(desk, request, holder)
    elif holder := await desk.run(signed_tokens.check, store, Purpose.SESSION, request.cookies.get(_COOKIE, "")):
        if request.method == "POST":
            await _check_csrf(request, holder, is_api)
        return RequestContext(desk, request, holder)
    if is_api:
        raise Refusal(HTTPStatus.UNAUTHORIZED, "Send a current token from `nbfilterd web-link --api` as a Bearer.")
    raise Refusal(HTTPStatus.UNAUTHORIZED, f"You are not signed in. {_NEW_LINK}")


async def _check_csrf(request: web.Request, holder: Pass, is_api: bool) -> None:
    try:
        given = request.headers.get("X-CSRF-Token") if is_api else (await request.post()).get("csrf")
    except (ValueError, LookupError, HttpProcessingError):
        raise Refusal(HTTPStatus.BAD_REQUEST, "The form cannot be read.") from None
    if not (isinstance(given, str) and given.isascii() and compare_digest(given, holder.csrf)):
        raise Refusal(HTTPStatus.FORBIDDEN, "The form's CSRF token is missing or stale. Reload the page.")


def _with_cookie(desk: WebContext, location: str, value: str, seconds: int) -> web.Response:
    response, url = (
        web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": location}),
        urlsplit(desk.settings.url),
    )
    # Strict would drop the cookie on the redirect from a link that was clicked in webmail.
    response.set_cookie(
        _COOKIE, value, max_age=seconds, path=url.path, httponly=True, samesite="Lax", secure=url.scheme == "https"
    )
    return response
