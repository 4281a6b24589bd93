"""Statistics, correlations, power curves and plans."""

import numpy as np
import pandas as pd
import pytest

from meltemi_models.synthetic import SITES, synthetic
from support.processes import ok, refused


def test_statistics_and_correlations_find_what_was_put_in(api):
    well, days = api.new_asset(SITES["aquifer"]), pd.date_range("2026-01-01", periods=200).strftime("%F")
    rain = np.random.default_rng(0).uniform(0, 9, 200).round(1)
    head = 10 + np.cumsum(np.roll(rain, 4) - 4.5) / 100
    ok(
        api.post(
            f"{well}/readings",
            json=[{"time": t, "head": h, "rain": r} for t, h, r in zip(days, head, rain, strict=True)],
        )
    )
    found = {item["variable"]: item for item in ok(api.get(f"{well}/statistics"))["items"]}["precipitation"]
    expected = pd.Series(rain).agg(["count", "min", "max", "mean", "std", "var", "skew", "kurt"])
    assert list(found.values())[2:] == pytest.approx(expected.tolist())
    best = max(ok(api.get(f"{well}/correlations"))["items"], key=lambda item: item["change"])
    assert (best["variable"], best["lag"], best["change"]) == ("precipitation", 4, pytest.approx(1))
    assert ok(api.get(f"{well}/statistics", params={"end": "2026-01-11"}))["items"][0]["n"] == 10


def test_an_asset_without_data_has_no_statistics_and_no_curve(api, asset):
    assert [ok(api.get(f"{asset}/{route}"))["items"] for route in ("statistics", "correlations")] == [[], []]
    assert "only a wind asset" in refused(api.get(f"{asset}/power-curve"), 409)
    assert "wind_speed" in refused(api.get(f"{api.new_asset(SITES['wind'])}/power-curve"), 409)


def test_the_power_curve_is_the_turbines_without_its_stops(api, service):
    farm, history = api.new_asset(SITES["wind"]), synthetic(SITES["wind"], service.now, 90)
    history.readings["power"].values[500:600] = 0
    api.push(farm, history)
    curve = ok(api.get(f"{farm}/power-curve"))
    speed, power = np.array([(point["wind_speed"], point["power"]) for point in curve["points"]]).T
    assert (curve["speed"], len(speed) > 20) == ("measured", True)
    np.testing.assert_allclose(power, 30 * 0.97 * np.clip((speed**3 - 27) / (12**3 - 27), 0, 1), atol=1)


def test_plans_answer_with_cuts_and_a_centroid(api):
    sectors = [
        {"name": "=works", "consumption": 100, "change": [-20, -10, 0, 10]},
        {"name": "homes", "consumption": 50, "change": 10},
    ]
    year = ok(api.post("/plans/consumption", json={"sectors": sectors, "years": 2}))["years"][1]
    assert year["total"]["cuts"][0] == pytest.approx({"alpha": 0, "low": 124.5, "high": 181.5})
    assert (
        "\n1,False,'=works,"
        in api.post("/plans/consumption", json={"sectors": sectors}, headers={"Accept": "text/csv"}).text
    )
    fuel = ok(api.post("/plans/fuel", json={"energy": 100, "specific_use": [2, 4]}))["fuel"]
    assert fuel["centroid"] == pytest.approx(300)
    past = [{"output": n, "consumption": 10 + 2 * n, "peak": 5 + n} for n in range(4)]
    plant = ok(api.post("/plans/plant", json={"past": past, "planned_output": [1, 2, 2, 3]}))
    assert (plant["consumption"]["centroid"], plant["peak"]["centroid"]) == pytest.approx((14, 7))
    assert "same in every period" in refused(
        api.post("/plans/plant", json={"past": past[:1] * 3, "planned_output": 1}), 422
    )


def test_a_trapezoid_out_of_order_is_refused_as_such(api):
    detail = refused(api.post("/plans/fuel", json={"energy": [1, 3, 2, 4], "specific_use": [2, 4]}), 422)
    assert detail.startswith("energy: 1, 3, 2, 4 is out of order")
