import influxdb
import pytest
from hypothesis import given
from hypothesis import strategies as st
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException

from meltemi.measurements.ingest.line_protocol import read_lines
from meltemi_models.synthetic import SITES
from support.processes import ADMIN_KEY, Api, name_of, ok, refused

SECOND = 1_790_838_000  # 2026-10-01T10:00:00+03:00


@pytest.fixture
def write(api):
    with InfluxDBClient(str(api.base_url), token=ADMIN_KEY, org="any", enable_gzip=True) as client:
        yield client.write_api(write_options=SYNCHRONOUS).write


def stored(api, asset):
    return ok(api.get(f"{asset}/readings"))["points"]


def test_the_influx_client_s_points_are_stored_by_tag_or_bucket(api, asset, write):
    other = api.new_asset(SITES["load"])
    point = Point("scada").field("Load", 412.5).field("breakers", 7).field("alarm", True).field("state", "ok")
    write(name_of(other), record=point.time(SECOND, "s"))
    write("any", record=point.tag("asset", name_of(asset)).time(SECOND * 10**9, "ns"))
    expected = [{"time": "2026-10-01T10:00:00+03:00", "alarm": 1, "breakers": 7, "load": 412.5}]
    assert stored(api, asset) == stored(api, other) == expected


def test_good_lines_are_kept_and_the_first_bad_one_is_named(api, asset, write):
    lines = [
        f"m load=1 {SECOND}",
        "# a comment",
        "m load=",
        f'm load=2,note="two\nlines" {SECOND + 900}',
        f"m,asset=unknown load=3 {SECOND}",
    ]
    with pytest.raises(ApiException) as refusal:
        write(name_of(asset), record=lines, write_precision="s")
    assert refusal.value.status == 400
    assert "line 3 is not line protocol; line 6 names the asset 'unknown'" in refusal.value.message
    assert [point["load"] for point in stored(api, asset)] == [1, 2]


def test_a_second_tag_set_does_not_overwrite_the_first(api, asset):
    def send(tags, value):
        return api.post(
            "/api/v2/write",
            params={"bucket": name_of(asset), "precision": "s"},
            content=f"m,{tags} load={value} {SECOND}",
        )

    assert [send(f"host={host},meter=1", 5).status_code for host in ("a", "b")] == [204, 204]
    refusal = send("host=a,meter=2", 6)
    assert (refusal.status_code, refusal.json()["line"], "meter=1 and not 2" in refusal.json()["message"]) == (
        400,
        1,
        True,
    )
    assert stored(api, asset)[0]["load"] == 5


def test_seconds_sent_as_nanoseconds_are_refused(api, asset):
    response = api.post("/api/v2/write", params={"bucket": name_of(asset)}, content=f"m load=1 {SECOND}")
    assert (response.status_code, "precision" in response.json()["message"], stored(api, asset)) == (400, True, [])


def test_other_errors_are_in_the_form_that_telegraf_logs(api):
    response = api.post("/api/v2/write", content="m load=1", headers={"Authorization": "Token wrong"})
    assert (response.status_code, response.json()) == (
        401,
        {"code": "unauthorized", "message": "this key is unknown or revoked"},
    )


def test_a_second_measurement_does_not_overwrite_the_first(api, asset):
    response = api.post(
        f"/api/v2/write?precision=s&bucket={name_of(asset)}", content=f"one load=1 {SECOND}\ntwo load=2 {SECOND}"
    )
    assert (response.status_code, response.json()["line"], stored(api, asset)[0]["load"]) == (400, 2, 1)


def send(api, asset, *lines):
    """A line every quarter of an hour."""
    text = "\n".join(f"{line} {SECOND + 900 * n}" for n, line in enumerate(lines))
    return api.post("/write", params={"db": name_of(asset), "precision": "s"}, content=text)


def column(api, asset, name):
    return [point[name] for point in stored(api, asset) if point.get(name) is not None]


def left_out(api, asset):
    return {(each["field"], each["reason"]): each["values"] for each in ok(api.get(f"{asset}/quality"))["left_out"]}


@pytest.mark.parametrize(
    ("precision", "per_second"), [("n", 10**9), ("u", 10**6), ("ms", 1000), ("m", 1 / 60), ("h", 1 / 3600)]
)
def test_a_client_of_influxdb_1_writes_with_the_key_as_its_password(api, asset, precision, per_second):
    key = ok(api.post("/keys", json={"role": "write"}))["key"]
    point = {"measurement": "scada", "fields": {"load": 7.5}, "time": round(SECOND * per_second)}
    with influxdb.InfluxDBClient("127.0.0.1", api.base_url.port, "anyone", key, name_of(asset), gzip=True) as client:
        assert client.ping() == "1.8.10"
        client.create_database(name_of(asset))
        client.write_points([point], precision, retention_policy="autogen", consistency="one")
        with pytest.raises(influxdb.exceptions.InfluxDBClientError, match="answers no query"):
            client.query("SELECT * FROM scada")
    assert stored(api, asset) == [{"time": "2026-10-01T10:00:00+03:00", "load": 7.5}]


def test_a_password_is_taken_in_each_of_its_forms_and_on_no_other_route(api, asset):
    sender, name = Api(api.base_url.port, key=None), name_of(asset)
    flux = {"Authorization": f"Token anyone:{ADMIN_KEY}"}
    ok(sender.post("/write", params={"db": name, "u": "anyone", "p": ADMIN_KEY}, content=f"m load=1 {SECOND}000000000"))
    ok(sender.post("/api/v2/write", params={"bucket": f"{name}/autogen"}, headers=flux, content="m load=2"))
    assert column(api, asset, "load") == [1, 2]
    wrong = sender.post("/write", params={"db": name}, auth=("anyone", "wrong"), content="m load=3")
    assert (wrong.status_code, wrong.json()) == (401, {"error": "this key is unknown or revoked"})
    refused(sender.get(asset, auth=("anyone", ADMIN_KEY)), 401)
    assert (sender.head("/ping").status_code, ok(sender.get("/ping?verbose=true"))) == (204, {"version": "1.8.10"})


def test_numbers_in_quotes_are_stored_and_other_text_is_counted(api, asset):
    ok(send(api, asset, 'm load="7.5",state="on"', 'm load="n/a",state="fault 7"', 'm load=" 1e1"'))
    refusal = send(api, asset, 'm load="7,5"')
    assert (refusal.status_code, "line 1 has load='7,5'" in refusal.json()["error"]) == (400, True)
    assert (column(api, asset, "load"), left_out(api, asset)) == (
        [7.5, 10],
        {("load", "text"): 2, ("state", "text"): 2},
    )


def test_a_bare_value_is_the_variable_that_its_measurement_names(api, asset):
    ok(send(api, asset, 'load value="7.5"', "Temperature value=20", "meter value=3"))
    assert [column(api, asset, name) for name in ("load", "temperature", "value")] == [[7.5], [20], [3]]


@pytest.mark.parametrize(
    "bad",
    [
        'opcua load=1,Quality="The operation timed out. StatusBadTimeout (0x800A0000)"',
        'opcua load=1,quality="The operation timed out. (0x800A0000)"',
        "opcua load=1,StatusCode=1083179008i",
        "opcua,quality=Uncertain load=1",
        'opcua load=1,load_quality="bad",humidity=50',
    ],
)
def test_a_value_of_bad_quality_is_counted_and_is_no_reading(api, asset, bad):
    ok(send(api, asset, 'opcua load=1,Quality="OK (0x0)"', bad, "opcua,quality=Good load=2"))
    assert (column(api, asset, "load"), left_out(api, asset)) == ([1, 2], {("load", "bad_quality"): 1})


def test_fields_become_the_variables_that_json_keys_do(api, asset):
    fields = {"ActivePower_kW": 7500, "Temp": 20, "temperature_status": 1, "wind_speed_std": 2, "wind_speed_kmh": 36}
    other = api.new_asset(SITES["load"])
    ok(send(api, asset, "m " + ",".join(f"{name}={value}" for name, value in fields.items())))
    ok(api.post(f"{other}/readings", json=fields | {"time": "2026-10-01T10:00"}))
    assert stored(api, asset) == stored(api, other)
    assert (column(api, asset, "load"), column(api, asset, "status_temperature")) == ([7.5], [1])


def test_a_field_that_seems_to_be_a_variable_never_overwrites_the_one_that_is(api, asset):
    ok(send(api, asset, "m,node=2 energy=90000", "m,node=1 load=5,time=3"))
    ok(send(api, asset, "m,node=2 energy=90001", "m,node=2 demand=8"))
    assert [column(api, asset, name) for name in ("load", "energy", "demand", "raw_time")] == [[5], [90001], [8], [3]]


@pytest.mark.parametrize(
    ("fields", "cause", "kept"),
    [
        ("Flow=1,flow=2", "which are one name", []),
        ("flow=1,flow=2", "not line protocol", []),
        ("demand=1,energy=2", "could each be load", ["demand", "energy"]),
        ("load_kwh=1", "cannot be turned into", ["load_kwh"]),
    ],
)
def test_a_field_in_doubt_is_named_and_not_used(api, asset, fields, cause, kept):
    refusal = send(api, asset, f"m {fields}")
    assert refusal.status_code == 400
    assert cause in refusal.json()["error"]
    assert [each["variable"] for each in ok(api.get(f"{asset}/quality"))["variables"]] == kept


def test_after_a_change_of_tags_readings_are_held_until_the_feed_is_accepted(api, asset):
    old, new, stray = (f"modbus,slave_id={number} load={number}" for number in (1, 2, 3))
    assert send(api, asset, old, new, new, stray).status_code == 400
    assert column(api, asset, "load") == [1]
    held = {feed["tags"]["slave_id"]: feed["id"] for feed in ok(api.get(f"{asset}/quality"))["held_feeds"]}
    assert ok(api.post(f"{asset}/held-feeds/{held['2']}/accept")) == {"values": 2}
    assert ok(api.delete(f"{asset}/held-feeds/{held['3']}")) == {"values": 1}
    assert column(api, asset, "load") == [1, 2, 2]
    ok(send(api, asset, new))
    report = ok(api.get(f"{asset}/quality"))
    assert (report["held_feeds"], [each["variable"] for each in report["variables"]]) == ([], ["load"])
    refused(api.delete(f"{asset}/held-feeds/{held['3']}"), 404)


def test_a_held_feed_raises_an_alert_until_it_is_settled(api, asset):
    def kinds():
        return [alert["kind"] for alert in ok(api.get("/alerts", params={"asset": name_of(asset)}))["items"]]

    send(api, asset, "modbus,slave_id=1 load=1", "modbus,slave_id=2 load=2")
    assert "held_feed" in kinds()
    (feed,) = ok(api.get(f"{asset}/quality"))["held_feeds"]
    ok(api.delete(f"{asset}/held-feeds/{feed['id']}"))
    assert "held_feed" not in kinds()


def test_a_tag_that_changes_on_every_line_does_not_use_up_the_asset_s_variables(api, asset):
    assert send(api, asset, *(f"m,sequence={n} load=1" for n in range(30))).status_code == 400
    assert len(ok(api.get(f"{asset}/quality"))["held_feeds"]) == 10


VALUES = st.sampled_from(["1", "2i", "true", '"3.5"', '"on"', '"a=b c"', '"1e999"', '"7,5"'])
FIELDS = st.dictionaries(st.sampled_from(["load", "Load", "a\\=b", "x"]), VALUES, min_size=1)


@given(st.lists(st.tuples(FIELDS, st.sampled_from(["", ",quality=bad"]), st.integers(0, 2500))))
def test_every_value_of_a_batch_is_read_or_counted(points):
    text = "\n".join(
        f"m{tags} {','.join(map('='.join, fields.items()))} {SECOND * 1000 + ms}" for fields, tags, ms in points
    )
    lines = read_lines(text, bucket="a", asset_tag="asset", precision="ms", now=SECOND)
    read = sum(len(values) for feed in lines.feeds.values() for values in feed.fields.values())
    counted = sum(tally.count for feed in lines.feeds.values() for tally in feed.left_out.values())
    sent = [
        (name, value.replace("true", "1"), tags, ms // 1000)
        for fields, tags, ms in points
        for name, value in fields.items()
    ]
    assert lines.faults == []
    # Only a value that repeats the one before it in its second may go uncounted.
    assert len(set(sent)) <= read + counted <= len(sent)


def test_a_well_s_depth_and_pumping_are_converted_as_in_a_file(api):
    well = api.new_asset(SITES["aquifer"], reference_level=100)
    ok(api.post(f"{well}/readings", json={"time": "2026-09-01", "Pumping (m3/d)": 48}))
    ok(send(api, well, r"m depth_to_water=12.5,Pumping\ (m3/h)=3"))
    assert (column(api, well, "head"), column(api, well, "pumping")) == ([87.5], [48, 72])
