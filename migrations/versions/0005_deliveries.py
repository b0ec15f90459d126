"""Ended sign-ins, where mail went, moves to be made, what can be undone, and users' settings."""

from alembic import op
from sqlalchemy import Column, Double, Integer, LargeBinary, Text

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "revocations",
        Column("digest", LargeBinary, primary_key=True),
        Column("times", Integer, nullable=False),
        Column("until", Double),
    )
    op.create_table(
        "deliveries",
        Column("identity", LargeBinary, primary_key=True),
        Column("user", Text, primary_key=True),
        Column("seen_at", Double, primary_key=True),
        Column("fate", Text, nullable=False),
        Column("verdict", Text),
        Column("reason", Text),
        Column("score", Double),
        Column("folder", Text, nullable=False),
        Column("door", Text, nullable=False),
        Column("queue_id", Text, nullable=False),
        Column("message_id", Text, nullable=False),
        Column("sender", Text, nullable=False),
        Column("sender_name", Text, nullable=False),
        Column("envelope_sender", Text, nullable=False),
    )
    op.create_index("deliveries_by_time", "deliveries", ["seen_at"])
    op.create_table(
        "stays",
        Column("identity", LargeBinary, primary_key=True),
        Column("user", Text, primary_key=True),
        Column("seen_at", Double, primary_key=True),
        Column("spot", Text, primary_key=True),
        Column("mailbox", Text, nullable=False),
        Column("folder", Text, nullable=False),
        Column("role", Text, nullable=False),
        Column("delivery", LargeBinary, nullable=False),
        Column("mover", Text, nullable=False),
        Column("left_at", Double),
    )
    op.create_index("stays_by_folder", "stays", ["user", "left_at", "mailbox", "folder"])
    op.create_table(
        "move_requests",
        Column("user", Text, primary_key=True),
        Column("identity", LargeBinary, primary_key=True),
        Column("role", Text, nullable=False),
        Column("back_to", Double),
        Column("mover", Text, nullable=False),
        Column("asked_at", Double, nullable=False),
        Column("due_at", Double, nullable=False),
        Column("cause", Text, nullable=False),
    )
    op.create_table(
        "answered",
        Column("user", Text, primary_key=True),
        Column("identity", LargeBinary, primary_key=True),
        Column("verdict", Text, nullable=False),
        Column("seen_at", Double, nullable=False),
    )
    op.create_table(
        "undone",
        Column("user", Text, primary_key=True),
        Column("identity", LargeBinary, primary_key=True),
        Column("seen_at", Double, nullable=False),
        Column("label", Text, nullable=False),
        Column("origin", Text, nullable=False),
        Column("excerpt", LargeBinary, nullable=False),
    )
    op.create_table(
        "preferences",
        Column("name", Text, primary_key=True),
        Column("user", Text, primary_key=True),
        Column("value", Text, nullable=False),
    )
    op.drop_index("reviews_by_time")
    op.execute("UPDATE reviews SET searched = substr(searched, 1, 400) WHERE length(searched) > 400")
    by_time = ["seen_at", "verdict", "reason", "score", "user", "identity", "searched"]
    op.create_index("reviews_by_time", "reviews", by_time)
    op.create_index("reviews_by_verdict", "reviews", ["verdict", "seen_at", "user", "identity"])
    op.create_index("reviews_by_user", "reviews", ["user", "seen_at", "verdict", "reason", "score", "identity"])
