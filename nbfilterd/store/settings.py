"""Facts about the whole store, which every process follows."""

import msgspec
from sqlalchemy import Connection, bindparam, select

from nbfilterd.store.queries import insert_into, upsert
from nbfilterd.store.schema import settings
from nbfilterd.tokens.spec import TokenizerSpec

CLOCK = "clock"
TOKENIZER = "tokenizer"

_GET = select(settings.c.value).where(settings.c.name == bindparam("name"))


def get(connection: Connection, name: str) -> str | None:
    value: str | None = connection.execute(_GET, {"name": name}).scalar()
    return value


def put(connection: Connection, name: str, value: str) -> None:
    upsert(connection, settings, [{"name": name, "value": value}])


def put_if_absent(connection: Connection, name: str, value: str) -> None:
    connection.execute(insert_into(connection, settings).values(name=name, value=value).on_conflict_do_nothing())


def tokenizer_spec(value: str) -> TokenizerSpec | None:
    """None if it is another release's, ours or Python's. Raises MsgspecError if it is nobody's."""
    fields, ours = msgspec.json.decode(value, type=dict), TokenizerSpec()
    is_ours = (fields.get("version"), fields.get("unicode_version")) == (ours.version, ours.unicode_version)
    return msgspec.json.decode(value, type=TokenizerSpec) if is_ours else None
