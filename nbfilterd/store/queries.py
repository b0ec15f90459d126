"""Pieces of SQL that several tables need."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import Any

from sqlalchemy import Connection, Select, Table

from nbfilterd.common.batches import batches


def insert_into(connection: Connection, table: Table) -> Any:
    """An INSERT that has `on_conflict_do_update`, which SQLAlchemy keeps in each dialect."""
    return import_module(f"sqlalchemy.dialects.{connection.dialect.name}").insert(table)


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, object]]) -> None:
    """Insert the rows, or update those whose primary key is there already."""
    if not rows:
        return
    statement = insert_into(connection, table)
    updates = {name: statement.excluded[name] for name in rows[0] if name not in table.primary_key.columns}
    connection.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=updates), rows)


def rows_of_keys(
    connection: Connection, query: Select[*tuple[Any, ...]], table: Table, keys: Iterable[tuple[str, bytes]]
) -> Iterator[tuple[tuple[str, bytes], Sequence[Any]]]:
    """The rows about these pairs of user and identity, each with its pair. One query serves many users."""
    is_by_identity = table.primary_key.columns[0] is table.c.identity
    user = table.c.user + "" if is_by_identity else table.c.user  # the sum keeps SQLite off an index by user
    query = query.add_columns(table.c.user.label("key_user"), table.c.identity.label("key_identity"))
    for batch in map(set, batches(dict.fromkeys(keys), 100)):
        users, identities = map(set, zip(*batch, strict=True))
        for row in connection.execute(query.where(user.in_(users), table.c.identity.in_(identities))):
            if (key := (row[-2], row[-1])) in batch:
                yield key, row[:-2]
