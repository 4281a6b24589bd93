"""Files that could be read wrongly without anyone noticing."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from meltemi.problems import Invalid
from meltemi.reader import delimited
from meltemi_models.site import Site
from support.files import FARM, read

START = datetime(2026, 1, 1, tzinfo=UTC)


def long_file(count, header="time,power,note", row="{time},{n},ok"):
    return [header, *(row.format(time=(START + timedelta(minutes=n)).isoformat(), n=n) for n in range(count))]


@pytest.mark.parametrize(
    "content",
    [
        "Date,2026-01-01\ntime,power\n2026-07-13 10:00,5",
        "Date,2026-01-01\nTime,08:30\nStart,auto\ntime,power\n2026-07-13 10:00,5",
        "Site,North\nDate,2026-01-01\nUnit,T1\nZeitpunkt,power\n2026-07-13 10:00,5",
        "time,12345678,power\n2026-07-13 10:00,1,5",
        "Date,Hour,power\n2026-07-13,10,5",
        "Date,Hour,power\n46216,10,5",
        "Date,Hour,power\n2026-07-13 10:00,11,5",
        "Date,Hour Ending,power\n7/13/2026 12:00:00 AM,11,5",
        "Date,End Time,power\n2026-07-13,11:00,5",
        "Start Date,Start Time,power\n2026-07-13,10:00,5",
        "Date,Time,power\n2026-07-13,10:00-11:00,5",
        "Date (UTC),Time,power\n2026-07-13,07:00,5",
        "Date,Time (UTC),Time,power\n2026-07-13,23:00,10:00,5",
        "utc_timestamp,power\n2026-07-13 07:00,5",
        "Time (GMT+01:00),power\n2026-07-13 08:00,5",
        "Time [Europe/Berlin],power\n2026-07-13 09:00,5",
        "Time (UTC+05:30),power\n2026-07-13 12:30,5",
        "Time (EEST),power\n2026-07-13 10:00,5",
        "time,Power \uff08MW\uff09\n2026-07-13 10:00,0.005",
        'time,"Power\n(MW)"\n2026-07-13 10:00,0.005',
        'time,power,note\n2026-07-13 10:00,5,"Fixed\n2026-07-01, by Ann"',
        "time,power\n2026-07-13 10:00,5\n2026-07-13 10:00,#DIV/0!",
    ],
)
def test_each_of_these_is_5_kw_at_ten_in_athens(content):
    batch = read(content)
    assert (FARM.clock.texts(batch.times), batch.values["power"].tolist()) == (["2026-07-13T10:00:00+03:00"], [5])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Time (EST),power\n2026-07-13 10:00,5", "option timezone"),
        ("Date,Hour,power\n2026-07-13,23,5\n2026-07-13,24,5", "label=end"),
        ("Date,Time,power\n2026-13-13,10:00,5", "'2026-13-13 10:00' is not a time"),
        ("End,power\n2026-07-13 10:10,5", "one row does not show"),
        ('time,power,note\n2026-07-13 10:00,5,"oil\n2026-07-13 11:00,6,ok', "row 2: a quote"),
        ('time,power,note\n2026-07-13 10:00,5,"oil\n2026-07-13 11:00,6,low"\n2026-07-13 12:00,7,', "row 2: a quote"),
        ("time,power,ws\n2026-07-13 10:00,5,6\ntime,ws,power\n2026-07-13 11:00,6,5", "row 3: starts a table"),
    ],
)
def test_each_of_these_is_refused_with_its_cause(content, cause):
    with pytest.raises(Invalid, match=cause):
        read(content, on_error="skip")


def test_an_issue_time_in_two_columns_is_not_taken_for_midnight():
    with pytest.raises(Invalid, match="could each be"):
        read("Issue Date,Issue Time,time,temperature\n2026-07-12,18:00,2026-07-13 10:00,5", forecasts=True)


def test_brackets_may_hold_part_of_the_name():
    batch = read(
        'time,Temperature (max),"Temperature (min, °F)",Wind Speed (100 m) (km/h),Power (avg),Power (max),'
        "Sunshine (min)\n2026-07-13,30,50,36,5,9,90"
    )
    assert {name: column[0] for name, column in batch.values.items()} == {
        "temperature_max": 30,
        "temperature_min": 10,
        "wind_speed_100m": 10,
        "power": 5,
        "power_max": 9,
        "sunshine": 1.5,
    }


@pytest.mark.parametrize(
    ("day", "ends", "first", "minutes"),
    [
        ("03-29", "02:00 04:00 05:00", "01:00:00+02:00", 60),
        ("03-29", "02:00 03:00 05:00", "01:00:00+02:00", 60),
        ("10-25", "02:00 03:00 03:00 04:00 05:00", "01:00:00+03:00", 60),
        ("10-25", "02:00 03:00 04:00 04:00 05:00", "01:00:00+03:00", 60),
        ("10-25", "03:00 03:30 03:00 03:30 04:00", "02:30:00+03:00", 30),
        ("10-25", "03:00 03:30 04:00 03:30 04:00", "02:30:00+03:00", 30),
        ("07-13", "00:59:59 01:59:59 02:59:59", "00:00:00+03:00", 60),
        ("07-13", "00:14 00:29 00:44", "00:00:00+03:00", 15),
    ],
)
def test_end_labels_give_unbroken_intervals(day, ends, first, minutes):
    batch = read("time,power\n" + "\n".join(f"2026-{day} {end},{n}" for n, end in enumerate(ends.split())), label="end")
    assert FARM.clock.text(int(batch.times[0])) == f"2026-{day}T{first}"
    assert set(np.diff(batch.times)) == {60 * minutes}
    assert batch.values["power"].tolist() == list(range(len(ends.split())))


def test_the_last_day_of_a_month_ends_that_month():
    river = Site(kind="inflow", timezone="UTC", resolution="P1M", unit="m3/s")
    batch = read("End Date,flow\n2026-01-31,1\n2026-02-28,2\n2026-03-31,3", river)
    assert [text[:10] for text in river.clock.texts(batch.times)] == ["2026-01-01", "2026-02-01", "2026-03-01"]


def test_energy_is_refused_if_the_step_changes_but_power_is_not():
    minutes = [*range(0, 1200, 60), *range(1200, 2400, 15)]
    rows = "".join(f"\n{START + timedelta(minutes=minute)},100" for minute in minutes)
    with pytest.raises(Invalid, match="mostly PT15M apart, but PT1H"):
        read(f"time,Energy (kWh){rows}")
    assert set(read(f"time,Power (MW){rows}").values["power"]) == {100_000}


def test_a_conversion_makes_no_value_infinite():
    assert read("time,Power (MW)\n2026-07-13,1.7e308\n2026-07-14,1").values["power"].tolist() == [1.7e308, 1000]


def test_a_typo_in_an_unused_column_costs_only_its_cell():
    batch = read("time,power,rpm\n2026-07-13,5,12\n2026-07-14,5,1o\n2026-07-15,5,14")
    np.testing.assert_array_equal(batch.values["rpm"], [12, np.nan, 14])
    assert "row 3, rpm: '1o'" in batch.warnings[0]


def test_utf_8_with_a_few_symbols_is_not_taken_for_another_encoding():
    rows = "".join(f"\n2026-07-12T0{n}:00:00Z,{cell}" for n, cell in enumerate([21.5, "\u22122.5", 21.5, 21.5] * 2))
    assert set(read(f"time,power{rows}").values["power"]) == {-2.5, 21.5}


def test_a_byte_of_another_encoding_late_in_a_file_names_the_option():
    content = "\n".join(long_file(12_000)).encode() + b" 5\xb0"
    with pytest.raises(Invalid, match="cp1252"):
        read(content)
    assert len(read(content, encoding="cp1252").times) == 12_000


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n", "\n,,\n"])
@pytest.mark.parametrize(
    "row", ["{time},{n},ok", '"{time}","{n}","a,b"', '{time},{n},"a\n""b"""', "{time}, {n}", '{time},{n}.0,5" pipe']
)
def test_blocks_of_a_long_file_join_up_and_keep_row_numbers(monkeypatch, row, ending):
    monkeypatch.setattr(delimited, "BLOCK", 1000)
    rows = long_file(400, row=row)
    assert read(ending.join(rows)).values["power"].tolist() == list(range(400))
    rows[300] = "never,1,ok"
    number = 301 if ending in ("\n", "\r\n", "\r") else 601
    with pytest.raises(Invalid, match=f"row {number},"):
        read(ending.join(rows))


def test_a_late_cell_settles_the_marks_of_earlier_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 1000)
    rows = [*long_file(400, "time;power", "{time};1.234"), "2026-02-01;0,5"]
    assert read("\n".join(rows)).values["power"].tolist() == [1234] * 400 + [0.5]


def test_a_two_digit_year_that_comes_first_is_refused():
    with pytest.raises(Invalid, match="year seems to come first"):
        read("time,power\n26-07-13 23:00,1\n26-07-14 00:00,2")
