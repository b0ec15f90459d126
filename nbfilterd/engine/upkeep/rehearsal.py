"""An engine on a passing copy of the store, to see what learning would come to without keeping it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from tempfile import TemporaryDirectory

from msgspec.structs import replace
from sqlalchemy import Connection

from nbfilterd.engine.core import Engine
from nbfilterd.store import backup, tables


@contextmanager
def rehearsal(engine: Engine) -> Iterator[Engine]:
    def copy(target: Connection) -> None:
        with engine.store.reading() as source:
            for table in tables.lasting():
                backup.copy_rows(table, source, target)

    with TemporaryDirectory(prefix="nbfilterd-") as folder:
        stand_in = Engine(replace(engine.config, store=replace(engine.config.store, db=f"{folder}/store.db")))
        with closing(stand_in.store):
            stand_in.store.refill(copy)
            yield stand_in
