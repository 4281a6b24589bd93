"""Units, further quantiles, trajectories, thresholds and totals, on each route that gives a forecast."""

import csv
import io

import numpy as np
import pyarrow.parquet
import pytest

from meltemi_models.synthetic import SITES, synthetic
from support.answers import DAY_AHEAD, adjust, column, portfolio
from support.processes import name_of, ok, refused

ALL = {"quantiles": "0.35,0.99", "samples": 200, "threshold": 300, "total": True}


def rows_of(response):
    return list(csv.DictReader(io.StringIO(response.text)))


def test_power_becomes_each_intervals_energy_and_back(api, fed):
    plain = ok(api.day_ahead(fed))
    for unit, factor, energy_unit, per_mwh in (("MWh", 0.25, "MWh", 1), ("kW", 1000, "kWh", 1000)):
        answer = ok(api.day_ahead(fed, unit=unit, total=True))
        np.testing.assert_allclose(column(answer, "p90"), factor * column(plain, "p90"), rtol=1e-6)
        (day,), total = answer["days"], answer["total"]
        assert (answer["unit"], day["energy_unit"], total["unit"]) == (unit, energy_unit, energy_unit)
        assert [day["energy"], total["value"]] == pytest.approx([per_mwh * plain["days"][0]["energy"]] * 2)
    (whole,) = ok(api.day_ahead(fed, unit="GWh", resolution="P1D"))["points"]
    assert whole["value"] == pytest.approx(column(plain).mean() * 25 / 1000)


def test_a_rivers_flow_becomes_a_volume(api, service):
    river = api.new_asset(SITES["inflow"].changed(resolution="P1D", unit="m3/s"))
    api.push(river, synthetic(SITES["inflow"].changed(resolution="P1D"), service.now, 60))
    flow, volume = ok(api.day_ahead(river, total=True)), ok(api.day_ahead(river, unit="hm3", total=True))
    assert column(volume) == pytest.approx(column(flow) * 25 * 3600 / 1e6)
    assert (volume["total"]["unit"], volume["total"]["p90"]) == ("hm3", pytest.approx(flow["total"]["p90"] / 1e6))


def test_every_route_gives_the_same_chances_of_one_forecast(api, fed):
    made = ok(api.post(f"{fed}/forecasts", params=ALL, json=DAY_AHEAD))
    others = (
        api.day_ahead(fed, **ALL),
        api.get("/forecast", params=ALL | DAY_AHEAD | {"asset": name_of(fed)}),
        api.get(f"/forecasts/{made['id']}", params=ALL),
    )
    assert all({name: ok(each)[name] for name in made} == made for each in others)
    samples = np.array(made["samples"])
    assert samples.shape == (200, 100)
    assert ((column(made, "p30") < column(made, "p35")) & (column(made, "p97_5") < column(made, "p99"))).all()
    np.testing.assert_allclose((samples > 300).mean(axis=0), column(made, "exceedance"), atol=0.01)
    assert made["exceedance"]["all"] <= column(made, "exceedance").min() <= made["exceedance"]["any"]
    row = rows_of(api.get(others[0].url, headers={"Accept": "text/csv"}))[5]
    assert (float(row["sample_200"]), float(row["p35"]), [*row][-1]) == (
        samples[-1, 5],
        column(made, "p35")[5],
        "status",
    )


@pytest.mark.parametrize("query", [{}, {"resolution": "PT15M", "unit": "MWh"}, {"resolution": "PT2H"}])
def test_chances_respect_caps_and_adjustments_of_a_plant_and_its_portfolio(api, farm, query):
    ok(api.post(f"{farm}/availability", json=DAY_AHEAD | {"capacity": 12, "reason": "grid"}))
    adjust(api, farm, **DAY_AHEAD, add=0.5)
    adjust(api, farm, start="2026-10-25T20:00", end="2026-10-26", set=0)
    cap = 3 if "unit" in query else 12
    for asset in (farm, portfolio(api, {farm: 1})):
        answer = ok(api.day_ahead(asset, **ALL | query | {"threshold": cap}))
        samples = np.array(answer["samples"])
        assert (samples.max(), samples[:, -2:].max(), column(answer, "p99").max()) == (cap, 0, cap)
        assert (answer["exceedance"]["any"], answer["total"]["unit"]) == (0, "MWh")
        assert 0.5 * 21 <= answer["total"]["p2_5"] < answer["total"]["value"] < answer["total"]["p97_5"] <= 12 * 21


@pytest.mark.parametrize(
    "query",
    [
        {"unit": "m"},
        {"unit": "MW/h"},
        {"unit": "9**9**9"},
        {"quantiles": "0.999"},
        {"quantiles": "median"},
        {"quantiles": "nan"},
        {"samples": 0},
        {"samples": 1001},
        {"samples": 1000, "resolution": "PT1M"},
        {"threshold": "inf"},
        {"total": "maybe"},
    ],
)
def test_a_bad_option_is_refused_by_name_before_any_forecast_is_made(api, asset, query):
    for response in (api.day_ahead(asset, **query), api.post(f"{asset}/forecasts", params=query, json=DAY_AHEAD)):
        assert refused(response, 422).startswith(next(iter(query)))


def test_a_stored_forecast_is_seen_only_with_its_asset_and_keeps_the_adjustments_of_its_issue(api, fed, farm):
    first = ok(api.post(f"{fed}/forecasts", json=DAY_AHEAD))
    adjust(api, fed, **DAY_AHEAD, add=5)
    assert ok(api.get(f"/forecasts/{first['id']}"))["points"] == ok(api.day_ahead(fed))["points"]
    ok(api.post(f"{fed}/forecasts", json=DAY_AHEAD))
    assert ok(api.get(f"/forecasts/{first['id']}")) == first
    stranger = api.with_key(assets=[name_of(farm)])
    assert refused(stranger.get(f"/forecasts/{first['id']}"), 404) == refused(api.get("/forecasts/none"), 404)


def test_a_write_key_renews_a_forecast_and_neither_replays_nor_names_a_model(api, fed):
    desk = api.with_key(role="write")
    assert ok(desk.post(f"{fed}/forecasts", json=DAY_AHEAD))["id"] == ok(api.day_ahead(fed))["id"]
    for more in ({"issued_at": "2026-10-23"}, {"model": "baseline"}):
        refused(desk.post(f"{fed}/forecasts", json=DAY_AHEAD | more), 403)


def test_the_fleets_day_is_each_assets_own_in_every_format(api, fed, farm, service):
    well, empty, net = api.new_asset(SITES["aquifer"]), api.new_asset(SITES["load"]), portfolio(api, {fed: 1, farm: -1})
    api.push(well, synthetic(SITES["aquifer"], service.now, 60))
    adjust(api, farm, start="2026-10-25T08:00", end="2026-10-25T10:00", set=3)
    ok(api.post(f"{fed}/availability", json=DAY_AHEAD | {"capacity": 250, "reason": "cut"}))
    client = api.with_key(assets=[name_of(each) for each in (fed, farm, well, empty, net)])
    query = {"resolution": "PT15M", "unit": "MWh", "quantiles": "0.35"}
    issued, response = (client.get("/fleet/day-ahead", params=query) for _ in range(2))
    points = ok(response)["points"]
    assert issued.content == response.content
    assert ([each["asset"] for each in ok(response)["missing"]], response.headers["Meltemi-Missing"]) == (
        [name_of(empty)],
        "1",
    )
    for asset in (fed, farm, net):
        own = ok(api.day_ahead(asset, **query))
        labels = {"asset": name_of(asset), "unit": "MWh", "forecast_id": own["id"], "status": own["status"]}
        given = [{name: each for name, each in row.items() if each is not None} for row in points]
        assert [row for row in given if row["asset"] == name_of(asset)] == [point | labels for point in own["points"]]
    assert {row["unit"] for row in points if row["asset"] == name_of(well)} == {"m"}
    texts = rows_of(client.get(response.url, headers={"Accept": "text/csv"}))
    typed = client.get(response.url, headers={"Accept": "application/vnd.apache.parquet"})
    table = pyarrow.parquet.read_table(io.BytesIO(typed.content)).to_pylist()
    for rows in (texts, table):
        assert [(row["asset"], float(row["p35"])) for row in rows] == [(row["asset"], row["p35"]) for row in points]
    assert [row["time"] for row in texts] == [row["time"] for row in points]
    assert {row["asset"] for row in ok(client.get("/fleet/day-ahead?kind=wind"))["points"]} == {name_of(farm)}
    for form in ("json", "csv", "parquet"):
        assert client.get("/fleet/day-ahead", params={"tag": "none", "format": form}).is_success
