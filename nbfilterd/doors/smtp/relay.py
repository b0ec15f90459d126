"""Delivery to the next hop. Its word on each recipient goes back to the client, and its silence defers the mail."""

import asyncio
from contextlib import suppress

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import Verdict
from nbfilterd.config.doors import NextHop, Waits
from nbfilterd.doors.smtp.envelope import Party, Reply
from nbfilterd.doors.smtp.next_hop import NextHopClient

MAX_SPARE_LINKS = 8
SPARE_LINK_SECONDS = 2.0

_UNREACHABLE = Reply(451, "4.4.1 The next hop is not answering; try again later")


class Relayer:
    """The next hop, and the links to it that are kept open for a moment in case more mail follows."""

    def __init__(self, hop: NextHop, waits: Waits) -> None:
        self.hop, self.waits = hop, waits
        self._spare: dict[NextHopClient, asyncio.TimerHandle] = {}
        self._is_closed = False

    def begin(self, sender: Party) -> Relaying:
        return Relaying(self, sender)

    def close(self) -> None:
        self._is_closed = True
        for link in list(self._spare):
            self._take(link).quit()

    async def connect(self) -> NextHopClient:
        return await NextHopClient.open(self.hop, self.waits.step)

    def take_spare(self) -> NextHopClient | None:
        return self._take(next(reversed(self._spare))) if self._spare else None

    def give_back(self, link: NextHopClient) -> None:
        if self._is_closed or len(self._spare) >= MAX_SPARE_LINKS:
            link.quit()
        else:
            loop = asyncio.get_running_loop()
            self._spare[link] = loop.call_later(SPARE_LINK_SECONDS, lambda: self._take(link).quit())

    def _take(self, link: NextHopClient) -> NextHopClient:
        self._spare.pop(link).cancel()
        return link


class Relaying:
    """One message. Each recipient is put to the next hop at once, so that a refusal comes before the message does."""

    def __init__(self, relayer: Relayer, sender: Party) -> None:
        self._relayer, self._sender = relayer, sender
        self._link: NextHopClient | None = None
        self._accepted: list[Party] = []  # in the transaction that is open at the next hop
        self._is_between_steps = True
        self._has_failed = False

    async def add(self, recipients: list[Party]) -> list[Reply]:
        replies = [_UNREACHABLE] * len(recipients)
        if not self._has_failed:
            self._is_between_steps = False
            try:
                replies = await self._add(recipients)
            except OSError as fault:
                self._fail(fault)
            self._is_between_steps = True
        return replies

    async def send(self, raw: bytes, filed_as: Verdict | None, recipients: list[Party]) -> list[Reply]:
        replies = [_UNREACHABLE] * len(recipients)
        waiting = list(range(len(recipients)))
        if recipients != self._accepted:  # this copy is not for all, so it needs a transaction of its own
            self._accepted = []
            answers = await self.add(recipients)
            replies = [_UNREACHABLE if answer.is_success else answer for answer in answers]
            waiting = [place for place in waiting if answers[place].is_success]
        if self._link and waiting:
            self._is_between_steps, self._accepted = False, []
            try:
                common = await self._link.send(raw)
                if not (common or self._relayer.hop.is_lmtp):
                    common = await self._link.read_reply(self._relayer.waits.outcome)
                for place in waiting:
                    replies[place] = common or await self._link.read_reply(self._relayer.waits.outcome)
            except OSError as fault:
                self._fail(fault)
            self._is_between_steps = True
        return replies

    def end(self) -> None:
        link, self._link, self._has_failed = self._link, None, True
        if link and self._is_between_steps:
            self._relayer.give_back(link)
        elif link:  # the client left while we were talking; the next hop drops a message that has no end
            link.abort()

    async def _add(self, recipients: list[Party]) -> list[Reply]:
        if self._link and self._accepted:
            replies = await self._link.add(recipients)
        else:
            for_sender, replies = await self._begin(recipients)
            replies = replies if for_sender.is_success else [for_sender] * len(recipients)
        self._accepted += [each for each, reply in zip(recipients, replies, strict=True) if reply.is_success]
        return replies

    async def _begin(self, recipients: list[Party]) -> tuple[Reply, list[Reply]]:
        self._link = self._link or self._relayer.take_spare()
        if self._link:
            with suppress(ConnectionError):  # the next hop may have closed a link that was waiting
                return await self._link.begin(self._sender, recipients)
            self._link.abort()
        self._link = await self._relayer.connect()
        return await self._link.begin(self._sender, recipients)

    def _fail(self, fault: OSError) -> None:
        metrics.ERRORS.labels("next_hop").inc()
        log.warning("deferred", next_hop=self._relayer.hop.address, cause=log.cause(fault))
        if self._link:
            self._link.abort()
        self._link, self._has_failed = None, True
