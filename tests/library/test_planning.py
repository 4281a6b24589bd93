"""Fuzzy arithmetic, against cases worked by hand."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltemi_models.planning.fuzzy import SHOWN, Fuzzy
from meltemi_models.planning.plans import compounded, fuel_need, plant_demand

trapezoids = st.lists(st.floats(-100, 100), min_size=4, max_size=4).map(lambda ends: Fuzzy.trapezoid(*sorted(ends)))


def test_the_centroid_is_that_of_the_area():
    # A ramp of area 1 about 4/3, a block of area 1 about 2.5, and a ramp of area 3 about 5.
    assert Fuzzy.trapezoid(0, 2, 3, 9).centroid == pytest.approx((4 / 3 + 2.5 + 15) / 5)
    assert Fuzzy.crisp(7).centroid == 7


def test_two_years_of_change_compound():
    _, second = compounded(Fuzzy.crisp(100), Fuzzy.trapezoid(-20, -10, 0, 10), years=2)
    np.testing.assert_allclose(second.cuts()[::5], [(0, 64, 121), (0.5, 72.25, 110.25), (1, 81, 100)])


def test_fuel_need_has_curved_sides():
    need = fuel_need(Fuzzy.trapezoid(80, 100, 110, 130), 2, 4)
    # Straight sides would give 230 and 425 halfway up.
    np.testing.assert_allclose(need.cuts()[::5], [(0, 160, 520), (0.5, 225, 420), (1, 300, 330)])


def test_a_plant_follows_its_line_widened_by_the_scatter_about_it():
    output, consumption = np.array([1.0, 2, 3]), np.array([13.0, 12, 17])
    used, peak = plant_demand(output, consumption, consumption / 2, Fuzzy.crisp(2))
    # The line is 10 + 2x, its residuals are 1, -2 and 1, and Student's t with one degree of freedom is a tangent.
    margin = np.tan(np.pi * 0.475 / 2) * np.sqrt(6) * np.sqrt(4 / 3)
    np.testing.assert_allclose(used.cuts()[5::5], [(0.5, 14 - margin, 14 + margin), (1, 14, 14)])
    np.testing.assert_allclose(peak.high, used.high / 2)


def test_three_periods_give_wide_cuts_but_a_centroid_near_the_data():
    past = np.array([(400, 95, 5.1), (410, 99, 5.0), (430, 96, 5.3)]).T
    used, peak = plant_demand(*past, Fuzzy.trapezoid(380, 420, 440, 470))
    assert (used.centroid, peak.centroid) == pytest.approx((96.7, 5.13), rel=0.25)


@given(trapezoids, trapezoids, st.floats(0, 1), st.floats(0, 1))
def test_cuts_nest_and_hold_every_result_of_their_operands(one, other, first, second):
    x, y = one.low + first * (one.high - one.low), other.low + second * (other.high - other.low)
    for result, crisp in ((one + other, x + y), (one * other, x * y)):
        assert ((result.low - 1e-9 <= crisp) & (crisp <= result.high + 1e-9)).all()
        assert (np.diff(result.low[: len(SHOWN)]) >= -1e-9).all()
        assert (np.diff(result.high[: len(SHOWN)]) <= 1e-9).all()
        assert result.low[0] - 1e-9 <= result.centroid <= result.high[0] + 1e-9
