"""Allow and block rules. The site's are SHARED's."""

import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select

from nbfilterd.common.batches import batches
from nbfilterd.senders.listing import Action
from nbfilterd.store.lookups import LookupTable
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import sender_rules

RULES = LookupTable[str, Action](sender_rules, Action, ("action",))


class Rule(NamedTuple):
    sender: str
    user: str
    action: Action
    added_at: float


def save(connection: Connection, user: str, actions: Mapping[str, Action]) -> None:
    now = time.time()
    rows = [{"sender": sender, "user": user, "action": actions[sender], "added_at": now} for sender in sorted(actions)]
    upsert(connection, sender_rules, rows)
    RULES.announce(connection, actions)


def remove(connection: Connection, user: str, senders: Collection[str]) -> list[str]:
    """Returns those that had a rule."""
    of_user = delete(sender_rules).where(sender_rules.c.user == user).returning(sender_rules.c.sender)
    results = [connection.execute(of_user.where(sender_rules.c.sender.in_(some))).all() for some in batches(senders)]
    removed = [row.sender for rows in results for row in rows]
    RULES.announce(connection, removed)
    return removed


def of_user(connection: Connection, user: str, containing: str = "", most: int | None = None) -> list[Rule]:
    query = select(sender_rules).where(sender_rules.c.user == user).order_by(sender_rules.c.sender).limit(most)
    rows = connection.execute(query.where(sender_rules.c.sender.contains(containing, autoescape=True)))
    return [Rule(sender, user, Action(action), added_at) for sender, _, action, added_at in rows]


def count(connection: Connection, user: str) -> int:
    return connection.execute(select(func.count()).where(sender_rules.c.user == user)).scalar_one()
