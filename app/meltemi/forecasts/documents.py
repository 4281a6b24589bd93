"""A forecast as the API shows it."""

from dataclasses import asdict
from threading import Lock

import numpy as np
import orjson
from cachetools import LRUCache, cached

from meltemi.assets.store import Asset
from meltemi.deployment import Deployment
from meltemi.forecasts.figures import Figures
from meltemi.forecasts.finding import Found
from meltemi.forecasts.presentation import Presentation
from meltemi.forecasts.records import IssuedForecast, rounded, significant
from meltemi.forecasts.serving import loaded
from meltemi.read_budget import make_room
from meltemi.web import Document, as_csv
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import date_of
from meltemi_models.forecasts.daily import daily_figures, energy_unit
from meltemi_models.forecasts.resampling import SPARSE

# A stored forecast never changes, so its answers are kept as bytes.
CACHED_BYTES = 8 * 2**20
# The memory that one interval takes on its way into an answer, and each further quantile or sample of it.
POINT_BYTES, VALUE_BYTES = 2000, 150


def document_of(
    asset: Asset, record: IssuedForecast, view: Presentation, unaltered: IssuedForecast | None = None
) -> Document:
    """With `unaltered`, the record is a scenario, and each point shows its change."""
    make_room(len(view.shown) * (POINT_BYTES + view.options.columns * VALUE_BYTES))
    figures, text = Figures(asset, record, view), asset.site.clock.text
    columns = figures.columns()
    if unaltered is not None:
        columns["change"] = figures.shown.value - Figures(asset, unaltered, view).shown.value
    document: Document = {
        "id": record.id,
        "asset": asset.id,
        "unit": view.conversion.unit,
        "resolution": str(view.shown.grid.step),
        "issued_at": text(record.issued_at),
        "source": "scenario" if unaltered else record.source,
        "model": record.model,
        "status": record.status,
        "notes": list(figures.own.notes),
        "reasons": [asdict(reason) for reason in figures.own.reasons],
    }
    if view.gate_at is not None:
        document["gate_at"] = text(view.gate_at)
    document |= {"start": text(view.shown.start), "end": text(view.shown.end)}
    points = _points(asset.site.clock.texts(view.shown.starts), columns)
    return document | {"days": _days(figures), "points": points} | figures.of_period()


def _points(times: list[str], columns: dict[str, Floats]) -> list[Document]:
    rows = zip(times, rounded(np.column_stack(list(columns.values()))), strict=True)
    points = [{"time": time, **dict(zip(columns, row, strict=True))} for time, row in rows]
    for name in columns.keys() & SPARSE:
        for point in points:
            if point[name] is None:
                del point[name]
    return points


def _days(figures: Figures) -> list[Document]:
    site = figures.asset.site
    unit, factor = figures.view.conversion.for_totals(site, energy_unit(site) or "")
    return [
        {
            "date": date_of(each.day).isoformat(),
            "energy": each.energy and significant(each.energy * factor),
            "energy_unit": each.energy_unit and unit,
            "peak": each.peak and rounded(np.array([each.peak]))[0],
            "peak_at": None if each.peak_at is None else site.clock.text(each.peak_at),
        }
        for each in daily_figures(site, figures.own, figures.shown)
    ]


def sample_names(count: int) -> list[str]:
    return [f"sample_{number}" for number in range(1, count + 1)]


def csv_of(document: Document) -> bytes:
    """A row for each point, with a column for each sample, and the forecast's status last."""
    points, samples = document["points"], document.get("samples", ())
    blank = dict.fromkeys(name for point in sorted(points, key=len, reverse=True) for name in point)
    names, status = sample_names(len(samples)), {"status": document["status"]}
    drawn = [dict(zip(names, row, strict=True)) for row in zip(*samples, strict=True)] or [{}] * len(points)
    return as_csv([blank | point | own | status for point, own in zip(points, drawn, strict=True)])


def encoded(document: Document, *, csv: bool) -> bytes:
    return csv_of(document) if csv else orjson.dumps(document)


def rendered(
    deployment: Deployment, asset: Asset, answer: Found | IssuedForecast, view: Presentation, *, csv: bool
) -> bytes:
    if isinstance(answer, Found):
        return _stored(deployment, asset, answer, view, csv)
    return encoded(document_of(asset, answer, view), csv=csv)


@cached(LRUCache(CACHED_BYTES, len), key=lambda _, __, found, *form: (found.id, found.adjustments, *form), lock=Lock())
def _stored(deployment: Deployment, asset: Asset, found: Found, view: Presentation, csv: bool) -> bytes:
    content = rendered(deployment, asset, loaded(deployment, asset, found), view, csv=csv)
    # A copy, since orjson's own bytes hold on to twice their length.
    return bytes(memoryview(content))
