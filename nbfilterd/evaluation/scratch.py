"""A model that lives only in memory, and learns as the store's models do."""

from dataclasses import replace

from nbfilterd.model.learner import Learner
from nbfilterd.model.model import Layers, Model
from nbfilterd.model.trainer import Example

_MAX_PENDING_TOKENS = 2_000_000
"""Lessons wait in memory, to be counted in one go, until they have this many."""


class Scratch:
    def __init__(self) -> None:
        self._draft = Learner(Layers(Model()))
        self._model = replace(Model(), dense=self._draft.trainer.weights)
        self._pending = 0

    @property
    def layers(self) -> Layers:
        """Good until the next lesson, which changes its weights in place."""
        self._count()
        return Layers(self._model)

    def learn(self, example: Example, replacing: Example | None = None) -> None:
        if replacing is not None:
            self._draft.remove(replacing)
        self._draft.learn(example)
        self._pending += 1 + len(example.tokens.words) + len(example.tokens.features)
        if self._pending > _MAX_PENDING_TOKENS:
            self._count()

    def _count(self) -> None:
        if self._pending:
            self._model, self._pending = self._model.plus(self._draft.take_counts()), 0
