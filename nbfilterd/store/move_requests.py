"""Moves that were asked for and are not yet made. A message has at most one: the last word counts."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, or_, select, update

from nbfilterd.common.domain import DAY, SHARED, Role
from nbfilterd.store.queries import rows_of_keys, upsert
from nbfilterd.store.schema import move_requests
from nbfilterd.store.stays import Mover


class MoveRequest(NamedTuple):
    identity: bytes
    role: Role  # where it is to go; with `back_to`, where it is to be taken from
    back_to: float | None  # the moment at which it lay where it is to go
    mover: Mover
    asked_at: float
    due_at: float
    cause: str = ""  # of the last failure


_OF_USER = move_requests.c.user == bindparam("of_user")
_ALL = select(*[move_requests.c[name] for name in MoveRequest._fields])
_THIS_ONE = _OF_USER, move_requests.c.identity == bindparam("of"), move_requests.c.asked_at == bindparam("asked")


def save(connection: Connection, user: str, requests: Iterable[MoveRequest]) -> None:
    upsert(connection, move_requests, [{"user": user, **request._asdict()} for request in sorted(requests)])


def find(connection: Connection, user: str, identities: Iterable[bytes]) -> dict[bytes, MoveRequest]:
    return {key[1]: found for key, found in of_keys(connection, ((user, each) for each in identities)).items()}


def of_keys(connection: Connection, keys: Iterable[tuple[str, bytes]]) -> dict[tuple[str, bytes], MoveRequest]:
    return {key: _request(row) for key, row in rows_of_keys(connection, _ALL, move_requests, keys)}


def due_users(connection: Connection, now: float) -> list[str]:
    """Those with a move that has not failed yet come first."""
    query = select(move_requests.c.user).where(_is_due(now)).group_by(move_requests.c.user)
    return list(connection.execute(query.order_by(func.min(func.length(move_requests.c.cause)))).scalars())


def due(connection: Connection, user: str, now: float, most: int) -> list[MoveRequest]:
    query = _ALL.where(_OF_USER, _is_due(now)).order_by(move_requests.c.due_at).limit(most)
    return [_request(row) for row in connection.execute(query, {"of_user": user})]


def failing(connection: Connection, user: str) -> dict[str, tuple[int, str]]:
    """By user, how many moves have failed so far, and one cause. The shared model's name stands for everybody."""
    query = select(move_requests.c.user, func.count(), func.max(move_requests.c.cause))
    query = query.where(move_requests.c.cause != "").group_by(move_requests.c.user)
    rows = connection.execute(query if user == SHARED else query.where(move_requests.c.user == user))
    return {name: (count, cause) for name, count, cause in rows}


def finish(connection: Connection, user: str, requests: Sequence[MoveRequest]) -> None:
    """One that has been replaced meanwhile stays."""
    if requests:
        connection.execute(delete(move_requests).where(*_THIS_ONE), [_names(user, each) for each in requests])


def postpone(connection: Connection, user: str, requests: Sequence[MoveRequest]) -> None:
    if rows := [{**_names(user, each), "due_at": each.due_at, "cause": each.cause} for each in requests]:
        connection.execute(update(move_requests).where(*_THIS_ONE), rows)


def _is_due(now: float) -> ColumnElement[bool]:
    """No move is put off for a day, so a later one was dated by a clock that was ahead."""
    return or_(move_requests.c.due_at <= now, move_requests.c.due_at > now + DAY)


def _names(user: str, request: MoveRequest) -> dict[str, object]:
    return {"of_user": user, "of": request.identity, "asked": request.asked_at}


def _request(row: Sequence[Any]) -> MoveRequest:
    identity, role, back_to, mover, *rest = row
    return MoveRequest(identity, Role(role), back_to, Mover(mover), *rest)
