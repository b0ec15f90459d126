"""The thread that decides which Maildir to look at next: those with file events first, then all the rest in turn."""

import errno
import os
import select
import threading
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

from inotify_simple import INotify, flags

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import Role, StoreUnavailable
from nbfilterd.config.mailboxes import MaildirWatch
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.doors.maildir.scan import Scan
from nbfilterd.engine.placements.tracker import Stopped
from nbfilterd.engine.service import Service
from nbfilterd.mailbox.maildir import files

_RETRY_SECONDS = 2.0  # while the store is away
_MIN_DISCOVERY_SECONDS = 1.0
_DISCOVERY_SHARE = 0.005  # of a core, at most, goes to looking for new users
_CLOCK_GRAIN_SECONDS = 2  # a directory changed this recently may change again and keep its time
_EVENTS = flags.CREATE | flags.MOVED_TO | flags.MOVED_FROM | flags.CLOSE_WRITE | flags.ONLYDIR


class Watcher(threading.Thread):
    def __init__(self, settings: MaildirWatch, service: Service) -> None:
        super().__init__(name="maildir", daemon=True)
        self._settings, self._service, self._path = settings, service, MaildirPath("watch", settings.watch)
        self._addresses: dict[Path, str] = {}
        self._times: dict[Path, dict[str, object]] = {}
        self._watches: dict[int, tuple[Path, bool]] = {}  # the Maildir, and whether this directory holds mail
        self._urgent: dict[Path, None] = {}
        self._routine: deque[Path] = deque()
        self._complaints: dict[object, str] = {}
        self._discovery_due = self._rescan_due = 0.0
        self._stop_at: float | None = None
        self._stopping = threading.Event()
        self._wake_up, self._waker = os.pipe()
        self._inotify: INotify | None = None
        self.has_begun = threading.Event()
        try:
            self._inotify = INotify()
        except (OSError, AttributeError) as fault:  # out of instances, or not on Linux
            self._complain("events", "no file events, so moves are seen only by rescans: " + log.cause(fault))

    def stop(self, seconds: float) -> None:
        """Look at what has changed already, for at most this long."""
        self._stop_at = time.monotonic() + seconds
        self._stopping.set()
        os.close(self._waker)

    def run(self) -> None:
        poller = select.poll()
        for descriptor in filter(None, (self._wake_up, self._inotify)):
            poller.register(descriptor, select.POLLIN)
        with suppress(Stopped):
            while self._stop_at is None or self._urgent:
                self._plan()
                if self._urgent or self._routine:
                    self._look(self._most_urgent() if self._urgent else self._routine.popleft())
                else:
                    self.has_begun.set()
                    poller.poll(max(0, min(self._discovery_due, self._rescan_due) - time.monotonic()) * 1000)
                self._take_events()
        os.close(self._wake_up)
        if self._inotify:
            self._inotify.close()

    def _plan(self) -> None:
        now = time.monotonic()
        if now >= self._discovery_due:
            began, known = time.thread_time(), self._addresses
            self._addresses = {maildir: address for address, maildir in self._path.existing()}
            self._routine.extendleft(sorted(self._addresses.keys() - known.keys(), key=self._greet))
            for gone in known.keys() - self._addresses.keys():
                self._times.pop(gone, None)
            self._discovery_due = now + max(_MIN_DISCOVERY_SECONDS, (time.thread_time() - began) / _DISCOVERY_SHARE)
        if now >= self._rescan_due and not self._routine:
            self._routine.extend(self._addresses)
            self._rescan_due = now + self._settings.rescan_seconds

    def _greet(self, maildir: Path) -> tuple[bool, str]:
        """Ask for a new Maildir's events, as its turn may be long in coming. Tells whether it has spam to learn from.

        Those that have come first: until the model knows spam, it cannot tell which of the others' mail is not ham.
        """
        has_spam = False
        self._add_watch(maildir, str(maildir), holds_mail=False)
        with suppress(OSError):
            for name, role in files.folders_in(maildir, self._service.config.folders).items():
                if role in (Role.SPAM, Role.UNSURE):
                    self._watch(maildir, name, role, None)
                    has_spam = has_spam or (role is Role.SPAM and any((maildir / name).glob("[nc][eu][wr]/*")))
        return has_spam, str(maildir)

    def _most_urgent(self) -> Path:
        """A move is learned in a moment, and a first look takes long."""
        return next((maildir for maildir in self._urgent if maildir in self._times), next(iter(self._urgent)))

    def _take_events(self) -> None:
        for event in self._inotify.read(0) if self._inotify else ():
            if event.mask & flags.Q_OVERFLOW:
                self._rescan_due = 0
            elif event.mask & flags.IGNORED:
                self._watches.pop(event.wd, None)
            elif watch := self._watches.get(event.wd):
                maildir, holds_mail = watch
                if holds_mail or event.mask & flags.ISDIR:  # the server rewrites its indexes all the time
                    self._urgent[maildir] = None

    def _look(self, maildir: Path) -> None:
        self._urgent.pop(maildir, None)
        self._check_in()
        engine, config = self._service.engine, self._service.config
        if maildir not in self._addresses:
            return
        user = config.users.name(self._addresses[maildir])
        # Two watchers on one mailbox would take each other's late reports for moves.
        if config.users.is_opted_out(user) or any(config.users.name(each.name) == user for each in config.imap):
            return
        try:
            roles, before = files.folders_in(maildir, config.folders), self._times.get(maildir, {})
            times = {name: self._watch(maildir, name, role, before.get(name)) for name, role in roles.items()}
            changed = [name for name in roles if times[name] != before.get(name)]
            if changed or len(times) != len(before):
                Scan(engine, self._addresses[maildir], maildir, self._check_in).run(roles, changed)
            self._times[maildir] = times
            self._complaints.pop(maildir, None)
            self._complaints.pop("store", None)
        except Stopped:
            raise
        except FileNotFoundError:  # a folder was renamed while we looked, which raises an event of its own
            pass
        except StoreUnavailable as fault:
            self._complain("store", str(fault))
            self._routine.append(maildir)
            self.has_begun.set()
            self._stopping.wait(_RETRY_SECONDS)
        except Exception as fault:
            self._complain(maildir, f"{maildir}: {log.cause(fault)}")

    def _watch(self, maildir: Path, name: str, role: Role, before: object) -> object:
        """Ask for a folder's events. Returns a value that is equal to the last only if the folder has not changed."""
        if role is Role.IGNORED:
            return role
        folder = f"{maildir}/{name}"
        times = _times_of(folder)
        if (role, times) != before:
            self._add_watch(maildir, folder, holds_mail=False)
            for subdirectory in files.SUBDIRECTORIES:
                self._add_watch(maildir, f"{folder}/{subdirectory}", holds_mail=True)
        is_settled = all(changed_at < time.time() - _CLOCK_GRAIN_SECONDS for changed_at in times)
        return (role, times) if is_settled else object()

    def _add_watch(self, maildir: Path, directory: str, holds_mail: bool) -> None:
        try:
            if self._inotify:
                self._watches[self._inotify.add_watch(directory, _EVENTS)] = maildir, holds_mail
        except OSError as fault:
            if fault.errno == errno.ENOSPC:
                self._complain("events", "some moves are seen only by rescans; raise fs.inotify.max_user_watches")

    def _check_in(self) -> None:
        if self._stop_at is not None and time.monotonic() > self._stop_at:
            raise Stopped

    def _complain(self, subject: object, cause: str) -> None:
        metrics.ERRORS.labels("maildir").inc()
        if self._complaints.get(subject) != cause:
            self._complaints[subject] = cause
            log.error("maildir", cause=cause)


def _times_of(folder: str) -> tuple[float, ...]:
    times = []
    for subdirectory in files.SUBDIRECTORIES:
        with suppress(FileNotFoundError):
            times.append(os.stat(f"{folder}/{subdirectory}").st_ctime)  # noqa: PTH116 - made for every folder of every user
    return tuple(times)
