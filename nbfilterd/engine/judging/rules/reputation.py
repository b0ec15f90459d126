"""Rules that follow what was done with the sender's earlier mail."""

from nbfilterd.common.domain import Label, Reason, Verdict
from nbfilterd.engine.judging.facts import Facts, Ruling
from nbfilterd.engine.judging.rules.known import TOWARD_THE_INBOX, is_known
from nbfilterd.senders.reputation import Leaning


def corrected(facts: Facts, verdict: Verdict) -> Ruling:
    """A rescue, or a move to Spam, settles the sender's next mail."""
    leaning = _leaning(facts) if facts.history.has_corrections else None  # else none is firm
    if leaning is None or not leaning.is_firm:
        return None
    if leaning.label is Label.SPAM and not facts.sender.is_newsletter and (facts.sender.is_own or is_known(facts)):
        return None  # more likely a forgery or a slip than the end of a friendship
    return Verdict(leaning.label), Reason.SCORE if verdict is Verdict(leaning.label) else Reason.REPUTATION


def leaning(facts: Facts, verdict: Verdict) -> Ruling:
    """A good name moves mail a step toward the inbox. A bad one settles only what is unsure."""
    found = None if verdict is Verdict.HAM else _leaning(facts)
    if found is None or (found.label is Label.SPAM and verdict is Verdict.SPAM):
        return None
    return TOWARD_THE_INBOX[verdict] if found.label is Label.HAM else Verdict.SPAM, Reason.REPUTATION


def _leaning(facts: Facts) -> Leaning | None:
    """One copy for several users goes the way of whoever wants it most."""
    if not (facts.history.is_known and facts.is_trained):
        return None
    return max(map(facts.history.leaning, facts.readers()), key=_liking)


def _liking(leaning: Leaning | None) -> int:
    return 0 if leaning is None else -leaning.label.sign * (1 + leaning.is_firm)
