"""The master: the daemon's first process, which holds the listening sockets and keeps the others running.

It never touches mail or the store. SIGHUP reloads the config, and a bad one keeps the old. SIGTERM finishes the mail.
"""

import gc
import resource
import signal
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from importlib import import_module

import uvloop

from nbfilterd.common import log
from nbfilterd.common.allocator import share_one_heap
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.parallel import cores
from nbfilterd.config import Config
from nbfilterd.daemon import logs
from nbfilterd.daemon.doors import Listeners, doors_of
from nbfilterd.daemon.judging.judge import PROBE
from nbfilterd.daemon.notify import notify, watchdog_seconds
from nbfilterd.daemon.processes import helper
from nbfilterd.daemon.processes.board import BEAT_SECONDS, SUPERVISOR, Board
from nbfilterd.daemon.processes.child import Configure, Meet, StartHelper, Stop
from nbfilterd.daemon.processes.children import SIGNALS, Children
from nbfilterd.daemon.supervisor import Supervisor
from nbfilterd.daemon.worker import Worker
from nbfilterd.engine.core import Engine
from nbfilterd.engine.learning.prepared import prepare_all
from nbfilterd.engine.upkeep.rebuild import wanted_tokenizer

MAX_OPEN_FILES = 65_536
MIN_WORKERS = 2
"""The least that an unset `workers` may grow to: with two, one that is stuck does not hold up all mail."""

MIN_STUCK_SECONDS = 1.0
SUPERVISOR_STUCK_SECONDS = 30.0  # no mail waits for it, and its threads may keep its loop waiting
STOP_SECONDS = 40.0

_OBJECTS_PER_COLLECTION = 20_000  # mail makes few cycles, and looking for them every 700 objects costs 3%
_FULL_LOAD = 0.95  # below it a worker has room to spare, as its batches grow; and a new one stays for good
_LATE_SECONDS = 2 * BEAT_SECONDS
_RESTART_SECONDS = 0.5  # between two starts in one slot


def run(config: Config, load_config: Callable[[], Config]) -> None:
    logs.set_up(config.daemon.log_level)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    share_one_heap()
    _preload(config)
    with closing(_Master(config)) as master, suppress(_Stopping):
        master.start()
        while True:
            master.reload_when_asked(load_config)


def _preload(config: Config) -> None:
    """Find faults in the text options, and load before the forks what every worker would load after them."""
    prepare_all([PROBE], wanted_tokenizer(Engine(config)))
    for door in doors_of(config).values():
        if door.is_for_workers:
            import_module(door.module)
    gc.collect()
    gc.freeze()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)


class _Stopping(BaseException):
    """A signal has asked for it."""


class _Master:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._doors: tuple[str, ...] = ()  # those to serve just now
        self._board = Board(1 + (config.daemon.workers or max(cores(), MIN_WORKERS)))
        self._listeners = Listeners()
        self._children = Children(lambda: list(self._listeners.sockets.values()))
        self._started_at: dict[int, float] = {}  # of each slot that is to be kept filled
        self._faults: list[NbfilterdError] = []
        self._signals: set[int] = set()
        self._is_ready = False
        self._watched_at = self._fed_at = time.monotonic()
        for number in SIGNALS:
            signal.signal(number, lambda number, _: self._signals.add(number))

    def start(self) -> None:
        """The supervisor first, as it prepares the store. Nobody can connect until then."""
        for slots in ([SUPERVISOR], range(1, 1 + (self._config.daemon.workers or 1))):
            for slot in slots:
                self._start(slot)
            self._await_answers()
        self._apply(self._config)
        self._is_ready = True
        notify("READY=1")
        log.info("ready", parts=" ".join(self._doors), store=Engine(self._config).store.name)

    def reload_when_asked(self, load_config: Callable[[], Config]) -> None:
        while signal.SIGHUP not in self._signals:
            self._tend()
            while self._faults:  # of a process that replaces another
                log.error("start-failed", cause=self._faults.pop(), effect="mend it, and reload")
        self._signals.discard(signal.SIGHUP)
        try:
            self._reload(load_config())
            log.info("reloaded")
        except Exception as fault:
            cause = fault if isinstance(fault, NbfilterdError) else log.cause(fault)
            log.error("reload-refused", cause=cause, effect="the old config stays in force")

    def close(self) -> None:
        notify("STOPPING=1")
        self._listeners.keep({})
        self._started_at.clear()
        for child in self._children.by_slot.values():
            child.send(Stop())
        deadline = time.monotonic() + STOP_SECONDS
        while self._children.by_slot and time.monotonic() < deadline:
            self._watch()
        self._children.kill_all()

    def _reload(self, config: Config) -> None:
        old = self._config
        if config.store.db != old.store.db:
            raise NbfilterdError("a change of store needs a restart")
        wanted_tokenizer(Engine(config))
        try:
            self._apply(config)
        except Exception:
            self._apply(old)
            raise
        logs.set_up(config.daemon.log_level)

    def _apply(self, config: Config) -> None:
        """Old sockets go first, as a new one may need the address. Then the supervisor, as only it may refuse."""
        wanted = doors_of(config)
        if closed := self._listeners.keep(wanted):
            self._doors = tuple(name for name in self._doors if name not in closed)
            self._configure(*self._children.by_slot)
        self._listeners.open(wanted)
        self._config, self._doors = config, tuple(wanted)
        self._configure(SUPERVISOR)
        self._configure(*self._children.by_slot.keys() - {SUPERVISOR})

    def _configure(self, *slots: int) -> None:
        self._faults.clear()
        for slot in slots:
            self._send_config(slot)
        self._await_answers()

    def _send_config(self, slot: int) -> None:
        if child := self._children.by_slot.get(slot):  # else its successor will be told
            doors = doors_of(self._config)
            names = tuple(name for name in self._doors if doors[name].is_for_workers == (slot != SUPERVISOR))
            sockets = {name: each for name, each in self._listeners.sockets.items() if name in names}
            child.unanswered += 1
            child.send(Configure(self._config, names, tuple(sockets)), list(sockets.values()))

    def _await_answers(self) -> None:
        while any(child.unanswered for child in self._children.by_slot.values()):
            self._tend()
        if self._faults:
            raise self._faults.pop()

    def _start(self, slot: int) -> None:
        self._started_at[slot] = time.monotonic()
        try:
            self._children.start(slot, _name(slot), partial(_live, slot, self._config, self._board))
        except OSError as fault:
            log.error("worker-failed", cause=f"cannot start a process: {fault.strerror}")
            return
        children = self._children.by_slot
        for worker in children.keys() - {SUPERVISOR} if SUPERVISOR in children else ():
            if slot in (SUPERVISOR, worker):
                for child, end in zip((children[SUPERVISOR], children[worker]), socket.socketpair(), strict=True):
                    with end:
                        child.send(Meet(), [end])
        if self._doors:
            self._send_config(slot)

    def _tend(self) -> None:
        """One turn of the daemon's life, of at most a beat."""
        self._watch()
        if self._signals - {signal.SIGHUP}:
            raise _Stopping
        now = time.monotonic()
        for slot, started_at in list(self._started_at.items()):
            if slot not in self._children.by_slot and now >= started_at + _RESTART_SECONDS:
                self._start(slot)
        if self._is_ready and len(self._started_at) < self._board.slots and self._are_all_workers_busy():
            self._start(len(self._started_at))
        if self._is_ready and (seconds := watchdog_seconds()) and now >= self._fed_at + seconds / 4:
            self._fed_at = now
            notify("WATCHDOG=1")

    def _watch(self) -> None:
        for child, (said, _, sockets) in self._children.listen(BEAT_SECONDS):
            if isinstance(said, StartHelper):
                self._start_helper(sockets[0])
            else:
                child.unanswered -= 1
                self._faults += [said.fault] if said.fault else []
        for slot, child in self._children.reap():
            self._board.clear(slot)
            if self._started_at:
                log.error(f"{_name(slot)}-replaced", pid=child.pid)
                self._board.replaced[slot] += 1
        self._kill_the_stuck()

    def _start_helper(self, end: socket.socket) -> None:
        try:
            self._children.start_helper(helper.serve, end)
        except OSError as fault:
            end.close()
            log.error("worker-failed", cause=f"cannot start a process: {fault.strerror}")

    def _kill_the_stuck(self) -> None:
        """Time in which the master itself stood still, as on a suspended machine, counts against nobody."""
        before, self._watched_at = self._watched_at, time.monotonic()
        passed = min(self._watched_at - before, _LATE_SECONDS)
        for slot, child in self._children.by_slot.items():
            beat, child.beat = child.beat, self._board.beats[slot]
            child.silent_seconds = child.silent_seconds + passed if beat == child.beat else 0
            least = SUPERVISOR_STUCK_SECONDS if slot == SUPERVISOR else MIN_STUCK_SECONDS
            if child.silent_seconds > max(least, self._config.daemon.deadline_seconds):
                child.kill()

    def _are_all_workers_busy(self) -> bool:
        workers = {slot: child for slot, child in self._children.by_slot.items() if slot != SUPERVISOR}
        return bool(workers) and all(
            self._board.load[slot] > _FULL_LOAD or child.silent_seconds > _LATE_SECONDS
            for slot, child in workers.items()
        )


def _name(slot: int) -> str:
    return "supervisor" if slot == SUPERVISOR else "worker"


def _live(slot: int, config: Config, board: Board, channel: socket.socket) -> None:
    async def main() -> None:
        await (Supervisor if slot == SUPERVISOR else Worker)(channel, board, config).run()

    board.slot = slot
    uvloop.new_event_loop().run_until_complete(main())  # and no waiting for threads, which a hung store would keep
