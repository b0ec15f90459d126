"""The export format, described in docs/store.md: JSON Lines, with a header, the rows, and a count that ends them.

It leaves out the models, which are worked out again from the lessons, and the review page's secret and records.
"""

import base64
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import groupby
from typing import IO, Annotated, Any

import msgspec
from sqlalchemy import BigInteger, Connection, LargeBinary, MetaData, Table, select
from sqlalchemy.exc import IntegrityError

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Label, NbfilterdError, Origin, Role, Verdict
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.senders.listing import Action
from nbfilterd.store import migrate, reviews, schema, tables
from nbfilterd.store.placements import Placer
from nbfilterd.store.schema import changes, lesson_senders, settings
from nbfilterd.store.settings import CLOCK, TOKENIZER, tokenizer_spec

FORMAT, VERSION = "nbfilterd-export", 2

_REVISION_OF_VERSION_1 = "0003"
_ROWS_AT_ONCE = 200
_LAST_MOMENT = 1e11
_WORDS = {"label": Label, "origin": Origin, "action": Action, "placer": Placer, "verdict": Verdict} | dict.fromkeys(
    ("role", "former_role", "bound_for"), Role
)


def _tables(metadata: MetaData) -> dict[str, Table]:
    left_out = {*tables.PASSING, changes.name, lesson_senders.name, "alembic_version"}
    return {str(table.name): table for table in metadata.sorted_tables if table.name not in left_out}


def write(connection: Connection, file: IO[bytes]) -> int:
    """Returns the number of rows."""
    file.write(_line({"format": FORMAT, "version": VERSION, "revision": migrate.revisions()[-1]}))
    written = 0
    for name, table in _tables(schema.metadata).items():
        query = select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
        if table is settings:
            query = query.where(settings.c.name.not_in([reviews.SECRET, CLOCK]))
        for row in connection.execute(query).mappings():
            values = {str(column): value for column, value in row.items()}
            if values.get("excerpt"):
                values["excerpt"] = _unpacked(values["excerpt"])
            file.write(_line({"table": name, "row": values}))
            written += 1
    file.write(_line({"rows": written}))
    return written


def read(connection: Connection, lines: Iterable[bytes]) -> None:
    """Into an empty database, which ends in this release's format. Raises NbfilterdError unless the export is whole."""
    lines = iter(lines)
    with _on_line(1):
        revision = _revision(next(lines, b""))
    migrate.upgrade(connection, revision)
    (found := MetaData()).reflect(connection)
    for table, rows in groupby(_rows(_tables(found), lines), key=lambda found: found[0]):
        for batch in batches((row for _, row in rows), _ROWS_AT_ONCE):
            try:
                connection.execute(table.insert(), batch)
            except IntegrityError:
                raise NbfilterdError(f"the export has one row of {table.name} twice") from None
    migrate.upgrade(connection)


def _line(value: object) -> bytes:
    return msgspec.json.encode(value) + b"\n"  # which writes bytes in Base64


def _unpacked(packed: bytes) -> Excerpt:
    try:
        return Excerpt.unpack(packed)
    except ValueError:
        raise NbfilterdError("a stored lesson is damaged; `nbfilterd db rebuild` drops it") from None


def _rows(known: dict[str, Table], lines: Iterable[bytes]) -> Iterator[tuple[Table, dict[str, Any]]]:
    for seen, line in enumerate(lines):
        with _on_line(seen + 2):
            if "rows" in (record := msgspec.json.decode(line, type=dict[str, Any])):
                if record["rows"] != seen:
                    raise ValueError(f"it should have {record['rows']} rows, and has {seen}")
                return
            table = known[record["table"]]
            row = _checked(table, {each.name: _stored(each, record["row"][each.name]) for each in table.c})
        yield table, row
    raise NbfilterdError("the export is cut short: it has no last line with the number of rows")


@contextmanager
def _on_line(number: int) -> Iterator[None]:
    try:
        yield
    except KeyError as fault:
        raise NbfilterdError(f"line {number}: {fault} is missing or unknown") from None
    except (ValueError, TypeError, RecursionError) as fault:
        raise NbfilterdError(f"line {number}: {fault}") from None


def _revision(line: bytes) -> str:
    """The format of the store that was exported."""
    header = msgspec.json.decode(line) if line.startswith(b"{") else {}
    if header.get("format") != FORMAT:
        raise ValueError("not an export that `nbfilterd db export` wrote")
    if header["version"] <= 1:
        return _REVISION_OF_VERSION_1
    if header["version"] > VERSION or header["revision"] not in migrate.revisions():
        raise ValueError("the export is from a newer nbfilterd; upgrade this one")
    return str(header["revision"])


def _stored(column: Any, value: Any) -> object:
    if value is None and column.nullable:
        return None
    if column.name == "excerpt":
        return msgspec.convert(value, Excerpt).pack()
    if isinstance(column.type, LargeBinary):
        return base64.b64decode(value, validate=True)
    try:
        return msgspec.convert(value, _kind(column))
    except msgspec.ValidationError as fault:
        raise ValueError(f"{column.name}: {fault}") from None


@cache
def _kind(column: Any) -> Any:
    """What both databases can hold, and every reader can take."""
    if column.name in _WORDS:
        return _WORDS[column.name]
    if column.name.endswith("_at"):
        return Annotated[float, msgspec.Meta(ge=0, le=_LAST_MOMENT)]
    if column.type.python_type is int:
        bits = 63 if isinstance(column.type, BigInteger) and "coefficient" not in column.name else 31
        return Annotated[int, msgspec.Meta(ge=-(2**bits), le=2**bits - 1)]
    return (
        Annotated[str, msgspec.Meta(pattern=r"\A[^\0]*\Z")]
        if column.type.python_type is str
        else column.type.python_type
    )


def _checked(table: Table, row: dict[str, Any]) -> dict[str, Any]:
    """Some values have a format of their own."""
    try:
        if table.name == settings.name and row["name"] == TOKENIZER:
            tokenizer_spec(row["value"])
        elif table.name == schema.marks.name:
            msgspec.msgpack.decode(row["value"])
    except msgspec.MsgspecError as fault:
        raise ValueError(f"the value of {row['name']!r} is wrong: {fault}") from None
    return row
