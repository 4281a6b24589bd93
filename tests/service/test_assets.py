import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from meltemi_models.synthetic import SITES
from support.processes import name_of, ok, refused, wait_for

LOAD = {"kind": "load", "timezone": "Europe/Athens", "resolution": "PT15M", "unit": "MW"}
READING = {"time": "2026-10-01T10:00", "load": 5}


def test_an_asset_is_made_changed_and_deleted(api):
    assert api.put("/assets/north_1.a", json=LOAD).status_code == 201
    shown = ok(api.get("/assets/north_1.a"))
    assert (shown["gate"], shown["retrain_every"], shown["forecast_every"]) == ("12:00", "P7D", "PT1H")
    assert api.put("/assets/north_1.a", json=shown).status_code == 200
    assert ok(api.patch("/assets/north_1.a", json={"gate": "9:30", "retrain_every": None})) == shown | {
        "gate": "09:30",
        "retrain_every": None,
    }
    ok(api.delete("/assets/north_1.a"))
    refused(api.get("/assets/north_1.a"), 404)


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"timezone": "Mars/Olympus"}, "timezone"),
        ({"timezone": "../../etc/passwd"}, "timezone"),
        ({"market_timezone": "Europe"}, "market_timezone"),
        ({"resolution": "PT7M"}, "resolution"),
        ({"kind": "wind"}, "capacity"),
        ({"kind": "wind", "capacity": -1}, "capacity"),
        ({"capacity": [{"from": "soon", "value": 1}]}, "capacity"),
        ({"capacity": float("inf")}, "capacity"),
        ({"latitude": "north"}, "latitude"),
        ({"gate": "25:00"}, "gate"),
        ({"country": "XX"}, "country"),
        ({"country": "DE", "subdivision": "Atlantis"}, "subdivision"),
        ({"retrain_every": "PT0S"}, "retrain_every"),
        ({"reading_delay": "P999999999Y"}, "reading_delay"),
        ({"stations": ["nowhere"]}, "stations"),
        ({"unit": "M\x00W"}, "unit"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_bad_settings_are_refused_by_name_and_store_nothing(api, change, field):
    response = api.put("/assets/bad", content=json.dumps(LOAD | change), headers={"Content-Type": "application/json"})
    assert field in refused(response, 422)
    assert response.json()["errors"][0]["field"].startswith(field)
    refused(api.get("/assets/bad"), 404)


def test_data_keeps_its_meaning_and_is_deleted_only_on_purpose(api, asset):
    ok(api.post(f"{asset}/readings", json=READING))
    assert "unit" in refused(api.patch(asset, json={"unit": "kW"}), 409)
    assert "purge" in refused(api.delete(asset), 409)
    ok(api.delete(asset, params={"purge": True}))
    ok(api.put(asset, json=LOAD))
    assert ok(api.get(f"{asset}/readings")) == {"points": []}


def test_a_station_in_use_cannot_be_deleted(api):
    station = api.new_asset(SITES["load"].changed(kind="station"))
    user = api.new_asset(SITES["load"], stations=[name_of(station)])
    assert "in use" in refused(api.delete(station), 409)
    assert "station" in refused(api.day_ahead(station), 409)
    ok(api.patch(user, json={"stations": []}))
    ok(api.delete(station))


def test_lists_are_paged_and_also_served_as_csv(api):
    paths = sorted(api.new_asset(SITES["load"], description="=1+1") for _ in range(3))
    limited = api.with_key(assets=[name_of(path) for path in paths])
    first = ok(limited.get("/assets", params={"limit": 2}))
    second = ok(limited.get(first["next"]))
    assert [item["id"] for item in first["items"] + second["items"]] == [name_of(path) for path in paths]
    assert second["next"] is None
    assert limited.get("/assets", headers={"Accept": "text/csv"}).text.count(",'=1+1,") == 3


def test_every_public_dataset_s_settings_are_accepted(api, shared):
    for path in shared.glob("datasets/*/asset.json"):
        assert api.put(f"/assets/{path.parent.name}", content=path.read_bytes()).status_code == 201


def test_an_asset_whose_data_was_deleted_can_change_its_unit(api, asset):
    ok(api.post(f"{asset}/readings", json=READING))
    ok(api.delete(f"{asset}/readings", params={"start": "2026-01-01", "end": "2027-01-01"}))
    assert ok(api.patch(asset, json={"unit": "kW"}))["unit"] == "kW"


def test_an_asset_that_many_make_at_once_is_new_for_one(api):
    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(lambda _: api.put("/assets/contested", json=LOAD).status_code, range(8))) == [
            200
        ] * 7 + [201]


def test_a_stale_if_match_changes_nothing(api, asset):
    stale = {"If-Match": api.get(asset).headers["ETag"]}
    changed = api.patch(asset, json={"gate": "10:00"}, headers=stale)
    assert changed.headers["ETag"] == api.get(asset).headers["ETag"]
    refused(api.patch(asset, json={"gate": "09:00"}, headers=stale), 412)
    refused(api.put(asset, json=SITES["load"].model_dump(), headers=stale), 412)
    refused(api.put("/assets/not-there", json=SITES["load"].model_dump(), headers={"If-Match": "*"}), 412)
    refused(api.delete(asset, params={"purge": True}, headers=stale), 412)
    ok(api.delete(asset, params={"purge": True}, headers={"If-Match": changed.headers["ETag"]}))


def test_readings_that_changed_since_they_were_seen_are_not_deleted(api, asset):
    readings = f"{asset}/readings?start=2026-01-01&end=2026-02-01"
    stale = {"If-Match": api.get(readings).headers["ETag"]}
    ok(api.post(f"{asset}/readings", json={"time": "2026-01-02", "load": 1}))
    refused(api.delete(readings, headers=stale), 412)
    assert ok(api.delete(readings, headers={"If-Match": api.get(readings).headers["ETag"]})) == {"deleted": 1}


def test_of_a_deletion_and_a_new_portfolio_of_that_asset_one_is_refused(api):
    portfolio = SITES["load"].changed(kind="portfolio").model_dump() | {"forecast_every": None}
    with ThreadPoolExecutor(2) as pool:
        for member in [api.new_asset(SITES["load"]) for _ in range(25)]:
            made = pool.submit(api.put, f"{member}-sum", json=portfolio | {"members": {name_of(member): 1}})
            deleted = pool.submit(api.delete, member)
            assert (made.result().status_code, deleted.result().status_code) in ((201, 409), (422, 204))


def test_a_request_that_loses_a_deadlock_is_run_again(api, service):
    if service.engine().name != "postgresql":
        pytest.skip("SQLite has one writer")
    first, second = (name_of(api.new_asset(SITES["load"])) for _ in range(2))
    rows = [{"asset": name, "time": "2026-01-01", "load": 1} for name in (first, second)]
    with ThreadPoolExecutor(1) as pool, service.engine().begin() as rival:
        # With the longer patience, it is the request's transaction that Postgres ends.
        rival.exec_driver_sql("SET deadlock_timeout = '1min'")
        rival.exec_driver_sql(f"SELECT 1 FROM assets WHERE id = '{second}' FOR UPDATE")
        push = pool.submit(api.post, "/readings", json=rows)
        wait_for(lambda: rival.exec_driver_sql("SELECT count(*) FROM pg_locks WHERE NOT granted").scalar())
        rival.exec_driver_sql(f"SELECT 1 FROM assets WHERE id = '{first}' FOR UPDATE")
    assert ok(push.result())["changed"] == 2
