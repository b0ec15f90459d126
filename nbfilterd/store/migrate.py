"""Bring a store to this release's schema: in one transaction, after a backup, and never one from a newer release."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, inspect

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.store import backup
from nbfilterd.store.backends import Backend
from nbfilterd.store.schema import metadata

# A wheel carries the top-level migrations/ folder inside this package.
_PACKAGED = Path(__file__).with_name("migrations")
MIGRATIONS = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "migrations"


def revisions() -> list[str]:
    """Oldest first. Read from the files' names, so that a current store never costs the import of Alembic."""
    return sorted(script.name.partition("_")[0] for script in (MIGRATIONS / "versions").glob("[0-9]*.py"))


def bring_up_to_date(backend: Backend, backups_kept: int) -> None:
    with backend.setting_up():
        revision = revision_of(backend)
        if revision == revisions()[-1]:
            return
        if revision is not None:
            backup.rotate(backend, backups_kept)
        backend.initialise()
        with backend.engine.begin() as connection:
            backend.begin(connection, write=True)
            backend.lock(connection, "migration")
            if inspect(connection).get_table_names():
                upgrade(connection)
            else:
                create(connection)


def create(connection: Connection) -> None:
    """What the revisions add up to, which a test confirms, without the time that Alembic takes to start."""
    metadata.create_all(connection)
    version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))
    version.create(connection)
    connection.execute(version.insert().values(version_num=revisions()[-1]))


def upgrade(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)


def revision_of(backend: Backend) -> str | None:
    """None for a database with no tables."""
    with backend.engine.connect() as connection:
        found = inspect(connection).get_table_names()
        if not found:
            return None
        if not {"alembic_version", "lessons"} <= set(found):
            raise NbfilterdError(f"{backend.name} is another program's database, not an nbfilterd store")
        revision: str = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar_one()
    if revision not in revisions():
        raise NbfilterdError(f"store {backend.name} is from a newer nbfilterd (format {revision}); upgrade this one")
    return revision
