"""Copy the store as it is at one moment: as a backup, or as an export. No file that exists is written over."""

import gzip
from pathlib import Path
from typing import IO, cast

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.engine.core import Engine
from nbfilterd.store import backup, export, files


def back_up(engine: Engine, path: Path | None) -> Path:
    """Without a path it goes to the store's backup folder, which keeps only a few."""
    engine.store.require()
    with engine.store.clear_errors():
        if path is None:
            return backup.rotate(engine.store.backend, engine.store.settings.backups)
        backup.write(engine.store.backend, _new(path))
    return path


def export_rows(engine: Engine, stream: IO[bytes]) -> int:
    engine.store.require()
    with engine.store.reading() as connection:
        return export.write(connection, stream)


def export_to_file(engine: Engine, path: Path) -> int:
    try:
        with files.replacing(_new(path)) as partial, open_export(partial, "wb", path) as stream:
            return export_rows(engine, stream)
    except OSError as fault:
        raise NbfilterdError(f"{path}: {fault.strerror}") from None


def open_export(path: Path, mode: str, name: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path, mode, 3) if name.suffix == ".gz" else path.open(mode))


def _new(path: Path) -> Path:
    if path.exists():
        raise NbfilterdError(f"{path} exists already; name a new file")
    return path
