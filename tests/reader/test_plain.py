"""The quick reader of a few JSON rows gives what the full one does, or leaves the rows to it."""

import json
from datetime import UTC, datetime, timedelta, timezone

from hypothesis import event, given, settings
from hypothesis import strategies as st

from meltemi.reader.batch import Window
from meltemi.reader.plain import read_plain
from support.files import FARM, NOW, read

WINDOW = Window.of(FARM, NOW, forecasts=False)
zones = st.sampled_from([UTC, timezone(timedelta(hours=3)), timezone(-timedelta(hours=9, minutes=30))])
times = st.datetimes(datetime(1840, 1, 1), datetime(2030, 1, 1), timezones=zones).map(datetime.isoformat)  # noqa: DTZ001
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**70), 2**70)
names = st.lists(st.sampled_from(["power", "wind_speed", "temperature_2m", "Power", "p", "power_kw", "x"]), max_size=2)
odd = st.sampled_from([None, True, "1,5", "2026-01-01T00:00:00", [], 7])


@settings(max_examples=400)
@given(st.lists(times, min_size=1, max_size=3).map(sorted), names, st.data())
def test_it_agrees_with_the_full_reader(stamps, columns, data):
    rows = [{"time": stamp} | {name: data.draw(numbers) for name in columns} for stamp in stamps]
    if data.draw(st.integers(0, 4)) == 4:
        rows[-1][data.draw(st.sampled_from(["time", "power"]))] = data.draw(odd)
    body = json.dumps(rows).encode()
    if quick := read_plain(body, FARM, WINDOW):
        event("read")
        full = read(body)
        assert (quick.times.tolist(), quick.warnings, quick.columns) == (
            full.times.tolist(),
            full.warnings,
            full.columns,
        )
        assert {k: v.tolist() for k, v in quick.values.items()} == {k: v.tolist() for k, v in full.values.items()}


def test_it_reads_a_usual_row_and_leaves_other_bodies_alone():
    assert read_plain(b'{"time": "2026-07-15T10:00:00+03:00", "power": 1}', FARM, WINDOW).times.tolist() == [
        1_784_098_800
    ]
    for body in (b"", b"[]", b"7", b'["time"]', b'[["time", "power"]]', b"time,power\n2026-01-01,1", b'{"rows": [{}]}'):
        assert read_plain(body, FARM, WINDOW) is None
