"""Lessons taken in memory, on top of a model. Every way of learning goes through here, so all give the same sums."""

from collections.abc import Iterable

import numpy as np

from nbfilterd.common.domain import Label
from nbfilterd.model.model import Change, Layers, Model, combine, counted
from nbfilterd.model.tally import Tally
from nbfilterd.model.trainer import Example, Trainer
from nbfilterd.tokens.tokens import Tokens

_MAX_PENDING_TOKENS = 2_000_000
"""Lessons wait in memory, to be counted in one go, until they have this many."""


class Learner:
    """Teaches the top model of `layers`, which itself stays as it is. By default that is an empty shared model."""

    def __init__(self, layers: Layers | None = None, recent: Iterable[Example] = ()) -> None:
        shared, own = layers = layers or Layers(Model())
        self._layers, weights = layers, shared.dense_weights()
        for tier in own.weights.tiers if own else ():
            weights[tier.tally.keys] += tier.tally.values
        self.trainer = Trainer(weights, recent, spam=layers.spam, ham=layers.ham)
        self._is_touched = np.zeros(len(weights), bool)  # so that a few lessons cost no pass over all the weights
        for example in self.trainer.recent:
            self._is_touched[example.indexes] = True
        self._counts = Model()
        self._pending: dict[tuple[Label, int], list[Tokens]] = {}
        self._pending_tokens = 0

    def learn(self, example: Example) -> None:
        self.trainer.learn(example)
        self._queue(example, 1)

    def remove(self, example: Example) -> None:
        self.trainer.remove(example)
        self._queue(example, -1)

    def change(self) -> Change:
        """What the lessons so far add to the model."""
        keys = np.flatnonzero(self._is_touched).astype(np.uint32)
        before = sum(model.weights_of(keys).astype(np.int64) for model in self._layers.models)
        return (
            self._counted()
            .total()
            ._replace(weights=Tally.without_zeros(keys, self.trainer.weights[keys].astype(np.int64) - before))
        )

    def preview(self) -> Layers:
        """A shared model with the lessons so far. Good until the next one, which changes its weights in place."""
        return Layers(self._layers.shared.under(self._counted(), self.trainer.weights))

    def _queue(self, example: Example, sign: int) -> None:
        self._is_touched[example.indexes] = True
        self._pending.setdefault((example.label, sign), []).append(example.tokens)
        self._pending_tokens += len(example.tokens.words) + len(example.tokens.features)
        if self._pending_tokens > _MAX_PENDING_TOKENS:
            self._counted()

    def _counted(self) -> Model:
        if self._pending:
            changes = (counted(messages, label, sign) for (label, sign), messages in self._pending.items())
            self._counts, self._pending, self._pending_tokens = self._counts.plus(combine(changes)), {}, 0
        return self._counts
