"""One message between MAIL and its last reply: its verdicts, and who gets which copy."""

import re

from msgspec.structs import replace

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import Envelope, Judgement, Overloaded
from nbfilterd.doors.smtp.envelope import Delivery, Party, Reply
from nbfilterd.doors.spool import joined
from nbfilterd.engine.deliveries import Fate
from nbfilterd.engine.deliveries.record import Copy
from nbfilterd.engine.service import Service
from nbfilterd.mail.raw import header_values
from nbfilterd.mail.stamp import stamped_pieces

MAX_RECIPIENTS = 1000
OUR_FAULT = Reply(451, "4.3.0 The filter failed; try again later")

_TOO_MANY = Reply(452, "4.5.3 Too many recipients")
_FATES = {2: Fate.DELIVERED, 5: Fate.REFUSED}
_QUEUE_ID = re.compile(rb"\sid ([\w-]{1,40})")
_TRACE_BYTES = 4096


def _queue_id(raw: bytes) -> str:
    """The mail server's own name for the message, which it writes in the Received line on top."""
    found = _QUEUE_ID.search(b"".join(header_values(raw[:_TRACE_BYTES], "Received")[:1]))
    return found[1].decode() if found else ""


class Transaction:
    def __init__(self, door: str, service: Service, envelope: Envelope, delivery: Delivery) -> None:
        self._door, self._service, self._envelope, self._delivery = door, service, envelope, delivery
        self.recipients: list[Party] = []

    async def add(self, recipients: list[Party]) -> list[Reply]:
        wanted = recipients[: MAX_RECIPIENTS - len(self.recipients)]
        replies = await self._delivery.add(wanted) if wanted else []
        self.recipients += [each for each, reply in zip(wanted, replies, strict=True) if reply.is_success]
        return replies + [_TOO_MANY] * (len(recipients) - len(wanted))

    async def deliver(self, raw: bytes, *, is_personal: bool) -> list[Reply]:
        """A reply for each recipient. Unless `is_personal`, the shared model judges mail for several users.

        Raises Overloaded, before any copy is delivered.
        """
        replies = [OUR_FAULT] * len(self.recipients)
        copies: list[Copy | None] = []
        try:
            observe = self._service.config.scoring.observe
            copies = await self._judge(raw, is_personal)
            for judgement, places in _by_judgement(copies).items():
                copy = await joined(stamped_pieces(raw, judgement, observe)) if judgement else raw
                is_filed = judgement and judgement.is_judged and judgement.folder != "INBOX" and not observe
                filed_as = judgement.verdict if judgement and is_filed else None
                answers = await self._delivery.send(copy, filed_as, [self.recipients[place] for place in places])
                for place, answer in zip(places, answers, strict=True):
                    replies[place] = answer
                del copy  # before the next is made
        except Overloaded:
            raise
        except Exception as fault:  # those who have their copy still hear so
            metrics.ERRORS.labels(self._door).inc()
            log.error("delivery-failed", door=self._door, cause=log.cause(fault))
        self._service.record(
            replace(each, fate=_FATES.get(reply.code // 100, Fate.DEFERRED), folder=reply.folder)
            for each, reply in zip(copies, replies, strict=False)
            if each
        )
        return replies

    def end(self) -> None:
        self._delivery.end()

    async def _judge(self, raw: bytes, is_personal: bool) -> list[Copy | None]:
        addresses = tuple(recipient.address for recipient in self.recipients)
        envelope = self._envelope._replace(recipients=addresses, queue_id=_queue_id(raw), is_one_copy=not is_personal)
        return await self._service.judge_copies(raw, envelope, self._door)


def _by_judgement(copies: list[Copy | None]) -> dict[Judgement | None, list[int]]:
    """The recipients' places in the envelope. Those who opted out have no judgement."""
    places: dict[Judgement | None, list[int]] = {}
    for place, copy in enumerate(copies):
        places.setdefault(copy.judgement if copy else None, []).append(place)
    return places
