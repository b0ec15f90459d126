"""What differs between SQLite and PostgreSQL: connecting, beginning, locking, measuring and erasing."""

import fcntl
import os
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.paths import user_path
from nbfilterd.config.site import state_folder
from nbfilterd.store import files

LOCK_WAIT_SECONDS = 15
"""A writer that has waited this long for another gives up, and its lesson fails as temporary."""

BACKUP_ID = 0x6E626662
"""The `application_id` of a SQLite file that is a backup, and has not been used as a store."""

_OLDEST_SQLITE = (3, 35)  # for RETURNING
_ENCODINGS = ("UTF8", "SQL_ASCII")
_CONNECT_SECONDS = 3
_MAX_CONNECTIONS = 10
_SCRUB_MILLISECONDS = 1000
_MAX_IDLE_WAL_BYTES = 16 << 20


class Backend(ABC):
    """Where a method has a body here, it suits a database that a server holds."""

    name: str
    """For people to read: no password."""
    engine: Engine
    cache_folder: Path
    backup_folder: Path
    marker: Path
    """An empty file which says that there has been a store, so that a lost one is not replaced in silence."""

    @abstractmethod
    def begin(self, connection: Connection, write: bool) -> None:
        """A reader sees one moment throughout. A writer sees all that was committed before its locks."""

    @abstractmethod
    def lock(self, connection: Connection, name: str, shared: bool = False) -> None:
        """Hold a named lock until the transaction ends."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def scrub(self) -> None:
        """Leave no copy of deleted rows behind, as far as the database allows."""

    def setting_up(self, make: bool) -> AbstractContextManager[bool]:
        """Whether there is a database to connect to. Others who ask meanwhile wait."""
        return nullcontext(True)

    @abstractmethod
    def initialise(self, is_new: bool) -> None:
        """See to the settings that last."""

    def was_replaced(self) -> bool:
        """Whether open connections lead to another database than a new one would."""
        return False

    def own_files(self) -> list[Path]:
        """The database's file, and then all that goes with it."""
        return []

    def faults(self, connection: Connection) -> list[str]:
        return []

    def hint(self) -> str:
        """What to add to an error, where the database's own words do not name the cause."""
        return ""

    def is_damage(self, fault: BaseException | None) -> bool:
        """Whether this error means a damaged file, which `move_aside` makes room for a restore of."""
        return False

    def move_aside(self) -> Path:
        raise NbfilterdError(f"{self.name} is damaged; restore into a new database")


def open_backend(db: str | None) -> Backend:
    if db is None or "://" not in db:
        return SQLite(user_path(db) if db else state_folder() / "store.db")
    try:
        url = make_url(db)
    except ArgumentError, ValueError:
        raise NbfilterdError("the store's URL is malformed; write postgresql://USER@HOST/DATABASE") from None
    if url.get_backend_name() in ("postgresql", "postgres"):
        return PostgreSQL(url)
    if url.get_backend_name() == "sqlite" and url.database:
        return SQLite(user_path(url.database))
    raise NbfilterdError(f"the store must be a SQLite file or a postgresql:// URL, not {url.drivername}://")


def open_alone(path: Path) -> sqlite3.Connection:
    """To read this one file, with no lock taken and no log of SQLite's applied."""
    return sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True, isolation_level=None)


@contextmanager
def connection_to(database: sqlite3.Connection) -> Iterator[Connection]:
    """A transaction on a SQLite database that is not the store. It is closed at the end."""
    engine = create_engine("sqlite://", creator=lambda: database, poolclass=NullPool, hide_parameters=True)
    with engine.begin() as connection:
        yield connection


def _create_engine(url: URL, **options: Any) -> Engine:
    # Parameters are pieces of mail, and must stay out of error messages.
    limits = {"pool_size": 2, "max_overflow": _MAX_CONNECTIONS - 2, "pool_timeout": LOCK_WAIT_SECONDS}
    # The last connection to be used has the pages that are wanted in its cache.
    return create_engine(url, hide_parameters=True, pool_use_lifo=True, **limits, **options)


class SQLite(Backend):
    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise NbfilterdError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and nbfilterd needs 3.35 or later; upgrade it"
            )
        self.path = path.absolute()
        self.name = str(self.path)
        self.cache_folder, self.backup_folder = Path(f"{self.path}.cache"), Path(f"{self.path}.backups")
        self.marker = Path(f"{self.path}.marker")
        self._inode: int | None = None
        # With no isolation level the driver leaves BEGIN to us, and schema changes are transactional too.
        self.engine = _create_engine(
            URL.create("sqlite", database=self.name),
            connect_args={"timeout": LOCK_WAIT_SECONDS, "isolation_level": None},
        )
        event.listen(self.engine, "connect", self._configure)

    @staticmethod
    def _configure(connection: Any, _record: object) -> None:
        connection.executescript(
            f"PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = {_MAX_IDLE_WAL_BYTES}"
        )

    @contextmanager
    def setting_up(self, make: bool) -> Iterator[bool]:
        with ExitStack() as stack:
            try:
                if make:
                    files.make_folder(self.path.parent)
                stack.callback(os.close, folder := os.open(self.path.parent, os.O_RDONLY))
                fcntl.flock(folder, fcntl.LOCK_EX)  # SQLite's own locks do not wait for a switch to WAL
                if (make and files.make_file(self.path)) or (self.path.stat().st_size and self._is_a_backup()):
                    for left_over in self.own_files()[1:3]:  # SQLite would take a lost store's log for this file's
                        left_over.unlink(missing_ok=True)
                self._inode = self.path.stat().st_ino
            except OSError as fault:
                if make or not isinstance(fault, FileNotFoundError):
                    raise NbfilterdError(
                        f"cannot {'make' if make else 'open'} the store {self.name}: {fault.strerror}"
                    ) from None
                self._inode = None
            yield self._inode is not None

    def initialise(self, is_new: bool) -> None:
        if not self.hint():
            unmark = ["PRAGMA application_id = 0"] if self._is_a_backup() else []
            self._run(*unmark, "PRAGMA page_size = 8192", "PRAGMA journal_mode = WAL")

    def _is_a_backup(self) -> bool:
        with suppress(sqlite3.Error), closing(open_alone(self.path)) as connection:
            return bool(connection.execute("PRAGMA application_id").fetchone()[0] == BACKUP_ID)
        return False

    def was_replaced(self) -> bool:
        try:
            return self.path.stat().st_ino != self._inode
        except OSError:
            return True

    def begin(self, connection: Connection, write: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")

    def lock(self, connection: Connection, name: str, shared: bool = False) -> None:
        """A writer holds the whole file already."""

    def own_files(self) -> list[Path]:
        return [*(Path(f"{self.path}{end}") for end in ("", "-wal", "-shm")), self.cache_folder, self.backup_folder]

    def size(self) -> int:
        return sum(path.stat().st_size for path in (self.path, Path(f"{self.path}-wal")) if path.exists())

    def faults(self, connection: Connection) -> list[str]:
        return [line for line in connection.exec_driver_sql("PRAGMA integrity_check(5)").scalars() if line != "ok"]

    def hint(self) -> str:
        blocked = [path for path in (self.path.parent, self.path) if path.exists() and not os.access(path, os.W_OK)]
        return f" ({blocked[0]} is read-only for this user)" if blocked else ""

    def is_damage(self, fault: BaseException | None) -> bool:
        return getattr(getattr(fault, "orig", None), "sqlite_errorname", "").startswith(
            ("SQLITE_CORRUPT", "SQLITE_NOTADB")
        )

    def move_aside(self) -> Path:
        files.make_folder(self.backup_folder)
        aside = self.backup_folder / "damaged.db"
        for suffix in ("-wal", "-shm", ""):
            Path(f"{aside}{suffix}").unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{aside}{suffix}")
        return aside

    def scrub(self) -> None:
        # It holds the write lock while it waits for readers, and a backup or a refit reads for long.
        patience = f"PRAGMA busy_timeout = {int(LOCK_WAIT_SECONDS * 1000)}"
        self._run(f"PRAGMA busy_timeout = {_SCRUB_MILLISECONDS}", "PRAGMA wal_checkpoint(TRUNCATE)", patience)

    def _run(self, *pragmas: str) -> None:
        with self.engine.connect() as connection:
            for pragma in pragmas:
                connection.exec_driver_sql(pragma).close()


class PostgreSQL(Backend):
    def __init__(self, url: URL) -> None:
        self.name = url.difference_update_query(["password", "sslpassword"]).render_as_string(hide_password=True)
        home = state_folder() / f"postgresql-{blake2b(self.name.encode(), digest_size=6).hexdigest()}"
        self.cache_folder, self.backup_folder, self.marker = home / "cache", home / "backups", home / "marker"
        # The keepalives end a connection to a machine that has vanished.
        patience = {"connect_timeout": _CONNECT_SECONDS, "keepalives_idle": 10, "tcp_user_timeout": 20_000}
        url = url.update_query_dict({key: str(value) for key, value in patience.items() if key not in url.query})
        url = url.update_query_dict({"client_encoding": "utf8"})  # or a SQL_ASCII database would answer in bytes
        try:
            self.engine = _create_engine(url.set(drivername="postgresql+psycopg"), pool_pre_ping=True)
        except ImportError:
            raise NbfilterdError("a PostgreSQL store needs psycopg: install nbfilterd's `postgresql` extra") from None

    def initialise(self, is_new: bool) -> None:
        with self.engine.connect() as connection:
            if is_new and (found := connection.exec_driver_sql("SHOW server_encoding").scalar()) not in _ENCODINGS:
                raise NbfilterdError(f"{self.name} has the encoding {found}, which cannot hold all mail; make it UTF8")

    def begin(self, connection: Connection, write: bool) -> None:
        connection.exec_driver_sql(
            f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'"
            if write
            else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
        )

    def lock(self, connection: Connection, name: str, shared: bool = False) -> None:
        key = int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), signed=True)
        connection.execute(select((func.pg_advisory_xact_lock_shared if shared else func.pg_advisory_xact_lock)(key)))

    def size(self) -> int:
        with self.engine.connect() as connection:
            return int(connection.execute(select(func.pg_database_size(func.current_database()))).scalar_one())

    def scrub(self) -> None:
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.exec_driver_sql("VACUUM lessons, changes, reviews")
