"""One model within one transaction: lessons go in and come out in memory, and the change is logged at the end."""

from collections.abc import Iterator
from functools import cached_property

from sqlalchemy import Connection

from nbfilterd.common.domain import SHARED
from nbfilterd.engine.models.cache import UserModels
from nbfilterd.engine.models.loading import LoadedModel
from nbfilterd.model.learner import Learner
from nbfilterd.model.model import Change, Layers, Model
from nbfilterd.model.trainer import WINDOW, Example
from nbfilterd.store import changes, lessons
from nbfilterd.store.lessons import Lesson, LessonKey
from nbfilterd.tokens.tokens import Tokens


class ModelWriter:
    """`name` is the shared model's, or that of the user whose `models` these are. To `log`, hold its lock."""

    def __init__(self, connection: Connection, name: str, models: UserModels) -> None:
        self.name, self._connection, self._tokenizer = name, connection, models.tokenizer
        self._before = models.shared if name == SHARED else models.top
        self._layers = Layers(models.shared.model, None if name == SHARED else models.top.model)
        self._examples: dict[LessonKey, tuple[Lesson, Example]] = {}
        self._logged: tuple[Change, list[changes.LogRow]]
        self.is_changed = False

    def add(self, lesson: Lesson, tokens: Tokens) -> None:
        example = Example(tokens, lesson.label, lesson.origin_in(self.name))
        self._learner.learn(example)
        self._examples[lesson.key], self.is_changed = (lesson, example), True

    def remove(self, lesson: Lesson) -> Tokens:
        learner = self._learner
        self._load([lesson])
        _, example = self._examples.pop(lesson.key)
        learner.remove(example)
        self.is_changed = True
        return example.tokens

    def preview(self) -> Layers:
        """The shared model as it would be now."""
        return self._learner.preview() if self.is_changed else self._layers

    def model(self) -> Model:
        """As it would be now. Slower than `preview`, and for any model."""
        return self._before.model.plus(self._learner.change()) if self.is_changed else self._before.model

    def coefficients(self) -> Iterator[tuple[Lesson, int | None]]:
        """Of the lessons that were added or may have been stepped."""
        return ((lesson, example.coefficient) for lesson, example in self._examples.values())

    def log(self) -> None:
        change = self._learner.change()
        self._logged = change, [changes.append(self._connection, self.name, self._before.position, change)]

    def after(self) -> LoadedModel:
        """With what was logged. Adding that up can wait until the lessons are safe and the lock is free."""
        return self._before.plus(*self._logged)

    @cached_property
    def _learner(self) -> Learner:
        recent = lessons.recent_in_margin(self._connection, self.name, WINDOW)
        self._load(recent)
        return Learner(self._layers, [self._examples[lesson.key][1] for lesson in recent])

    def _load(self, stored: list[Lesson]) -> None:
        missing = [lesson for lesson in stored if lesson.key not in self._examples]
        for lesson, packed in lessons.with_excerpts(self._connection, missing):
            tokens = self._tokenizer.recent_tokens_of(packed)
            example = Example(tokens, lesson.label, lesson.origin_in(self.name), lesson.coefficient_in(self.name))
            self._examples[lesson.key] = lesson, example
