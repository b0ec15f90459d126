"""A connection to the next hop, as an SMTP or LMTP client. Any trouble is an OSError, and ends the link's use."""

import asyncio
import re
from collections import deque
from pathlib import Path
from typing import Self

from nbfilterd.common.batches import batches
from nbfilterd.config.doors import NextHop
from nbfilterd.doors.smtp import data
from nbfilterd.doors.smtp.envelope import HOSTNAME, Party, Reply
from nbfilterd.doors.spool import take_turn

MAX_REPLY_LINES = 100
MAX_LINE_BYTES = 64 * 1024
MAX_PIPELINED = 100  # commands; with many more, each side could wait for the other to read

_REPLY_LINE = re.compile(rb"([2-5]\d\d)([- ]?)(.*)")
_EXTENSION_OF_OPTION = {"BODY": "8BITMIME", "SMTPUTF8": "SMTPUTF8"} | dict.fromkeys(
    ("RET", "ENVID", "NOTIFY", "ORCPT"), "DSN"
)
_CLOSING, _LOGIN_REQUIRED = 421, 530  # both speak of the link, and must not bounce the message


class NextHopClient:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, seconds: float) -> None:
        self._reader, self._writer, self._seconds = reader, writer, seconds
        self._extensions: set[str] = set()
        self._has_sender = False
        self._lines: deque[bytes] = deque()
        self._line_begun = b""

    @classmethod
    async def open(cls, hop: NextHop, seconds: float) -> Self:
        async with asyncio.timeout(seconds):
            if isinstance(hop.address, Path):
                link = cls(*await asyncio.open_unix_connection(hop.address), seconds)
            else:
                link = cls(*await asyncio.open_connection(*hop.address), seconds)
        try:
            await link._greet("LHLO" if hop.is_lmtp else "EHLO")
        except BaseException:
            link.abort()
            raise
        return link

    async def begin(self, sender: Party, recipients: list[Party]) -> tuple[Reply, list[Reply]]:
        """Start a transaction, dropping any open one. The replies are for the sender and the recipients."""
        reset, self._has_sender = ["RSET"] if self._has_sender else [], True
        replies = await self._ask(*reset, self._with_options("MAIL FROM", sender), *self._naming(recipients))
        if reset and not (answer := replies.pop(0)).is_success:
            raise ConnectionError(f"RSET was answered with {answer}")
        return replies[0], replies[1:]

    async def add(self, recipients: list[Party]) -> list[Reply]:
        return await self._ask(*self._naming(recipients))

    async def send(self, raw: bytes) -> Reply | None:
        """The refusal of DATA, if any. Otherwise the message has gone out, and its replies are to be read."""
        (reply,) = await self._ask("DATA")
        if reply.code >= 400:
            return reply
        if reply.code != 354:
            raise ConnectionError(f"DATA was answered with {reply}")
        for piece in data.encode(raw):
            await self._write(piece)
        self._has_sender = False
        return None

    async def read_reply(self, seconds: float) -> Reply:
        texts = []
        for _ in range(MAX_REPLY_LINES):
            if not self._lines:
                await self._read_lines(seconds)
            if not (found := _REPLY_LINE.fullmatch(self._lines.popleft().removesuffix(b"\r"))):
                break
            texts.append(found[3].decode(errors="replace"))
            if found[2] != b"-":
                reply = Reply(int(found[1]), " ".join(texts))
                if reply.code in (_CLOSING, _LOGIN_REQUIRED):
                    raise ConnectionError(f"it answered {reply}")
                return reply
        raise ConnectionError("its answer is not SMTP or LMTP")

    def quit(self) -> None:
        if not self._writer.is_closing():
            self._writer.write(b"QUIT\r\n")
        self._writer.close()

    def abort(self) -> None:
        self._writer.transport.abort()

    async def _greet(self, verb: str) -> None:
        reply = await self.read_reply(self._seconds)
        if reply.is_success:
            (reply,) = await self._ask(f"{verb} {HOSTNAME}")
        if not reply.is_success:
            raise ConnectionError(f"it does not take {verb}: {reply}")
        self._extensions = set(reply.text.upper().split())

    def _naming(self, recipients: list[Party]) -> list[str]:
        return [self._with_options("RCPT TO", recipient) for recipient in recipients]

    def _with_options(self, command: str, party: Party) -> str:
        """Only those options that the next hop offered to take."""
        kept = [o for o in party.options if _EXTENSION_OF_OPTION.get(o.partition("=")[0].upper()) in self._extensions]
        return " ".join([f"{command}:<{party.address}>", *kept])

    async def _ask(self, *commands: str) -> list[Reply]:
        replies = []
        for some in batches(commands, MAX_PIPELINED if "PIPELINING" in self._extensions else 1):
            await self._write("\r\n".join([*some, ""]).encode(errors="surrogateescape"))
            replies += [await self.read_reply(self._seconds) for _ in some]
        return replies

    async def _write(self, piece: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionError("it hung up")
        self._writer.write(piece)
        if len(piece) >= data.PIECE_BYTES:
            async with asyncio.timeout(self._seconds):
                await self._writer.drain()
            await take_turn()

    async def _read_lines(self, seconds: float) -> None:
        """All that have come, as replies to pipelined commands come together."""
        async with asyncio.timeout(seconds):
            while not self._lines:
                if len(self._line_begun) > MAX_LINE_BYTES or not (piece := await self._reader.read(MAX_LINE_BYTES)):
                    raise ConnectionError("it hung up, or never ended its line")
                *lines, self._line_begun = (self._line_begun + piece).split(b"\n")
                self._lines += lines
