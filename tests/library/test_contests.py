"""Backtests beside rivals, and of portfolios, with no service."""

from dataclasses import replace

import numpy as np
import pytest

from meltemi_models.backtest import MemberRecord, backtest, backtest_portfolio, rolling, span_of
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.catalog import make_method
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.evaluation.rivals import Contest, Rival
from meltemi_models.forecasts.forecast import QUANTILES
from meltemi_models.scores import Outcomes
from meltemi_models.synthetic import SITES, synthetic

NOW = 1_792_818_000
WELL = SITES["aquifer"].changed(resolution="P1D")


def outcomes(issued, times, errors):
    count = len(times)
    return Outcomes(np.full(count, issued), times, np.zeros(count), errors, errors, np.zeros((count, len(QUANTILES))))


def test_where_forecasts_overlap_each_meets_what_the_rival_had_issued_by_then():
    site = SITES["wind"]
    hours = site.delivery_day(20_000).starts
    gates = hours[0] - np.array([36, 12]) * HOUR
    runs = Runs.merge(
        (np.full(24, issued), hours, {"value": np.full(24, value)})
        for issued, value in ((gates[0], 1.0), (gates[0] + 1, 2.0), (gates[1] + 1, 3.0))
    )
    rival = Rival.at_issues(runs, site, [outcomes(gate, hours, np.zeros(24)) for gate in gates])
    assert rival.values.tolist() == [1] * 24 + [2] * 24


def test_equals_whose_errors_last_a_whole_forecast_are_seldom_told_apart():
    random, days = np.random.default_rng(0), WELL.grid.start(20_000 + np.arange(360)).reshape(12, 30)

    def verdict(factor):
        ours = Outcomes.join([outcomes(times[0], times, np.full(30, random.normal())) for times in days])
        theirs = np.repeat(factor * random.normal(size=12), 30)
        return Contest(ours, Rival(theirs, 0, 360), WELL).figures["better"]

    assert np.mean([verdict(1) is not None for _ in range(100)]) <= 0.08
    assert np.mean([verdict(8) == "ours" for _ in range(30)]) > 0.8


def test_a_portfolio_sees_nothing_after_its_own_gate_though_its_members_gates_are_later():
    member = SITES["wind"].changed(gate="18:00")
    site = member.changed(kind="portfolio", capacity=None, gate="09:00")
    day = site.delivery_day(site.market.days.number(NOW) - 2)
    (fold,) = folds = rolling(site, day.start, day.end, None)

    def sum_from(history):
        own = backtest(history, {"auto": make_method("auto", member)}, [fold.on(member)])
        return backtest_portfolio([MemberRecord.of(history, own, -2, span_of(folds))], folds)["portfolio"].outcomes[
            0
        ], own

    history = synthetic(member, NOW, 40)
    runs, power = history.runs, history.readings["power"]
    spoilt = replace(
        history,
        readings={
            **history.readings,
            "power": Series(power.times, power.values * np.where(power.times < fold.issued_at, 1, 0.5)),
        },
        runs=replace(runs, values=runs.values * np.where(runs.issued > fold.issued_at, 0.5, 1)[:, None]),
    )
    (total, own), (other, _) = sum_from(history), sum_from(spoilt)
    assert total.times[0] - total.issued[0] == DAY - 9 * HOUR
    assert total.value == pytest.approx(-2 * own["auto"].outcomes[0].value)
    assert (np.array_equal(total.quantiles, other.quantiles), np.array_equal(total.actual, other.actual)) == (
        True,
        False,
    )
