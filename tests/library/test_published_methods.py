"""What every published method must do, on synthetic assets."""

import json
import pickle
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from library.test_methods import NOW, whole
from library.test_no_leak import spoiled_after
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import DAY, HOUR, YEAR
from meltemi_models.catalog import CATALOG, make_method
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.data.weather_runs import Runs
from meltemi_models.evaluation.validation import usual_period
from meltemi_models.methods import calibration
from meltemi_models.synthetic import SITES, synthetic

PUBLISHED = {
    name: kind
    for name, entry in CATALOG.items()
    for kind, method in entry.classes.items()
    if issubclass(method, calibration.Calibrated)
}
RESOLUTIONS = {"trend-network": "P1M", "driver-network": "P1Y"}
DAYS = {"PT15M": 35, "PT1H": 35, "P1D": 800, "P1M": 12 * 365, "P1Y": 30 * 365}
SMALL = {
    "genetic-network": {"generations": 20},
    "swarm-network": {"iterations": 20},
    "narx": {"hidden": 3, "lagged_errors": True},
    "similar-day": {"hidden": 2, "search_days": 21},
    "hierarchical-som": {"lower": 4, "upper": 2},
    "anfis": {"rules": 2},
    "arma": {"seasonal_autoregressive": 0, "seasonal_moving_average": 0},
    "head-change-network": {"runs": 3},
}
methods = pytest.mark.parametrize("name", list(PUBLISHED))


@pytest.fixture(autouse=True)
def few_origins(monkeypatch):
    monkeypatch.setattr(calibration, "ORIGINS", 4)


@cache
def world(name, resolution=None, days=None):
    site = SITES[PUBLISHED[name]]
    site = site.changed(resolution=resolution or RESOLUTIONS.get(name, site.resolution))
    history = synthetic(site, NOW, days or DAYS[site.resolution])
    if name != "driver-network":
        return history
    output = replace(history.readings["load"], values=history.readings["load"].values ** 2)
    return History.known_at(NOW, site.changed(inputs=["output"]), {**history.readings, "output": output})


def fit(name, history, **parameters):
    return make_method(name, history.site, SMALL.get(name, {}) | parameters).fit(history)


@cache
def fitted(name):
    return fit(name, world(name))


def test_the_catalogue_holds_every_published_method_without_importing_their_learners():
    assert len(PUBLISHED) == 16
    code = "import sys, meltemi_models.catalog; print({'sklearn', 'statsmodels', 'pandas', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "set()"


@methods
def test_every_parameter_is_described_and_bounded(name):
    for parameter in CATALOG[name].parameters["properties"].values():
        assert parameter["description"]
        assert parameter["type"] == "boolean" or parameter.keys() & {"enum", "maximum", "exclusiveMaximum", "maxItems"}


@methods
def test_what_came_later_changes_nothing_and_a_seed_gives_one_answer(name):
    history = world(name)
    site, moment = history.site.changed(reading_delay="PT90M"), NOW - DAYS[history.site.resolution] * DAY // 7
    period, results = usual_period(site, site.market.days.number(moment) + 1), []
    for each in (replace(history, site=site), spoiled_after(moment, history, site, np.random.default_rng(0))):
        method = fit(name, each.at(moment), seed=7)
        results.append((whole(method, each.at(moment), period).forecast.quantiles.tolist(), method.details()))
    assert results[0] == results[1]


@pytest.mark.parametrize("name", ["genetic-network", "twin-network", "direct", "head-change-network"])
def test_another_seed_gives_another_answer(name):
    first, second = (whole(each, world(name)).forecast.value for each in (fitted(name), fit(name, world(name), seed=1)))
    assert (first != second).any()


@methods
@pytest.mark.parametrize(("days_later", "hours"), [(0, 25), (-210, 23)])
def test_a_clock_change_day_is_forecast_and_learnt_from(name, days_later, hours):
    site = world(name).site
    day = site.market.days.number(NOW) + 1 + days_later
    for issued_on in (day - 1, day + 1):
        history = synthetic(site, site.market.gate_of(issued_on + 1), 30) if site.step < DAY else world(name)
        period = site.delivery_day(issued_on + 1) if site.step < DAY else None
        forecast = whole(fitted(name), history, period).forecast
        if site.step < DAY:
            assert len(forecast.value) * site.step == (hours if issued_on < day else 24) * HOUR
            assert not forecast.degraded


@methods
def test_predict_changes_nothing_and_survives_storing(name):
    history, stored = world(name), pickle.dumps(fitted(name))
    first = whole(fitted(name), history).forecast
    assert whole(fitted(name), replace(history, now=NOW + 2 * YEAR)).status == "degraded"
    for method in (fitted(name), pickle.loads(stored)):
        np.testing.assert_array_equal(whole(method, history).forecast.quantiles, first.quantiles)


@methods
def test_details_are_small_plain_json(name):
    details = fitted(name).details()
    text = json.dumps(details, allow_nan=False)
    assert json.loads(text) == details
    assert 60 < len(text) < 30_000


@methods
def test_any_period_is_forecast_up_to_the_longest_horizon(name):
    history = world(name)
    period = history.site.grid.covering(NOW, history.site.clock.after(NOW, history.site.longest_horizon))
    forecast = whole(fitted(name), history, period).forecast
    assert (np.abs(forecast.value - np.nanmean(history.target)) < 4 * np.nanmax(history.target)).all()
    for first in (0, 5, len(period) - 4):
        part = period.between(period.first + first, period.first + first + 4)
        alone = whole(fitted(name), history, part).forecast
        np.testing.assert_allclose(alone.value, forecast.during(part).value, rtol=0.01)


@methods
def test_gaps_and_no_weather_still_give_a_forecast_that_says_what_it_lacks(name):
    history, target = world(name), world(name).site.target
    series = history.readings[target]
    kept = np.random.default_rng(0).random(len(series)) < 0.8
    kept[len(kept) // 2 : len(kept) * 2 // 3], kept[-1] = False, True
    bare = replace(history, readings={target: series[kept]}, runs=Runs())
    used_weather, method = fitted(name).weather != "none", fit(name, bare)
    blind, needs_weather = (
        whole(fitted(name), bare),
        used_weather and name not in ("trend-network", "head-change-network"),
    )
    assert (blind.status, bool(blind.forecast.notes)) == ("degraded" if needs_weather else "ok", used_weather)
    assert method.weather == "none"
    assert whole(method, bare).status == ("degraded" if used_weather and name != "trend-network" else "ok")


@methods
@pytest.mark.parametrize("resolution", ["PT10M", "PT6H", "P1D", "P1W", "P3M", "P1Y"])
def test_at_every_step_a_method_works_from_the_least_history_or_says_why_not(name, resolution):
    site = SITES[PUBLISHED[name]].changed(resolution=resolution, inputs=["output"])
    try:
        days = (make_method(name, site).min_history(site) + 2 * site.step) / DAY
    except BadRequestError as error:
        assert "step" in error.message  # noqa: PT017
    else:
        history = world(name, resolution, days)
        whole(fit(name, history), history)


@methods
def test_a_target_that_never_moves_is_forecast_as_it_is(name):
    history = world(name)
    level = Series(history.span.starts, np.full(len(history.span), 5.0))
    flat = replace(history, readings={**history.readings, history.site.target: level})
    np.testing.assert_allclose(whole(fit(name, flat), flat).forecast.value, 5, atol=0.1)
