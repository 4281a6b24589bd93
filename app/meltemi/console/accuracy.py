"""How good an asset's forecasts were, and its backtests."""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from meltemi.access.keys import Caller
from meltemi.assets.store import Asset
from meltemi.charts import (
    backtest_charts,
    banded,
    chart,
    error_chart,
    readings_line,
    reliability_chart,
    target_axis,
    time_axis,
)
from meltemi.jobs.queue import list_jobs
from meltemi.measurements.readings.store import target_extent
from meltemi.metrics.scoring import ScoreQuery, Scoring, metrics_of
from meltemi.web import Document
from meltemi_models.basics.periods import DAY, YEAR
from meltemi_models.evaluation.breakdown import Grouping, breakdown
from meltemi_models.forecasts.forecast import min_history
from meltemi_models.scores import reliability
from meltemi_models.site import Site

LISTED_BACKTESTS = 5


def accuracy_view(connection: sa.Connection, asset: Asset, caller: Caller, question: ScoreQuery, now: int) -> Document:
    site, extent = asset.site, target_extent(connection, asset, now)
    if question.source == "replay" and extent and not question.end:
        # Replays are of the record, which may have ended long ago.
        question = replace(question, end=site.clock.text(extent[1] + 1))
    scoring = Scoring.of(connection, asset, question, now)
    outcomes, charts = scoring.by_gate(scoring.stored).known(), []
    if len(outcomes):
        groupings: list[Grouping] = ["day", "hour"] if site.step < DAY else ["day"]
        charts = [error_chart(site, by, {"served": breakdown(outcomes, site, by)}) for by in groupings]
        charts.append(error_chart(site, "lead", {"every issue": breakdown(scoring.every(), site, "lead")}))
        charts.append(reliability_chart({"served": reliability(outcomes)}))
    jobs = list_jobs(connection, caller, limit=LISTED_BACKTESTS, offset=0, asset=asset.id, kind="backtest")
    done = next((job["result"] for job in jobs if job["result"]), None)
    return {
        "scores": metrics_of(connection, asset, question, now=now)[0],
        "charts": charts,
        "jobs": jobs,
        "backtest": done,
        "backtest_charts": [*_excerpt(site, done), *backtest_charts(site, done["models"])] if done else [],
        "trial": _trial(site, extent),
    }


def _excerpt(site: Site, result: Document) -> list[Document]:
    if not (excerpt := result.get("excerpt")):
        return []
    x = [text[:19] for text in excerpt["time"]]
    value, actual, *bands = (
        np.array(excerpt[name], float) for name in ("value", "actual", "p2_5", "p10", "p90", "p97_5")
    )
    traces = [*banded(x, value, np.column_stack(bands), result["models"][0]["model"]), readings_line(site, x, actual)]
    return [chart("The backtest's last forecasts", traces, time_axis(site), target_axis(site)) | {"wide": True}]


def _trial(site: Site, extent: tuple[int, int] | None) -> Document | None:
    """What to offer: a backtest of the record's last quarter or, if it is too short to train on, a replay of half."""
    if extent is None or extent[1] - extent[0] < 2 * site.step:
        return None
    (first, last), text = extent, site.clock.text
    length, end = last - first, site.grid.start(site.grid.number(last) + 1)
    if length < min_history(site) + max(3 * DAY, 2 * site.step) or site.is_portfolio:
        start = site.grid.start(site.grid.number(end - min(length // 2, max(DAY, site.step))))
        return {"replay": True, "start": text(start), "end": text(end)}
    tested = min(length // 4, length - min_history(site) - 2 * DAY, 90 * DAY if site.step < DAY else 5 * YEAR)
    return {"replay": False, "start": text(end - tested)[:10], "end": text(end)[:10]}
