import csv
import io
from concurrent.futures import ThreadPoolExecutor

from meltemi_models.synthetic import SITES
from support.processes import ADMIN_KEY, Api, name_of, ok, refused, wait_for


def log_of(client, asset=None, **query):
    return ok(client.get("/events", params=query | ({"asset": name_of(asset)} if asset else {})))["items"]


def told(client, asset, *types):
    return [(event["actor"], event["data"]) for event in log_of(client, asset, type=types)]


def last_id(service):
    return service.query("SELECT max(id) FROM events")[0][0]


def test_a_change_of_settings_says_who_from_what_and_to_what(api, asset):
    maria = api.with_key(name="maria", role="admin")
    for _ in range(2):
        ok(maria.patch(asset, json={"gate": "10:00", "tags": ["south"]}))
    refused(maria.patch(asset, json={"gate": "11:00", "stations": ["absent"]}), 422)
    refused(maria.put(asset, json=SITES["load"].model_dump(), headers={"If-None-Match": "*"}), 412)
    made, changed = log_of(api, asset)
    assert (made["type"], made["actor"], made["data"]["settings"]["kind"]) == ("asset.created", "admin", "load")
    assert (changed["type"], changed["actor"], changed["asset"]) == ("asset.changed", "maria", name_of(asset))
    assert changed["data"] == {
        "changes": {"gate": {"from": "12:00", "to": "10:00"}, "tags": {"from": [], "to": ["south"]}}
    }


def test_the_command_line_is_logged_but_not_its_dry_run(api, service, asset, tmp_path):
    file = tmp_path / "fleet.yml"
    file.write_text(f"assets:\n  {name_of(asset)}:\n    gate: '09:00'\n    models: {{plain: {{method: baseline}}}}")
    for options in (["--dry-run"], []):
        assert service.run("apply", file, *options).returncode == 0
    assert [(event["type"], event["actor"]) for event in log_of(api, asset)[1:]] == [
        ("asset.changed", "command line"),
        ("model.created", "command line"),
    ]


def test_keys_are_logged_without_their_secret_and_only_for_keys_with_no_asset_limit(api, service, asset):
    after = last_id(service)
    made = ok(api.post("/keys", json={"name": "=1+1", "role": "write"}))
    for _ in range(2):
        ok(api.delete(f"/keys/{made['id']}"))
    assert [(event["type"], event["data"]["id"]) for event in log_of(api, after=after) if not event["asset"]] == [
        ("key.created", made["id"]),
        ("key.revoked", made["id"]),
    ]
    stored = str(service.query("SELECT * FROM events"))
    assert (made["key"] in stored, ADMIN_KEY in stored) == (False, False)
    sheet = api.get("/events", params={"after": after, "type": "key.created"}, headers={"Accept": "text/csv"})
    assert next(csv.DictReader(io.StringIO(sheet.text)))["data.name"] == "'=1+1"
    limited = api.with_key(role="admin", assets=[name_of(asset)])
    assert {event["asset"] for event in log_of(limited)} == {name_of(asset)}


def test_deletions_and_outages_are_events_and_pushes_are_not(api, fed):
    ok(api.post(f"{fed}/rival-forecasts/vendor", json={"issued_at": "2026-10-01", "time": "2026-10-02", "value": 1}))
    assert [event["type"] for event in log_of(api, fed)] == ["asset.created"]
    day = {"start": "2026-10-02T00:00:00+03:00", "end": "2026-10-03T00:00:00+03:00"}
    for _ in range(2):
        ok(api.delete(f"{fed}/readings", params=day | {"variable": "load"}))
        ok(api.delete(f"{fed}/weather-forecasts", params={"issued_from": day["start"], "issued_to": day["end"]}))
        outage = ok(api.post(f"{fed}/availability", json=day | {"reason": "Storm"}))
    ok(api.delete(f"{fed}/rival-forecasts/vendor"))
    ok(api.delete(f"{fed}/availability/{outage['id']}"))
    readings, weather, rival = (data for _, data in told(api, fed, "data.deleted"))
    assert readings == {"what": "readings", "deleted": 96, "variables": ["load"]} | day
    assert (weather["what"], weather["start"], weather["runs"] > 0) == ("weather", day["start"], True)
    assert rival == {"what": "rival", "name": "vendor", "deleted": 1}
    assert told(api, fed, "availability.added", "availability.deleted") == [("admin", outage)] * 2


def test_a_new_champion_is_logged_for_whoever_brought_it_about(api, fed):
    api.train(fed)
    for _ in range(2):
        ok(api.put(f"{fed}/champion", json={"model": "baseline"}))
    for _ in range(2):
        ok(api.delete(f"{fed}/champion"))
    changes = told(api, fed, "champion.changed")
    assert [(actor, data["from"]["name"], data["to"]["name"], data["to"]["version"]) for actor, data in changes] == [
        ("worker", "baseline", "default", 1),
        ("admin", "default", "baseline", None),
        ("admin", "baseline", "default", 1),
    ]
    pin = {"model": "baseline", "version": None}
    assert told(api, fed, "champion.pinned", "champion.unpinned") == [
        ("admin", {"from": None, "to": pin}),
        ("admin", {"from": pin, "to": None}),
    ]


def test_the_alert_of_a_failed_model_ends_with_that_model_and_both_ends_are_logged(api, asset):
    def alerted():
        return "training_failed" in api.get("/alerts", params={"asset": name_of(asset)}).text

    ok(api.put(f"{asset}/models/trial", json={"method": "auto"}))
    assert api.finished(api.post(f"{asset}/train", json={"model": "trial"}))["status"] == "failed"
    ((actor, raised),) = wait_for(lambda: told(api, asset, "alert.raised"))
    assert (actor, raised["kind"], "trial: " in raised["message"], alerted()) == (
        "worker",
        "training_failed",
        True,
        True,
    )
    ok(api.delete(f"{asset}/models/trial"))
    assert not alerted()
    ok(api.put(f"{asset}/models/trial", json={"method": "baseline"}))
    assert not alerted()
    assert wait_for(lambda: told(api, asset, "alert.cleared"))[0][1]["kind"] == "training_failed"
    assert len(told(api, asset, "alert.raised")) == 1


def test_events_outlive_their_asset_and_do_not_pass_to_the_next_with_its_id(api, asset):
    ok(api.delete(asset))
    old = log_of(api, asset)
    assert [(event["type"], event["asset_deleted"]) for event in old] == [
        ("asset.created", True),
        ("asset.deleted", True),
    ]
    heir = api.with_key(assets=[name_of(asset)])
    refused(heir.get("/events", params={"asset": name_of(asset)}), 404)
    ok(api.put(asset, json=SITES["wind"].model_dump()))
    (new,) = log_of(api, asset)
    assert log_of(heir) == log_of(heir, asset) == [new]
    assert [event for event in log_of(api, after=old[0]["id"] - 1) if event["asset"] == name_of(asset)] == [*old, new]


def test_a_limited_key_is_not_told_of_members_and_stations_that_it_may_not_see(api, asset):
    hidden, station = api.new_asset(SITES["load"]), api.new_asset(SITES["load"].changed(kind="station"))
    members = {name_of(asset): 1, name_of(hidden): 1}
    portfolio = api.new_asset(SITES["load"].changed(kind="portfolio"), members=members)
    ok(api.patch(asset, json={"stations": [name_of(station)]}))
    ok(api.patch(portfolio, json={"members": members | {name_of(hidden): 2}}))
    ok(api.patch(portfolio, json={"members": {name_of(asset): -1}}))
    limited = api.with_key(assets=[name_of(asset), name_of(portfolio)])
    seen = log_of(limited)
    assert not [name for name in (hidden, station) if name_of(name) in str(seen)]
    assert [event["type"] for event in seen] == ["asset.created", "asset.created", "asset.changed"]
    assert seen[-1]["data"]["changes"] == {"members": {"from": {name_of(asset): 1}, "to": {name_of(asset): -1}}}
    assert log_of(limited, limit=1, offset=2) == seen[2:]


def test_a_reader_who_pages_while_many_write_misses_none(api, service):
    assets = [api.new_asset(SITES["load"]) for _ in range(4)]

    def write(asset):
        writer = Api(api.base_url.port)
        for number in range(10):
            ok(
                writer.post(
                    f"{asset}/availability", json={"start": "2026-11-01", "end": "2026-11-02", "reason": f"{number}"}
                )
            )

    read = [last_id(service)]
    with ThreadPoolExecutor(len(assets)) as pool:
        writing = [pool.submit(write, asset) for asset in assets]
        while not all(each.done() for each in writing) or read[-1] < last_id(service):
            read += [event["id"] for event in log_of(api, after=read[-1], limit=3)]
    assert read == list(range(read[0], read[-1] + 1))
    assert len(read) > 40
    first = ok(api.get("/events", params={"after": read[0], "limit": 2}))
    assert [event["id"] for event in ok(api.get(first["next"]))["items"]] == read[3:5]
