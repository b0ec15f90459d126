"""The frames between the daemon's processes: a pickled value, and beside it a message's bytes, which are not copied.

Both ends are our own, on a socket pair that has no name. `send` and `receive` block, and can carry sockets along.
"""

import pickle
import socket
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from nbfilterd.common import log
from nbfilterd.common.domain import NbfilterdError

_LENGTHS = struct.Struct("<QQ")
_MAX_SOCKETS = 16


class ProcessError(NbfilterdError):
    """Another process of the daemon failed, died or ran out of time."""


class Frame(NamedTuple):
    value: Any
    raw: bytes = b""
    sockets: Sequence[socket.socket] = ()


class Answer(NamedTuple):
    number: int  # of the question
    value: Any = None
    fault: NbfilterdError | None = None


class Question(NamedTuple):
    number: int
    value: Any


def portable(fault: Exception) -> NbfilterdError:
    """Not every exception can be pickled, and only ours mean something to the other end."""
    return fault if isinstance(fault, NbfilterdError) else ProcessError(log.cause(fault))


def encode(value: object, raw: bytes = b"") -> tuple[bytes, bytes]:
    pickled = pickle.dumps(value)
    return _LENGTHS.pack(len(pickled), len(raw)) + pickled, raw


def take_frames(buffer: bytearray) -> list[Frame]:
    """Remove the whole frames from the start of the buffer."""
    frames = []
    while len(buffer) >= _LENGTHS.size:
        value_length, raw_length = _LENGTHS.unpack_from(buffer)
        middle = _LENGTHS.size + value_length
        if len(buffer) < (end := middle + raw_length):
            break
        with memoryview(buffer) as view:
            frames.append(Frame(pickle.loads(view[_LENGTHS.size : middle]), bytes(view[middle:end])))
        del buffer[:end]
    return frames


def send(channel: socket.socket, value: object, sockets: Sequence[socket.socket] = ()) -> None:
    encoded, _ = encode(value)
    sent = socket.send_fds(channel, [encoded], [each.fileno() for each in sockets])
    if sent < len(encoded):
        channel.sendall(encoded[sent:])


def receive(channel: socket.socket) -> Frame:
    """Raises ConnectionError once the other end has gone."""
    first, descriptors, _, _ = socket.recv_fds(channel, 1, _MAX_SOCKETS)
    sockets = [socket.socket(fileno=descriptor) for descriptor in descriptors]
    for each in sockets:
        each.set_inheritable(False)
    value_length, raw_length = _LENGTHS.unpack(first + _exactly(channel, _LENGTHS.size - len(first)))
    return Frame(pickle.loads(_exactly(channel, value_length)), _exactly(channel, raw_length), sockets)


def _exactly(channel: socket.socket, length: int) -> bytes:
    pieces = []
    while length:
        if not (piece := channel.recv(length, socket.MSG_WAITALL)):
            raise ConnectionResetError
        pieces.append(piece)
        length -= len(piece)
    return b"".join(pieces)
