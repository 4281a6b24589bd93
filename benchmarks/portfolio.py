"""Do the bands hold for a sum of assets, and for steps coarser than an asset's own?

Usage: python benchmarks/portfolio.py FOLDER...

Every second day is tried. Folders that share a kind, unit, clock, step and test window are also added up.
"""

import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from common import datasets, day_ahead_blocks, days_tested, folder, heading, show  # isort: skip (it sets the thread count first)

import numpy as np

from meltemi_models.basics.periods import Grid, step_of
from meltemi_models.catalog import make_method
from meltemi_models.forecasts.portfolio import Member, sum_of, weighted_sum
from meltemi_models.forecasts.trajectories import Trajectories
from meltemi_models.issuing import issue
from meltemi_models.training import train

STEPS = ("PT1H", "PT4H", "P1D")


def played(path: Path) -> list[Member]:
    """For each day: the forecast, as a member of a sum."""
    history, days = folder(path).history, []
    for block in day_ahead_blocks(history, days_tested(path), every=2, retrain_days=90):
        trained = train(make_method("auto", history.site), history.at(block[0].trained_at))
        for fold in block:
            forecast = issue(trained.method, history.at(fold.issued_at), fold.period).forecast
            paths = Trajectories(history.site, forecast, trained.validation.dependence, fold.issued_at)
            days.append(Member(paths, 1, trained.validation.errors))
    return days


def held(forecasts: list, paths: list[Path]) -> str:
    """The share of actuals in the 80 % and 95 % bands."""
    histories = [folder(path).history for path in paths]
    actual = np.concatenate([sum(h.measured(h.site.target, each.period) for h in histories) for each in forecasts])
    actual = np.maximum(actual, 0) if histories[0].site.kind == "wind" else actual
    bands = np.concatenate([each.quantiles for each in forecasts])[np.isfinite(actual)]
    actual = actual[np.isfinite(actual)]
    return ", ".join(f"{np.mean((bands[:, n] <= actual) & (actual <= bands[:, -1 - n])):.2f}" for n in (1, 0))


def show_steps(name: str, days: list[Trajectories], paths: list[Path]) -> None:
    def at_step(day: Trajectories, step: str):
        own = day.forecast.period
        return day.on(Grid(own.grid.clock, step_of(step)).covering(own.start, own.end))

    cells = [held([at_step(day, step) for day in days], paths) for step in STEPS]
    show(name, held([day.forecast for day in days], paths), *cells)


if __name__ == "__main__":
    paths, groups = datasets(sys.argv[1:]), defaultdict(dict)
    heading("Set", "Own step", *STEPS)
    with ProcessPoolExecutor() as pool:
        for path, days in zip(paths, pool.map(played, paths), strict=True):
            site = folder(path).history.site
            groups[site.kind, site.unit, site.timezone, site.resolution, days_tested(path)][path] = days
            show_steps(path.name, [day.trajectories for day in days], [path])
    for group in (group for group in groups.values() if len(group) > 1):
        totals, added, ones = [], [], np.ones(len(group))
        for members in zip(*group.values(), strict=True):
            first, forecasts = members[0].trajectories, [member.trajectories.forecast for member in members]
            forecast, dependence = sum_of(members, first.forecast.period)
            totals.append(replace(first, forecast=forecast, dependence=dependence))
            added.append(replace(totals[-1], forecast=weighted_sum(forecasts, ones, np.outer(ones, ones))))
        show_steps(f"**sum of {len(group)}**", totals, list(group))
        show_steps("the same, if quantiles were added", added, list(group))
