"""Memory-mapped copies of models, which load at once and which processes share.

They are disposable: one counts only while its checksum holds and the store's log passes through its position, and
failing to read or write one is no error.
"""

import mmap
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from hashlib import blake2b
from itertools import chain
from pathlib import Path

import numpy as np
import xxhash

from nbfilterd.common import log
from nbfilterd.model.model import Change, DenseWeights, Model
from nbfilterd.store import files, payload
from nbfilterd.store.changes import Position
from nbfilterd.tokens.tokens import FEATURE_SPACE

_HEADER = struct.Struct("<3q")
_CHECKSUM_BYTES = 8  # at the end, of all that comes before
_VERIFIED_SECONDS = 60


class Snapshot:
    """One mapped file. Whatever happens to the file shows in its model, so it is verified again now and then."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            self._mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        number, stamp, self._dense_size = _HEADER.unpack_from(self._mapped)
        self.position = Position(number, stamp)
        self._verified: tuple[object, float] | None = None
        self._is_damaged = False

    def model(self) -> Model | None:
        if not self.is_intact():
            return None
        dense = np.frombuffer(self._mapped, np.int32, self._dense_size, _HEADER.size)
        model = Model().plus(payload.decode(memoryview(self._mapped)[_HEADER.size + dense.nbytes : -_CHECKSUM_BYTES]))
        return replace(model, dense=dense if self._dense_size == FEATURE_SPACE else None)

    def is_intact(self, *, afresh: bool = False) -> bool:
        """A damaged one is removed. Unless asked afresh, a recent answer stands while the file looks the same."""
        looks = self._looks(), time.monotonic() // _VERIFIED_SECONDS
        if not self._is_damaged and (afresh or looks != self._verified):
            data = memoryview(self._mapped)
            # Reading past the end of a file that was cut short would kill the process.
            if (
                self._mapped.size() == len(data)
                and xxhash.xxh3_64_digest(data[:-_CHECKSUM_BYTES]) == data[-_CHECKSUM_BYTES:]
            ):
                self._verified = looks
                self._mapped.madvise(mmap.MADV_DONTNEED)  # scoring reads only some of it, and maps that again
            else:
                self._is_damaged = True
                log.warning("snapshot-dropped", file=self._path, cause="damaged, or from another release")
                with suppress(OSError):
                    self._path.unlink()
        return not self._is_damaged

    def _looks(self) -> object:
        with suppress(OSError):
            status = self._path.stat()
            return status.st_ino, status.st_size, status.st_ctime_ns
        return None


class Snapshots:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def open(self, user: str) -> Snapshot | None:
        try:
            return Snapshot(self._path(user))
        except OSError, ValueError, struct.error:
            return None

    def save(
        self,
        user: str,
        position: Position,
        total: Change,
        dense: DenseWeights | None,
        is_sound: Callable[[], bool] = lambda: True,
    ) -> None:
        """`is_sound` is asked last, once all has been read: damage must not get a checksum of its own."""
        header, checksum = _HEADER.pack(*position, 0 if dense is None else len(dense)), xxhash.xxh3_64()
        with suppress(OSError), files.replacing(self._path(user)) as partial, partial.open("wb") as file:
            for piece in chain([header, b"" if dense is None else dense.data], payload.pieces(total)):
                checksum.update(piece)
                file.write(piece)
            file.write(checksum.digest())
            if not is_sound():
                raise OSError

    def discard(self, user: str) -> None:
        with suppress(OSError):
            self._path(user).unlink()

    def discard_all(self) -> None:
        for path in self._folder.glob("*.model"):
            with suppress(OSError):
                path.unlink()

    def _path(self, user: str) -> Path:
        return self._folder / f"{blake2b(user.encode(), digest_size=12).hexdigest()}.model"
