import re
from dataclasses import replace
from functools import cache

import pytest

from meltemi_models.basics.periods import DAY
from meltemi_models.data.weather_runs import Runs
from meltemi_models.synthetic import SITES
from support.processes import ADMIN_KEY, Api, name_of, ok, refused, wait_for

OPEN = {"/health", "/ready"}
ROLES = ["read", "write", "admin"]
WRITES = re.compile(
    r"POST .*/(readings|weather-forecasts|availability|write|rival-forecasts/.*|adjustments|submissions|forecasts)"
    r"|DELETE .*/(availability|adjustments)/.*"
)
READS = re.compile(r"POST (/plans.*|.*/pumping-allowance)")
OWNERS = ("/keys", "/webhooks")


def routes(api):
    paths = ok(api.get("/openapi.json"))["paths"]
    return [(method.upper(), path) for path, methods in paths.items() for method in methods if path not in OPEN]


def least_role(method, path):
    if WRITES.fullmatch(f"{method} {path}"):
        return "write"
    if path.startswith(OWNERS):
        return "admin"
    return "read" if method == "GET" or READS.fullmatch(f"{method} {path}") else "admin"


@cache
def paths(port):
    return Api(port, key=None).get("/openapi.json").json()["paths"]


def call(client, method, path, asset, forecast="x"):
    period = {"start": "2026-10-25", "end": "2026-10-26"}
    url = re.sub(
        r"\{\w+\}", "x", path.replace("/assets/{id}", asset).replace("/forecasts/{id}", f"/forecasts/{forecast}")
    )
    body = period | ({"asset": name_of(asset)} if path == "/backtests" else {})
    known = {each["name"] for each in paths(client.base_url.port)[path][method.lower()].get("parameters", ())}
    query = {
        key: value for key, value in (period | {"asset": name_of(asset)}).items() if key in known and method == "GET"
    }
    return client.request(method, url, params=query, json=body if method in ("POST", "PUT", "PATCH") else None)


@pytest.mark.parametrize("key", [None, "wrong"])
def test_nothing_is_open(api, asset, key):
    stranger = Api(api.base_url.port, key=key)
    assert {call(stranger, *route, asset).status_code for route in routes(api)} == {401}
    assert all(stranger.get(path).status_code == 200 for path in OPEN)


@pytest.mark.parametrize("role", ROLES)
def test_each_route_needs_its_role(api, role):
    client = api.with_key(role=role)
    for method, path in routes(api):
        forbidden = call(client, method, path, api.new_asset(SITES["load"])).status_code == 403
        assert forbidden == (ROLES.index(role) < ROLES.index(least_role(method, path))), (method, path)


def test_a_limited_key_learns_nothing_of_other_assets(api, fed):
    asset, forecast = fed, ok(api.day_ahead(fed))["id"]
    job = ok(api.post(f"{asset}/train"))
    outsider = api.with_key(role="admin", assets=["some-other-asset"])
    for method, path in routes(api):
        real, absent = call(outsider, method, path, asset, forecast), call(outsider, method, path, "/assets/absent")
        assert (real.status_code, real.text.replace(name_of(asset), "absent")) == (absent.status_code, absent.text)
    assert [ok(outsider.get(path))["items"] for path in ("/assets", "/jobs", "/metrics", "/events")] == [[]] * 4
    assert {call(outsider, *route, asset).status_code for route in routes(api) if route[1].startswith(OWNERS)} == {403}
    refused(outsider.get(f"/jobs/{job['id']}"), 404)
    refused(outsider.post("/readings", json={"asset": name_of(asset), "time": "2026-10-01", "load": 1}), 404)
    refused(outsider.post("/keys", json={"role": "admin"}), 403)


def test_a_limited_key_learns_nothing_of_its_assets_station(api, history):
    station = api.new_asset(SITES["load"].changed(kind="station"))
    asset = api.new_asset(SITES["load"], stations=[name_of(station)])
    runs = history.at(history.now - 3 * DAY).runs
    api.push(station, replace(history, readings={}, runs=runs))
    api.push(asset, replace(history, readings={"load": history.readings["load"]}, runs=Runs()))
    api.train(asset)
    limited, hidden = api.with_key(role="admin", assets=[name_of(asset)]), name_of(station)
    asked = [each for each in routes(api) if each[0] == "GET"] + [("POST", "/assets/{id}/forecasts")]
    forecast, log = ok(api.day_ahead(asset))["id"], f"/events?asset={name_of(asset)}"
    wait_for(lambda: "stale_weather" in api.get(log).text)
    for client, expected in ((api, True), (limited, False)):
        assert "lacks temperature" in client.day_ahead(asset).text
        assert ("stale_weather" in client.get(log).text) == expected
        for page in (f"/console{asset}", f"/console{asset}/models", f"{asset}/models", log):
            assert (hidden in client.get(page).text) == expected, page
        assert ("stale_weather" in call(client, "GET", "/alerts", asset).text) == expected
        scenario = {"start": "2026-10-25", "end": "2026-10-26", "scenario": {"scale": {f"temperature_{hidden}": 1.1}}}
        assert client.post(f"{asset}/forecasts", json=scenario).is_success == expected
        telling = [route for route in asked if hidden in call(client, *route, asset, forecast).text]
        assert bool(telling) == expected, telling


def test_a_key_is_shown_once_stored_hashed_and_revoked_at_once(api, service):
    made = ok(api.post("/keys", json={"name": "dispatch"}))
    holder = Api(api.base_url.port, key=None)
    assert holder.get("/assets", headers={"Authorization": f"Token {made['key']}"}).status_code == 200
    assert made["key"] not in api.get("/keys").text + str(service.query("SELECT * FROM keys")) + service.log
    ok(api.delete(f"/keys/{made['id']}"))
    refused(holder.get("/assets", headers={"Authorization": f"Bearer {made['key']}"}), 401)


def test_keys_are_made_and_revoked_from_the_command_line(api, service, asset):
    holder = Api(
        api.base_url.port,
        key=service.run("keys", "create", "bridge", "--role", "write", "--asset", name_of(asset)).stdout.strip(),
    )
    assert [item["id"] for item in ok(holder.get("/assets"))["items"]] == [name_of(asset)]
    key_id = next(line.split()[0] for line in service.run("keys", "list").stdout.splitlines() if "bridge" in line)
    assert service.run("keys", "revoke", key_id).returncode == 0
    refused(holder.get("/assets"), 401)


def test_signing_out_ends_that_visit_and_every_copy_of_its_cookie(api):
    browser, other, copy = (Api(api.base_url.port, key=None) for _ in range(3))
    for each in (browser, other):
        each.post("/login", data={"key": ADMIN_KEY})
    copy.cookies, (token,) = dict(browser.cookies), browser.cookies.values()
    console = {"X-Meltemi-Console": "1"}
    ok(copy.get("/keys", headers=console))
    browser.post("/logout")
    refused(copy.post("/keys", json={"role": "admin"}, headers=console), 401)
    assert "has expired" in copy.get("/login", params={"token": token}).text
    ok(other.get("/keys", headers=console))


def test_a_key_waits_for_an_asset_to_be_made_and_does_not_pass_to_the_next_with_its_id(api, asset):
    path, settings = f"{asset}-later", SITES["load"].model_dump()
    alone = api.with_key(assets=[name_of(path)])
    wider = api.with_key(assets=[name_of(path), name_of(asset)])
    ok(api.put(path, json=settings))
    ok(alone.get(path))
    ok(api.delete(path))
    ok(api.put(path, json=settings))
    refused(alone.get(path), 404)
    assert [[item["id"] for item in ok(key.get("/assets"))["items"]] for key in (alone, wider)] == [
        [],
        [name_of(asset)],
    ]
