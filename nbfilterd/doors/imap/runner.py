"""One account's thread in the daemon: hold its lease, stay connected, and say how it is going. It never gives up."""

import asyncio
import random
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress

from nbfilterd.common.domain import FAILED, Envelope, Judgement, StoreUnavailable
from nbfilterd.config.mailboxes import ImapAccount
from nbfilterd.doors.imap.client import ImapClient
from nbfilterd.doors.imap.connect import connected
from nbfilterd.doors.imap.faults import HungUp, Setbacks, Spot, Throttled
from nbfilterd.doors.imap.filing import RETRY_SECONDS
from nbfilterd.doors.imap.pace import waits_after
from nbfilterd.doors.imap.refiling import finish_refiling
from nbfilterd.doors.imap.secrets import LoginRefused
from nbfilterd.doors.imap.sorter import Sorter, taking_turns
from nbfilterd.doors.imap.state import Shutdown, StateReporter, diagnose
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements import Activity
from nbfilterd.engine.placements.lease import Lease, LeaseLost
from nbfilterd.engine.placements.tracker import Stopped
from nbfilterd.engine.service import Service

STALL_SECONDS = 4.0
"""A server that is silent for this long is given up for a new connection. If that stalls too, the wait doubles."""

MAX_STALL_SECONDS = 128.0
MAX_RECONNECT_SECONDS = 60.0
FIRST_LOGIN_PAUSE_SECONDS = 30.0
MAX_LOGIN_PAUSE_SECONDS = 3600.0
_STANDBY_SECONDS = 1.0
_MAX_FALSE_ALARMS = 20
_MAX_WAIT_SECONDS = 10.0  # the lease needs renewing
_SETTLED_SECONDS = 600.0  # a connection that has lasted this long has earned back the short stall time

LOGINS_AT_ONCE = 8
"""For each server. Hundreds at once, as after its restart, would make it too slow to answer any."""

_logins: defaultdict[object, threading.Semaphore] = defaultdict(lambda: threading.Semaphore(LOGINS_AT_ONCE))


class AccountThread(threading.Thread):
    def __init__(self, account: ImapAccount, service: Service, shutdown: Shutdown) -> None:
        super().__init__(name=f"imap {account.name}", daemon=True)
        self._account, self._service, self._shutdown = account, service, shutdown
        self._loop = asyncio.get_running_loop()
        self._lease = Lease(service.engine, account.name)
        self._setbacks = Setbacks(self._sit_out)
        self._state = StateReporter(account.name, self._user, self._lease)
        self._patience, self._login_pause = STALL_SECONDS, FIRST_LOGIN_PAUSE_SECONDS
        self._down_since: float | None = None
        self.has_begun = False

    @property
    def engine(self) -> Engine:
        return self._service.engine

    @property
    def _user(self) -> str:
        return self._service.config.users.name(self._account.name)

    def judge(self, raw: bytes, spot: Spot) -> Judgement:
        envelope = Envelope((self._account.name,), queue_id=f"{self._account.name}/{spot[2]}")
        (judgement,) = asyncio.run_coroutine_threadsafe(self._service.judge(raw, envelope, "imap"), self._loop).result()
        return judgement or FAILED  # they have just opted out

    def check_in(self) -> None:
        if self._shutdown.overdue.is_set():
            raise Stopped
        self._lease.keep()

    def _check_in_unless_stopping(self) -> None:
        if self._shutdown.asked.is_set():
            raise Stopped
        self._lease.keep()

    def run(self) -> None:
        with suppress(Stopped):
            while not self._shutdown.asked.is_set():
                pause = self._attempt()
                self.has_begun = True
                self._rest(pause)
        self._state.close()
        if not self._shutdown.overdue.is_set():  # or a reload's new thread may have it already
            self._lease.release()

    def _attempt(self) -> float:
        """One connection, for as long as it lasts. Returns how long to wait before the next."""
        has_logged_in = False
        try:
            self._lease.take()
            if self._service.config.users.is_opted_out(self._user):
                self._state.report(Activity.OPTED_OUT)
                return MAX_LOGIN_PAUSE_SECONDS  # a reload that opts the user in starts us afresh
            with ExitStack() as session:
                with taking_turns(_logins[self._account.host, self._account.port], self._check_in_unless_stopping):
                    client = session.enter_context(connected(self._account, self._setbacks, self._patience))
                    has_logged_in, self._login_pause = True, FIRST_LOGIN_PAUSE_SECONDS
                    sorter = Sorter(self._account, self, client)
                    sorter.begin()
                self._watch(client, sorter)
            return 0
        except Stopped:
            raise
        except LeaseLost as fault:
            self._state.report(*diagnose(self._account, fault))
            return _STANDBY_SECONDS
        except LoginRefused as fault:
            self._state.report(*diagnose(self._account, fault))
            pause, self._login_pause = self._login_pause, min(2 * self._login_pause, MAX_LOGIN_PAUSE_SECONDS)
            return pause
        except (HungUp, Throttled) as fault:
            if pause := self._setbacks.pause_after(fault):
                self._state.report(*diagnose(self._account, fault))
            return pause or _STANDBY_SECONDS / 5
        except Exception as fault:
            self._state.report(*diagnose(self._account, fault))
            return self._backoff(isinstance(fault, TimeoutError), has_logged_in)

    def _watch(self, client: ImapClient, sorter: Sorter) -> None:
        began_at = active_at = time.monotonic()
        refiling_due, false_alarms, has_news = 0.0, 0, False
        while not self._shutdown.asked.is_set():
            sent_before = client.commands_sent
            if time.monotonic() > refiling_due:
                finish_refiling(self.engine, self._account, client)
                refiling_due = time.monotonic() + RETRY_SECONDS
            was_busy = sorter.catch_up(self._shutdown.asked.is_set)
            self.has_begun = True
            false_alarms = false_alarms + 1 if has_news and not was_busy else 0
            if false_alarms > _MAX_FALSE_ALARMS:  # a server that speaks up in every IDLE must not keep us spinning
                self._shutdown.asked.wait(_STANDBY_SECONDS)
            self._state.report(Activity.WATCHING, str(sorter.filer.refusal) if sorter.progress.moves else "")
            self._down_since, now = None, time.monotonic()
            if now - began_at > _SETTLED_SECONDS:
                self._patience = STALL_SECONDS
            if was_busy or has_news:
                active_at = now
            has_news = self._wait_for_news(client, client.commands_sent - sent_before, now - active_at)

    def _wait_for_news(self, client: ImapClient, commands: int, quiet_seconds: float) -> bool:
        fixed, shutdown = self._account.poll_seconds, self._shutdown
        waits = [fixed] if fixed else waits_after(commands, quiet_seconds, client.has_capability("IDLE"))
        return any(
            shutdown.asked.is_set() or client.wait_for_news(seconds, shutdown.wake_up, self.check_in)
            for seconds in waits
        )

    def _sit_out(self, fault: ConnectionError, seconds: float) -> None:
        self._state.report(*diagnose(self._account, fault))
        self.has_begun = True
        self._rest(seconds)
        self._check_in_unless_stopping()

    def _backoff(self, has_stalled: bool, has_logged_in: bool) -> float:
        """A tenth of the outage so far: we are back within seconds of a short one, and leave a long one in peace."""
        if self._down_since is None:
            self._down_since = time.monotonic()
            return random.uniform(0.1, 0.3)
        outage = time.monotonic() - self._down_since
        if has_stalled and (has_logged_in or outage > MAX_RECONNECT_SECONDS):  # the server may just be slow
            self._patience = min(2 * self._patience, MAX_STALL_SECONDS)
        return min(max(1.0, outage / 10), MAX_RECONNECT_SECONDS) * random.uniform(0.8, 1.0)

    def _rest(self, seconds: float) -> None:
        """Keeps the lease, or another daemon would try the same wrong password at once."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and not self._shutdown.asked.wait(min(left, _MAX_WAIT_SECONDS)):
            with suppress(LeaseLost, StoreUnavailable):
                self._lease.keep()
