"""The gates that an asset had before, by which its past days are scored."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("assets", sa.Column("former_gates", sa.Text(), nullable=False, server_default="[]"))
