"""The cleaning rules on real data: faults caught, good values flagged, and the harm that faults still do.

Usage: python benchmarks/cleaning.py FOLDER...
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from common import datasets, day_ahead_blocks, days_tested, folder, heading, played, show  # isort: skip (it sets the thread count first)

import numpy as np

from meltemi_models.backtest import rolling
from meltemi_models.basics.arrays import Floats, Mask
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.cleaning import Flag
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.scores import score

FAULTS = ("code", "range", "spike", "stuck", "dead")


def spoiled(history: History, faults: tuple[str, ...], share: float) -> tuple[History, Mask]:
    """The target with this share of its readings spoiled, in equal parts by each fault; and which were changed."""
    site, random = history.site, np.random.default_rng(0)
    series = history.readings[site.target]
    values, spacing = series.values.copy(), np.median(np.diff(series.times))
    size = np.ptp(np.quantile(values, [0.01, 0.99]))
    # A meter sticks or dies for 4 to 24 hours, or a well's logger for 3 to 8 weeks.
    shortest, longest = (21 * DAY, 56 * DAY) if spacing >= DAY else (4 * HOUR, DAY)
    for fault in faults:
        left = share * len(values) / len(faults)
        while left > 0:
            length = max(int(random.uniform(shortest, longest) / spacing), 3) if fault in ("stuck", "dead") else 1
            start = random.integers(1, len(values) - length)
            wrong: dict[str, Floats | float] = {
                "code": random.choice([-9999, -999, 65535]),
                "range": series.values[start] * 1000,
                "spike": series.values[start] + random.choice([-1, 1]) * random.uniform(1, 3) * size,
                "stuck": values[start - 1],
                "dead": 0,
            }
            values[start : start + length] = wrong[fault]
            left -= length
    # A change too small to matter, such as a dead meter in a calm, is no fault.
    changed = np.abs(values - series.values) > (0.02 * size if site.kind == "wind" else 0)
    return replace(history, readings={**history.readings, site.target: Series(series.times, values)}), changed


def measure(path: Path) -> list[float]:
    history, days = folder(path).history, days_tested(path)
    site = history.site
    caught = []
    for fault in FAULTS:
        faulty, changed = spoiled(history, (fault,), 0.01)
        caught.append(100 * np.mean(faulty.flags(site.target)[changed] > 0))
    flags = history.flags(site.target)
    if site.step < DAY:
        blocks = day_ahead_blocks(history, days, every=3)
    else:
        blocks = [rolling(site, *(site.market.bounds(day)[0] for day in (days.start, days.stop)), None)]
    clean, dirty = (played(each, blocks)[0] for each in (history, spoiled(history, FAULTS, 0.05)[0]))
    harm = score(replace(dirty, actual=clean.actual), site)["pinball"] / score(clean, site)["pinball"] - 1
    return [
        *caught,
        100 * np.mean(flags > Flag.OUTAGE),
        100 * np.mean((flags > 0) & (flags <= Flag.OUTAGE)),
        100 * harm,
    ]


if __name__ == "__main__":
    paths = datasets(sys.argv[1:])
    heading("Set", *(f"{fault} caught" for fault in FAULTS), "invalid as published", "atypical as published", "harm")
    with ProcessPoolExecutor() as pool:
        for path, row in zip(paths, pool.map(measure, paths), strict=True):
            show(path.name, *(f"{cell:.0f}" for cell in row[:5]), *(f"{cell:.2f}" for cell in row[5:]))
