"""Spread pure work over the cores, keeping its order, in bounded memory."""

import gc
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any
lazy import multiprocessing  # most commands never get here
lazy from concurrent.futures import Future, ProcessPoolExecutor

from nbfilterd.common.batches import batches
lazy from nbfilterd.common.allocator import keep_freed_memory

MAX_PROCESSES = 8
_CHUNK = 32
WORTH_FORKING = 130
"""Fewer items are done sooner than processes could be started for them."""

type Work[T, R] = Callable[[list[T]], list[R]]
"""Gives a result for each of a few items. Doing one step for all before the next keeps its code in the caches."""

type Mapper = Callable[[Work[Any, Any], Iterable[Any]], Iterator[Any]]
"""`in_this_process`, or `on_every_core` where the process has no other threads and may fork."""

_inherited: list[Work[Any, Any]] = []
"""In a forked process, its work. That holds the model, which must not be pickled."""


def cores() -> int:
    return min(os.process_cpu_count() or 1, MAX_PROCESSES)


def in_this_process[T, R](work: Work[T, R], items: Iterable[T]) -> Iterator[R]:
    return chain.from_iterable(map(work, batches(items, _CHUNK)))


def on_every_core[T, R](work: Work[T, R], items: Iterable[T], ahead: int = 1000) -> Iterator[R]:
    """With at most about `ahead` results waiting. `work` may run in forked processes, and must not use the store."""
    items = iter(items)
    first = list(islice(items, WORTH_FORKING))
    if len(first) < WORTH_FORKING or cores() == 1:
        yield from in_this_process(work, chain(first, items))
        return
    keep_freed_memory()
    pool = ProcessPoolExecutor(cores(), multiprocessing.get_context("fork"), _begin, (work,))
    try:
        waiting: deque[Future[list[R]]] = deque()
        for chunk in batches(chain(first, items), _CHUNK):
            waiting.append(pool.submit(_run_inherited, chunk))
            if len(waiting) * _CHUNK > ahead:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _run_inherited(chunk: list[Any]) -> list[Any]:
    return _inherited[0](chunk)


def _begin(work: Work[Any, Any]) -> None:
    _inherited[:] = [work]
    gc.set_threshold(20_000)  # the work makes few cycles, and looking for them every 700 objects costs 3%
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
