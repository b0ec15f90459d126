"""Open a verified, signed-in connection to an account, and put what goes wrong with one into a line."""

import imaplib
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache, partial
from itertools import count, takewhile
from pathlib import Path

from imapclient.exceptions import LoginError

from nbfilterd.common import log
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config.mailboxes import ImapAccount, ImapServer, MasteredAccount
from nbfilterd.doors.imap.client import ImapClient
from nbfilterd.doors.imap.faults import HungUp, Setbacks, Throttled, is_throttling
from nbfilterd.doors.imap.secrets import LoginRefused, check_files, password_of
from nbfilterd.doors.imap.session import SLOW_COMMAND_SECONDS, is_quotable, quoted
lazy from nbfilterd.doors.imap.oauth import access_token, discard_access_token

LINK_FAULTS = (OSError, imaplib.IMAP4.error)
MAX_COMMAND_PAUSE_SECONDS = 20
"""A command that would have to wait longer than this for a throttle ends with an error."""

_MAX_CONNECTIONS = 100
_TEMPORARY_CODES = ("[UNAVAILABLE]", "[INUSE]")

_slots: dict[object, threading.Semaphore] = {}


@contextmanager
def connected(
    account: ImapAccount, setbacks: Setbacks | None = None, patience: float = SLOW_COMMAND_SECONDS
) -> Iterator[ImapClient]:
    """`patience` is how many seconds the server may stay silent."""
    secret = access_token(account.oauth) if account.oauth else password_of(account)
    with _slot(account), _linked(account, setbacks or Setbacks(), patience) as client:
        with client.being_patient():
            _log_in(client, account, secret)
        yield client


def is_password(server: ImapServer, username: str, password: str) -> bool:
    """Whether the server takes this login. Raises NbfilterdError if it cannot say."""
    if not (username and password) or any(char < " " for char in username + password):
        return False  # these would end a field or a line of the login, and begin another
    try:
        with _linked(server, Setbacks(), SLOW_COMMAND_SECONDS) as client:
            _give_password(client, username, password)
    except LINK_FAULTS as fault:
        if isinstance(fault, LoginError) and not _is_temporary(fault):
            return False
        raise NbfilterdError(describe(server, fault).replace(password, "...")) from None
    return True


@contextmanager
def _slot(account: ImapAccount) -> Iterator[None]:
    """The master user's watch and its moves share one limit on connections."""
    if not isinstance(account, MasteredAccount):
        yield
        return
    slots = _slots.setdefault(
        (account.host, account.port, account.connections), threading.Semaphore(account.connections)
    )
    if not slots.acquire(timeout=SLOW_COMMAND_SECONDS):
        raise TimeoutError("all of the master user's connections are in use")
    try:
        yield
    finally:
        slots.release()


@contextmanager
def _linked(server: ImapServer, setbacks: Setbacks, patience: float) -> Iterator[ImapClient]:
    client, context = None, None if server.tls == "none" else _tls_context(server.ca_file)
    try:
        client = ImapClient(
            server.host, _port(server), context if server.tls == "implicit" else None, patience, setbacks
        )
        if server.tls == "starttls":
            client.starttls(context)
        yield client
        with suppress(*LINK_FAULTS):
            client.logout()  # never CLOSE, which expunges
    except LINK_FAULTS as fault:
        answer = client.farewell if client else str(fault)  # without a client, the greeting was a BYE
        if answer and is_throttling(answer):
            raise Throttled(answer) from None
        raise
    finally:
        with suppress(*LINK_FAULTS):
            if client:
                client.shutdown()


def connections(account: ImapAccount) -> Iterator[AbstractContextManager[ImapClient]]:
    """For commands: one connection after another, for as long as each ends at a damaged message or a short throttle."""
    setbacks, failures = Setbacks(_rest_briefly), [0]

    @contextmanager
    def attempt() -> Iterator[ImapClient]:
        with clear_errors(account), ExitStack() as session:
            client = session.enter_context(connected(account, setbacks))
            try:
                with session.pop_all():
                    yield client
            except (HungUp, Throttled) as fault:
                failures[0] += 1
                if failures[0] == _MAX_CONNECTIONS:
                    raise
                _rest_briefly(fault, setbacks.pause_after(fault))

    for _ in takewhile(lambda made: made == failures[0], count()):
        yield attempt()


def _rest_briefly(fault: ConnectionError, seconds: float) -> None:
    if seconds > MAX_COMMAND_PAUSE_SECONDS:
        raise fault
    time.sleep(seconds)


@contextmanager
def clear_errors(account: ImapAccount) -> Iterator[None]:
    """For commands, which end at the first fault."""
    try:
        yield
    except (*LINK_FAULTS, LoginRefused) as fault:
        raise NbfilterdError(f"IMAP account {account.name}: {describe(account, fault)}") from None


def describe(server: ImapServer, fault: Exception) -> str:
    if isinstance(fault, NbfilterdError):
        return log.printable(str(fault))
    if isinstance(fault, ssl.SSLCertVerificationError):
        cause = f"its certificate is not trusted ({fault.verify_message}); check host and ca_file"
    elif isinstance(fault, ssl.SSLError):
        cause = f"TLS failed ({fault.reason}); check port and tls"
    else:
        cause = getattr(fault, "strerror", None) or str(fault) or type(fault).__name__
    return log.printable(f"{server.host}:{_port(server)}: {cause}")


def check_settings(account: ImapAccount) -> None:
    """Raise for the faults that need no server to show."""
    try:
        check_files(account)
        if account.ca_file:
            _tls_context(account.ca_file)
    except NbfilterdError as fault:
        raise NbfilterdError(f"IMAP account {account.name}: {fault}") from None


def _port(server: ImapServer) -> int:
    return server.port or (993 if server.tls == "implicit" else 143)


@cache  # the system's certificates take a megabyte in each context
def _tls_context(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except ssl.SSLError:
        raise NbfilterdError(f"{ca_file}: holds no PEM certificate") from None
    except OSError as fault:
        raise NbfilterdError(f"{ca_file}: {fault.strerror}") from None


def _log_in(client: ImapClient, account: ImapAccount, secret: str) -> None:
    username = account.username or account.name
    try:
        if isinstance(account, MasteredAccount):
            client.plain_login(username, secret, account.name)
        elif account.mechanism == "oauthbearer":
            client.oauthbearer_login(username, secret)
        elif account.mechanism or account.oauth:
            client.oauth2_login(username, secret)
        else:
            _give_password(client, username, secret)
    except LoginError as fault:
        answer = str(fault).replace(secret, "...")
        if _is_temporary(fault):
            raise (Throttled if is_throttling(answer) else ConnectionError)(answer) from None
        if account.oauth:
            discard_access_token(account.oauth)
        raise LoginRefused(f"{account.host} refused the login of {username}: {answer}") from None


def _give_password(client: ImapClient, username: str, password: str) -> None:
    """Some servers offer AUTHENTICATE PLAIN and take only LOGIN. After a refusal, the other way goes first."""
    setbacks, ways = client.setbacks, [client.plain_login, partial(_login, client)]
    if not is_quotable(username + password) or client.has_capability("LOGINDISABLED"):
        ways.pop()
    elif not client.has_capability("AUTH=PLAIN"):
        ways.pop(0)
    first, *others = ways[::-1] if setbacks.prefers_login else ways
    try:
        first(username, password)
    except LoginError as refusal:
        if not others or _is_temporary(refusal):
            raise
        setbacks.prefers_login = not setbacks.prefers_login
        try:
            others[0](username, password)
        except LINK_FAULTS as fault:  # being thrown out after a wrong password is no reason to try again soon
            raise fault if isinstance(fault, LoginError) and not _is_temporary(fault) else refusal from None


def _login(client: ImapClient, username: str, password: str) -> None:
    client.login(quoted(username), password)  # or imaplib would take quotes around a name for ours, not the name's


def _is_temporary(fault: LoginError) -> bool:
    is_cut = isinstance(fault.__context__, imaplib.IMAP4.abort)
    return is_cut or is_throttling(str(fault)) or any(code in str(fault) for code in _TEMPORARY_CODES)
