"""New forecasts keep their numbers as compressed bytes."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("forecasts", sa.Column("packed", sa.LargeBinary()))
