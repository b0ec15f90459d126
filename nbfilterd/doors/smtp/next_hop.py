"""A connection to the next hop, as an SMTP or LMTP client. Any trouble is an OSError, and ends the link's use."""

import asyncio
import re
from pathlib import Path
from typing import Self

from nbfilterd.config.doors import NextHop
from nbfilterd.doors.smtp import data
from nbfilterd.doors.smtp.envelope import HOSTNAME, Party, Reply
from nbfilterd.doors.spool import take_turn

MAX_REPLY_LINES = 100

_REPLY_LINE = re.compile(rb"([2-5]\d\d)([- ]?)(.*?)\r?\n")
_EXTENSION_OF_OPTION = {"BODY": "8BITMIME", "SMTPUTF8": "SMTPUTF8"} | dict.fromkeys(
    ("RET", "ENVID", "NOTIFY", "ORCPT"), "DSN"
)
_CLOSING, _LOGIN_REQUIRED = 421, 530  # both speak of the link, and must not bounce the message


class NextHopClient:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, seconds: float) -> None:
        self._reader, self._writer, self._seconds = reader, writer, seconds
        self._extensions: set[str] = set()
        self._has_sender = False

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

    async def begin(self, sender: Party, recipient: Party) -> tuple[Reply, Reply]:
        """Start a transaction, dropping any open one. The replies are for the sender and the recipient."""
        commands = ["RSET"] if self._has_sender else []
        commands += [self._with_options("MAIL FROM", sender), self._with_options("RCPT TO", recipient)]
        self._has_sender = True
        if "PIPELINING" in self._extensions:
            replies = await self._ask(*commands)
        else:
            replies = [reply for command in commands for reply in await self._ask(command)]
        if len(replies) == 3 and not replies[0].is_success:
            raise ConnectionError(f"RSET was answered with {replies[0]}")
        return replies[-2], replies[-1]

    async def add(self, recipient: Party) -> Reply:
        return (await self._ask(self._with_options("RCPT TO", recipient)))[0]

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

    async def read_outcome(self, seconds: float) -> Reply:
        async with asyncio.timeout(seconds):
            return await self._read()

    def quit(self) -> None:
        if not self._writer.is_closing():
            self._writer.write(b"QUIT\r\n")
        self._writer.close()

    def abort(self) -> None:
        self._writer.transport.abort()

    async def _greet(self, verb: str) -> None:
        reply = await self.read_outcome(self._seconds)
        if reply.is_success:
            (reply,) = await self._ask(f"{verb} {HOSTNAME}")
        if not reply.is_success:
            raise ConnectionError(f"it does not take {verb}: {reply}")
        self._extensions = set(reply.text.upper().split())

    def _with_options(self, command: str, party: Party) -> str:
        """Only those options that the next hop offered to take."""
        kept = [o for o in party.options if _EXTENSION_OF_OPTION.get(o.partition("=")[0].upper()) in self._extensions]
        return " ".join([f"{command}:<{party.address}>", *kept])

    async def _ask(self, *commands: str) -> list[Reply]:
        await self._write("".join(f"{command}\r\n" for command in commands).encode(errors="surrogateescape"))
        async with asyncio.timeout(self._seconds):
            return [await self._read() for _ in commands]

    async def _write(self, piece: bytes) -> None:
        if self._writer.is_closing():
            raise ConnectionError("it hung up")
        self._writer.write(piece)
        if len(piece) >= data.PIECE_BYTES:
            async with asyncio.timeout(self._seconds):
                await self._writer.drain()
            await take_turn()

    async def _read(self) -> Reply:
        texts = []
        for _ in range(MAX_REPLY_LINES):
            try:
                line = await self._reader.readuntil(b"\n")
            except (asyncio.IncompleteReadError, asyncio.LimitOverrunError):
                raise ConnectionError("it hung up, or never ended its line") from None
            if not (found := _REPLY_LINE.fullmatch(line)):
                break
            texts.append(found[3].decode(errors="replace"))
            if found[2] != b"-":
                reply = Reply(int(found[1]), " ".join(texts))
                if reply.code in (_CLOSING, _LOGIN_REQUIRED):
                    raise ConnectionError(f"it answered {reply}")
                return reply
        raise ConnectionError("its answer is not SMTP or LMTP")
