"""What the tokenizer hands to the scorers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

FEATURE_BITS = 20
FEATURE_SPACE = 2**FEATURE_BITS

Keys = NDArray[np.uint32]


class Tokens(Struct, frozen=True):
    clues: Keys  # sorted and distinct: what Robinson's I counts
    words: Keys  # one for each occurrence of a word in the subject or text; each is also a clue
    features: Keys  # the SVM's indexes, below FEATURE_SPACE; two groups may share one
    values: NDArray[np.float32]  # of the features

    def __reduce__(self) -> tuple[Callable[..., Tokens], tuple[bytes, ...]]:
        """Bulk work sends them between processes, and numpy's own pickling costs a tenth of a lesson."""
        return _of_bytes, (self.clues.tobytes(), self.words.tobytes(), self.features.tobytes(), self.values.tobytes())


def _of_bytes(clues: bytes, words: bytes, features: bytes, values: bytes) -> Tokens:
    return Tokens(
        np.frombuffer(clues, np.uint32),
        np.frombuffer(words, np.uint32),
        np.frombuffer(features, np.uint32),
        np.frombuffer(values, np.float32),
    )


class Spellings(NamedTuple):
    """Readable forms. They are text from mail: escape them before showing them."""

    clues: dict[int, str]
    features: dict[int, str]
