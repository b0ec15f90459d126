"""A lesson stays its teacher's, and says which models it feeds. Every model remains the sum of the same lessons."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, false

revision = "0006"
down_revision = "0005"

# A trusted user's correction was two rows: their own, and a copy in the shared model that named them as its teacher.
_COPY = """FROM lessons AS copy WHERE copy."user" = '' AND copy.teacher = lessons."user"
    AND copy.identity = lessons.identity AND copy.label = lessons.label"""
_ORIGINAL = 'FROM lessons AS own WHERE own."user" = lessons.teacher AND own.identity = lessons.identity'


def upgrade() -> None:
    op.execute("ALTER TABLE lessons RENAME COLUMN coefficient TO own_coefficient")
    op.add_column("lessons", Column("shared_coefficient", BigInteger))
    for table in ("lessons", "replaced"):
        for flag in ("in_own", "in_shared", "is_trusted", "is_contrary"):
            op.add_column(table, Column(flag, Boolean, nullable=False, server_default=false()))
        op.add_column(table, Column("first_rank", Double))
        op.execute(
            f"""UPDATE {table} SET in_own = ("user" <> ''), in_shared = ("user" = ''), is_trusted = ("user" = '')"""
        )
    op.execute("UPDATE lessons SET shared_coefficient = own_coefficient, own_coefficient = NULL WHERE in_shared")
    op.execute(
        "UPDATE lessons SET in_shared = TRUE, is_trusted = TRUE, "
        f"shared_coefficient = (SELECT copy.shared_coefficient {_COPY}) WHERE EXISTS (SELECT 1 {_COPY})"
    )
    op.execute(f"DELETE FROM lessons WHERE EXISTS (SELECT 1 {_ORIGINAL} AND own.label = lessons.label)")
    op.execute(f'UPDATE lessons SET "user" = teacher WHERE teacher IS NOT NULL AND NOT EXISTS (SELECT 1 {_ORIGINAL})')
    op.execute("DELETE FROM replaced WHERE teacher IS NOT NULL")  # the teacher's own rows have the same history
    for table in ("lessons", "replaced"):
        op.execute(f"ALTER TABLE {table} DROP COLUMN teacher")
    op.create_index("lessons_by_message", "lessons", ["identity"])
    op.create_index(
        "shared_lessons_by_time", "lessons", ["in_shared", "learned_at", "label", "origin", "user", "first_rank"]
    )
