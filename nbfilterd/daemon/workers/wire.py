"""The frames between the daemon and its workers: a value, and a message's bytes beside it.

Both ends are our own processes, on a socket pair that has no name. Values are pickled.
"""

import pickle
import struct
from typing import Any, BinaryIO

_LENGTHS = struct.Struct("<IQ")


def frame(value: object, raw: bytes = b"") -> tuple[bytes, bytes]:
    encoded = pickle.dumps(value)
    return _LENGTHS.pack(len(encoded), len(raw)) + encoded, raw


def read(stream: BinaryIO) -> tuple[Any, bytes] | None:
    """The next frame, or None once the other end has gone."""
    lengths = stream.read(_LENGTHS.size)
    if len(lengths) < _LENGTHS.size:
        return None
    value_length, raw_length = _LENGTHS.unpack(lengths)
    encoded, raw = stream.read(value_length), stream.read(raw_length)
    return (pickle.loads(encoded), raw) if len(encoded) + len(raw) == value_length + raw_length else None


def take_values(buffer: bytearray) -> list[Any]:
    """Remove the whole frames from the start of the buffer. Workers send no bytes beside their values."""
    values = []
    while len(buffer) >= _LENGTHS.size and len(buffer) >= (end := _LENGTHS.size + _LENGTHS.unpack_from(buffer)[0]):
        values.append(pickle.loads(buffer[_LENGTHS.size : end]))
        del buffer[:end]
    return values
