"""The unit of each variable of pumping. What is stored so far has none, and takes the first that is stated."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "pumping_units",
        sa.Column("asset_key", ROW_ID, sa.ForeignKey("assets.key", ondelete="CASCADE"), primary_key=True),
        sa.Column("variable", sa.Text(), primary_key=True),
        sa.Column("unit", sa.Text(), nullable=False),
    )
