"""SpamAssassin's spamd protocol, with no sockets: bytes in, one request out, and the bytes of its response."""

import re
import zlib
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple

MAX_REQUEST_HEAD_BYTES = 16 * 1024
PONG = b"SPAMD/1.5 0 PONG\r\n"

_INFLATED_PIECE_BYTES = 256 * 1024
_VERBS_WITHOUT_MESSAGE = ("PING", "SKIP")
_VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL", *_VERBS_WITHOUT_MESSAGE)
_REQUEST_LINE = re.compile(rb"(%b) SPAMC/(\d\.\d)\r?\n" % "|".join(_VERBS).encode())
_BLANK_LINE = re.compile(rb"\n\r?\n")


class ExitCode(IntEnum):
    """The codes of sysexits.h. On any but the first, spamc passes the message on as it came."""

    EX_OK = 0
    EX_DATAERR = 65
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77


class Refusal(Exception):
    def __init__(self, status: ExitCode, cause: str) -> None:
        super().__init__(cause)
        self.status = status

    def __bytes__(self) -> bytes:
        # No blank line follows: spamc reads no status after TELL, and would take a whole response for success.
        return f"SPAMD/1.1 {self.status.value} {self.status.name}\r\n".encode()


class Request(NamedTuple):
    verb: str
    version: float
    fields: dict[str, str]  # by lower-case name


def response(request: Request, fields: list[str], body: bytes | None = None) -> list[bytes]:
    # Exim speaks version 1.2, and misreads a response that has both a length and a Spam field.
    length = [f"Content-length: {len(body)}"] if body is not None and request.version >= 1.3 else []
    return ["\r\n".join(["SPAMD/1.1 0 EX_OK", *length, *fields, "", ""]).encode(), body or b""]


class Codec:
    """A connection carries one request, whose message goes to `keep` as it comes. Bad input raises Refusal."""

    def __init__(self, max_message_bytes: int, keep: Callable[[bytes], object]) -> None:
        self._limit, self._keep = max_message_bytes, keep
        self._head = b""
        self._request: Request | None = None
        self._length: int | None = None
        self._received = 0

    def feed(self, data: bytes) -> Request | None:
        """The request, once it is whole."""
        if self._request is None:
            self._head += data
            if (start := self._read_head()) is None:
                return None
            data, self._head = self._head[start:], b""
        data = data if self._length is None else data[: self._length - self._received]
        self._received += len(data)
        if self._received <= self._limit:  # the rest is read all the same, or the client sees no answer
            self._keep(data)
        return self.finish() if self._received == self._length else None

    def finish(self) -> Request:
        """The request, now that the client will send no more."""
        if self._request is None or self._received < (self._length or 0):
            raise Refusal(ExitCode.EX_PROTOCOL, "the request ended early")
        self._check_size(self._received)
        return self._request

    def inflated(self, packed: bytes) -> Iterator[bytes]:
        """The pieces of a message that came compressed."""
        inflater, size = zlib.decompressobj(), 0
        for start in range(0, len(packed), _INFLATED_PIECE_BYTES):
            unread = packed[start : start + _INFLATED_PIECE_BYTES]
            try:
                while not inflater.eof and (piece := inflater.decompress(unread, _INFLATED_PIECE_BYTES)):
                    unread, size = inflater.unconsumed_tail, size + len(piece)
                    self._check_size(size)
                    yield piece
            except zlib.error:
                raise Refusal(ExitCode.EX_DATAERR, "the message is not zlib data") from None
            yield b""  # data can also be made to give nothing at length
        if not inflater.eof:
            raise Refusal(ExitCode.EX_DATAERR, "the compressed message is cut short")

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise Refusal(ExitCode.EX_TEMPFAIL, "the message is larger than max_message_mb")

    def _read_head(self) -> int | None:
        """Where the message starts, once that is known."""
        head = self._head[:MAX_REQUEST_HEAD_BYTES]
        first = _REQUEST_LINE.match(head)
        if first is None and b"\n" in head:
            raise Refusal(ExitCode.EX_PROTOCOL, "not a spamd request")
        if first and (verb := first[1].decode()) in _VERBS_WITHOUT_MESSAGE:
            self._request, self._length = Request(verb, float(first[2]), {}), 0
            return first.end()
        if not (first and (blank := _BLANK_LINE.search(head))):
            if len(head) == MAX_REQUEST_HEAD_BYTES:
                raise Refusal(ExitCode.EX_PROTOCOL, "the request's header is too long")
            return None
        lines = [line.partition(":") for line in head[first.end() : blank.start()].decode(errors="replace").split("\n")]
        fields = {name.lower(): value.strip() for name, _, value in lines if name}
        if (length := fields.get("content-length")) is not None:
            if not re.fullmatch("[0-9]{1,12}", length):
                raise Refusal(ExitCode.EX_PROTOCOL, "Content-length is not a number")
            self._length = int(length)
        self._request = Request(verb, float(first[2]), fields)
        return blank.end()
