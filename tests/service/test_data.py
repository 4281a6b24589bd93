import gzip
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from meltemi_models.synthetic import SITES
from support.processes import ADMIN_KEY, name_of, ok, refused, wait_for

CSV = {"Content-Type": "text/csv"}
ROWS = [
    {"time": "2026-10-01T10:00:00+03:00", "load": 400.5, "temperature": 21},
    {"time": "2026-10-01T10:15", "load": 410},
]


def stored(api, asset, **query):
    return ok(api.get(f"{asset}/readings", params=query))["points"]


def test_a_batch_sent_again_changes_nothing_and_a_new_value_corrects(api, asset):
    receipt = ok(api.post(f"{asset}/readings", json=ROWS))
    assert (
        receipt.items()
        >= {"stored": 3, "changed": 3, "flagged": 0, "skipped": 0, "last": "2026-10-01T10:15:00+03:00"}.items()
    )
    assert ok(api.post(f"{asset}/readings", json=ROWS))["changed"] == 0
    ok(api.post(f"{asset}/readings", json={"time": "2026-10-01T07:00:00Z", "load": 0.1 + 0.2, "temperature": None}))
    assert stored(api, asset) == [
        {"time": "2026-10-01T10:00:00+03:00", "load": 0.1 + 0.2, "temperature": 21},
        {"time": "2026-10-01T10:15:00+03:00", "load": 410, "temperature": None},
    ]


def test_operators_can_read_the_readings_in_plain_sql(api, service, asset):
    ok(api.post(f"{asset}/readings", json=ROWS[1]))
    [(variable, time, value)] = service.query(
        f"SELECT variable, time, value FROM readable_readings WHERE asset = '{name_of(asset)}'"
    )
    assert (variable, str(time)[:19], value) == ("load", "2026-10-01 07:15:00", 410)
    ok(api.delete(asset, params={"purge": True}))
    wait_for(lambda: not service.query("SELECT 1 FROM readings WHERE series_key NOT IN (SELECT key FROM series)"))


@pytest.mark.parametrize(
    ("row", "field"),
    [
        ({"time": "2026-10-01T11:00", "load": "high"}, "load"),
        ({"time": "2026-10-01T11:00", "load": True}, "load"),
        ({"time": "2026-10-01T11:00", "load": [1]}, "load"),
        ({"time": "2026-10-01T11:00", "load": "Infinity"}, "load"),
        ({"time": "2026-10-01T11:00", "load": "1e999"}, "load"),
        ({"time": "0001-01-01T00:00:00Z", "load": 1}, "time"),
        ({"time": "9999-01-01", "load": 1}, "time"),
        ({"time": "2062-10-01", "load": 1}, "time"),
        ({"time": "2026-02-30", "load": 1}, "time"),
        ({"time": "2026-03-29T03:30", "load": 1}, "time"),
        ({"time": "2025-10-26T03:30", "load": 1}, "time"),
        ({"time": 5, "load": 1}, "time"),
        ({"load": 1}, "time"),
    ],
)
def test_a_bad_row_refuses_the_batch_unless_it_is_to_be_skipped(api, asset, row, field):
    response = api.post(f"{asset}/readings", json=[*ROWS, row])
    assert refused(response, 422).startswith(f"row 3, {field}: ")
    assert [(error["row"], error["field"]) for error in response.json()["errors"]] == [(3, field)]
    assert stored(api, asset) == []
    assert ok(api.post(f"{asset}/readings", json=[*ROWS, row], params={"on_error": "skip"}))["skipped"] == 1
    assert len(stored(api, asset)) == 2


@pytest.mark.parametrize(
    "body", [b"", b"[1]", b'"text"', b'[{"time": "2026-10-01", "load": Infinity}]', b"[" * 5000, b"\x1f\x8bcut"]
)
def test_a_body_that_holds_no_rows_is_refused(api, asset, body):
    assert refused(api.post(f"{asset}/readings", content=body, headers={"Content-Type": "application/json"}), 422)


def test_a_body_that_expands_too_far_is_refused(api, asset):
    bomb = gzip.compress(b"time,load\n" + b"\n" * 2**27, compresslevel=1)
    assert "expands" in refused(
        api.post(f"{asset}/readings", content=bomb, headers=CSV | {"Content-Encoding": "gzip"}), 413
    )


@pytest.mark.parametrize(("method", "route", "size"), [("POST", "/readings", 2**27), ("PUT", "", 2**22)])
def test_an_oversized_body_is_refused_before_it_is_sent(api, asset, method, route, size):
    head = f"{method} {asset}{route} HTTP/1.1\r\nHost: test\r\n"
    head += f"Authorization: Bearer {ADMIN_KEY}\r\nContent-Length: {size}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", api.base_url.port), timeout=30) as connection:
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_suspect_values_are_stored_and_flagged_and_reach_no_model(api, asset):
    text = "time,load,temperature\n2026-10-01 10:00,400,20\n2026-10-01 10:15,-9999,99\n2026-10-01 10:30,410,n/a\n"
    receipt = ok(api.post(f"{asset}/readings", content=gzip.compress(text.encode()), headers=CSV))
    assert (receipt["stored"], receipt["flagged"]) == (5, 2)
    assert stored(api, asset)[1]["flags"] == {"load": "invalid: no_data", "temperature": "invalid: out_of_range"}
    assert stored(api, asset, resolution="PT1H") == [
        {"time": "2026-10-01T10:00:00+03:00", "load": 405, "temperature": None}
    ]


def test_a_weather_run_is_stored_once_and_old_rows_must_say_when_they_were_issued(api, asset):
    route, fresh = f"{asset}/weather-forecasts", {"time": "2026-10-25T10:00", "temperature": 20}
    dated = fresh | {"issued_at": "2026-10-23T06:00:00Z", "temperature": 19}
    assert [ok(api.post(route, json=row))["changed"] for row in (dated, dated, fresh, fresh)] == [1, 0, 1, 0]
    assert "issued_at" in refused(api.post(route, json={"time": "2026-10-01T10:00", "temperature": 20}), 422)
    assert "weather forecasts" in refused(api.post(f"{asset}/readings", json=dated), 422)


def test_rows_for_many_assets_are_stored_together_or_not_at_all(api, asset):
    other = api.new_asset(SITES["wind"].changed(timezone="UTC"))
    rows = [
        {"site": name_of(asset), "time": "2026-10-01T10:00", "load": 1},
        {"site": name_of(other), "time": "2026-10-01T10:00", "power": 2},
    ]
    assert "row 3" in refused(api.post("/readings?asset_from=site", json=[*rows, rows[1] | {"time": "never"}]), 422)
    assert stored(api, asset) == []
    assert ok(api.post("/readings?asset_from=site", json=rows))["stored"] == 2
    assert stored(api, asset) + stored(api, other) == [
        {"time": "2026-10-01T10:00:00+03:00", "load": 1},
        {"time": "2026-10-01T10:00:00+00:00", "power": 2},
    ]


def test_pushes_that_come_at_once_are_all_kept(api, asset):
    def push(minute):
        return ok(api.post(f"{asset}/readings", json={"time": f"2026-10-01T10:{minute:02}", "load": minute}))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(push, range(60)))
    assert [point["load"] for point in stored(api, asset)] == list(range(60))


def test_readings_are_deleted_by_period_and_variable(api, asset):
    ok(api.post(f"{asset}/readings", json=ROWS))
    period = {"start": "2026-10-01", "end": "2026-10-01T10:15"}
    assert ok(api.delete(f"{asset}/readings", params=period | {"variable": "load"})) == {"deleted": 1}
    assert [(point["load"], point["temperature"]) for point in stored(api, asset)] == [(None, 21), (410, None)]


def test_a_run_can_be_corrected_and_corrected_back(api, asset):
    def send(time, value):
        row = {"issued_at": "2026-10-24T06:00", "time": f"2026-10-25T{time}", "temperature": value}
        return ok(api.post(f"{asset}/weather-forecasts", json=row))["changed"]

    assert [send("10:00", 1), send("10:15", 5), send("10:00", 1), send("10:00", 2), send("10:00", 1)] == [1, 1, 0, 1, 1]
    points = ok(api.get(f"{asset}/weather-forecasts", params={"start": "2026-10-25", "end": "2026-10-26"}))["points"]
    assert [point["temperature"] for point in points] == [1, 5]


def test_a_station_and_its_users_can_be_written_at_once_and_its_data_stays_private(api):
    users = [api.new_asset(SITES["load"]) for _ in range(3)]
    station = api.new_asset(SITES["load"].changed(kind="station"))
    for user in users:
        ok(api.patch(user, json={"stations": [name_of(station)]}))

    def push(n):
        rows = [
            {"asset": name_of(each), "time": "2026-10-25T10:00", "temperature": n}
            for each in [*users[: n % 4], station]
        ]
        return api.post("/weather-forecasts", json=rows).status_code

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(push, range(40))) == {200}
    route = f"{users[0]}/weather-forecasts?start=2026-10-25&end=2026-10-26"
    assert [name_of(station) in each.get(route).text for each in (api, api.with_key(assets=[name_of(users[0])]))] == [
        True,
        False,
    ]


def test_odd_names_break_nothing(api, asset):
    ok(api.post(f"{asset}/readings", json={"time": "2026-10-01T10:00", "temperature": 900, "flags": 3}))
    assert stored(api, asset)[0].items() >= {"flags_": 3, "flags": {"temperature": "invalid: out_of_range"}}.items()
    refused(api.post("/readings", json={"asset": "a\x00b", "time": "2026-10-01", "load": 1}), 404)
