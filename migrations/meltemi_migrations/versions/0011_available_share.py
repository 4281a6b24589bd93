"""The share of a plant that can run during an outage."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.add_column("availability", sa.Column("available", sa.Double()))
