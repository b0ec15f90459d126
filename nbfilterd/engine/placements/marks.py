"""What a watcher must know again after a restart."""

from collections.abc import Iterable
from typing import NamedTuple

from nbfilterd.common.domain import Role, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.store import marks, placements
from nbfilterd.store.placements import Key, Keywords, Placement, Placer


class Filing(NamedTuple):
    """Mail that the filter has judged where it lay."""

    key: Key
    keywords: Keywords
    verdict: Verdict | None
    bound_for: Role | None  # None: it stays


class Mark[T]:
    def __init__(self, engine: Engine, user: str, name: str, kind: type[T]) -> None:
        self._store, self._user, self._name, self._kind = engine.store, user, name, kind

    def load(self) -> T | None:
        with self._store.reading() as connection:
            return marks.load(connection, self._user, self._name, self._kind)

    def save(self, value: T, filings: Iterable[Filing] = ()) -> None:
        """Both or neither, so that no move is begun that a watcher could take for the user's."""
        placed = {
            key: Placement(Role.ORDINARY, Placer.FILTER, verdict, keywords, bound_for=bound_for)
            for key, keywords, verdict, bound_for in filings
        }
        with self._store.writing() as connection:
            placements.save(connection, self._user, placed)
            marks.save(connection, self._user, self._name, value)
