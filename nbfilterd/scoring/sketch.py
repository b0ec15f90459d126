"""MinHash sketches of a message's wording, by which near copies are found whoever sent them and to whom."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nbfilterd.tokens.tokens import Tokens

SIZE = 96
MIN_WORDS, MAX_WORDS = 10, 500
"""A shorter text has no sketch, and of a longer one the start is sketched."""

NEAR_COPY = 0.5
"""The share of their pairs of words that two messages have in common. With every tenth word changed it is 0.68."""

Sketches = NDArray[np.uint32]

_MULTIPLIERS = (np.arange(1, SIZE + 1, dtype=np.uint32) ** 3 * np.uint32(0x9E3779B1) | 1)[:, None]


def sketch_of(tokens: Tokens, is_internal: bool) -> bytes | None:
    """Mail from the site's own domain is like no outside mail, so that a warning which quotes a fraud is not one."""
    words = tokens.words[:MAX_WORDS]
    if len(words) < MIN_WORDS:
        return None
    pairs = (words[:-1] * np.uint32(0x85EBCA6B) + words[1:] + np.uint32(is_internal)) * np.uint32(0xC2B2AE35)
    least: Sketches = ((pairs ^ pairs >> 15) * _MULTIPLIERS).min(axis=1)
    return least.astype("<u4").tobytes()


def stacked(sketches: Sequence[bytes]) -> Sketches:
    return np.frombuffer(b"".join(sketches), "<u4").reshape(-1, SIZE)


def near_copies(sketch: bytes, among: Sketches) -> list[int]:
    """Their places."""
    places: list[int] = np.flatnonzero((among == stacked([sketch])).sum(axis=1) >= NEAR_COPY * SIZE).tolist()
    return places


class SketchIndex:
    """For many questions to the same sketches. Most mail is cleared by one search, however many they are."""

    def __init__(self, sketches: Sequence[bytes]) -> None:
        self._sketches = stacked(sketches)
        self._values = np.sort(self._sketches, axis=None)

    def near_copies(self, sketch: bytes) -> list[int]:
        if not len(self._values):
            return []
        (wanted,) = stacked([sketch])
        nearest = self._values.take(self._values.searchsorted(wanted), mode="clip")
        return near_copies(sketch, self._sketches) if np.count_nonzero(nearest == wanted) >= NEAR_COPY * SIZE else []
