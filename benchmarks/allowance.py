"""Does a 90 % pumping allowance keep the head above its level, on made-up wells whose drawdown is known?

Usage: python benchmarks/allowance.py [WELLS [FIRST_SEED]]

Each well is asked at several times, for several horizons and levels. The head that would have come is the one that did,
less the true drawdown of what the allowance adds to the pumping that took place.
"""

import sys
import time
from collections import defaultdict
from functools import partial

from common import heading, show  # isort: skip (it sets the thread count first)

import numpy as np

from meltemi_models.basics.periods import DAY
from meltemi_models.catalog import make_method
from meltemi_models.data.history import History
from meltemi_models.features.filters import linear_reservoir
from meltemi_models.forecasts.trajectories import Trajectories
from meltemi_models.issuing import issue
from meltemi_models.pumping import allowance
from meltemi_models.synthetic import DRAWDOWN, DRAWDOWN_DAYS, SITES, synthetic
from meltemi_models.training import train

SITE, CONFIDENCE = SITES["aquifer"], 0.9
YEARS_ON_RECORD, HORIZONS, ASKED_AFTER = (4, 8, 12), (30, 90, 180), (0, 120, 240)
# The level lies this many metres under the last head.
DEPTHS = (0.2, 0.8)


def trials(seed: int) -> list[tuple[int, bool, bool, float]]:
    """Each one's horizon, whether its answer lay outside the record, whether the level was kept, and its CPU time."""
    random, found = np.random.default_rng(seed), []
    trained_at = SITE.clock.parse("2024-01-01T10:00") + int(random.integers(365)) * DAY
    later = max(ASKED_AFTER) + max(HORIZONS) + 2
    world = synthetic(SITE, trained_at + later * DAY, 365 * YEARS_ON_RECORD[seed % 3] + later, seed)
    trained = train(make_method("auto", SITE), world.at(trained_at))

    def forecast(period, history: History) -> Trajectories:
        made = issue(trained.method, history, period).forecast
        return Trajectories(SITE, made, trained.validation.dependence, history.now, seed)

    for after in ASKED_AFTER:
        history = world.at(trained_at + after * DAY)
        for days in HORIZONS:
            period, started = SITE.grid.covering(history.now, history.now + days * DAY), time.process_time()
            level = history.target[-1] - random.uniform(*DEPTHS)
            asked = {"name": "pumping", "min_head": level, "confidence": CONFIDENCE}
            answer = allowance(trained.method, history, period, partial(forecast, period), **asked)
            if answer.pumping is not None:
                head, pumped = (
                    world.readings[name].between(period.start, period.end).values for name in ("head", "pumping")
                )
                head = head - DRAWDOWN * linear_reservoir(answer.pumping - pumped, DRAWDOWN_DAYS, 0)
                found.append((days, answer.outside_record, bool(head.min() > level), time.process_time() - started))
    return found


if __name__ == "__main__":
    wells, first = (int(each) for each in [*sys.argv[1:], *("40", "100")[len(sys.argv) - 1 :]])
    groups = defaultdict(list)
    for seed in range(first, first + wells):
        for days, is_outside, *outcome in trials(seed):
            for name in ("all", f"{days} days", "outside the record" if is_outside else "within the record"):
                groups[name].append(outcome)
    heading("Trials", "Count", "Level kept, %", "Longest, CPU s")
    for name, outcomes in sorted(groups.items()):
        kept, seconds = np.array(outcomes).T
        show(name, len(kept), 100 * kept.mean(), seconds.max())
