"""Put a backup or an export in place of the store's contents. Either all of it is there afterwards, or none of it.

It is one transaction, so it may run while daemons do: they follow it as they follow any lesson.
"""

import sqlite3
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from nbfilterd.common.domain import SHARED, NbfilterdError, StoreUnavailable
from nbfilterd.common.parallel import Mapper, in_this_process
from nbfilterd.engine.core import Engine
from nbfilterd.engine.models.cache import stored_tokenizer
from nbfilterd.engine.models.refit import sum_of_lessons
from nbfilterd.engine.upkeep.rebuild import refit_all, refresh_snapshots, wanted_tokenizer
from nbfilterd.store import Store, backup, changes, export, lessons, migrate, tables
from nbfilterd.store.database import StoreLost

_SQLITE_MAGIC = b"SQLite format 3\0"


def restore(engine: Engine, path: Path) -> Path | None:
    """Returns where the store's former contents were put, if it had any."""
    with ExitStack() as stack:
        try:
            with path.open("rb") as file:
                if file.read(len(_SQLITE_MAGIC)) != _SQLITE_MAGIC:
                    raise NbfilterdError("it is not a backup that `nbfilterd db backup` wrote")
            old = stack.enter_context(migrate.reading_backup(path))
        except (OSError, sqlite3.Error, DBAPIError, NbfilterdError) as fault:
            cause = getattr(fault, "strerror", None) or getattr(fault, "orig", fault)
            raise NbfilterdError(f"cannot restore {path}: {cause}") from None
        former = _set_aside(engine.store, may_replace=True)
        engine.store.refill(partial(_copy, old))
    engine.models.snapshots.discard_all()
    return former


def import_rows(
    engine: Engine, lines: Iterable[bytes], may_replace: bool, mapper: Mapper = in_this_process
) -> dict[str, int]:
    """Returns each model's number of lessons."""
    _set_aside(engine.store, may_replace)
    engine.store.refill(partial(_import, engine, lines, mapper))
    with engine.store.reading() as connection:
        sizes = lessons.sizes(connection)
    refresh_snapshots(engine, {SHARED, *sizes}, discard_all=True)
    return sizes


def _copy(old: Connection, new: Connection) -> None:
    for table in tables.lasting():
        backup.copy_rows(table, old, new)


def _import(engine: Engine, lines: Iterable[bytes], mapper: Mapper, connection: Connection) -> None:
    export.read(connection, lines)
    if edition := stored_tokenizer(connection):
        for user in lessons.sizes(connection):
            changes.start_over(connection, user, sum_of_lessons(connection, user, edition, mapper)[0])
    else:
        refit_all(connection, wanted_tokenizer(engine), mapper)


def _set_aside(store: Store, may_replace: bool) -> Path | None:
    try:
        with store.reading() as connection:
            is_empty = tables.is_empty(connection)
        if not (is_empty or may_replace):
            raise NbfilterdError(f"store {store.name} has lessons already; --replace backs it up and replaces them")
        is_damaged = bool(store.damage())
    except StoreLost:
        return None
    except StoreUnavailable as fault:
        if not (may_replace and store.backend.is_damage(fault.__cause__)):
            raise
        is_damaged = True
    if is_damaged:
        store.close()
        return store.backend.move_aside()
    with store.clear_errors():
        return None if is_empty else backup.rotate(store.backend, store.settings.backups + 1)
