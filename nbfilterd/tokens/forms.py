"""The two forms of tokens: as 32-bit keys to score by, and spelled out for display. Their arrays run in step."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, Protocol
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from nbfilterd.tokens.cutting import LINE_MARK, Cut
from nbfilterd.tokens.tokens import Keys

Group = NDArray[Any]
"""Tokens in either form, one for each occurrence."""

SCATTER = np.array(0x9E3779B1, np.uint32)  # numpy takes an array sooner than a number

_GRAM = 4
_USUAL_BITS = 16  # of the length of all texts together
_MAX_SPELLED = 80  # bytes of one word

# A token's key is a polynomial of its bytes, modulo 2**32. Weighting each byte of a text by a power for its
# position, and dividing that out for each token's start, hashes all tokens at once. The constants are odd.
_BASE, _PAIRING = 0x2C9277B5, np.array(0x85EBCA6B, np.uint32)


class Form(Protocol):
    def tokens(self, cut: Cut) -> Group: ...

    def pairs(self, tokens: Group) -> Group:
        """Each token with the next."""

    def labelled(self, tokens: Group, labels: Sequence[str], sizes: Sequence[int]) -> Group:
        """Runs of tokens, each to be counted apart under its label. An empty label changes nothing."""

    def under(self, label: str, tokens: Group) -> Group:
        """As `labelled`, with one label for all."""

    def facts(self, lists: Sequence[list[str]]) -> list[Group]:
        """Tokens that are spelled out already."""

    def grams(self, label: str, texts: Sequence[bytes]) -> list[Group]:
        """Every four bytes in a row of each text."""


class Hashed(Form):
    def tokens(self, cut: Cut) -> Keys:
        weighted = np.frombuffer(cut.letters, np.uint8).astype(np.uint32)
        powers, inverses = _powers(max(len(weighted).bit_length(), _USUAL_BITS))
        weighted *= powers[: len(weighted)]
        keys: Keys = np.add.reduceat(weighted, cut.starts, dtype=np.uint32) * inverses.take(cut.starts)
        return keys

    def pairs(self, tokens: Keys) -> Keys:
        return tokens[:-1] * _PAIRING + tokens[1:]

    def labelled(self, tokens: Keys, labels: Sequence[str], sizes: Sequence[int]) -> Keys:
        return tokens + _hashes(labels).repeat(sizes)

    def under(self, label: str, tokens: Keys) -> Keys:
        return tokens + _salt(label)

    def facts(self, lists: Sequence[list[str]]) -> list[Keys]:
        return list(map(_hashes, lists))

    def grams(self, label: str, texts: Sequence[bytes]) -> list[Keys]:
        data = b"".join(texts)
        keys: Keys = np.ndarray(len(data), "<u4", data + bytes(_GRAM), strides=1).copy()  # aligned
        keys ^= _salt(label)
        spans = pairwise(accumulate(map(len, texts), initial=0))
        return [keys[start : max(end - _GRAM + 1, start)] for start, end in spans]


class Spelled(Form):
    def tokens(self, cut: Cut) -> Group:
        spans = pairwise([*cut.starts.tolist(), len(cut.letters)])
        return _group(_text(cut.letters[start:end][:_MAX_SPELLED].rstrip(b"\0")) for start, end in spans)

    def pairs(self, tokens: Group) -> Group:
        return _group(map(" ".join, pairwise(tokens)))

    def labelled(self, tokens: Group, labels: Sequence[str], sizes: Sequence[int]) -> Group:
        labelled = zip(_group(labels).repeat(sizes), tokens, strict=True)
        return _group(f"{label}:{token.strip(LINE_MARK)}" if label else token for label, token in labelled)

    def under(self, label: str, tokens: Group) -> Group:
        return _group(f"{label}:{token}" for token in tokens)

    def facts(self, lists: Sequence[list[str]]) -> list[Group]:
        return list(map(_group, lists))

    def grams(self, label: str, texts: Sequence[bytes]) -> list[Group]:
        return [
            _group(f'{label}:"{_text(text[at : at + _GRAM])}"' for at in range(len(text) - _GRAM + 1)) for text in texts
        ]


@lru_cache
def _powers(bits: int) -> tuple[Keys, Keys]:
    powers, inverses = (np.full(1 << bits, base, np.uint32) for base in (_BASE, pow(_BASE, -1, 2**32)))
    return powers.cumprod(out=powers), inverses.cumprod(out=inverses) * SCATTER


def _hashes(spellings: Sequence[str]) -> Keys:
    return np.fromiter(map(crc32, map(str.encode, spellings)), np.uint32, len(spellings))


@lru_cache
def _salt(label: str) -> Keys:
    return _hashes([label]).reshape(())


def _group(spellings: Iterable[str]) -> Group:
    return np.fromiter(spellings, object)


def _text(data: bytes) -> str:
    return data.decode(errors="replace")
