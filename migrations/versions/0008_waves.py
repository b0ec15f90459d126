"""Recent corrections as sketches, by which waves are found, and the copies that waves have pulled."""

from alembic import op
from sqlalchemy import Column, Double, LargeBinary, Text

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "reports",
        Column("identity", LargeBinary, primary_key=True),
        Column("user", Text, primary_key=True),
        Column("label", Text, nullable=False),
        Column("seen_at", Double, nullable=False),
        Column("sketch", LargeBinary, nullable=False),
        Column("wave", Text),
    )
    op.create_index("reports_by_time", "reports", ["seen_at", "wave"])
    op.create_table(
        "pulled",
        Column("identity", LargeBinary, primary_key=True),
        Column("user", Text, primary_key=True),
        Column("wave", Text, nullable=False),
        Column("seen_at", Double, nullable=False),
    )
