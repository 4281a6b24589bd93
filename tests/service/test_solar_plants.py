"""Solar plants, and plants that have no readings yet, as their operators meet them."""

from dataclasses import replace

import numpy as np
import pytest

from meltemi.metrics.scorecards import drift_of
from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.forecasts.forecast import Forecast
from meltemi_models.scores import Outcomes, score
from meltemi_models.synthetic import SITES, synthetic
from support.processes import name_of, ok, refused

SOLAR = SITES["solar"]
PORTFOLIO = SITES["wind"].changed(kind="portfolio", capacity=None)


def values(answer):
    return np.array([point["value"] for point in answer["points"]])


@pytest.mark.parametrize("kind", ["wind", "solar"])
def test_a_plant_without_readings_forecasts_and_joins_its_portfolio(api, service, fed, kind):
    plant = api.new_asset(SITES[kind])
    net = api.new_asset(PORTFOLIO, members={name_of(fed): 1, name_of(plant): -1})
    assert ok(api.day_ahead(net))["status"] == "fallback"
    api.push(plant, replace(synthetic(SITES[kind], service.now, 1), readings={}))
    own, load, total = (ok(api.day_ahead(each, resolution="PT1H")) for each in (plant, fed, net))
    assert (own["status"], [reason["code"] for reason in own["reasons"]]) == ("fallback", ["new_plant"])
    assert values(own).max() > 0
    np.testing.assert_allclose(values(total), values(load) - values(own), rtol=1e-4)
    ok(api.post(f"{net}/forecasts", json={"start": "2026-10-24T00:00", "end": "2026-10-25T00:00"}))


def test_a_trained_plant_is_dark_at_night(api, service):
    plant = api.new_asset(SOLAR)
    api.push(plant, synthetic(SOLAR, service.now, 20))
    api.train(plant)
    answer = ok(api.day_ahead(plant))
    assert answer["status"] == "ok"
    assert [point["time"][11:13] for point in answer["points"] if point["p97_5"]] == [f"{n:02}" for n in range(6, 18)]
    assert "longitude" in refused(api.patch(plant, json={"longitude": None}), 422)


@pytest.mark.parametrize(
    ("header", "cell"), [("AC Power (kW)", 12_000), ("PV Yield (kWh)", 3000), ("Energy Produced (MWh)", 3)]
)
def test_an_inverters_export_is_read_in_the_assets_unit(api, header, cell):
    plant = api.new_asset(SOLAR)
    rows = [f"2026-10-23 12:{minute:02},{cell},99,500" for minute in range(0, 60, 15)]
    text = "\n".join([f"Time,{header},DC Power (kW),Global Horizontal Irradiance (W/m2)", *rows])
    ok(api.post(f"{plant}/readings", content=text, headers={"Content-Type": "text/csv"}))
    stored = ok(api.get(f"{plant}/readings", params={"start": "2026-10-23", "end": "2026-10-24"}))["points"]
    assert {(point["power"], point["radiation"]) for point in stored} == {(12, 500)}


def test_a_week_without_sun_is_no_drift():
    dark = Forecast.of_readings(SOLAR.grid.covering(0, 2 * HOUR), np.zeros(2))
    scores = score(Outcomes.of(dark, 0, dark.value, dark.value), SOLAR)
    assert (scores["n"], scores["coverage80"], drift_of(scores, expected_mae=1)) == (2, None, None)


def test_the_fleet_page_shows_a_plant_that_has_been_scored_only_by_night(sqlite_installation):
    sqlite_installation.set_clock(SOLAR.clock.parse("2026-03-10T09:00"))
    api = sqlite_installation.serve("serve", "--no-worker")
    plant = api.new_asset(SOLAR)
    api.push(plant, synthetic(SOLAR, sqlite_installation.now + DAY, 3))
    ok(api.day_ahead(plant))
    sqlite_installation.set_clock(SOLAR.clock.parse("2026-03-11T03:00"))
    (scores,) = ok(api.get("/metrics"))["items"]
    assert (scores["n"], scores["coverage80"]) == (3, None)
    assert "No live scores yet" in api.get("/").text
