"""A plainer name for what outdates a forecast. Whether an asset holds data is now looked up."""

from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for table in ("assets", "forecasts"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN basis TO input_revision")
    op.drop_column("assets", "holds_data")
