"""One delivery day, from the morning before it to its audit."""

import sys
from pathlib import Path

import numpy as np
import pytest

from meltemi.assets.store import assets_named
from meltemi.forecasts.retention import delete_superseded
from meltemi.metrics.scoring import ScoreQuery, metrics_of
from meltemi_models.basics.periods import DAY
from meltemi_models.synthetic import SITES, synthetic
from support.answers import adjust, column, events, portfolio, submit
from support.processes import name_of, ok, wait_for

SITE = SITES["load"].changed(resolution="PT1H")
# It has 23 hours.
DATE, WHOLE = "2026-03-29", {"start": "2026-03-29", "end": "2026-03-30"}
EXAMPLE = Path(__file__).parents[2] / "examples" / "dispatch.py"


def test_each_step_of_a_day_can_be_shown_and_scored_as_it_stood(installation):
    def at(time):
        installation.set_clock(SITE.clock.parse(time))

    def moved():
        return [each["asset"] for each in ok(api.get("/alerts"))["items"] if each["kind"] == "forecast_moved"]

    at("2026-03-28T09:00")
    api = installation.serve("serve", "--no-worker")
    load = api.new_asset(SITE)
    net = portfolio(api, {load: 2})
    api.push(load, synthetic(SITE, installation.now + 3 * DAY, 20))
    ok(api.day_ahead(net))
    model = ok(api.day_ahead(load))
    at("2026-03-28T10:00")
    first = adjust(api, load, **WHOLE, add=100)
    at("2026-03-28T11:00")
    ok(api.post(f"{load}/forecasts", json=WHOLE))
    at("2026-03-28T13:00")
    assert moved() == []
    ok(api.delete(f"{load}/adjustments/{first['id']}"))
    assert sorted(moved()) == sorted(map(name_of, (load, net)))
    assert [each["data"]["against"] for each in events(api, net, type="forecast.changed")] == ["gate"]
    at("2026-03-28T14:00")
    adjust(api, load, **WHOLE, add=-7)
    late = submit(api, load, DATE, forecast_id=model["id"], unit="MWh", resolution="PT15M")
    assert (late["after_gate"], len(late["points"]), moved()) == (True, 92, [name_of(net)])
    ok(api.post(f"{load}/forecasts", json=WHOLE))

    at("2026-03-29T09:10")
    under_way = adjust(api, load, start="2026-03-29T12:00", end="2026-03-29T15:00", set=500)
    at("2026-03-29T13:10")
    ok(api.delete(f"{load}/adjustments/{under_way['id']}"))

    at("2026-03-31T09:00")
    for time, hours in (("09:00", 0), ("09:30", 3), ("13:30", 1)):
        for asset, value in ((load, 500), (net, 1000)):
            assert sum(column(ok(api.day_ahead(asset, date=DATE, as_of=f"2026-03-29T{time}"))) == value) == hours
    for time, added in (("09:30", 0), ("10:30", 100), ("13:30", 0), ("14:30", -7)):
        for asset, weight in ((load, 1), (net, 2)):
            stood = ok(api.day_ahead(asset, as_of=f"2026-03-28T{time}"))
            np.testing.assert_allclose(column(stood), weight * (column(model) + added), rtol=1e-5)

    error = column(model) - column(ok(api.get(f"{load}/readings", params=WHOLE)), "load")

    def scores(asset, **query):
        (item,) = ok(api.get("/metrics", params=WHOLE | {"asset": name_of(asset)} | query))["items"]
        return item["n"], item["mae"], item["unadjusted_mae"]

    def expected(added, weight=1):
        return pytest.approx((23, weight * np.abs(error + added).mean(), weight * np.abs(error).mean()), rel=1e-4)

    with installation.engine().connect() as connection:
        (asset,), as_for_drift = assets_named(connection, [name_of(load)]), ScoreQuery(**WHOLE, adjusted=False)
        assert metrics_of(connection, asset, as_for_drift, now=installation.now)[0]["mae"] == scores(load)[2]

    for _ in ("before retention", "after it"):
        assert scores(load) == scores(load, by="day") == expected(100)
        assert scores(net) == expected(100, weight=2)
        assert scores(load, source="submitted") == expected(-7)
        assert ok(api.get(f"{load}/submissions"))["items"] == [late]
        assert ok(api.get(f"/forecasts/{model['id']}"))["issued_at"] == model["issued_at"]
        with installation.engine().begin() as connection:
            for asset in assets_named(connection, [name_of(load), name_of(net)]):
                delete_superseded(connection, asset, before=installation.now)


def test_the_example_adjusts_submits_and_watches(sqlite_installation):
    made = sqlite_installation
    made.set_clock(SITE.clock.parse("2026-03-28T09:00"))
    api = made.serve("serve", "--no-worker")
    load = api.new_asset(SITE)
    api.push(load, synthetic(SITE, made.now, 20))
    made.environment["MELTEMI_KEY"] = ok(api.post("/keys", json={"role": "write"}))["key"]
    options = ("--submit", "--scale", "08:00", "14:00", "0.8", "Strike")
    made.start(name_of(load), api.base_url, *options, command=[sys.executable, EXAMPLE])
    wait_for(lambda: " MW  (" in made.log)
    (submission,) = ok(api.get(f"{load}/submissions"))["items"]
    assert sum("unadjusted" in point for point in submission["points"]) == 24
    assert f"Submitted {column(submission).sum():.1f} MWh" in made.log
