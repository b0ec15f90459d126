"""One user's mailbox, from one look to the next. Each look is a login, and most end at a glance, without the store."""

from collections.abc import Callable

from nbfilterd.common.domain import Role
from nbfilterd.config.mailboxes import ImapAccount
from nbfilterd.doors.imap.client import ImapClient
from nbfilterd.doors.imap.connect import connected
from nbfilterd.doors.imap.faults import HungUp, Setbacks
from nbfilterd.doors.imap.observer import Observer
from nbfilterd.doors.imap.refiling import finish_refiling
from nbfilterd.engine.core import Engine

MAX_GLANCES = 9
"""In a row. Then comes a full look, for work that shows in no folder: a move cut short, a reload, an erased user."""


class WatchedMailbox:
    def __init__(
        self, account: ImapAccount, engine: Engine, check_in: Callable[[], None], should_stop: Callable[[], bool]
    ) -> None:
        self._account, self._engine, self._check_in, self._should_stop = account, engine, check_in, should_stop
        self._setbacks = Setbacks()
        self._folders: list[str] = []
        self._known: int | None = None  # the glance that came before the last full look
        self._glances = 0

    def look(self, may_put_off: bool) -> bool | None:
        """Whether anything had happened. None: day one was put off."""
        while True:
            try:
                with connected(self._account, self._setbacks) as client:
                    return self._look(client, may_put_off)
            except HungUp as fault:  # at a damaged message, a few more connections get past it
                if self._setbacks.pause_after(fault) or self._should_stop():
                    raise

    def _look(self, client: ImapClient, may_put_off: bool) -> bool | None:
        glance = self._glance(client)
        if glance is not None and glance == self._known and self._glances < MAX_GLANCES:
            self._glances += 1
            return False
        self._known, self._glances = None, 0
        observer = Observer(self._account, self._engine, client, self._check_in)
        self._folders = [name for name, folder in observer.layout.folders.items() if folder.role is not Role.IGNORED]
        # Until the model knows spam, it cannot tell which of the mail that others keep is not ham.
        if may_put_off and observer.progress.is_day_one and not observer.has_spam():
            return None
        observer.begin()
        finish_refiling(self._engine, self._account, client)
        was_busy = observer.catch_up(self._should_stop)
        self._known = glance
        return was_busy

    def _glance(self, client: ImapClient) -> int | None:
        """A number that changes with anything in the folders, or None where the server's numbers show no flags."""
        statuses = client.statuses(self._folders)
        if not (statuses and all(status.modseq for status in statuses.values())):
            return None
        return hash((*statuses.items(), *(name for _, _, name in client.ask(client.list_folders))))
