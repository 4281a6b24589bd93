"""Steps finer than an asset's own."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from meltemi_models.forecasts.smoothing import smooth_means
from meltemi_models.synthetic import SITES

SITE = SITES["wind"]
DAY = SITE.delivery_day(20_000)


def finer(means, step="PT15M", breaks=(), floor=-np.inf, ceiling=np.inf):
    edges = SITE.changed(resolution=step).grid.covering(DAY.start, DAY.end).edges
    jumps = np.isin(np.arange(1, len(DAY)), breaks)
    return smooth_means(np.array([means], float), DAY, edges, jumps, np.array(floor), np.array(ceiling))[0]


def test_quarter_hours_follow_the_curve_that_the_hours_were_means_of():
    curve = 100 + 30 * np.sin(np.arange(96) * 2 * np.pi / 48 + 0.3)
    hours = curve.reshape(24, 4).mean(axis=1)
    assert np.abs(finer(hours) - curve).mean() < 0.1 * np.abs(hours.repeat(4) - curve).mean()


@settings(max_examples=40)
@given(st.integers(0, 1000), st.sampled_from(["PT1M", "PT15M", "PT20M"]))
def test_each_hour_keeps_its_energy_between_zero_and_the_capacity(seed, step):
    hours = np.random.default_rng(seed).normal(5, 5, 24).clip(0, 10)
    drawn = finer(hours, step, ceiling=10)
    np.testing.assert_allclose(drawn.reshape(24, -1).mean(axis=1), hours, atol=1e-12)
    assert 0 <= drawn.min() <= drawn.max() <= 10


def test_a_step_between_plateaus_does_not_ring():
    hours = np.repeat([3, 9, 0], 8)
    np.testing.assert_allclose(finer(hours), hours.repeat(4))


def test_a_straight_line_stays_one_up_to_a_break():
    jump = np.where(np.arange(96) >= 40, 50, 0)
    line = np.arange(96) + jump + 1.0
    np.testing.assert_allclose(finer(line.reshape(24, 4).mean(axis=1), breaks=[10]), line)
