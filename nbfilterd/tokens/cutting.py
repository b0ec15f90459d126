"""Where each token of some spaced texts starts."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from operator import sub

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nbfilterd.tokens.splitting import BYTE_KINDS, GAP, LETTER, MARK, spaced

MAX_BYTES = 192 * 1024
"""Of all texts together. An Excerpt's are shorter, unless it is full of signs that unmask into whole phrases."""

LINE_MARK = ":"

_LETTER = np.array(LETTER, np.uint8)
_ZERO_GAPS = bytes(0 if kind == GAP else byte for byte, kind in enumerate(BYTE_KINDS))
_BLANK_MARKS = bytes(ord(" ") if kind == MARK else byte for byte, kind in enumerate(BYTE_KINDS))
_NEW_LINE = f"\n{LINE_MARK}".encode()


class Sections(Struct):
    """Where one message's tokens lie among those of its batch."""

    whole: slice
    headers: slice
    links: slice
    text: slice  # the subject and the body
    subject_pairs: slice
    body_pairs: slice


class Cut(Struct, frozen=True):
    """Words and punctuation marks, in order."""

    letters: bytes  # with zeros between tokens
    starts: NDArray[np.intp]  # in the letters
    is_word: NDArray[np.bool_]
    bounds: list[int]  # where each text's tokens start, and where the last one's end

    @property
    def sizes(self) -> list[int]:
        return list(map(sub, self.bounds[1:], self.bounds, strict=False))

    def sections(self, counts: Iterable[int]) -> Iterator[Sections]:
        """Of messages with so many texts: each header, the links, the subject's words, the subject and the body."""
        for first, last in pairwise(accumulate(counts, initial=0)):
            start, (links, words, subject, body, end) = self.bounds[first], self.bounds[last - 4 : last + 1]
            pairs = slice(subject, body - 1), slice(body, end - 1)
            yield Sections(slice(start, end), slice(start, links), slice(links, words), slice(subject, end), *pairs)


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
