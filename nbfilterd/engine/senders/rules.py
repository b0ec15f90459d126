"""Add, list and remove allow and block rules, for the commands, the page and its API. SHARED's are the site's."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from nbfilterd.common.domain import SHARED, NbfilterdError
from nbfilterd.engine.core import Engine
from nbfilterd.senders.listing import Action, parse_sender, warning
from nbfilterd.store import sender_rules
from nbfilterd.store.sender_rules import Rule

__all__ = [
    "Action",
    "Added",
    "Rule",
    "add_rules",
    "find_rules",
    "list_rules",
    "remove_rules",
    "restore_rules",
    "save_rules",
]

MAX_SITE_RULES = 1_000_000
MAX_USER_RULES = 100_000


class Added(NamedTuple):
    senders: list[str]  # in their plain form
    warnings: list[str]


def add_rules(engine: Engine, user: str, action: Action, senders: Iterable[str]) -> Added:
    """Takes senders as people type them. If one is malformed it raises NbfilterdError, and adds none."""
    return save_rules(engine, user, dict.fromkeys(map(parse_sender, senders), action))


def save_rules(engine: Engine, user: str, actions: Mapping[str, Action]) -> Added:
    """Takes plain senders. Each replaces any rule that the user had for it."""
    most = MAX_SITE_RULES if user == SHARED else MAX_USER_RULES
    with engine.store.writing() as connection:
        sender_rules.save(connection, user, actions)
        if sender_rules.count(connection, user) > most:
            raise NbfilterdError(f"{user or 'the site'} can have at most {most:,} sender rules; none was added")
    return Added(list(actions), [found for sender, action in actions.items() if (found := warning(sender, action))])


def remove_rules(engine: Engine, user: str, senders: Iterable[str]) -> list[str]:
    """Returns the plain senders. If one has no rule it raises NbfilterdError, and removes none."""
    wanted = list(dict.fromkeys(map(parse_sender, senders)))
    with engine.store.writing() as connection:
        if missing := set(wanted) - set(sender_rules.remove(connection, user, wanted)):
            raise NbfilterdError(f"{user or 'the site'} has no rule for {min(missing)}")
    return wanted


def find_rules(engine: Engine, user: str, senders: Collection[str]) -> dict[str, Action]:
    """The user's own rules for exactly these plain senders."""
    with engine.store.reading() as connection:
        found = sender_rules.RULES.read(connection, senders)
    return {sender: by_user[user] for sender, by_user in found.items() if user in by_user}


def restore_rules(engine: Engine, user: str, senders: Collection[str], former: Mapping[str, Action]) -> None:
    """Each plain sender gets their former rule back, or has none. One whose rule was removed meanwhile gets none."""
    with engine.store.writing() as connection:
        listed = sender_rules.remove(connection, user, senders)
        sender_rules.save(connection, user, {sender: former[sender] for sender in listed if sender in former})


def list_rules(engine: Engine, user: str, containing: str = "", most: int | None = None) -> list[Rule]:
    with engine.store.reading() as connection:
        return sender_rules.of_user(connection, user, containing.lower().replace("\0", ""), most)
