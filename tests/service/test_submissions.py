import csv
import io

import pytest

from meltemi_models.synthetic import SITES
from support.answers import DAY_AHEAD, adjust, column, events, portfolio, submit
from support.processes import name_of, ok, refused


def moved(api, asset):
    alerts = ok(api.get("/alerts", params={"asset": name_of(asset)}))["items"]
    return [each["message"] for each in alerts if each["kind"] == "forecast_moved"]


def test_a_submission_freezes_the_day_as_served_and_a_later_one_erases_nothing(api, fed):
    desk = api.with_key(role="write", name="=desk")
    adjust(api, fed, **DAY_AHEAD, add=3)
    served, first = ok(api.day_ahead(fed)), submit(desk, fed)
    assert (first["points"], first["forecast_id"]) == (served["points"], served["id"])
    assert (first["author"], first["after_gate"], first["superseded"]) == ("=desk", False, False)
    adjust(api, fed, **DAY_AHEAD, scale=2)
    second, today = submit(api, fed, unit="kWh", resolution="PT1H"), submit(api, fed, "2026-10-24")
    assert second["points"] == ok(api.day_ahead(fed, unit="kWh", resolution="PT1H"))["points"]
    assert today["after_gate"]
    listed = api.get(f"{fed}/submissions", params={"date": "2026-10-25"})
    assert ok(listed)["items"] == [second, first | {"superseded": True}]
    rows = list(csv.DictReader(io.StringIO(api.get(listed.url, headers={"Accept": "text/csv"}).text)))
    assert (len(rows), rows[-1]["author"], float(rows[-1]["value"])) == (125, "'=desk", column(first)[-1])
    told = events(api, fed, type="submission.made")[0]
    assert (told["actor"], told["data"]["energy"]) == ("=desk", served["days"][0]["energy"])


def test_the_forecast_that_was_looked_at_is_the_one_submitted(api, fed):
    seen = ok(api.day_ahead(fed))
    ok(api.post(f"{fed}/availability", json=DAY_AHEAD | {"capacity": 9, "reason": "cut"}))
    assert ok(api.day_ahead(fed))["id"] != seen["id"]
    assert submit(api, fed, forecast_id=seen["id"])["points"] == seen["points"]
    assert moved(api, fed)


def test_a_day_with_no_forecast_is_refused_by_name(api, fed, farm):
    replay = ok(api.post(f"{fed}/forecasts", json=DAY_AHEAD | {"issued_at": "2026-10-23T10:00"}))["id"]
    unfed = portfolio(api, {api.new_asset(SITES["load"]): 1})
    for asset, body, field in (
        (fed, {"date": "2026-10-01"}, "date"),
        (fed, {"date": "2027-10-01"}, "date"),
        (unfed, {}, "date"),
        (api.new_asset(SITES["load"]), {}, "date"),
        (fed, {"forecast_id": replay}, "forecast_id"),
        (fed, {"forecast_id": ok(api.day_ahead(farm))["id"]}, "forecast_id"),
        (fed, {"forecast_id": ok(api.day_ahead(fed))["id"], "date": "2026-10-27"}, "forecast_id"),
        (fed, {"unit": "m"}, "unit"),
    ):
        assert refused(api.post(f"{asset}/submissions", json={"date": "2026-10-25"} | body), 422).startswith(
            f"{field}:"
        )
    assert ok(api.get(f"{fed}/submissions"))["items"] == []


def test_a_material_move_is_an_alert_and_one_event_until_it_is_submitted(api, fed):
    net = portfolio(api, {fed: 1})
    energy = [submit(api, each) for each in (net, fed)][1]["days"][0]["energy"]
    adjust(api, fed, **DAY_AHEAD, scale=0.95)
    assert moved(api, fed) == events(api, fed, type="forecast.changed") == []
    adjust(api, fed, **DAY_AHEAD, scale=0.8)
    for each in (fed, net):
        ok(api.post(f"{each}/forecasts", json=DAY_AHEAD))
        assert "2026-10-25 has moved by 24% since it was submitted" in moved(api, each)[0]
        (told,) = events(api, each, type="forecast.changed")
        assert (told["data"]["reference_energy"], told["data"]["energy"]) == pytest.approx(
            (energy, 0.76 * energy), rel=1e-4
        )
        assert [each["data"]["date"] for each in events(api, each, type="forecast.ready")] == ["2026-10-25"]
    ok(api.patch(net, json={"material_change": 0.3}))
    submit(api, fed)
    assert moved(api, fed) == moved(api, net) == []


def test_a_trifle_of_capacity_is_no_alert(api, farm):
    adjust(api, farm, **DAY_AHEAD, set=0.1)
    submit(api, farm)
    adjust(api, farm, **DAY_AHEAD, set=0.3)
    assert moved(api, farm) == []
    adjust(api, farm, **DAY_AHEAD, set=3)
    assert moved(api, farm)
