"""A `Change` as bytes, for the `changes` table and for snapshots. Reading copies nothing.

Little-endian: a header of its four numbers and its three tallies' sizes, then each tally's values and keys, each
padded to eight bytes.
"""

import struct
from collections.abc import Iterator

import numpy as np

from nbfilterd.model.model import Change
from nbfilterd.model.tally import Tally

_HEADER = struct.Struct("<7q")
_KEY_TYPES = ("<u4", "<u8", "<u4")  # clues, words, weights


def pieces(change: Change) -> Iterator[bytes | memoryview]:
    yield _HEADER.pack(*change.numbers, *(tally.size for tally in change.tallies))
    for tally, key_type in zip(change.tallies, _KEY_TYPES, strict=True):
        for array in (np.ascontiguousarray(tally.values, "<i8"), np.ascontiguousarray(tally.keys, key_type)):
            yield array.data
            yield bytes(-array.nbytes % 8)


def encode(change: Change) -> bytes:
    return b"".join(pieces(change))


def decode(payload: bytes | memoryview) -> Change:
    """Raises ValueError unless the payload has exactly the length that its header gives."""
    spam, ham, spam_clues, ham_clues, *sizes = np.frombuffer(payload, "<i8", _HEADER.size // 8).tolist()
    tallies, at = [], _HEADER.size
    for size, key_type in zip(sizes, _KEY_TYPES, strict=True):
        values = np.frombuffer(payload, "<i8", size, at)
        keys = np.frombuffer(payload, key_type, size, at + values.nbytes)
        at += values.nbytes + keys.nbytes + -keys.nbytes % 8
        tallies.append(Tally(keys, values))
    if at != len(payload):
        raise ValueError("the length does not match the header")
    return Change(spam, ham, tallies[0], tallies[1], tallies[2], spam_clues, ham_clues)
