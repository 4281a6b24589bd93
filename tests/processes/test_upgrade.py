"""What a released commit stored opens, whole, with today's code."""

import json
import os
import subprocess
import tarfile
from pathlib import Path

import pytest

from meltemi_models.basics.periods import DAY
from meltemi_models.synthetic import SITES, synthetic
from support.processes import COMMAND, Api, Installation, kill, name_of, ok, wait_for

# The last commit of each released format: schema 0004, fitted format 1 and the first backups.
RELEASES = ["c392e52"]
NOW = SITES["load"].clock.parse("2026-10-14T06:00")
DAYS = {"load": 30, "wind": 30, "aquifer": 500, "inflow": 3000}
TOMORROW = {"start": "2026-10-15", "end": "2026-10-16"}


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    """A folder with that commit's files."""
    folder = tmp_path_factory.mktemp("release")
    command = ["git", "archive", "--output", folder / "code.tar", request.param]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    with tarfile.open(folder / "code.tar") as archive:
        archive.extractall(folder, filter="data")
    return folder


def test_a_released_notebook_runs_unchanged(release):
    names = {}
    for cell in json.loads((release / "examples" / "library.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert (names["forecast"].shape, str(names["forecast"].index[0])) == ((24, 12), "2026-07-15 00:00:00+03:00")
    assert names["table"].loc["pinball", "auto"] < names["table"].loc["pinball", "baseline"]


def fill(api):
    """Assets of every kind, none of which is retrained on a schedule."""
    station = api.new_asset(SITES["wind"].changed(kind="station", capacity=None))
    ok(api.post("/api/v2/write", content=f"mast,asset={name_of(station)} humidity=61"))
    assets = {kind: api.new_asset(SITES[kind], stations=[name_of(station)]) for kind in DAYS}
    for kind, asset in assets.items():
        api.push(asset, synthetic(SITES[kind], NOW, DAYS[kind]))
        api.train(asset, as_of=SITES[kind].clock.text(NOW - 2 * DAY))
    load = assets["load"]
    ok(api.put(f"{load}/models/mix", json={"method": "blend", "parameters": {"models": ["default", "anfis"]}}))
    api.train(load)
    ok(api.put(f"{load}/champion", json={"version": 1}))
    ok(api.post(f"{assets['wind']}/availability", json={"start": "2026-10-01", "end": "2026-10-02", "reason": "works"}))
    ok(api.post(f"{load}/rival-forecasts/vendor", json={"time": "2026-10-15T10:00", "value": 400}))
    members = {name_of(load): 1, name_of(assets["wind"]): -1}
    assets["portfolio"] = api.new_asset(SITES["wind"].changed(kind="portfolio", capacity=None), members=members)
    return assets, ok(api.post("/keys", json={"role": "admin"}))["key"]


def facts(api, assets, issued_by):
    """All that is stored, as the API shows it."""
    routes = ["/assets", "/keys"]
    for asset in assets.values():
        routes += [f"{asset}/availability", f"{asset}/rival-forecasts"]
        routes += [f"/forecast/day-ahead?asset={name_of(asset)}&as_of={issued_by}"]
    for asset in map(assets.get, DAYS):
        routes += [f"{asset}/readings", f"{asset}/weather-forecasts?start=2026-09-01&end=2026-10-14"]
    return {route: ok(api.get(route)) for route in routes}


def versions(api, assets):
    lasting = ("model", "version", "method", "parameters", "as_of", "trained_at", "serving")
    listed = [ok(api.get(f"{assets[kind]}/models")) for kind in DAYS]
    return [
        (each["champion"], [[one[name] for name in lasting] for model in each["items"] for one in model["versions"]])
        for each in listed
    ]


def replays(api, assets, moment):
    requests = [*((assets[kind], {}) for kind in DAYS), (assets["load"], {"model": "mix"})]
    return [
        ok(api.post(f"{asset}/forecasts", json=TOMORROW | {"issued_at": moment} | more)) for asset, more in requests
    ]


def as_known_to(old, new):
    """The new answer without the fields that have been added since the old one."""
    if isinstance(old, dict):
        return {name: as_known_to(old[name], new[name]) for name in old}
    return [as_known_to(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


def test_a_released_database_and_its_backup_open_whole_and_every_version_serves_again(
    release, installation, new_database, tmp_path
):
    installation.set_clock(NOW)
    todays = installation.environment
    packages = [str(release / part) for part in ("app", "models", "migrations")]
    installation.environment = todays | {"PYTHONPATH": os.pathsep.join([*packages, todays["PYTHONPATH"]])}
    api = installation.serve(command=COMMAND)
    assets, key = fill(api)
    for asset in assets.values():
        assert "reasons" not in ok(api.day_ahead(asset)), "today's code ran in place of the release's"
    moment = SITES["load"].clock.text(installation.now)
    stored, trained, forecasts = facts(api, assets, moment), versions(api, assets), replays(api, assets, moment)
    assert installation.run("backup", tmp_path / "backup.zip", command=COMMAND).returncode == 0
    kill(api.process)

    installation.environment = todays
    (tmp_path / "copy").mkdir()
    with Installation(tmp_path / "copy", new_database()) as copy:
        copy.set_clock(installation.now)
        assert "Restored 6 assets" in (result := copy.run("restore", tmp_path / "backup.zip")).stdout, result.stderr
        for each in (installation, copy):
            server = each.serve("serve", "--no-worker")
            api = Api(server.base_url.port, key=key)
            assert as_known_to(stored, facts(api, assets, moment)) == stored
            assert [ok(api.day_ahead(asset))["status"] for asset in assets.values()] == ["ok"] * len(assets)
            worker = each.start("worker")
            wait_for(lambda each=each: each.query("SELECT count(refitted_at) FROM versions") == [(6,)])
            assert versions(api, assets) == trained
            for old, new in zip(forecasts, replays(api, assets, moment), strict=True):
                assert (new["model"], new["status"]) == (old["model"], old["status"])
                # A refit is by today's method, which may have been improved since.
                moves = [abs(a["value"] - b["value"]) for a, b in zip(new["points"], old["points"], strict=True)]
                assert sum(moves) < 0.3 * sum(point["p97_5"] - point["p2_5"] for point in old["points"])
            kill(worker)
            kill(server.process)
