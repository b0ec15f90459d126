"""The process that forks the workers.

The daemon itself has threads and open databases, so it may not fork. The nursery is forked from it before it has
either, which lets them all share the memory of the imports.
"""

import gc
import os
import signal
import socket
import sys
from contextlib import suppress

from nbfilterd.daemon.workers import worker


class ForkServer:
    def __init__(self) -> None:
        self._channel, theirs = socket.socketpair()
        gc.freeze()
        self._pid = os.fork()
        if self._pid == 0:
            self._channel.close()
            serve(theirs)
        theirs.close()

    def spawn(self) -> socket.socket:
        """The socket of a new worker, which will send its process id first."""
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(self._channel, [b"w"], [theirs.fileno()])
            except OSError:
                self.replace()
                socket.send_fds(self._channel, [b"w"], [theirs.fileno()])
        return ours

    def replace(self) -> None:
        """It is too late to fork, so the new nursery starts from scratch."""
        self.close()
        self._channel, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", __name__]
            self._pid = os.posix_spawn(
                sys.executable, command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
            )

    def close(self) -> None:
        if self._channel.fileno() >= 0:
            self._channel.close()
            with suppress(ProcessLookupError, ChildProcessError):
                os.kill(self._pid, signal.SIGKILL)
                os.waitpid(self._pid, 0)


def serve(channel: socket.socket) -> None:
    """Never returns. The nursery and the workers end when the daemon does, and leave signals to it."""
    try:
        for ignored in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(ignored, signal.SIG_IGN)
        while descriptors := socket.recv_fds(channel, 1, 1)[1]:
            with socket.socket(fileno=descriptors[0]) as link:
                if os.fork() == 0:
                    channel.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    worker.serve(link)
                    return
    finally:
        os._exit(0)


if __name__ == "__main__":
    serve(socket.socket(fileno=0))
