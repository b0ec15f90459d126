"""How the rules read the lookup tables: from the store for a few messages, and from memory for many.

To add a table, declare a `LookupTable` beside its queries in store/, announce each write, and list it in TABLES.
"""

from collections.abc import Collection, Mapping
from typing import Any, Protocol, Self

from nbfilterd.store import Store, lookups, preferences, reputation, sender_rules, sent, waves
from nbfilterd.store.changes import Position
from nbfilterd.store.lookups import LookupTable

TABLES: tuple[LookupTable[Any, Any], ...] = (
    sender_rules.RULES,
    reputation.REPUTATION,
    lookups.MODEL_ENDS,
    sent.MESSAGE_IDS,
    sent.CORRESPONDENTS,
    preferences.PREFERENCES,
    waves.IN_WAVES,
)


class Lookups(Protocol):
    def find[K, V](self, table: LookupTable[K, V], keys: Collection[K]) -> Mapping[K, Mapping[str, V]]:
        """For each of the keys that has rows, the values by user."""

    def whole[K, V](self, table: LookupTable[K, V]) -> Mapping[K, Mapping[str, V]]:
        """For small tables. From memory it is the same object until the table changes."""


class StoredLookups:
    def __init__(self, store: Store) -> None:
        self._store = store

    def find[K, V](self, table: LookupTable[K, V], keys: Collection[K]) -> Mapping[K, Mapping[str, V]]:
        if not keys:
            return {}
        with self._store.reading() as connection:
            return table.read(connection, keys)

    def whole[K, V](self, table: LookupTable[K, V]) -> Mapping[K, Mapping[str, V]]:
        with self._store.reading() as connection:
            return table.read(connection)


class LoadedLookups:
    """Empty at first. One thread may call `catch_up` while others read; reading never touches the store."""

    def __init__(self) -> None:
        self._position: Position | None = None
        self._rows: dict[LookupTable[Any, Any], dict[Any, Mapping[str, Any]]] = {table: {} for table in TABLES}
        self._copies: dict[LookupTable[Any, Any], dict[Any, Mapping[str, Any]]] = {}

    def find[K, V](self, table: LookupTable[K, V], keys: Collection[K]) -> Mapping[K, Mapping[str, V]]:
        rows = self._rows[table]
        return {key: values for key in keys if (values := rows.get(key))}

    def whole[K, V](self, table: LookupTable[K, V]) -> Mapping[K, Mapping[str, V]]:
        copies = self._copies
        if table not in copies:
            copies[table] = self._rows[table].copy()
        return copies[table]

    def put[K, V](self, table: LookupTable[K, V], key: K, values: Mapping[str, V]) -> None:
        """In memory only."""
        if values:
            self._rows[table][key] = values
        else:
            self._rows[table].pop(key, None)
        self._drop_copy(table)

    def model_end(self, user: str) -> int | None:
        """The last stamp of the user's own model; None if they have none."""
        return self._rows[lookups.MODEL_ENDS].get(user, {}).get(user)

    def catch_up(self, store: Store) -> Self:
        """With every change that has been committed. If the store is away, what is loaded stays."""
        with store.reading() as connection:
            position = lookups.last_position(connection)
            changed = {} if position == self._position else lookups.changed_since(connection, self._position)
            for table in TABLES:
                if (keys := changed.get(table.table.name, set())) is None:
                    self._rows[table] = dict(table.read(connection))
                    self._drop_copy(table)
                elif keys:
                    found = table.read(connection, keys)
                    for key in keys:
                        self.put(table, key, found.get(key, {}))
        self._position = position
        return self

    def _drop_copy(self, table: LookupTable[Any, Any]) -> None:
        # In a new dict, so that a copy that a reader is making just now is dropped too.
        self._copies = {other: copy for other, copy in self._copies.copy().items() if other is not table}
