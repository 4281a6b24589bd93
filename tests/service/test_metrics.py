import numpy as np
import pytest

from support.processes import name_of, ok

DAY = {"start": "2026-10-20", "end": "2026-10-21"}


def metrics(api, asset, **query):
    return ok(api.get("/metrics", params={"asset": name_of(asset), **query}))["items"]


def test_a_new_asset_is_listed_with_a_note_and_its_validation(api, fed):
    assert metrics(api, fed)[0]["validation"] is None
    api.train(fed)
    [item] = metrics(api, fed)
    assert (item["n"], item["mape"], item["validation"]["weather"]) == (0, None, "forecast")
    assert 0 < item["validation"]["mape"] < 5
    assert "No live forecast" in item["note"]


def test_the_last_forecast_by_the_gate_is_the_one_scored(api, fed, history):
    def replay(issued_at):
        return [
            point["value"] for point in ok(api.post(f"{fed}/forecasts", json=DAY | {"issued_at": issued_at}))["points"]
        ]

    replay("2026-10-19T06:00")
    replay("2026-10-19T12:00")
    api.train(fed, as_of="2026-10-19T11:00")
    counted = replay("2026-10-19T12:00")
    replay("2026-10-19T23:00")
    actual = history.target_in(history.site.grid.covering(*map(history.site.clock.parse, DAY.values())))

    [item] = metrics(api, fed, source="replay", start="2026-10-20", end="2026-10-23")
    assert (item["n"], item["days_due"], item["days_issued"], item["fallback_share"]) == (96, 3, 1, 0)
    assert item["bias"] == pytest.approx(np.mean(counted - actual))
    assert metrics(api, fed, **DAY)[0]["n"] == 0
    groups = {by: metrics(api, fed, source="replay", by=by, **DAY) for by in ("month", "hour", "lead", "model")}
    assert [row["month"] for row in groups["month"]] == ["2026-10"]
    assert [(row["hour"], row["n"]) for row in groups["hour"]] == [(hour, 4) for hour in range(24)]
    assert (sum(row["n"] for row in groups["lead"]), groups["lead"][0]["lead"]) == (3 * 96, 1)
    assert [(row["model"], row["skill"] > 0) for row in groups["model"]] == [("baseline", False), ("default", True)]


def test_invalid_readings_are_never_scored_and_atypical_ones_can_be_left_out(api, fed):
    ok(api.post(f"{fed}/forecasts", json=DAY | {"issued_at": "2026-10-19T12:00"}))
    ok(api.post(f"{fed}/readings", json={"time": "2026-10-20T10:00", "load": -9999}))
    ok(
        api.post(
            f"{fed}/availability", json={"start": "2026-10-20T12:00", "end": "2026-10-20T13:00", "reason": "Blackout"}
        )
    )
    assert [metrics(api, fed, source="replay", **DAY, **more)[0]["n"] for more in ({}, {"exclude": "atypical"})] == [
        95,
        91,
    ]
