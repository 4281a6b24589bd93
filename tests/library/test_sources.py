"""Several weather sources are weighed by their record at the site."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.catalog import make_method
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.sources import best_weights
from meltemi_models.data.weather_runs import Runs, in_range
from meltemi_models.data.winds import hub_speed
from meltemi_models.issuing import issue
from meltemi_models.synthetic import SITES, synthetic
from meltemi_models.training import train

SITE = SITES["load"].changed(resolution="PT1H", timezone="UTC")
START, DAYS = 20_000 * DAY, 90
NOW = START + DAYS * DAY + 9 * HOUR
TIMES = START + HOUR * np.arange((DAYS + 12) * 24)
TOMORROW = SITE.delivery_day(NOW // DAY + 1)


@cache
def noise(seed, hours=12):
    """It has a deviation of 1, and changes over some hours."""
    smooth = np.convolve(np.random.default_rng(seed).normal(size=len(TIMES)), np.hanning(hours), "same")
    return smooth / smooth.std()


TRUTH = 15 + 4 * np.sin(TIMES * 2 * np.pi / DAY) + 4 * noise(0, 100)
GOOD, POOR = TRUTH + 0.5 * noise(1), TRUTH + 3 + 2.5 * noise(2)


def daily(columns, *, hour=4, first=0, last=DAYS, days=3, every=1):
    """A run on each day, for that day and some more."""
    rows = [np.arange(24 * day, 24 * (day + days), every) for day in range(first, last + 1)]
    issued = np.concatenate([np.full(len(each), TIMES[each[0]] + hour * HOUR) for each in rows])
    return issued, TIMES[np.concatenate(rows)], {name: each[np.concatenate(rows)] for name, each in columns.items()}


def temperatures(values, **when):
    return daily({"temperature": values}, **when)


def history(*, measured=True, site=SITE, target=None, **sources):
    load = 300 + 30 * np.sin(TIMES * 4 * np.pi / DAY) + 0.4 * (TRUTH - 10) ** 2 + 2 * noise(3)
    readings = {site.target: Series(TIMES, load if target is None else target)}
    readings |= {"temperature": Series(TIMES, TRUTH)} if measured else {}
    return History.known_at(NOW, site, readings, Runs.of_sources(sources.items()))


def error(known, days=30, name="temperature", truth=TRUTH):
    """Over the last days as their gates saw them, and tomorrow."""
    period = TOMORROW.between(TOMORROW.stop - 24 * days, TOMORROW.stop)
    return np.sqrt(np.mean((known.forecast_inputs(period)[name] - truth[TIMES.searchsorted(period.starts)]) ** 2))


@pytest.mark.parametrize("measured", [True, False])
def test_a_noisier_biased_source_that_comes_later_does_no_harm(measured):
    both = history(measured=measured, a=temperatures(POOR, hour=6), b=temperatures(GOOD))
    assert error(both) < 1.05 * error(history(b=temperatures(GOOD)))


@pytest.mark.parametrize("measured", [True, False])
def test_two_sources_of_like_quality_are_better_than_either(measured):
    one, other = temperatures(TRUTH + noise(4)), temperatures(TRUTH + noise(5), hour=-8, days=4)
    assert error(history(measured=measured, a=one, b=other)) < 0.8 * min(error(history(a=one)), error(history(b=other)))


def test_one_source_is_passed_on_as_it_is_whatever_its_name():
    named, plain = history(icon=temperatures(POOR)), history(**{"": temperatures(POOR)})
    np.testing.assert_equal(named.forecast_inputs(TOMORROW), plain.forecast_inputs(TOMORROW))
    np.testing.assert_equal(named.forecast_inputs(TOMORROW)["temperature"], POOR[TIMES.searchsorted(TOMORROW.starts)])


def test_the_source_that_is_left_is_put_on_the_scale_that_the_model_learnt():
    learnt = history(good=temperatures(GOOD), poor=temperatures(POOR)).weighting
    left = history(poor=temperatures(POOR)).weighed_by(learnt)
    assert error(left) < 0.65 * error(history(poor=temperatures(POOR)))
    assert (left.added_error(TOMORROW) > 1.2).all()
    assert (history(good=temperatures(GOOD)).weighed_by(learnt).added_error(TOMORROW) < 1.02).all()


def test_a_short_source_hands_over_to_a_coarse_long_one_without_its_bias():
    known = history(short=temperatures(GOOD, days=2), long=temperatures(TRUTH + 3 + 0.7 * noise(2), days=9, every=3))
    week = TOMORROW.between(TOMORROW.stop, TOMORROW.stop + 6 * 24)
    misses = known.forecast_inputs(week)["temperature"] - TRUTH[TIMES.searchsorted(week.starts)]
    assert abs(misses.mean()) < 0.5


def test_a_source_counts_for_less_as_its_last_run_ages():
    def pull(days_silent):
        """How far tomorrow's mix follows that run."""
        ours, moved = (
            history(good=temperatures(each, last=DAYS - days_silent, days=11), poor=temperatures(TRUTH + noise(2)))
            for each in (GOOD, GOOD + (TOMORROW.start <= TIMES))
        )
        return np.mean(moved.forecast_inputs(TOMORROW)["temperature"] - ours.forecast_inputs(TOMORROW)["temperature"])

    assert pull(0) > 0.7 > pull(1) > pull(4) > pull(8) == 0


def test_a_new_source_only_fills_in_until_it_has_a_record():
    old, new = temperatures(GOOD, days=2), temperatures(POOR, first=DAYS - 2, hour=8)
    known, later = history(old=old, new=new), TOMORROW.between(TOMORROW.stop, TOMORROW.stop + 24)
    assert error(known, 1, truth=GOOD) == 0
    np.testing.assert_equal(known.forecast_inputs(later)["temperature"], POOR[TIMES.searchsorted(later.starts)])


def test_a_source_that_follows_another_takes_over():
    assert (
        error(
            history(old=temperatures(GOOD, last=DAYS - 3, days=9), new=temperatures(POOR, first=DAYS - 2)),
            2,
            truth=POOR,
        )
        == 0
    )


def test_a_source_earns_no_weight_with_runs_that_came_after_the_gate():
    hindsight = temperatures(TRUTH, hour=1, days=1)
    assert error(history(good=temperatures(GOOD), nowcast=hindsight), truth=GOOD) == 0


def test_weights_rest_on_nothing_after_the_moment():
    gate, turns = NOW - 40 * DAY, TIMES > NOW - 38 * DAY
    steady = history(a=temperatures(GOOD), b=temperatures(POOR))
    swapped = history(a=temperatures(np.where(turns, POOR, GOOD)), b=temperatures(np.where(turns, GOOD, POOR)))
    day = SITE.delivery_day(gate // DAY + 1)
    assert error(swapped) > error(steady)
    np.testing.assert_equal(swapped.at(gate).forecast_inputs(day), steady.at(gate).forecast_inputs(day))


def test_each_variable_comes_from_those_sources_that_have_it():
    humidity = 60 + 10 * noise(6)
    known = history(a=temperatures(GOOD), b=daily({"temperature": POOR, "humidity": humidity}))
    assert error(known, name="humidity", truth=humidity) == 0


def test_winds_are_weighed_across_forms_and_nearby_heights():
    site = SITES["wind"].changed(resolution="PT1H", timezone="UTC")
    speed, bearing = np.abs(8 + 3 * noise(7, 48)), np.radians(350 + 40 * noise(8, 48))
    good = daily({"wind_u_120m": -speed * np.sin(bearing), "wind_v_120m": -speed * np.cos(bearing)})
    poor = daily(
        {"wind_speed_100m": np.abs(1.3 * speed + 2 * noise(9)), "wind_direction_100m": np.degrees(bearing) % 360}
    )
    power = site.capacity / (1 + np.exp(8 - speed))
    both, alone = (
        history(site=site, target=power, measured=False, **each) for each in ({"a": good, "b": poor}, {"a": good})
    )
    ours, expected = (hub_speed(each.forecast_inputs(TOMORROW), 24) for each in (both, alone))
    np.testing.assert_allclose(ours, expected, rtol=0.03)


def test_a_dry_hour_stays_dry_and_the_total_is_that_of_the_better_source():
    rain = np.maximum(noise(10) - 0.8, 0)
    wetter = daily({"precipitation": 1.6 * rain * np.exp(0.5 * noise(11))})
    known = history(a=daily({"precipitation": rain}), b=wetter)
    learnt = replace(known, readings={**known.readings, "precipitation": Series(TIMES, rain)}).at(NOW).weighting
    period = SITE.grid.covering(START + DAY, NOW)
    mixed, fell = (
        history(b=wetter).weighed_by(learnt).forecast_inputs(period)["precipitation"],
        rain[24:][: len(period)],
    )
    assert ((mixed == 0) == (fell == 0)).all()
    assert mixed.sum() == pytest.approx(fell.sum(), rel=0.02)


def test_the_newest_plan_stands_whoever_sent_it():
    well, days = SITES["aquifer"], TIMES[:1] + DAY * np.arange(3)
    plans = [(source, (np.full(3, START + n), days, {"pumping": np.full(3, 5.0 + n)})) for n, source in enumerate("ba")]
    known = History.known_at(START + 9, well, {}, Runs.of_sources(plans))
    assert known.forecast_inputs(well.grid.covering(START + DAY, START + DAY + 1))["pumping"].tolist() == [6]


@pytest.mark.parametrize(
    ("products", "weights"),
    [([[1, 0], [0, 3]], [0.75, 0.25]), ([[1, 1.5], [1.5, 4]], [1, 0]), ([[0, 0], [0, 0]], [0.5, 0.5])],
)
def test_weights_give_the_least_error_and_none_is_negative(products, weights):
    np.testing.assert_allclose(best_weights(np.array(products, float)), weights, atol=1e-6)


@pytest.mark.parametrize("measured", [True, False])
def test_a_source_that_is_stuck_gets_no_weight(measured):
    both = history(measured=measured, a=temperatures(np.full(len(TIMES), 15.0)), b=temperatures(GOOD))
    assert error(both) < 1.05 * error(history(b=temperatures(GOOD)))


@pytest.mark.parametrize("kind", ["load", "wind", "solar", "inflow"])
def test_a_model_that_loses_a_source_stays_ok_and_says_how_much_less_sure_it_is(kind):
    site = SITES[kind].changed(resolution="P1D" if kind == "inflow" else "PT1H")
    whole, trained_at = synthetic(site, NOW, 800 if kind == "inflow" else 30), NOW - 4 * DAY
    runs, random = whole.runs, np.random.default_rng(0)
    noisy = {name: each * random.uniform(0.5, 1.7, len(each)) for name, each in runs.columns.items()}
    poor = ("poor", (runs.issued + 60, runs.times, noisy))

    def having(good):
        return replace(whole, runs=Runs.of_sources([("good", (good.issued, good.times, good.columns)), poor]))

    method, day = (
        train(make_method("auto", site), having(runs).at(trained_at)).method,
        site.delivery_day(NOW // DAY + 1),
    )
    both, one = (issue(method, having(each), day) for each in (runs, whole.at(trained_at).runs))
    assert (both.status, one.status) == ("ok", "ok")
    assert not any("weather source" in note for note in both.forecast.notes)
    assert kind == "inflow" or any("weather source" in note for note in one.forecast.notes)


@pytest.mark.parametrize("seed", range(12))
def test_any_sources_give_a_value_in_range_just_where_one_of_them_has_one(seed):
    random, names = np.random.default_rng(seed), ["temperature", "precipitation", "wind_direction", "wind_speed"]
    site, sources = SITE.changed(resolution=str(random.choice(["PT15M", "PT1H", "PT6H", "P1D"]))), {}
    for source in "abc":
        columns = {
            name: np.abs(noise(random.integers(9))) * random.choice([0, 1, 9]) for name in random.choice(names, 3)
        }
        for column in columns.values():
            column[random.random(len(column)) < random.choice([0, 0, 0.2])] = np.nan
        first, last = np.sort(random.choice([0, 40, DAYS - 9, DAYS - 1, DAYS], 2))
        reach = {"days": random.integers(1, 9), "every": random.choice([1, 3]), "hour": random.integers(-9, 9)}
        sources[source] = daily(columns, first=first, last=last, **reach)
    period = site.grid.covering(START - DAY, NOW + 11 * DAY)
    known = history(site=site, measured=seed % 2, **sources)
    alone = [history(site=site, **{source: batch}).forecast_inputs(period) for source, batch in sources.items()]
    for name, values in known.forecast_inputs(period).items():
        offered = np.any([np.isfinite(each[name]) for each in alone if name in each], axis=0)
        np.testing.assert_array_equal(in_range((name,), values[:, None])[:, 0], offered)
    assert (known.added_error(period) >= 1).all()


def test_noise_in_a_lone_source_does_not_swamp_the_differences_between_its_places():
    truth = {"temperature": TRUTH, "temperature_hill": TRUTH - 2 + 0.5 * noise(12)}
    poor = daily({name: values + 2 * noise(13 + n) for n, (name, values) in enumerate(truth.items())})
    left = history(poor=poor).weighed_by(history(good=daily(truth), poor=poor).weighting)
    inputs = left.forecast_inputs(SITE.grid.covering(NOW - 30 * DAY, NOW))
    assert np.std(inputs["temperature"] - inputs["temperature_hill"]) < 1
