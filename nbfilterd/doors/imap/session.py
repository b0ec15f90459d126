"""IMAPClient, made to count its commands, to wait when it is throttled, and to idle without spinning on a dead link.

All that we need of imapclient's and imaplib's private parts is here and in link.py.
"""

import math
import select
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from imapclient import IMAPClient

from nbfilterd.doors.imap.faults import Refused, Setbacks, Throttled, is_throttling, refusals
from nbfilterd.doors.imap.link import Link

SLOW_COMMAND_SECONDS = 30
"""For logins, which servers delay on purpose, and for copies, which must not be repeated while they still run."""

_NEWS = ("EXISTS", "EXPUNGE", "FETCH", "FLAGS", "BYE")
_TRUSTED_QUIET_SECONDS = 120  # some servers fail to report changes
_TICK_SECONDS = 10.0


def quoted(text: str) -> str:
    return '"' + text.replace("\\", r"\\").replace('"', r"\"") + '"'


def is_quotable(text: str) -> bool:
    """Whether a command's line can carry it. The libraries raise ValueError for anything else."""
    return text.isascii() and not any(char in text for char in "\0\r\n")


class CutShort(Refused):
    """The server dealt with only some of the messages (RFC 9738). `message_limit` now says how many it takes."""


class ImapSession(IMAPClient):  # type: ignore[misc]
    def __init__(
        self, host: str, port: int, context: ssl.SSLContext | None, patience: float, setbacks: Setbacks
    ) -> None:
        super().__init__(host, port, ssl=context is not None, ssl_context=context, timeout=patience)
        self._imap.debug = 0  # or every line, secrets included, is formatted for a logger
        self.folder_encode = self.normalise_times = False
        self.setbacks = setbacks
        self._idles, self._met_limit, self._quiet_since = 0, 1 << 32, -math.inf

    @property
    def commands_sent(self) -> int:
        return int(self._imap.tagnum) + self._idles  # DONE has no tag

    @property
    def message_limit(self) -> int:
        """How many messages one command may deal with."""
        offered = (name.removeprefix(b"MESSAGELIMIT=") for name in self.capabilities() if b"MESSAGELIMIT=" in name)
        return max(1, min([self._met_limit, *map(int, filter(bytes.isdigit, offered))]))

    @property
    def farewell(self) -> str | None:
        """The text of the server's BYE."""
        said = self._imap.untagged_responses.get("BYE")
        return said[-1].decode(errors="replace") if said else None

    @contextmanager
    def being_patient(self) -> Iterator[None]:
        self.socket().settimeout(max(SLOW_COMMAND_SECONDS, self._timeout.read))
        try:
            yield
        finally:
            self._set_read_timeout()

    def change[T](self, command: Callable[..., T], *arguments: object) -> T:
        """Send it once. Raises Refused, CutShort or Throttled."""
        try:
            with refusals():
                return command(*arguments)
        finally:
            if codes := self._imap.untagged_responses.pop("MESSAGELIMIT", None):
                limit = (codes[-1] or b"").partition(b" ")[0]
                self._met_limit = min(self._met_limit, int(limit) if limit.isdigit() else 1)
                raise CutShort(f"the server takes only {self._met_limit} messages at a time")

    def ask[T](self, command: Callable[..., T], *arguments: object) -> T:
        """For a command that changes nothing: it is sent again after each throttle has been waited out."""
        for attempt in count():
            try:
                answer = self.change(command, *arguments)
            except (Refused, Throttled) as fault:
                self.take_untagged("SEARCH")  # half an answer must not join the next one
                if self.take_untagged("FETCH"):
                    self._quiet_since = -math.inf
                if not is_throttling(str(fault)):
                    raise
                throttled = Throttled(str(fault))
                self.setbacks.rest(throttled, self.setbacks.pause_after(throttled))
            else:
                if attempt:
                    self.setbacks.end_throttle()
                break
        return answer

    def list_statuses(self, folders: list[str], items: list[str]) -> list[Any]:
        """RFC 5819. Returns the STATUS responses, unparsed."""
        patterns = f"({' '.join(map(quoted, folders))})"
        answer = self._imap._simple_command("LIST", '""', patterns, f"RETURN (STATUS ({' '.join(items)}))")
        self.take_untagged("LIST")
        statuses = self.take_untagged("STATUS")
        self._checkok("list", *answer)
        return statuses

    def take_untagged(self, kind: str) -> list[Any]:
        return list(self._imap.untagged_responses.pop(kind, ()))

    def do_without(self, capability: bytes) -> None:
        """For one that is offered, but not for this folder or this user."""
        self._cached_capabilities = tuple(set(self.capabilities()) - {capability})

    def forget_news(self) -> None:
        """Call when a folder has been opened."""
        for kind in _NEWS:
            self.take_untagged(kind)
        self._quiet_since = time.monotonic()

    def has_news(self) -> bool:
        """Whether the server has told of a change in the open folder."""
        return self._quiet_since == -math.inf or any(kind in self._imap.untagged_responses for kind in _NEWS)

    def is_quiet(self) -> bool:
        """Whether the open folder is as it was when opened. Opening it again can cost the server a full listing."""
        return not self.has_news() and time.monotonic() - self._quiet_since < _TRUSTED_QUIET_SECONDS

    def wait_for_news(self, seconds: float, wake_up: int, check_in: Callable[[], None]) -> bool:
        """True as soon as the open folder changes; without IDLE, we ask at the end. A readable `wake_up` ends it."""
        until, poller = time.monotonic() + seconds, select.poll()
        poller.register(wake_up, select.POLLIN)
        if is_idling := self.has_capability("IDLE"):
            try:
                self.change(self._begin_idle)
            except Refused:
                self.do_without(b"IDLE")
                return False
            poller.register(self.socket(), select.POLLIN)
            self._imap.read_on()
        while not self.has_news() and (left := until - time.monotonic()) > 0:
            check_in()
            ready = dict(poller.poll(min(left, _TICK_SECONDS) * 1000))
            if wake_up in ready:
                break
            if ready:
                self._imap._get_response()  # idle_check would drop a BYE, and its reason, when the link then closes
                self._imap.read_on()
        if is_idling:
            self.idle_done()
        else:
            self.ask(self.noop)
        return self.has_news()

    def _create_IMAP4(self) -> Link:
        return Link(self.host, self.port, self.ssl_context, self._timeout.connect)

    def _begin_idle(self) -> None:
        """As `idle`, but news may come before the server's go-ahead."""
        self._idle_tag = self._imap._command("IDLE")
        while self._imap._get_response() is not None:
            if self._imap.tagged_commands[self._idle_tag]:
                raise Refused(str(self._imap.tagged_commands.pop(self._idle_tag)[1][0], errors="replace"))
        self._idles += 1
