"""One request by somebody who is signed in: whose mail they may reach, and what they asked for."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from enum import StrEnum
from http import HTTPStatus

from aiohttp import web

from nbfilterd.common.domain import NbfilterdError, StoreUnavailable
from nbfilterd.config.web import Web
from nbfilterd.doors.web.guessing import Guesses
from nbfilterd.engine.core import Engine
from nbfilterd.engine.reports.review import ReviewService
from nbfilterd.engine.review.disclosure import Disclosure
from nbfilterd.engine.review.items import ItemKey, ReviewItem
from nbfilterd.engine.signed_tokens import Login
from nbfilterd.sources.item import Item, Unreadable

MAX_READERS = 4
MAX_WRITERS = 2
MAX_LOGINS = 8
MAX_JOBS = 2


class RequestError(Exception):
    """Its text is for the visitor."""

    def __init__(self, status: HTTPStatus, text: str) -> None:
        super().__init__(text)
        self.status = status


class WebDoor:
    """What all requests share.

    It has threads of its own, so that visitors cannot take those that mail needs. Work that may wait, for the store's
    lock or for an IMAP server, has its own again, so that pages still open meanwhile.
    """

    def __init__(self, settings: Web, service: ReviewService) -> None:
        self.settings, self.service, self.engine = settings, service, service.engine
        self.disclosure, self.guesses, self.logins = Disclosure(service.engine), Guesses(), 0
        self.login_threads = ThreadPoolExecutor(MAX_LOGINS, "web login")
        self._readers, self._writers = (
            ThreadPoolExecutor(MAX_READERS, "web"),
            ThreadPoolExecutor(MAX_WRITERS, "web write"),
        )
        self._jobs = asyncio.Semaphore(MAX_JOBS)

    async def run[*Arguments, T](self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._readers, work, *arguments)

    async def write[*Arguments, T](self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._writers, work, *arguments)

    async def run_job[T](self, work: Callable[[Engine], T]) -> T:
        async with self._jobs:
            return await self.service.run_job(work)

    def close(self) -> None:
        for threads in (self._readers, self._writers, self.login_threads):
            threads.shutdown(wait=False, cancel_futures=True)


class RequestContext:
    def __init__(self, door: WebDoor, request: web.Request, login: Login) -> None:
        self.door, self.request, self.login = door, request, login
        self.engine, self.run, self.write = door.engine, door.run, door.write
        self.user = self._user_named(self.text("user") or login.user)

    def item_key(self, text: str) -> ItemKey:
        """The reverse of the function of this name. What is malformed names no message."""
        digits, _, user = self.clean(text).partition(":")
        return self._user_named(user), bytes.fromhex(digits) if re.fullmatch("[0-9a-f]{32}", digits) else b""

    def check_not_opted_out(self, user: str) -> None:
        if self.engine.config.users.is_opted_out(user):
            raise RequestError(HTTPStatus.FORBIDDEN, "This user has opted out, so nothing is learned from their mail.")

    def text(self, parameter: str) -> str:
        return self.clean(self.request.query.get(parameter))

    def choice(self, parameter: str, choices: Collection[str], default: str) -> str:
        if (given := self.text(parameter)) and given not in choices:
            raise RequestError(HTTPStatus.BAD_REQUEST, f"{parameter} must be one of {', '.join(choices)}.")
        return given or default

    def before(self) -> float | None:
        """The moment at which this page of a list begins."""
        return float(text) if re.fullmatch(r"[0-9]{1,12}(\.[0-9]{1,12})?", text := self.text("before")) else None

    @staticmethod
    def clean(given: object) -> str:
        """The store takes neither NUL nor the stand-ins for bytes that were not UTF-8."""
        return given.replace("\0", " ").encode(errors="replace").decode().strip() if isinstance(given, str) else ""

    def _user_named(self, named: str) -> str:
        """The only way from a request to a user's name. Only the administrator may name another."""
        user = named if named == self.login.user else self.engine.config.users.name(named)
        if user != self.login.user and not self.login.is_admin:
            raise RequestError(HTTPStatus.FORBIDDEN, "Your sign-in reaches only your own mail.")
        return user


Route = Callable[[RequestContext], Awaitable[web.StreamResponse]]


def item_key(item: ReviewItem) -> str:
    return f"{item.identity.hex()}:{item.user}"


def one_of[Word: StrEnum](kind: type[Word], name: str, given: object) -> Word:
    try:
        return kind(str(given))
    except ValueError:
        raise RequestError(HTTPStatus.BAD_REQUEST, f"{name} must be one of {', '.join(kind)}.") from None


def as_mail(name: str, data: bytes) -> bytes:
    try:
        return Item(name, data).read()
    except Unreadable as fault:
        raise RequestError(HTTPStatus.BAD_REQUEST, f"What you sent is {fault}.") from None


@contextmanager
def visitors_fault() -> Iterator[None]:
    """Around a call whose only faults, but for the store's, lie in what the visitor gave."""
    try:
        yield
    except StoreUnavailable:
        raise
    except NbfilterdError as fault:
        raise RequestError(HTTPStatus.BAD_REQUEST, f"{fault}.") from None
