"""Memory-mapped copies of models, which load at once and which processes share.

They are disposable: one counts only while the store's log passes through its position, and failing to read or write
one is no error.
"""

import mmap
import struct
import time
from contextlib import suppress
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path

import numpy as np

from nbfilterd.model.model import Change, DenseWeights, Model
from nbfilterd.store import files, payload
from nbfilterd.store.changes import Position
from nbfilterd.tokens.tokens import FEATURE_SPACE

_HEADER = struct.Struct("<3q")
_ABANDONED_SECONDS = 600


class Snapshots:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def load(self, user: str) -> tuple[Position, Model] | None:
        try:
            with self._path(user).open("rb") as file:
                mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
            number, stamp, dense_size = _HEADER.unpack_from(mapped)
            dense = np.frombuffer(mapped, np.int32, dense_size, _HEADER.size)
            model = Model().plus(payload.decode(mapped[_HEADER.size + dense.nbytes :]))
        except (OSError, ValueError, struct.error):
            return None
        return Position(number, stamp), replace(model, dense=dense if dense_size == FEATURE_SPACE else None)

    def save(self, user: str, position: Position, total: Change, dense: DenseWeights | None) -> None:
        with suppress(OSError):
            files.remove_abandoned(self._folder, time.time() - _ABANDONED_SECONDS)
            with files.replacing(self._path(user)) as partial, partial.open("wb") as file:
                file.write(_HEADER.pack(*position, 0 if dense is None else len(dense)))
                file.write(b"" if dense is None else dense.data)
                file.writelines(payload.pieces(total))

    def discard(self, user: str) -> None:
        with suppress(OSError):
            self._path(user).unlink()

    def discard_all(self) -> None:
        for path in self._folder.glob("*.model"):
            with suppress(OSError):
                path.unlink()

    def _path(self, user: str) -> Path:
        return self._folder / f"{blake2b(user.encode(), digest_size=12).hexdigest()}.model"
