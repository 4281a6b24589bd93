import numpy as np
import pytest

from meltemi_models.basics.periods import DAY, HOUR, MINUTE
from meltemi_models.basics.quantities import QUANTITIES
from meltemi_models.data.gridding import onto
from meltemi_models.data.history import History
from meltemi_models.data.outages import Outage
from meltemi_models.data.series import Series, combine
from meltemi_models.data.weather_runs import Runs
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.forecasts.limits import delivered
from meltemi_models.site import Site
from meltemi_models.synthetic import SITES

START = 20_000 * DAY
NAN = np.nan


def site(resolution="PT1H", **settings):
    return Site(**{"kind": "load", "timezone": "UTC", "resolution": resolution, "unit": "MW"} | settings)


def every(seconds, values):
    values = np.array(values, float)
    return Series(START + seconds * np.arange(len(values)), values)[np.isfinite(values)]


def seen(name, series, count, asset=None, now=START + 400 * DAY):
    asset = asset or site()
    first = asset.grid.number(START)
    period = asset.grid.covering(START, START + 1).between(first, first + count)
    return History.known_at(now, asset, {name: series}).measured(name, period)


def test_a_mean_needs_half_its_rows():
    series = every(15 * MINUTE, [1, 2, 3, 4, 1, 2, 3, 4, 5, NAN, 7, NAN, NAN, NAN, NAN, 9])
    np.testing.assert_equal(seen("load", series, 4), [2.5, 2.5, 6, NAN])


def test_a_sum_needs_all_its_rows():
    series = every(HOUR, [1] * 47 + [NAN])
    np.testing.assert_equal(seen("precipitation", series, 2, site("P1D")), [24, NAN])


def test_a_daily_sum_is_shared_among_its_hours():
    np.testing.assert_allclose(seen("precipitation", every(DAY, [24, 48]), 48), [1] * 24 + [2] * 24)


def test_an_hourly_reading_stands_for_its_four_quarter_hours():
    np.testing.assert_equal(seen("load", every(HOUR, [5, 7]), 9, site("PT15M")), [5] * 4 + [7] * 4 + [NAN])


def test_directions_either_side_of_north_average_to_north():
    assert seen("wind_direction", every(30 * MINUTE, [350, 20]), 1) == pytest.approx([5])


def test_least_and_greatest_temperatures_keep_their_extremes():
    series = every(30 * MINUTE, [3, 8])
    assert (seen("temperature_min", series, 1)[0], seen("temperature_max", series, 1)[0]) == (3, 8)


def test_a_weekly_head_counts_for_its_own_day_and_pumping_holds():
    well, series = site("P1D", kind="aquifer"), every(7 * DAY, [10, 20])
    np.testing.assert_equal(seen("head", series, 9, well), [10, *[NAN] * 6, 20, NAN])
    np.testing.assert_allclose(seen("pumping", series, 9, well), [10] * 7 + [20] * 2)


@pytest.mark.parametrize(("delay", "hours", "known"), [(None, 3, 3), (None, 2.99, 2), ("PT2H", 3, 1), ("P2D", 51, 3)])
def test_a_reading_is_known_from_the_end_of_its_interval_plus_the_delay(delay, hours, known):
    history = History.known_at(
        START + int(hours * HOUR), site(reading_delay=delay), {"load": every(HOUR, range(1, 100))}
    )
    assert len(history.readings["load"]) == known


def test_a_history_cannot_be_moved_forward():
    with pytest.raises(ValueError, match="forward"):
        History.known_at(START, site(), {}).at(START + 1)


def runs(*issues):
    """Each issue is its hour and its temperature for the day after START."""
    times = START + DAY + HOUR * np.arange(24)
    return Runs.merge(
        (np.full(24, START + hour * HOUR), times, {"temperature": np.full(24, value)}) for hour, value in issues
    )


@pytest.mark.parametrize(("hour", "expected"), [(7, 10), (19, 20), (60, 10)])
def test_a_coming_day_has_the_newest_weather_and_a_past_one_what_its_gate_saw(hour, expected):
    history = History.known_at(START + hour * HOUR, site(), {}, runs((6, 10), (18, 20)))
    assert set(history.forecast_inputs(site().delivery_day(START // DAY + 1))["temperature"]) == {expected}


def test_a_gap_in_a_newer_run_leaves_the_older_value():
    history = History.known_at(START + 9 * HOUR, site(), {}, runs((6, 10), (8, NAN)))
    assert set(history.forecast_inputs(site().delivery_day(START // DAY + 1))["temperature"]) == {10}


def test_hourly_weather_is_drawn_through_the_quarter_hours():
    weather = Runs.merge(
        [(np.full(3, START - DAY), START + HOUR * np.arange(3), {"temperature": np.array([0.0, 8, 16])})]
    )
    history = History.known_at(START, site("PT15M"), {}, weather)
    values = history.forecast_inputs(history.site.grid.covering(START, START + 4 * HOUR))["temperature"]
    np.testing.assert_allclose(values, [0, 0, 1, 3, 5, 7, 9, 11, 13, 15, 16, 16, NAN, NAN, NAN, NAN])


def test_a_cap_over_part_of_an_interval_counts_in_proportion():
    period = site().grid.covering(START, START + 3 * HOUR)
    outages = [
        Outage(START + 30 * MINUTE, START + 2 * HOUR, 0, 4),
        Outage(START + 105 * MINUTE, START + 2 * HOUR, 0, 0),
    ]
    history = History(site(), START + DAY, {"load": every(HOUR, [10])}, outages=outages)
    assert delivered(Forecast(period, np.full(3, 10.0), np.full((3, 11), 10.0)), history, None).value.tolist() == [
        7,
        3,
        10,
    ]


def test_a_newer_coarser_run_hides_the_older_rows_between_its_own():
    coarse = START + DAY + 3 * HOUR * np.arange(8)
    weather = runs((6, 0)).plus(np.full(8, START + 8 * HOUR), coarse, {"temperature": np.full(8, 20.0)})
    values = History.known_at(START + 9 * HOUR, site(), {}, weather).forecast_inputs(
        site().delivery_day(START // DAY + 1)
    )
    assert set(values["temperature"][:19]) == {20}


def test_a_newer_plan_holds_from_row_to_row_and_a_scenario_changes_only_its_own_days():
    well, days = site("P1D", kind="aquifer"), START + DAY * np.arange(31)
    plans = [
        (np.full(31, START - 9), days, {"pumping": np.full(31, 100.0)}),
        (np.full(2, START), days[::30], {"pumping": np.zeros(2)}),
    ]
    history = History(
        well, START, {}, Runs.merge(plans), scenario_values={"pumping": Series(days[5:6], np.array([7.0]))}
    )
    assert history.forecast_inputs(well.grid.covering(days[3], days[8]))["pumping"].tolist() == [0, 0, 7, 0, 0]


@pytest.mark.parametrize(("now", "known"), [("2026-10-31T12:00", 2), ("2026-11-01", 3)])
def test_a_delay_of_a_month_follows_the_calendar_and_a_station_has_its_own(now, known):
    river = site("P1M", kind="inflow", reading_delay="P1M")
    series = Series(np.array([river.clock.parse(f"2026-{month:02}-01") for month in (7, 8, 9)]), np.ones(3))
    history = History.known_at(
        river.clock.parse(now),
        river,
        dict.fromkeys(("inflow", "precipitation_hill"), series),
        delays={"precipitation_hill": "P2M"},
    )
    assert [len(each) for each in history.readings.values()] == [known, known - 1]


def test_a_meter_that_becomes_as_coarse_as_the_step_is_followed_from_its_third_row():
    times = np.concatenate([START + HOUR * np.arange(48), START + DAY * np.arange(2, 10)])
    assert np.isfinite(seen("load", Series(times, np.arange(56.0) + 50), 10, site("P1D"))[4:]).all()


def test_a_lone_reading_before_a_long_gap_speaks_for_its_own_interval_alone():
    site, start = SITES["load"], 1_790_000_100
    times = start + np.array([0, *range(3000, 3008)]) * 900
    history = History.known_at(int(times[-1]) + 900, site, {"load": Series(times, np.arange(1.0, 10))})
    assert history.target[np.isfinite(history.target)].tolist() == list(range(1, 10))


def test_each_value_counts_for_as_long_as_it_held():
    times = START + np.concatenate([np.arange(-HOUR, 50 * MINUTE, 5 * MINUTE), np.arange(50 * MINUTE, HOUR, 10)])
    assert seen("load", Series(times, np.where(times < START + 50 * MINUTE, 10.0, 100)), 1) == pytest.approx([25])


def test_rows_on_whole_utc_hours_are_split_between_the_hours_of_india():
    np.testing.assert_allclose(seen("load", every(HOUR, [10, 20, 40]), 3, site(timezone="Asia/Kolkata"))[1:], [15, 30])


@pytest.mark.parametrize(("days", "is_known"), [(15, False), (25, False), (30, True)])
def test_a_part_of_a_month_is_not_the_month(days, is_known):
    river = site("P1M", kind="inflow", unit="m3/s")
    june = river.grid.covering(*map(river.clock.parse, ("2024-06-01", "2024-07-01")))
    readings = {"inflow": Series(june.start + DAY * np.arange(-31, days), 100.0 + np.arange(-31, days))}
    assert np.isfinite(History.known_at(START, river, readings).measured("inflow", june)).tolist() == [is_known]


def test_a_row_of_energy_never_covers_a_gap():
    energy = every(HOUR, [4, 4, 4, NAN, NAN, 8])
    np.testing.assert_allclose(seen("load", energy, 24, site("PT15M", unit="MWh"))[::4], [1, 1, 1, NAN, NAN, 2])


@pytest.mark.parametrize(("first", "stop"), [(-9, -2), (-3, 7), (5, 6), (6, 23), (30, 70), (60, 70)])
def test_evenly_spaced_weather_is_interpolated_as_any_other_is(first, stop):
    grid, rows = site("PT15M").grid, every(HOUR, np.random.default_rng(0).normal(10, 3, 12))
    period = grid.covering(START + 900 * first, START + 900 * stop)
    expected = combine(rows, rows.times + HOUR, QUANTITIES["temperature"], period, smooth=True)
    np.testing.assert_array_equal(onto(period, rows.times, {"temperature": rows.values})["temperature"], expected)
