"""How good a run of judgements is, by the measures of the TREC spam track and SpamBayes's costs."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from nbfilterd.common.domain import Judgement, Label, Verdict
from nbfilterd.config.scoring import Cutoffs
from nbfilterd.scoring.clues import Floats

HAM_LOST_COST, SPAM_MISSED_COST, UNSURE_COST = 10, 1, 0.2
WARM_UP_MESSAGES, WARM_UP_OF_EACH = 200, 20

Run = Sequence[tuple[Label, Judgement]]
Table = dict[Label, dict[Verdict, int]]


def table(outcomes: Iterable[tuple[Label, Verdict]]) -> Table:
    counts = Counter((label.value, verdict.value) for label, verdict in outcomes)
    verdicts = (Verdict.HAM, Verdict.UNSURE, Verdict.SPAM)
    return {label: {verdict: counts[label, verdict] for verdict in verdicts} for label in (Label.HAM, Label.SPAM)}


def errors(found: Table) -> int:
    return found[Label.HAM][Verdict.SPAM] + found[Label.SPAM][Verdict.HAM]


def unsure(found: Table) -> int:
    return sum(row[Verdict.UNSURE] for row in found.values())


def cost(found: Table) -> float:
    lost, missed = found[Label.HAM][Verdict.SPAM], found[Label.SPAM][Verdict.HAM]
    return round(HAM_LOST_COST * lost + SPAM_MISSED_COST * missed + UNSURE_COST * unsure(found), 1)


def warm_up(labels: Sequence[Label]) -> int:
    """How many messages to leave out of the table while the model is new; none if that would leave nothing."""
    places = [[place for place, each in enumerate(labels, 1) if each is label] for label in Label]
    if min(map(len, places)) < WARM_UP_OF_EACH:
        return 0
    length = max(WARM_UP_MESSAGES, *(found[WARM_UP_OF_EACH - 1] for found in places))
    return length if length < len(labels) else 0


def ranks(run: Run, label: Label) -> Floats:
    """Sorted."""
    return np.sort([judgement.rank for each, judgement in run if each is label])


def one_minus_roca(run: Run) -> float | None:
    """The chance, in percent, that a ham outranks a spam, a tie counting half. None without both."""
    ham, spam = ranks(run, Label.HAM), ranks(run, Label.SPAM)
    if not len(ham) or not len(spam):
        return None
    below = int(ham.searchsorted(spam, "left").sum() + ham.searchsorted(spam, "right").sum()) / 2
    return 100 * (1 - below / len(ham) / len(spam))


class Suggestion(Struct, frozen=True):
    ham_cutoff: float
    spam_cutoff: float
    table: Table  # by the score alone; the guards that turn a verdict to Unsure come on top
    cost: float


def suggest(run: Run, ham_lost_share: float, present: Cutoffs) -> Suggestion | None:
    """The spam cutoff that catches most while it loses at most this share of ham, and the cheapest ham cutoff.

    Each stays on its own side of 0.5. None if too much ham scores a full 1, or no message of a kind was judged.
    """
    judged = [(label, judgement.score) for label, judgement in run if judgement.is_judged]
    ham, spam = (np.sort([score for each, score in judged if each is label]) for label in (Label.HAM, Label.SPAM))
    if not len(ham) or not len(spam):
        return None
    may_lose = math.floor(round(len(ham) * ham_lost_share, 6))
    to_spare = max(float(ham[-1 - may_lose]) if may_lose < len(ham) else 0.0, 0.5)
    if to_spare == 1:
        return None
    to_catch = float(spam[spam > to_spare].min(initial=1.0))
    cutoffs = Cutoffs(_cheapest_ham_cutoff(ham, spam), _round_between(math.nextafter(to_spare, 1), to_catch))
    outcomes = table((label, cutoffs.verdict(each.score) if each.is_judged else each.verdict) for label, each in run)
    # The guards may have spared ham that its score alone would lose, which lets the present cutoff catch more.
    now = table((label, each.verdict) for label, each in run)
    if now[Label.HAM][Verdict.SPAM] <= may_lose and now[Label.SPAM][Verdict.SPAM] > outcomes[Label.SPAM][Verdict.SPAM]:
        cutoffs, outcomes = present, now
    return Suggestion(*cutoffs, outcomes, cost(outcomes))


def _cheapest_ham_cutoff(ham: Floats, spam: Floats) -> float:
    candidates = np.append(0.0, ham[ham <= 0.5])
    ham_let_in, spam_let_in = ham.searchsorted(candidates, "right"), spam.searchsorted(candidates, "right")
    best = float(candidates[np.argmin((SPAM_MISSED_COST - UNSURE_COST) * spam_let_in - UNSURE_COST * ham_let_in)])
    return _round_between(best, min(math.nextafter(float(spam[spam > best].min(initial=1.0)), 0), 0.5))


def _round_between(low: float, high: float) -> float:
    """A number near the middle of these, and between them, that is short enough to type."""
    rounded = (round((low + high) / 2, digits) for digits in range(2, 17))
    return next((each for each in rounded if low <= each <= high), high)
