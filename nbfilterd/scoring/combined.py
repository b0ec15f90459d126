"""The default score: the average of Robinson's clue probabilities, plus the SVM's margin."""

from typing import NamedTuple

import numpy as np

from nbfilterd.scoring import clue_average, svm
from nbfilterd.scoring.case import Case, Score
from nbfilterd.scoring.clues import Clues, Floats

_LOG_ODDS_PER_MARGIN = 1.85
"""Puts the margin at which ham is rare enough, about 1.2, at a score of 0.9."""


class Parts(NamedTuple):
    """Log odds toward spam. Together they add up to the score's."""

    clues: Floats  # in step with the Clues
    features: Floats  # in step with the Tokens' features


def score(case: Case) -> Score:
    return Score.of_log_odds(_LOG_ODDS_PER_MARGIN * (case.clue_average + svm.margin(case.tokens, case.layers)))


def parts(case: Case, clues: Clues) -> Parts:
    return svm_parts(case, clues)._replace(clues=_LOG_ODDS_PER_MARGIN * clue_average.parts(clues, case.layers))


def svm_score(case: Case) -> Score:
    """The margin alone, on the same scale."""
    return Score.of_log_odds(_LOG_ODDS_PER_MARGIN * svm.margin(case.tokens, case.layers))


def svm_parts(case: Case, clues: Clues) -> Parts:
    return Parts(np.zeros(len(clues.keys)), _LOG_ODDS_PER_MARGIN * svm.margin_parts(case.tokens, case.layers))
