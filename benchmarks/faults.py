"""How often a forecast is `ok` and wrong, when faults and real changes are put into real data.

A day is silently wrong if its status is `ok` and its MAE is over three times the 95th percentile of the set's clean
days. Each event has a random size and start, and is followed for two weeks, with a retraining after one. A day whose
gate had seen nothing of the event is left out. For steps of a day or more, a "day" is that day's usual forecast.

Usage: python benchmarks/faults.py [--events N] FOLDER...
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from common import datasets, days_tested, folder, heading, show  # isort: skip (it sets the thread count first)

import numpy as np

from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY
from meltemi_models.catalog import make_method
from meltemi_models.data.cleaning import Flag
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.forecasts.forecast import Method
from meltemi_models.issuing import Issue, issue
from meltemi_models.training import train

DAYS_FOLLOWED, RETRAINED_AFTER, CLEAN_DAYS = 14, 7, 28
Random = np.random.Generator
Change = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Event:
    """`change` draws a size, and gives what happens to the values from the start on."""

    change: Callable[[Random, Floats], Change]
    real: bool = False
    variables: tuple[str, ...] = ()
    """How the names of the inputs that it strikes begin. Without any, it strikes the target."""


def factor(*choices: float) -> Callable[[Random, Floats], Change]:
    return lambda random, _: partial(np.multiply, random.choice(choices))


def step(low: float, high: float, *, either_way: bool = True) -> Callable[[Random, Floats], Change]:
    def draw(random: Random, _: Floats) -> Change:
        size = np.exp(random.uniform(np.log(low), np.log(high)))
        return partial(np.multiply, size ** random.choice([-1, 1] if either_way else [1]))

    return draw


def noise(random: Random, usual: Floats) -> Change:
    return lambda values: random.normal(0, 3e-4 * np.abs(usual).mean(), len(values))


def datum(random: Random, usual: Floats) -> Change:
    return partial(np.add, random.choice([-1, 1]) * random.uniform(0.5, 3) * np.ptp(np.quantile(usual, [0.05, 0.95])))


WRONG_FACTOR = Event(factor(0.001, 0.1, 10, 1000))
EVENTS = {
    "load": {
        "dead meter with noise": Event(noise),
        "wrong factor": WRONG_FACTOR,
        "running total": Event(lambda *_: np.cumsum),
        "temperature in °F": Event(lambda *_: lambda values: 32 + 1.8 * values, variables=("temperature",)),
        "real step of 1.2 to 3 times": Event(step(1.2, 3), real=True),
        "real step of 3 to 8 times": Event(step(3, 8), real=True),
        "real shutdown": Event(factor(0), real=True),
    },
    "wind": {
        "dead meter with noise": Event(noise),
        "wrong factor": WRONG_FACTOR,
        "wind in km/h": Event(factor(3.6), variables=("wind_speed", "wind_u", "wind_v")),
        "farm enlarged": Event(step(1.5, 3, either_way=False), real=True),
    },
    "aquifer": {
        "new datum": Event(datum, real=True),
        "wrong factor": Event(factor(100, 1000)),
        "rain in metres": Event(factor(0.001), variables=("precipitation",)),
    },
    "inflow": {"wrong factor": Event(factor(0.001, 1000))},
}


def struck(history: History, event: Event, start: int, random: Random) -> History:
    change = event.change(random, history.target[np.isfinite(history.target)])

    def after(values: Floats, rows: np.ndarray) -> Floats:
        values = values.copy()
        values[rows] = change(values[rows])
        return values

    def strikes(name: str) -> bool:
        return name.startswith(event.variables) if event.variables else name == history.site.target

    readings = {
        name: Series(each.times, after(each.values, each.times >= start)) if strikes(name) else each
        for name, each in history.readings.items()
    }
    runs, table = history.runs, history.runs.values.copy()
    for n in (n for n, name in enumerate(runs.names) if strikes(name)):
        table[:, n] = after(table[:, n], runs.issued >= start)
    return replace(history, readings=readings, runs=replace(runs, values=table))


def trained(history: History, day: int) -> Method:
    return train(make_method("auto", history.site), history.at(history.site.market.gate_of(day))).method


def played(history: History, method: Method, days: range) -> Iterator[tuple[int, Issue]]:
    for day in days:
        yield day, issue(method, history.at(history.site.market.gate_of(day)), usual_period(history.site, day))


def mae(made: Issue, actual: Floats) -> float:
    errors = np.abs(made.forecast.value - actual)
    return float(np.nanmean(errors)) if np.isfinite(errors).any() else np.nan


def actual_in(history: History, made: Issue) -> Floats:
    """As it was sent, since cleaning is what is being judged."""
    period, series = made.forecast.period, history.readings[history.site.target]
    rows = series.between(period.start, period.end)
    intervals = period.grid.number(rows.times) - period.first
    counts = np.bincount(intervals, minlength=len(period))
    return np.bincount(intervals, rows.values, len(period)) / np.where(counts, counts, np.nan)


def has_seen(history: History, clean: History, day: int) -> bool:
    ours, theirs = (each.at(history.site.market.gate_of(day)) for each in (history, clean))
    pairs = [(ours.runs.values, theirs.runs.values)]
    pairs += [(series.values, theirs.readings[name].values) for name, series in ours.readings.items()]
    return not all(np.array_equal(*pair, equal_nan=True) for pair in pairs)


def measure(path: Path, events: int) -> tuple[str, dict[str, Counter], Counter]:
    clean, days, random = folder(path).history, days_tested(path), np.random.default_rng(list(path.name.encode()))
    site, counts = clean.site, defaultdict(Counter)
    firsts = random.integers(days.start, max(days.stop - CLEAN_DAYS, days.start + 1), events).tolist()
    methods = {first: trained(clean, first) for first in firsts}
    sound = [
        made
        for first, method in methods.items()
        for _, made in played(clean, method, range(first, min(first + CLEAN_DAYS, days.stop)))
    ]
    limit = 3 * np.nanquantile([mae(made, actual_in(clean, made)) for made in sound], 0.95)
    for name, event in EVENTS[site.kind].items():
        for first, method in methods.items():
            start = site.market.bounds(first)[0] + int(random.uniform(0, DAY))
            history, retrained = struck(clean, event, start, random), first + RETRAINED_AFTER
            for day, made in (
                *played(history, method, range(first, retrained)),
                *played(history, trained(history, retrained), range(retrained, first + DAYS_FOLLOWED + 1)),
            ):
                if has_seen(history, clean, day):
                    wrong = mae(made, actual_in(history if event.real else clean, made)) > limit
                    counts[name].update(days=1, wrong=int(wrong), silent=int(wrong and made.status == "ok"))
    flags = clean.flags(site.target)
    totals = Counter(days=len(sound), readings=len(flags), flagged=int((flags > Flag.OUTAGE).sum()))
    return site.kind, counts, totals + Counter(degraded=sum(made.status != "ok" for made in sound))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--events", type=int, default=4, help="of each kind, in each set")
    arguments, by_event, by_kind = parser.parse_args(), defaultdict(Counter), defaultdict(Counter)
    with ProcessPoolExecutor() as pool:
        for kind, counts, totals in pool.map(partial(measure, events=arguments.events), datasets(arguments.folders)):
            by_kind[kind] += totals
            for name, count in counts.items():
                by_event[kind, name] += count
    heading("Kind", "Event", "Days", "Wrong, %", "Silently wrong, %")
    for names, count in by_event.items():
        show(*names, count["days"], *(100 * count[key] / count["days"] for key in ("wrong", "silent")))
    heading("Clean data", "Days", "Not `ok`, %", "Readings flagged invalid, %")
    for kind, count in by_kind.items():
        show(kind, count["days"], 100 * count["degraded"] / count["days"], 100 * count["flagged"] / count["readings"])
