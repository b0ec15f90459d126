"""The two forms of tokens: as 32-bit keys to score by, and spelled out for display. Their arrays run in step."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, Protocol
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from nbfilterd.tokens.cutting import LINE_MARK, MAX_BYTES, Cut
from nbfilterd.tokens.tokens import Keys

Group = NDArray[Any]
"""Tokens in either form, one for each occurrence."""

SCATTER = np.array(0x9E3779B1, np.uint32)  # numpy takes an array sooner than a number

_GRAM = 4
_MAX_SPELLED = 80  # bytes of one word

# A token's key is a polynomial of its bytes, modulo 2**32. Weighting each byte of a text by a power for its
# position, and dividing that out for each token's start, hashes all tokens at once. The constants are odd.
_BASE, _PAIRING = 0x2C9277B5, np.array(0x85EBCA6B, np.uint32)
_POWERS = np.full(MAX_BYTES, _BASE, np.uint32).cumprod(dtype=np.uint32)
_INVERSES = np.full(MAX_BYTES, pow(_BASE, -1, 2**32), np.uint32).cumprod(dtype=np.uint32) * SCATTER


class Form(Protocol):
    def tokens(self, cut: Cut) -> Group: ...

    def pairs(self, tokens: Group) -> Group:
        """Each token with the next."""

    def labelled(self, tokens: Group, labels: Sequence[str], sizes: Sequence[int]) -> Group:
        """Runs of tokens, each to be counted apart under its label."""

    def facts(self, spellings: Sequence[str]) -> Group:
        """Tokens that are spelled out already."""

    def grams(self, label: str, data: bytes) -> Group:
        """Every four bytes in a row."""


class Hashed(Form):
    def tokens(self, cut: Cut) -> Keys:
        weighted = np.frombuffer(cut.letters, np.uint8).astype(np.uint32)
        weighted *= _POWERS[: len(weighted)]
        keys: Keys = np.add.reduceat(weighted, cut.starts, dtype=np.uint32) * _INVERSES.take(cut.starts)
        return keys

    def pairs(self, tokens: Keys) -> Keys:
        return tokens[:-1] * _PAIRING + tokens[1:]

    def labelled(self, tokens: Keys, labels: Sequence[str], sizes: Sequence[int]) -> Keys:
        return tokens + self.facts(labels).repeat(sizes)

    def facts(self, spellings: Sequence[str]) -> Keys:
        return np.fromiter(map(crc32, map(str.encode, spellings)), np.uint32, len(spellings))

    def grams(self, label: str, data: bytes) -> Keys:
        windows: Keys = np.ndarray(max(len(data) - _GRAM + 1, 0), "<u4", data, strides=1).copy()  # aligned
        windows ^= _salt(label)
        return windows


class Spelled(Form):
    def tokens(self, cut: Cut) -> Group:
        spans = pairwise([*cut.starts.tolist(), len(cut.letters)])
        return self.facts([_text(cut.letters[start:end][:_MAX_SPELLED].rstrip(b"\0")) for start, end in spans])

    def pairs(self, tokens: Group) -> Group:
        return self.facts(list(map(" ".join, pairwise(tokens))))

    def labelled(self, tokens: Group, labels: Sequence[str], sizes: Sequence[int]) -> Group:
        labelled = zip(self.facts(labels).repeat(sizes), tokens, strict=True)
        return self.facts([f"{label}:{'' if token == LINE_MARK else token}" for label, token in labelled])

    def facts(self, spellings: Sequence[str]) -> Group:
        return np.array(spellings, object)

    def grams(self, label: str, data: bytes) -> Group:
        return self.facts([f'{label}:"{_text(data[at : at + _GRAM])}"' for at in range(len(data) - _GRAM + 1)])


def _text(data: bytes) -> str:
    return data.decode(errors="replace")


@lru_cache
def _salt(label: str) -> Keys:
    return np.array(crc32(label.encode()), np.uint32)
