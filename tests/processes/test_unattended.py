"""The service left to itself, with a clock that the test moves on."""

import csv
import io

import psutil
import pytest

from meltemi.assets.store import assets_named
from meltemi.database import Database
from meltemi.jobs.queue import submit_together
from meltemi.schedule.forecast_pool import MIN_BACKLOG, PROCESSES
from meltemi.schedule.planner import ASSETS_AT_ONCE
from meltemi_models.basics.periods import DAY, HOUR, MINUTE
from meltemi_models.synthetic import SITES, synthetic
from support.processes import kill, name_of, ok, wait_for

SITE = SITES["load"]
START = SITE.clock.parse("2026-10-24T08:00")
GATE = SITE.clock.parse("2026-10-24T12:00")


def succeeded(api, asset, kind):
    return ok(api.get("/jobs", params={"asset": name_of(asset), "kind": kind, "status": "succeeded"}))["items"]


def stood(api, asset, installation):
    """The stored forecast, asked for in a way that cannot issue one."""
    response = api.day_ahead(asset, as_of=SITE.clock.text(installation.now))
    return response.json() if response.is_success else {"status": None, "issued_at": "", "id": None}


def test_pushed_history_leads_to_a_model_a_forecast_by_the_gate_and_scores(installation):
    truth = synthetic(SITE, START + 3 * DAY, 45)
    installation.set_clock(START)
    api = installation.serve()
    broken = api.new_asset(SITE, retrain_every="P7D", forecast_every="PT1H")
    ok(api.post(f"{broken}/readings", json=[{"time": f"2026-10-{day:02}", "load": -9999} for day in range(1, 24)]))
    asset = api.new_asset(SITE, retrain_every="P1D", forecast_every="P1D")
    api.push(asset, truth.at(START))
    first = wait_for(lambda: (answer := stood(api, asset, installation))["status"] == "ok" and answer, seconds=60)
    assert (
        "no usable readings"
        in wait_for(lambda: ok(api.get(f"/jobs?asset={name_of(broken)}&status=failed"))["items"])[0]["error"]
    )

    ok(api.post(f"{asset}/weather-forecasts", json={"time": "2026-10-25T12:00", "temperature": 19}))
    wait_for(lambda: stood(api, asset, installation)["id"] != first["id"])
    installation.set_clock(GATE - 40 * MINUTE)
    wait_for(lambda: stood(api, asset, installation)["issued_at"] > SITE.clock.text(GATE - HOUR))

    installation.set_clock(START + 2 * DAY)
    api.push(asset, truth.at(START + 2 * DAY))
    wait_for(lambda: any(job["created_at"] > "2026-10-26" for job in succeeded(api, asset, "train")))
    forecast = ok(api.day_ahead(asset, date="2026-10-25", as_of=SITE.clock.text(GATE)))["points"]
    day = {"start": "2026-10-25", "end": "2026-10-26"}
    readings = csv.DictReader(
        io.StringIO(api.get(f"{asset}/readings", params=day, headers={"Accept": "text/csv"}).text)
    )
    actual = {row["time"]: float(row["load"]) for row in readings}
    errors = [(point["value"] - actual[point["time"]], actual[point["time"]]) for point in forecast]

    [scores] = ok(api.get("/metrics", params={"asset": name_of(asset)}))["items"]
    assert scores["n"] == len(errors) == 100
    assert scores["mse"] == pytest.approx(sum(error**2 for error, _ in errors) / 100)
    assert scores["mape"] == pytest.approx(100 * sum(abs(error) / load for error, load in errors) / 100)
    assert (scores["days_due"], scores["days_issued"], scores["fallback_share"]) == (2, 1, 0)


def test_the_job_of_a_killed_worker_is_finished_by_another_and_gives_one_version(installation):
    installation.set_clock(START)
    api = installation.serve("serve", "--no-worker")
    farm = api.new_asset(SITES["wind"])
    api.push(farm, synthetic(SITES["wind"], START, 400))
    worker, queued = installation.start("worker"), api.post(f"{farm}/train")
    wait_for(lambda: ok(api.get(f"/jobs/{ok(queued)['id']}"))["status"] == "running")
    kill(worker)
    installation.set_clock(installation.now + MINUTE)
    installation.start("worker")
    assert api.finished(queued)["status"] == "succeeded"
    assert len(ok(api.get(f"{farm}/models"))["items"][0]["versions"]) == 1
    assert installation.query("SELECT attempts FROM jobs") == [(2,)]


def test_workers_that_were_down_over_gates_catch_up_once_and_none_does_anothers_job(installation):
    installation.set_clock(START)
    api = installation.serve("serve", "--no-worker")
    fleet = [api.new_asset(SITE, forecast_every="PT1H") for _ in range(12)]
    for asset in fleet:
        api.push(asset, synthetic(SITE, START, 2))
        ok(api.day_ahead(asset))
    installation.set_clock(START + 3 * DAY + 5 * HOUR)
    for _ in range(2):
        installation.start("worker")
    wait_for(lambda: installation.log.count("worker is running") == 2)
    # Both planners have gone round again by the time that a later asset is served.
    for _ in range(2):
        wait_for(lambda: all(succeeded(api, asset, "forecast") for asset in fleet))
        fleet.append(api.new_asset(SITE, forecast_every="PT1H"))
        api.push(fleet[-1], synthetic(SITE, START, 2))
    wait_for(lambda: succeeded(api, fleet[-1], "forecast"))
    assert installation.query("SELECT count(*), count(DISTINCT asset_key), max(attempts) FROM jobs") == [(14, 14, 1)]
    assert installation.query("SELECT count(*) FROM forecasts") == [(12 + 14,)]


@pytest.mark.skipif(PROCESSES == 1, reason="one core has no use for processes")
def test_a_fleets_round_is_shared_among_processes_and_outlasts_their_death(installation):
    installation.set_clock(START)
    api, row = installation.serve("serve", "--no-worker"), {"time": SITE.clock.text(START - HOUR)}
    loads = {name_of(api.new_asset(SITE, forecast_every="PT1H")): 100 + n for n in range(2 * MIN_BACKLOG)}
    ok(api.post("/readings", json=[row | {"asset": name, "load": load} for name, load in loads.items()]))
    # Queued beforehand, so that the worker finds a backlog however slowly it plans.
    with Database(installation.engine().url).write() as connection:
        work = [(asset, {}) for asset in assets_named(connection, loads)]
        for first in range(0, len(work), ASSETS_AT_ONCE):
            submit_together(connection, "forecast", work[first : first + ASSETS_AT_ONCE], now=START)
    worker = psutil.Process(installation.start("worker").pid)
    outcomes = "SELECT status, count(*) FROM jobs GROUP BY status"
    wait_for(lambda: installation.query(outcomes) == [("succeeded", len(loads))])
    pool = [each for forkserver in worker.children() for each in forkserver.children()]
    assert pool
    pool[0].kill()
    installation.set_clock(installation.now + 61 * MINUTE)
    wait_for(lambda: installation.query(outcomes) == [("succeeded", 2 * len(loads))])
    assert installation.query("SELECT count(*) FROM forecasts") == [(2 * len(loads),)]
    for name, load in loads.items():
        assert stood(api, name, installation)["points"][0]["value"] == pytest.approx(load, abs=0.4)


@pytest.mark.parametrize(
    "limit", [{"MELTEMI_FIT_SECONDS": "0.01"}, {"MELTEMI_FIT_MEGABYTES": "20"}], ids=["time", "memory"]
)
def test_a_fit_that_takes_too_much_is_ended_and_reported(sqlite_installation, limit):
    sqlite_installation.environment |= limit
    sqlite_installation.set_clock(START)
    api = sqlite_installation.serve()
    farm = api.new_asset(SITES["wind"])
    api.push(farm, synthetic(SITES["wind"], START, 400))
    assert next(iter(limit)) in api.finished(api.post(f"{farm}/train"))["error"]
    assert ok(api.day_ahead(farm))["status"] == "fallback"
