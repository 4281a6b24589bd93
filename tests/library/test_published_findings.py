"""The published methods find the known causes of synthetic assets, and their bands hold."""

from dataclasses import dataclass, replace
from typing import get_args

import numpy as np
import pytest

from library.test_methods import NOW, whole
from meltemi_models.basics.periods import DAY
from meltemi_models.catalog import make_method
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.forecasts.forecast import NORMAL
from meltemi_models.forecasts.scenarios import with_scenario
from meltemi_models.issuing import issue
from meltemi_models.methods import calibration
from meltemi_models.methods.calibration import Calibrated, Estimate
from meltemi_models.methods.load.narx import LearnerName
from meltemi_models.scores import Outcomes, score
from meltemi_models.synthetic import SITES, synthetic

NO_TIMES = np.empty(0, np.int64)
HOURLY = SITES["load"].changed(resolution="PT1H")


@pytest.fixture
def few_origins(monkeypatch):
    monkeypatch.setattr(calibration, "ORIGINS", 4)


def made_of(site, count, **columns):
    """A history whose last `count` intervals hold these values."""
    stop = site.grid.number(NOW)
    starts = site.grid.start(np.arange(stop - count, stop))
    return History.known_at(NOW, site, {name: Series(starts, values) for name, values in columns.items()})


def tried(name, history, days, every=1, **parameters):
    """The scores of one fit over the last days of a history."""
    site = history.site
    days = site.market.days.number(NOW) + np.arange(-days, 0, every)
    method = make_method(name, site, parameters).fit(history.at(site.market.gate_of(days[0])))
    outcomes = []
    for day in days.tolist():
        gate, period = site.market.gate_of(day), usual_period(site, day)
        made = whole(method, history.at(gate), period)
        outcomes.append(Outcomes.of(made.forecast, gate, history.target_in(period), made.baseline.value))
    return score(Outcomes.join(outcomes), site)


@dataclass
class LastValue(Calibrated):
    def learn(self, history):
        pass

    def estimate(self, history, period):
        return Estimate(np.full(len(period), history.target[-1]))


def test_the_bands_of_a_random_walk_grow_with_the_root_of_the_lead():
    steps = np.random.default_rng(0).normal(size=6000)
    history = made_of(SITES["aquifer"], 6000, head=100 + np.cumsum(steps))
    period = history.span.between(history.span.stop, history.span.stop + 64)
    forecast = LastValue().fit(history).predict(history, period)
    for lead in (1, 8, 64):
        offsets = forecast.quantiles[lead - 1] - forecast.value[lead - 1]
        np.testing.assert_allclose(offsets[[1, -2]], NORMAL[[1, -2]] * lead**0.5, rtol=0.25)


def test_bands_come_from_days_that_the_method_had_not_learnt():
    @dataclass
    class Memoriser(Calibrated):
        def learn(self, history):
            self.seen = history

        def estimate(self, history, period):
            return Estimate(np.nan_to_num(self.seen.target_in(period)))

    history = made_of(SITES["aquifer"], 900, head=np.random.default_rng(0).normal(size=900))
    forecast = Memoriser().fit(history).predict(history, usual_period(history.site, NOW // DAY + 1))
    np.testing.assert_allclose(forecast.quantiles[10:, -2] - forecast.value[10:], NORMAL[-2], rtol=0.15)


@pytest.mark.parametrize(("name", "site"), [("narx", HOURLY), ("direct", SITES["wind"])])
def test_the_80_percent_band_holds_and_widens_without_weather(name, site):
    history = synthetic(site, NOW, 560)
    assert 0.72 < tried(name, history, 150, every=2, hidden=4)["coverage80"] < 0.9
    method = make_method(name, site, {"hidden": 4}).fit(history)
    informed, blind = (whole(method, each).forecast.quantiles for each in (history, replace(history, runs=Runs())))
    assert np.mean(blind[:, -2] - blind[:, 1]) > 1.3 * np.mean(informed[:, -2] - informed[:, 1])


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        *((name, {}) for name in ("genetic-network", "swarm-network", "day-type-network", "similar-day")),
        *((name, {}) for name in ("twin-network", "multi-day-network", "hierarchical-som", "anfis", "arma")),
        *(("narx", {"learner": learner}) for learner in get_args(LearnerName) if learner != "svr"),
    ],
    ids=str,
)
def test_every_load_method_beats_last_week(name, parameters, few_origins):
    history = synthetic(HOURLY.changed(resolution="PT4H"), NOW, 500)
    assert tried(name, history, 120, every=4, **parameters)["skill"] > 0.05


def test_two_stage_corrects_the_speed_that_a_ridge_distorts(few_origins):
    history = synthetic(SITES["wind"], NOW, 150)
    earlier = history.at(history.site.market.gate_of(day := NOW // DAY - 2))
    method, period = make_method("two-stage", history.site).fit(earlier), history.site.delivery_day(day)
    errors = method.details()["speed_mae"]
    assert errors["corrected"] < 0.9 * errors["raw"]
    speed = whole(method, earlier, period).forecast.extras["wind_speed"]
    assert np.abs(speed - history.measured("wind_speed", period)).mean() < 2 * errors["corrected"]


def test_two_stage_without_a_measured_speed_forecasts_directly_and_says_so(few_origins):
    history = synthetic(SITES["wind"], NOW, 30)
    history = replace(history, readings={"power": history.readings["power"]})
    staged, direct = (
        whole(make_method(name, history.site, {"learner": "svr"}).fit(history), history).forecast
        for name in ("two-stage", "direct")
    )
    assert "no measured wind_speed" in staged.notes[-1]
    np.testing.assert_array_equal(staged.value, direct.value)


def test_the_well_method_finds_each_stations_lag_and_follows_a_scenario(few_origins):
    near, far = np.random.default_rng(0).exponential(2, (2, 1000)).round(1)
    change = 0.01 * (np.roll(near, 2) + np.roll(far, 17) - 4)
    history = made_of(SITES["aquifer"], 1000, head=50 + np.cumsum(change), precipitation_a=near, precipitation_b=far)
    assert tried("head-change-network", history.with_measured_weather(), 120, every=30, runs=3)["skill"] > 0.8
    method = make_method("head-change-network", history.site, {"runs": 5, "hidden": [5, 5]}).fit(history)
    details = method.details()
    assert [lags[0]["days"] for lags in details["lags"].values()] == [2, 17]
    first, *_, last = details["monte_carlo"]["limits95"]
    assert last["low"] < first["low"] < 0 < first["high"] < last["high"]
    dry = with_scenario(history, method, NO_TIMES, {}, {"precipitation_a": 0.5})
    fall = whole(method, history).forecast.value[-1] - whole(method, dry).forecast.value[-1]
    assert fall == pytest.approx(0.01 * 29, rel=0.3)


def test_near_codes_recall_a_river_better_than_plain_ones(few_origins):
    history = synthetic(SITES["inflow"], NOW, 60 * 365)
    plain, near = (tried("hopfield", history, 3000, every=150, code=code)["mae"] for code in ("plain", "thermometer"))
    assert near < 0.8 * plain


def test_the_trend_network_follows_growth_seasons_and_a_warm_month(few_origins):
    site, months = SITES["load"].changed(resolution="P1M"), np.arange(264)
    temperature_anomaly = np.random.default_rng(0).normal(0, 2, 240)
    usual = 100 * np.exp(0.003 * months + 0.1 * np.sin(months * np.pi / 6))
    history = made_of(
        site, 240, load=usual[:240] * np.exp(0.02 * temperature_anomaly), temperature=15 + temperature_anomaly
    )
    method = make_method("trend-network", site).fit(history)
    period = history.span.between(history.span.stop, history.span.stop + 24)
    plain = issue(method, history, period).forecast.value
    np.testing.assert_allclose(plain, usual[240:], rtol=0.04)
    warm = with_scenario(history, method, period.starts[3:4], {"temperature": np.array([18.0])}, {})
    assert issue(method, warm, period).forecast.value[3] / plain[3] == pytest.approx(1.06, abs=0.025)


@pytest.mark.parametrize(("name", "parameters"), [("anfis", {}), ("narx", {"learner": "anfis"})])
def test_a_learner_that_is_fed_its_own_answers_cannot_run_away(name, parameters, few_origins, monkeypatch):
    history = synthetic(HOURLY, NOW, 16)
    method = make_method(name, HOURLY, parameters).fit(history)
    monkeypatch.setattr(method.model, "predict", lambda rows: 50 - 3 * rows[:, 1])
    made = whole(method, history, HOURLY.grid.covering(NOW, NOW + 45 * DAY)).forecast
    low, high = history.target.min(), history.target.max()
    assert low / 2 <= made.value.min() < made.value.max() <= high + (high - low) / 2 + 0.01
    assert made.quantiles.min() >= 0


def test_a_direction_is_no_input_of_a_method_that_learnt_from_components(few_origins):
    history = synthetic(SITES["wind"], NOW, 20)
    runs, (east, north) = history.runs, history.runs.columns.values()
    angle = np.degrees(np.arctan2(-east, -north)) % 360
    polar = Runs.merge([(runs.issued, runs.times, {"wind_speed_100m": np.hypot(east, north), "wind_direction": angle})])
    fits = [make_method("direct", history.site).fit(each) for each in (replace(history, runs=polar), history)]
    assert [each.uses("wind_direction") for each in fits] == [True, False]
