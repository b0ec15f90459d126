"""Pieces of SQL that several tables need."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from sqlalchemy import Connection, Table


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
