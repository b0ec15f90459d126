"""The sole right to sort an account. It passes on at once if its holder on this machine has died, else when it ends."""

import os
import socket
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from nbfilterd.common.domain import NbfilterdError, StoreUnavailable
from nbfilterd.engine.core import Engine
from nbfilterd.store import marks

LEASE_SECONDS = 45
_RENEWAL_SECONDS = 12  # leaves the time for one slow command


class LeaseLost(NbfilterdError):
    """Another process has, or may have had, the account."""


class Lease:
    def __init__(self, engine: Engine, account: str) -> None:
        self._store, self._name = engine.store, marks.account_lease(account)
        self._holder = f"{_machine()} {os.getpid()}"
        self._renewed_at: float | None = None

    def take(self) -> None:
        with self._store.reading() as connection:
            holder = marks.lease_holder(connection, self._name)
        machine, _, pid = (holder or "").rpartition(" ")
        if holder and machine == _machine() and not _is_running(int(pid)):
            self._store.release(self._name, holder)
        self._claim(f"process {pid} on {machine.partition(' ')[0]}" if holder else "another process")

    def keep(self) -> None:
        """Call before each step that changes anything."""
        age = time.time() - (self._renewed_at or 0)
        if age > LEASE_SECONDS:
            raise LeaseLost("its lease ran out")
        if not 0 <= age <= _RENEWAL_SECONDS:
            self._claim()

    def publish(self, state: marks.AccountState) -> None:
        """For `status` and `doctor`, which believe it only while the lease is held."""
        with self._store.writing() as connection:
            marks.save_account_state(connection, state)

    def release(self) -> None:
        if self._renewed_at is not None:
            self._renewed_at = None
            with suppress(StoreUnavailable):
                self._store.release(self._name, self._holder)

    def _claim(self, rival: str = "another process") -> None:
        asked_at = time.time()
        if not self._store.lease(self._name, self._holder, LEASE_SECONDS):
            raise LeaseLost(f"{rival} is sorting it")
        self._renewed_at = asked_at


@cache
def _machine() -> str:
    """Where a process id means what it does here: not another container, nor a machine with the same name."""
    names = [socket.gethostname()]
    with suppress(OSError):
        names += Path("/proc/sys/kernel/random/boot_id").read_text().strip(), str(Path("/proc/self/ns/pid").readlink())
    return " ".join(names)


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as fault:
        return isinstance(fault, PermissionError)
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][:1] != b"Z"
    return True
