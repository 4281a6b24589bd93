"""Each asset's recent scores, and whether its errors have drifted. The worker keeps them for large fleets."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import sqlalchemy as sa

from meltemi.assets.store import Asset, asset_by_key, lock_assets, with_parts
from meltemi.assets.tables import assets
from meltemi.database import among, upsert
from meltemi.deployment import Deployment
from meltemi.measurements.actuals import history_around
from meltemi.measurements.readings.store import target_extent
from meltemi.metrics.scoring import ScoreQuery, metrics_of
from meltemi.metrics.tables import scorecards
from meltemi.problems import NotFound
from meltemi.web import Document
from meltemi_models.basics.arrays import known_length
from meltemi_models.basics.periods import DAY, HOUR, MINUTE
from meltemi_models.data.mistakes import wrong_units
from meltemi_models.kinds.defaults import is_used

MAX_SCORED_AT_ONCE = 10
# Errors have drifted if they are this many times those of validation, and the 80 % band holds less than this share.
# The second keeps a windy week, whose errors are large and were expected to be, from counting.
DRIFTED_RATIO, DRIFTED_COVERAGE = 2, 0.5
_cards = scorecards.c


def scorecard(connection: sa.Connection, asset: Asset, now: int) -> Document:
    """What `/metrics` says by default, with what alerts need. `drift` is recent MAE over validation's, if alarming."""
    if asset.site.is_station:
        return {}
    (card,), site = metrics_of(connection, asset, ScoreQuery(), now=now), asset.site
    expected, unit = (card["validation"] or {}).get("mae"), max(DAY, site.step)
    if card["n"] and expected:
        by_itself = ScoreQuery(start=site.clock.text(now - 7 * unit), typical_only=True, adjusted=False)
        (week,) = metrics_of(connection, asset, by_itself, now=now)
        card["drift"] = drift_of(week, expected) if week["n"] * site.step >= 3 * unit else None
    unfed = sum(target_extent(connection, part, now) is None for part, _ in asset.parts)
    return card | _recent_readings(connection, asset, now) | {"unfed_members": unfed}


def drift_of(recent: Document, expected_mae: float) -> float | None:
    """Bands are not judged in the dark, so a solar plant's polar night has no coverage, and no drift."""
    is_missed = recent["coverage80"] is not None and recent["coverage80"] < DRIFTED_COVERAGE
    return recent["mae"] / expected_mae if is_missed and recent["mae"] > DRIFTED_RATIO * expected_mae else None


def _recent_readings(connection: sa.Connection, asset: Asset, now: int) -> Document:
    """`last_usable` is when the last usable one ended, or a time by which it had; and the very last one's time."""
    if asset.parts or not (extent := target_extent(connection, asset, now)):
        return {}
    (first, last), site = extent, asset.site
    period = site.grid.covering(max(first, last - max(7 * DAY, 100 * site.step)), last + 1)
    history = history_around(connection, asset, period.start, period.end, now=now, wanted=partial(is_used, site))
    usable = known_length(history.measured(site.target, period))
    return {
        "last_usable": (int(period.edges[usable]), last),
        "recent_invalid_share": history.invalid_share(period),
        "mistakes": [f"{each.variable}: {each.message}" for each in wrong_units(history) if not each.in_forecasts],
    }


def scorecards_of(connection: sa.Connection, fleet: Sequence[Asset], now: int) -> dict[int, Document]:
    """By asset key. A few assets are scored on the spot."""
    if len(fleet) <= MAX_SCORED_AT_ONCE:
        whole = [with_parts(connection, asset) for asset in fleet]
        if sum(len(asset.parts) for asset in whole) <= 2 * MAX_SCORED_AT_ONCE:
            return {asset.key: scorecard(connection, asset, now) for asset in whole}
    query = sa.select(_cards.asset_key, _cards.scores).where(among(_cards.asset_key, [each.key for each in fleet]))
    return dict(connection.execute(query).all())


def drift_seen_at(connection: sa.Connection, asset: Asset) -> int | None:
    card = connection.execute(scorecards.select().filter_by(asset_key=asset.key)).first()
    return card.scored_at if card and card.scores.get("drift") else None


def refresh_scorecards(deployment: Deployment, now: int) -> None:
    """A few of the oldest. One rests a second for each asset in the fleet, which bounds the share of time it takes."""
    with deployment.database.read() as connection:
        rest = max(MINUTE, connection.scalar(sa.select(sa.func.count()).select_from(assets)) or 0)
        scored_at = sa.func.coalesce(_cards.scored_at, 0)
        changed = (_cards.revision != assets.c.revision) & (scored_at < now - rest)
        query = sa.select(assets.c.key).outerjoin(scorecards).where(changed | (scored_at < now - max(HOUR, rest)))
        keys = connection.scalars(query.order_by(scored_at).limit(MAX_SCORED_AT_ONCE)).all()
    for key in keys:
        with suppress(NotFound):
            with deployment.database.read() as connection:
                asset = asset_by_key(connection, key)
                card = {"asset_key": key, "scored_at": now, "revision": asset.revision}
                scores = scorecard(connection, asset, now)
            with deployment.database.write() as connection:
                lock_assets(connection, [asset])
                upsert(connection, scorecards, [card | {"scores": scores}])
