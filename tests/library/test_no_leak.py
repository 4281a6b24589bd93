"""Nothing that became known after an issue time changes that time's forecast."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltemi_models.basics.periods import DAY, Duration
from meltemi_models.catalog import make_method
from meltemi_models.data.history import History
from meltemi_models.data.outages import Outage
from meltemi_models.data.series import Series
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.issuing import issue
from meltemi_models.synthetic import SITES, synthetic
from meltemi_models.training import train

NOW = 1_793_500_000  # a week after the autumn clock change
DAYS = {"solar": 30, "load": 40, "wind": 40, "aquifer": 500, "inflow": 3000}


@cache
def truth(kind, delay):
    return synthetic(SITES[kind], NOW, DAYS[kind]), SITES[kind].changed(reading_delay=delay)


def spoiled_after(moment, history, site, random):
    """Other values, gaps and spacing in every reading not yet known, other weather runs, and a new outage."""
    readings = {}
    for name, series in history.readings.items():
        ends = site.grid.start(site.grid.number(series.times) + 1)
        later = site.clock.add(ends, Duration.parse(site.reading_delay or "P0D")) > moment
        values = np.where(later, random.choice([-9999, 0, 3, 1e4], len(series)), series.values)
        extra = moment + np.arange(0, 3000, 60)
        times, rows = np.unique(np.concatenate([series.times, extra]), return_index=True)
        kept = np.concatenate([~later | (random.random(len(series)) < 0.7), np.ones(len(extra), bool)])[rows]
        readings[name] = Series(times, np.concatenate([values, np.full(len(extra), 7.0)])[rows])[kept]
    runs = history.runs
    runs = replace(runs, values=np.where(runs.issued[:, None] > moment, 30.0, runs.values))
    runs = runs.plus(
        np.full(len(runs.times), moment + 1), runs.times, {name: c + 5 for name, c in runs.columns.items()}
    )
    return History(site, NOW, readings, runs, [Outage(moment - 5 * DAY, moment + 5 * DAY, moment + 1, 0)])


@pytest.mark.parametrize("kind", list(SITES))
@settings(max_examples=6)
@given(st.floats(0.001, 0.25), st.sampled_from([None, "PT90M", "P2D"]), st.integers(0, 99))
def test_what_came_later_changes_neither_training_nor_forecast(kind, share_back, delay, seed):
    history, site = truth(kind, delay)
    moment = NOW - int(share_back * DAYS[kind] * DAY)
    period = usual_period(site, site.market.days.number(moment) + 1)
    results = []
    for world in (replace(history, site=site), spoiled_after(moment, history, site, np.random.default_rng(seed))):
        trained = train(make_method("auto", site), world.at(moment))
        made = issue(trained.method, world.at(moment), period)
        assert made.status != "fallback"
        results.append((trained.validation.losses, made.forecast.quantiles.tolist(), made.baseline.quantiles.tolist()))
    assert results[0] == results[1]
