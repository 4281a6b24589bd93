"""What a second weather source gains or costs `auto`, and what losing one does.

Usage: python benchmarks/sources.py [--unmeasured] [--before] DATASET...

`good` is the set's own weather. `poor` is that with a bias and noise, and comes half an hour later. The two `like`
ones each have noise of their own, and come six hours apart. Figures are ratios of pinball loss, over every other one
of the first 120 test days. `--unmeasured` hides the site's weather readings, and `--before` takes the days before.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from common import datasets, day_ahead_blocks, days_tested, folder, heading, show  # isort: skip (it sets threads)

import numpy as np
from scipy.signal import lfilter

from meltemi_models.backtest import Fold
from meltemi_models.basics.arrays import Floats
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.basics.variables import variable
from meltemi_models.catalog import make_method
from meltemi_models.data.history import History
from meltemi_models.data.weather_runs import RunRows, Runs
from meltemi_models.evaluation.validation import loss_of
from meltemi_models.forecasts.forecast import Method
from meltemi_models.issuing import issue
from meltemi_models.scores import Outcomes
from meltemi_models.training import train

DAYS, NOISE_HOURS = 120, 6


def spoilt(runs: Runs, seed: int, *, noise: float, bias: float, delay: int) -> RunRows:
    """Both are in units of a variable's usual change from one day to the next, or half of its own size."""
    random, hours = np.random.default_rng(seed), (runs.times - runs.times[0]) // HOUR
    memory, day_before = np.exp(-1 / NOISE_HOURS), runs.times.searchsorted(runs.times - DAY)
    # A weather model is wrong in the same way at neighbouring heights and places.
    errors = {
        quantity: lfilter([np.sqrt(1 - memory**2)], [1, -memory], random.normal(size=hours[-1] + 1))[hours]
        for quantity in sorted({variable(name).quantity.name for name in runs.names})
    }

    def column(name: str, values: Floats) -> Floats:
        quantity, change = variable(name).quantity, np.nanstd(values - values[day_before])
        error = noise * errors[quantity.name]
        if quantity.combination == "direction":
            return (values + 40 * (bias + error)) % 360
        if quantity.name in ("wind_u", "wind_v"):
            return values * (1 + bias / 2) + change * error
        if quantity.combination == "sum" or "radiation" in name or quantity.name == "wind_speed":
            return (values * (1 + (bias + error) / 2).clip(0)).clip(max=quantity.high)
        return (values + change * (bias + error)).clip(quantity.low, quantity.high)

    return runs.issued + delay, runs.times, {name: column(name, values) for name, values in runs.columns.items()}


def until(batch: RunRows, moment: int) -> RunRows:
    issued, times, columns = batch
    rows = issued <= moment
    return issued[rows], times[rows], {name: np.asarray(values)[rows] for name, values in columns.items()}


def scored(method: Method, history: History, folds: list[Fold]) -> tuple[float, int]:
    """The pinball loss, and the number of forecasts that were not `ok`."""
    outcomes, doubted = [], 0
    for fold in folds:
        made, actual = (
            issue(method, history.at(fold.issued_at), fold.period),
            history.measured(history.site.target, fold.period),
        )
        outcomes.append(Outcomes.of(made.forecast, fold.issued_at, actual, made.baseline.value))
        doubted += made.status != "ok"
    return loss_of(Outcomes.join(outcomes)), doubted


def compare(path: Path, *, unmeasured: bool, before: bool) -> list[object]:
    whole, first = folder(path).history, days_tested(path).start - DAYS * before
    site, runs = whole.site, whole.runs
    if unmeasured:
        whole = replace(whole, readings={site.target: whole.readings[site.target]})
    days = range(first, min(first + DAYS, days_tested(path).stop))
    [folds] = day_ahead_blocks(whole, days, every=2, retrain_days=DAYS)
    sources = {
        "good": (runs.issued, runs.times, runs.columns),
        "poor": spoilt(runs, 0, noise=0.6, bias=0.4, delay=HOUR // 2),
        "like": spoilt(runs, 1, noise=0.4, bias=0, delay=0),
        "alike": spoilt(runs, 2, noise=0.4, bias=0, delay=-6 * HOUR),
    }
    trained_at = folds[0].trained_at

    def having(*names: str, lost: str = "") -> History:
        batches = ((name, until(sources[name], trained_at) if name == lost else sources[name]) for name in names)
        return replace(whole, runs=Runs.of_sources(batches))

    def fitted(*names: str) -> Method:
        return train(make_method("auto", site), having(*names).at(trained_at)).method

    alone = {name: scored(fitted(name), having(name), folds) for name in sources}
    unequal, equal = fitted("good", "poor"), fitted("like", "alike")
    cases = [
        (scored(unequal, having("good", "poor"), folds), alone["good"]),
        (scored(unequal, having("good", "poor", lost="poor"), folds), alone["good"]),
        (scored(unequal, having("good", "poor", lost="good"), folds), alone["poor"]),
        (scored(equal, having("like", "alike"), folds), min(alone["like"], alone["alike"])),
        (scored(equal, having("like", "alike", lost="like"), folds), alone["alike"]),
    ]
    ratios = [alone["poor"][0] / alone["good"][0], *(ours[0] / theirs[0] for ours, theirs in cases)]
    return [*(f"{each:.3f}" for each in ratios), sum(max(ours[1] - theirs[1], 0) for ours, theirs in cases)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unmeasured", action="store_true")
    parser.add_argument("--before", action="store_true")
    parser.add_argument("datasets", nargs="+")
    arguments = parser.parse_args()
    heading(
        "Set",
        "Poor / good",
        "Both / good",
        "Poor lost / good",
        "Good lost / poor",
        "Two like / the better",
        "One lost / the other",
        "More forecasts degraded",
    )
    for path in datasets(arguments.datasets):
        show(path.name, *compare(path, unmeasured=arguments.unmeasured, before=arguments.before))
