"""The review page's addresses, and how a failure at any of them is answered."""

from functools import partial
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import StoreUnavailable
from nbfilterd.doors.web import api, marking, pages, settings, why
from nbfilterd.doors.web.context import RequestError, Route, WebDoor
from nbfilterd.doors.web.render import asset_routes, plain_page
from nbfilterd.doors.web.sign_in import admit, check_csrf, is_api, sign_in, sign_in_by_password, sign_in_page, sign_out
from nbfilterd.doors.web.uploads import Uploads

SIGNED_IN: dict[tuple[str, str], Route] = {
    ("GET", "/"): pages.home,
    ("GET", "/review"): pages.review,
    ("GET", "/lessons"): pages.lessons,
    ("GET", "/tokens"): pages.tokens,
    ("GET", "/users"): pages.users,
    ("POST", "/undo-wave"): pages.call_off_wave,
    ("GET", "/why"): why.listed,
    ("POST", "/why"): why.given,
    ("POST", "/mark"): marking.mark,
    ("GET", "/settings"): settings.show,
    ("POST", "/settings"): settings.choose,
    ("POST", "/senders"): settings.change_rule,
    ("POST", "/sign-out"): sign_out,
    ("POST", "/api/classify"): api.classify,
    ("POST", "/api/learn"): api.learn,
    ("GET", "/api/senders"): api.senders,
    ("POST", "/api/senders"): api.add_senders,
    ("DELETE", "/api/senders"): api.remove_senders,
}


def add_review(app: web.Application, door: WebDoor) -> None:
    uploads = Uploads()

    async def signed_in(route: Route, request: web.Request) -> web.StreamResponse:
        context = await admit(door, request)
        async with uploads.room_for(request):
            await check_csrf(request, context.login)
            return await route(context)

    app.middlewares.append(web.middleware(partial(_answer_failures, door)))
    app.add_routes([web.get("/sign-in", partial(sign_in, door)), *asset_routes()])
    app.add_routes([web.post("/sign-in", partial(sign_in_by_password, door))])
    app.add_routes([web.route(*place, partial(signed_in, route)) for place, route in SIGNED_IN.items()])


async def _answer_failures(door: WebDoor, request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RequestError as error:
        status, text = error.status, str(error)
    except web.HTTPRequestEntityTooLarge:
        status, text = HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit is {request.client_max_size >> 20} MB."
        text = "That is too long." if request.path == "/sign-in" else text
    except web.HTTPError as fault:
        status, text = HTTPStatus(fault.status), f"{fault.reason}."
    except ConnectionError:
        raise  # the visitor has gone
    except Exception as fault:  # its text may name paths and other users, so only the log gets it
        log.error("web-failed", path=request.path, cause=log.cause(fault))
        metrics.ERRORS.labels("web").inc()
        status, text = HTTPStatus.INTERNAL_SERVER_ERROR, "The filter failed; its log says why."
        if isinstance(fault, StoreUnavailable):
            status, text = HTTPStatus.SERVICE_UNAVAILABLE, "The store cannot be reached just now. Try again."
    if is_api(request) or "X-Row" in request.headers:
        return api.answer({"error": text}, status)
    if status is HTTPStatus.UNAUTHORIZED:
        return sign_in_page(door, status, text)
    return plain_page("error", status, text=text)
