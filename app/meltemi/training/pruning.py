"""Dropping the fitted bytes of old versions. Their records stay, and they are fitted again if they are asked for."""

import sqlalchemy as sa

from meltemi.assets.tables import assets
from meltemi.database import Database, among
from meltemi.training.tables import fitted, pins, versions
from meltemi_models.basics.periods import DAY

VERSIONS_KEPT, SECONDS_KEPT = 5, 7 * DAY


def drop_old_fits(database: Database, now: int) -> None:
    """Kept are those trained lately, each model's last few by number and by `as_of`, and the one that is pinned."""
    of_model = (versions.c.asset_key, versions.c.model)
    ranks = (
        sa.func.row_number().over(partition_by=of_model, order_by=(order.desc(), versions.c.key.desc())).label(name)
        for name, order in (("by_number", versions.c.number), ("by_as_of", versions.c.as_of))
    )
    fitted_at = sa.func.coalesce(versions.c.refitted_at, versions.c.trained_at).label("fitted_at")
    held = sa.select(versions.c.key, fitted_at, *ranks).join(fitted).subquery().c
    old = sa.select(held.key).where(held.by_number > VERSIONS_KEPT, held.by_as_of > VERSIONS_KEPT)
    with database.read() as connection:
        keys = connection.scalars(old.where(held.fitted_at < now - SECONDS_KEPT)).all()
    for first in range(0, len(keys), 20):
        with database.write() as connection:
            _drop_unless_pinned(connection, among(versions.c.key, keys[first : first + 20]))


def _drop_unless_pinned(connection: sa.Connection, chosen: sa.ColumnElement[bool]) -> None:
    # The lock keeps a pin from being made meanwhile.
    owners = sa.select(assets.c.key).where(assets.c.key.in_(sa.select(versions.c.asset_key).where(chosen)))
    connection.execute(owners.order_by(assets.c.key).with_for_update(key_share=True))
    in_force = pins.c.key.in_(sa.select(sa.func.max(pins.c.key)).group_by(pins.c.asset_key).correlate(None))
    same = (pins.c[name] == versions.c[name] for name in ("asset_key", "model", "number"))
    marking = versions.update().where(chosen, ~sa.exists().where(in_force, *same)).values(signature="")
    dropped = connection.scalars(marking.returning(versions.c.key)).all()
    connection.execute(fitted.delete().where(fitted.c.version_key.in_(dropped)))
