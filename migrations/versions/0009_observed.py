"""Which deliveries were only observed, and what the site's other filter said of them."""

from alembic import op
from sqlalchemy import Boolean, Column, Text, false

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("deliveries", Column("is_observed", Boolean, nullable=False, server_default=false()))
    op.add_column("deliveries", Column("other_verdict", Text))
