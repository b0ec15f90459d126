"""A helper: a process for work that may be long or may hang, and that takes its memory with it when it ends.

Each question is a function, which is called with the bytes beside it.
"""

import socket
from contextlib import suppress

from nbfilterd.daemon.processes import wire
from nbfilterd.daemon.processes.wire import Answer


def serve(link: socket.socket) -> None:
    link.setblocking(True)
    with suppress(ConnectionError):
        while True:
            link.sendall(_answer(wire.receive(link)))


def _answer(frame: wire.Frame) -> bytes:
    number, work = frame.value
    try:
        return wire.encode(Answer(number, work(frame.raw)))[0]
    except Exception as fault:
        return wire.encode(Answer(number, fault=wire.portable(fault)))[0]
