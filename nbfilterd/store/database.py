"""The store's transactions. It is made and migrated by the first one; whatever the database raises becomes one line."""

import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import Connection, delete, or_
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from nbfilterd.common.domain import SHARED, StoreUnavailable
from nbfilterd.config.site import Storage
from nbfilterd.store import migrate
from nbfilterd.store.backends import open_backend
from nbfilterd.store.queries import insert_into
from nbfilterd.store.schema import leases

_EVERY_MODEL = "models"


class Store:
    """Thread-safe. Must not be carried across a fork."""

    def __init__(self, settings: Storage) -> None:
        self.settings = settings
        self.backend = open_backend(settings.db)
        self.name = self.backend.name
        self._opening = threading.Lock()
        self._is_open = False

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction(write=False)

    def writing(self) -> AbstractContextManager[Connection]:
        """Committed, and on the disk, when the block ends without an exception."""
        return self._transaction(write=True)

    @contextmanager
    def changing(self, *users: str) -> Iterator[Connection]:
        """A writing transaction in which nobody else changes these users' models or, with none named, any model."""
        with self.writing() as connection:
            self.backend.lock(connection, _EVERY_MODEL, shared=bool(users))
            # Always in one order, so no deadlock. A user's lesson reads the shared model, which must keep still.
            for user in sorted({SHARED, *users}):
                self.backend.lock(connection, f"model {user}", shared=user not in users)
            yield connection

    def lease(self, name: str, holder: str, seconds: float) -> bool:
        """Take or renew the sole right to some work. False while another holder's lease runs."""
        with self.writing() as connection:
            now = time.time()
            terms = {"holder": holder, "until": now + seconds}
            is_free = or_(leases.c.holder == holder, leases.c.until < now)
            claim = insert_into(connection, leases).values(name=name, **terms)
            claim = claim.on_conflict_do_update(index_elements=["name"], set_=terms, where=is_free)
            return connection.execute(claim.returning(leases.c.name)).first() is not None

    def release(self, name: str, holder: str) -> None:
        with self.writing() as connection:
            connection.execute(delete(leases).where(leases.c.name == name, leases.c.holder == holder))

    def migrations_due(self) -> int | None:
        """None if there is no store yet. Asking neither makes nor migrates one."""
        with self.clear_errors():
            revision = all(map(Path.exists, self.backend.own_files()[:1])) and migrate.revision_of(self.backend)
        return migrate.revisions()[::-1].index(revision) if revision else None

    def damage(self) -> list[str]:
        with self.reading() as connection:
            return [" ".join(fault.split()) for fault in self.backend.faults(connection)]

    def size(self) -> int:
        with self.clear_errors():
            return self.backend.size()

    def scrub(self) -> None:
        with self.clear_errors():
            self.backend.scrub()

    def close(self) -> None:
        """Drop the idle connections. The next transaction opens the store again."""
        self._is_open = False
        self.backend.engine.dispose()

    @contextmanager
    def _transaction(self, write: bool) -> Iterator[Connection]:
        with self.clear_errors():
            self._open()
            with self.backend.engine.begin() as connection:
                self.backend.begin(connection, write)
                yield connection

    def _open(self) -> None:
        with self._opening:
            if self.backend.was_replaced():
                self.close()
            if not self._is_open:
                migrate.bring_up_to_date(self.backend, self.settings.backups)
                self._is_open = True

    @contextmanager
    def clear_errors(self) -> Iterator[None]:
        try:
            yield
        except SQLAlchemyError as fault:
            self.backend.engine.dispose()  # a connection opened on a read-only or damaged file would stay so
            cause = str(fault.orig if isinstance(fault, DBAPIError) else fault).strip().partition("\n")[0]
            raise StoreUnavailable(f"store {self.name}: {cause}{self.backend.hint()}") from fault
