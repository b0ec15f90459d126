"""Signing in and out, and the check that stands before every page and API call."""

from collections.abc import Mapping
from hmac import compare_digest
from http import HTTPStatus
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.http import HttpProcessingError

from nbfilterd.common import log
from nbfilterd.common.domain import DAY
from nbfilterd.doors.web import passwords
from nbfilterd.doors.web.context import RequestContext, RequestError, WebDoor
from nbfilterd.doors.web.render import plain_page
from nbfilterd.engine import signed_tokens
from nbfilterd.engine.signed_tokens import Login, Purpose

SESSION_SECONDS = 7 * DAY

_COOKIE = "nbfilterd"
MAX_FORM_BYTES = 8192


async def sign_in(door: WebDoor, request: web.Request) -> web.Response:
    """Swaps the link's token for a cookie, and leaves its address at once, so that no page is ever shown there."""
    if "token" not in request.query:
        return sign_in_page(door, HTTPStatus.OK)
    link = await door.run(signed_tokens.check, door.engine, Purpose.LINK, request.query.get("token", ""))
    if link is None:
        raise RequestError(HTTPStatus.UNAUTHORIZED, "This link has expired, was ended, or is incomplete.")
    return await _begin_session(door, link.user, link)


async def sign_in_by_password(door: WebDoor, request: web.Request) -> web.Response:
    if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):  # there is no CSRF token yet
        return sign_in_page(door, HTTPStatus.FORBIDDEN, "Sign in on this page, and not from another site.")
    form = await _form(request.clone(client_max_size=MAX_FORM_BYTES))
    name, password = RequestContext.clean(form.get("name")), form.get("password")
    try:
        user = await passwords.user_of(door, request, name, password if isinstance(password, str) else "")
    except RequestError as error:
        return sign_in_page(door, error.status, str(error), name)
    return await _begin_session(door, user)


def sign_in_page(door: WebDoor, status: HTTPStatus, text: str = "", name: str = "") -> web.Response:
    return plain_page("sign_in", status, text=text, name=name, has_form=passwords.is_offered(door.engine.config))


async def _begin_session(door: WebDoor, user: str, link: Login | None = None) -> web.Response:
    session = await door.write(signed_tokens.issue, door.engine, Purpose.SESSION, user, SESSION_SECONDS, link)
    log.info("signed-in", user=user)
    return _with_cookie(door, "review", session, SESSION_SECONDS)


async def sign_out(context: RequestContext) -> web.Response:
    await context.write(signed_tokens.end_session, context.engine, context.login)
    log.info("signed-out", user=context.login.user)
    return _with_cookie(context.door, "./", "", 0)


async def admit(door: WebDoor, request: web.Request) -> RequestContext:
    """It reads nothing of the body, so `check_csrf` must follow."""
    if login := await door.run(signed_tokens.check, door.engine, *_token(request)):
        return RequestContext(door, request, login)
    if is_api(request):
        raise RequestError(HTTPStatus.UNAUTHORIZED, "Send a current API token as a Bearer.")
    raise RequestError(HTTPStatus.UNAUTHORIZED, "You are not signed in." if request.method != "GET" else "")


def is_api(request: web.Request) -> bool:
    return request.path.startswith("/api/")


def _token(request: web.Request) -> tuple[Purpose, str]:
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    if is_api(request) and scheme.lower() == "bearer":
        return Purpose.API, bearer.strip()
    return Purpose.SESSION, request.cookies.get(_COOKIE, "")


async def check_csrf(request: web.Request, login: Login) -> None:
    if request.method == "GET" or _token(request)[0] is Purpose.API:  # no browser sends a Bearer unasked
        return
    given = request.headers.get("X-CSRF-Token") if is_api(request) else (await _form(request)).get("csrf")
    if not (isinstance(given, str) and given.isascii() and compare_digest(given, login.csrf)):
        raise RequestError(HTTPStatus.FORBIDDEN, "The form's CSRF token is missing or stale. Reload the page.")


async def _form(request: web.Request) -> Mapping[str, object]:
    try:
        return await request.post()
    except ValueError, LookupError, HttpProcessingError:
        raise RequestError(HTTPStatus.BAD_REQUEST, "The form cannot be read.") from None


def _with_cookie(door: WebDoor, location: str, value: str, seconds: int) -> web.Response:
    url = urlsplit(door.settings.url)
    response = web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": location})
    # Strict would drop the cookie on the redirect from a link that was clicked in webmail.
    response.set_cookie(
        _COOKIE, value, max_age=seconds, path=url.path, httponly=True, samesite="Lax", secure=url.scheme == "https"
    )
    return response
