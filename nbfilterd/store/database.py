"""The store's transactions. Whatever the database raises becomes one line.

The first write makes the store. Until then it reads as empty. One that has been there and is gone is never made anew,
except by `refill`.
"""

import fcntl
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from sqlalchemy import Connection, delete, or_
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from nbfilterd.common.domain import SHARED, NbfilterdError, StoreUnavailable
from nbfilterd.config.site import Storage
from nbfilterd.store import changes, clock, files, lookups, migrate, tables
from nbfilterd.store.backends import connection_to, open_backend
from nbfilterd.store.queries import insert_into
from nbfilterd.store.schema import leases

_EVERY_MODEL = "models"


class StoreLost(StoreUnavailable):
    """It has been there, and is gone."""


class Store:
    """Thread-safe. Must not be carried across a fork."""

    def __init__(self, settings: Storage) -> None:
        self.settings = settings
        self.backend = open_backend(settings.db)
        self.name = self.backend.name
        self._opening = threading.Lock()
        self._is_open = self._was_open = False
        self._clock_noted_at = 0.0
        self.fill_new: Callable[[Connection], None] = lambda _: None
        """Writes the rows that a new store begins with."""
        self.has_stood_in = False
        """Whether an empty store has answered for one that is not made yet."""

    def make(self) -> None:
        with self.clear_errors():
            self._open(make=True)

    def exists(self) -> bool:
        with self.clear_errors():
            return self._open(make=False)

    def require(self) -> None:
        if not self.exists():
            raise NbfilterdError(f"there is no store at {self.name}")

    def probe(self) -> None:
        """Raises StoreUnavailable unless it can be read."""
        with self.reading() as connection:
            tables.is_empty(connection)

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction(write=False)

    def writing(self) -> AbstractContextManager[Connection]:
        """Committed, and on the disk, when the block ends without an exception."""
        if abs(time.time() - self._clock_noted_at) > clock.GRAIN_SECONDS:
            with self._transaction(write=True) as connection:  # by itself, so that no long one holds that row
                self.backend.lock(connection, "clock")
                clock.note(connection)
            self._clock_noted_at = time.time()
        return self._transaction(write=True)

    def refill(self, fill: Callable[[Connection], object]) -> None:
        """Replace all that lasts, in one transaction, even if the store is lost."""
        self.close()
        with self.clear_errors():
            is_new = migrate.make(self.backend, fill)
        if not is_new:
            with self.changing() as connection:
                tables.clear(connection)
                fill(connection)
        self._clock_noted_at = 0.0
        self.require()

    @contextmanager
    def changing(self, *users: str) -> Iterator[Connection]:
        """A writing transaction in which nobody else changes these users' models or, with none named, any model."""
        with self.writing() as connection:
            self.backend.lock(connection, _EVERY_MODEL, shared=bool(users))
            # Always in one order, so no deadlock. A user's lesson reads the shared model, which must keep still.
            for user in sorted({SHARED, *users}):
                self.backend.lock(connection, f"model {user}", shared=user not in users)
            (moved := changes.moved(connection)).clear()
            yield connection
            lookups.MODEL_ENDS.announce(connection, moved)

    @contextmanager
    def sole_turn(self, wait: bool = True) -> Iterator[bool]:
        """For long work that one process on a machine does for all. False if another has the turn, and no `wait`."""
        with ExitStack() as stack:
            is_ours = True
            try:
                fcntl.flock(
                    stack.enter_context(self.backend.marker.open("rb")), fcntl.LOCK_EX | fcntl.LOCK_NB * (not wait)
                )
            except BlockingIOError:
                is_ours = False
            except OSError:
                pass  # with no marker to lock, the work is at worst done twice
            yield is_ours

    def lease(self, name: str, holder: str, seconds: float) -> bool:
        """Take or renew the sole right to some work. False while another holder's lease runs."""
        with self.writing() as connection:
            now = time.time()
            terms = {"holder": holder, "until": now + seconds}
            # One that ends later than any could was taken by a clock that was ahead.
            is_free = or_(leases.c.holder == holder, ~leases.c.until.between(now, now + seconds + clock.GRAIN_SECONDS))
            claim = insert_into(connection, leases).values(name=name, **terms)
            claim = claim.on_conflict_do_update(index_elements=["name"], set_=terms, where=is_free)
            return connection.execute(claim.returning(leases.c.name)).first() is not None

    def release(self, name: str, holder: str) -> None:
        with self.writing() as connection:
            connection.execute(delete(leases).where(leases.c.name == name, leases.c.holder == holder))

    def migrations_due(self) -> int | None:
        """None if there is no store yet. Asking neither makes nor migrates one."""
        was_there = os.path.lexists(self.backend.marker)
        with self.clear_errors(), self.backend.setting_up(make=False) as is_there:
            revision = is_there and migrate.revision_of(self.backend)
        if was_there and not revision:
            raise self._lost()
        return migrate.revisions()[::-1].index(revision) if revision else None

    def damage(self) -> list[str]:
        with self.reading() as connection:
            return [" ".join(fault.split()) for fault in self.backend.faults(connection)]

    def size(self) -> int:
        with self.clear_errors():
            return self.backend.size()

    def scrub(self) -> None:
        with self.clear_errors():
            if self._open(make=False):
                self.backend.scrub()

    def close(self) -> None:
        """Drop the idle connections. The next transaction opens the store again."""
        self._is_open = False
        self.backend.engine.dispose()

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Connection]:
        with self.clear_errors():
            if self._open(make=write):
                with self.backend.engine.begin() as connection:
                    self.backend.begin(connection, write)
                    yield connection
            else:
                self.has_stood_in = True
                with connection_to(sqlite3.connect(":memory:")) as connection:
                    migrate.create(connection)
                    self.fill_new(connection)
                    yield connection

    def _open(self, make: bool) -> bool:
        with self._opening:
            if self._is_open and not self.backend.was_replaced():
                return True
            self.close()
            if self._was_open:  # if the marker went with the store, other processes would make a new one
                self._leave_marker()
            was_there = self._was_open or os.path.lexists(self.backend.marker)
            while not migrate.bring_up_to_date(self.backend, self.settings.backups):
                if was_there:
                    raise self._lost()
                if not make:
                    return False
                migrate.make(self.backend, self.fill_new)
            self._leave_marker()
            self._is_open = self._was_open = True
            return True

    def _leave_marker(self) -> None:
        with suppress(OSError):
            if not self.backend.own_files() or self.backend.marker.parent.is_dir():
                files.make_file(self.backend.marker)

    def _lost(self) -> StoreLost:
        return StoreLost(
            f"store {self.name} is gone; put it back, or run `nbfilterd db restore` with a file from "
            f"{self.backend.backup_folder}. To begin anew, stop the daemon and remove {self.backend.marker}"
        )

    @contextmanager
    def clear_errors(self) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as fault:
            self.backend.engine.dispose()  # a connection opened on a read-only or damaged file would stay so
            cause = str(fault.orig if isinstance(fault, DBAPIError) else fault).strip().partition("\n")[0]
            raise StoreUnavailable(f"store {self.name}: {cause}{self.backend.hint()}") from fault
