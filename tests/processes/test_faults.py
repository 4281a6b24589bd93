"""Crashes, a full disk, a stop and a flood."""

import http.client
import signal
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from meltemi_models.synthetic import SITES, synthetic
from support.crashing import crash_under_load
from support.postgres import Postgres
from support.processes import ADMIN_KEY, COMMAND, Api, Installation, ok, refused, wait_for

SITE = SITES["load"]
ROW = b'{"time": "2026-01-01T00:00:00Z", "load": 7}'


def half_sent(api, path, key=ADMIN_KEY):
    """A push that the server is still reading."""
    connection = http.client.HTTPConnection("127.0.0.1", api.base_url.port)
    connection.request("POST", path, ROW[:9], {"Authorization": f"Bearer {key}", "Content-Length": str(len(ROW))})
    return connection


def test_a_killed_api_loses_nothing_that_it_acknowledged_and_stores_no_half_batch(installation):
    acknowledged, lost, halves = crash_under_load(installation, times=3)
    assert (acknowledged >= 18, lost, halves) == (True, 0, 0)


def test_a_stop_finishes_the_requests_in_flight(installation):
    api = installation.serve("serve", "--no-worker", command=COMMAND)
    push = half_sent(api, f"{api.new_asset(SITE)}/readings")
    ok(api.get("/ready"))
    api.process.send_signal(signal.SIGTERM)

    def is_closed():
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", api.base_url.port)):
            return False
        return True

    wait_for(is_closed)
    push.send(ROW[9:])
    assert (push.getresponse().status, api.process.wait(30)) == (200, 0)
    assert installation.query("SELECT value FROM readings") == [(7,)]


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory() as folder:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m,mode=700", "tmpfs", folder]).returncode:
            pytest.skip("a full disk needs the right to mount a tmpfs")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture(params=["sqlite", "postgres"])
def database_on_it(request, small_disk):
    if request.param == "sqlite":
        yield f"sqlite:///{small_disk}/db"
        return
    request.getfixturevalue("postgres")
    # A server of its own, since one that has lost a disk is of no use to other tests.
    with Postgres() as server:
        yield server.new_database(small_disk)


def test_a_full_disk_is_a_503_and_the_service_recovers_once_there_is_room(database_on_it, small_disk, tmp_path):
    with Installation(tmp_path, database_on_it) as installation:
        api = installation.serve()
        asset, history = api.new_asset(SITE), synthetic(SITE, installation.now, 12)
        api.push(asset, history)
        served = ok(api.day_ahead(asset))
        with suppress(OSError):
            (small_disk / "ballast").write_bytes(bytes(40 * 2**20))
        rows = [{"time": 1_500_000_000 + 60 * n, "humidity": 50} for n in range(200_000)]
        response = api.post(f"{asset}/readings", json=rows)
        assert ("disk is full" in refused(response, 503), response.headers["Retry-After"]) == (True, "5")
        assert ok(api.day_ahead(asset)) == served
        (small_disk / "ballast").unlink()
        assert ok(api.post(f"{asset}/readings", json=rows))["changed"] == len(rows)
        assert api.train(asset)[0]["version"] == 1


def test_a_client_that_floods_gets_429_and_dispatch_is_still_answered(installation):
    installation.environment["MELTEMI_REQUESTS_PER_SECOND"] = "5"
    api = installation.serve("serve", "--no-worker")
    asset = api.new_asset(SITE)
    api.push(asset, synthetic(SITE, installation.now, 2))
    dispatch, hasty, key = api.with_key(), api.with_key(), ok(api.post("/keys", json={"role": "write"}))["key"]
    hog = Api(api.base_url.port, key=key)
    assert all(client.get("/assets").is_success for client in (dispatch, hasty, hog))

    with ExitStack() as held:
        for _ in range(128):
            held.callback(half_sent(api, f"{asset}/readings", key).close)
        ok(dispatch.day_ahead(asset))
        assert "128 requests open" in refused(hog.get("/assets"), 429)
    wait_for(lambda: hog.get("/assets").is_success)

    refusal = next(answer for _ in range(5000) if (answer := hasty.get("/methods?limit=1")).is_error)
    assert ("5 requests a second" in refused(refusal, 429), refusal.headers["Retry-After"]) == (True, "1")
    ok(dispatch.day_ahead(asset))

    queued = [api.post(f"{asset}/train", json={"as_of": f"{1950 + n}-01-01"}) for n in range(61)]
    assert [answer.status_code for answer in queued] == [202] * 60 + [429]
    assert "Traceback" not in installation.log


def test_what_one_process_changes_takes_effect_in_another(installation):
    one, other = installation.serve(), installation.serve("serve", "--no-worker")
    asset, key = one.new_asset(SITE), ok(one.post("/keys", json={"role": "write"}))
    one.push(asset, synthetic(SITE, installation.now, 12))
    client = Api(other.base_url.port, key=key["key"])
    assert {ok(client.day_ahead(asset))["model"]["name"] for _ in range(3)} == {"baseline"}
    refused(other.with_key(assets=["another"]).day_ahead(asset), 404)
    one.train(asset)
    ok(one.put(f"{asset}/champion", json={"model": "default"}))
    wait_for(lambda: ok(client.day_ahead(asset))["model"]["name"] == "default", seconds=5)
    day = ok(client.day_ahead(asset))
    asked = ok(one.post(f"{asset}/forecasts", json={"start": day["start"], "end": day["end"]}))
    wait_for(lambda: ok(client.day_ahead(asset))["id"] == asked["id"], seconds=5)

    for _ in range(2):
        ok(client.post(f"{asset}/readings", content=ROW))
    ok(one.post(f"{asset}/readings", content=ROW.replace(b"7}", b"8}")))
    assert ok(client.get(f"{asset}/readings"))["points"][0]["load"] == 8
    ok(one.delete(asset, params={"purge": True}))
    refused(client.post(f"{asset}/readings", content=ROW), 404)
    refused(client.day_ahead(asset), 404)
    ok(one.delete(f"/keys/{key['id']}"))
    refused(client.get("/assets"), 401)


def test_pushes_that_are_committed_together_each_get_their_own_receipt(installation):
    api = installation.serve("serve", "--no-worker")
    assets = [api.new_asset(SITE) for _ in range(3)]
    for asset in assets:
        ok(api.post(f"{asset}/readings", content=ROW))
    ok(api.delete(assets[2], params={"purge": True}))

    def push(n):
        rows = [{"time": f"2026-01-01T00:{minute:02}:00Z", "load": 7} for minute in (0, n + 1)]
        return api.post(f"{assets[n % 2 if n < 40 else 2]}/readings", json=rows).json().get("changed")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(push, range(42))) == [1] * 40 + [None] * 2
    assert installation.query("SELECT readings_written FROM assets") == [(21,), (21,)]
