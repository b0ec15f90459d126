"""A linear SVM, learned online in its dual form.

The weights are the sum of each lesson's share. Shares are integers, so a lesson can be taken out exactly.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter, countOf

import numpy as np
from numpy.typing import NDArray

from nbfilterd.common.domain import Label, Origin
from nbfilterd.model.model import DenseWeights
from nbfilterd.model.tally import Values
from nbfilterd.tokens.tokens import Tokens

WINDOW = 30
"""How many recent margin lessons are stepped again after a new one."""

ONE = 1 << 20
"""Weights and coefficients are fixed-point numbers with this unit."""

_DOUBTED_CAP = 0.15
"""What a grown model gives a lesson from a folder that all its other lessons contradict: it is probably misfiled."""

_CAP = 2.0
"""The cap where the other lessons say nothing either way. It falls to `_DOUBTED_CAP` as they disagree more."""

_YOUTH = 200
"""With this many lessons of the scarcer kind both caps are twice as high, and with fewer higher still."""

_COUNTERWEIGHTS = 10
"""With this many recent lessons of the other kind to take back its side effects, a correction is stepped in full."""

_GENTLE_CAP, _FIRM_CAP = 1.3, 8.0
_FIRM_OVERSHOOT = 0.6
"""A firm correction goes this far past the margin, so that the clues cannot hold back its near copies."""

_CORRECTION_SWEEPS = 4

_LEAST_STEP = 0.01
_label = attrgetter("label")


@dataclass(eq=False, slots=True)
class Example:
    """A lesson as the SVM sees it. The coefficient is None unless it arrived inside the margin."""

    tokens: Tokens
    label: Label
    origin: Origin
    coefficient: int | None = None
    # Worked out once, as a lesson in the margin is stepped many times.
    indexes: NDArray[np.intp] = field(init=False)
    squared_length: float = field(init=False)

    def __post_init__(self) -> None:
        self.indexes = self.tokens.features.astype(np.intp)
        self.squared_length = float(self.tokens.values @ self.tokens.values) or 1

    def share(self) -> DenseWeights:
        """What this lesson adds to the weight of each of its features."""
        return (self.tokens.values * np.float32(self.label.sign * (self.coefficient or 0))).astype(np.int32)


def product(weights: DenseWeights | Values, tokens: Tokens) -> float:
    return float(weights.astype(np.float32).dot(tokens.values))


class Trainer:
    """Steps one model's lessons, changing `weights` and the examples' coefficients in place.

    For a user's model, `weights` and the numbers of lessons start as the sums of the shared model's and the user's.
    """

    def __init__(self, weights: DenseWeights, recent: Iterable[Example] = (), spam: int = 0, ham: int = 0) -> None:
        self.weights = weights
        self.recent = deque(recent, maxlen=WINDOW)
        self._lessons = {Label.SPAM: spam, Label.HAM: ham}

    def learn(self, example: Example) -> None:
        self._lessons[example.label] += 1
        if self._step(example):
            self._sweep([*self.recent, example], example.origin)
            self.recent.append(example)

    def remove(self, example: Example) -> None:
        self._lessons[example.label] -= 1
        np.subtract.at(self.weights, example.indexes, example.share())
        if example in self.recent:
            self.recent.remove(example)
        if example.coefficient:  # the others may have grown to hold their own against it
            self._sweep(list(self.recent), example.origin)

    def _sweep(self, examples: list[Example], cause: Origin) -> None:
        """A correction's step is large. Each sweep moves more of it off the features that other mail shares."""
        for _ in range(_CORRECTION_SWEEPS if cause is Origin.CORRECTION else 1):
            for example in examples:
                self._step(example)

    def _step(self, example: Example) -> bool:
        """Move the coefficient to where the lesson lies on its margin, as far as its cap allows."""
        tokens, before = example.tokens, (example.coefficient or 0) / ONE
        indexes, squared_length = example.indexes, example.squared_length
        with_it = example.label.sign * product(self.weights.take(indexes), tokens) / ONE
        without_it = with_it - before * squared_length
        target, cap = self._target_and_cap(example, without_it)
        after = min(max((target - without_it) / squared_length, 0), cap)
        if abs(after - before) < _LEAST_STEP:
            return False
        old_share = example.share()
        example.coefficient = round(after * ONE)
        np.add.at(self.weights, indexes, example.share() - old_share)
        return True

    def _target_and_cap(self, example: Example, margin_without_it: float) -> tuple[float, float]:
        if example.origin is Origin.CORRECTION:
            contrary = len(self.recent) - countOf(map(_label, self.recent), example.label)
            firmness = min(contrary / _COUNTERWEIGHTS, 1)
            return 1 + _FIRM_OVERSHOOT * firmness, _GENTLE_CAP + (_FIRM_CAP - _GENTLE_CAP) * firmness
        youth = 1 + _YOUTH / (min(self._lessons.values()) + 1)
        return 1.0, max(_CAP * (1 + margin_without_it), _DOUBTED_CAP) * youth
