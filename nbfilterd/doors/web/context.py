"""One request by somebody who is signed in: whose mail they may reach, and what they asked for."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from http import HTTPStatus
from typing import TypeVar, TypeVarTuple

from aiohttp import web

from nbfilterd.common.domain import DAY
from nbfilterd.config.web import Web
from nbfilterd.engine.core import Engine
from nbfilterd.engine.reports.review import ReviewService
from nbfilterd.engine.signed_tokens import Login

T = TypeVar("T")
Word = TypeVar("Word", bound=StrEnum)
Arguments = TypeVarTuple("Arguments")

MAX_THREADS = 4
MAX_JOBS = 2


class RequestError(Exception):
    """Its text is for the visitor."""

    def __init__(self, status: HTTPStatus, text: str) -> None:
        super().__init__(text)
        self.status = status


class WebDoor:
    """What all requests share. It has threads of its own, so that visitors cannot take those that mail needs."""

    def __init__(self, settings: Web, service: ReviewService) -> None:
        self.settings, self.service, self.engine = settings, service, service.engine
        self._threads = ThreadPoolExecutor(MAX_THREADS, "web")
        self._jobs = asyncio.Semaphore(MAX_JOBS)

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)

    async def run_job(self, work: Callable[[Engine], T]) -> T:
        async with self._jobs:
            return await self.service.run_job(work)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


class RequestContext:
    def __init__(self, door: WebDoor, request: web.Request, login: Login) -> None:
        self.door, self.request, self.login = door, request, login
        self.engine, self.run = door.engine, door.run
        self.kept_since = time.time() - door.settings.keep_days * DAY
        self.user = self.user_named("user")

    def user_named(self, parameter: str) -> str:
        """The only way from a request to a user's name. Only the administrator may name another."""
        named = self.text(parameter)
        if not named or named == self.login.user:
            return self.login.user
        user = self.engine.config.users.name(named)
        if user != self.login.user and not self.login.is_admin:
            raise RequestError(HTTPStatus.FORBIDDEN, "Your sign-in reaches only your own mail.")
        return user

    def text(self, parameter: str) -> str:
        """The store takes neither NUL nor the stand-ins for bytes that were not UTF-8."""
        return self.request.query.get(parameter, "").replace("\0", " ").encode(errors="replace").decode().strip()

    def page_number(self) -> int:
        return int(text) if re.fullmatch("[1-9][0-9]{0,6}", text := self.text("page")) else 1


Route = Callable[[RequestContext], Awaitable[web.StreamResponse]]


def one_of(kind: type[Word], name: str, given: object) -> Word:
    try:
        return kind(str(given))
    except ValueError:
        raise RequestError(HTTPStatus.BAD_REQUEST, f"{name} must be one of {', '.join(kind)}.") from None
