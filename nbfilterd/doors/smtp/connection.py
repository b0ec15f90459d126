"""One LMTP or SMTP client. aiosmtpd runs the dialogue; the commands that carry mail are ours.

Its own would refuse long lines, DSN options and odd addresses for good, and answer LMTP's DATA only once.
"""

import asyncio
import re
import sys
import time
from contextlib import closing
from typing import ClassVar

from aiosmtpd.smtp import SMTP

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import Envelope, Overloaded
from nbfilterd.config.doors import NextHop, Relay
from nbfilterd.doors.listen import Client, Clients
from nbfilterd.doors.smtp.data import PIECE_BYTES, DataReader
from nbfilterd.doors.smtp.envelope import HOSTNAME, OK, Destination, Party, Reply, forwarded_client
from nbfilterd.doors.smtp.transaction import OUR_FAULT, Transaction
from nbfilterd.doors.spool import Spool, note_overload, take_turn
from nbfilterd.engine.service import Service

_NEVER = 10**8  # seconds. aiosmtpd's timer would run out during a slow upload, so `Clients` watches for silence.
_VERBS = ("MAIL", "RCPT", "DATA", "RSET", "NOOP", "VRFY", "QUIT", "XFORWARD")
_TURNED_AWAY = f"421 4.3.2 {HOSTNAME} is not taking this connection\r\n".encode()
_TOO_LARGE = Reply(452, "4.3.4 The message is larger than the filter's max_message_mb")
_BAD_RECIPIENT = Reply(501, "5.5.4 Syntax: RCPT TO:<address>")
_MORE_RECIPIENTS = re.compile(rb"(?:RCPT [ -~]{1,1000}\r\n){1,99}")
_BUSY = Reply(451, "4.3.2 The filter is too busy; try again later")


class Connection(SMTP, Client):
    door: ClassVar[str]
    greetings: ClassVar[tuple[str, ...]]
    is_personal: ClassVar[bool]  # each recipient has their own verdict and their own reply
    command_size_limit = 4096
    line_length_limit = PIECE_BYTES // 2  # of commands; it also sizes the read buffer

    def __init__(self, settings: Relay, service: Service, clients: Clients, destination: Destination) -> None:
        super().__init__(
            self, enable_SMTPUTF8=True, hostname=HOSTNAME, ident=f"{self.door.upper()} nbfilterd", timeout=_NEVER
        )
        self._settings, self._service, self._clients, self._destination = settings, service, clients, destination
        self._is_greeted = False
        self._held_replies = b""
        self._transaction: Transaction | None = None
        self._forwarded: dict[str, str] = {}  # what XFORWARD has said of the next message's client

    def __dir__(self) -> list[str]:
        """aiosmtpd looks through this for commands, on every connection. Naming ours is quick, and leaves out AUTH."""
        return [f"smtp_{verb}" for verb in (*self.greetings, *_VERBS)]

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if self._clients.admit(self, transport, _TURNED_AWAY):
            super().connection_made(transport)

    def connection_lost(self, error: Exception | None) -> None:
        if self.session is not None:
            self._clients.release(self)
            self._end_transaction()
            super().connection_lost(error)

    def data_received(self, data: bytes) -> None:
        self.heard_at = time.monotonic()
        super().data_received(data)

    async def push(self, status: str | bytes) -> None:
        if isinstance(status, str):  # aiosmtpd's own replies quote the client
            status = str(Reply(int(status[:3]), status[4:])).encode()
        status, self._held_replies = self._held_replies + status, b""
        await super().push(status)

    async def handle_exception(self, error: Exception) -> str:
        metrics.ERRORS.labels(self.door).inc()
        log.error("command-failed", door=self.door, cause=log.cause(error))
        return str(OUR_FAULT)

    async def smtp_HELO(self, hostname: str) -> None:
        await self._greet([HOSTNAME])

    async def smtp_EHLO(self, hostname: str) -> None:
        # No SIZE: a client would bounce what is over it, where we would rather have it wait.
        offers = [HOSTNAME, "PIPELINING", "8BITMIME", "SMTPUTF8", "ENHANCEDSTATUSCODES", "XFORWARD ADDR HELO"]
        next_hop = self._settings.destination
        await self._greet([*offers, "DSN"] if isinstance(next_hop, NextHop) and not next_hop.is_lmtp else offers)

    smtp_LHLO = smtp_EHLO

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        if self._transaction:
            await self._reply(Reply(503, "5.5.1 Send RSET first"))
        else:
            self._forwarded |= forwarded_client(arg or "")
            await self._reply(OK)

    async def smtp_MAIL(self, arg: str | None) -> None:
        if not self._is_greeted or self._transaction:
            await self._reply(Reply(503, f"5.5.1 Send {'RSET' if self._is_greeted else self.greetings[0]} first"))
        elif (sender := Party.parse("FROM:", arg)) is None:
            await self._reply(Reply(501, "5.5.4 Syntax: MAIL FROM:<address>"))
        else:
            envelope = Envelope(
                sender=sender.address, client=self._forwarded.get("ADDR", ""), helo=self._forwarded.get("HELO", "")
            )
            self._transaction = Transaction(self.door, self._service, envelope, self._destination.begin(sender))
            await self._reply(OK, can_wait=True)

    async def smtp_RCPT(self, arg: str | None) -> None:
        if self._transaction is None:
            await self._reply(Reply(503, "5.5.1 Send MAIL first"))
            return
        arguments = [arg]
        if more := _MORE_RECIPIENTS.match(self._unread):  # pipelined, and so put to the next hop together
            lines = await self._reader.readexactly(more.end())
            arguments += [line[5:].strip() for line in lines.decode().splitlines()]
        parties = [party if (party := Party.parse("TO:", each)) and party.address else None for each in arguments]
        answers = iter(await self._transaction.add(list(filter(None, parties))))
        await self._reply(*[next(answers) if party else _BAD_RECIPIENT for party in parties], can_wait=True)

    async def smtp_RSET(self, arg: str) -> None:
        self._end_transaction()
        await self._reply(OK)

    async def smtp_DATA(self, arg: str) -> None:
        transaction = self._transaction
        if transaction is None or not transaction.recipients:
            await self._reply(Reply(503, "5.5.1 No recipient has been accepted"))
            return
        await self._reply(Reply(354, "End with <CR><LF>.<CR><LF>"))
        try:
            with closing(Spool(self._service)) as spool:
                is_whole = await self._receive(spool)
                self.is_working = True
                replies = await self._deliver(transaction, spool if is_whole else None)
        finally:
            self.heard_at, self.is_working = time.monotonic(), False
            self._end_transaction()
        # SMTP has one reply for all: 250 only if each has the message, and 4xx if any might have it later.
        await self._reply(*replies if self.is_personal else [min(replies, key=lambda r: (r.is_success, r.code))])

    async def _receive(self, spool: Spool) -> bool:
        """Whether the message is within max_message_mb."""
        self.is_receiving = True
        data = DataReader(self._settings.max_message_mb << 20, spool.write)
        while (next_commands := data.feed(piece := await self._reader.read(sys.maxsize))) is None:
            if self._reader.at_eof():
                raise ConnectionResetError
            if len(piece) >= PIECE_BYTES:
                del piece
                await take_turn()
        if next_commands:
            self._reader.feed_data(next_commands)  # the read above took everything, so the order is kept
        self.is_receiving = False
        return not data.is_too_large

    async def _deliver(self, transaction: Transaction, spool: Spool | None) -> list[Reply]:
        if spool is None:
            log.warning("deferred", door=self.door, cause="the message is larger than max_message_mb")
            return [_TOO_LARGE] * len(transaction.recipients)
        try:
            return await transaction.deliver(await spool.read(), is_personal=self.is_personal)
        except Overloaded as fault:
            note_overload(self.door, self._service, fault)
            return [_BUSY] * len(transaction.recipients)

    async def _greet(self, lines: list[str]) -> None:
        self._end_transaction()
        self._is_greeted = True
        await self.push(("".join(f"250-{line}\r\n" for line in lines[:-1]) + f"250 {lines[-1]}").encode())

    async def _reply(self, *replies: Reply, can_wait: bool = False) -> None:
        """One that `can_wait` goes out with the next command's, if that has come already (RFC 2920)."""
        lines = "\r\n".join(map(str, replies)).encode()
        if can_wait and b"\n" in self._unread:
            self._held_replies += lines + b"\r\n"
        else:
            await self.push(lines)

    @property
    def _unread(self) -> bytearray:
        buffer: bytearray = self._reader._buffer  # type: ignore[attr-defined]
        return buffer

    def _end_transaction(self) -> None:
        if self._transaction:
            self._transaction.end()
        self._transaction, self._forwarded = None, {}


class LmtpConnection(Connection):
    door, greetings, is_personal = "lmtp", ("LHLO",), True


class SmtpConnection(Connection):
    door, greetings, is_personal = "smtp", ("EHLO", "HELO"), False
