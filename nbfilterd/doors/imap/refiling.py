"""An account as the engine's mover sees it: find messages, and move them. It takes the account's second connection."""

import re
import threading
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from itertools import groupby

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Role, Verdict
from nbfilterd.config.mailboxes import ImapAccount
from nbfilterd.doors.imap import mover
from nbfilterd.doors.imap.client import ImapClient
from nbfilterd.doors.imap.connect import clear_errors, connected
from nbfilterd.doors.imap.faults import Refused, Spot
from nbfilterd.doors.imap.follow import sighting
from nbfilterd.doors.imap.layout import Layout, decoded
from nbfilterd.doors.imap.progress import Move
from nbfilterd.doors.imap.spots import located, uids_at
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.moves import SEARCH_DEPTH, UNSEARCHED, Folder, MoveRefused, Sought
from nbfilterd.engine.deliveries.record import bare_id
from nbfilterd.engine.deliveries.whereabouts import Located
from nbfilterd.engine.placements.marks import Mark
from nbfilterd.engine.placements.rule import Event, Sighting

_IDS_PER_SEARCH = 20
_SEARCHABLE = re.compile(r"[\w.@$+=-]{8,}", re.ASCII)  # needs no quoting, and is too long to match much else

_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


class ImapMailbox:
    def __init__(self, engine: Engine, account: ImapAccount, client: ImapClient) -> None:
        self.name, self._client, self._mark = account.name, client, _mark(engine, account)
        self._layout = Layout(client, account.folders or engine.config.folders)

    def find(self, sought: Mapping[bytes, Sought]) -> list[Located]:
        """Where they were last seen, and by Message-ID. Only what neither shows is looked for by reading."""
        folders = [folder for folder in self._layout.folders.values() if folder.role not in UNSEARCHED]
        runs = (_SEARCHABLE.findall(bare_id(each.message_id)) for each in sought.values())
        ids = [max(found, key=len) for found in runs if found]
        last_seen = [stay for each in sought.values() for stay in each.last_seen]
        found: list[Located] = []
        for folder in folders:
            with suppress(Refused):  # deleted just now, or closed to us
                validity = self._client.open(folder.name).validity
                uids = uids_at(validity, (stay.spot for stay in last_seen if stay.folder == decoded(folder.name)))
                found += self._read(folder.name, sorted({*uids, *self._with_ids(ids)}), sought)
        missing = sought.keys() - {each.seen.key.identity for each in found}
        if missing := {each for each in missing if not (sought[each].last_seen and sought[each].message_id)}:
            for folder in folders:
                if folder.role in (Role.INBOX, Role.SPAM, Role.UNSURE) or folder == self._layout.target(Verdict.HAM):
                    self._client.open(folder.name)
                    found += self._read(folder.name, self._client.newest(SEARCH_DEPTH), missing)
        return found

    def unread(self, roles: Container[Role], since: float, most: int) -> Iterator[bytes]:
        for folder in (each for each in self._layout.folders.values() if each.role in roles):
            with suppress(Refused):
                self._client.open(folder.name)
                uids = self._client.find("UNSEEN", "UNDELETED", "SINCE", date.fromtimestamp(since))
                yield from (message.raw for message in self._client.messages(uids[-most:]) if not message.is_flagged)

    def folder_for(self, verdict: Verdict) -> Folder:
        folder = self._layout.provide(verdict)
        return Folder(decoded(folder.name), folder.role)

    def folder_named(self, name: str) -> Folder | None:
        folder = self._layout.find(name)
        return folder and Folder(decoded(folder.name), folder.role)

    def move(self, copies: Sequence[Located], target: Folder) -> list[Located]:
        name = next(name for name in self._layout.folders if decoded(name) == target.name)
        self._client.open(copies[0].seen.handle[0])  # as the status of the open folder may be old news
        status = self._client.status(name)
        verdict = {Role.SPAM: Verdict.SPAM, Role.UNSURE: Verdict.UNSURE}.get(target.role, Verdict.HAM)
        for _, group in groupby(sorted(copies, key=lambda copy: copy.folder), lambda copy: copy.folder):
            sightings: list[Sighting[Spot]] = [copy.seen for copy in group]
            moves = [
                Move(*seen.handle, seen.key, verdict, name, status.validity, status.next_uid) for seen in sightings
            ]
            self._mark.save(moves)
            try:
                mover.carry_out(self._client, moves)
            except Refused as refusal:
                _finish(self._mark, self._client, may_copy=False)
                raise MoveRefused(f"IMAP account {self.name}: {refusal}") from None
            self._mark.save([])
        self._client.open(name)
        return self._read(name, self._client.since(status.next_uid), {copy.seen.key.identity for copy in copies})

    def _with_ids(self, ids: list[str]) -> Iterator[int]:
        for batch in batches(ids, _IDS_PER_SEARCH):
            keys = [word for each in batch for word in ("HEADER", "Message-ID", each)]
            with suppress(Refused):
                yield from self._client.find(*["OR"] * (len(batch) - 1), *keys)

    def _read(self, name: str, uids: Sequence[int], wanted: Container[bytes]) -> list[Located]:
        """In the open folder."""
        role, validity = self._layout.folders[name].role, self._client.opened[1]
        live = (message for message in self._client.starts(uids[-SEARCH_DEPTH:]) if not message.is_deleted)
        seen = (sighting((name, validity, message.uid), role, Event.FOUND, message) for message in live)
        return [located(each) for each in seen if each.key.identity in wanted]


@contextmanager
def opened(engine: Engine, account: ImapAccount) -> Iterator[ImapMailbox]:
    with _locks[account.name], clear_errors(account), connected(account) as client:
        _finish(_mark(engine, account), client)
        yield ImapMailbox(engine, account, client)


def finish_refiling(engine: Engine, account: ImapAccount, client: ImapClient) -> None:
    """Complete a refiling that a crash or a lost link cut short."""
    lock = _locks[account.name]
    if lock.acquire(blocking=False):
        try:
            _finish(_mark(engine, account), client)
        finally:
            lock.release()


def _finish(mark: Mark[list[Move]], client: ImapClient, may_copy: bool = True) -> None:
    if moves := mark.load():
        with suppress(Refused):
            mover.resume(client, moves, lambda *_: may_copy)
        mark.save([])


def _mark(engine: Engine, account: ImapAccount) -> Mark[list[Move]]:
    return Mark(engine, engine.config.users.name(account.name), f"imap refiling {account.name.lower()}", list[Move])
