"""The events of forecasts: a day's first, and a material move. Both need the asset's lock."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import sqlalchemy as sa

from meltemi.assets.store import Asset
from meltemi.events.log import Actor, recent_data, record
from meltemi.forecasts import records
from meltemi.forecasts.delivery_days import day_in_view, today_and_tomorrow
from meltemi.forecasts.movement import Movement, movements_from, references
from meltemi.forecasts.overlays import overlay_of
from meltemi.forecasts.records import IssuedForecast, Occasion, significant
from meltemi_models.basics.periods import date_of
from meltemi_models.forecasts.daily import energy_unit, energy_within


def publish(connection: sa.Connection, asset: Asset, issued: IssuedForecast, occasion: Occasion, actor: Actor) -> str:
    """Stores a forecast that is to be served."""
    now, overlay = issued.issued_at, overlay_of(connection, asset, issued.forecast.period)
    issued = replace(issued, id=uuid.uuid4().hex, adjustments=overlay)
    _announce_first(connection, asset, issued, actor)
    held = [each for each in references(connection, [asset], now) if issued.covers(each.day.rest)]
    if material := [each for each in held if each.movement_to(issued).material]:
        after = [each.movement_to(issued) for each in material]
        _announce_moves(connection, movements_from(connection, material), after, actor, now)
    return records.store(connection, asset, issued, occasion)


@contextmanager
def watching_for_moves(connection: sa.Connection, asset: Asset, actor: Actor, now: int) -> Iterator[None]:
    """Around any other change of what is served."""
    held = references(connection, [asset], now)
    before = movements_from(connection, held)
    yield
    _announce_moves(connection, before, movements_from(connection, held), actor, now)


def _announce_first(connection: sa.Connection, asset: Asset, issued: IssuedForecast, actor: Actor) -> None:
    site, now = asset.site, issued.issued_at
    told = {each["date"] for each in recent_data(connection, "forecast.ready", asset, count=3)}
    for day in range(today_and_tomorrow(asset, now)[1].number, day_in_view(asset, now) + 1):
        date = date_of(day).isoformat()
        if date not in told and issued.covers(period := site.delivery_day(day)):
            unit, energy = energy_unit(site), energy_within(site, day, period, issued.served(period).value)
            facts = {"forecast_id": issued.id, "date": date, "status": issued.status}
            totals = {"energy": significant(energy) if unit else None, "energy_unit": unit}
            record(connection, "forecast.ready", facts | totals, asset=asset, actor=actor, now=now)


def _announce_moves(
    connection: sa.Connection, before: Sequence[Movement], after: Sequence[Movement], actor: Actor, now: int
) -> None:
    """A day that had moved already is told of only if it moves as much again."""
    known = {each.day: each.current for each in before if each.material}
    for moved in after:
        if moved.material and (moved.day not in known or moved.differs_from(known[moved.day])):
            record(connection, "forecast.changed", _facts(moved), asset=moved.asset, actor=actor, now=now)


def _facts(moved: Movement) -> dict[str, object]:
    unit = energy_unit(moved.asset.site)
    return {
        "forecast_id": moved.forecast_id,
        "date": date_of(moved.day).isoformat(),
        "against": moved.against,
        "share": moved.share and round(moved.share, 4),
        "energy": significant(moved.energy) if unit else None,
        "reference_energy": significant(moved.reference_energy) if unit else None,
        "energy_unit": unit,
    }
