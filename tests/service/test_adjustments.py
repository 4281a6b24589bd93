import csv
import io

import numpy as np
import pytest

from meltemi_models.synthetic import SITES
from support.answers import DAY_AHEAD, adjust, column, events, portfolio
from support.processes import name_of, ok, refused

MORNING = {"start": "2026-10-25T08:00", "end": "2026-10-25T10:00"}
# The day has 25 hours, so 08:00 is its tenth.
QUARTERS, HOURS = slice(36, 44), slice(9, 11)


def test_adjustments_apply_in_order_over_a_forecast_that_stays_as_it_was(api, fed):
    before = ok(api.day_ahead(fed))
    adjust(api, fed, **MORNING, add=10)
    adjust(api, fed, **MORNING, scale=0.5)
    after = ok(api.day_ahead(fed))
    for name in ("value", "p10", "p97_5"):
        expected = column(before, name)
        expected[QUARTERS] = (expected[QUARTERS] + 10) / 2
        np.testing.assert_allclose(column(after, name), expected, rtol=1e-6)
    assert [point["unadjusted"] for point in after["points"] if "unadjusted" in point] == list(column(before)[QUARTERS])
    assert (after["id"], after["status"]) == (before["id"], before["status"])
    assert after["days"][0]["energy"] == pytest.approx(column(after).sum() / 4)
    assert ok(api.day_ahead(fed, resolution="P1D"))["points"][0]["value"] == pytest.approx(column(after).mean())


def test_set_moves_the_bands_survives_a_new_issue_and_can_be_withdrawn(api, fed):
    desk = api.with_key(role="write", name="desk")
    before, made = ok(api.day_ahead(fed)), adjust(desk, fed, **MORNING, set=900)
    fresh = ok(desk.post(f"{fed}/forecasts", json=DAY_AHEAD))
    for answer in (fresh, ok(api.day_ahead(fed))):
        assert (answer["id"], list(column(answer)[QUARTERS])) == (fresh["id"], [900] * 8)
        np.testing.assert_allclose(
            column(answer, "p90") - column(answer), column(before, "p90") - column(before), atol=0.01
        )
    assert ok(api.get(f"{fed}/adjustments"))["items"] == [made]
    for _ in range(2):
        ok(desk.delete(f"{fed}/adjustments/{made['id']}"))
    assert ok(api.day_ahead(fed))["points"] == before["points"]
    assert ok(api.get(f"{fed}/adjustments"))["items"] == []
    (kept,) = ok(api.get(f"{fed}/adjustments", params={"withdrawn": True}))["items"]
    assert (kept["author"], kept["withdrawn_by"]) == ("desk", "desk")
    told = [(each["type"], each["actor"]) for each in events(api, fed) if each["type"].startswith("adjustment")]
    assert told == [("adjustment.added", "desk"), ("adjustment.withdrawn", "desk")]


def test_a_plant_stays_within_zero_its_capacity_and_its_caps(api, farm):
    ok(api.post(f"{farm}/availability", json=MORNING | {"capacity": 5, "reason": "grid"}))
    adjust(api, farm, **DAY_AHEAD, add=1000)
    expected = np.full(25, SITES["wind"].capacity)
    expected[HOURS] = 5
    for answer in (ok(api.day_ahead(farm)), ok(api.post(f"{farm}/forecasts", json=DAY_AHEAD))):
        assert list(column(answer)) == list(column(answer, "p97_5")) == list(expected)
    assert list(column(ok(api.day_ahead(farm, date="2026-10-26")), "p2_5")) < [5]
    adjust(api, farm, **DAY_AHEAD, add=-1000)
    assert not column(ok(api.day_ahead(farm)), "p97_5").any()


def test_readings_of_a_day_under_way_are_never_adjusted(api, fed):
    before = column(ok(api.day_ahead(fed, date="2026-10-24")))
    adjust(api, fed, start="2026-10-24", end="2026-10-25", add=100)
    change = column(ok(api.day_ahead(fed, date="2026-10-24"))) - before
    assert not change[:32].any()
    np.testing.assert_allclose(change[40:], 100, atol=0.01)


@pytest.mark.parametrize("unit", ["MW", "MWh"])
def test_finer_steps_have_sharp_edges_and_each_hour_keeps_its_energy(api, history, unit):
    hourly = api.new_asset(SITES["load"].changed(resolution="PT1H", unit=unit))
    api.push(hourly, history)
    before = column(ok(api.day_ahead(hourly, resolution="PT15M", unit="MWh")))
    adjust(api, hourly, **MORNING, set=200)
    adjust(api, hourly, start="2026-10-25T12:15", end="2026-10-25T12:45", scale=0)
    hours, quarters = (ok(api.day_ahead(hourly, resolution=step, unit="MWh")) for step in ("PT1H", "PT15M"))
    for name in ("value", "p10", "p90"):
        np.testing.assert_allclose(column(quarters, name).reshape(25, 4).sum(axis=1), column(hours, name), rtol=1e-5)
    assert (list(column(quarters)[QUARTERS]), list(column(quarters)[53:55])) == ([50] * 8, [0, 0])
    np.testing.assert_allclose(column(quarters)[:36], before[:36], rtol=1e-6)


def test_adjustments_flow_into_portfolios_from_members_and_from_portfolios_within(api, fed, farm):
    wind = portfolio(api, {farm: 1})
    net = portfolio(api, {fed: 1, wind: -1})
    before = ok(api.day_ahead(net))
    adjust(api, fed, **MORNING, add=30)
    adjust(api, wind, **MORNING, scale=0)
    adjust(api, net, **MORNING, add=1)
    total, load = ok(api.day_ahead(net)), ok(api.day_ahead(fed, resolution="PT1H"))
    np.testing.assert_allclose(column(total)[HOURS], column(load)[HOURS] + 1, rtol=1e-6)
    width, own = (column(each, "p90") - column(each, "p10") for each in (total, load))
    np.testing.assert_allclose(width[HOURS], own[HOURS], rtol=0.03)
    np.testing.assert_allclose(
        [point.get("unadjusted", point["value"]) for point in total["points"]], column(before), rtol=1e-6
    )
    assert sum("unadjusted" in point for point in total["points"]) == 2


def test_a_portfolios_later_day_stands_with_its_members_adjustment(api, fed):
    net, later = portfolio(api, {fed: 1}), {"start": "2026-10-28", "end": "2026-10-29"}
    ok(api.post(f"{net}/forecasts", json=later))
    made = adjust(api, fed, **later, set=77)
    assert set(column(ok(api.day_ahead(net, date="2026-10-28", as_of=made["created_at"])))) == {77}


def test_a_key_for_the_portfolio_alone_sees_no_members_reason(api, fed):
    net = portfolio(api, {fed: 1})
    adjust(api, fed, **MORNING, add=5, reason="Smelter strike")
    answer = api.with_key(role="read", assets=[name_of(net)]).day_ahead(net)
    assert ("unadjusted" in answer.text, "Smelter" in answer.text) == (True, False)


def test_a_dry_run_shows_what_saving_would_and_saves_nothing(api, fed):
    body = MORNING | {"scale": 0.8, "reason": "Strike"}
    shown = ok(api.post(f"{fed}/adjustments", params={"dry_run": True}, json=body))["forecast"]
    assert ok(api.get(f"{fed}/adjustments"))["items"] == []
    ok(api.post(f"{fed}/adjustments", json=body))
    assert ok(api.day_ahead(fed)) == shown


@pytest.mark.parametrize(
    ("terms", "field"),
    [
        ({"scale": -0.1}, "scale"),
        ({}, "add"),
        ({"add": 1, "set": 2}, "set"),
        ({"add": "1"}, "add"),
        ({"add": 1, "reason": " "}, "reason"),
        ({"add": 1, "end": "2026-10-25T07:00"}, "end"),
        ({"add": 1, "start": "2026-10-20", "end": "2026-10-21"}, "end"),
        ({"add": 1, "end": "2027-01-01"}, "end"),
        ({"add": 1, "start": "2027-01-01", "end": "2027-01-02"}, "start"),
        ({"add": 1, "start": "2026-10-25T03:30"}, "start"),
    ],
)
def test_a_refusal_names_the_field(api, asset, terms, field):
    assert refused(api.post(f"{asset}/adjustments", json=MORNING | {"reason": "why"} | terms), 422).startswith(
        f"{field}:"
    )


def test_a_reason_stays_text_in_csv(api, asset):
    adjust(api, asset, **MORNING, add=-1, reason='=HYPERLINK("x"), <b>')
    (row,) = csv.DictReader(io.StringIO(api.get(f"{asset}/adjustments", headers={"Accept": "text/csv"}).text))
    assert (row["reason"], row["add"]) == ('\'=HYPERLINK("x"), <b>', "-1.0")


def test_an_adjusted_asset_keeps_its_unit_though_it_has_no_readings(api):
    plant = api.new_asset(SITES["wind"])
    adjust(api, plant, **MORNING, set=5)
    assert "meaning of the stored data" in refused(api.patch(plant, json={"unit": "GW"}), 409)
