"""What the daemon's IMAP threads share: being told to stop, and saying how they are doing."""

import os
import threading
import time
from contextlib import suppress

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import NbfilterdError, StoreUnavailable
from nbfilterd.config.mailboxes import ImapServer
from nbfilterd.doors.imap.connect import LINK_FAULTS, describe
from nbfilterd.doors.imap.faults import HungUp, Refused, Throttled
from nbfilterd.doors.imap.secrets import LoginRefused
from nbfilterd.engine.placements import AccountState, Activity
from nbfilterd.engine.placements.lease import Lease, LeaseLost

_FAULTY = (Activity.UNREACHABLE, Activity.REFUSED, Activity.THROTTLED, Activity.FAILING)
_ACTIVITIES = (
    (LeaseLost, Activity.STANDBY),
    (LoginRefused, Activity.REFUSED),
    ((HungUp, Throttled), Activity.THROTTLED),
    ((Refused, NbfilterdError), Activity.FAILING),
    (LINK_FAULTS, Activity.UNREACHABLE),
)


class Shutdown:
    def __init__(self) -> None:
        self.asked = threading.Event()  # finish what is in hand
        self.overdue = threading.Event()  # touch nothing more
        self.wake_up, self._waker = os.pipe()

    def ask(self) -> None:
        self.asked.set()
        os.close(self._waker)


def diagnose(server: ImapServer, fault: Exception) -> tuple[Activity, str]:
    for kinds, activity in _ACTIVITIES:
        if isinstance(fault, kinds):
            return activity, describe(server, fault)
    return Activity.FAILING, log.cause(fault)


class StateReporter:
    """Each change goes to the log, the metrics and the store."""

    def __init__(self, account: str, user: str, lease: Lease) -> None:
        self._account, self._user, self._lease = account, user, lease
        self._state: AccountState | None = None
        self._is_saved = False

    def report(self, activity: Activity, cause: str = "") -> None:
        if self._state is None or (self._state.activity, self._state.cause) != (activity, cause):
            self.close()
            metrics.IMAP_ACCOUNTS.labels(activity).inc()
            metrics.ERRORS.labels("imap").inc(activity in _FAULTY)
            details = {"cause": cause} if cause else {}
            (log.error if activity in _FAULTY else log.info)("imap", account=self._account, state=activity, **details)
            self._state, self._is_saved = AccountState(self._account, self._user, activity, time.time(), cause), False
        if not self._is_saved and activity is not Activity.STANDBY:
            with suppress(StoreUnavailable):
                self._lease.publish(self._state)
                self._is_saved = True

    def close(self) -> None:
        if self._state:
            metrics.IMAP_ACCOUNTS.labels(self._state.activity).dec()
