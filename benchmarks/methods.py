"""Every method that suits each folder beside `auto` and the baseline, then the trainers, learners and codes.

Usage: python benchmarks/methods.py [--only METHOD]... [--no-variants] FOLDER...
"""

import argparse
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import get_args

from common import datasets, folder, heading, show  # isort: skip (it sets the thread count first)

import numpy as np

from meltemi.training.protocols import folds_of
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.catalog import CATALOG, make_method
from meltemi_models.issuing import issue
from meltemi_models.learners.settings import TrainerName
from meltemi_models.methods.load.narx import LearnerName
from meltemi_models.scores import Outcomes, score

TRAINERS = [{"trainer": name} for name in get_args(TrainerName) if name != "levenberg-marquardt"]
# Each differs from the method's defaults in one parameter.
VARIANTS = {
    "narx": [*TRAINERS, *({"learner": name} for name in get_args(LearnerName)[1:]), {"lagged_errors": True}],
    "two-stage": [{"learner": "svr"}],
    "direct": [{"learner": "svr"}],
    "head-change-network": TRAINERS,
    "hopfield": [{"code": "plain"}, {"update": "random"}, {"update": "annealed"}],
}
SCORES = {"MAE": "mae_median", "MAPE, %": "mape", "RMSE": "rmse", "pinball": "pinball", "80 %": "coverage80"}


def measure(path: Path, name: str, parameters: dict) -> dict:
    """Scores under the folder's protocol. Wells are restarted from known heads every 30 days."""
    history, task = folder(path).history, folder(path).task
    site = history.site
    if task["protocol"] == "simulation":
        history = history.with_measured_weather()
    folds = folds_of(history, task, {})
    whole = folds[0].period.between(folds[0].period.first, folds[-1].period.stop)
    actual, outcomes, fits, forecasts, fallbacks = history.measured(site.target, whole), [], [], [], 0
    for trained_at, group in groupby(folds, lambda fold: fold.trained_at):
        method, started = make_method(name, site, parameters), time.process_time()
        method.fit(history.at(trained_at))
        fits.append(time.process_time() - started)
        for fold in group:
            started = time.process_time()
            made = issue(method, history.at(fold.issued_at), fold.period)
            forecasts.append(time.process_time() - started)
            fallbacks += made.status == "fallback"
            happened = actual[fold.period.rows_in(whole)]
            outcomes.append(Outcomes.of(made.forecast, fold.issued_at, happened, made.baseline.value))
    if fallbacks:
        raise RuntimeError(f"{name} failed in {fallbacks} forecasts of {path.name}")
    scores = score(Outcomes.join(outcomes), site)
    costs = {"longest fit, s": max(fits), "forecast, ms": 1000 * float(np.median(forecasts))}
    return {column: scores[key] for column, key in SCORES.items()} | costs


def contestants(path: Path, names: list[str], *, variants: bool) -> Iterator[tuple[str, dict]]:
    for name in names:
        try:
            make_method(name, folder(path).history.site)
        except BadRequestError:
            continue
        for parameters in ({}, *VARIANTS.get(name, []) * variants):
            yield name, parameters


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", action="append", choices=list(CATALOG), help="a method to run; the default is all")
    parser.add_argument("--no-variants", action="store_true", help="run each method with its defaults alone")
    arguments = parser.parse_args()
    for path in datasets(arguments.folders):
        heading(path.name, *SCORES, "longest fit, s", "forecast, ms")
        for name, parameters in contestants(path, arguments.only or list(CATALOG), variants=not arguments.no_variants):
            label = ", ".join([f"`{name}`", *(f"{key} `{value}`".lower() for key, value in parameters.items())])
            show(label, *map(figure, measure(path, name, parameters).values()))
