"""The review page's addresses, and how a failure at any of them is answered."""

from functools import partial
from http import HTTPStatus

from aiohttp import web
from aiohttp.typedefs import Handler

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import StoreUnavailable
from nbfilterd.doors.web import api, pages
from nbfilterd.doors.web.context import RequestError, Route, WebDoor
from nbfilterd.doors.web.render import asset_routes, error_page
from nbfilterd.doors.web.sign_in import admit, sign_in, sign_out

SIGNED_IN: dict[tuple[str, str], Route] = {
    ("GET", "/"): pages.home,
    ("GET", "/review"): pages.verdicts,
    ("GET", "/lessons"): pages.lessons,
    ("GET", "/tokens"): pages.tokens,
    ("GET", "/why"): pages.why_listed,
    ("POST", "/why"): pages.why_given,
    ("POST", "/mark"): pages.mark,
    ("POST", "/sign-out"): sign_out,
    ("POST", "/api/classify"): api.classify,
    ("POST", "/api/learn"): api.learn,
}


def add_review(app: web.Application, door: WebDoor) -> None:
    async def signed_in(route: Route, request: web.Request) -> web.StreamResponse:
        return await route(await admit(door, request))

    app.middlewares.append(_answer_failures)
    app.add_routes([web.get("/sign-in", partial(sign_in, door)), *asset_routes()])
    app.add_routes([web.route(*place, partial(signed_in, route)) for place, route in SIGNED_IN.items()])


@web.middleware
async def _answer_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except RequestError as error:
        status, text = error.status, str(error)
    except web.HTTPRequestEntityTooLarge:
        status, text = HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The limit is {request.client_max_size >> 20} MB."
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
    if request.path.startswith("/api/") or "X-Row" in request.headers:
        return api.answer({"error": text}, status)
    return error_page(status, text)
