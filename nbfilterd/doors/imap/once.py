"""One pass over an account, for the `sort` command."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import FAILED, Envelope, Judgement, NbfilterdError, Reason
from nbfilterd.config.mailboxes import ImapAccount
from nbfilterd.doors.imap.client import ImapClient
from nbfilterd.doors.imap.connect import check_settings, connections
from nbfilterd.doors.imap.faults import Spot
from nbfilterd.doors.imap.filing import Judged
from nbfilterd.doors.imap.layout import INBOX, decoded
from nbfilterd.doors.imap.observer import MESSAGES_PER_STEP, Observer
from nbfilterd.doors.imap.refiling import finish_refiling
from nbfilterd.doors.imap.sorter import Sorter
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.record import Copy, copies_of, save_copies, summarise
from nbfilterd.engine.placements.lease import Lease
from nbfilterd.engine.reports.status import status as model_status
from nbfilterd.engine.upkeep.rehearsal import rehearsal
from nbfilterd.mail.reader import read_excerpt

Told = Callable[[int, bytes, Judgement, str], None]
"""Takes each judged message's UID, bytes and judgement, and the folder that it belongs in."""

PREVIEWED = 100
"""Where the first pass would sort nothing, its preview shows at most so many of the inbox's newest messages."""


class SortingPass:
    def __init__(self, engine: Engine, account: ImapAccount, tell: Told) -> None:
        self.engine, self._account, self._tell = engine, account, tell
        self._user = engine.config.users.name(account.name)
        self._lease: Lease | None = None
        self._sorter: Sorter
        self._copies: list[Copy] = []
        self._is_quiet_if_untrained = False
        check_settings(account)

    def judge(self, raw: bytes, spot: Spot) -> Judgement:
        try:
            judgement = self.engine.classify(raw, self._user)
        except NbfilterdError:
            raise
        except Exception:  # one message must not stop the rest
            judgement = FAILED
        if not (self._is_quiet_if_untrained and judgement.reason is Reason.UNTRAINED):
            self._tell(spot[2], raw, judgement, decoded(self._target(judgement)))
            if self._lease:
                self._record(raw, spot, judgement)
        return judgement

    def _record(self, raw: bytes, spot: Spot, judgement: Judgement) -> None:
        name, config = self._account.name, self.engine.config
        message = summarise(raw, read_excerpt(raw) if config.web and judgement is not FAILED else None, config)
        envelope = Envelope((name,), queue_id=f"{name}/{spot[2]}")
        self._copies += filter(None, copies_of(message, envelope, "imap", [judgement], config))
        if len(self._copies) >= MESSAGES_PER_STEP:
            self._save_copies()

    def _save_copies(self) -> None:
        if self._copies:
            save_copies(self.engine, self._copies)
            self._copies = []

    def check_in(self) -> None:
        if self._lease:
            self._lease.keep()

    def preview(self, existing: bool) -> bool:
        """Judge what `sort` would, and change nothing in the account or the store.

        True if `sort` would only take note of the inbox, whose newest mail has been judged all the same.
        """
        engine, is_sample = self.engine, False
        is_trained = model_status(engine, self._user).is_trained
        with nullcontext(engine) if is_trained else rehearsal(engine) as self.engine:
            for connection in connections(self._account):
                with connection as client:
                    self._sorter = Sorter(self._account, self, client)
                    is_sample |= not existing and not self._sorter.progress.cursors
                    if not is_trained:
                        Observer(self._account, self.engine, client, self.check_in).learn_from_folders()
                        self._sorter = Sorter(self._account, self, client)
                    for _ in self._judge_inbox(client, existing or is_sample, PREVIEWED if is_sample else None):
                        pass
        self.engine = engine
        return is_sample

    def sort(self, existing: bool) -> None:
        """Raises LeaseLost, having done nothing, if another process has the account."""
        self._lease = Lease(self.engine, self._account.name)
        self._lease.take()
        try:
            for connection in connections(self._account):
                with connection as client:
                    self._sort(client, existing)
        finally:
            self._lease.release()
            self._save_copies()

    def _sort(self, client: ImapClient, existing: bool) -> None:
        sorter = self._sorter = Sorter(self._account, self, client)
        sorter.begin()
        finish_refiling(self.engine, self._account, client)
        # Sorting comes before day one's lessons where it can, or they would take the spam that was read for ham.
        if existing and sorter.progress.is_day_one:
            self._is_quiet_if_untrained = True
            sorter.note_sent_mail()
            existing = not self._sort_existing(client)
            self._is_quiet_if_untrained = False
        sorter.catch_up()
        if existing:
            self._sort_existing(client)
            sorter.catch_up()
        if refusal := sorter.filer.refusal:
            raise NbfilterdError(f"IMAP account {self._account.name}: some mail stays in the inbox: {refusal}")

    def _sort_existing(self, client: ImapClient) -> bool:
        """False if the model is untrained."""
        for judged in self._judge_inbox(client, existing=True):
            if any(judgement.reason is Reason.UNTRAINED for _, judgement in judged):
                return False
            self._sorter.file([each for each in judged if self._target(each[1]) != INBOX])
        return True

    def _target(self, judgement: Judgement) -> str:
        is_moved = judgement.is_judged and self._sorter.filer.is_moved(judgement.verdict)
        return self._sorter.layout.target(judgement.verdict).name if is_moved else INBOX

    def _judge_inbox(self, client: ImapClient, existing: bool, most: int | None = None) -> Iterator[list[Judged]]:
        sorter, status = self._sorter, client.open(INBOX)
        cursors = sorter.progress.cursors
        if INBOX not in cursors or cursors[INBOX].validity != status.validity:
            sorter.follower.reshape()
            client.open(INBOX)
        cursor = cursors[INBOX]
        uids = client.find() if existing else sorter.follower.new_uids(INBOX, status)
        if existing and self._lease:  # what came later is new mail, which the sorter takes
            uids = [uid for uid in uids if uid < max(cursor.next_uid, cursor.listed_below)]
        for batch in batches(uids[-most:] if most else uids, MESSAGES_PER_STEP):
            if client.open(INBOX).validity != cursor.validity:
                return
            yield sorter.judge(sorter.tracker().unsorted(sorter.follower.sightings(INBOX, batch), existing=existing))
