"""Put a backup or an export in place of the store's contents. Either all of it is there afterwards, or none of it.

It is read, migrated and fitted in a scratch database, and then copied in one transaction. So it may run while daemons
do: they follow it as they follow any lesson.
"""

import sqlite3
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import NbfilterdError, StoreUnavailable
from nbfilterd.common.parallel import Mapper, in_this_process
from nbfilterd.engine.core import Engine
from nbfilterd.engine.models.cache import stored_tokenizer
from nbfilterd.engine.models.refit import Refit, sum_of_lessons
from nbfilterd.engine.senders import reputation
from nbfilterd.engine.upkeep.rebuild import refresh_snapshots, wanted_tokenizer
from nbfilterd.model.model import Model
from nbfilterd.store import Store, backup, changes, export, lessons, migrate, tables
from nbfilterd.store.database import StoreLost

_SQLITE_MAGIC = b"SQLite format 3\0"


def restore(engine: Engine, path: Path, mapper: Mapper = in_this_process) -> Path | None:
    """Returns where the store's former contents were put, if it had any."""
    with ExitStack() as stack:
        try:
            with path.open("rb") as file:
                if file.read(len(_SQLITE_MAGIC)) != _SQLITE_MAGIC:
                    raise NbfilterdError("it is not a backup that `nbfilterd db backup` wrote")
            scratch = stack.enter_context(migrate.scratch(path))
            if stored_tokenizer(scratch) is None:
                _fit_anew(engine, scratch, mapper)
                _add_reputation(scratch, mapper)
        except (OSError, sqlite3.Error, DBAPIError, NbfilterdError) as fault:
            cause = getattr(fault, "strerror", None) or getattr(fault, "orig", fault)
            raise NbfilterdError(f"cannot restore {path}: {cause}") from None
        return _put_in_place(engine, scratch, may_replace=True)


def import_rows(
    engine: Engine, lines: Iterable[bytes], may_replace: bool, mapper: Mapper = in_this_process
) -> dict[str, int]:
    """Returns each model's number of lessons."""
    if not may_replace:
        _set_aside(engine.store, may_replace)  # refuse before the work, too
    with engine.store.clear_errors(), migrate.scratch() as scratch:
        export.read(scratch, lines)
        if tokenizer := stored_tokenizer(scratch):
            for user in lessons.sizes(scratch):
                changes.start_over(scratch, user, sum_of_lessons(scratch, user, tokenizer, mapper)[0])
        else:
            _fit_anew(engine, scratch, mapper)
        _add_reputation(scratch, mapper)
        _put_in_place(engine, scratch, may_replace)
        return lessons.sizes(scratch)


def _add_reputation(scratch: Connection, mapper: Mapper) -> None:
    if tokenizer := stored_tokenizer(scratch):
        spec = tokenizer.spec
        for batch in batches(reputation.wrong_rows(scratch, spec, mapper)):
            reputation.mend(scratch, spec, batch)


def _fit_anew(engine: Engine, scratch: Connection, mapper: Mapper) -> None:
    with TemporaryFile() as spool:
        fit = Refit(wanted_tokenizer(engine), (), Model(), mapper, spool)
        fit.follow(scratch)
        fit.write(scratch)


def _put_in_place(engine: Engine, scratch: Connection, may_replace: bool) -> Path | None:
    def copy(connection: Connection) -> None:
        for table in tables.lasting():
            backup.copy_rows(table, scratch, connection)

    former = _set_aside(engine.store, may_replace)
    engine.store.refill(copy)
    refresh_snapshots(engine, {}, discard_all=True)
    return former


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
