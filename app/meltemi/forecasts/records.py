"""A forecast with all that is told about it, and how it is stored. A stored forecast never changes."""

import uuid
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache
from itertools import accumulate
from typing import Any, Literal

import numpy as np
import orjson
import sqlalchemy as sa

from meltemi.assets.store import Asset, Weights
from meltemi.forecasts.numbers import BOUNDS, StoredNumbers, unpacked
from meltemi.forecasts.overlays import Overlay
from meltemi.forecasts.packing import pack
from meltemi.forecasts.provenance import Provenance
from meltemi.forecasts.tables import forecasts
from meltemi.problems import NotFound
from meltemi.web import Document
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import LATEST, Grid, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.forecasts.adjustments import adjusted
from meltemi_models.forecasts.dependence import Dependence
from meltemi_models.forecasts.forecast import UNADJUSTED, Forecast
from meltemi_models.forecasts.trajectories import Trajectories
from meltemi_models.issuing import Status

Source = Literal["live", "replay", "submitted"]
Occasion = Literal["routine", "asked", "named"]
_stored = forecasts.c
MEMBERS_ADJUSTED = Reason("adjusted", "The sum holds adjustments of its members.")


@dataclass(frozen=True)
class IssuedForecast:
    """`id` is None until it is stored."""

    id: str | None
    source: Source
    issued_at: int
    status: Status
    model: Document
    forecast: Forecast
    baseline: Floats
    dependence: Dependence
    outdated_at: int = LATEST
    rests_on: frozenset[str] = frozenset()
    """The ids of the members' forecasts in a portfolio's. They are not stored."""
    weights: Weights = ()
    """What a stored forecast of a portfolio added up, since its members can change."""
    adjustments: Overlay = ()
    """Those that lie over `forecast`, which is the model's. A portfolio's holds its members' adjustments already."""
    provenance: tuple[Provenance, ...] = ()
    """The asset's or, in a portfolio's, each member's."""

    def covers(self, period: Period) -> bool:
        return self.forecast.period.first <= period.first and period.stop <= self.forecast.period.stop

    def served(self, period: Period | None = None) -> Forecast:
        """With its adjustments: the whole, or some of its intervals."""
        forecast = self.forecast if period is None else self.forecast.during(period)
        if UNADJUSTED in forecast.extras and np.isfinite(forecast.extras[UNADJUSTED]).any():
            forecast = forecast.noting(MEMBERS_ADJUSTED)
        return adjusted(forecast, self.adjustments)

    def trajectories(self, asset: Asset) -> Trajectories:
        return Trajectories(asset.site, self.served(), self.dependence, self.issued_at, seed=asset.key)


def store(connection: sa.Connection, asset: Asset, record: IssuedForecast, occasion: Occasion) -> str:
    """`asset` must be locked, and have been read before the data that the forecast rests on."""
    forecast, forecast_id = record.forecast, record.id or uuid.uuid4().hex
    if forecast.bounds is not None:
        forecast = replace(forecast, extras={**forecast.extras, **dict(zip(BOUNDS, forecast.bounds.T, strict=True))})
    content = {"model": record.model, **record.dependence.stored()}
    content |= {"weights": asset.weights} if asset.parts else {}
    content |= {"provenance": list(map(astuple, record.provenance))} if record.provenance else {}
    content |= {"extras": list(forecast.extras)} if forecast.extras else {}
    connection.execute(
        forecasts.insert(),
        {
            "id": forecast_id,
            "asset_key": asset.key,
            "source": record.source,
            "occasion": occasion,
            "issued_at": record.issued_at,
            "start_time": forecast.period.start,
            "end_time": forecast.period.end,
            "grid": asset.grid,
            "input_revision": asset.input_revision,
            "outdated_at": record.outdated_at,
            "status": record.status,
            "model": record.model["name"],
            "reasons": forecast.reasons,
            "content": orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
            "packed": pack(forecast, record.baseline),
        },
    )
    return forecast_id


def reasons_in(stored: list[Document] | None) -> tuple[Reason, ...]:
    return tuple(Reason(**each) for each in stored or ())


def rounded(values: Floats) -> Any:
    """As lists of numbers with the seven or so digits that single precision holds."""
    return orjson.loads(orjson.dumps(np.ascontiguousarray(values, np.float32), option=orjson.OPT_SERIALIZE_NUMPY))


def significant(total: float) -> float:
    return float(f"{total:.7g}")


_BY_ID = forecasts.select().filter_by(id=sa.bindparam("id"), asset_key=sa.bindparam("asset"), grid=sa.bindparam("grid"))


def load(connection: sa.Connection, asset: Asset, forecast_id: str) -> IssuedForecast:
    row = connection.execute(_BY_ID, {"id": forecast_id, "asset": asset.key, "grid": asset.grid}).first()
    if row is None:
        raise NotFound(f"{asset.id} has no such forecast, or has it no more")
    return of_rows([(asset, row)])[0]


def of_rows(rows: Sequence[tuple[Asset, sa.Row[*tuple[Any, ...]]]]) -> list[IssuedForecast]:
    """Those that are stored alike are unpacked together."""
    covering = cache(Grid.covering)
    periods = [covering(asset.site.grid, row.start_time, row.end_time) for asset, row in rows]
    stored = {n: (orjson.loads(row.content), row.packed, len(periods[n])) for n, (_, row) in enumerate(rows)}
    made = {}
    for places, numbers in unpacked(stored):
        stops = accumulate(len(periods[n]) for n in places)
        for n, stop in zip(places, stops, strict=True):
            made[n] = _record(*rows[n], stored[n][0], periods[n], numbers[stop - len(periods[n]) : stop])
    return [made[n] for n in range(len(rows))]


def _record(
    asset: Asset, row: sa.Row[*tuple[Any, ...]], content: Document, period: Period, numbers: StoredNumbers
) -> IssuedForecast:
    reasons = (*reasons_in(row.reasons), *(Reason("uncoded", note) for note in content.get("notes", ())))
    extras = {name: values for name, values in numbers.extras.items() if name not in BOUNDS}
    bounds = numbers.bounds(asset.site, period.starts)
    return IssuedForecast(
        row.id,
        row.source,
        row.issued_at,
        row.status,
        content["model"],
        Forecast(period, numbers.value, numbers.quantiles, reasons, extras=extras, bounds=bounds),
        numbers.baseline,
        Dependence.read(content, asset.site),
        row.outdated_at,
        weights=numbers.weights,
        provenance=tuple(Provenance(*each) for each in content.get("provenance", ())),
    )
