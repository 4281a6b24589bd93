from dataclasses import replace

import numpy as np
import pytest

from meltemi_models.data.cleaning import Flag
from meltemi_models.data.cleaning_rules import no_data
from meltemi_models.data.mistakes import likely_mistakes
from meltemi_models.data.series import Series
from meltemi_models.evaluation.quality import gaps
from meltemi_models.synthetic import SITES, synthetic

NOW = 1_784_000_000
ROWS = slice(1000, 1030)


def changed(kind, name, change, days=60):
    history = synthetic(SITES[kind], NOW, days if kind in ("load", "wind", "solar") else 3000)
    series = history.readings[name]
    values = series.values.copy()
    change(values)
    return replace(history, readings={**history.readings, name: Series(series.times, values)})


def setting(rows, value):
    def change(values):
        values[rows] = value(values) if callable(value) else value

    return change


@pytest.mark.parametrize("kind", list(SITES))
def test_sound_data_has_no_flags_and_no_likely_mistakes(kind):
    history = changed(kind, SITES[kind].target, lambda _: None)
    assert sum(np.count_nonzero(history.flags(name)) for name in history.readings) == 0
    assert list(likely_mistakes(history)) == []


@pytest.mark.parametrize(
    ("kind", "name", "rows", "value", "flag"),
    [
        ("load", "load", ROWS, -9999, Flag.NO_DATA),
        ("load", "load", slice(1000, 1001), 65535, Flag.NO_DATA),
        ("load", "temperature", ROWS, 85, Flag.OUT_OF_RANGE),
        ("wind", "power", ROWS, 40, Flag.OUT_OF_RANGE),
        ("load", "load", slice(1000, 1001), lambda values: 3 * values[999], Flag.SPIKE),
        ("load", "load", slice(-1, None), lambda values: 3 * values[-2], Flag.SPIKE),
        ("aquifer", "head", slice(1000, 1002), lambda values: values[999] + 5, Flag.SPIKE),
        ("aquifer", "head", slice(1000, 1005), lambda values: 1000 * values[1000:1005], Flag.SPIKE),
        ("load", "load", ROWS, lambda values: values[999], Flag.STUCK),
        ("wind", "power", ROWS, 12.345, Flag.STUCK),
        ("load", "temperature", slice(1000, 1200), lambda values: values[999], Flag.STUCK),
        ("load", "load", ROWS, 0, Flag.DEAD),
        ("load", "load", slice(-2, None), 0, Flag.DEAD),
        ("aquifer", "head", ROWS, 0, Flag.DEAD),
    ],
)
def test_a_fault_is_flagged_and_nothing_around_it(kind, name, rows, value, flag):
    flags = changed(kind, name, setting(rows, value)).flags(name)
    assert set(flags[rows][1:]) | {flags[rows][-1]} == {flag}
    flags[rows] = 0
    assert not flags.any()


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("wind", setting(slice(500, 600), 29.4)),  # full output for days
        ("load", setting(slice(3000, None), lambda values: 0.6 * values[3000:])),  # a lockdown
        ("load", setting(slice(3000, 3300), lambda values: 1.5 * values[3000:3300])),  # a heat wave
        ("load", setting(slice(None), lambda values: np.round(values - 400))),  # net load, through zero and -99
        ("load", setting(slice(None), lambda values: np.round(values * 25))),  # through 9999
        (
            "load",
            setting(slice(None), lambda values: np.where(np.arange(len(values)) % 96 < 40, 0, values)),
        ),  # shut at night
        ("aquifer", setting(slice(1000, 1100), lambda values: np.quantile(values, 0.02))),  # a well at its floor
        ("inflow", setting(slice(50, 51), 2000)),  # a flood
    ],
)
def test_real_things_survive(kind, change):
    target = SITES[kind].target
    assert not changed(kind, target, change).flags(target).any()


def test_a_turbine_that_stands_in_good_wind_is_atypical_and_one_in_a_calm_is_not():
    history = changed("wind", "power", setting(slice(300, 500), 0))
    flags, speed = history.flags("power")[300:500], history.readings["wind_speed"].values[300:500]
    assert (set(flags[speed > 7]), set(flags[speed < 3])) == ({Flag.STANDSTILL}, {Flag.NONE})


def test_a_row_with_too_many_invalid_seconds_is_invalid():
    history = synthetic(SITES["wind"], NOW, 5)
    lost = Series(history.readings["power"].times[:3], np.array([0, 300, 600.0]))
    flags = replace(history, readings={**history.readings, "invalid_seconds": lost}).flags("power")
    assert flags[:4].tolist() == [0, 0, Flag.INVALID_SECONDS, 0]


def test_a_code_within_a_series_range_is_caught_by_its_neighbours():
    assert no_data(np.array([60e3, 62e3, 64e3, 65535, 66e3, 64e3, 62e3, 65535, 60e3])).nonzero()[0].tolist() == [7]


def test_a_wild_value_that_sticks_is_flagged_whole_and_the_recovery_is_believed():
    flags = changed("load", "load", setting(slice(-20, -1), 90)).flags("load")
    assert (flags[-20:-1].all(), flags[-1]) == (True, 0)


def test_a_gap_is_reported_with_the_rows_that_it_lacks():
    history = synthetic(SITES["wind"], NOW, 5)
    power = history.readings["power"]
    [gap] = gaps(replace(history, readings={"power": power[np.r_[:50, 53 : len(power)]]}), "power")
    assert (gap.start, gap.end, gap.count) == (power.times[50], power.times[53], 3)


@pytest.mark.parametrize(
    ("kind", "name", "change", "hint"),
    [
        ("aquifer", "precipitation", lambda values: values / 1000, "metres"),
        ("load", "temperature", lambda values: values + 273.15, "kelvin"),
        ("wind", "power", lambda values: values * 1000, "capacity"),
        ("wind", "wind_speed", lambda values: values * 3.6, "km/h"),
        ("load", "load", np.cumsum, "running total"),
        ("wind", "power", lambda values: np.roll(values, 2), "hours later"),
        ("load", "temperature", lambda values: np.roll(values, -12), "3.0 hours earlier"),
    ],
)
def test_a_likely_mistake_is_named(kind, name, change, hint):
    found = likely_mistakes(changed(kind, name, setting(slice(None), change)))
    assert hint in {each.subject: each.message for each in found}[name]
