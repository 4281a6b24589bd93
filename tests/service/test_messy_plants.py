"""What the service says of plants that are limited, broken or wrongly fed."""

from dataclasses import replace

import numpy as np
import pytest

from meltemi_models.basics.periods import DAY
from meltemi_models.synthetic import SITES, synthetic
from support.plants import altered
from support.processes import name_of, ok, refused

TOMORROW = {"start": "2026-10-25", "end": "2026-10-26"}


def alerts(api, asset):
    items = ok(api.get("/alerts", params={"asset": name_of(asset)}))["items"]
    return {each["kind"]: each["message"] for each in items}


def values(answer, name="value"):
    return np.array([point.get(name, np.nan) for point in ok(answer)["points"]])


@pytest.fixture
def farm(api, service):
    path = api.new_asset(SITES["wind"])
    api.push(path, synthetic(SITES["wind"], service.now, 30))
    return path


def test_a_wrong_factor_reaches_the_forecast_its_csv_the_scores_and_the_alerts(api, asset, history):
    api.push(asset, altered(history, "load", lambda load, _: 1000 * load, history.now - 4 * DAY))
    api.train(asset)
    answer = ok(api.day_ahead(asset))
    assert (answer["status"], [each["code"] for each in answer["reasons"]]) == ("degraded", ["level_held"])
    assert answer["days"][0]["peak"] < 2 * np.nanmax(history.target)
    table = api.get("/forecast/day-ahead", params={"asset": name_of(asset)}, headers={"Accept": "text/csv"}).text
    assert [line.split(",")[-1] for line in table.splitlines()[:2]] == ["status", "degraded"]
    assert "1000 times" in alerts(api, asset)["suspect_data"]
    assert "invalid_readings" in alerts(api, asset)

    days = {"start": "2026-10-19", "end": "2026-10-21"}
    ok(api.post(f"{asset}/forecasts", json=days | {"issued_at": "2026-10-18T12:00"}))
    [item] = ok(api.get("/metrics", params={"asset": name_of(asset), "source": "replay", **days}))["items"]
    assert (item["n"], item["invalid_share"]) == (128, pytest.approx(1 / 3))


def test_the_answer_to_an_import_names_a_running_total(api, asset, history):
    series, text = history.readings["load"][-300:], history.site.clock.text
    rows = [
        {"time": text(int(at)), "load": total} for at, total in zip(series.times, series.values.cumsum(), strict=True)
    ]
    assert "running total" in api.post(f"{asset}/readings", json=rows).text


def test_availability_scales_a_forecast_and_the_potential_is_shown(api, farm):
    free = api.day_ahead(farm)
    half_day = {"start": "2026-10-25T12:00", "end": "2026-10-26", "available": 0.5, "reason": "blades"}
    ok(api.post(f"{farm}/availability", json=half_day))
    limited = api.day_ahead(farm)
    np.testing.assert_allclose(values(limited), values(free) * np.repeat([1, 0.5], [13, 12]), atol=0.03)
    np.testing.assert_allclose(values(limited, "potential"), [np.nan] * 13 + [*values(free)[13:]], atol=0.03)
    assert "available" in refused(api.post(f"{farm}/availability", json=half_day | {"available": 50}), 422)


def test_a_setpoint_from_scada_is_noted_and_only_a_plan_limits(api, farm):
    free = values(api.day_ahead(farm))
    ok(api.post(f"{farm}/readings", json={"time": "2026-10-24T06:00", "setpoint": 1}))
    noted = api.post(f"{farm}/forecasts", json=TOMORROW)
    assert "limit_unplanned" in noted.text
    assert values(noted).mean() == pytest.approx(free.mean(), rel=0.1)
    plan = [{"time": f"2026-10-25T{hour:02}:00", "setpoint": 1} for hour in (0, 12)]
    ok(api.post(f"{farm}/weather-forecasts", json=plan))
    assert values(api.day_ahead(farm))[:20].max() <= 1


@pytest.mark.parametrize(
    ("kind", "name", "used"), [("wind", "mine", False), ("load", "mine", True), ("load", "mien", False)]
)
def test_used_is_the_models_own_answer(api, kind, name, used):
    asset = api.new_asset(SITES[kind], inputs=["mine"])
    row = {"time": "2026-10-20T10:00", SITES[kind].target: 1, name: 2}
    columns = ok(api.post(f"{asset}/readings", json=row, params={"dry_run": True}))["columns"]
    assert [each["used"] for each in columns if each["column"] == name] == [used]


def test_an_unknown_query_parameter_is_refused_by_its_name(api, fed):
    assert "strat" in refused(api.get("/metrics", params={"strat": "2026-10-01"}), 422)
    assert "dryrun" in refused(api.post(f"{fed}/readings?dryrun=true", json={"time": "2026-10-20", "load": 1}), 422)


def test_a_standstill_is_atypical_whatever_the_height_of_the_anemometer(api, service):
    history, farm = synthetic(SITES["wind"], service.now, 30), api.new_asset(SITES["wind"])
    power, speed = history.readings["power"], history.readings["wind_speed"]
    windy = np.argsort(power.values[-110:-40])[-3:] - 110
    power.values[windy] = 0
    api.push(farm, replace(history, readings={"power": power, "wind_speed_80m": speed}))
    days = {"start": "2026-10-19", "end": "2026-10-23"}
    ok(api.post(f"{farm}/forecasts", json=days | {"issued_at": "2026-10-18T12:00"}))
    query = {"asset": name_of(farm), "source": "replay", **days}
    whole, typical = (
        ok(api.get("/metrics", params=query | more))["items"][0] for more in ({}, {"exclude": "atypical"})
    )
    assert whole["n"] - typical["n"] >= 3


def test_scores_that_a_new_resolution_hides_say_so(api, fed):
    days = {"start": "2026-10-20", "end": "2026-10-21"}
    ok(api.post(f"{fed}/forecasts", json=days | {"issued_at": "2026-10-19T12:00"}))
    ok(api.patch(fed, json={"resolution": "PT1H"}))
    [item] = ok(api.get("/metrics", params={"asset": name_of(fed), "source": "replay", **days}))["items"]
    assert "another resolution" in item["note"]


def test_months_are_grouped_from_the_start_that_was_asked_for(api, service):
    river = api.new_asset(SITES["inflow"])
    api.push(river, synthetic(SITES["inflow"], service.now, 3000))
    spring = {"asset": name_of(river), "start": "2027-04-01", "end": "2027-08-01"}
    [point] = ok(api.get("/forecast", params=spring | {"resolution": "P4M"}))["points"]
    months = values(api.get("/forecast", params=spring))
    assert (point["time"][:10], point["value"]) == (
        "2027-04-01",
        pytest.approx(np.average(months, weights=[30, 31, 30, 31]), rel=0.01),
    )
    assert "whole steps" in refused(api.get("/forecast", params=spring | {"resolution": "P3M"}), 422)
