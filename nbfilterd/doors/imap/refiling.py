"""Move one message because the user asked us to, as from the review page. It takes an account's second connection."""

import threading
from contextlib import suppress

from nbfilterd.common.domain import Role, Verdict
from nbfilterd.config.mailboxes import ImapAccount
from nbfilterd.doors.imap import mover
from nbfilterd.doors.imap.client import Client, Refused
from nbfilterd.doors.imap.connect import clear_errors, connected
from nbfilterd.doors.imap.follow import Spot, sighting
from nbfilterd.doors.imap.layout import Folder, Layout
from nbfilterd.doors.imap.progress import Move
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.rule import Event, Sighting
from nbfilterd.engine.placements.tracker import SEARCH_DEPTH, placing_for_user, verdict_for
from nbfilterd.mail.identity import identity as identity_of
from nbfilterd.store import marks, placements

_locks: dict[str, threading.Lock] = {}


def refile(engine: Engine, account: ImapAccount, identity: bytes, role: Role) -> bool:
    """To the spam, unsure or ham folder, by `role`. False if it was not found. Teaches nothing."""
    user, verdict = engine.config.users.name(account.name), verdict_for(role)
    with _lock(account), clear_errors(account), connected(account) as client:
        _finish(engine, account, client)
        layout = Layout(client, account.folders or engine.config.folders)
        with engine.store.reading() as connection:
            likely = {placement.role for placement in placements.find(connection, user, [identity]).values()}
        seen = _locate(client, layout, identity, likely, role)
        if seen is None:
            return False
        target = layout.provide(verdict)
        if seen.role.broad is target.role.broad:
            with placing_for_user(engine, user, seen, seen.role.broad):
                return True
        status = client.status(target.name)
        move = Move(*seen.handle, seen.key, verdict, target.name, status.validity, status.next_uid)
        with placing_for_user(engine, user, seen, target.role.broad, failure=Refused):
            _note(engine, account, move)
            try:
                mover.carry_out(client, [move])
            except Refused:
                _finish(engine, account, client, may_copy=False)
                raise
        _note(engine, account, None)
        return True


def finish_refiling(engine: Engine, account: ImapAccount, client: Client) -> None:
    """Complete a refiling that a crash or a lost link cut short."""
    lock = _lock(account)
    if lock.acquire(blocking=False):
        try:
            _finish(engine, account, client)
        finally:
            lock.release()


def _locate(client: Client, layout: Layout, identity: bytes, likely: set[Role], role: Role) -> Sighting[Spot] | None:
    wanted = (Role.INBOX, Role.SPAM, Role.UNSURE)
    folders = [f for f in layout.folders.values() if f.role in wanted or f.name == layout.target(Verdict.HAM).name]

    def promise(folder: Folder) -> tuple[bool, bool]:
        return folder.role.broad not in likely, folder.role.broad is role

    for folder in sorted(folders, key=promise):
        validity = client.open(folder.name).validity
        for message in client.starts(client.newest(SEARCH_DEPTH)[::-1]):
            if not message.is_deleted and identity_of(message.raw) == identity:
                return sighting((folder.name, validity, message.uid), folder.role, Event.FOUND, message)
    return None


def _finish(engine: Engine, account: ImapAccount, client: Client, may_copy: bool = True) -> None:
    with engine.store.reading() as connection:
        moves = marks.load(connection, *_mark(engine, account), list[Move])
    if moves:
        with suppress(Refused):
            mover.resume(client, moves, lambda *_: may_copy)
        _note(engine, account, None)


def _note(engine: Engine, account: ImapAccount, move: Move | None) -> None:
    with engine.store.writing() as connection:
        marks.save(connection, *_mark(engine, account), [move] if move else [])


def _mark(engine: Engine, account: ImapAccount) -> tuple[str, str]:
    return engine.config.users.name(account.name), f"imap refiling {account.name.lower()}"


def _lock(account: ImapAccount) -> threading.Lock:
    return _locks.setdefault(account.name, threading.Lock())
