"""Who would have been better on past data: the last backtest, and what to offer for the next."""

from collections.abc import Mapping

import numpy as np
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.charts import (
    BLUE,
    GREEN,
    PINK,
    axis,
    backtest_charts,
    banded,
    chart,
    line,
    readings_line,
    target_axis,
    time_axis,
)
from meltemi.jobs.queue import list_jobs
from meltemi.measurements.readings.store import target_extent
from meltemi.measurements.rivals.store import rival_spans
from meltemi.web import Document
from meltemi_models.basics.periods import DAY, YEAR
from meltemi_models.forecasts.forecast import min_history
from meltemi_models.site import Site

LISTED_BACKTESTS = 5
Span = tuple[int, int]


def backtest_view(connection: sa.Connection, asset: Asset, caller: Caller, now: int) -> Document:
    site, rivals = asset.site, rival_spans(connection, asset)
    jobs = list_jobs(connection, caller, limit=LISTED_BACKTESTS, offset=0, asset=asset.id, kind="backtest")
    view = {
        "rivals": rivals,
        "suggested": _suggested_test(site, target_extent(connection, asset, now), rivals),
        "jobs": jobs,
    }
    if not (result := next((job["result"] for job in jobs if job["result"]), None)):
        return view
    return view | {
        "result": result,
        "contests": [(rival, _contest(site, rival)) for rival in result.get("rivals", ())],
        "excerpt": _excerpt(site, result),
        "charts": backtest_charts(site, result["models"]),
    }


def _suggested_test(site: Site, extent: Span | None, rivals: Mapping[str, Span]) -> Document | None:
    """A backtest of what rivals forecast, or of the record's last quarter; if too short to train on, a replay."""
    if extent is None or extent[1] - extent[0] < 2 * site.step:
        return None
    (first, last), text = extent, site.clock.text
    length, end = last - first, site.grid.start(site.grid.number(last) + 1)
    if length < min_history(site) + max(3 * DAY, 2 * site.step):
        start = site.grid.start(site.grid.number(end - min(length // 2, max(DAY, site.step))))
        return {"replay": True, "start": text(start), "end": text(end)}
    trainable = first + min_history(site) + 2 * DAY
    start = max(end - min(length // 4, 90 * DAY if site.step < DAY else 5 * YEAR), trainable)
    if shared := [(since, until) for since, until in rivals.values() if since < end and until >= trainable + DAY]:
        end = min(end, max(until for _, until in shared) + max(DAY, site.step))
        start = max(min(since for since, _ in shared), trainable, end - (YEAR if site.step < DAY else 5 * YEAR))
    return {"replay": False, "start": text(start)[:10], "end": text(end)[:10]}


def _contest(site: Site, rival: Document) -> list[Document]:
    if not (days := rival["by_day"]):
        return []
    x = [day["day"] for day in days]
    ours, theirs = (np.array([day[name] for day in days], float) for name in ("our_mae", "mae"))
    traces = [line(x, ours, "Meltemi", line={"color": BLUE}), line(x, theirs, rival["name"], line={"color": PINK})]
    errors = axis(f"Mean error ({site.unit})", rangemode="tozero")
    return [chart("Each day's error: lower is better", traces, time_axis(site), errors, hovermode="x unified")]


def _excerpt(site: Site, result: Document) -> list[Document]:
    if not (excerpt := result.get("excerpt")):
        return []
    x = [text[:19] for text in excerpt["time"]]
    value, actual, *bands = (
        np.array(excerpt[name], float) for name in ("value", "actual", "p2_5", "p10", "p90", "p97_5")
    )
    traces = [*banded(x, value, np.column_stack(bands), "Meltemi"), readings_line(site, x, actual)]
    for colour, (name, values) in zip((PINK, GREEN), excerpt.get("rivals", {}).items(), strict=False):
        traces.append(line(x, np.array(values, float), name, line={"color": colour, "width": 1.5}))
    return [chart("The backtest's last forecasts", traces, time_axis(site), target_axis(site)) | {"wide": True}]
