"""Monthly and yearly load, over decades."""

import numpy as np
import pytest

from library.test_methods import whole
from library.test_published_findings import NO_TIMES, made_of
from meltemi_models.basics.errors import BadRequestError
from meltemi_models.basics.periods import YEAR
from meltemi_models.catalog import make_method
from meltemi_models.forecasts.scenarios import with_scenario
from meltemi_models.issuing import issue
from meltemi_models.synthetic import SITES
from meltemi_models.training import train


@pytest.fixture(scope="module")
def economy():
    """Load grows by 0.8 of output's growth, and falls by 0.3 of the price's."""
    random = np.random.default_rng(0)
    output, price, noise = np.exp(
        np.cumsum(random.normal([[0.03], [0.01], [0]], [[0.02], [0.05], [0.003]], (3, 35)), 1)
    )
    site = SITES["load"].changed(resolution="P1Y", inputs=["output", "price"])
    history = made_of(site, 35, load=50 * output**0.8 * price**-0.3 * noise, output=output, price=price)
    period = history.span.between(history.span.stop, history.span.stop + 30)
    return history, train(make_method("driver-network", site), history).method, period


def test_the_driver_network_recovers_elasticities(economy):
    assert economy[1].details()["elasticities"] == pytest.approx({"output": 0.8, "price": -0.3}, abs=0.06)


def test_a_scaled_driver_moves_the_load_by_its_elasticity(economy):
    history, method, period = economy
    plain, richer = (
        whole(method, each, period).forecast
        for each in (history, with_scenario(history, method, NO_TIMES, {}, {"output": 1.3}))
    )
    assert "lacks output, price" in plain.notes[0]
    np.testing.assert_allclose(richer.value / plain.value, 1.3**0.8, rtol=0.03)


def test_drivers_that_are_given_for_a_few_years_are_followed_between_them(economy):
    history, method, period = economy
    output, price = (history.readings[name].values[-1] for name in ("output", "price"))
    rows = {"output": output * 1.05 ** np.array([10, 30]), "price": np.full(2, price)}
    made = whole(method, with_scenario(history, method, period.starts[[9, 29]], rows, {}), period)
    assert made.status == "ok"
    np.testing.assert_allclose(made.forecast.value, history.target[-1] * 1.05 ** (0.8 * np.arange(1, 31)), rtol=0.06)


def test_auto_continues_yearly_growth(economy):
    history, _, period = economy
    value = whole(train(make_method("auto", history.site), history).method, history, period).forecast.value
    past_growth = np.log(history.target[-1] / history.target[0]) / ((history.span.end - history.span.start) / YEAR)
    assert np.log(value[9] / history.target[-1]) / 10 == pytest.approx(past_growth, abs=0.015)


def test_a_year_has_one_answer_however_far_the_request_reaches(economy):
    history, method, period = economy
    rows = {"output": history.readings["output"].values[-1] * 1.07 ** np.array([10, 20, 30])}
    supposed = with_scenario(history, method, period.starts[[9, 19, 29]], rows, {})
    far, near = (
        whole(method, supposed, each).forecast.value
        for each in (period, period.between(period.first, period.first + 5))
    )
    np.testing.assert_allclose(near, far[:5])
    assert np.diff(np.log(far)).std() < 0.001


def test_a_driver_known_by_its_growth_cannot_be_supposed_to_vanish(economy):
    history, method, period = economy
    for changes in ((NO_TIMES, {}, {"price": 0}), (period.starts[:1], {"output": np.array([-5.0])}, {})):
        with pytest.raises(BadRequestError, match="above zero"):
            issue(method, with_scenario(history, method, *changes), period)


def decades_of(name, resolution, load, steps):
    site, count = SITES["load"].changed(resolution=resolution, inputs=["output"]), len(load)
    history = made_of(site, count, load=np.array(load, float), output=100 * 1.02 ** np.arange(count))
    period = history.span.between(history.span.stop, history.span.stop + steps)
    return whole(make_method(name, site).fit(history), history, period).forecast


@pytest.mark.parametrize(
    "load", [[100, 104, 92, 103, 107], [80, 98, 100, 101, 99, 100], [25, 98, 100, 101, 99], [50, *[100] * 15]]
)
def test_one_odd_year_does_not_decide_thirty(load):
    made = decades_of("auto", "P1Y", load, 30)
    np.testing.assert_allclose(made.value, 100, rtol=0.15)
    assert made.quantiles.max() < 1000


@pytest.mark.parametrize("name", ["auto", "trend-network", "hierarchical-som"])
@pytest.mark.parametrize("ramp", [[0.1, 0.4, 0.7], 1 / (1 + np.exp(5 - np.arange(16) * 0.7))])
def test_a_plants_start_up_is_neither_growth_nor_season(name, ramp):
    load = np.append(ramp, np.ones(48 - len(ramp))) * np.random.default_rng(0).normal(100, 0.5, 48)
    np.testing.assert_allclose(decades_of(name, "P1M", load, 120).value, 100, rtol=0.15)


def test_a_part_year_does_not_pass_for_the_work_of_drivers():
    np.testing.assert_allclose(decades_of("driver-network", "P1Y", [5, *[100, 101] * 4], 30).value, 100, rtol=0.1)


def test_fast_growth_goes_on_and_then_fades():
    value = decades_of("auto", "P1Y", 100 * 1.5 ** np.arange(5), 30).value / (100 * 1.5**4)
    assert (value[0], value[-1]) == pytest.approx((1.43, np.exp(1.5)), rel=0.02)
