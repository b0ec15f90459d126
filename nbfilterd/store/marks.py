"""Marks: what a watcher must know again after a restart, and the state of each IMAP account."""

import time
from enum import StrEnum

from msgspec import MsgspecError, Struct, msgpack, structs
from sqlalchemy import Connection, select

from nbfilterd.common import log
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import leases, marks

_STATE = "imap state "


class Activity(StrEnum):
    WATCHING = "watching"
    UNREACHABLE = "unreachable"
    REFUSED = "login_refused"
    THROTTLED = "throttled"
    FAILING = "failing"
    STANDBY = "standby"  # another process has the account
    OPTED_OUT = "opted_out"
    STOPPED = "stopped"


class AccountState(Struct, frozen=True):
    account: str
    user: str
    activity: Activity
    since: float
    cause: str = ""


def load[T](connection: Connection, user: str, name: str, kind: type[T]) -> T | None:
    value = connection.execute(select(marks.c.value).where(marks.c.name == name, marks.c.user == user)).scalar()
    return None if value is None else _decoded(value, kind)


def _decoded[T](value: bytes, kind: type[T]) -> T | None:
    """A damaged mark counts as none: its watcher then begins again, as on its first day."""
    try:
        return msgpack.decode(value, type=kind)
    except MsgspecError as fault:
        log.warning("mark-dropped", kind=kind.__name__, cause=fault)
        return None


def save(connection: Connection, user: str, name: str, value: object) -> None:
    upsert(connection, marks, [{"name": name, "user": user, "value": msgpack.encode(value)}])


def account_lease(account: str) -> str:
    return f"imap {account.lower()}"


def lease_holder(connection: Connection, name: str) -> str | None:
    running = select(leases.c.holder).where(leases.c.name == name, leases.c.until >= time.time())
    return connection.execute(running).scalar()


def save_account_state(connection: Connection, state: AccountState) -> None:
    save(connection, state.user, _STATE + state.account.lower(), state)


def account_states(connection: Connection) -> list[AccountState]:
    """Every account that was ever served, by name. One that no process holds now is stopped, whatever it last said."""
    held = set(connection.execute(select(leases.c.name).where(leases.c.until >= time.time())).scalars())
    values = connection.execute(select(marks.c.value).where(marks.c.name.startswith(_STATE)).order_by(marks.c.name))
    return [
        state if account_lease(state.account) in held else structs.replace(state, activity=Activity.STOPPED)
        for state in filter(None, (_decoded(value, AccountState) for value in values.scalars()))
    ]
