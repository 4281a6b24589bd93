"""Condensed readings give the grid what the single readings would."""

import numpy as np
import pytest

from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.cleaning import Flag
from meltemi_models.data.condensing import condensed
from meltemi_models.data.history import History
from meltemi_models.data.series import Series
from meltemi_models.synthetic import SITES

LOAD, START = SITES["load"], 20_000 * DAY
# Ten-minute rows, then a row every five seconds with an hour missing, then one every second.
TIMES = START + np.concatenate(
    [
        np.arange(0, DAY, 600),
        np.arange(DAY, 30 * HOUR, 5),
        np.arange(31 * HOUR, 36 * HOUR, 5),
        np.arange(36 * HOUR, 40 * HOUR),
    ]
)
LENGTHS = np.minimum(np.diff(TIMES, append=TIMES[-1] + 1), np.where(TIMES < START + DAY, 600, 5))
WAVE = 100 + 20 * np.sin(TIMES / 9000) + np.random.default_rng(0).normal(0, 1, len(TIMES))


def on_grid(site, name, series):
    history = History.known_at(START + 2 * DAY, site, {name: series})
    return history.measured(name, site.grid.covering(START, START + 40 * HOUR))


@pytest.mark.parametrize(
    ("site", "name", "values"),
    [
        (LOAD, "load", WAVE),
        (LOAD.changed(resolution="PT1M"), "load", WAVE),
        (LOAD.changed(unit="MWh", timezone="Asia/Kathmandu", resolution="PT1H"), "load", WAVE * LENGTHS / HOUR),
        (LOAD, "precipitation", WAVE * LENGTHS / 1e5),
        (LOAD, "wind_direction", (WAVE - 100) % 360),
        (LOAD, "temperature_max", WAVE / 5),
        (SITES["aquifer"].changed(resolution="PT1H"), "pumping", WAVE),
    ],
)
def test_rates_amounts_sums_directions_extremes_and_held_rates_combine_as_before(site, name, values):
    means = condensed(name, Series(TIMES, values), site)
    assert len(means) < len(TIMES) / 10
    np.testing.assert_allclose(on_grid(site, name, means), on_grid(site, name, Series(TIMES, values)), 1e-4, 1e-3)


@pytest.mark.parametrize("fault", [-9999, 0, 4000])
def test_a_few_wrong_seconds_do_not_reach_the_mean(fault):
    values = WAVE.copy()
    values[-5000:-4995] = fault
    faulty, sound = (condensed("load", Series(TIMES, each), LOAD).values for each in (values, WAVE))
    np.testing.assert_allclose(faulty, sound, rtol=1e-3)


def test_a_long_fault_is_still_flagged():
    values = np.where((TIMES >= START + 37 * HOUR) & (TIMES < START + 38 * HOUR + 900), -9999, WAVE)
    history = History.known_at(START + 2 * DAY, LOAD, {"load": condensed("load", Series(TIMES, values), LOAD)})
    assert np.count_nonzero(history.flags("load") == Flag.NO_DATA) == 15


@pytest.mark.parametrize("times", [np.arange(0, DAY, 60), np.array([0, 3, 10, 11, 30, 42, 2000, 4000])])
def test_minutes_and_values_sent_on_change_stay_as_they_are(times):
    series = Series(START + times, WAVE[: len(times)])
    assert condensed("load", series, LOAD) is series


@pytest.mark.parametrize("spacing", [1, 10, 30])
@pytest.mark.parametrize("resolution", ["PT15M", "PT1M"])
def test_no_mean_depends_on_a_later_value(spacing, resolution):
    site, times = LOAD.changed(resolution=resolution), START + np.arange(0, HOUR, spacing)
    values = WAVE[: len(times)].copy()
    for gate in START + np.array([5, 20, 25, 50]) * 60:
        # Whether these are faults would be plain from what follows.
        for fault in (0, 4000, 9999):
            values[times.searchsorted(gate) - 1] = fault
            passed, stayed = (Series(times, np.where(times < gate, values, later)) for later in (100, fault + 0.5))
            ours, theirs = (condensed("load", each, site).between(START, gate) for each in (passed, stayed))
            np.testing.assert_array_equal(ours.values, theirs.values)
