"""Lessons by sender. The rebuild that this release's tokenizer needs fills the table."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, Text

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "lesson_senders",
        Column("sender", BigInteger, primary_key=True, autoincrement=False),
        Column("user", Text, primary_key=True),
        Column("identity", LargeBinary, primary_key=True),
        Column("label", Text, nullable=False),
        Column("is_heard", Boolean, nullable=False),
        Column("learned_at", Double),
        sqlite_with_rowid=False,
    )
    op.create_index("lesson_senders_by_identity", "lesson_senders", ["identity"])
