"""Backups. Each is a SQLite store of its own, whichever database it came from, and shows one moment."""

import re
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import Connection, MetaData, Table, event, select

from nbfilterd.common import log
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.store import files, tables
from nbfilterd.store.backends import BACKUP_ID, Backend, connection_to, open_alone

_ROWS_PER_COPY = 200
_MUCH_FULLER = 2


def write(backend: Backend, path: Path) -> None:
    try:
        with files.replacing(path) as partial, backend.engine.begin() as source:
            backend.begin(source, write=False)
            # `replacing` locks it, and makes it whole or absent.
            copy = sqlite3.connect(f"{partial.absolute().as_uri()}?nolock=1", uri=True)
            copy.executescript(
                f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA application_id = {BACKUP_ID}"
            )
            with connection_to(copy) as target:
                for table in _tables_found(source):
                    table.create(target)
                    if table.name not in tables.PASSING:
                        copy_rows(table, source, target)
    except (OSError, sqlite3.Error) as fault:
        raise NbfilterdError(f"cannot write the backup {path}: {getattr(fault, 'strerror', fault)}") from None


def rotate(backend: Backend, kept: int) -> Path:
    """Add a backup to the backup folder. The newest `kept` stay, and any that is much fuller than all after it.

    They are numbered, as the clock may go back.
    """
    earlier = sorted(backend.backup_folder.glob("backup-*.db"), key=lambda each: (_number(each), each), reverse=True)
    number = _number(earlier[0]) + 1 if earlier else 1
    path = backend.backup_folder / f"backup-no{number:06}-{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.db"
    write(backend, path)
    fullest = 0
    for age, each in enumerate([path, *earlier]):
        size = _lessons_in(each)
        if age >= kept and size <= _MUCH_FULLER * fullest:
            with suppress(FileNotFoundError):
                each.unlink()
            continue
        if age >= kept:
            log.warning("backup-kept", file=each, lessons=size, most_in_newer_ones=fullest)
        fullest = max(fullest, size)
    return path


def _number(path: Path) -> int:
    return int(found[1]) if (found := re.match(r"backup-no(\d+)-", path.name)) else 0


def _lessons_in(path: Path) -> int:
    with suppress(sqlite3.Error), closing(open_alone(path)) as connection:
        return int(connection.execute("SELECT count(*) FROM lessons").fetchone()[0])
    return 0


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
