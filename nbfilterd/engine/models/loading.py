"""Bring one model in memory up to the end of its log, by the shortest way, and keep that way short for others."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection

from nbfilterd.common.domain import SHARED
from nbfilterd.model.model import Change, Model, combine
from nbfilterd.store import changes
from nbfilterd.store.changes import START, LogRow, Position
from nbfilterd.store.snapshots import Snapshot, Snapshots

MAX_UNSAVED_BYTES = 2 << 20
"""With more log than this after its snapshot, a model is due a new one."""

_SOONER = 8
"""The shared model is due its first one sooner: without it, each process would hold the dense weights by itself."""


class LoadedModel(NamedTuple):
    """A model as of one position in its log."""

    model: Model
    position: Position = START
    snapshot: Snapshot | None = None  # that it grew from, and still reads
    unsaved_bytes: int = 0

    def is_intact(self, *, afresh: bool = False) -> bool:
        return self.snapshot is None or self.snapshot.is_intact(afresh=afresh)

    @property
    def is_due_a_snapshot(self) -> bool:
        is_first = self.model.dense is not None and self.snapshot is None
        return self.unsaved_bytes > MAX_UNSAVED_BYTES // (_SOONER if is_first else 1)

    def plus(self, change: Change, entries: list[LogRow]) -> LoadedModel:
        unsaved = self.unsaved_bytes + sum(entry.size for entry in entries)
        return LoadedModel(self.model.plus(change), entries[-1].position, self.snapshot, unsaved)


def catch_up(connection: Connection, user: str, loaded: LoadedModel | None, snapshots: Snapshots | None) -> LoadedModel:
    for start in _starting_points(user, loaded, snapshots):
        entries = changes.after(connection, user, start.position)
        if entries is not None:
            break
    if entries:
        start = start.plus(combine(changes.read(connection, user, entries)), entries)
    if user == SHARED and start.model.dense is None:
        return start._replace(model=replace(start.model, dense=start.model.dense_weights()))
    return start


def _starting_points(user: str, loaded: LoadedModel | None, snapshots: Snapshots | None) -> Iterator[LoadedModel]:
    """Best first. A snapshot that we do not hold yet comes first, as its memory is shared between processes."""
    loaded = loaded if loaded and loaded.is_intact() else None
    snapshot = snapshots.open(user) if snapshots else None
    if loaded and (snapshot is None or (loaded.snapshot and loaded.snapshot.position == snapshot.position)):
        yield loaded
    if snapshot and (model := snapshot.model()):
        yield LoadedModel(model, snapshot.position, snapshot)
    if loaded:
        yield loaded
    yield LoadedModel(Model())
