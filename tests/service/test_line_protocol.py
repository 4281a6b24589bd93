import pytest
from influxdb_client import InfluxDBClient, Point
from influxdb_client.client.write_api import SYNCHRONOUS
from influxdb_client.rest import ApiException

from meltemi_models.synthetic import SITES
from support.processes import ADMIN_KEY, name_of, ok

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
