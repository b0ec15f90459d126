"""Open a verified, signed-in connection to an account, and put what goes wrong with one into a line."""

import imaplib
import ssl
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from itertools import count, takewhile
from pathlib import Path

from imapclient.exceptions import LoginError

from nbfilterd.common import log
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config.mailboxes import ImapAccount
from nbfilterd.doors.imap.client import SLOW_COMMAND_SECONDS, HungUp, ImapClient, Strikes
from nbfilterd.doors.imap.secrets import LoginRefused, check_files, password_of

LINK_FAULTS = (OSError, imaplib.IMAP4.error)
_MAX_HANG_UPS = 100
_TEMPORARY_CODES = ("[UNAVAILABLE]", "[LIMIT]", "[INUSE]")


@contextmanager
def connected(
    account: ImapAccount, strikes: Strikes | None = None, patience: float = SLOW_COMMAND_SECONDS
) -> Iterator[ImapClient]:
    """`patience` is how many seconds the server may stay silent."""
    if account.oauth:
        from nbfilterd.doors.imap.oauth import access_token
    secret = access_token(account.oauth) if account.oauth else password_of(account)
    context = None if account.tls == "none" else _tls_context(account.ca_file)
    client = ImapClient(account.host, _port(account), context if account.tls == "implicit" else None, patience)
    if strikes is not None:
        client.strikes = strikes
    try:
        if account.tls == "starttls":
            client.starttls(context)
        with client.being_patient():
            _log_in(client, account, secret)
        yield client
        with suppress(*LINK_FAULTS):
            client.logout()  # never CLOSE, which expunges
    finally:
        with suppress(*LINK_FAULTS):
            client.shutdown()


def connections(account: ImapAccount) -> Iterator[AbstractContextManager[ImapClient]]:
    """For commands: one connection after another, for as long as each ends at a message that the server cannot read."""
    strikes: Strikes = Counter()
    hang_ups = [0]

    @contextmanager
    def attempt() -> Iterator[ImapClient]:
        with clear_errors(account):
            try:
                with connected(account, strikes) as client:
                    yield client
            except HungUp:
                hang_ups[0] += 1
                if hang_ups[0] == _MAX_HANG_UPS:
                    raise

    for _ in takewhile(lambda made: made == hang_ups[0], count()):
        yield attempt()


@contextmanager
def clear_errors(account: ImapAccount) -> Iterator[None]:
    """For commands, which end at the first fault."""
    try:
        yield
    except (*LINK_FAULTS, LoginRefused) as fault:
        raise NbfilterdError(f"IMAP account {account.name}: {describe(account, fault)}") from None


def describe(account: ImapAccount, fault: Exception) -> str:
    if isinstance(fault, NbfilterdError):
        return log.printable(str(fault))
    if isinstance(fault, ssl.SSLCertVerificationError):
        cause = f"its certificate is not trusted ({fault.verify_message}); check host and ca_file"
    elif isinstance(fault, ssl.SSLError):
        cause = f"TLS failed ({fault.reason}); check port and tls"
    else:
        cause = getattr(fault, "strerror", None) or str(fault) or type(fault).__name__
    return log.printable(f"{account.host}:{_port(account)}: {cause}")


def check_settings(account: ImapAccount) -> None:
    """Raise for the faults that need no server to show."""
    try:
        check_files(account)
        if account.ca_file:
            _tls_context(account.ca_file)
    except NbfilterdError as fault:
        raise NbfilterdError(f"IMAP account {account.name}: {fault}") from None


def _port(account: ImapAccount) -> int:
    return account.port or (993 if account.tls == "implicit" else 143)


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
        if account.mechanism == "oauthbearer":
            client.oauthbearer_login(username, secret)
        elif account.mechanism or account.oauth:
            client.oauth2_login(username, secret)
        elif client.has_capability("AUTH=PLAIN") or not (username + secret).isascii():  # LOGIN carries only ASCII
            client.plain_login(username, secret)
        else:
            client.login(username, secret)
    except LoginError as fault:
        answer = str(fault).replace(secret, "...").removeprefix("b'").removesuffix("'")
        if isinstance(fault.__context__, imaplib.IMAP4.abort) or any(code in answer for code in _TEMPORARY_CODES):
            raise ConnectionError(answer) from None
        if account.oauth:
            from nbfilterd.doors.imap.oauth import discard_access_token

            discard_access_token(account.oauth)
        raise LoginRefused(f"{account.host} refused the login of {username}: {answer}") from None
