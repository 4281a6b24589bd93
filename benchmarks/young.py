"""Loads with three weeks of history, beside the references that had the same.

Usage: python benchmarks/young.py FOLDER...

Readings start 21 days before a folder's test window. Its first 28 days are forecast at their gates, with a new fit
each week. A folder without such references is passed over.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

from common import datasets, days_tested, folder, heading, show  # isort: skip (it sets the thread count first)

import numpy as np

from meltemi_models.backtest import backtest, rolling
from meltemi_models.basics.periods import LATEST, Duration
from meltemi_models.catalog import make_method
from meltemi_models.scores import Outcomes, Scores, score

HISTORY_DAYS, TEST_DAYS, RETRAIN_EVERY = 21, 28, Duration(days=7)
MARK = f", {HISTORY_DAYS} days of history"


def references(path: Path) -> dict[str, float]:
    listed = json.loads((path / "references.json").read_text())
    return {each["name"].removesuffix(MARK): each["scores"]["pinball"] for each in listed if MARK in each["name"]}


def scores_when_young(path: Path, first_day: int) -> Scores:
    history = folder(path).history
    site = history.site
    born, start, end = (site.market.bounds(first_day + days)[0] for days in (-HISTORY_DAYS, 0, TEST_DAYS))
    readings = {name: series.between(born, LATEST) for name, series in history.readings.items()}
    young = replace(history, readings=readings).since(born)
    records = backtest(young, {"auto": make_method("auto", site)}, rolling(site, start, end, RETRAIN_EVERY))
    return score(Outcomes.join(records["auto"].outcomes), site)


if __name__ == "__main__":
    heading("Set", "pinball", "over Chronos-2's", "over the best reference's", "80 %", "95 %")
    rows = []
    for path in datasets(sys.argv[1:]):
        if theirs := references(path):
            ours = scores_when_young(path, days_tested(path).start)
            ratios = (ours["pinball"] / theirs["chronos-2"], ours["pinball"] / min(theirs.values()))
            rows.append([*ratios, ours["coverage80"], ours["coverage95"]])
            show(path.name, f"{ours['pinball']:.5g}", *rows[-1])
    show("**mean**", "", *np.mean(rows, axis=0))
    show("**highest**", "", *np.max(rows, axis=0))
