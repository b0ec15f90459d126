"""A message that has been found but not yet read. Small, so that any number can be listed and sent to workers."""

import os
from enum import StrEnum
from typing import NamedTuple

from nbfilterd.mailbox.maildir import packing
from nbfilterd.sources import formats

MAX_MESSAGE_BYTES = 128 << 20
"""A longer message is judged on this much of it. A compressed file may unpack to no more."""


class Skip(StrEnum):
    """Why something in a source was not learned."""

    CLIENT_FILE = "a mail client's own file"
    SUBFOLDER = "a subfolder"
    EMPTY = "empty"
    NOT_MAIL = "not mail"
    UNREADABLE = "unreadable"
    PACKED = "cannot be unpacked"
    DELETED = "marked deleted"
    BOTH_LABELS = "given as both spam and ham"
    FILED = "put in Spam by the filter itself"
    CORRECTED = "corrected by a user"
    WITHDRAWN = "undone or expired before"


class Unreadable(Exception):
    def __init__(self, skip: Skip, detail: str = "") -> None:
        super().__init__(skip, detail)
        self.skip, self.detail = skip, detail

    def __str__(self) -> str:
        return f"{self.skip}: {self.detail}" if self.detail else self.skip

    @property
    def is_fault(self) -> bool:
        """Whether it was meant to be mail, unlike the clutter that any mail folder has."""
        return self.skip in (Skip.NOT_MAIL, Skip.UNREADABLE, Skip.PACKED)


def unpacked(data: bytes) -> bytes:
    """Raises Unreadable."""
    try:
        raw = packing.unpacked(data, MAX_MESSAGE_BYTES + 1 if packing.is_packed(data) else len(data))
    except packing.UnreadableFile as fault:
        raise Unreadable(Skip.PACKED, str(fault)) from None
    if len(raw) > max(len(data), MAX_MESSAGE_BYTES):
        raise Unreadable(Skip.PACKED, f"it unpacks to more than the limit of {MAX_MESSAGE_BYTES >> 20} MB")
    return raw


class Item(NamedTuple):
    source: str  # the file's path, "-", or the name of an IMAP message
    holder: str | int | bytes | Unreadable  # a path, a file descriptor, the bytes themselves, or why there are none
    span: tuple[int, int] | None = None
    number: int | None = None  # in an mbox, from 1
    is_flagged_deleted: bool = False
    needs_header: bool = False  # else any text is taken for a message

    @property
    def name(self) -> str:
        return self.source if self.number is None else f"{self.source}:{self.number}"

    def read(self) -> bytes:
        """Raises Unreadable."""
        try:
            raw = self._bytes()
        except OSError as fault:
            raise Unreadable(Skip.UNREADABLE, fault.strerror or str(fault)) from None
        if self.number is not None:
            raw = formats.from_mbox(raw)
            if self.number == 1 and formats.is_mbox_bookkeeping(raw):
                raise Unreadable(Skip.CLIENT_FILE)
        elif self.source.endswith(".emlx"):
            raw = formats.from_emlx(raw)
        if not raw or raw.isspace():
            raise Unreadable(Skip.EMPTY)
        if kind := formats.why_not_mail(raw):
            raise Unreadable(Skip.NOT_MAIL, kind)
        if b"\n" not in raw and b"\r" in raw:  # as old Macs saved text
            if self.number is not None:
                raise Unreadable(Skip.UNREADABLE, "an mbox whose lines end in CR alone; convert them to LF")
            raw = raw.replace(b"\r", b"\n")
        if self.needs_header and not formats.has_mail_header(raw):
            raise Unreadable(Skip.NOT_MAIL, "it does not start with a mail header")
        return raw

    def is_deleted(self, raw: bytes) -> bool:
        return self.is_flagged_deleted or (self.number is not None and formats.is_deleted_in_mbox(raw))

    def _bytes(self) -> bytes:
        if isinstance(self.holder, Unreadable):
            raise self.holder
        if isinstance(self.holder, bytes):
            return self.holder
        if isinstance(self.holder, int):
            return self._read_from(self.holder)
        descriptor = os.open(self.holder, os.O_RDONLY)
        try:
            data = self._read_from(descriptor)
        finally:
            os.close(descriptor)
        raw = unpacked(data)
        if packing.is_packed(data) and len(formats.mbox_spans(raw)) > 1:
            raise Unreadable(Skip.PACKED, "it is a compressed mbox; unpack it, or give it on standard input")
        return raw

    def _read_from(self, descriptor: int) -> bytes:
        start, end = self.span or (0, os.fstat(descriptor).st_size)
        return os.pread(descriptor, min(end - start, MAX_MESSAGE_BYTES), start)
