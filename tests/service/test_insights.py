"""Explanations, the pumping allowance and portfolios' scenarios, as a caller gets them."""

import json
from dataclasses import replace

import numpy as np
import pytest

from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.synthetic import SITES, synthetic
from support.answers import DAY_AHEAD, adjust, column, portfolio
from support.processes import name_of, ok, refused

LOAD = SITES["load"].changed(resolution="PT1H")
HOURS = LOAD.delivery_day(LOAD.market.days.number(LOAD.clock.parse("2026-10-25")))


def trained(api, site, now, days):
    path = api.new_asset(site)
    api.push(path, synthetic(site, now, days))
    api.train(path)
    return path


@pytest.fixture(scope="module")
def town(api, service):
    return trained(api, LOAD, service.now - 2 * HOUR, 40)


@pytest.fixture(scope="module")
def well(api, service):
    return trained(api, SITES["aquifer"], service.now, 1200)


def issued(api, asset, **more):
    return ok(api.post(f"{asset}/forecasts", json=DAY_AHEAD | more))


def explained(api, forecast, against=None, **query):
    """With what must hold of every explanation."""
    query |= {"against": against["id"]} if against else {}
    answer = ok(api.get(f"/forecasts/{forecast['id']}/explanation", params=query))
    served = {point["time"]: point["value"] for point in forecast["points"]}
    for point in answer["points"]:
        assert point["value"] == served[point["time"]]
        assert point["reference"] + sum(point["parts"].values()) == pytest.approx(point["value"], abs=1e-9)
    return answer


def causes(answer):
    return {name for point in answer["points"] for name, part in point["parts"].items() if abs(part) > 0.01}


def forecast_temperature(api, asset, degrees, issued_at="2026-10-24T05:00"):
    rows = [{"issued_at": issued_at, "time": time, "temperature": degrees} for time in LOAD.clock.texts(HOURS.starts)]
    ok(api.post(f"{asset}/weather-forecasts", json=rows))


def test_each_change_between_two_issues_is_told_apart_though_data_arrive_late(api, town):
    def limited():
        entry = {"start": "2026-10-25T10:00", "end": "2026-10-25T12:00", "capacity": 100, "reason": "Works"}
        ok(api.post(f"{town}/availability", json=entry))

    changes = {
        "weather.temperature": lambda: forecast_temperature(api, town, 9),
        "readings": lambda: ok(api.post(f"{town}/readings", json=[{"time": "2026-10-24T06:00", "load": 300}])),
        "limits": limited,
        "adjustments": lambda: adjust(api, town, start="2026-10-25T18:00", end="2026-10-25T20:00", add=-50),
    }
    first = last = issued(api, town)
    for cause, change in changes.items():
        change()
        before, last = last, issued(api, town)
        assert causes(explained(api, last, before)) == {cause}
    answer = explained(api, last, first)
    assert causes(answer) == set(changes)
    assert column(answer, "reference").tolist() == column(first).tolist()
    assert causes(explained(api, last, issued(api, town, model="baseline"))) <= {"model", "limits"}
    assert causes(explained(api, last, last)) == set()


def test_tomorrow_is_set_against_the_same_clock_time_today(api, town):
    both = issued(api, town, start="2026-10-24T08:00")
    answer = explained(api, both, start="2026-10-25")
    today = {point["time"][11:16]: point["value"] for point in both["points"][:16]}
    assert {point["time"][11:16]: point["reference"] for point in answer["points"][-16:]} == today
    assert len(answer["points"]) == 25
    assert {"calendar", "weather.temperature"} <= causes(answer) - {"other"}
    assert answer["summary"].startswith("On average the forecast is ")
    table = api.get(f"/forecasts/{both['id']}/explanation", headers={"Accept": "text/csv"}).text
    assert table.startswith("time,value,reference,parts.weather.temperature,parts.calendar")


def test_a_portfolios_parts_are_its_members_weighted(api, town, farm):
    net = portfolio(api, {town: 2, farm: -1})
    before = issued(api, net), issued(api, town)
    forecast_temperature(api, town, 25, "2026-10-24T06:00")
    total, own = (explained(api, issued(api, each), old) for each, old in zip((net, town), before, strict=True))
    assert total["mean_parts"]["weather.temperature"] == pytest.approx(
        2 * own["mean_parts"]["weather.temperature"], rel=1e-4
    )
    assert "other" not in causes(total) | causes(explained(api, issued(api, net)))


def test_an_explanation_needs_two_forecasts_of_one_asset_that_overlap(api, town, farm):
    path = f"/forecasts/{issued(api, town)['id']}/explanation"
    later = issued(api, town, start="2026-10-27", end="2026-10-28")
    assert "same asset" in refused(api.get(path, params={"against": issued(api, farm)["id"]}), 422)
    assert "in common" in refused(api.get(path, params={"against": later["id"]}), 422)
    assert "start" in refused(api.get(path, params={"start": "2026-11-01"}), 422)
    refused(api.with_key(name="farmer", role="read", assets=[name_of(farm)]).get(path), 404)


def test_a_portfolios_scenario_changes_the_members_that_use_its_variables(api, town, farm):
    net, colder = portfolio(api, {town: 2, farm: -1}), {"scale": {"temperature": 0.5}}
    total, own = issued(api, net, scenario=colder), issued(api, town, scenario=colder)
    assert (total["id"], total["source"]) == (None, "scenario")
    assert np.abs(column(own, "change")).max() > 1
    np.testing.assert_allclose(column(total, "change"), 2 * column(own, "change"), atol=1e-3)
    unused = DAY_AHEAD | {"scenario": {"scale": {"pumping": 2}}}
    assert "scenario.pumping" in refused(api.post(f"{net}/forecasts", json=unused), 422)
    trader = api.with_key(name="trader", role="read", assets=[name_of(net)])
    assert "all its members" in refused(trader.post(f"{net}/forecasts", json=DAY_AHEAD | {"scenario": colder}), 403)


def test_a_scenario_at_the_allowance_keeps_the_level_with_that_confidence(api, service, well):
    level = column(ok(api.day_ahead(well)))[0] - 0.8
    asked = {"min_head": level, "confidence": 0.9, "end": "2027-01-01"}
    answer = ok(api.post(f"{well}/pumping-allowance", json=asked))
    days = SITES["aquifer"].grid.covering(service.now, service.now + 69 * DAY)
    rows = [{"time": time, "pumping": answer["pumping"]} for time in LOAD.clock.texts(days.starts)]
    body = {"start": answer["start"], "end": answer["end"], "scenario": {"rows": rows}}
    scenario = ok(api.post(f"{well}/forecasts", params={"threshold": level}, json=body))
    assert 0.9 <= scenario["exceedance"]["all"] == answer["chance"] < 0.91

    beyond = ok(api.post(f"{well}/pumping-allowance", json=asked | {"min_head": level - 5}))
    assert (beyond["outside_record"], beyond["reasons"][0]["code"]) == (True, "outside_record")
    assert ok(api.post(f"{well}/pumping-allowance", json=asked | {"min_head": level + 5}))["pumping"] is None


@pytest.mark.parametrize(
    "wrong", [{"confidence": 90}, {"end": "2026-10-01"}, {"end": "2070-01-01"}, {"variable": "precipitation"}]
)
def test_a_wrong_request_for_an_allowance_is_refused_by_its_field(api, well, wrong):
    response = api.post(f"{well}/pumping-allowance", json={"min_head": 41, "end": "2027-01-01"} | wrong)
    assert next(iter(wrong)) in refused(response, 422)


def test_only_a_trained_well_has_an_allowance(api, town):
    asked, new = {"min_head": 41, "end": "2026-10-30"}, api.new_asset(SITES["aquifer"])
    ok(api.post(f"{new}/readings", json=[{"time": "2026-10-20", "head": 42}]))
    assert "no well" in refused(api.post(f"{town}/pumping-allowance", json=asked), 409)
    assert "train a model" in refused(api.post(f"{new}/pumping-allowance", json=asked), 409)


@pytest.mark.parametrize(("kind", "days"), [("solar", 0), ("wind", 1), ("aquifer", 100), ("inflow", 1500)])
def test_an_asset_with_no_model_or_no_readings_is_explained_too(api, service, kind, days):
    site = SITES[kind]
    path, history = api.new_asset(site), synthetic(site, service.now, max(days, 1))
    api.push(path, history if days else replace(history, readings={}))
    forecast = ok(api.day_ahead(path))
    whole = ok(api.get(f"/forecasts/{forecast['id']}"))
    assert "other" not in causes(explained(api, whole)) | causes(explained(api, whole, issued(api, path)))


def test_a_replay_and_a_forecast_of_an_earlier_release_are_explained(api, service, farm):
    replay, live = issued(api, farm, issued_at="2026-10-23T10:00"), issued(api, farm)
    [(content,)] = service.query(f"SELECT content FROM forecasts WHERE id = '{live['id']}'")
    earlier = {name: each for name, each in json.loads(content).items() if name not in ("provenance", "dependence")}
    text = json.dumps(earlier | {"error_memory": 0.9})
    service.query(f"UPDATE forecasts SET content = '{text}' WHERE id = '{live['id']}' RETURNING id")
    assert "other" not in causes(explained(api, live, replay)) | causes(explained(api, live))
    assert len(ok(api.get(f"/forecasts/{live['id']}", params={"samples": 3}))["samples"]) == 3
