"""What a backtest found, as its job's result and the command line show it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from meltemi.web import Document
from meltemi_models.backtest import TrackRecord, served_by
from meltemi_models.basics.arrays import Floats
from meltemi_models.data.weather_runs import Runs
from meltemi_models.evaluation.breakdown import Grouping, breakdown
from meltemi_models.evaluation.rivals import Contest, Rival
from meltemi_models.forecasts.forecast import QUANTILES
from meltemi_models.scores import Outcomes, reliability, score
from meltemi_models.site import Site

GROUPINGS: tuple[Grouping, ...] = ("month", "hour", "lead")
EXCERPT_INTERVALS = 400
MEASURED_NOTE = "Measured weather stood in for forecasts, so these scores are better than live ones will be."


def summary(records: dict[str, TrackRecord], site: Site, weather: str, rivals: Mapping[str, Runs]) -> Document:
    """`rivals` in the answer are beside the model that would have served; each model has its own too."""
    served = served_by(records)
    # Every model has the same folds.
    answered = {name: Rival.at_issues(runs, site, records[served].outcomes) for name, runs in rivals.items()}
    models = [{"model": name} | _scores(record, site, answered) for name, record in records.items()]
    ours, contests = Outcomes.join(records[served].outcomes), []
    for name, rival in answered.items():
        contest = Contest(ours, rival, site)
        verdict = " ".join(
            [contest.verdict(name), *(_caveats(records[served], weather) if contest.figures["n"] else ())]
        )
        breakdowns = {"by_month": contest.by("month"), "by_day": contest.by("day")}
        contests.append({"name": name, "model": served} | contest.figures | {"verdict": verdict} | breakdowns)
    notes = [MEASURED_NOTE] if weather == "measured" else []
    return {"weather": weather, "notes": notes, "served": served, "models": models, "rivals": contests}


def _caveats(record: TrackRecord, weather: str) -> Iterator[str]:
    if weather == "measured":
        yield "Meltemi was given the weather that was measured, which no rival could know."
    if record.fallbacks:
        counted = f"{record.fallbacks:,} of Meltemi's {len(record.outcomes):,} forecasts"
        yield f"In {counted} the baseline stood in, as it does until there is enough history to learn from."


def _scores(record: TrackRecord, site: Site, rivals: Mapping[str, Rival]) -> Document:
    outcomes = Outcomes.join(record.outcomes)
    seconds = {"training_cpu_seconds": record.training_seconds, "forecast_cpu_seconds": record.forecast_seconds}
    return (
        {"forecasts": len(record.outcomes), "fallbacks": record.fallbacks}
        | score(outcomes, site)
        | {key: float(np.mean(values)) if values else None for key, values in seconds.items()}
        | {f"by_{by}": breakdown(outcomes, site, by) for by in GROUPINGS}
        | {"reliability": reliability(outcomes)}
        | {"rivals": [{"name": name} | Contest(outcomes, rival, site).figures for name, rival in rivals.items()]}
    )


def latest(forecasts: list[Outcomes], site: Site, rivals: Mapping[str, Runs]) -> tuple[Outcomes, dict[str, Floats]]:
    """Our last forecast of each interval, in order of time, and what each rival had said by then."""
    rows = Outcomes.join(forecasts)
    theirs = {name: replace(rows, value=Rival.at_issues(runs, site, forecasts).values) for name, runs in rivals.items()}
    return rows.latest(), {name: each.latest().value for name, each in theirs.items()}


def excerpt(records: dict[str, TrackRecord], site: Site, rivals: Mapping[str, Runs]) -> Document:
    """The last intervals of the model that would have served, and of each rival, as columns to be drawn."""
    served = served_by(records)
    rows, theirs = latest(records[served].outcomes, site, rivals)
    shown = np.arange(np.flatnonzero(np.isfinite(rows.actual))[-1] + 1)[-EXCERPT_INTERVALS:]
    bands = {QUANTILES[n]: rows.quantiles[:, n] for n in (0, 1, -2, -1)}
    columns = {"actual": rows.actual, "value": rows.value, **bands}
    return (
        {"model": served, "time": site.clock.texts(rows.times[shown])}
        | {name: np.array(each[shown], np.float32) for name, each in columns.items()}
        | {"rivals": {name: np.array(each[shown], np.float32) for name, each in theirs.items()}}
    )
