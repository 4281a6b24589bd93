"""Do the bands hold for a sum of assets, and for steps coarser than an asset's own?

Usage: python benchmarks/portfolio.py FOLDER...

Every second day is tried. Folders that share a kind, unit, clock, step and test window are also added up.
"""

import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import datasets, day_ahead_blocks, days_tested, folder, heading, show  # isort: skip (it sets the thread count first)

import numpy as np

from meltemi_models.basics.periods import Grid, step_of
from meltemi_models.catalog import make_method
from meltemi_models.forecasts.joint_errors import correlations
from meltemi_models.forecasts.portfolio import weighted_sum
from meltemi_models.forecasts.resampling import resample
from meltemi_models.issuing import issue
from meltemi_models.training import train

STEPS = ("PT1H", "PT4H", "P1D")


def played(path: Path) -> list[tuple]:
    """For each day: the forecast, and the validation of the version that made it."""
    history, days = folder(path).history, []
    for block in day_ahead_blocks(history, days_tested(path), every=2, retrain_days=90):
        trained = train(make_method("auto", history.site), history.at(block[0].trained_at))
        days += [(issue(trained.method, history.at(t.issued_at), t.period).forecast, trained.validation) for t in block]
    return days


def held(forecasts: list, paths: list[Path]) -> str:
    """The share of actuals in the 80 % and 95 % bands."""
    histories = [folder(path).history for path in paths]
    actual = np.concatenate([sum(h.measured(h.site.target, each.period) for h in histories) for each in forecasts])
    actual = np.maximum(actual, 0) if histories[0].site.kind == "wind" else actual
    bands = np.concatenate([each.quantiles for each in forecasts])[np.isfinite(actual)]
    actual = actual[np.isfinite(actual)]
    return ", ".join(f"{np.mean((bands[:, n] <= actual) & (actual <= bands[:, -1 - n])):.2f}" for n in (1, 0))


def show_steps(name: str, days: list[tuple], paths: list[Path]) -> None:
    """`days` holds forecasts with their error memory."""
    clock = days[0][0].period.grid.clock
    cells = [
        held(
            [resample(f, Grid(clock, step_of(step)).covering(f.period.start, f.period.end), m) for f, m in days], paths
        )
        for step in STEPS
    ]
    show(name, held([forecast for forecast, _ in days], paths), *cells)


if __name__ == "__main__":
    paths, groups = datasets(sys.argv[1:]), defaultdict(dict)
    heading("Set", "Own step", *STEPS)
    with ProcessPoolExecutor() as pool:
        for path, days in zip(paths, pool.map(played, paths), strict=True):
            site = folder(path).history.site
            groups[site.kind, site.unit, site.timezone, site.resolution, days_tested(path)][path] = days
            show_steps(path.name, [(forecast, validation.error_memory) for forecast, validation in days], [path])
    for group in (group for group in groups.values() if len(group) > 1):
        totals, added = [], []
        for members in zip(*group.values(), strict=True):
            forecasts, validations = zip(*members, strict=True)
            joint = correlations([each.errors for each in validations], forecasts[0].period.grid)
            memory = np.mean([each.error_memory for each in validations])
            totals.append((weighted_sum(forecasts, np.ones(len(group)), joint), memory))
            added.append((weighted_sum(forecasts, np.ones(len(group)), np.ones_like(joint)), memory))
        show_steps(f"**sum of {len(group)}**", totals, list(group))
        show_steps("the same, if quantiles were added", added, list(group))
