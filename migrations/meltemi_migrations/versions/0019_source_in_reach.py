"""Weather sources are loaded apart, so the index that chooses batches also holds their source."""

from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.drop_index("ix_weather_runs_reach", "weather_runs")
    columns = ["asset_key", "last_time", "issued_at", "first_time", "digest", "layout", "source"]
    op.create_index("ix_weather_runs_reach", "weather_runs", columns)
