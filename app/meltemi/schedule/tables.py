import sqlalchemy as sa

from meltemi.database import asset_column, metadata

# The alerts whose beginning is in the log of events, and whose end is not.
raised_alerts = sa.Table(
    "raised_alerts",
    metadata,
    asset_column(primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("raised_at", sa.BigInteger, nullable=False),
)
