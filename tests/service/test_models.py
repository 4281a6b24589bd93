import json

import pytest

from support.processes import name_of, ok, refused, wait_for


def served(api, asset):
    answer = ok(api.day_ahead(asset))
    return answer["model"]["name"], answer["model"]["version"], answer["status"]


def test_the_catalogue_lists_each_method_with_its_kinds_and_parameters(api):
    methods = {item["name"]: item for item in ok(api.get("/methods"))["items"]}
    assert methods["auto"]["kinds"] == methods["baseline"]["kinds"] == ["load", "wind", "solar", "aquifer", "inflow"]
    assert methods["auto"]["parameters"]["properties"]["seed"]["type"] == "integer"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"method": "magic"}, "method"),
        ({"method": "auto", "parameters": {"depth": 1}}, "parameters.depth"),
        ({"method": "auto", "parameters": {"seed": "x"}}, "parameters.seed"),
    ],
)
def test_a_model_is_checked_when_it_is_registered(api, asset, body, field):
    assert refused(api.put(f"{asset}/models/trial", json=body), 422).startswith(field)


def test_training_on_too_little_fails_and_says_how_much_is_needed(api, asset):
    ok(api.post(f"{asset}/readings", json={"time": "2026-10-01", "load": 1}))
    job = api.finished(api.post(f"{asset}/train"))
    assert job["status"] == "failed"
    assert "needs 10 days" in job["error"]


def test_the_better_model_serves_until_one_is_pinned_or_rolled_back(api, fed):
    assert api.put(f"{fed}/models/plain", json={"method": "baseline"}).status_code == 201
    assert [version["model"] for version in api.train(fed)] == ["default", "plain"]
    api.train(fed, model="default")
    assert served(api, fed) == ("default", 2, "ok")
    for pin, expected in (({"model": "plain"}, ("plain", 1)), ({"model": "default", "version": 1}, ("default", 1))):
        ok(api.put(f"{fed}/champion", json=pin))
        assert served(api, fed) == (*expected, "ok")
    api.train(fed)
    listed = ok(api.get(f"{fed}/models"))
    assert [version["serving"] for version in listed["items"][0]["versions"]] == [True, False, False]
    assert listed["champion"] == {"name": "default", "method": "auto", "version": 1, "pinned": True}
    assert "no version 9" in refused(api.put(f"{fed}/champion", json={"version": 9}), 422)
    ok(api.delete(f"{fed}/champion"))
    assert served(api, fed) == ("default", 3, "ok")


def test_a_named_model_s_forecast_is_not_served_as_the_champion_s(api, fed):
    api.train(fed)
    named = ok(api.post(f"{fed}/forecasts", json={"start": "2026-10-25", "end": "2026-10-26", "model": "baseline"}))
    assert (named["status"], named["model"]["name"]) == ("ok", "baseline")
    assert served(api, fed) == ("default", 1, "ok")


def test_the_baseline_serves_as_ok_where_it_wins_validation(api, service, fed):
    api.train(fed)
    beaten = json.dumps(
        {"scores": {}, "baseline_scores": {"mape": 7}, "error_memory": 0, "losses": [[1, 9, 1], [2, 8, 1], [3, 9, 1]]}
    )
    service.query(f"UPDATE versions SET validation = '{beaten}' WHERE key = (SELECT max(key) FROM versions)")
    assert served(api, fed) == ("baseline", None, "ok")
    assert ok(api.get("/metrics", params={"asset": name_of(fed)}))["items"][0]["validation"]["mape"] == 7


def test_a_version_of_another_resolution_is_not_used(api, fed):
    api.train(fed)
    ok(api.day_ahead(fed))
    ok(api.patch(fed, json={"resolution": "PT1H"}))
    answer = ok(api.day_ahead(fed))
    assert (answer["status"], len(answer["points"])) == ("fallback", 25)


def test_a_backtest_gives_the_scores_of_replays_and_changes_nothing_served(api, fed):
    period = {"start": "2026-10-15", "end": "2026-10-21"}
    job = api.finished(api.post("/backtests", json=period | {"asset": name_of(fed), "retrain_every": "P3D"}))
    ours, baseline = job["result"]["models"]
    assert (job["progress"], job["result"]["weather"], baseline["model"]) == (1, "forecast", "baseline")
    assert (len(ours["by_month"]), len(ours["by_hour"]), [row["lead"] for row in ours["by_lead"]]) == (
        1,
        24,
        list(range(12, 36)),
    )
    assert ok(api.get(f"{fed}/models"))["items"][0]["versions"] == []

    for day in range(15, 21):
        gate = f"2026-10-{day - 1}T12:00"
        if day % 3 == 0:
            api.train(fed, as_of=gate)
        ok(
            api.post(
                f"{fed}/forecasts", json={"start": f"2026-10-{day}", "end": f"2026-10-{day + 1}", "issued_at": gate}
            )
        )
    [replayed] = ok(api.get("/metrics", params=period | {"asset": name_of(fed), "source": "replay"}))["items"]
    names = ("n", "pinball", "mape", "coverage80", "skill")
    assert [replayed[name] for name in names] == pytest.approx([ours[name] for name in names], rel=1e-4)


def test_a_backtest_on_measured_weather_says_so(api, fed):
    request = {"asset": name_of(fed), "start": "2026-10-19", "end": "2026-10-21", "weather": "measured"}
    result = api.finished(api.post("/backtests", json=request))["result"]
    assert result["weather"] == "measured"
    assert "better than live" in result["notes"][0]


def test_a_running_backtest_shows_progress_and_can_be_cancelled(api, fed):
    request = {
        "asset": name_of(fed),
        "start": "2026-09-26",
        "end": "2026-10-24",
        "retrain_every": "P1D",
        "horizon": "P30D",
    }
    path = f"/jobs/{ok(api.post('/backtests', json=request))['id']}"
    wait_for(lambda: 0 < ok(api.get(path))["progress"] < 1)
    assert ok(api.delete(path)).items() >= {"status": "failed", "error": "cancelled"}.items()
    refused(api.delete(path), 409)
    assert api.finished(api.post("/backtests", json=request | {"start": "2026-10-23"}))["status"] == "succeeded"


def test_a_backtest_that_starts_before_the_readings_is_refused(api, fed):
    request = {"asset": name_of(fed), "start": "1900-01-01", "end": "2026-10-21"}
    assert "the first is at 2026-09-14" in refused(api.post("/backtests", json=request), 422)


def test_a_blend_of_registered_models_is_trained_served_and_shows_its_weights(api, fed):
    ok(api.put(f"{fed}/models/plain", json={"method": "baseline"}))
    ok(
        api.put(
            f"{fed}/models/mix",
            json={"method": "blend", "parameters": {"models": ["default", "plain"], "sharpness": 1}},
        )
    )
    assert "blend mix" in refused(api.delete(f"{fed}/models/plain"), 409)
    api.train(fed, model="mix")
    ok(api.put(f"{fed}/champion", json={"model": "mix"}))
    assert ok(api.day_ahead(fed))["model"] == {"name": "mix", "method": "blend", "version": 1}
    listed = {model["name"]: model for model in ok(api.get(f"{fed}/models"))["items"]}["mix"]["versions"][0]["details"]
    assert listed == ok(api.get(f"{fed}/models/mix/versions/1"))["details"]
    assert listed["inputs"] == ["temperature"]
    assert listed["members"][0]["weight"] > listed["members"][1]["weight"] > 0
