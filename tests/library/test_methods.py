"""What every kind's methods must do, on synthetic assets."""

import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from meltemi_models.backtest import backtest, rolling
from meltemi_models.basics.errors import BadRequestError, NotEnoughHistoryError
from meltemi_models.basics.periods import DAY, YEAR
from meltemi_models.catalog import make_method
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.forecasts.forecast import Forecast, Method, min_history
from meltemi_models.issuing import check_period, issue
from meltemi_models.scores import Outcomes, score
from meltemi_models.synthetic import SITES, synthetic
from meltemi_models.training import train

NOW = 1_792_828_800  # 11:00 in Athens on the day before the autumn clock change
DAYS = {"load": 120, "wind": 120, "solar": 60, "aquifer": 6 * 365, "inflow": 40 * 365}
kinds = pytest.mark.parametrize("kind", list(SITES))


@cache
def trained(kind):
    history = synthetic(SITES[kind], NOW, DAYS[kind])
    return history, train(make_method("auto", history.site), history)


def whole(method, history, period=None):
    """A forecast, checked to have come from the method, with no gap and no crossing."""
    site = history.site
    period = period or usual_period(site, site.market.days.number(history.now) + 1)
    made = issue(method, history, period)
    assert made.status != "fallback", made.forecast.notes
    for forecast in (made.forecast, made.baseline):
        assert forecast.quantiles.shape == (len(period), 11)
        assert np.isfinite(forecast.value).all()
        assert (np.diff(forecast.quantiles) >= 0).all()
    return made


@pytest.mark.parametrize(("kind", "share"), [("load", 0.6), ("wind", 0.9), ("aquifer", 1), ("inflow", 1)])
def test_auto_beats_the_baseline_with_bands_that_hold(kind, share):
    history = synthetic(SITES[kind], NOW, 2 * DAYS[kind])
    site, methods = history.site, {"auto": make_method("auto", history.site)}
    records = backtest(history, methods, rolling(site, NOW - DAYS[kind] * DAY // 2, NOW, None))
    ours, baseline = (score(Outcomes.join(records[name].outcomes), site) for name in ("auto", "baseline"))
    assert ours["pinball"] < share * baseline["pinball"]
    assert 0.65 < ours["coverage80"] < 0.92


@kinds
def test_any_period_can_be_forecast_from_the_next_interval_to_the_longest_horizon(kind):
    history, result = trained(kind)
    site = history.site
    period = site.grid.covering(NOW, site.clock.after(NOW, site.longest_horizon))
    check_period(site, NOW, period)
    forecast = whole(result.method, history, period).forecast
    width = forecast.quantiles[:, -2] - forecast.quantiles[:, 1]
    assert width[0] < (width[-24:].max() if site.follows_sun else width[len(width) // 2 :].mean())
    part = period.between(period.first + 5, period.first + 9)
    np.testing.assert_allclose(
        whole(result.method, history, part).forecast.value, forecast.during(part).value, rtol=2e-3
    )


@kinds
def test_a_horizon_past_the_limit_is_refused(kind):
    site = SITES[kind]
    with pytest.raises(BadRequestError, match="longest horizon"):
        check_period(
            site, NOW, site.grid.covering(NOW, site.clock.after(NOW, site.longest_horizon) + 2 * DAY + 2 * site.step)
        )


@kinds
@pytest.mark.parametrize("resolution", ["PT5M", "PT1H", "PT6H", "P1D", "P1W", "P1M", "P1Y"])
def test_every_kind_works_at_every_step_from_the_least_history(kind, resolution):
    site = SITES[kind].changed(resolution=resolution)
    history = synthetic(site, NOW, (min_history(site) + 2 * site.step) / DAY)
    whole(train(make_method("auto", site), history).method, history)


@kinds
def test_gaps_and_no_weather_at_all_still_give_a_forecast(kind):
    history, target = trained(kind)[0], SITES[kind].target
    series = history.readings[target]
    kept = np.random.default_rng(0).random(len(series)) < 0.7
    kept[len(kept) // 2 : len(kept) * 2 // 3] = False
    bare = replace(history, readings={target: series[kept]}, runs=Runs())
    result = train(make_method("auto", bare.site), bare)
    assert result.method.weather == "none"
    assert whole(result.method, bare).status == "ok"


@pytest.mark.parametrize(
    ("kind", "level"), [(kind, level) for kind in SITES for level in (0.0, 5.0) if not level or kind != "solar"]
)
def test_a_target_that_never_moves_is_forecast_as_it_is(kind, level):
    history, target = trained(kind)[0], SITES[kind].target
    flat = replace(
        history, readings={**history.readings, target: Series(history.span.starts, np.full(len(history.span), level))}
    )
    np.testing.assert_allclose(whole(make_method("auto", flat.site).fit(flat), flat).forecast.value, level, atol=0.1)


@kinds
def test_one_reading_gives_a_whole_answer_but_no_training(kind):
    history, target = trained(kind)[0], SITES[kind].target
    lone = replace(history, readings={target: history.readings[target][-1:]})
    value = whole(None, lone).forecast.value
    # A plant leans on what such plants usually give.
    assert lone.site.traits.driver or value == pytest.approx(lone.target[0])
    with pytest.raises(NotEnoughHistoryError, match="training needs"):
        train(make_method("auto", lone.site), lone)


@kinds
def test_old_history_gives_a_degraded_answer(kind):
    history, result = trained(kind)
    made = whole(result.method, replace(history, now=NOW + 5 * YEAR))
    assert made.status == "degraded"
    assert "last usable reading" in " ".join(made.forecast.notes)


@kinds
def test_predict_changes_nothing_and_survives_storing(kind):
    history, result = trained(kind)
    first = whole(result.method, history).forecast
    whole(result.method, replace(history, now=NOW + 3 * DAY))
    np.testing.assert_array_equal(
        whole(pickle.loads(pickle.dumps(result.method)), history).forecast.quantiles, first.quantiles
    )


def test_a_method_that_fails_falls_back_to_the_baseline_and_says_why():
    class Broken(Method):
        def fit(self, history):
            return self

        def predict(self, history, period):
            raise ZeroDivisionError("no luck")

    history = trained("load")[0]
    made = issue(Broken(), history, history.site.delivery_day(NOW // DAY + 1))
    assert (made.status, len(made.forecast.value)) == ("fallback", 100)
    assert "no luck" in made.forecast.notes[0]
    np.testing.assert_array_equal(made.forecast.value, made.baseline.value)


def test_a_long_gap_in_load_costs_neither_the_weather_nor_goes_unsaid():
    history = synthetic(SITES["load"], NOW, 45)
    load, age = history.readings["load"], NOW - history.readings["load"].times

    def without(first, last):
        return replace(history, readings={**history.readings, "load": load[(age < first) | (age > last)]})

    method = make_method("auto", history.site).fit(without(10 * DAY, 35 * DAY))
    assert method.uses("temperature")
    assert [whole(method, without(hours * 3600, 35 * DAY)).status for hours in (2, 30)] == ["degraded", "ok"]


def test_a_river_that_runs_dry_is_not_forecast_to_run_backwards():
    history = trained("inflow")[0]
    flow = history.readings["inflow"]
    dry = replace(history, readings={"inflow": Series(flow.times, np.maximum(flow.values - 60, 0))})
    assert whole(make_method("hopfield", dry.site).fit(dry), dry).forecast.quantiles.min() == 0


def test_a_parameter_that_the_chosen_learner_would_ignore_is_refused():
    with pytest.raises(BadRequestError, match="takes no trainer with the learner svr"):
        make_method("narx", SITES["load"], {"learner": "svr", "trainer": "gdx"})


def test_a_note_on_missing_weather_names_no_station():
    period = SITES["load"].grid.covering(0, 900)
    lacking = dict.fromkeys(["precipitation_north", "precipitation_south", "wind_speed_100m_mast"], np.array([False]))
    (note,) = Forecast.of_quantiles(period, np.ones((1, 11))).lacking(lacking).notes
    assert note.startswith("The weather forecast lacks precipitation, wind_speed_100m for 1 intervals")
