"""Move one message because the user asked us to, as from the review page. It takes an account's second connection."""

import threading
from collections import defaultdict
from contextlib import suppress

from nbfilterd.common.domain import Role, Verdict
from nbfilterd.config.mailboxes import ImapAccount
from nbfilterd.doors.imap import mover
from nbfilterd.doors.imap.client import ImapClient
from nbfilterd.doors.imap.connect import clear_errors, connected
from nbfilterd.doors.imap.faults import Refused, Spot
from nbfilterd.doors.imap.follow import sighting
from nbfilterd.doors.imap.layout import Layout
from nbfilterd.doors.imap.progress import Move
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.marks import Mark
from nbfilterd.engine.placements.rule import Event, Sighting
from nbfilterd.engine.placements.tracker import SEARCH_DEPTH, last_roles, placing_for_user, verdict_for
from nbfilterd.mail.identity import identity as identity_of

_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def refile(engine: Engine, account: ImapAccount, identity: bytes, role: Role) -> bool:
    """To the spam, unsure or ham folder, by `role`. False if it was not found. Teaches nothing."""
    user, verdict, mark = engine.config.users.name(account.name), verdict_for(role), _mark(engine, account)
    with _locks[account.name], clear_errors(account), connected(account) as client:
        _finish(mark, client)
        layout = Layout(client, account.folders or engine.config.folders)
        seen = _locate(client, layout, identity, last_roles(engine, user, identity), role)
        if seen is None:
            return False
        target = layout.provide(verdict)
        if seen.role.broad is target.role.broad:
            with placing_for_user(engine, user, seen, seen.role.broad):
                return True
        status = client.status(target.name)
        move = Move(*seen.handle, seen.key, verdict, target.name, status.validity, status.next_uid)
        with placing_for_user(engine, user, seen, target.role.broad, failure=Refused):
            mark.save([move])
            try:
                mover.carry_out(client, [move])
            except Refused:
                _finish(mark, client, may_copy=False)
                raise
        mark.save([])
        return True


def finish_refiling(engine: Engine, account: ImapAccount, client: ImapClient) -> None:
    """Complete a refiling that a crash or a lost link cut short."""
    lock = _locks[account.name]
    if lock.acquire(blocking=False):
        try:
            _finish(_mark(engine, account), client)
        finally:
            lock.release()


def _locate(
    client: ImapClient, layout: Layout, identity: bytes, likely: set[Role], role: Role
) -> Sighting[Spot] | None:
    wanted = (Role.INBOX, Role.SPAM, Role.UNSURE)
    folders = [f for f in layout.folders.values() if f.role in wanted or f.name == layout.target(Verdict.HAM).name]
    for folder in sorted(folders, key=lambda f: (f.role.broad not in likely, f.role.broad is role)):
        validity = client.open(folder.name).validity
        for message in client.starts(client.newest(SEARCH_DEPTH)[::-1]):
            if not message.is_deleted and identity_of(message.raw) == identity:
                return sighting((folder.name, validity, message.uid), folder.role, Event.FOUND, message)
    return None


def _finish(mark: Mark[list[Move]], client: ImapClient, may_copy: bool = True) -> None:
    if moves := mark.load():
        with suppress(Refused):
            mover.resume(client, moves, lambda *_: may_copy)
        mark.save([])


def _mark(engine: Engine, account: ImapAccount) -> Mark[list[Move]]:
    return Mark(engine, engine.config.users.name(account.name), f"imap refiling {account.name.lower()}", list[Move])
