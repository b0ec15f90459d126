"""One connection from the mail server: feed the codec, and answer each message with its stamp."""

import asyncio
import socket
import time

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import FAILED, Judgement, Verdict
from nbfilterd.config.doors import Milter
from nbfilterd.doors.listen import Client, Clients
from nbfilterd.doors.milter.codec import CONTINUE, REJECT, Codec, Message, ProtocolError, Signal
from nbfilterd.engine.deliveries import Fate
from nbfilterd.engine.service import Service
from nbfilterd.mail import stamp

_TRICKLE_BYTES = 256
_GATHERING_SECONDS = 0.001


class Connection(Client):
    def __init__(self, settings: Milter, service: Service, clients: Clients, can_hurry_acks: bool) -> None:
        self._settings, self._service, self._clients = settings, service, clients
        self._can_hurry_acks = can_hurry_acks
        self._codec = Codec()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._clients.admit(self, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._clients.release(self)

    def data_received(self, data: bytes) -> None:
        self._codec.feed(data)
        if self.is_working:  # a mail server waits for its answer; nobody else gets to fill our memory
            self.link.pause_reading()
            return
        has_replied = self._advance()
        if has_replied or self.is_working or self.link.is_closing():
            return
        if len(data) < _TRICKLE_BYTES and self._codec.expects_more:
            # Postfix sends its packets in bulk. Where they come one by one, waking for each costs more than reading.
            self.link.pause_reading()
            asyncio.get_running_loop().call_later(_GATHERING_SECONDS, self.resume_writing)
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
                if reply := event if isinstance(event, bytes) else self._take(event):
                    self.link.write(reply)
                    has_replied = True
        except ProtocolError as fault:
            log.warning("client-dropped", door="milter", cause=fault)
            self.link.close()
        self.is_receiving = self._codec.is_inside_message
        return has_replied

    def _take(self, message: Message) -> bytes | None:
        """The answer, unless it has to wait for a verdict."""
        if message.is_authenticated:
            return self._codec.edits(message, stamp.removed_names(self._service.config.scoring.observe), [])
        self.is_working, self._answering = True, asyncio.create_task(self._answer(message))
        return None

    async def _answer(self, message: Message) -> None:
        try:
            copies = await self._service.judge_copies(message.raw, self._codec.envelope(message), "milter")
            answer = self._edits(message, [copy.judgement if copy else None for copy in copies])
            fate = Fate.REJECTED if answer == REJECT else Fate.DELIVERED
            is_filed = None not in copies and not self._service.config.scoring.observe
            self._service.record(copy._replace(fate=fate, is_filed=is_filed) for copy in copies if copy)
        except Exception as fault:
            answer = self._pass_on(message, fault)
        self.is_working = False
        if not self.link.is_closing():
            self.link.resume_reading()
            self.link.write(answer)
            self._advance()

    def _edits(self, message: Message, judgements: list[Judgement | None]) -> bytes:
        if (judgement := next(filter(None, judgements), None)) is None:
            return CONTINUE
        # There is one copy for all. While it is also for somebody who opted out, it is neither flagged nor refused.
        observe, limit = self._service.config.scoring.observe, self._settings.reject_above
        is_advice = observe or None in judgements
        if limit is not None and judgement.verdict is Verdict.SPAM and judgement.score > limit and not is_advice:
            log.info("rejected", door="milter", queue_id=message.queue_id, score=f"{judgement.score:.4f}")
            return REJECT
        return self._codec.edits(message, stamp.removed_names(observe), stamp.headers(judgement, is_advice))

    def _pass_on(self, message: Message, fault: Exception) -> bytes:
        metrics.ERRORS.labels("milter").inc()
        log.error("stamping-failed", door="milter", queue_id=message.queue_id, cause=log.cause(fault))
        return self._codec.edits(message, [stamp.VERDICT_HEADER], stamp.headers(FAILED, observe=True))
