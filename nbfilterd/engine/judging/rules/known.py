"""Rules that move mail from people whom the user knows one step toward the inbox."""

from nbfilterd.common.domain import SHARED, Reason, Verdict
from nbfilterd.engine.judging.facts import Facts, Ruling
from nbfilterd.mail.replies import answered_ids
from nbfilterd.senders.sender import Proof
from nbfilterd.store import sent
from nbfilterd.store.lookups import LookupTable

TOWARD_THE_INBOX = {Verdict.SPAM: Verdict.UNSURE, Verdict.UNSURE: Verdict.HAM}


def reply(facts: Facts, verdict: Verdict) -> Ruling:
    return (TOWARD_THE_INBOX[verdict], Reason.REPLY) if _can_move(facts, verdict) and _is_reply(facts) else None


def correspondent(facts: Facts, verdict: Verdict) -> Ruling:
    applies = _can_move(facts, verdict) and is_correspondent(facts)
    return (TOWARD_THE_INBOX[verdict], Reason.CORRESPONDENT) if applies else None


def internal(facts: Facts, verdict: Verdict) -> Ruling:
    return (TOWARD_THE_INBOX[verdict], Reason.INTERNAL) if _can_move(facts, verdict) and _is_internal(facts) else None


def is_known(facts: Facts) -> bool:
    return _is_internal(facts) or is_correspondent(facts) or _is_reply(facts)


def is_correspondent(facts: Facts) -> bool:
    return _has_sent(facts, sent.CORRESPONDENTS, [facts.sender.address])


def _is_reply(facts: Facts) -> bool:
    return _has_sent(facts, sent.MESSAGE_IDS, answered_ids(facts.message.excerpt))


def _is_internal(facts: Facts) -> bool:
    return facts.sender.is_own and facts.sender.proof is Proof.PROVEN


def _can_move(facts: Facts, verdict: Verdict) -> bool:
    return verdict is not Verdict.HAM and facts.is_trained  # untrained, it is bound for the inbox already


def _has_sent(facts: Facts, table: LookupTable[bytes, bool], texts: list[str]) -> bool:
    if not (found := facts.profile.lookups.find(table, sent.digests(texts))) or facts.may_be_forged():
        return False
    readers = facts.readers()  # where the mail is for nobody in particular, anybody's sent mail counts
    return SHARED in readers or any(reader in writers for writers in found.values() for reader in readers)
