"""What the daemon's processes have in hand, in memory that they share, so that a limit holds for them all together.

Each process writes only its own cell of a column. So there is no lock for a killed one to keep, and clearing its cells
gives back all that it held.
"""

import mmap
from collections.abc import Iterator

DOORS = ("milter", "lmtp", "smtp", "spamd", "web")


class Column:
    """One number for each process."""

    def __init__(self, usage: Usage, slots: int) -> None:
        self._usage, self._cells = usage, memoryview(mmap.mmap(-1, 8 * slots)).cast("d")

    def __iter__(self) -> Iterator[float]:
        return iter(self._cells)

    def __getitem__(self, slot: int) -> float:
        return self._cells[slot]

    def __setitem__(self, slot: int, value: float) -> None:
        self._cells[slot] = value

    def set(self, value: float) -> None:
        self._cells[self._usage.slot] = value

    def add(self, amount: float) -> None:
        self._cells[self._usage.slot] += amount

    def take(self, amount: float, limit: float) -> bool:
        """Add, unless the total would pass the limit. Two that ask at once may both be refused, never both served."""
        self.add(amount)
        if sum(self._cells) <= limit:
            return True
        self.add(-amount)
        return False


class Usage:
    """Made before the processes are forked. Each then sets `slot` to its own."""

    def __init__(self, slots: int = 1) -> None:
        self.slot = 0
        self.connections = {door: Column(self, slots) for door in DOORS}
        self.small_mail_bytes = Column(self, slots)
        self.large_mail_bytes = Column(self, slots)
        self.spooled_bytes = Column(self, slots)
        self.overloaded_at = Column(self, slots)  # when mail was last deferred for our own load, by time.monotonic

    def clear(self, slot: int) -> None:
        for column in (*self.connections.values(), self.small_mail_bytes, self.large_mail_bytes, self.spooled_bytes):
            column[slot] = 0
