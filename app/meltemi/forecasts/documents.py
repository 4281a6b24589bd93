"""A forecast as the API shows it."""

from dataclasses import dataclass
from threading import Lock

import numpy as np
import orjson
from cachetools import LRUCache, cached

from meltemi.allowance import make_room
from meltemi.assets.store import Asset
from meltemi.deployment import Deployment
from meltemi.forecasts import records
from meltemi.forecasts.records import Found, IssuedForecast, rounded
from meltemi.problems import Invalid
from meltemi.web import Document, as_csv
from meltemi_models.basics.periods import DAY, Grid, Period, date_of, step_of
from meltemi_models.forecasts.daily import daily_figures
from meltemi_models.forecasts.forecast import QUANTILES, Forecast
from meltemi_models.forecasts.limits import POTENTIAL
from meltemi_models.forecasts.resampling import resample
from meltemi_models.issuing import MAX_INTERVALS
from meltemi_models.site import Site

# A stored forecast never changes, so its answers are kept as bytes.
CACHED_BYTES = 8 * 2**20
# The memory that one interval takes on its way into an answer.
POINT_BYTES = 2000


@dataclass(frozen=True)
class Presentation:
    """The intervals to show, and the asset's own intervals that they are made from."""

    shown: Period
    own: Period
    gate_at: int | None = None
    csv: bool = False

    @staticmethod
    def of(asset: Asset, start: int, end: int, resolution: str | None, *, csv: bool) -> "Presentation":
        grid = asset.site.grid
        shown = _tiling(Grid(grid.clock, step_of(resolution)), start, end) if resolution else grid.covering(start, end)
        if len(shown) > MAX_INTERVALS:
            raise Invalid.field("end", f"the period is too long: an answer holds at most {MAX_INTERVALS:,} intervals")
        return Presentation(shown, grid.covering(shown.start, shown.end), csv=csv)

    @staticmethod
    def of_day(asset: Asset, day: int, resolution: str | None, *, csv: bool) -> "Presentation":
        site = asset.site
        shown = own = site.delivery_day(day)
        if resolution is not None and resolution != site.resolution:
            step = step_of(resolution)
            if step.length > max(DAY, site.step):
                raise Invalid.field("resolution", "is longer than the delivery day: ask /forecast for a longer period")
            # Steps are counted on the market's clock, so that they tile its day.
            shown = Grid(site.market.clock if site.step < DAY else site.clock, step).covering(*site.market.bounds(day))
            own = site.grid.covering(shown.start, shown.end)
        return Presentation(shown, own, asset.gate_of(day), csv)

    def part_of(self, site: Site, record: IssuedForecast) -> Forecast:
        return resample(record.forecast.during(self.own), self.shown, record.error_memory, summed=site.is_amount)


def _tiling(grid: Grid, start: int, end: int) -> Period:
    """Steps are counted from the start, if they then fill the period. Otherwise they are the calendar's."""
    moved = grid.starting_at(start).covering(start, end)
    if (moved.start, moved.end) == (start, end):
        return moved
    if grid.step.months > 1:
        raise Invalid.field("resolution", f"the period must start with a month, and hold whole steps of {grid.step}")
    return grid.covering(start, end)


def render(asset: Asset, record: IssuedForecast, view: Presentation, unaltered: IssuedForecast | None = None) -> bytes:
    """With `unaltered`, the record is a scenario, and each point shows its change."""
    make_room(len(view.shown) * POINT_BYTES)
    forecast, text = view.part_of(asset.site, record), asset.site.clock.text

    names, columns = (
        ["value", *QUANTILES, *forecast.extras],
        [forecast.value, forecast.quantiles, *forecast.extras.values()],
    )
    if unaltered is not None:
        names.append("change")
        columns.append(forecast.value - view.part_of(asset.site, unaltered).value)
    times = asset.site.clock.texts(view.shown.starts)
    rows = zip(times, rounded(np.column_stack(columns)), strict=True)
    points = [{"time": time, **dict(zip(names, row, strict=True))} for time, row in rows]
    if view.csv:
        return as_csv([point | {"status": record.status} for point in points])
    for point in points if POTENTIAL in names else ():
        if point[POTENTIAL] is None:
            del point[POTENTIAL]
    document: Document = {
        "id": record.id,
        "asset": asset.id,
        "unit": asset.site.unit,
        "resolution": str(view.shown.grid.step),
        "issued_at": text(record.issued_at),
        "source": "scenario" if unaltered else record.source,
        "model": record.model,
        "status": record.status,
        "notes": forecast.notes,
        "reasons": forecast.reasons,
    }
    if view.gate_at is not None:
        document["gate_at"] = text(view.gate_at)
    document |= {"start": text(view.shown.start), "end": text(view.shown.end)}
    return orjson.dumps(document | {"days": _days(asset, record.forecast.during(view.own), forecast), "points": points})


def _days(asset: Asset, own: Forecast, shown: Forecast) -> list[Document]:
    return [
        {
            "date": date_of(each.day).isoformat(),
            "energy": each.energy and float(f"{each.energy:.7g}"),
            "energy_unit": each.energy_unit,
            "peak": each.peak and rounded(np.array([each.peak]))[0],
            "peak_at": None if each.peak_at is None else asset.site.clock.text(each.peak_at),
        }
        for each in daily_figures(asset.site, own, shown)
    ]


def rendered(deployment: Deployment, asset: Asset, answer: Found | IssuedForecast, view: Presentation) -> bytes:
    return _stored(deployment, asset, answer.id, view) if isinstance(answer, Found) else render(asset, answer, view)


@cached(LRUCache(CACHED_BYTES, len), key=lambda _, __, forecast_id, view: (forecast_id, view), lock=Lock())
def _stored(deployment: Deployment, asset: Asset, forecast_id: str, view: Presentation) -> bytes:
    with deployment.database.read() as connection:
        # A copy, since orjson's own bytes hold on to twice their length.
        return bytes(memoryview(render(asset, records.load(connection, asset, forecast_id), view)))
