"""Move mail that has been delivered, on request. A move teaches nothing, and reaches every copy of the message.

Anybody may ask: a request is a row in the store. A daemon that can reach the user's mailboxes carries it out, and
tries again until it succeeds, so every step here may be repeated.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple, Protocol

from sqlalchemy import Connection

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import DAY, NbfilterdError, Role, StoreUnavailable, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.whereabouts import Located, Trail, Whereabouts, note_unfound, trails
from nbfilterd.engine.placements.lease import Lease, LeaseLost
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.store import deliveries, lessons, move_requests, placements, reviews, stays
from nbfilterd.store.move_requests import MoveRequest
from nbfilterd.store.placements import Placement, Placer
from nbfilterd.store.stays import Mover, Stay

SEARCH_DEPTH = 2000
"""Where a message can be found only by reading, it is looked for among this many of the newest in each folder."""

UNSEARCHED = (Role.TRASH, Role.SENT, Role.IGNORED)

MOVES_AT_ONCE = 200
GIVE_UP_SECONDS = 7 * DAY
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 2, 300

_VERDICTS = {Role.SPAM: Verdict.SPAM, Role.UNSURE: Verdict.UNSURE, Role.ORDINARY: Verdict.HAM}


class MoveRefused(NbfilterdError):
    """The mailbox said no, so the copies are where they were."""


class Folder(NamedTuple):
    name: str  # as people read it
    role: Role


class Sought(NamedTuple):
    message_id: str
    last_seen: list[Stay]  # in this mailbox


class Mailbox(Protocol):
    """An open IMAP account or Maildir. Its faults come out of its `with` block as NbfilterdError."""

    @property
    def name(self) -> str: ...

    def find(self, sought: Mapping[bytes, Sought]) -> list[Located]:
        """Every live copy of these messages, in the folders that hold received mail."""

    def unread(self, roles: Container[Role], since: float, most: int) -> Iterator[bytes]:
        """The newest messages, so many in each such folder, that came since then and that nobody has touched."""

    def folder_for(self, verdict: Verdict) -> Folder:
        """Made, if it is missing."""

    def folder_named(self, name: str) -> Folder | None: ...

    def move(self, copies: Sequence[Located], target: Folder) -> list[Located]:
        """Returns them as they lie there."""


Opener = Callable[[], AbstractContextManager[Mailbox]]


def ask(
    connection: Connection,
    user: str,
    identities: Iterable[bytes],
    role: Role,
    mover: Mover,
    back_to: float | None = None,
) -> None:
    """To the spam, unsure or ham folder, by `role`. With `back_to`: out of it, to where each lay at that moment.

    As `Mover.FILTER`, only copies that are unread, unflagged and where the user has not put them are moved, and a
    person's request that is still open stands.
    """
    wanted, now = set(identities), time.time()
    if mover is Mover.FILTER:
        wanted -= {
            each.identity for each in move_requests.find(connection, user, wanted).values() if each.mover is not mover
        }
    move_requests.save(connection, user, (MoveRequest(each, role, back_to, mover, now, now) for each in wanted))


def due_users(engine: Engine) -> list[str]:
    with engine.store.reading() as connection:
        return move_requests.due_users(connection, time.time())


def carry_out(engine: Engine, user: str, mailboxes: Sequence[Opener]) -> None:
    """One batch of the user's requests. Raises LeaseLost if another process is at them."""
    lease = Lease(engine, f"moves/{user}")
    try:
        lease.take()
        with engine.store.reading() as connection:
            requests = move_requests.due(connection, user, time.time(), MOVES_AT_ONCE)
        faults = [
            fault for opener in mailboxes if requests and (fault := _attempt(engine, user, opener, requests, lease))
        ]
        if not faults:
            note_unfound(engine, user, [each.identity for each in requests])
        with engine.store.writing() as connection:
            if faults:
                move_requests.postpone(connection, user, [_postponed(each, faults[0]) for each in requests])
            else:
                move_requests.finish(connection, user, requests)
    finally:
        lease.release()


def look_for(engine: Engine, user: str, identities: list[bytes], mailboxes: Sequence[Opener]) -> None:
    """Only note where they are. If a mailbox cannot be read, what was known stays."""
    with suppress(NbfilterdError):
        for opener in mailboxes:
            with opener() as mailbox:
                _search(engine, user, mailbox, identities)
        if mailboxes:
            note_unfound(engine, user, identities)


def _search(
    engine: Engine, user: str, mailbox: Mailbox, identities: list[bytes]
) -> tuple[list[Located], dict[bytes, list[Stay]]]:
    whereabouts = Whereabouts(engine, user, mailbox.name)
    found = mailbox.find(_sought(engine, user, mailbox.name, identities))
    return found, whereabouts.note_search(identities, found)


def _attempt(engine: Engine, user: str, opener: Opener, requests: list[MoveRequest], lease: Lease) -> str:
    """The cause, if it failed."""
    try:
        with opener() as mailbox:
            _move(engine, user, mailbox, {each.identity: each for each in requests}, lease)
    except StoreUnavailable, LeaseLost:
        raise
    except Exception as fault:
        cause = str(fault) if isinstance(fault, NbfilterdError) else log.cause(fault)
        log.error("refiling-failed", user=user, messages=len(requests), cause=cause)
        metrics.ERRORS.labels("refiling").inc()
        return log.printable(cause)
    return ""


def _postponed(request: MoveRequest, cause: str) -> MoveRequest:
    """By a fifth of the trouble so far: soon after a short outage, and seldom in a long one."""
    now = time.time()
    pause = min(max(MIN_RETRY_SECONDS, (now - request.asked_at) / 5), MAX_RETRY_SECONDS)
    return request._replace(due_at=now + pause, cause=cause)


def _move(engine: Engine, user: str, mailbox: Mailbox, requests: Mapping[bytes, MoveRequest], lease: Lease) -> None:
    found, known = _search(engine, user, mailbox, list(requests))
    trail_at = {trail[-1].place: trail for some in known.values() for trail in trails(some) if not trail[-1].left_at}
    with engine.store.reading() as connection:
        placed = placements.find(connection, user, requests)
    ways: defaultdict[tuple[Folder, Mover], list[Located]] = defaultdict(list)
    for copy in found:
        request, last = requests[copy.seen.key.identity], placed.get(copy.seen.key)
        if request.mover is Mover.FILTER and _is_touched(copy, last, request):
            continue
        if target := _target(mailbox, request, copy, trail_at.get((mailbox.name, copy.folder, copy.spot), [])):
            ways[target, request.mover].append(copy)
    for (target, mover), copies in ways.items():
        lease.take()
        with engine.store.writing() as connection:  # first, so that no watcher takes the move for the user's
            placements.save(connection, user, {copy.seen.key: _placement(copy, target, mover) for copy in copies})
        try:
            arrived = mailbox.move(copies, target)
        except MoveRefused, PermissionError:
            with engine.store.writing() as connection:
                before = {c.seen.key: placed.get(c.seen.key, Placement(c.seen.role.broad)) for c in copies}
                placements.save(connection, user, before)
            raise
        Whereabouts(engine, user, mailbox.name).note_moves(copies, arrived, mover)
        log.info("moved", user=user, messages=len(copies), folder=target.name, by=mover)


def _sought(engine: Engine, user: str, mailbox: str, identities: list[bytes]) -> dict[bytes, Sought]:
    with engine.store.reading() as connection:
        known = stays.of_messages(connection, user, identities)
        ids = {each.identity: each.message_id for each in deliveries.of_messages(connection, user, identities)}
        older = lessons.find(connection, user, set(identities) - ids.keys()).values()
        packed = {lesson.identity: excerpt for lesson, excerpt in lessons.with_excerpts(connection, older)}
        packed |= {
            each.identity: each.excerpt for each in reviews.of_messages(connection, user, set(identities) - ids.keys())
        }
    ids |= {identity: Excerpt.unpack(excerpt).header("message-id") for identity, excerpt in packed.items()}
    present = {each: [s for s in known.get(each, []) if s.mailbox == mailbox and not s.left_at] for each in identities}
    return {each: Sought(ids.get(each, ""), present[each]) for each in identities}


def _is_touched(copy: Located, last: Placement | None, request: MoveRequest) -> bool:
    is_filed_away = request.back_to is None and copy.seen.role not in (Role.INBOX, Role.UNSURE)
    is_placed = last is not None and last.placer in (Placer.USER, Placer.HELD)
    return copy.seen.is_read or copy.seen.is_flagged or is_filed_away or is_placed


def _target(mailbox: Mailbox, request: MoveRequest, copy: Located, trail: Trail) -> Folder | None:
    if request.back_to is None:
        target = None if copy.seen.role.broad is request.role else mailbox.folder_for(_VERDICTS[request.role])
    elif copy.seen.role.broad is request.role and trail:
        origin = _origin(trail, request.back_to, request.role)
        target = mailbox.folder_named(origin.folder)
        if target is None and origin.role.broad in _VERDICTS:  # that folder has gone
            target = mailbox.folder_for(_VERDICTS[origin.role.broad])
    else:
        target = None
    return target if target and target.role.broad is not copy.seen.role.broad else None


def _origin(trail: Trail, moment: float, role: Role) -> Stay:
    """Where it lay at that moment or, if the user had just brought it to such a folder, before."""
    before = [stay for stay in trail if stay.seen_at < moment] or trail[:1]
    is_brought = len(before) > 1 and before[-1].mover is Mover.USER and before[-1].role.broad is role
    return before[-2] if is_brought else before[-1]


def _placement(copy: Located, target: Folder, mover: Mover) -> Placement:
    role, keywords = target.role.broad, copy.seen.keywords
    if mover is Mover.FILTER:
        return Placement(copy.seen.role.broad, Placer.FILTER, _VERDICTS.get(role), keywords, bound_for=role)
    return Placement(role, Placer.USER, keywords=keywords)
