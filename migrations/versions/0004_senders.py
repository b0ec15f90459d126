"""Allow and block rules, correspondents, and the log by which daemons follow such tables."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, LargeBinary, Text

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "correspondents",
        Column("digest", LargeBinary, primary_key=True),
        Column("user", Text, primary_key=True),
        Column("seen_at", Double, nullable=False),
    )
    op.create_table(
        "sender_rules",
        Column("sender", Text, primary_key=True),
        Column("user", Text, primary_key=True),
        Column("action", Text, nullable=False),
        Column("added_at", Double, nullable=False),
    )
    op.create_index("sender_rules_by_user", "sender_rules", ["user", "sender"])
    op.create_table(
        "lookup_changes",
        Column("number", BigInteger, primary_key=True, autoincrement=False),
        Column("stamp", BigInteger, nullable=False),
        Column("table_name", Text, nullable=False),
        Column("changed_keys", LargeBinary),
    )
