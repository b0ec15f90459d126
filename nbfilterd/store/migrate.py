"""Bring a store to this release's schema: in one transaction, after a backup, and never one from a newer release."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect
lazy from alembic import command
lazy from alembic.config import Config

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.store import backup
from nbfilterd.store.backends import Backend, connection_to, open_alone
from nbfilterd.store.schema import metadata

# A wheel carries the top-level migrations/ folder inside this package.
_PACKAGED = Path(__file__).with_name("migrations")
MIGRATIONS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "migrations"


def revisions() -> list[str]:
    """Oldest first. Read from the files' names, so that a current store never costs the import of Alembic."""
    return sorted(script.name.partition("_")[0] for script in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def bring_up_to_date(backend: Backend, backups_kept: int) -> bool:
    """False if there is no store."""
    with backend.setting_up(make=False) as is_there:
        if not is_there or (revision := revision_of(backend)) is None:
            return False
        backend.initialise(is_new=False)
        if revision != revisions()[-1]:
            backup.rotate(backend, backups_kept)
            with _migrating(backend) as connection:
                upgrade(connection)
    return True


def make(backend: Backend, fill: Callable[[Connection], object]) -> bool:
    """A new store, which nobody sees before it is filled. False if there is one already."""
    with backend.setting_up(make=True):
        if revision_of(backend):
            return False
        backend.initialise(is_new=True)
    with _migrating(backend) as connection:
        if inspect(connection).get_table_names():
            return False
        create(connection)
        fill(connection)
    return True


@contextmanager
def _migrating(backend: Backend) -> Iterator[Connection]:
    with backend.engine.begin() as connection:
        backend.begin(connection, write=True)
        backend.lock(connection, "migration")
        yield connection


def create(connection: Connection) -> None:
    """What the revisions add up to, which a test confirms, without the time that Alembic takes to start."""
    metadata.create_all(connection)
    version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))
    version.create(connection)
    connection.execute(version.insert().values(version_num=revisions()[-1]))


def upgrade(connection: Connection, revision: str = "head") -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def revision_of(backend: Backend) -> str | None:
    """None for a database with no tables."""
    with backend.engine.connect() as connection:
        return _revision(connection, backend.name)


@contextmanager
def scratch(backup: Path | None = None) -> Iterator[Connection]:
    """An empty database, or a copy of a backup in this release's format. Its file has no name, so no kill leaves it."""
    with connection_to(database := sqlite3.connect("")) as connection:
        if backup is not None:
            with closing(open_alone(backup)) as file:
                file.backup(database)
            if (found := connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar_one()) != "ok":
                raise NbfilterdError(f"it is damaged: {' '.join(found.split())}")
            if (revision := _revision(connection, backup.name)) is None:
                raise NbfilterdError("it is empty")
            if revision != revisions()[-1]:
                upgrade(connection)
        yield connection


def _revision(connection: Connection, name: str) -> str | None:
    found = inspect(connection).get_table_names()
    if not found:
        return None
    if not {"alembic_version", "lessons"} <= set(found):
        raise NbfilterdError(f"{name} is another program's database, not an nbfilterd store")
    revision: str = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
    if revision not in revisions():
        raise NbfilterdError(f"store {name} is from a newer nbfilterd (format {revision}); upgrade this one")
    return revision
