"""The thread that holds the master user's lease, and starts a look at each mailbox in its turn. It never gives up."""

import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import SHARED, StoreUnavailable
from nbfilterd.config.mailboxes import ImapMaster
from nbfilterd.doors.imap.master.mailbox import WatchedMailbox
from nbfilterd.doors.imap.master.schedule import Schedule
from nbfilterd.doors.imap.master.users import listing, watched
from nbfilterd.doors.imap.state import Shutdown, StateReporter, diagnose
from nbfilterd.engine.placements import Activity
from nbfilterd.engine.placements.arrivals import Arrivals
from nbfilterd.engine.placements.lease import Lease, LeaseLost
from nbfilterd.engine.placements.tracker import Stopped
from nbfilterd.engine.service import Service

_TICK_SECONDS = 0.2
_PLAN_SECONDS = 1.0
_USERS_SECONDS = 10.0

_Outcome = bool | Exception | None  # whether the look found anything, or its fault, or None if it was put off


class MasterWatcher(threading.Thread):
    def __init__(self, settings: ImapMaster, service: Service, shutdown: Shutdown) -> None:
        super().__init__(name="imap master", daemon=True)
        self._settings, self._service, self._shutdown = settings, service, shutdown
        self._lease = Lease(service.engine, settings.name)
        self._state = StateReporter(settings.name, SHARED, self._lease)
        self._schedule = Schedule(settings.connections, settings.rescan_seconds)
        self._arrivals = Arrivals(service.engine)
        self._ended: SimpleQueue[tuple[str, _Outcome]] = SimpleQueue()
        self._users: dict[str, str] = {}  # by login
        self._mailboxes: dict[str, WatchedMailbox] = {}
        self._complaints: dict[str, str] = {}
        self._outage = self._unlisted = Activity.WATCHING, ""
        self._plan_at = self._users_at = 0.0
        self._has_lease = self.has_begun = False

    def run(self) -> None:
        while self._schedule.is_busy or not self._shutdown.asked.is_set():
            if not self._shutdown.asked.is_set():
                if time.monotonic() >= self._plan_at:
                    self._plan()
                while self._has_lease and (login := self._schedule.begin(time.monotonic())):
                    arguments = login, self._mailboxes[login], self._schedule.may_put_off(login)
                    threading.Thread(target=self._look, args=arguments, name=f"imap {login}", daemon=True).start()
            self.has_begun = self.has_begun or self._schedule.has_seen_all or self._schedule.is_outage
            with suppress(Empty):
                self._note_end(*self._ended.get(timeout=_TICK_SECONDS))
        self._state.close()
        if not self._shutdown.overdue.is_set():  # or a reload's new thread may have it already
            self._lease.release()

    def _plan(self) -> None:
        now = time.monotonic()
        self._plan_at = now + _PLAN_SECONDS
        try:
            (self._lease.keep if self._has_lease else self._lease.take)()
            self._has_lease = True
            if now >= self._users_at:
                self._list_users()
            recipients = self._arrivals.new_recipients()
        except Exception as fault:
            self._has_lease = False
            self._state.report(*diagnose(self._settings, fault))
            return
        for login in (login for login, user in self._users.items() if user in recipients) if recipients else ():
            self._schedule.note_activity(login, now)
        self._state.report(*(self._outage if self._schedule.is_outage else self._unlisted))

    def _list_users(self) -> None:
        self._users_at = time.monotonic() + _USERS_SECONDS
        self._users, fault = watched(self._service.config, self._settings), listing(self._settings).fault
        self._unlisted = diagnose(self._settings, fault) if fault else (Activity.WATCHING, "")
        self._mailboxes = {login: self._mailboxes.get(login) or self._new_mailbox(login) for login in self._users}
        self._schedule.set_logins(self._users)

    def _new_mailbox(self, login: str) -> WatchedMailbox:
        account = self._settings.account(login)
        return WatchedMailbox(account, self._service.engine, self._check_in, self._shutdown.asked.is_set)

    def _look(self, login: str, mailbox: WatchedMailbox, may_put_off: bool) -> None:
        outcome: _Outcome
        try:
            outcome = mailbox.look(may_put_off)
        except Exception as fault:
            outcome = fault
        self._ended.put((login, outcome))

    def _note_end(self, login: str, outcome: _Outcome) -> None:
        if outcome is None:
            self._schedule.put_off(login)
            return
        if isinstance(outcome, bool):
            self._complaints.pop(login, None)
        self._schedule.end(login, time.monotonic(), outcome if isinstance(outcome, bool) else None)
        if isinstance(outcome, bool | Stopped | LeaseLost | StoreUnavailable):
            return
        activity, cause = diagnose(self._settings, outcome)
        self._outage = activity, cause
        if not self._schedule.is_outage and self._complaints.get(login) != cause:
            self._complaints[login] = cause
            metrics.ERRORS.labels("imap").inc()
            log.warning("imap_mailbox", login=login, cause=cause)

    def _check_in(self) -> None:
        if self._shutdown.overdue.is_set() or not self._has_lease:
            raise Stopped
