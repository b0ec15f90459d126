"""SPF (RFC 7208), by pyspf. That blocks on each question, so it is run again whenever it has met a new one."""

from typing import Any

import spf

from nbfilterd.common.domain import Check
from nbfilterd.mail.addresses import domain_of, is_rewritten, plain_domain
from nbfilterd.senders.verification.client import Client
from nbfilterd.senders.verification.resolver import Ask, Question, Records

MAX_QUESTIONS = 40


async def check_spf(client: Client | None, ask: Ask) -> Check | None:
    if client is None or client.sender is None:
        return None
    answers: dict[Question, Records] = {}
    while len(answers) <= MAX_QUESTIONS:
        try:
            result = _Query(client, answers).check()[0]
        except _Unanswered as stopped:
            answers[stopped.args] = await ask(*stopped.args)
            continue
        if result == "temperror" or (client.is_inside and result != "pass"):
            return None
        domain = plain_domain(domain_of(client.sender or client.helo))
        return Check("spf", result, domain, is_rewritten(client.sender))
    return None


class _Unanswered(BaseException):
    """Holds the question. No `except Exception` in pyspf may stop it."""


class _Query(spf.query):  # type: ignore[misc]
    def __init__(self, client: Client, answers: dict[Question, Records]) -> None:
        super().__init__(str(client.address), client.sender, client.helo or "unknown")
        self._answers = answers

    def dns(self, name: object, qtype: str, cnames: object = None, ignore_void: bool = False) -> list[Any]:
        if (question := (str(name), qtype)) not in self._answers:
            raise _Unanswered(*question)
        if (records := self._answers[question]) is None:
            raise spf.TempError("no answer from the DNS")
        if qtype in ("TXT", "SPF"):
            return [(record.encode("latin-1"),) for record in records]
        return [(0, record) for record in records] if qtype == "MX" else list(records)
