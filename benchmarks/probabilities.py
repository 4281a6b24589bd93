"""Do trajectories give true chances for totals, peaks, ramps and thresholds, out of sample?

Usage: python benchmarks/probabilities.py FOLDER... [--cache DIRECTORY]

Each set is forecast by its own protocol, in at most 200 of its folds. Only the validation that came with each version
shapes the paths. `--cache` keeps the forecasts, so that a change to the draws alone is quickly tried.
"""

import argparse
import pickle
from collections import defaultdict
from itertools import groupby
from pathlib import Path

from common import datasets, folder, heading, show  # isort: skip (it sets the thread count first)

import numpy as np
from scipy.spatial.distance import pdist

from meltemi.training.protocols import folds_of
from meltemi_models.basics.periods import MONTH
from meltemi_models.catalog import make_method
from meltemi_models.forecasts.dependence import Dependence
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.forecasts.trajectories import Trajectories
from meltemi_models.issuing import issue
from meltemi_models.site import Site
from meltemi_models.training import train

MAX_FOLDS, MAX_VERSIONS, PATHS = 200, 5, 200
CHANCES, NEAR = (0.1, 0.5, 0.9), 0.03
FIGURES = {
    "total": lambda paths: paths.sum(axis=-1),
    "peak": lambda paths: paths.max(axis=-1),
    "ramp": lambda paths: np.abs(np.diff(paths)).max(axis=-1),
}


def played(path: Path) -> tuple[dict, list[tuple]]:
    """The settings and, for each version, its validation errors and its forecasts with what happened."""
    history, versions = folder(path).history, []
    site, folds = history.site, folds_of(history, folder(path).task, {})
    groups = [list(group) for _, group in groupby(folds, lambda fold: fold.trained_at)]
    groups = groups[:: -(-len(groups) // MAX_VERSIONS)]
    stride = -(-sum(map(len, groups)) // MAX_FOLDS)
    for group in groups:
        trained, made = train(make_method("auto", site), history.at(group[0].trained_at)), []
        for fold in group[::stride]:
            forecast = issue(trained.method, history.at(fold.issued_at), fold.period).forecast
            numbers = forecast.value, forecast.quantiles, forecast.bounds
            made.append((fold.issued_at, fold.period.first, *numbers, history.measured(site.target, fold.period)))
        versions.append((trained.validation.errors, made))
    folder.cache_clear()
    return site.model_dump(include=set(Site.model_fields), exclude_defaults=True), versions


def cases(path: Path, cache: Path | None) -> list[tuple[Trajectories, np.ndarray]]:
    """The forecasts whose every interval has a reading."""
    kept = cache and cache / f"{path.name}.pickle"
    settings, versions = pickle.loads(kept.read_bytes()) if kept and kept.exists() else played(path)
    if kept:
        kept.write_bytes(pickle.dumps((settings, versions)))
    site, found = Site(**settings), []
    for errors, made in versions:
        dependence = Dependence.fitted(errors, site)
        for issued_at, first, value, quantiles, bounds, actual in made:
            forecast = Forecast(
                site.delivery_day(0).between(first, first + len(value)), value, quantiles, bounds=bounds
            )
            if np.isfinite(actual).all() and len(actual) > 2:
                # An idle plant draws a little power, which no band that starts at zero should be blamed for.
                actual = actual.clip(forecast.floor, forecast.ceiling) if site.traits.bounds == "capacity" else actual
                found.append((Trajectories(site, forecast, dependence, issued_at, seed=len(found)), actual))
    return found


def energy_score(paths: np.ndarray, actual: np.ndarray) -> float:
    return np.linalg.norm(paths - actual, axis=1).mean() - pdist(paths).mean() / 2


def variogram_score(paths: np.ndarray, actual: np.ndarray) -> float:
    """Of order 0.5, over all pairs of intervals."""
    first, second = np.triu_indices(len(actual), 1)
    columns = np.ascontiguousarray(paths.T, np.float32)
    expected = np.sqrt(np.abs(columns[first] - columns[second])).mean(axis=1)
    return np.sum((np.sqrt(np.abs(actual[first] - actual[second])) - expected) ** 2)


def judged(trajectories: Trajectories, actual: np.ndarray) -> dict[str, list]:
    """What one forecast adds to each column."""
    forecast, found = trajectories.forecast, defaultdict(list)
    paths = trajectories.samples(forecast.period, PATHS)
    for name, figure in FIGURES.items():
        low, high = np.quantile(figure(paths), [0.1, 0.9], method="hazen")
        found[name].append(low <= figure(actual) <= high)
    for chance in CHANCES:
        for name in ("total", "peak"):
            drawn, happened = FIGURES[name](paths), FIGURES[name](actual)
            threshold = np.quantile(drawn, 1 - chance)
            if abs(np.mean(drawn > threshold) - chance) <= NEAR:
                found[f"{name} {chance:.0%}"].append(happened > threshold)
    low, high = trajectories.quantiles(forecast.period, [0.01, 0.99]).T
    found["under 0.01"] += list((actual < low)[(low > forecast.floor) & (low < high)])
    found["over 0.99"] += list((actual > high)[(high < forecast.ceiling) & (low < high)])
    independent, dependent = np.random.default_rng(trajectories.seed).permuted(paths, axis=0), np.sort(paths, axis=0)
    for name, score in (("energy", energy_score), ("variogram", variogram_score)):
        found[name].append([score(each, actual) for each in (paths, independent, dependent)])
    return found


def measure(forecasts: list[tuple[Trajectories, np.ndarray]]) -> dict[str, float]:
    """Shares in per cent. A score is given as a share of that of independent and of fully dependent draws."""
    columns = defaultdict(list)
    for each in forecasts:
        for name, values in judged(*each).items():
            columns[name] += values
    shares = [*FIGURES, *(f"{name} {chance:.0%}" for name in ("total", "peak") for chance in CHANCES)]
    row = {name: 100 * np.mean(columns[name] or np.nan) for name in (*shares, "under 0.01", "over 0.99")}
    for name in ("energy", "variogram"):
        ours, independent, dependent = np.mean(columns[name], axis=0)
        row |= {f"{name} / independent": 100 * ours / independent, f"{name} / dependent": 100 * ours / dependent}
    return row


def family_of(site: Site) -> str:
    return f"{site.kind}, monthly" if site.step >= MONTH else site.kind


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--cache", type=Path)
    arguments, families = parser.parse_args(), defaultdict(list)
    for path in datasets(arguments.folders):
        forecasts = cases(path, arguments.cache)
        row = measure(forecasts)
        if not families:
            heading("Set", "Forecasts", *row)
        families[family_of(forecasts[0][0].site)].append(list(row.values()))
        show(path.name, len(forecasts), *(f"{cell:.1f}" for cell in row.values()))
    for family, rows in families.items():
        show(f"**mean, {family}**", "", *(f"{cell:.1f}" for cell in np.nanmean(rows, axis=0)))
