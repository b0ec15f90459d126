"""The frames between the daemon and its workers: a value, and a message's bytes beside it.

Both ends are our own processes, on a socket pair that has no name. Values are pickled, but for the two that go with
every message, where pickle's look-up of classes would cost a twentieth of the scoring.
"""

import pickle
import struct
from typing import Any, BinaryIO

from msgspec import Struct, msgpack

from nbfilterd.common.domain import Judgement
from nbfilterd.store.reviews import Record


class ScoreRequest(Struct, array_like=True, tag=1):
    user: str
    lessons_taught: int  # by the daemon so far: a change means that the models have moved
    wants_record: bool = False  # for the review page


class Scored(Struct, array_like=True, tag=2):
    judgement: Judgement
    record: Record | None


_LENGTHS = struct.Struct("<IQ")
_encode, _decode = msgpack.Encoder().encode, msgpack.Decoder(ScoreRequest | Scored | bytes).decode


def frame(value: object, raw: bytes = b"") -> tuple[bytes, bytes]:
    encoded = _encode(value if isinstance(value, (ScoreRequest, Scored)) else pickle.dumps(value))
    return _LENGTHS.pack(len(encoded), len(raw)) + encoded, raw


def read(stream: BinaryIO) -> tuple[Any, bytes] | None:
    """The next frame, or None once the other end has gone."""
    lengths = stream.read(_LENGTHS.size)
    if len(lengths) < _LENGTHS.size:
        return None
    value_length, raw_length = _LENGTHS.unpack(lengths)
    encoded, raw = stream.read(value_length), stream.read(raw_length)
    return (_value(encoded), raw) if len(encoded) + len(raw) == value_length + raw_length else None


def take_values(buffer: bytearray) -> list[Any]:
    """Remove the whole frames from the start of the buffer. Workers send no bytes beside their values."""
    values = []
    while len(buffer) >= _LENGTHS.size and len(buffer) >= (end := _LENGTHS.size + _LENGTHS.unpack_from(buffer)[0]):
        values.append(_value(buffer[_LENGTHS.size : end]))
        del buffer[:end]
    return values


def _value(encoded: bytes | bytearray) -> Any:
    value = _decode(encoded)
    return pickle.loads(value) if isinstance(value, bytes) else value
