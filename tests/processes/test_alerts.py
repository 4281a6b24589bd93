"""Each alert is raised by its cause, and ends with it."""

import json
from dataclasses import replace

from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.data.series import Series
from meltemi_models.synthetic import SITES, synthetic
from support.processes import ADMIN_KEY, name_of, ok, wait_for

SITE, MORNING = SITES["load"].changed(resolution="PT1H"), 1_790_830_800  # 08:00 in Athens on 2026-10-01


def raised(api, **query):
    return {alert["kind"]: alert["message"] for alert in ok(api.get("/alerts", params=query))["items"]}


def test_a_service_left_alone_raises_its_troubles_and_a_worker_mends_them(installation):
    installation.set_clock(MORNING)
    api, truth = installation.serve("serve", "--no-worker"), synthetic(SITE, MORNING + 6 * DAY, 36)
    asset = api.new_asset(SITE, forecast_every="PT1H", retrain_every="P7D")
    api.push(asset, truth.at(MORNING))
    assert list(raised(api)) == ["no_worker"]
    ok(api.day_ahead(asset))
    assert list(raised(api)) == ["no_worker", "fallback"]
    installation.set_clock(MORNING + 5 * HOUR)
    assert list(raised(api)) == ["no_worker", "fallback", "silent_feed"]
    assert "set reading_delay to PT6H" in raised(api)["silent_feed"].replace("PT5H", "PT6H")
    installation.set_clock(MORNING + 3 * DAY)
    assert list(raised(api)) == ["no_worker", "missed_gate", "silent_feed", "stale_weather"]
    assert list(raised(api.with_key(assets=["another"]))) == ["no_worker"]

    api.push(asset, truth.at(MORNING + 3 * DAY))
    installation.start("worker")
    wait_for(lambda: list(raised(api)) == ["missed_gate"] and ok(api.day_ahead(asset))["status"] == "ok")
    bare = api.new_asset(SITE)
    api.finished(api.post(f"{bare}/train"))
    assert "no usable readings" in raised(api, asset=name_of(bare))["training_failed"]


def test_a_broken_meter_and_one_dead_station_are_raised_and_a_second_measurement_is_not(sqlite_installation):
    sqlite_installation.set_clock(MORNING)
    api, history, text = sqlite_installation.serve(), synthetic(SITE, MORNING, 30), SITE.clock.text
    dead, live = (api.new_asset(SITE.changed(kind="station")) for _ in range(2))
    asset, well = api.new_asset(SITE, stations=[name_of(dead), name_of(live)]), api.new_asset(SITES["aquifer"])
    api.push(dead, replace(history.at(MORNING - 5 * DAY), readings={}))
    ok(api.post(f"{live}/weather-forecasts", json={"time": text(MORNING + 3 * DAY), "pressure": 1000}))
    load = history.readings["load"]
    load.values[-9:] = -9999
    api.push(asset, replace(history, readings={"load": load}, runs=history.runs[:0]))
    ok(
        api.post(
            f"{well}/readings", json=[{"time": text(MORNING - back * DAY), "head": back} for back in (47, 33, 19, 5, 4)]
        )
    )
    api.train(asset)
    ok(api.put(f"{asset}/champion", json={"model": "default"}))
    ok(api.day_ahead(asset))
    assert list(raised(api, asset=name_of(asset))) == ["silent_feed", "stale_weather"]
    assert raised(api, asset=name_of(well)) == {}


def test_a_long_upload_is_judged_by_the_pace_of_its_last_readings(sqlite_installation):
    sqlite_installation.set_clock(MORNING)
    api = sqlite_installation.serve("serve", "--no-worker")
    well, days_back = api.new_asset(SITES["aquifer"]), [*range(1200, 400, -1), *range(340, 0, -30)]
    rows = [{"time": SITE.clock.text(MORNING - back * DAY)[:10], "head": 40 + back % 9 / 50} for back in days_back]
    ok(api.post(f"{well}/readings", json=rows))
    assert (sqlite_installation.query("SELECT * FROM readings"), list(raised(api))) == ([], ["no_worker"])


def test_a_fresh_run_of_one_variable_does_not_hide_that_another_has_stopped(installation):
    installation.set_clock(MORNING + 3 * HOUR + 600)
    api, history = installation.serve(), synthetic(SITE, MORNING + 3 * HOUR, 30)
    asset = api.new_asset(SITE)
    api.push(asset, replace(history, runs=history.at(MORNING - 2 * DAY).runs))
    api.train(asset)
    ok(api.post(f"{asset}/weather-forecasts", json={"time": SITE.clock.text(MORNING + 3 * DAY), "humidity": 50}))
    ok(api.day_ahead(asset))
    assert "lacks a variable" in raised(api)["stale_weather"]
    api.push(asset, history)
    ok(api.day_ahead(asset))
    assert raised(api) == {}


def test_drift_is_raised_for_a_large_fleet_too_and_brings_retraining_forward(sqlite_installation):
    sqlite_installation.set_clock(MORNING)
    api, truth = sqlite_installation.serve(), synthetic(SITE, MORNING + 5 * DAY, 45)
    load = truth.readings["load"]
    erratic = Series(load.times, load.values * (1 + 0.2 * (load.times > MORNING) * (-1) ** (load.times // (5 * HOUR))))
    steady, drifting = (api.new_asset(SITE) for _ in range(2))
    for asset, history in ((steady, truth), (drifting, replace(truth, readings={**truth.readings, "load": erratic}))):
        api.push(asset, history)
        api.train(asset)
    for day in range(5):
        sqlite_installation.set_clock(MORNING + day * DAY + HOUR)
        ok(api.day_ahead(steady))
        ok(api.day_ahead(drifting))
    assert [list(raised(api, asset=name_of(each)).keys() - {"no_worker"}) for each in (steady, drifting)] == [
        [],
        ["drift"],
    ]

    for _ in range(10):
        api.new_asset(SITE)
    wait_for(lambda: "drift" in raised(api))
    assert (
        f'meltemi_forecast_mae{{asset="{name_of(drifting)}"}}'
        in api.get("/metrics", headers={"Accept": "text/plain"}).text
    )
    for asset in (steady, drifting):
        ok(api.patch(asset, json={"retrain_every": "P30D"}))

    def versions(asset):
        return len(ok(api.get(f"{asset}/models"))["items"][0]["versions"])

    wait_for(lambda: versions(drifting) == 2)
    assert versions(steady) == 1


def test_logs_are_json_with_the_requests_id_and_never_a_key(sqlite_installation):
    api = sqlite_installation.serve()
    key = ok(api.post("/keys", json={}))["key"]
    ids = [api.delete(f"/keys/{each}", params={"key": each}).headers["x-request-id"] for each in (key, ADMIN_KEY)]
    assert api.get("/assets", headers={"X-Request-ID": "from-dispatch"}).headers["x-request-id"] == "from-dispatch"
    wait_for(lambda: "from-dispatch" in sqlite_installation.log and "worker is running" in sqlite_installation.log)
    entries = [json.loads(line) for line in sqlite_installation.log.splitlines() if not line.startswith("The console")]
    by_id = {entry.get("request_id"): (entry["message"], entry.get("status")) for entry in entries}
    assert [by_id[each] for each in (*ids, "from-dispatch")] == [("DELETE /keys/[hidden]", 422)] * 2 + [
        ("GET /assets", 200)
    ]
    assert key not in sqlite_installation.log
    assert ADMIN_KEY not in sqlite_installation.log
