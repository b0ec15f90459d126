"""Move the ham cutoff to where this site's own results say that it costs least.

The spam cutoff stays where it is, so this can never send more good mail to Spam.
"""

from collections.abc import Sequence

import numpy as np

from nbfilterd.common.domain import Label
from nbfilterd.config.scoring import DEFAULT_CUTOFFS

CANDIDATES = np.arange(round(100 * DEFAULT_CUTOFFS["combined"].ham), 61, 2) / 100
BAND = 2.0
"""In log odds. All mail that people act on within this of 0 is learned, so its lessons are a fair sample."""

SAMPLE = 400
"""The newest so many of those lessons count."""

_PRICES = {Label.SPAM: 1.2, Label.HAM: -1.0}
"""Of letting a message into the inbox and not into Unsure. Spam's is raised, as some of it is deleted unreported."""

_BLUR = 0.3  # in log odds: a lesson also speaks for the scores around its own
_RELUCTANCE = 3.0  # so many lessons' worth, to move by 1 in log odds


def ham_cutoff(results: Sequence[tuple[float, Label]]) -> float:
    """From the log odds that lessons had before they were learned, and their labels."""
    candidates = np.log(CANDIDATES / (1 - CANDIDATES))
    ranks, prices = np.array([rank for rank, _ in results]), np.array([_PRICES[label] for _, label in results])
    let_in = 1 / (1 + np.exp((ranks - candidates[:, None]) / _BLUR))
    costs = let_in @ prices + _RELUCTANCE * (candidates - candidates[0]) ** 2
    return float(CANDIDATES[costs.argmin()])
