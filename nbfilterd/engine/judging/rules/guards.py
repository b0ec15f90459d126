"""What the content says: the cutoffs give a verdict, and the first of GUARDS that applies holds it back."""

import math

from nbfilterd.common.domain import Reason, Verdict
from nbfilterd.engine.judging.facts import Facts, Rule, Ruling
from nbfilterd.scoring.case import Case, Score

_CONTRADICTIONS = ((Verdict.SPAM, Verdict.HAM), (Verdict.HAM, Verdict.SPAM))
_MOST_CAUTION = 3.0
_LOPSIDED_CAUTION = 1.2


def untrained(facts: Facts, verdict: Verdict) -> Ruling:
    return None if facts.is_trained else (Verdict.UNSURE, Reason.UNTRAINED)


def disagree(facts: Facts, verdict: Verdict) -> Ruling:
    settings = facts.case.settings
    verdicts = verdict, settings.cutoffs.verdict(facts.case.robinson.i)
    return (Verdict.UNSURE, Reason.DISAGREE) if settings.scorer == "combined" and verdicts in _CONTRADICTIONS else None


def young(facts: Facts, verdict: Verdict) -> Ruling:
    is_held_back = verdict is Verdict.SPAM and _is_too_young(facts.case, facts.score)
    return (Verdict.UNSURE, Reason.YOUNG) if is_held_back else None


GUARDS: tuple[Rule, ...] = (untrained, disagree, young)


def by_content(facts: Facts) -> tuple[Verdict, Reason]:
    verdict = facts.cutoffs.verdict(facts.score.value)
    for guard in GUARDS:
        if ruling := guard(facts, verdict):
            return ruling
    return verdict, Reason.SCORE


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
