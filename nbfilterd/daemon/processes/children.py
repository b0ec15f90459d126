"""The master's processes: fork them, hear them, and notice when one dies or is stuck.

There is one way to start a process: a fork of the master, which has no threads, no event loop and no open store. So
forking is always safe, and all share the memory of the imports.
"""

import ctypes
import math
import os
import select
import signal
import socket
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from nbfilterd.daemon.processes import wire
from nbfilterd.daemon.processes.wire import Frame

SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

_SEND_SECONDS = 5
_PR_SET_PDEATHSIG, _PR_SET_NAME = 1, 15


@dataclass(eq=False)
class Child:
    """A worker or the supervisor."""

    pid: int
    channel: socket.socket
    unanswered: int = 1  # its start counts as the first question
    is_heard: bool = True  # until it hangs up
    beat: float = 0.0
    silent_seconds: float = 0.0

    def send(self, value: object, sockets: Sequence[socket.socket] = ()) -> None:
        try:
            wire.send(self.channel, value, sockets)
        except OSError:
            self.kill()

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)  # the id is ours until the process has been waited for


class Children:
    def __init__(self, others_sockets: Callable[[], list[socket.socket]]) -> None:
        self.by_slot: dict[int, Child] = {}
        self._helpers: dict[int, socket.socket] = {}
        self._others_sockets = others_sockets
        self._wake_up = socket.socketpair()
        for end in self._wake_up:
            end.setblocking(False)
        signal.set_wakeup_fd(self._wake_up[1].fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def start(self, slot: int, name: str, main: Callable[[socket.socket], None]) -> Child:
        """Raises OSError."""
        ours, theirs = socket.socketpair()
        ours.settimeout(_SEND_SECONDS)
        with theirs:
            self.by_slot[slot] = Child(self._fork(name, main, theirs, ours), ours)
        return self.by_slot[slot]

    def start_helper(self, main: Callable[[socket.socket], None], end: socket.socket) -> None:
        """It is killed as soon as the other end of its socket pair is closed, whatever it is doing. Raises OSError."""
        self._helpers[self._fork("helper", main, end)] = end

    def listen(self, seconds: float) -> Iterator[tuple[Child, Frame]]:
        """Wait until something happens, a signal included, and give what the children have said."""
        poll = select.poll()
        poll.register(self._wake_up[0], select.POLLIN)
        for child in self.by_slot.values():
            if child.is_heard:
                poll.register(child.channel, select.POLLIN)
        for end in self._helpers.values():
            poll.register(end, select.POLLHUP)
        ready = dict(poll.poll(math.ceil(seconds * 1000)))
        with suppress(BlockingIOError):
            self._wake_up[0].recv(4096)
        for pid in [pid for pid, end in self._helpers.items() if end.fileno() in ready]:
            self._helpers.pop(pid).close()
            os.kill(pid, signal.SIGKILL)
        for child in [child for child in self.by_slot.values() if child.channel.fileno() in ready]:
            try:
                frame = wire.receive(child.channel)
            except OSError:
                child.kill()
                child.is_heard = False
            else:
                yield child, frame

    def reap(self) -> Iterator[tuple[int, Child]]:
        """Those that have died, with their slots."""
        with suppress(ChildProcessError):
            while pid := os.waitpid(-1, os.WNOHANG)[0]:
                if end := self._helpers.pop(pid, None):
                    end.close()
                for slot in [slot for slot, child in self.by_slot.items() if child.pid == pid]:
                    self.by_slot[slot].channel.close()
                    yield slot, self.by_slot.pop(slot)

    def kill_all(self) -> None:
        for pid in [*self._helpers, *(child.pid for child in self.by_slot.values())]:
            os.kill(pid, signal.SIGKILL)

    def _fork(
        self, name: str, main: Callable[[socket.socket], None], end: socket.socket, *unwanted: socket.socket
    ) -> int:
        master = os.getpid()
        channels = [child.channel for child in self.by_slot.values()]
        inherited = [*unwanted, *channels, *self._helpers.values(), *self._wake_up, *self._others_sockets()]
        if (pid := os.fork()) == 0:
            _live(master, name, main, end, inherited)
        return pid


def _live(
    master: int, name: str, main: Callable[[socket.socket], None], end: socket.socket, unwanted: list[socket.socket]
) -> NoReturn:
    """A child dies with the master, and leaves signals to it."""
    try:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        ctypes.CDLL(None).prctl(_PR_SET_NAME, f"nbf-{name}".encode())
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for ignored in SIGNALS:
            signal.signal(ignored, signal.SIG_IGN)
        for each in unwanted:
            each.close()
        if os.getppid() == master:
            main(end)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)
