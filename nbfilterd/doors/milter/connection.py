"""One connection from the mail server: feed the codec, and answer each message with its stamp."""

import asyncio
import socket
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import partial

from msgspec.structs import replace

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import FAILED, Judgement, Overloaded, Verdict
from nbfilterd.config.doors import Milter
from nbfilterd.doors.listen import Client, Clients
from nbfilterd.doors.milter.codec import CONTINUE, DEFER, REJECT, Codec, Message, ProtocolError, Signal
from nbfilterd.doors.spool import Spool, note_overload, take_turn
from nbfilterd.engine.deliveries import Fate
from nbfilterd.engine.senders.correspondents import remember_sent
from nbfilterd.engine.service import Service
from nbfilterd.mail import stamp
from nbfilterd.senders.outgoing import outgoing, writers

_TURN_BYTES = 256 * 1024
_POLL_SECONDS = 0.01


class Connection(Client):
    def __init__(self, settings: Milter, service: Service, clients: Clients, can_hurry_acks: bool) -> None:
        self._settings, self._service, self._clients = settings, service, clients
        self._can_hurry_acks = can_hurry_acks
        self._codec = Codec(partial(Spool, service))
        self._bytes_this_turn = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._clients.admit(self, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._clients.release(self)
        self._codec.close()

    def data_received(self, data: bytes) -> None:
        self._codec.feed(data)
        if self.is_working:  # a mail server waits for its answer; nobody else gets to fill our memory
            self.link.pause_reading()
            return
        has_replied = self._advance()
        if has_replied or self.is_working or self.link.is_closing():
            return
        self._bytes_this_turn += len(data)
        if self._bytes_this_turn > _TURN_BYTES:
            self.link.pause_reading()
            self._bytes_this_turn, self._waiting = 0, asyncio.create_task(take_turn())
            self._waiting.add_done_callback(lambda _: self.resume_writing())
        if self._can_hurry_acks:
            # With no reply to carry it, our ACK would wait 40 ms, and Postfix holds back its next packet until then.
            self.link.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def pause_writing(self) -> None:
        self.link.pause_reading()

    def resume_writing(self) -> None:
        if not self.link.is_closing():
            self.link.resume_reading()

    def _advance(self) -> bool:
        """Act on what has come, as far as a message that must be scored. Tells whether that needed any reply."""
        self.heard_at, has_replied = time.monotonic(), False
        try:
            while not self.is_working and (event := self._codec.next_event()) is not Signal.NEED_DATA:
                if event is Signal.QUIT:
                    self.link.close()
                    break
                if isinstance(event, bytes):
                    self.link.write(event)
                    has_replied = True
                else:
                    self.is_working, self._answering = True, asyncio.create_task(self._answer(event))
        except ProtocolError as fault:
            log.warning("client-dropped", door="milter", cause=fault)
            self.link.close()
        self.is_receiving = self._codec.is_inside_message
        return has_replied

    async def _answer(self, message: Message[Spool]) -> None:
        try:
            with closing(message.content):
                answer = await self._decide(message)
        except Overloaded as fault:
            note_overload("milter", self._service, fault)
            answer = [DEFER]
        except Exception as fault:
            answer = self._pass_on(message, fault)
        await self._send(answer)
        self.is_working, self._bytes_this_turn = False, 0
        if not self.link.is_closing():
            self.link.resume_reading()
            self._advance()

    async def _send(self, pieces: Iterable[bytes]) -> None:
        """There is no end to the copies of our fields that a sender can forge, and each needs an edit."""
        for number, piece in enumerate(pieces):
            if number > 2:
                await take_turn()
            while not self.link.is_closing() and self.link.get_write_buffer_size() > _TURN_BYTES:
                await asyncio.sleep(_POLL_SECONDS)
            if self.link.is_closing():
                return
            self.link.write(piece)

    async def _decide(self, message: Message[Spool]) -> Iterable[bytes]:
        if message.is_authenticated:
            await self._note_sent(message)
            return self._codec.edits(message, stamp.removed_names(self._service.config.scoring.observe), [])
        copies = await self._service.judge_copies(await message.content.read(), self._codec.envelope(message), "milter")
        answer = self._edits(message, [copy.judgement if copy else None for copy in copies])
        fate = Fate.REJECTED if answer == [REJECT] else Fate.DELIVERED
        is_filed = None not in copies and not self._service.config.scoring.observe
        self._service.record(replace(copy, fate=fate, is_filed=is_filed) for copy in copies if copy)
        return answer

    async def _note_sent(self, message: Message[Spool]) -> None:
        envelope = self._codec.envelope(message)
        with suppress(Overloaded):  # a user's own mail is not deferred for this
            sent = outgoing(await message.content.read(deadlines=0), envelope)
            for user in writers(message.login, envelope, self._service.config.users):
                self._service.write_later(remember_sent, (user, sent))

    def _edits(self, message: Message[Spool], judgements: list[Judgement | None]) -> Iterable[bytes]:
        if (judgement := next(filter(None, judgements), None)) is None:
            return [CONTINUE]
        # There is one copy for all. While it is also for somebody who opted out, it is neither flagged nor refused.
        observe, limit = self._service.config.scoring.observe, self._settings.reject_above
        is_advice = observe or None in judgements
        if limit is not None and judgement.verdict is Verdict.SPAM and judgement.score > limit and not is_advice:
            log.info("rejected", door="milter", queue_id=message.queue_id, score=f"{judgement.score:.4f}")
            return [REJECT]
        return self._codec.edits(message, stamp.removed_names(observe), stamp.headers(judgement, is_advice))

    def _pass_on(self, message: Message[Spool], fault: Exception) -> Iterable[bytes]:
        metrics.ERRORS.labels("milter").inc()
        log.error("stamping-failed", door="milter", queue_id=message.queue_id, cause=log.cause(fault))
        return self._codec.edits(message, [stamp.VERDICT_HEADER], stamp.headers(FAILED, observe=True))
