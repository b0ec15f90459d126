"""IMAPClient, with bounded searches and fetches, and a wait that cannot spin on a dead link.

Folder names here are as the server spells them. Nothing here marks mail as read.
"""

import imaplib
import math
import select
import socket
import ssl
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from imapclient import IMAPClient

from nbfilterd.common import log
from nbfilterd.common.batches import batches
from nbfilterd.engine.placements.tracker import MAX_MESSAGE_BYTES
from nbfilterd.mail.identity import BODY_WINDOW
from nbfilterd.mail.raw import MAX_HEADER_BYTES, header_length

SLOW_COMMAND_SECONDS = 30
"""For logins, which servers delay on purpose, and for copies, which must not be repeated while they still run."""

MAX_FETCH_BYTES = 2 << 20
_USUAL_START_BYTES = 2 * BODY_WINDOW
_MESSAGES_PER_FETCH = 500  # servers limit a command's length
_MESSAGES_PER_SEARCH = 80_000  # imaplib refuses an answer of over a megabyte
_MAX_STRIKES = 3
_NEWS = ("EXISTS", "EXPUNGE", "FETCH", "FLAGS")
_TRUSTED_QUIET_SECONDS = 120  # some servers fail to report changes

Strikes = Counter[tuple[str, int, int]]
"""How often the server has hung up on each message, by folder, UIDVALIDITY and UID."""


class FolderStatus(NamedTuple):
    validity: int
    next_uid: int
    modseq: int | None
    size: int
    flags: tuple[str, ...] = ()


class ImapMessage(NamedTuple):
    uid: int
    flags: frozenset[str]  # in lower case
    received: float
    size: int
    raw: bytes = b""  # as much of it as was asked for

    @property
    def is_deleted(self) -> bool:
        return r"\deleted" in self.flags

    @property
    def is_read(self) -> bool:
        return r"\seen" in self.flags

    @property
    def is_flagged(self) -> bool:
        return not self.flags.isdisjoint((r"\flagged", r"\answered", r"\draft"))


class Refused(imaplib.IMAP4.error):
    """The server said no, and the connection is still good."""


class HungUp(imaplib.IMAP4.abort):
    """The server left during a fetch, as Dovecot does at a damaged message. Try again with the same `strikes`."""


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except imaplib.IMAP4.error as fault:
        if isinstance(fault, imaplib.IMAP4.abort):
            raise
        raise Refused(str(fault)) from None


class ImapClient(IMAPClient):  # type: ignore[misc]
    def __init__(self, host: str, port: int, context: ssl.SSLContext | None, patience: float) -> None:
        super().__init__(host, port, ssl=context is not None, ssl_context=context, timeout=patience)
        # Some commands are sent in two writes, and the second would wait 40 ms for the first to be acknowledged.
        self.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._imap.debug = 0  # or every line, secrets included, is formatted for a logger
        self.folder_encode = self.normalise_times = False
        self.strikes: Strikes = Counter()
        self.openings = 0
        self.opened, self._opened_at, self._size = ("", 0), -math.inf, 0

    @contextmanager
    def being_patient(self) -> Iterator[None]:
        self.socket().settimeout(max(SLOW_COMMAND_SECONDS, self._timeout.read))
        try:
            yield
        finally:
            self._set_read_timeout()

    def status(self, folder: str) -> FolderStatus:
        """Not for the open folder, of which servers may give old news."""
        wanted = ["UIDVALIDITY", "UIDNEXT", "MESSAGES", *["HIGHESTMODSEQ"] * self.has_capability("CONDSTORE")]
        with refusals():
            found = self.folder_status(folder, wanted)
        return FolderStatus(
            found[b"UIDVALIDITY"], found[b"UIDNEXT"], found.get(b"HIGHESTMODSEQ") or None, found[b"MESSAGES"]
        )

    def open(self, folder: str, *, writable: bool = False) -> FolderStatus:
        self.opened, self.openings = ("", 0), self.openings + 1
        with refusals():
            found = self.select_folder(folder, readonly=not writable)
        for kind in _NEWS:
            self._imap.untagged_responses.pop(kind, None)
        self._opened_at = time.monotonic()
        self.opened, self._size = (folder, found[b"UIDVALIDITY"]), found[b"EXISTS"]
        next_uid = found.get(b"UIDNEXT") or max(self.newest(1), default=0) + 1
        flags = tuple(flag.decode(errors="replace") for flag in found.get(b"FLAGS", ()))
        return FolderStatus(found[b"UIDVALIDITY"], next_uid, found.get(b"HIGHESTMODSEQ") or None, self._size, flags)

    def is_quiet(self) -> bool:
        """Whether the open folder is as it was when opened. Opening it again can cost the server a full listing."""
        if time.monotonic() - self._opened_at > _TRUSTED_QUIET_SECONDS:
            return False
        self.noop()
        untagged = self._imap.untagged_responses
        untagged.pop("OK", None)  # imaplib keeps them all
        return not any(kind in untagged for kind in _NEWS)

    def find(self, *criteria: object) -> list[int]:
        """The UIDs that match, in rising order."""
        if self._size <= _MESSAGES_PER_SEARCH:
            return sorted(self.search(list(criteria) or ["ALL"])) if self._size else []
        # From the top down, so that an expunge between two searches makes them overlap and leaves no gap.
        tops = range(self._size, 0, -_MESSAGES_PER_SEARCH)
        spans = [f"{max(1, top - _MESSAGES_PER_SEARCH + 1)}:{'*' if top == self._size else top}" for top in tops]
        return sorted({uid for span in spans for uid in self.search([span, *criteria])})

    def since(self, first_uid: int) -> list[int]:
        return [uid for uid in self.find("UID", f"{first_uid}:*") if uid >= first_uid]

    def newest(self, count: int) -> list[int]:
        return sorted(self.search([f"{max(1, self._size - count + 1)}:*"]))[-count:] if self._size else []

    def summaries(self, uids: Iterable[int]) -> Iterator[ImapMessage]:
        for batch in batches(uids, _MESSAGES_PER_FETCH):
            yield from self._fetch(batch)

    def message_ids(self, uids: Iterable[int]) -> Iterator[bytes]:
        """The Message-ID field of each message, as a header block."""
        for batch in batches(uids, _MESSAGES_PER_FETCH):
            yield from (message.raw for message in self._fetch(batch, "BODY.PEEK[HEADER.FIELDS (MESSAGE-ID)]"))

    def starts(self, uids: Iterable[int]) -> Iterator[ImapMessage]:
        """Each message, with enough of it to give its identity."""
        for batch in batches(uids, MAX_FETCH_BYTES // _USUAL_START_BYTES):
            for message in self._fetch(batch, f"BODY.PEEK[]<0.{_USUAL_START_BYTES}>"):
                size = len(message.raw)
                if size < _USUAL_START_BYTES or header_length(message.raw) + BODY_WINDOW <= size:
                    yield message
                else:
                    yield from self._fetch([message.uid], f"BODY.PEEK[]<0.{MAX_HEADER_BYTES + 2 * BODY_WINDOW}>")

    def messages(self, uids: Iterable[int]) -> Iterator[ImapMessage]:
        """Each message, up to MAX_MESSAGE_BYTES of it."""
        section = f"BODY.PEEK[]<0.{MAX_MESSAGE_BYTES}>"
        batch: list[int] = []
        batch_bytes = 0
        for summary in self.summaries(uids):
            if batch_bytes + summary.size > MAX_FETCH_BYTES or len(batch) == _MESSAGES_PER_FETCH:
                yield from self._fetch(batch, section)
                batch, batch_bytes = [], 0
            batch.append(summary.uid)
            batch_bytes += summary.size
        yield from self._fetch(batch, section)

    def wait_for_news(self, seconds: float, wake_up: int) -> bool:
        """Until the open folder changes, the time is up, or `wake_up` can be read. True if the server spoke."""
        poller = select.poll()
        poller.register(wake_up, select.POLLIN)
        if not self.has_capability("IDLE"):
            poller.poll(seconds * 1000)
            return False
        poller.register(self.socket(), select.POLLIN)
        try:
            news = self._begin_idle() or self.idle_check(0)
        except Refused:  # offered, but not for this folder or this user
            self._cached_capabilities = tuple(set(self.capabilities()) - {b"IDLE"})
            return False
        if not news:
            poller.poll(seconds * 1000)
        if has_spoken := bool(self.idle_done()[1] or news):
            self._opened_at = -math.inf
        return has_spoken

    def _begin_idle(self) -> bool:
        """As `idle`, but news may come before the server's go-ahead."""
        self._idle_tag, has_news = self._imap._command("IDLE"), False
        while self._imap._get_response() is not None:
            if self._imap.tagged_commands[self._idle_tag]:
                raise Refused("IDLE")
            has_news = True
        return has_news

    def _poll_socket(self, sock: object, timeout: float | None = None) -> bool:
        """Makes `idle_check` read what came in one packet with the go-ahead, which no poll would show."""
        return True

    def _fetch(self, uids: Sequence[int], *section: str) -> list[ImapMessage]:
        """Messages that are gone, or that the server cannot read, are left out."""
        keys = [(*self.opened, uid) for uid in uids] if section else []
        strikes = max((self.strikes[key] for key in keys), default=0)
        if strikes and len(uids) > 1:
            return self._fetch_halves(uids, *section)
        if strikes >= _MAX_STRIKES:
            return self._skip(uids[0], "the server hangs up when asked for it")
        try:
            with refusals():
                found = self.fetch(uids, ["FLAGS", "INTERNALDATE", "RFC822.SIZE", *section])
        except Refused as refusal:
            self._imap.untagged_responses.pop("FETCH", None)
            return self._fetch_halves(uids, *section) if len(uids) > 1 else self._skip(uids[0], str(refusal))
        except imaplib.IMAP4.abort as fault:
            if not keys or "BYE" not in self._imap.untagged_responses:
                raise
            self.strikes.update(keys if len(keys) == 1 else (key for key in keys if not self.strikes[key]))
            raise HungUp(str(fault)) from None
        for key in keys:
            del self.strikes[key]
        messages = (_message(uid, fields) for uid, fields in found.items() if b"RFC822.SIZE" in fields)
        return [message for message in messages if message.raw or not section]

    def _fetch_halves(self, uids: Sequence[int], *section: str) -> list[ImapMessage]:
        middle = len(uids) // 2
        return self._fetch(uids[:middle], *section) + self._fetch(uids[middle:], *section)

    def _skip(self, uid: int, cause: str) -> list[ImapMessage]:
        log.warning("unreadable", host=self.host, folder=self.opened[0], uid=uid, cause=cause)
        return []


def _message(uid: int, fields: dict[bytes, Any]) -> ImapMessage:
    flags = frozenset(str(flag, errors="replace").lower() for flag in fields[b"FLAGS"] if isinstance(flag, bytes))
    date = fields[b"INTERNALDATE"]
    raw = next((value for name, value in fields.items() if name.startswith(b"BODY[")), None)
    return ImapMessage(uid, flags, date.timestamp() if date else 0.0, fields[b"RFC822.SIZE"] or 0, raw or b"")
