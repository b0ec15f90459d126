"""Signing in with a mailbox's name and password, which the site's IMAP server checks. Nothing is kept."""

import asyncio
import re
from http import HTTPStatus

from aiohttp import web

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import SHARED, NbfilterdError
from nbfilterd.config import Config
from nbfilterd.config.mailboxes import ImapServer
from nbfilterd.doors.web.context import MAX_LOGINS, RequestError, WebDoor
from nbfilterd.doors.web.guessing import WINDOW_SECONDS

MAX_LENGTH = 256

# A server may take "ada+x" or "ada*x" for somebody else than ada, whose mail the page would show.
_is_plain_name = re.compile(r"[^\s\x00-\x1f\x7f+*<>@\ud800-\udfff]+(@[\w.-]*\w)?").fullmatch
_WRONG = HTTPStatus.UNAUTHORIZED, "That name or password is not right."


def is_offered(config: Config) -> bool:
    return bool(config.imap or _site_server(config))


async def user_of(door: WebDoor, request: web.Request, name: str, password: str) -> str:
    """Raises RequestError unless the password is theirs."""
    config = door.engine.config
    if not (name and password):
        raise RequestError(HTTPStatus.BAD_REQUEST, "Give both your mailbox's name and its password.")
    if max(len(name), len(password)) > MAX_LENGTH:
        raise RequestError(*_WRONG)
    user, server, login = _account(config, name)
    client = _client(door, request)
    if door.logins >= MAX_LOGINS:
        raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, "The mail server is slow to answer. Try again in a minute.")
    if not (attempt := door.guesses.begin(user, client)):
        text = f"Too many wrong passwords. Try again in {WINDOW_SECONDS // 60} minutes."
        raise RequestError(HTTPStatus.TOO_MANY_REQUESTS, text)
    try:
        is_right = server is not None and user != SHARED and await _ask(door, server, login, password)
    except NbfilterdError as fault:
        door.guesses.excuse(attempt)
        log.error("sign-in-failed", cause=fault)
        metrics.ERRORS.labels("web").inc()
        text = "The mail server cannot check passwords just now. Try again in a minute."
        raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, text) from None
    if not is_right:
        log.warning("sign-in-refused", client=client)  # not the name: people type passwords there
        raise RequestError(*_WRONG)
    door.guesses.accept(attempt)
    return user


async def _ask(door: WebDoor, server: ImapServer, login: str, password: str) -> bool:
    door.logins += 1
    asking = asyncio.get_running_loop().run_in_executor(
        door.login_threads, door.service.is_password, server, login, password
    )
    try:
        return await asking
    finally:
        door.logins -= 1


def _account(config: Config, name: str) -> tuple[str, ImapServer | None, str]:
    """The user, and where and as whom to log in. An account's own server vouches for that account alone."""
    user = config.users.name(name)
    for account in config.imap if not (config.web and config.web.imap) else ():
        login = account.username or account.name
        if config.users.name(account.name) == user or name.lower() == login.lower():
            return config.users.name(account.name), account, login
    return user, _site_server(config) if _is_plain_name(name) else None, name


def _site_server(config: Config) -> ImapServer | None:
    return (config.web.imap if config.web else None) or config.imap_master


def _client(door: WebDoor, request: web.Request) -> str:
    """Behind a proxy, the address that it added last."""
    forwarded = ",".join(request.headers.getall("X-Forwarded-For", [])).rpartition(",")[2].strip()
    return forwarded if door.settings.public_url and forwarded else request.remote or ""
