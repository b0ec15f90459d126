"""From a score to a verdict. The cutoffs give one, and the first of RULES that applies overrules it. Pure."""

import math
from collections.abc import Callable

from nbfilterd.common.domain import SHARED, Judgement, Reason, Verdict
from nbfilterd.engine.judging.facts import Facts
from nbfilterd.mail.replies import answered_ids
from nbfilterd.scoring.case import Case, Score
from nbfilterd.scoring.personal import near_copy_label
from nbfilterd.store import sent

_CONTRADICTIONS = ((Verdict.SPAM, Verdict.HAM), (Verdict.HAM, Verdict.SPAM))
_MOST_CAUTION = 3.0
_LOPSIDED_CAUTION = 1.2


Ruling = tuple[Verdict, Reason] | None


def untrained(facts: Facts, verdict: Verdict) -> Ruling:
    layers = facts.case.layers
    return (
        (Verdict.UNSURE, Reason.UNTRAINED) if min(layers.spam, layers.ham) < facts.case.settings.min_lessons else None
    )


def personal(facts: Facts, verdict: Verdict) -> Ruling:
    label = near_copy_label(facts.message.tokens, facts.profile.layers)
    if label is None:
        return None
    return Verdict(label), Reason.SCORE if verdict is Verdict(label) else Reason.PERSONAL


def disagree(facts: Facts, verdict: Verdict) -> Ruling:
    settings = facts.case.settings
    verdicts = verdict, settings.cutoffs.verdict(facts.case.robinson.i)
    return (Verdict.UNSURE, Reason.DISAGREE) if settings.scorer == "combined" and verdicts in _CONTRADICTIONS else None


def young(facts: Facts, verdict: Verdict) -> Ruling:
    is_held_back = verdict is Verdict.SPAM and _is_too_young(facts.case, facts.score)
    return (Verdict.UNSURE, Reason.YOUNG) if is_held_back else None


def reply(facts: Facts, verdict: Verdict) -> Ruling:
    answered = answered_ids(facts.message.excerpt) if verdict is Verdict.SPAM else []
    senders = facts.profile.lookups.find(sent.MESSAGE_IDS, sent.digests(answered)).values()
    # The shared model judges copies for several recipients, so for it anybody's sent mail counts.
    is_reply = any(facts.profile.user in (SHARED, *users) for users in senders)
    return (Verdict.UNSURE, Reason.REPLY) if is_reply else None


RULES: tuple[Callable[[Facts, Verdict], Ruling], ...] = (untrained, personal, disagree, young, reply)


def decide(facts: Facts) -> Judgement:
    verdict = facts.case.settings.cutoffs.verdict(facts.score.value)
    rulings = (rule(facts, verdict) for rule in RULES)
    verdict, reason = next(filter(None, rulings), (verdict, Reason.SCORE))
    return Judgement(verdict, reason, facts.score.value, facts.case.robinson.i, facts.score.rank)


def _is_too_young(case: Case, score: Score) -> bool:
    layers = case.layers
    caution = _caution(layers.spam, layers.ham)
    if case.settings.scorer not in ("combined", "svm"):
        return caution > _LOPSIDED_CAUTION  # the other scores are as sure when wrong as when right
    return Score.of_log_odds(score.rank - caution).value < case.settings.cutoffs.spam


def _caution(spam: int, ham: int) -> float:
    """The log odds by which spam must clear its cutoff, after so many lessons.

    Any mail unlike the few ham lessons looks like spam, the more so the more spam has been learned.
    This is zero from 196 lessons of each kind, or from 443 of ham to 1,000 of spam.
    """
    scarcity = math.sqrt(spam) / (ham + math.sqrt(spam))
    return max(0.0, _MOST_CAUTION * (scarcity - 1 / 15))
