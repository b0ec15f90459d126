"""Read an account's folders, in searches and fetches of bounded size.

Folder names here are as the server spells them. Nothing here marks mail as read.
"""

import imaplib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from imapclient.response_parser import parse_response

from nbfilterd.common import log
from nbfilterd.common.batches import batches
from nbfilterd.doors.imap.faults import MAX_STRIKES, HungUp, Refused, Spot, is_throttling
from nbfilterd.doors.imap.session import CutShort, ImapSession
from nbfilterd.engine.placements.tracker import MAX_MESSAGE_BYTES
from nbfilterd.mail.identity import BODY_WINDOW
from nbfilterd.mail.raw import MAX_HEADER_BYTES, header_length
from nbfilterd.senders import outgoing

MAX_FETCH_BYTES = 2 << 20
_USUAL_START_BYTES = 2 * BODY_WINDOW
_MESSAGES_PER_FETCH = 500  # servers limit a command's length
_FOLDERS_PER_LIST = 100
_MESSAGES_PER_SEARCH = 80_000  # imaplib refuses an answer of over a megabyte


class FolderStatus(NamedTuple):
    validity: int
    next_uid: int
    modseq: int | None
    size: int
    unread: int | None = None  # known only of a folder that is not open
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


class ImapClient(ImapSession):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.openings = 0
        self.opened, self._size = ("", 0), 0
        self.unfetched: set[Spot] = set()  # messages that the server has, and would not give
        self.stirred: set[str] = set()  # folders in which the server has told of a change

    @property
    def has_cheap_statuses(self) -> bool:
        return bool(self.has_capability("LIST-STATUS") and self.has_capability("LIST-EXTENDED"))

    def status(self, folder: str) -> FolderStatus:
        """Not for the open folder, of which servers may give old news."""
        return _status(self.ask(self.folder_status, folder, self._status_items()))

    def statuses(self, folders: Sequence[str]) -> dict[str, FolderStatus]:
        """Those that were deleted just now, or are closed to us, are left out."""
        found = {}
        for batch in batches(folders, _FOLDERS_PER_LIST) if self.has_cheap_statuses else ():
            try:
                parts = parse_response(self.ask(self.list_statuses, batch, self._status_items()))
            except Refused:
                self.do_without(b"LIST-STATUS")
                break
            for name, items in zip(parts[::2], parts[1::2], strict=False):
                with suppress(KeyError):
                    spelled = name.decode("latin-1") if isinstance(name, bytes) else str(name)
                    found[spelled] = _status(dict(zip(items[::2], items[1::2], strict=False)))
        for folder in folders:
            with suppress(Refused):
                found[folder] = found.get(folder) or self.status(folder)
        return {folder: found[folder] for folder in folders if folder in found}

    def open(self, folder: str, *, writable: bool = False) -> FolderStatus:
        if self.has_news():
            self.stirred.add(self.opened[0])
        self.opened, self.openings = ("", 0), self.openings + 1
        found = self.ask(self.select_folder, folder, not writable)
        self.forget_news()
        self.opened, self._size = (folder, found[b"UIDVALIDITY"]), found[b"EXISTS"]
        next_uid = found.get(b"UIDNEXT") or max(self.newest(1), default=0) + 1
        flags = tuple(flag.decode(errors="replace") for flag in found.get(b"FLAGS", ()))
        modseq = found.get(b"HIGHESTMODSEQ") if self.has_capability("CONDSTORE") else None
        return FolderStatus(found[b"UIDVALIDITY"], next_uid, modseq or None, self._size, flags=flags)

    def find(self, *criteria: object) -> list[int]:
        """The UIDs that match, in rising order."""
        if 0 < self._size <= _MESSAGES_PER_SEARCH:
            with suppress(CutShort):
                return sorted(self.ask(self.search, list(criteria) or ["ALL"]))
        return self._find_in_spans(self._size, criteria)

    def since(self, first_uid: int) -> list[int]:
        return [uid for uid in self.find("UID", f"{first_uid}:*") if uid >= first_uid]

    def newest(self, count: int) -> list[int]:
        return self._find_in_spans(count, ())[-count:]

    def summaries(self, uids: Iterable[int]) -> Iterator[ImapMessage]:
        for batch in batches(uids, _MESSAGES_PER_FETCH):
            yield from self._fetch(batch)

    def sent_fields(self, uids: Iterable[int]) -> Iterator[bytes]:
        """The fields that tell what a sent message is and whom it went to, as a header block for each."""
        wanted = f"BODY.PEEK[HEADER.FIELDS ({' '.join(outgoing.FIELDS).upper()})]"
        for batch in batches(uids, _MESSAGES_PER_FETCH):
            yield from (message.raw for message in self._fetch(batch, wanted))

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

    def _status_items(self) -> list[str]:
        return ["UIDVALIDITY", "UIDNEXT", "MESSAGES", "HIGHESTMODSEQ" if self.has_capability("CONDSTORE") else "UNSEEN"]

    def _find_in_spans(self, count: int, criteria: Sequence[object]) -> list[int]:
        """Among the newest `count`. From the top down, so that an expunge makes two spans overlap and leaves no gap."""
        found: set[int] = set()
        top, lowest = self._size, max(1, self._size - count + 1)
        while top >= lowest:
            bottom = max(lowest, top - min(_MESSAGES_PER_SEARCH, self.message_limit) + 1)
            # A number past the end is an error, and the folder may have shrunk; but if it has grown, * takes in more.
            is_open_ended = top == self._size and top - bottom + 1 < self.message_limit
            try:
                found.update(self.ask(self.search, [f"{bottom}:{'*' if is_open_ended else top}", *criteria]))
                top = bottom - 1
            except CutShort:
                if top - bottom < self.message_limit:
                    raise
        return sorted(found)

    def _fetch(self, uids: Sequence[int], *section: str) -> list[ImapMessage]:
        """Messages that are gone are left out. So are those that the server will not give, which join `unfetched`."""
        strikes, spots = self.setbacks.strikes, [(*self.opened, uid) for uid in uids] if section else []
        most = max((strikes[spot] for spot in spots), default=0)
        if len(uids) > (1 if most else self.message_limit):
            return self._fetch_halves(uids, *section)
        if most >= MAX_STRIKES:
            return self._skip(uids[0], "the server hangs up when asked for it")
        try:
            found = self.ask(self.fetch, uids, ["FLAGS", "INTERNALDATE", "RFC822.SIZE", *section])
        except Refused as refusal:
            return self._fetch_halves(uids, *section) if len(uids) > 1 else self._skip(uids[0], str(refusal))
        except imaplib.IMAP4.abort:
            if not spots or self.farewell is None or is_throttling(self.farewell):
                raise
            strikes.update(spots)
            raise HungUp(self.farewell) from None
        for spot in spots:
            del strikes[spot]
        # In the order asked for, which need not be the server's.
        messages = [_message(uid, found[uid]) for uid in dict.fromkeys(uids) if b"RFC822.SIZE" in found.get(uid, ())]
        for message in messages:
            if section and message.size and not message.raw:
                self._skip(message.uid, "the server sent none of it")
        return [message for message in messages if message.raw or not section]

    def _fetch_halves(self, uids: Sequence[int], *section: str) -> list[ImapMessage]:
        middle = len(uids) // 2
        return self._fetch(uids[:middle], *section) + self._fetch(uids[middle:], *section)

    def _skip(self, uid: int, cause: str) -> list[ImapMessage]:
        log.warning("unreadable", host=self.host, folder=self.opened[0], uid=uid, cause=cause)
        self.unfetched.add((*self.opened, uid))
        return []


def _status(found: dict[bytes, int]) -> FolderStatus:
    modseq = found.get(b"HIGHESTMODSEQ") or None
    return FolderStatus(found[b"UIDVALIDITY"], found[b"UIDNEXT"], modseq, found[b"MESSAGES"], found.get(b"UNSEEN"))


def _message(uid: int, fields: dict[bytes, Any]) -> ImapMessage:
    flags = frozenset(str(flag, errors="replace").lower() for flag in fields[b"FLAGS"] if isinstance(flag, bytes))
    date = fields[b"INTERNALDATE"]
    raw = next((value for name, value in fields.items() if name.startswith(b"BODY[")), None)
    return ImapMessage(uid, flags, date.timestamp() if date else 0.0, fields[b"RFC822.SIZE"] or 0, raw or b"")
