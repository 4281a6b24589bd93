"""Rolling through history with the code that trains and serves live forecasts."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import numpy as np

from meltemi_models.champion import BASELINE, Losses, choose
from meltemi_models.errors import BadRequestError, NotEnoughHistoryError
from meltemi_models.forecast import Method
from meltemi_models.history import History
from meltemi_models.issuing import check_period, issue
from meltemi_models.periods import DAY, EARLIEST, MONTH, Duration, Period
from meltemi_models.reasons import Reason
from meltemi_models.scores import Outcomes
from meltemi_models.site import Site
from meltemi_models.training import train
from meltemi_models.validation import usual_period
from meltemi_models.weather import Runs

MOST_INTERVALS = 2_000_000
TRIALS_PER_TASK = 100
AUTOMATIC = "(automatic choice)"


@dataclass(frozen=True)
class Trial:
    """One forecast, by the version trained as of `trained_at`."""

    trained_at: int
    issued_at: int
    period: Period


@dataclass
class Record:
    """What one model did in some trials."""

    outcomes: list[Outcomes] = field(default_factory=list)
    fallbacks: int = 0
    training_seconds: list[float] = field(default_factory=list)
    forecast_seconds: list[float] = field(default_factory=list)

    def extend(self, other: "Record") -> None:
        self.outcomes += other.outcomes
        self.fallbacks += other.fallbacks
        self.training_seconds += other.training_seconds
        self.forecast_seconds += other.forecast_seconds


@dataclass(frozen=True)
class Stretch:
    """The trials of one version: its record, the baseline's, and its validation if it could be trained."""

    model: Record
    baseline: Record
    losses: Losses | None


def rolling(
    site: Site, start: int, end: int, retrain_every: Duration | None, horizon: Duration | None = None
) -> list[Trial]:
    """A forecast at the gate of every delivery day or, for a step of a day or more, as each period starts.

    Daily and weekly steps start a new period when the last has ended; longer ones at every step.
    """
    if horizon is not None and not 0 < horizon.length <= site.longest_horizon.length:
        raise BadRequestError("horizon", f"must be above zero and at most {site.longest_horizon}")
    whole = site.grid.covering(start, end)
    trials: list[Trial] = []
    day, trained_at, due, intervals = int(site.delivery_days_of(np.array([whole.start]))[0]), 0, EARLIEST, 0
    while (period := usual_period(site, day)).start < end:
        if horizon is not None:
            period = site.grid.covering(period.start, site.clock.after(period.start, horizon))
        issued_at = site.market.gate_of(day) if site.step < DAY else period.start
        if issued_at >= due:
            trained_at, due = issued_at, site.market.clock.after(issued_at, retrain_every) if retrain_every else end
        trials.append(
            Trial(trained_at, issued_at, period.between(max(period.first, whole.first), min(period.stop, whole.stop)))
        )
        if (intervals := intervals + len(period)) > MOST_INTERVALS:
            raise BadRequestError(
                "end", f"a backtest forecasts at most {MOST_INTERVALS:,} intervals: shorten the period or horizon"
            )
        following = period.end if site.step < MONTH else site.grid.start(period.first + 1)
        day = day + 1 if site.step < DAY else int(site.delivery_days_of(np.array([following]))[0])
    for trial in trials[:1]:
        check_period(site, trial.issued_at, trial.period)
    return trials


def with_measured_weather(history: History) -> History:
    """Measured inputs stand in for forecasts, as if they had always been known. Scores on this flatter a model."""
    runs = Runs()
    for name, series in history.readings.items():
        if history.site.is_input(name):
            runs = runs.plus(np.full(len(series), EARLIEST), series.times, {name: series.values})
    return replace(history, runs=runs)


def backtest(
    history: History,
    methods: Mapping[str, Method],
    trials: Sequence[Trial],
    *,
    execute: Callable[[Callable[[], Stretch]], Stretch] | None = None,
    report: Callable[[float], None] = lambda _: None,
    cores: int = os.cpu_count() or 1,
) -> dict[str, Record]:
    """A record for each method and the baseline, and for automatic choice if that was not always the same method.

    `execute` runs a task in another process; `cores` of them run at once. Without it, all run in this one.
    """
    size = max(min(TRIALS_PER_TASK, -(-len(trials) // cores)), 1) if execute else len(trials)
    versions = [list(group) for _, group in groupby(trials, lambda trial: trial.trained_at)]
    parts = [group[n : n + size] for group in versions for n in range(0, len(group), size)]
    tasks = [partial(run_stretch, history, method, part) for part in parts for method in methods.values()]
    records = {name: Record() for name in (*methods, BASELINE, AUTOMATIC)}
    champions: list[str] = []
    pool = ThreadPoolExecutor(cores if execute else 1)
    try:
        results = pool.map(execute or (lambda task: task()), tasks)
        for done in range(1, len(parts) + 1):
            stretches = {name: next(results) for name in methods}
            by_name = {BASELINE: next(iter(stretches.values())).baseline} | {
                name: s.model for name, s in stretches.items()
            }
            validated = {name: each.losses for name, each in stretches.items() if each.losses is not None}
            champions.append(choose(validated, champions[-1] if champions else None))
            for name, record in (*by_name.items(), (AUTOMATIC, by_name[champions[-1]])):
                records[name].extend(record)
            report(done / len(parts))
    finally:
        pool.shutdown(cancel_futures=True)
    if len(set(champions)) <= 1 and BASELINE not in champions:
        del records[AUTOMATIC]
    return records


def run_stretch(history: History, method: Method, trials: Sequence[Trial]) -> Stretch:
    site, ours, plain = history.site, Record(), Record()
    started = time.process_time()
    try:
        trained = train(deepcopy(method), history.at(trials[0].trained_at))
        fitted, losses, excuse = trained.method, trained.validation.losses, None
        ours.training_seconds.append(time.process_time() - started)
    except NotEnoughHistoryError as error:
        fitted, losses, excuse = None, None, Reason("untrained", f"No model could be trained: {error}.")
    whole = trials[0].period.between(trials[0].period.first, trials[-1].period.stop)
    actual = history.measured(site.target, whole)
    for trial in trials:
        started = time.process_time()
        try:
            made = issue(fitted, history.at(trial.issued_at), trial.period, fallback=excuse)
        except NotEnoughHistoryError:
            continue
        ours.forecast_seconds.append(time.process_time() - started)
        ours.fallbacks += made.status == "fallback"
        for record, forecast in ((ours, made.forecast), (plain, made.baseline)):
            record.outcomes.append(
                Outcomes.of(forecast, trial.issued_at, actual[trial.period.rows_in(whole)], made.baseline.value)
            )
    return Stretch(ours, plain, losses)
