"""Rules that heed what others say: the filter before us, and the DNS blocklists."""

from nbfilterd.common.domain import Reason, Verdict
from nbfilterd.engine.judging.facts import Facts, Ruling
from nbfilterd.engine.judging.rules.known import is_known
from nbfilterd.mail.upstream import opinion


def upstream(facts: Facts, verdict: Verdict) -> Ruling:
    """Its spam is not let in on our word alone. While we have no opinion, its verdict stands."""
    name = facts.profile.config.text.upstream_filter
    found = opinion(facts.message.excerpt.origin, name) if name else None
    if found is None or not found.is_spam or verdict is Verdict.SPAM:
        return None
    return Verdict.UNSURE if facts.is_trained or is_known(facts) else Verdict.SPAM, Reason.UPSTREAM


def blocklist(facts: Facts, verdict: Verdict) -> Ruling:
    """One step toward Spam."""
    if not facts.sender.listed_by or verdict is Verdict.SPAM or is_known(facts):
        return None
    return Verdict.SPAM if verdict is Verdict.UNSURE and facts.is_trained else Verdict.UNSURE, Reason.BLOCKLIST
