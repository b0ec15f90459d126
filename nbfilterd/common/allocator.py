"""Tell glibc's allocator what kind of process this is. Under another C library these do nothing."""

import ctypes
from contextlib import suppress

_LIBC = ctypes.CDLL(None)
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_LARGEST_KEPT_BYTES = 32 << 20


def keep_freed_memory() -> None:
    """For bulk work: else each large array is a new mapping, which the kernel must fault in and clear."""
    _set(_MMAP_THRESHOLD, _LARGEST_KEPT_BYTES)
    _set(_TRIM_THRESHOLD, 2 * _LARGEST_KEPT_BYTES)


def share_one_heap() -> None:
    """For the daemon: else each thread keeps its own, as large as it has ever been."""
    _set(_ARENA_MAX, 1)


def release_freed_memory() -> None:
    """What a burst has left free inside the heap goes back to the system."""
    with suppress(AttributeError):
        _LIBC.malloc_trim(0)


def _set(option: int, value: int) -> None:
    with suppress(AttributeError):
        _LIBC.mallopt(option, value)
