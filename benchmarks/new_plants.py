"""Day-ahead forecasts of wind and solar plants in their first days, before any model can be trained.

Each plant is made new again for every fifth day of its test window. The loss is given over that of the baseline with
all the readings, and bands are judged by daylight.

Usage: python benchmarks/new_plants.py FOLDER...
"""

import sys
from dataclasses import replace
from pathlib import Path

from common import datasets, days_tested, folder, heading, show  # isort: skip (it sets the thread count first)

from meltemi_models.basics.periods import DAY
from meltemi_models.issuing import issue
from meltemi_models.scores import Outcomes, Scores, score

AGES = (0, 1, 3, 9)
SETTLED_DAYS, EVERY = 35, 5


def scores_at(path: Path, days_old: int) -> Scores:
    whole, parts = folder(path).history, []
    site = whole.site
    for day in days_tested(path)[::EVERY]:
        gate, period = site.market.gate_of(day), site.delivery_day(day)
        known = whole.since(gate - days_old * DAY).at(gate)
        made = issue(None, known if days_old else replace(known, readings={}), period)
        parts.append(Outcomes.of(made.forecast, gate, whole.measured(site.target, period), made.baseline.value))
    return score(Outcomes.join(parts), site)


if __name__ == "__main__":
    heading("Set", *(f"{age} days: {name}" for age in AGES for name in ("loss", "80 %", "95 %")))
    for path in datasets(sys.argv[1:]):
        settled, young = scores_at(path, SETTLED_DAYS), [scores_at(path, age) for age in AGES]
        cells = [(each["pinball"] / settled["pinball"], each["coverage80"], each["coverage95"]) for each in young]
        show(path.name, *(cell for age in cells for cell in age))
