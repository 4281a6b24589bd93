from datetime import date, datetime
from importlib.resources import files
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from meltemi_models.basics.periods import DAY, HOUR, Clock, Duration, Grid, clock, day_number, step_of
from meltemi_models.features.calendar import Calendar
from meltemi_models.site import Site

ZONES = [
    "UTC",
    "Europe/Athens",
    "America/Sao_Paulo",
    "Australia/Lord_Howe",
    "Asia/Kathmandu",
    "America/Havana",
    "Pacific/Apia",
]
zones, instants = st.sampled_from(ZONES), st.integers(-2_000_000_000, 4_000_000_000)
steps = st.sampled_from(["PT1M", "PT15M", "PT1H", "PT3H", "P1D", "P1W", "P1M", "P3M", "P1Y"])


def site(**settings):
    return Site(**{"kind": "load", "timezone": "Europe/Berlin", "resolution": "PT15M", "unit": "MW"} | settings)


@pytest.mark.parametrize(
    ("day", "start", "count"),
    [
        (date(2026, 1, 15), "2026-01-15T00:00:00+01:00", 96),
        (date(2026, 3, 29), "2026-03-29T00:00:00+01:00", 92),
        (date(2026, 10, 25), "2026-10-25T00:00:00+02:00", 100),
    ],
)
def test_a_delivery_day_has_as_many_quarter_hours_as_its_clock_gives(day, start, count):
    period = site().delivery_day(day_number(day))
    assert (site().clock.text(period.start), len(period)) == (start, count)


def test_a_finnish_asset_delivers_from_one_to_one_on_the_central_european_market():
    finnish, day = site(timezone="Europe/Helsinki", market_timezone="Europe/Berlin"), day_number(date(2026, 7, 15))
    assert finnish.clock.text(finnish.delivery_day(day).start) == "2026-07-15T01:00:00+03:00"
    assert finnish.clock.text(finnish.market.gate_of(day)) == "2026-07-14T13:00:00+03:00"


def test_hours_in_india_start_on_the_local_hour():
    india = site(timezone="Asia/Kolkata", resolution="PT1H")
    assert india.clock.text(india.grid.start(india.grid.number(1_800_000_000))).endswith(":00:00+05:30")


def test_a_day_whose_midnight_is_skipped_starts_at_one():
    local = clock("America/Sao_Paulo")
    assert local.text(local.parse("2017-10-15")) == "2017-10-15T01:00:00-02:00"


@pytest.mark.parametrize(
    ("text", "fault"), [("2026-03-29T02:30", "does not exist"), ("2026-10-25T02:30", "occurs twice")]
)
def test_a_local_time_that_names_no_single_instant_is_refused(text, fault):
    with pytest.raises(ValueError, match=fault):
        clock("Europe/Berlin").parse(text)


def test_a_month_after_the_31st_is_the_last_of_the_next_month():
    local = clock("Europe/Berlin")
    assert local.text(local.after(local.parse("2026-01-31T10:00"), Duration(months=1))) == "2026-02-28T10:00:00+01:00"


@pytest.mark.parametrize("text", ["PT7M", "PT90M", "PT30S", "P2D", "P5M", "P2Y", "PT0M", "15min", "P", "P1DT"])
def test_a_step_that_does_not_tile_the_calendar_is_refused(text):
    with pytest.raises(ValueError, match=r"step|duration"):
        step_of(text)


@given(zones, instants)
def test_times_are_written_as_the_standard_library_writes_them(zone, instant):
    expected = datetime.fromtimestamp(instant, ZoneInfo(zone)).isoformat()
    assert clock(zone).texts(np.array([instant])) == [expected]
    assert clock(zone).parse(expected) == instant


@given(zones, steps, instants)
def test_every_instant_lies_in_its_own_interval(zone, step, instant):
    grid = Grid(clock(zone), step_of(step))
    number = grid.number(instant)
    assert grid.start(number) <= instant < grid.start(number + 1)


@given(zones, st.integers(1, 40_000))
def test_the_gate_comes_on_the_day_before_delivery(zone, day):
    market = site(timezone=zone, gate="02:30").market
    assert 0 <= market.bounds(day)[0] - market.gate_of(day) < DAY + HOUR


@given(st.integers(0, 300), st.integers(0, 400), st.integers(0, 10**6))
def test_a_duration_reads_back_as_written(months, days, seconds):
    duration = Duration(months, days, seconds)
    assert Duration.parse(str(duration)) == duration


@pytest.mark.parametrize("zone", ["America/Edmonton", "America/Vancouver", "Africa/Casablanca"])
def test_the_pinned_zone_files_decide(zone):
    with files("tzdata.zoneinfo").joinpath(zone).open("rb") as file:
        expected = datetime(2027, 1, 15, tzinfo=ZoneInfo.from_file(file))
    assert Clock(zone).parse("2027-01-15") == expected.timestamp()


@pytest.mark.parametrize(
    ("country", "subdivision", "day"),
    [("DE", "DE-BY", "2026-01-06"), ("SE", None, "2026-06-19"), ("GB", None, "2026-04-06")],
)
def test_the_days_that_people_really_have_off_are_holidays(country, subdivision, day):
    site = Site(kind="load", timezone="UTC", resolution="PT1H", unit="MW", country=country, subdivision=subdivision)
    number = site.clock.parse(day) // DAY
    assert Calendar.of(number, number + 1, site.country, site.subdivision).holiday.tolist() == [True]
