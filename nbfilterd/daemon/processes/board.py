"""What the workers and the supervisor show the master and each other, in shared memory."""

import mmap
from collections.abc import Sequence
from zlib import crc32

from nbfilterd.common.usage import Column, Usage
from nbfilterd.mail.raw import header_length

SUPERVISOR = 0
"""Its slot. The workers have those after it."""

BEAT_SECONDS = 0.25
MAX_BATCH = 32
MAX_SUSPECTS = 1024

_MARK_BYTES = 4
_MARKED_BYTES = 1024
_BATCH_BYTES = MAX_BATCH * _MARK_BYTES


def mark_of(raw: bytes) -> bytes:
    """A message is known again by its end, as a retry may bring new fields on top. A false match does no harm."""
    end = raw[-_MARKED_BYTES:]
    return crc32(end[header_length(end) :] or end).to_bytes(_MARK_BYTES)


class Board(Usage):
    def __init__(self, slots: int) -> None:
        super().__init__(slots)
        self.slots = slots
        self.beats = Column(self, slots)  # when its event loop last turned, by time.monotonic
        self.load = Column(self, slots)  # the share of a core that it has used of late; 1 when it falls behind
        self.serving = Column(self, slots)  # 1 while a worker takes mail
        self.lessons = Column(self, slots)  # when it last learned: a change means that the models have moved
        self.replaced = Column(self, slots)  # how many processes the master has replaced in each slot
        self._judging = mmap.mmap(-1, slots * _BATCH_BYTES)
        self._suspects = mmap.mmap(-1, MAX_SUSPECTS * _MARK_BYTES)

    def show_judging(self, marks: Sequence[bytes]) -> None:
        start = self.slot * _BATCH_BYTES
        self._judging[start : start + _BATCH_BYTES] = b"".join(marks).ljust(_BATCH_BYTES, b"\0")

    def is_suspect(self, mark: bytes) -> bool:
        """Whether a process was judging this message when it hung or died."""
        return any(self._suspects[:_MARK_BYTES]) and self._suspects.find(mark, 0) >= 0

    def clear(self, slot: int) -> None:
        """For the master, once the process is dead. What it was judging becomes suspect, in place of the oldest."""
        super().clear(slot)
        self.beats[slot] = self.load[slot] = self.serving[slot] = 0
        cells = slice(slot * _BATCH_BYTES, (slot + 1) * _BATCH_BYTES)
        if any(marks := self._judging[cells]):
            self._suspects[:] = (marks.rstrip(b"\0") + bytes(_MARK_BYTES) + self._suspects[:])[: len(self._suspects)]
        self._judging[cells] = bytes(_BATCH_BYTES)
