import io
import json
import zipfile
from datetime import UTC, datetime, timedelta

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meltemi.problems import Invalid, Problem, TooLarge
from meltemi.reader.options import ReadOptions
from meltemi_models.data.cleaning_rules import no_data
from meltemi_models.site import Site
from support.files import FARM, read

TIMES = ["2026-07-13T23:00:00+03:00", "2026-07-14T00:00:00+03:00", "2026-07-14T01:00:00+03:00"]
POWER = [1520.5, 1234.0, -2.25]


def times_of(batch, site=FARM):
    return site.clock.texts(batch.times)


def workbook(rows):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.create_sheet("Notes").append(["Exported by", "SCADA"])
    book.save(saved)
    return saved.getvalue()


def parquet(**columns):
    saved = io.BytesIO()
    pq.write_table(pa.table(columns), saved)
    return saved.getvalue()


def lines(header, times, values=POWER, separator=","):
    return "\n".join([header, *(f"{time}{separator}{value}" for time, value in zip(times, values, strict=True))])


LOCAL = [datetime.fromisoformat(text).replace(tzinfo=None) for text in TIMES]
CLEAN = lines("time,power", TIMES)
SAME = {
    "clean": CLEAN,
    "windows": ("\ufeff" + CLEAN.replace("\n", "\r\n") + "\r\n\r\n").encode(),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "title and empty rows": "Farm export\nFrom,2026-07-13\n,\n" + CLEAN.replace("\n", "\n,\n", 2),
    "joined files": CLEAN.replace("\n2026-07-14T01", "\ntime,power\n2026-07-14T01"),
    "spaces and quotes": lines('"Time" , " POWER"', [f'"{text}"' for text in TIMES], separator=", "),
    "german": lines(
        "sep=;\nZeit;Power", [f"{each:%d.%m.%Y %H:%M}" for each in LOCAL], ["1.520,5", "1.234", "-2,25"], ";"
    ),
    "french": lines("time;power", TIMES, ["1\u202f520,5", "1 234", "\u22122,25"], ";"),
    "american": lines(
        "Timestamp,Active Power (kW)",
        ["7/13/26 11:00 PM", "7/14/26 12:00 AM", "7/14/26 1:00 AM"],
        ['"1,520.5"', '"1,234"', -2.25],
    ),
    "month names": lines(
        "time|power", ["Mon, 13 Jul 2026 23:00", "14-Jul-26 0:00", "July 14th, 2026 1 am"], separator="|"
    ),
    "two columns and 24:00": lines("Date,Time,power", ["2026-07-13,23:00", "2026-07-13,24:00", "2026-07-14,01:00"]),
    "unit row": lines("time,power\n,MW", TIMES, [1.5205, 1.234, -0.00225]),
    "energy": lines("time,Energy [Wh]", TIMES, [1520500, 1234000, -2250]),
    "utc header": lines("Time (UTC),power_kw", ["2026-07-13 20:00", "2026-07-13 21:00", "2026-07-13 22:00"]),
    "end column": lines("Interval End,power", ["2026-07-14 00:00", "2026-07-14 01:00", "2026-07-14 02:00"]),
    "unix": lines("time,power", [1783972800, 1783976400000, 1783980000000000000]),
    "excel serial": lines("time,power", [46216.9583333333, 46217, 46217.0416666667]),
    "digits": lines("time,power", [f"{each:%Y%m%d%H%M}" for each in LOCAL]),
    "pandas index": lines(",power", TIMES),
    "text column": lines("Site,time,power", [f"North,{text}" for text in TIMES]),
    "newest first": lines("time,power", TIMES[::-1], POWER[::-1]),
    "json": json.dumps(
        {"data": [{"Time": text, "Power": str(value)} for text, value in zip(TIMES, POWER, strict=True)]}
    ),
    "xlsx": workbook([["Report"], [], ["Time", "Power (kW)"], *zip(LOCAL, POWER, strict=True)]),
    "xlsx in two columns": workbook(
        [
            ["Date", "Time", "power"],
            *((each.date(), each.time(), value) for each, value in zip(LOCAL, POWER, strict=True)),
        ]
    ),
    "parquet": parquet(
        time=[datetime.fromisoformat(text).astimezone(UTC) for text in TIMES], power=pa.array(POWER, pa.float32())
    ),
    "parquet in local time": parquet(power=POWER, time=LOCAL, site=["a"] * 3),
}


@pytest.mark.parametrize("form", SAME)
def test_every_way_of_saving_gives_the_same_rows(form):
    batch = read(SAME[form])
    assert (times_of(batch), {name: column.tolist() for name, column in batch.values.items()}) == (
        TIMES,
        {"power": POWER},
    )


@pytest.mark.parametrize(
    ("content", "cause", "options", "power"),
    [
        ("time,power\n01/02/2026 10:00,5", "dayfirst", {"dayfirst": True}, 5),
        ('time,power\n2026-02-01 10:00,"1,234"', "decimal=", {"decimal": "point"}, 1234),
        ("time;power\n2026-02-01 10:00;1.234", "decimal=", {"decimal": "point"}, 1.234),
        ("time,P1\n2026-02-01 10:00,5", "column=THEIRS:power", {"column": ["p1:power"]}, 5),
        ("time,Generation,Production\n2026-02-01 10:00,4,5", "could each be", {"column": ["Production:power"]}, 5),
        ("time,power (m)\n2026-02-01 10:00,5", "cannot be converted", {"column": ["power:power (MW)"]}, 5000),
        (
            "time,unit,power\n2026-02-01 10:00,T1,4\n2026-02-01 10:00,T2,5",
            "where=unit:VALUE",
            {"where": ["UNIT:t2"]},
            5,
        ),
        ("time,power\n2026-02-01 10:00,5\nTotal,5", "row 3, time: 'Total'", {"on_error": "skip"}, 5),
        ("time,power\n2026-02-01 10:00,5\n2026-02-01 11:00,5,5", "row 3: '5' lies beyond", {"on_error": "skip"}, 5),
        (
            "Ώρα,Ισχύς\n2026-02-01 10:00,5".encode("cp1253"),
            "column=|encoding",
            {"encoding": "cp1253", "column": ["Ισχύς:power"]},
            5,
        ),
    ],
)
def test_what_a_file_leaves_open_is_refused_with_the_option_that_settles_it(content, cause, options, power):
    with pytest.raises(Invalid, match=cause):
        read(content)
    batch = read(content, **options)
    assert (times_of(batch), batch.values["power"].tolist()) == (["2026-02-01T10:00:00+02:00"], [power])


def test_a_date_late_in_a_long_file_settles_the_order_of_day_and_month():
    stamps = [datetime(2025, 1, 1, tzinfo=UTC) + timedelta(seconds=10 * n) for n in range(12 * 8640 + 1)]
    batch = read(
        lines("time,power", [f"{each:%d/%m/%Y %H:%M:%S}" for each in stamps], [1] * len(stamps)), timezone="UTC"
    )
    assert set(np.diff(batch.times)) == {10}


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4, 5], [5, 4, 3, 2, 1, 0], [0, 1, 3, 2, 4, 5]])
def test_row_order_tells_the_two_passes_of_the_autumn_hour_apart(order):
    clock = ["02:30", "03:00", "03:30", "03:00", "03:30", "04:00"]
    batch = read(lines("time,power", [f"2026-10-25 {clock[n]}" for n in order], order))
    assert (set(np.diff(batch.times)), batch.values["power"].tolist()) == ({1800}, [0, 1, 2, 3, 4, 5])


def test_end_labels_move_back_by_the_file_s_own_spacing():
    river = Site(kind="inflow", timezone="UTC", resolution="P1M", unit="m3/s")
    batch = read("date,Flow (cfs)\n2026-02-01,1000\n2026-03-01,1000\n2026-04-01,1000", river, label="end")
    assert [text[:10] for text in times_of(batch, river)] == ["2026-01-01", "2026-02-01", "2026-03-01"]
    assert batch.values["inflow"][0] == pytest.approx(28.3168, abs=1e-4)


def test_stated_units_are_converted_and_the_answer_says_what_became_what():
    batch = read(
        "time,Wind Speed (km/h),Temp (°F),temperature_roof [K],Wind Speed Std,Note\n"
        "2026-02-01,36,50,300,2,ok\n2026-02-02,-9999,,,,"
    )
    assert {name: column[0] for name, column in batch.values.items()} == {
        "wind_speed": 10,
        "temperature": 10,
        "temperature_roof": 26.85,
        "std_wind_speed": 2,
    }
    assert batch.values["wind_speed"][1] == -9999
    assert batch.columns[1] == {
        "column": "Wind Speed (km/h)",
        "as": "wind_speed",
        "used": True,
        "from_unit": "km/h",
        "unit": "m/s",
    }
    assert batch.columns[-1] == {"column": "Note", "as": None, "used": False}


def test_a_time_that_occurs_twice_keeps_the_later_row_with_a_warning():
    batch = read(f"{CLEAN}\n{TIMES[0]},7\n{TIMES[1]},")
    assert (batch.values["power"].tolist(), "later row" in batch.warnings[0]) == ([7, *POWER[1:]], True)


def far_cell():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["SF1000000"] = "time", 1
    book.save(saved)
    return saved.getvalue()


def padded_workbook():
    saved = io.BytesIO(workbook([["time", "power"]]))
    with (
        zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("pad", "w") as part,
    ):
        for _ in range(257):
            part.write(bytes(2**20))
    return saved.getvalue()


def workbook_of_xml(rows, texts=""):
    saved = io.BytesIO()
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst>{texts}</sst>",
    }
    with zipfile.ZipFile(io.BytesIO(workbook([]))) as plain, zipfile.ZipFile(saved, "w") as archive:
        for name, content in ({name: plain.read(name) for name in plain.namelist()} | parts).items():
            archive.writestr(name, content)
    return saved.getvalue()


def test_a_far_cell_that_only_has_a_style_is_no_reason_to_refuse():
    book, saved = openpyxl.load_workbook(io.BytesIO(SAME["xlsx"])), io.BytesIO()
    book.active["XFD1"].number_format = "0.00"
    book.save(saved)
    assert read(saved.getvalue()).values["power"].tolist() == POWER


def test_a_file_may_have_as_many_columns_as_the_limit_says():
    header = ",".join(["time", "power", *(f"v{n}" for n in range(498))])
    assert len(read(f"{header}\n{TIMES[0]}{',1' * 499}").values) == 499


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n", "picture"),
        (b"%PDF-1.7\n", "PDF"),
        ('{"time": ["2026-07-13T10:00"], "power": [5]}', "holds columns"),
        ('{"time": {"0": "2026-07-13T10:00"}, "power": {"0": 5}}', "holds columns"),
        ('{"latitude": 38, "hourly": {"time": ["2026-07-13T10:00"], "temperature_2m": [5]}}', "weather_feed"),
    ],
)
def test_a_file_that_has_no_rows_is_told_what_it_is(content, cause):
    with pytest.raises(Problem, match=cause):
        read(content)


def test_a_way_of_escaping_is_not_an_encoding():
    with pytest.raises(ValueError, match="not a known text encoding"):
        ReadOptions(encoding="unicode_escape")


@pytest.mark.parametrize(
    "make",
    [
        lambda: workbook_of_xml('<row><c t="s"><v>0</v></c></row>' * 9000, f"<si><t>{'a' * 32_000}</t></si>"),
        lambda: workbook_of_xml(f"<row>{'<c><v>1</v></c>' * 600}</row>"),
        lambda: "[" + "{}," * 2_000_001 + "{}]",
        far_cell,
        padded_workbook,
        lambda: "time" + ",a" * 600,
        lambda: f"{CLEAN}\n{'9' * 10**6}",
        lambda: json.dumps([{f"v{n}": 1} for n in range(600)]),
    ],
)
def test_a_file_past_a_limit_is_refused(make):
    with pytest.raises(TooLarge):
        read(make())


@given(
    st.lists(
        st.tuples(st.integers(0, 10**7), st.decimals(-(10**7), 10**7, places=2)),
        min_size=1,
        max_size=8,
        unique_by=lambda row: row[0],
    ),
    st.sampled_from(
        ["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M", "%d %b %Y %I:%M %p", "%Y/%m/%d %H:%M:%S.000", "%Y%m%dT%H%M%S"]
    ),
    st.sampled_from([(";", ".", ","), ("\t", ",", "."), ("|", "'", "."), (";", " ", ","), (",", "", ".")]),
)
def test_times_and_numbers_read_back_as_they_were_written(rows, time_format, marks):
    separator, thousands, decimal = marks
    stamps = [datetime.fromtimestamp(10**9 // 60 * 60 + 60 * minute, UTC) for minute, _ in sorted(rows)]
    numbers = [f"{value:,.2f}".translate({ord(","): thousands, ord("."): decimal}) for _, value in sorted(rows)]
    batch = read(
        lines(f"time{separator}power", [each.strftime(time_format) for each in stamps], numbers, separator),
        timezone="UTC",
        dayfirst=True,
    )
    assert batch.times.tolist() == [each.timestamp() for each in stamps]
    assert batch.values["power"].tolist() == [float(value) for _, value in sorted(rows)]


@settings(max_examples=300)
@given(
    st.sampled_from(sorted(SAME)),
    st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 3), st.binary(max_size=4)), max_size=4),
)
def test_a_damaged_file_is_read_or_refused_and_never_crashes(form, edits):
    content = bytearray(SAME[form].encode() if isinstance(SAME[form], str) else SAME[form])
    for place, length, inserted in edits:
        content[place % len(content) : place % len(content) + length] = inserted
    try:
        batch = read(bytes(content))
    except Problem as problem:
        status = problem.status
        assert 400 <= status < 500
    else:
        assert (np.diff(batch.times) > 0).all()


@pytest.mark.parametrize(
    ("name", "zone", "options", "rows", "first", "last", "means"),
    [
        (
            "campbell-toa5.csv",
            "UTC",
            {"dayfirst": True, "column": ["Spd80mN:wind_speed_80m", "T2m:temperature"]},
            188,
            "2016-01-09T15:30",
            "2016-01-10T23:50",
            {"wind_speed_80m": 9.5648, "temperature": 0.6545},
        ),
        (
            "haute-borne-spring.csv",
            "UTC",
            {"where": ["Wind_turbine_name:R80711"]},
            138,
            "2014-03-29T23:00",
            "2014-03-30T21:50",
            {"power": 41.692, "wind_speed": 2.8467},
        ),
        (
            "haute-borne-autumn.csv",
            "UTC",
            {"where": ["Wind_turbine_name:R80711"]},
            144,
            "2014-10-25T22:00",
            "2014-10-26T22:50",
            {"power": 5.3726, "wind_speed": 2.1328},
        ),
        ("pcwg.dat", "UTC", {}, 509, "2011-10-07T12:50", "2011-11-13T06:20", {"power": 1153.81, "wind_speed": 8.4830}),
        (
            "yalova.csv",
            "Europe/Istanbul",
            {},
            863,
            "2018-01-09T21:00",
            "2018-01-15T20:50",
            {"power": 813.31, "wind_speed": 6.7985},
        ),
    ],
)
def test_real_exports_are_read_with_their_known_results(shared, name, zone, options, rows, first, last, means):
    batch = read((shared / "samples" / name).read_bytes(), timezone=zone, **options)
    assert (len(batch.times), *map(str, batch.times[[0, -1]].astype("datetime64[s]").astype("datetime64[m]"))) == (
        rows,
        first,
        last,
    )
    for variable, mean in means.items():
        values = batch.values[variable][np.isfinite(batch.values[variable])]
        assert values[~no_data(values)].mean() == pytest.approx(mean, rel=1e-4)
