"""Make the store's files: private, whole or absent, and owned like their folder even when root makes them."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PARTIAL = ".nbfilterd-partial"


def make_folder(folder: Path) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        with suppress(FileExistsError):
            folder.mkdir(0o700)
            _hand_over(folder)


def make_file(path: Path) -> bool:
    """An empty file, or False if there is one. Never opens one that exists: closing it would drop SQLite's locks."""
    make_folder(path.parent)
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        _hand_over(path)
        return True
    return False


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A new file to fill. It takes the place of `path` once it is whole and on the disk."""
    make_folder(path.parent)
    _remove_abandoned(path.parent)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=_PARTIAL)
    partial = Path(name)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield partial
        os.fsync(descriptor)
        _hand_over(partial)
        partial.replace(path)
    finally:
        os.close(descriptor)
        partial.unlink(missing_ok=True)


def _remove_abandoned(folder: Path) -> None:
    """Remove what `replacing` left when its process was killed. An empty file may be about to be locked."""
    for partial in folder.glob(f".*{_PARTIAL}"):
        with suppress(OSError):
            if partial.stat().st_size:
                with partial.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    partial.unlink()


def _hand_over(path: Path) -> None:
    if os.geteuid() == 0:
        folder = path.parent.stat()
        os.chown(path, folder.st_uid, folder.st_gid, follow_symlinks=False)
