"""What a batch of a weather run covers can be told from an index. The worker describes the batches that exist."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("weather_runs", sa.Column("layout", sa.Text()))
    op.drop_index("ix_weather_runs_reach", "weather_runs")
    columns = ["asset_key", "last_time", "issued_at", "first_time", "digest", "layout"]
    op.create_index("ix_weather_runs_reach", "weather_runs", columns)
