"""Where each token of some spaced texts starts."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilterd.tokens.splitting import BYTE_KINDS, GAP, LETTER, MARK, spaced

MAX_BYTES = 192 * 1024
"""Of all texts together. An Excerpt's are shorter, unless it is full of signs that unmask into whole phrases."""

LINE_MARK = ":"

_LETTER = np.array(LETTER, np.uint8)
_ZERO_GAPS = bytes(0 if kind == GAP else byte for byte, kind in enumerate(BYTE_KINDS))
_BLANK_MARKS = bytes(ord(" ") if kind == MARK else byte for byte, kind in enumerate(BYTE_KINDS))
_NEW_LINE = f"\n{LINE_MARK}".encode()


class Cut(NamedTuple):
    """Words and punctuation marks, in order."""

    letters: bytes  # with zeros between tokens
    starts: NDArray[np.intp]  # in the letters
    is_word: NDArray[np.bool_]
    bounds: list[int]  # where each text's tokens start, and where the last one's end


def cut(texts: Sequence[bytes]) -> Cut:
    """No text may start with a letter."""
    data = b"".join(texts)[:MAX_BYTES]
    kinds = np.frombuffer(b"\0" + data.translate(BYTE_KINDS), np.uint8)
    here = kinds[1:]
    starts = (here > (kinds[:-1] & _LETTER)).nonzero()[0]
    bounds = starts.searchsorted(np.fromiter(accumulate(map(len, texts), initial=0), np.intp)).tolist()
    return Cut(data.translate(_ZERO_GAPS), starts, here.take(starts) == _LETTER, bounds)


def without_marks(text: str) -> bytes:
    return text.encode().translate(_BLANK_MARKS)


def marked_lines(lines: Sequence[str]) -> list[bytes]:
    """Each line's words, after a LINE_MARK that stands for the line itself."""
    return without_marks(spaced("\n".join(["", *lines]).lower())).replace(b"\n", _NEW_LINE).split(b"\n")[1:]
