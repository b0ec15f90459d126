"""What the tokenizer hands to the scorers."""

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


class Spellings(NamedTuple):
    """Readable forms. They are text from mail: escape them before showing them."""

    clues: dict[int, str]
    features: dict[int, str]
