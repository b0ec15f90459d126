"""Run the chosen scorer and cut its score into a verdict."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from nbfilterd.common.domain import Judgement, Reason, Verdict
from nbfilterd.config.scoring import Cutoffs, Scoring
from nbfilterd.model.model import Layers
from nbfilterd.scoring import combined, svm
from nbfilterd.scoring.case import Case, Score
from nbfilterd.scoring.textbook import naive_bayes
from nbfilterd.tokens.tokens import Tokens

SCORERS: dict[str, Callable[[Case], Score]] = {
    "combined": combined.score,
    "robinson": lambda case: Score(case.robinson.i, case.robinson.log_odds),
    "svm": combined.svm_score,
    **dict.fromkeys(naive_bayes.MODELS, naive_bayes.score),
}

_CONTRADICTIONS = ((Verdict.SPAM, Verdict.HAM), (Verdict.HAM, Verdict.SPAM))
_MOST_CAUTION = 3.0
_LOPSIDED_CAUTION = 1.2
_MANY_OWN_SPAM = 200
_MOSTLY_THE_SAME = 0.5
_FEW_WORDS = 10
"""With fewer, as in mail that is only an image and a link, likeness goes by all of the clues."""


def judge(tokens: Tokens, layers: Layers, settings: Scoring) -> Judgement:
    return judge_case(Case.of(tokens, layers, settings))


def judge_all(messages: Sequence[Tokens], layers: Layers, settings: Scoring) -> list[Judgement]:
    return list(map(judge_case, Case.of_each(messages, layers, settings))) if messages else []


def judge_case(case: Case) -> Judgement:
    """An untrained model still gives its score and rank, but no verdict."""
    score = SCORERS[case.settings.scorer](case)
    cutoffs = case.settings.cutoffs
    verdict = cut(score.value, cutoffs)
    if min(case.layers.spam, case.layers.ham) < case.settings.min_lessons:
        verdict, reason = Verdict.UNSURE, Reason.UNTRAINED
    elif case.settings.scorer == "combined" and (verdict, cut(case.robinson.i, cutoffs)) in _CONTRADICTIONS:
        verdict, reason = Verdict.UNSURE, Reason.DISAGREE
    elif verdict is Verdict.SPAM and (_is_too_young(case, score) or _is_overreach(case)):
        verdict, reason = Verdict.UNSURE, Reason.YOUNG
    else:
        reason = Reason.SCORE
    return Judgement(verdict, reason, score.value, case.robinson.i, score.rank)


def cut(score: float, cutoffs: Cutoffs) -> Verdict:
    if score >= cutoffs.spam:
        return Verdict.SPAM
    return Verdict.HAM if score <= cutoffs.ham else Verdict.UNSURE


def _is_too_young(case: Case, score: Score) -> bool:
    layers = case.layers
    caution = _caution(layers.spam, layers.ham)
    if case.settings.scorer not in ("combined", "svm"):
        return caution > _LOPSIDED_CAUTION  # the other scores are as sure when wrong as when right
    if (own := layers.own) is not None and own.spam:  # the shared ham may be nothing like this user's
        caution = max(caution, _caution(own.spam, own.ham) * own.spam / (own.spam + _MANY_OWN_SPAM))
    return Score.of_log_odds(score.rank - caution).value < case.settings.cutoffs.spam


def _is_overreach(case: Case) -> bool:
    """Whether spam rests on a user's lessons that cannot bear it.

    Until they have taught ham too, whatever all their mail has in common counts as spam. So their lessons may then send
    to Spam only mail that is much like them.
    """
    (shared, own), least = case.layers, case.settings.min_lessons
    if own is None or own.ham >= least or not own.spam or min(shared.spam, shared.ham) < least:
        return False
    tokens = case.tokens
    keys = np.unique(tokens.words) if len(tokens.words) >= _FEW_WORDS else tokens.clues
    rarity = 1 / np.sqrt(1 + shared.counts(keys).sum(axis=1))
    if rarity @ (own.counts(keys)[:, 0] > 0) >= _MOSTLY_THE_SAME * rarity.sum() or svm.insists_on_spam(own, tokens):
        return False
    return judge(tokens, Layers(shared), case.settings).verdict is not Verdict.SPAM


def _caution(spam: int, ham: int) -> float:
    """The log odds by which spam must clear its cutoff, after so many lessons.

    Any mail unlike the few ham lessons looks like spam, the more so the more spam has been learned.
    This is zero from 196 lessons of each kind, or from 443 of ham to 1,000 of spam.
    """
    scarcity = math.sqrt(spam) / (ham + math.sqrt(spam))
    return max(0.0, _MOST_CAUTION * (scarcity - 1 / 15))
