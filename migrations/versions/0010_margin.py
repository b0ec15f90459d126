"""An index of the shared lessons in the SVM's margin. Each new lesson needs the newest, and a grown model has few."""

from alembic import op
from sqlalchemy import text

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    where = text("shared_coefficient IS NOT NULL")
    op.create_index(
        "shared_margin_by_time", "lessons", ["in_shared", "learned_at"], sqlite_where=where, postgresql_where=where
    )
