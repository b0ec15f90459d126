"""Lessons taken in memory, on top of a model. Every way of learning goes through here, so all give the same sums."""

from collections.abc import Iterable

from nbfilterd.common.domain import Label
from nbfilterd.model.model import Change, Layers, combine, counted
from nbfilterd.model.tally import Tally
from nbfilterd.model.trainer import Example, Trainer
from nbfilterd.tokens.tokens import Tokens


class Learner:
    """Teaches the top model of `layers`, which itself stays as it is."""

    def __init__(self, layers: Layers, recent: Iterable[Example] = ()) -> None:
        shared, own = layers
        self._weights_before = shared.dense_weights() if shared.dense is None else shared.dense
        if own is not None:
            self._weights_before = self._weights_before + own.dense_weights()
        self.trainer = Trainer(self._weights_before.copy(), recent, spam=layers.spam, ham=layers.ham)
        self._pending: dict[tuple[Label, int], list[Tokens]] = {}

    def learn(self, example: Example) -> None:
        self.trainer.learn(example)
        self._pending.setdefault((example.label, 1), []).append(example.tokens)

    def remove(self, example: Example) -> None:
        self.trainer.remove(example)
        self._pending.setdefault((example.label, -1), []).append(example.tokens)

    def take_counts(self) -> Change:
        """The change in counts since they were last taken. `trainer.weights` is always up to date."""
        pending, self._pending = self._pending, {}
        return combine(counted(messages, label, sign) for (label, sign), messages in pending.items())

    def take_change(self) -> Change:
        """As `take_counts`, with the change in weights. This ends the draft."""
        return self.take_counts()._replace(weights=Tally.of_dense(self.trainer.weights - self._weights_before))
