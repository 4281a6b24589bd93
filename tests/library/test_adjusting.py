import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from meltemi_models.basics.periods import HOUR, MINUTE
from meltemi_models.forecasts.adjustments import Adjustment, adjusted, adjusted_finely
from meltemi_models.forecasts.forecast import NORMAL, Forecast
from meltemi_models.forecasts.resampling import resampled
from meltemi_models.synthetic import SITES

SITE = SITES["wind"]
DAY = SITE.grid.covering(SITE.clock.parse("2026-10-25"), SITE.clock.parse("2026-10-26"))
QUARTERS = SITE.at_resolution("PT15M").grid.covering(DAY.start, DAY.end)
VALUE = 10 + 9 * np.sin(np.arange(25) / 2)


def forecast(ceiling):
    quantiles = (VALUE[:, None] + 3 * NORMAL).clip(0, ceiling)
    return Forecast(DAY, VALUE, quantiles, bounds=np.tile([0, ceiling], (25, 1)))


@st.composite
def adjustments(draw):
    start = DAY.start + 5 * MINUTE * draw(st.integers(-20, 320))
    operation = draw(st.sampled_from(["add", "scale", "set"]))
    amount = draw(st.floats(0, 3) if operation == "scale" else st.floats(-25, 25))
    return Adjustment(start, start + 5 * MINUTE * draw(st.integers(1, 60)), operation, amount)


@settings(max_examples=150)
@given(st.lists(adjustments(), max_size=4), st.sampled_from([20.0, np.inf]))
def test_quarter_hours_keep_each_hours_mean_their_bounds_and_their_order(made, ceiling):
    hours = adjusted(forecast(ceiling), made)
    fine = adjusted_finely(resampled(forecast(ceiling), QUARTERS, summed=False), hours, made, summed=False)
    np.testing.assert_allclose(fine.value.reshape(25, 4).mean(axis=1), hours.value, atol=1e-9)
    for each in (hours, fine):
        table = np.column_stack([each.value, each.quantiles])
        assert -1e-9 <= table.min() <= table.max() <= ceiling + 1e-9
        assert (np.diff(each.quantiles) >= -1e-9).all()


def test_part_of_an_interval_gets_that_part_of_the_change():
    half = Adjustment(DAY.start + HOUR // 2, DAY.start + HOUR, "set", 4)
    assert adjusted(forecast(20), [half]).value[:2].tolist() == [7, VALUE[1]]


def test_factors_upon_factors_stay_finite_in_single_precision():
    scaled = adjusted(forecast(np.inf), [Adjustment(DAY.start, DAY.end, "scale", 1000)] * 200)
    assert scaled.quantiles.max() < np.finfo(np.float32).max
