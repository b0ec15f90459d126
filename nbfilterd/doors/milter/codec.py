"""The filter's side of milter protocol 6, with no sockets: bytes in, events out, and the packets that answer them.

Every step but the end of a message is negotiated to need no reply, so a message costs one round trip.
The steps that we ignore are still sent: declining them saves little, and makes ordinary miltertest scripts fail.
"""

import re
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from typing import Protocol

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Envelope
from nbfilterd.mail.raw import MAX_HEADER_BYTES
from nbfilterd.mail.stamp import removed_names

VERSION = 6
MAX_PACKET_BYTES = 2 * 1024 * 1024  # mail servers send 64 KB of body at a time, and cut headers at about 100 KB
MAX_BODY_BYTES = 16 * 1024 * 1024  # the rest of a body is read and dropped
MAX_RECIPIENTS = 10_000
MAX_ADDRESS_BYTES = 1000

_FIELD_BYTES_AT_ONCE = 32 * 1024
_EDITS_AT_ONCE = 2000

_ADD_AND_CHANGE_HEADERS = 0x01 | 0x10
_SEND_NO_UNKNOWN_COMMANDS = 0x100
_KEEP_LEADING_SPACE = 0x100000
_NEGOTIATE, _MACROS, _CONNECT, _HELO, _MAIL, _RECIPIENT, _HEADER, _BODY, _END, _ABORT, _NEXT_CLIENT, _QUIT = (
    b"ODCHMRLBEAKQ"
)
_NO_REPLY = {_HEADER: 0x80} | {step: 0x1000 << bit for bit, step in enumerate(b"CHMRTUNB")}
_WANTED_OPTIONS = sum(_NO_REPLY.values()) | _SEND_NO_UNKNOWN_COMMANDS | _KEEP_LEADING_SPACE
_OUR_FIELD = re.compile(rb"\n(%b)[ \t]*:" % "|".join(removed_names(observe=False)).lower().encode())
_read_length_and_command = struct.Struct("!IB").unpack_from


class ProtocolError(Exception):
    """The peer does not speak the milter protocol. The connection is of no further use."""


class Signal(Enum):
    NEED_DATA = 1
    QUIT = 2


class Content(Protocol):
    """Where the bytes of a message go as they come."""

    def write(self, piece: bytes, /) -> object: ...

    def close(self) -> None: ...


@dataclass(slots=True)
class Message[C: Content]:
    """Whoever gets one from the codec closes its content."""

    content: C
    recipients: list[str] = field(default_factory=list)
    sender: str | None = None
    queue_id: str = ""
    is_authenticated: bool = False
    login: str = ""
    incoming_stamps: dict[bytes, int] = field(default_factory=dict)  # copies of our headers, by lower-case name
    head_bytes: int = 0
    body_bytes: int | None = None  # until the header has ended


def _packet(payload: bytes) -> bytes:
    return len(payload).to_bytes(4) + payload


CONTINUE = _packet(b"c")
REJECT = _packet(b"y550 5.7.1 Message refused as spam\0")
DEFER = _packet(b"y451 4.3.2 The filter is too busy; try again later\0")


class Codec[C: Content]:
    """One connection, which carries any number of messages."""

    def __init__(self, new_content: Callable[[], C]) -> None:
        self._new_content = new_content
        self._unread = b""
        self._options = 0
        self._unanswered = b""  # the steps that need no reply
        self._message = Message(new_content())
        self._fields: list[bytes] = []  # most packets are header fields and their macros, so those are taken in bulk
        self._field_bytes = 0
        self._client = self._helo = ""

    def envelope(self, message: Message[C]) -> Envelope:
        return Envelope(tuple(message.recipients), message.sender, self._client, self._helo, message.queue_id, True)

    @property
    def is_inside_message(self) -> bool:
        return bool(self._fields or self._message.head_bytes or self._message.body_bytes)

    def close(self) -> None:
        self._message.content.close()

    def feed(self, data: bytes) -> None:
        self._unread += data

    def next_event(self) -> bytes | Message[C] | Signal:
        """Bytes are to be sent as they are. A message is to be answered with `edits`, REJECT or DEFER."""
        unread, at, event = self._unread, 0, None
        size, unanswered = len(unread), self._unanswered
        while size - at > 4:
            length, command = _read_length_and_command(unread, at)
            if not 0 < length <= MAX_PACKET_BYTES:
                raise ProtocolError(f"a packet of {length} bytes; is the client a mail server's milter port?")
            start, end = at + 5, at + 4 + length
            if end > size:
                break
            at = end
            if command == _MACROS:
                if length > 2 and unread[start] in b"ME":
                    self._take_macros(unread[start + 1 : end])
                continue
            if command == _HEADER:
                self._fields.append(unread[start : end - 1])
                self._field_bytes += length
                if self._field_bytes > _FIELD_BYTES_AT_ONCE:
                    self._take_fields()
            elif command in (_BODY, _RECIPIENT, _MAIL, _HELO, _CONNECT):
                self._take_step(command, unread[start:end])
            elif command not in _NO_REPLY:
                if event := self._take_command(command, unread[start:end]):
                    break
                continue
            if command not in unanswered:
                event = CONTINUE
                break
        self._unread = unread[at:]
        return event or Signal.NEED_DATA

    def edits(self, message: Message[C], remove: Iterable[str], insert: list[tuple[str, str]]) -> Iterator[bytes]:
        """Let the message pass, without the fields named in `remove`, and with those of `insert` on top. In pieces."""
        space = " " if self._options & _KEEP_LEADING_SPACE else ""
        # The mail server renumbers after each edit, so both kinds go from the last to the first.
        for name in map(str.encode, remove):
            for indexes in batches(range(message.incoming_stamps.get(name.lower(), 0), 0, -1), _EDITS_AT_ONCE):
                yield b"".join([_packet(b"m%b%b\0\0" % (index.to_bytes(4), name)) for index in indexes])
        edits = [_packet(f"i\0\0\0\0{name}\0{space}{value}\0".encode()) for name, value in reversed(insert)]
        yield b"".join(edits) + CONTINUE

    def _take_command(self, command: int, data: bytes) -> bytes | Message[C] | Signal | None:
        if command == _END:
            self._take_body(data)  # the end of a message may carry the body's last piece
            message, self._message = self._message, Message(self._new_content())
            return message
        if command in (_ABORT, _NEXT_CLIENT):
            self.close()
            self._message, self._fields, self._field_bytes = Message(self._new_content()), [], 0
            return None
        if command == _NEGOTIATE:
            self._options, self._unanswered, reply = _negotiate(data[:12])
            return reply
        if command == _QUIT:
            return Signal.QUIT
        raise ProtocolError(f"unknown command {chr(command)!r}")

    def _take_step(self, command: int, data: bytes) -> None:
        message = self._message
        if command == _BODY:
            self._take_body(data)
            return
        first, _, rest = data.partition(b"\0")
        word = first[:MAX_ADDRESS_BYTES].decode(errors="replace")
        if command == _CONNECT:  # the client's name, its address family, a port of two bytes and the address
            address = rest[3:MAX_ADDRESS_BYTES].rstrip(b"\0").decode(errors="replace") if rest[:1] in b"46" else ""
            self._client, self._helo = address.removeprefix("IPv6:"), ""
        elif command == _HELO:
            self._helo = word
        elif command == _MAIL:
            message.sender, message.recipients = word.strip("<>"), []  # Sendmail sends no abort after RSET
        elif len(message.recipients) < MAX_RECIPIENTS:
            message.recipients.append(word)

    def _take_fields(self) -> None:
        message, colon = self._message, b":" if self._options & _KEEP_LEADING_SPACE else b": "
        block = b"\n".join([b"", *self._fields, b""]).replace(b"\0", colon)
        self._fields, self._field_bytes = [], 0
        for name in _OUR_FIELD.findall(block.lower()):
            message.incoming_stamps[name] = message.incoming_stamps.get(name, 0) + 1
        if message.body_bytes is None and message.head_bytes < MAX_HEADER_BYTES:
            lines = block[1:].replace(b"\r", b"").replace(b"\n", b"\r\n")[: MAX_HEADER_BYTES - message.head_bytes]
            message.head_bytes += len(lines)
            message.content.write(lines)

    def _take_body(self, data: bytes) -> None:
        message = self._message
        if self._fields:
            self._take_fields()
        if message.body_bytes is None:
            message.body_bytes = 0
            message.content.write(b"\r\n\r\n" if message.head_bytes == MAX_HEADER_BYTES else b"\r\n")
        if data := data[: MAX_BODY_BYTES - message.body_bytes]:
            message.body_bytes += len(data)
            message.content.write(data)

    def _take_macros(self, data: bytes) -> None:
        words = data.split(b"\0")
        for name, value in zip(words[::2], words[1::2], strict=False):
            if name in (b"i", b"{i}"):
                self._message.queue_id = value.decode(errors="replace")
            elif name in (b"{auth_authen}", b"{auth_type}") and value:
                self._message.is_authenticated = True
                if name == b"{auth_authen}":
                    self._message.login = value[:MAX_ADDRESS_BYTES].decode(errors="replace")


@lru_cache(maxsize=8)
def _negotiate(offer: bytes) -> tuple[int, bytes, bytes]:
    """The options agreed on, the steps that then need no reply, and the packet that says so."""
    version, actions, options = struct.unpack("!III", offer.ljust(12, b"\0"))
    if actions & _ADD_AND_CHANGE_HEADERS != _ADD_AND_CHANGE_HEADERS:
        raise ProtocolError("the mail server does not let a milter add and change headers")
    options &= _WANTED_OPTIONS
    unanswered = bytes(step for step, option in _NO_REPLY.items() if options & option)
    reply = _packet(b"O" + struct.pack("!III", min(version, VERSION), _ADD_AND_CHANGE_HEADERS, options))
    return options, unanswered, reply
