"""Backups. Each is a SQLite store of its own, whichever database it came from, and shows one moment."""

import time
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, MetaData, Table, event, select

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.store import files, tables
from nbfilterd.store.backends import Backend, SQLite

_ROWS_PER_COPY = 200
_ABANDONED_SECONDS = 24 * 3600


def write(backend: Backend, path: Path) -> None:
    try:
        with files.replacing(path) as partial:
            copy = SQLite(partial).engine
            try:
                with backend.engine.begin() as source, copy.begin() as target:
                    backend.begin(source, write=False)
                    target.exec_driver_sql("BEGIN")
                    for table in _tables_found(source):
                        table.create(target)
                        if table.name not in tables.PASSING:
                            copy_rows(table, source, target)
            finally:
                copy.dispose()
    except OSError as fault:
        raise NbfilterdError(f"cannot write the backup {path}: {fault.strerror}") from None


def rotate(backend: Backend, kept: int) -> Path:
    """Add a backup to the store's backup folder, and remove all but the newest `kept`."""
    path = backend.backup_folder / f"backup-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.db"
    write(backend, path)
    for old in sorted(backend.backup_folder.glob("backup-*.db"))[:-kept]:
        old.unlink(missing_ok=True)
    files.remove_abandoned(backend.backup_folder, time.time() - _ABANDONED_SECONDS)
    return path


def copy_rows(table: Table, source: Connection, target: Connection) -> None:
    rows = source.execute(select(table).execution_options(yield_per=_ROWS_PER_COPY))
    for batch in rows.mappings().partitions():
        target.execute(table.insert(), [dict(row) for row in batch])


def _tables_found(connection: Connection) -> list[Table]:
    """The tables as they are, not as this release wants them: a backup comes before each migration."""
    found = MetaData()
    event.listen(found, "column_reflect", lambda _, __, column: column.update(type=column["type"].as_generic()))
    found.reflect(connection)
    return found.sorted_tables
