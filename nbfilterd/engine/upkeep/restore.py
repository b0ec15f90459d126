"""Put a backup or an export in place of the store's contents. Either all of it is there afterwards, or none of it.

It is one transaction, so it may run while daemons do: they follow it as they follow any lesson.
"""

import shutil
import tempfile
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from nbfilterd.common.domain import SHARED, NbfilterdError, StoreUnavailable
from nbfilterd.common.parallel import Mapper, in_this_process
from nbfilterd.engine.core import Engine
from nbfilterd.engine.models.cache import stored_tokenizer
from nbfilterd.engine.models.refit import sum_of_lessons
from nbfilterd.engine.upkeep.rebuild import refit_all, refresh_snapshots, wanted_tokenizer
from nbfilterd.store import Store, backup, changes, export, files, lessons, tables

_SQLITE_MAGIC = b"SQLite format 3\0"


def restore(engine: Engine, path: Path) -> Path | None:
    """Returns where the store's former contents were put, if it had any."""
    store = engine.store
    files.make_folder(store.backend.cache_folder)
    with tempfile.TemporaryDirectory(dir=store.backend.cache_folder) as scratch:
        # A copy, since one from an older release has to be migrated.
        source = Store(replace(store.settings, db=str(_copy_of_backup(path, Path(scratch) / path.name))))
        try:
            with closing(source):
                if faults := source.damage():
                    raise NbfilterdError(f"it is damaged: {faults[0]}")
        except NbfilterdError as fault:
            raise NbfilterdError(f"cannot restore {path}: {str(fault).replace(source.name, path.name)}") from None
        former = _set_aside(store)
        with closing(source), source.reading() as old, store.changing() as new:
            tables.clear(new)
            for table in tables.lasting():
                backup.copy_rows(table, old, new)
    engine.models.snapshots.discard_all()
    return former


def import_rows(
    engine: Engine, lines: Iterable[bytes], may_replace: bool, mapper: Mapper = in_this_process
) -> dict[str, int]:
    """Returns each model's number of lessons."""
    with engine.store.reading() as connection:
        if not may_replace and not tables.is_empty(connection):
            raise NbfilterdError(
                f"store {engine.store.name} has lessons already; --replace backs it up and replaces them"
            )
    _set_aside(engine.store)
    with engine.store.changing() as connection:
        tables.clear(connection)
        export.read(connection, lines)
        sizes = lessons.sizes(connection)
        if edition := stored_tokenizer(connection):
            for user in sizes:
                changes.start_over(connection, user, sum_of_lessons(connection, user, edition, mapper)[0])
        else:
            refit_all(connection, wanted_tokenizer(engine), mapper)
    refresh_snapshots(engine, {SHARED, *sizes}, discard_all=True)
    return sizes


def _copy_of_backup(path: Path, copy: Path) -> Path:
    try:
        with path.open("rb") as file:
            if file.read(len(_SQLITE_MAGIC)) != _SQLITE_MAGIC:
                raise NbfilterdError(f"{path} is not a backup that `nbfilterd db backup` wrote")
        return shutil.copyfile(path, copy)
    except OSError as fault:
        raise NbfilterdError(f"{fault.filename}: {fault.strerror}") from None


def _set_aside(store: Store) -> Path | None:
    try:
        with store.reading() as connection:
            is_empty, is_damaged = tables.is_empty(connection), bool(store.backend.faults(connection))
    except StoreUnavailable as fault:
        if not store.backend.is_damage(fault.__cause__):
            raise
        is_damaged = True
    if is_damaged:
        store.close()
        return store.backend.move_aside()
    with store.clear_errors():
        return None if is_empty else backup.rotate(store.backend, store.settings.backups + 1)
