"""Rolling through history with the code that trains and serves live forecasts."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from operator import call

import numpy as np

from meltemi_models.basics.errors import BadRequestError, NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, EARLIEST, MONTH, Duration, Period
from meltemi_models.basics.reasons import Reason
from meltemi_models.data.corrections import Replaced, held_at
from meltemi_models.data.history import History
from meltemi_models.evaluation.champion import BASELINE, Losses, choose
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.forecasts.forecast import Method
from meltemi_models.issuing import check_period, issue
from meltemi_models.scores import Outcomes
from meltemi_models.site import Site
from meltemi_models.training import train

MAX_INTERVALS = 2_000_000
FOLDS_PER_TASK = 100
AUTOMATIC = "(automatic choice)"


@dataclass(frozen=True)
class Fold:
    """One forecast, by the version trained as of `trained_at`."""

    trained_at: int
    issued_at: int
    period: Period


@dataclass
class TrackRecord:
    """What one model did in some folds."""

    outcomes: list[Outcomes] = field(default_factory=list)
    fallbacks: int = 0
    training_seconds: list[float] = field(default_factory=list)
    forecast_seconds: list[float] = field(default_factory=list)

    def extend(self, other: "TrackRecord") -> None:
        self.outcomes += other.outcomes
        self.fallbacks += other.fallbacks
        self.training_seconds += other.training_seconds
        self.forecast_seconds += other.forecast_seconds


@dataclass(frozen=True)
class VersionRun:
    """The folds of one version: its record, the baseline's, and its validation if it could be trained."""

    model: TrackRecord
    baseline: TrackRecord
    losses: Losses | None


def usual_retraining(site: Site) -> Duration:
    return Duration(days=30) if site.step < DAY else Duration(months=12)


def rolling(
    site: Site,
    start: int,
    end: int,
    retrain_every: Duration | None,
    horizon: Duration | None = None,
    every: int | None = None,
) -> list[Fold]:
    """A forecast at the gate of every delivery day or, for a step of a day or more, as each period starts.

    Daily and weekly steps start a new period when the last has ended; longer ones at every step.
    With `every`, a period starts after each such number of intervals instead, and is forecast as it starts.
    """
    if horizon is not None and not 0 < horizon.length <= site.longest_horizon.length:
        raise BadRequestError("horizon", f"must be above zero and at most {site.longest_horizon}")
    whole = site.grid.covering(start, end)
    folds: list[Fold] = []
    trained_at, due, intervals = 0, EARLIEST, 0
    for issued_at, period in _stepping(site, whole, horizon, every) if every else _by_delivery(site, whole, horizon):
        if issued_at >= due:
            trained_at, due = issued_at, site.market.clock.after(issued_at, retrain_every) if retrain_every else end
        folds.append(
            Fold(trained_at, issued_at, period.between(max(period.first, whole.first), min(period.stop, whole.stop)))
        )
        if (intervals := intervals + len(period)) > MAX_INTERVALS:
            raise BadRequestError(
                "end", f"a backtest forecasts at most {MAX_INTERVALS:,} intervals: shorten the period or horizon"
            )
    for fold in folds[:1]:
        check_period(site, fold.issued_at, fold.period)
    return folds


def _by_delivery(site: Site, whole: Period, horizon: Duration | None) -> Iterator[tuple[int, Period]]:
    day = int(site.delivery_days_of(np.array([whole.start]))[0])
    while (period := usual_period(site, day)).start < whole.end:
        if horizon is not None:
            period = site.grid.covering(period.start, site.clock.after(period.start, horizon))
        yield site.market.gate_of(day) if site.step < DAY else period.start, period
        following = period.end if site.step < MONTH else site.grid.start(period.first + 1)
        day = day + 1 if site.step < DAY else int(site.delivery_days_of(np.array([following]))[0])


def _stepping(site: Site, whole: Period, horizon: Duration | None, every: int) -> Iterator[tuple[int, Period]]:
    for start in whole.starts[::every].tolist():
        yield start, site.grid.covering(start, site.clock.after(start, horizon or site.grid.step))


def backtest(
    history: History,
    methods: Mapping[str, Method],
    folds: Sequence[Fold],
    *,
    execute: Callable[[Callable[[], VersionRun]], VersionRun] | None = None,
    report: Callable[[float], None] = lambda _: None,
    cores: int = 1,
    corrections: Sequence[Replaced] = (),
) -> dict[str, TrackRecord]:
    """A record for each method and the baseline, and for automatic choice if that was not always the same method.

    `cores` tasks run at once, each in a process of joblib's, unless `execute` gives it one of its own.
    A forecast does not see the `corrections` that came after it; training and scores do.
    """
    from joblib import Parallel, delayed  # slow to import

    size = max(min(FOLDS_PER_TASK, -(-len(folds) // cores)), 1) if execute or cores > 1 else len(folds)
    versions = [list(group) for _, group in groupby(folds, lambda fold: fold.trained_at)]
    parts = [group[n : n + size] for group in versions for n in range(0, len(group), size)]
    tasks = [partial(run_version, history, method, part, corrections) for part in parts for method in methods.values()]
    records = {name: TrackRecord() for name in (*methods, BASELINE, AUTOMATIC)}
    champions: list[str] = []
    parallel = Parallel(cores, prefer="threads" if execute else "processes", return_as="generator", max_nbytes=None)
    finished = parallel(delayed(execute or call)(task) for task in tasks)
    for done, results in enumerate(zip(*[finished] * len(methods), strict=True), 1):
        runs = dict(zip(methods, results, strict=True))
        by_name = {BASELINE: results[0].baseline} | {name: run.model for name, run in runs.items()}
        validated = {name: run.losses for name, run in runs.items() if run.losses is not None}
        champions.append(choose(validated, champions[-1] if champions else None))
        for name, record in (*by_name.items(), (AUTOMATIC, by_name[champions[-1]])):
            records[name].extend(record)
        report(done / len(parts))
    if len(set(champions)) <= 1 and BASELINE not in champions:
        del records[AUTOMATIC]
    return records


def run_version(
    history: History, method: Method, folds: Sequence[Fold], corrections: Sequence[Replaced] = ()
) -> VersionRun:
    site, ours, plain = history.site, TrackRecord(), TrackRecord()
    started = time.process_time()
    try:
        trained = train(deepcopy(method), history.at(folds[0].trained_at))
        fitted, losses, excuse = trained.method, trained.validation.losses, None
        ours.training_seconds.append(time.process_time() - started)
    except NotEnoughHistoryError as error:
        fitted, losses, excuse = None, None, Reason("untrained", f"No model could be trained: {error}.")
    whole = folds[0].period.between(folds[0].period.first, folds[-1].period.stop)
    actual = history.measured(site.target, whole)
    for fold in folds:
        started = time.process_time()
        try:
            made = issue(fitted, held_at(history, fold.issued_at, corrections), fold.period, fallback=excuse)
        except NotEnoughHistoryError:
            continue
        ours.forecast_seconds.append(time.process_time() - started)
        ours.fallbacks += made.status == "fallback"
        for record, forecast in ((ours, made.forecast), (plain, made.baseline)):
            record.outcomes.append(
                Outcomes.of(forecast, fold.issued_at, actual[fold.period.rows_in(whole)], made.baseline.value)
            )
    return VersionRun(ours, plain, losses)
