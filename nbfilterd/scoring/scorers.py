"""The scorers, by the names that the config gives them."""

from collections.abc import Callable

from nbfilterd.scoring import combined
from nbfilterd.scoring.case import Case, Score
from nbfilterd.scoring.textbook import naive_bayes

SCORERS: dict[str, Callable[[Case], Score]] = {
    "combined": combined.score,
    "robinson": lambda case: Score(case.robinson.i, case.robinson.log_odds),
    "svm": combined.svm_score,
    **dict.fromkeys(naive_bayes.MODELS, naive_bayes.score),
}
