"""Backups, migrations, and what is deleted with time."""

import json
import stat
import subprocess

import sqlalchemy as sa

import meltemi.server  # noqa: F401 (it defines every table)
from meltemi.backup import LEFT_OUT
from meltemi.database import Database, metadata
from meltemi.deployment import upgrade
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.synthetic import SITES, synthetic
from support.processes import COMMAND, Api, Installation, kill, name_of, ok, wait_for
from support.receivers import Receiver

SITE = SITES["load"].changed(resolution="PT1H")
START = SITE.clock.parse("2026-10-22T06:00")


def contents(installation):
    with installation.engine().connect() as connection:
        tables = [table for table in metadata.sorted_tables if table.name not in (*LEFT_OUT, "deployment")]
        return {table.name: connection.execute(table.select().order_by(*table.primary_key)).all() for table in tables}


def with_some_of_everything(api, now):
    station = api.new_asset(SITE.changed(kind="station"))
    asset = api.new_asset(SITE, stations=[name_of(station)], description="Κως")
    api.push(asset, synthetic(SITE, now, 14))
    api.new_asset(SITE.changed(kind="portfolio"), members={name_of(asset): 2})
    ok(api.post("/api/v2/write", content=f"mast,asset={name_of(station)} humidity=0.1"))
    ok(api.post(f"{asset}/availability", json={"start": "2026-01-01", "end": "2026-01-02", "reason": "works"}))
    ok(api.post(f"{asset}/rival-forecasts/vendor", json={"time": SITE.clock.text(now), "value": 1 / 3}))
    api.train(asset)
    ok(api.put(f"{asset}/champion", json={"version": 1}))
    ok(api.put(f"{asset}/models/plain", json={"method": "baseline"}))
    day = ok(api.day_ahead(asset))
    ok(api.post(f"{asset}/adjustments", json={"start": day["start"], "end": day["end"], "add": 1, "reason": "fair"}))
    with Receiver() as receiver:
        ok(api.put("/webhooks/desk", json={"url": receiver.url, "types": ["submission.made"]}))
        ok(api.post(f"{asset}/submissions", json={"date": day["start"][:10]}))
        wait_for(lambda: '"delivered"' in api.get("/webhooks/desk").text)
    return asset, ok(api.post("/keys", json={"role": "admin"}))["key"]


def works(api, asset):
    day = ok(api.day_ahead(asset))
    fresh = ok(api.post(f"{asset}/forecasts", json={"start": day["start"], "end": day["end"]}))
    return fresh["status"], fresh["model"]["version"]


def test_a_backup_moves_everything_from_sqlite_to_postgres_and_back(tmp_path, postgres):
    places, file = [tmp_path / name for name in ("first", "second", "third")], tmp_path / "backup.zip"
    for place in places:
        place.mkdir()
    with (
        Installation(places[0]) as first,
        Installation(places[1], postgres.new_database()) as second,
        Installation(places[2]) as third,
    ):
        assert "is empty" in first.run("backup", file).stderr
        api = first.serve()
        asset, key = with_some_of_everything(api, first.now)
        wait_for(lambda: first.query("SELECT 1 FROM reading_chunks"))
        ok(api.post(f"{asset}/readings", json=ok(api.get(f"{asset}/readings"))["points"][0] | {"load": 400}))
        assert first.query("SELECT count FROM replaced_readings") == [(1,)]
        kill(api.process)
        waiting = ok(first.serve("serve", "--no-worker").post(f"{asset}/train", json={"model": "default"}))
        for source, copy in ((first, second), (second, third)):
            assert source.run("backup", file).returncode == 0
            assert "Restored 3 assets" in (result := copy.run("restore", file)).stdout, result.stderr
            assert contents(copy) == contents(first)
        empty = {name for name, rows in contents(first).items() if not rows}
        assert empty <= {"ended_visits", "left_out", "pumping_units", "raised_alerts", "weather_deletions"}
        assert stat.S_IMODE(file.stat().st_mode) == 0o600

        assert "never overwrites" in second.run("restore", file).stderr
        api = Api(second.serve().base_url.port, key=key)
        assert works(api, asset) == ("ok", 1)
        wait_for(lambda: ok(api.get(f"/jobs/{waiting['id']}"))["status"] == "succeeded")
        api.new_asset(SITE)


def test_a_damaged_backup_or_another_secret_restores_nothing(sqlite_installation, tmp_path):
    run, file, new = sqlite_installation.run, tmp_path / "backup.zip", {"MELTEMI_DATA_DIR": str(tmp_path / "new")}
    run("migrate")
    run("backup", file, command=COMMAND)
    assert "is no backup" in run("backup", tmp_path / "data" / "meltemi.sqlite").stderr
    (tmp_path / "cut.zip").write_bytes(file.read_bytes()[:-50])
    assert "not a whole backup" in run("restore", tmp_path / "cut.zip", **new).stderr
    assert "not the backup's" in run("restore", file, MELTEMI_SECRET="another", **new).stderr
    assert run("restore", file, command=COMMAND, **new).returncode == 0


def test_pg_dump_and_the_secret_bring_back_a_working_service(tmp_path, postgres):
    urls, dump = [postgres.new_database() for _ in range(2)], tmp_path / "meltemi.dump"
    with Installation(tmp_path, urls[0]) as first:
        asset, _ = with_some_of_everything(first.serve(), first.now)
        subprocess.run([postgres.binaries / "pg_dump", "--format=custom", "--file", dump, urls[0]], check=True)
    subprocess.run([postgres.binaries / "pg_restore", "--dbname", urls[1], dump], check=True)
    with Installation(tmp_path, urls[1]) as second:
        api = second.serve()
        assert works(api, asset) == ("ok", 1)
        assert api.train(asset, model="default")[0]["version"] == 2


def test_what_the_first_schema_held_is_still_served(installation):
    (installation.folder / "data").mkdir()
    installation.set_clock(START)
    day, names = (
        SITE.delivery_day(START // DAY + 1),
        ["value", "baseline", "p2_5", *(f"p{n}0" for n in range(1, 10)), "p97_5"],
    )
    content = {"model": {"name": "default", "method": "auto", "version": 1}, "notes": [], "error_memory": 0.9}
    rows = {
        "assets": (1, "old", SITE.model_dump_json(), START, 1, 0, 1, 0, True),
        "series": (1, 1, "load", None),
        "readings": (1, START - DAY, 5.5),
        "forecasts": (1, "f", 1, "live", "routine", START, day.start, day.end,
                      "load PT1H Europe/Athens MW", 0, day.end, "ok", "default",
                      json.dumps(content | {name: [6] * 24 for name in names})),
    }  # fmt: skip
    with Database(installation.engine().url).write() as connection:
        upgrade(connection, "0001")
        for name, row in rows.items():
            connection.execute(sa.Table(name, sa.MetaData(), autoload_with=connection).insert().values(row))
    api = installation.serve("serve", "--no-worker")
    assert ok(api.day_ahead("old"))["days"][0]["energy"] == 144
    assert ok(api.get("/assets/old/readings"))["points"][0]["load"] == 5.5


def test_old_fits_are_dropped_and_superseded_forecasts_only_if_asked(installation):
    installation.set_clock(START)
    api = installation.serve()
    asset = api.new_asset(SITE)
    api.push(asset, synthetic(SITE, START + 6 * DAY, 18))
    ok(api.put(f"{asset}/models/plain", json={"method": "baseline"}))
    for _ in range(8):
        api.train(asset, model="plain")
    ok(api.put(f"{asset}/champion", json={"model": "plain", "version": 2}))
    for moment in range(START + HOUR, START + 4 * DAY, 4 * HOUR):
        installation.set_clock(moment)
        end = SITE.clock.text(SITE.delivery_day(SITE.market.days.number(moment) + 1).end)
        ok(api.post(f"{asset}/forecasts", json={"start": SITE.clock.text(moment), "end": end}))
    installation.set_clock(START + 8 * DAY)
    scores = ok(api.get("/metrics", params={"end": "2026-10-29"}))

    def forecasts_left(**settings):
        done = installation.log.count("housekeeping is done")
        installation.environment |= settings
        installation.start("worker")
        wait_for(lambda: installation.log.count("housekeeping is done") > done)
        return installation.query("SELECT count(*) FROM forecasts")[0][0]

    assert (forecasts_left(), forecasts_left(MELTEMI_KEEP_SUPERSEDED_DAYS="2")) == (24, 5)
    versions = ok(api.get(f"{asset}/models"))["items"][1]["versions"]
    assert [version["version"] for version in versions if version["fault"]] == [1, 3]
    assert installation.query("SELECT count(*) FROM fitted") == [(6,)]
    ok(api.put(f"{asset}/champion", json={"model": "plain", "version": 1}))
    wait_for(lambda: ok(api.get(f"{asset}/models/plain/versions/1"))["refitted_at"])
    assert ok(api.get("/metrics", params={"end": "2026-10-29"})) == scores
