"""Backtests beside rivals, and of portfolios."""

import pytest

from meltemi_models.basics.periods import DAY
from meltemi_models.synthetic import SITES, synthetic
from support.processes import name_of, ok, refused

PERIOD = {"start": "2026-10-10", "end": "2026-10-22"}
PORTFOLIO = SITES["wind"].changed(kind="portfolio", capacity=None)


def backtested(api, asset, **request):
    job = api.finished(api.post("/backtests", json=PERIOD | {"asset": name_of(asset)} | request))
    assert job["status"] == "succeeded", job["error"]
    return job["result"]


def send_rival(api, asset, name, points, issued_at):
    rows = [{"issued_at": issued_at(time), "time": time, "value": value} for time, value in points.items()]
    ok(api.post(f"{asset}/rival-forecasts/{name}", json=rows))


def day_before(at):
    local = SITES["load"].clock
    return lambda time: f"{local.text(local.parse(time[:10]) - DAY // 2)[:10]}T{at}"


def test_rivals_are_scored_on_the_same_intervals_by_what_they_had_issued_at_each_gate(api, fed):
    actual = {point["time"]: point["load"] for point in ok(api.get(f"{fed}/readings", params=PERIOD))["points"]}
    send_rival(api, fed, "sharp", {time: load + 1 for time, load in list(actual.items())[96:]}, day_before("12:00"))
    undated = [{"time": time, "value": load + 90} for time, load in actual.items()]
    assert "issued_day_before" in refused(api.post(f"{fed}/rival-forecasts/blunt", json=undated), 422)
    ok(api.post(f"{fed}/rival-forecasts/blunt", json=undated, params={"issued_day_before": "05:00"}))
    for name in ("blunt", "late"):
        send_rival(api, fed, name, actual, day_before("12:01"))
    send_rival(api, fed, "old", {"2026-01-02": 1}, day_before("09:00"))
    result = backtested(api, fed)
    (blunt, late, old, sharp), (ours, baseline) = result["rivals"], result["models"]

    assert (blunt["model"], blunt["n"], blunt["better"]) == ("default", ours["n"], "ours")
    assert (blunt["mae"], blunt["our_mae"]) == pytest.approx((90, ours["mae"]))
    assert blunt["verdict"].startswith("Meltemi was better")
    assert "7 hours before ours" in blunt["verdict"]
    assert (sharp["n"], sharp["missing"], sharp["days"], sharp["better"]) == (11 * 96, 96, 11, "rival")
    assert sharp["our_mae"] == pytest.approx(sum(day["our_mae"] for day in blunt["by_day"][1:]) / 11)
    assert (late["n"], late["better"], "after the gate" in late["verdict"]) == (0, None, True)
    assert old["verdict"] == "old has no forecast of this period."
    assert baseline["rivals"][0]["our_mae"] == pytest.approx(baseline["mae"])
    assert result["excerpt"]["rivals"]["sharp"] == pytest.approx([load + 1 for load in result["excerpt"]["actual"]])

    early = backtested(api, fed, start="2026-09-16", end="2026-10-12")["rivals"][0]
    assert (early["days"], "26 of Meltemi's 26 forecasts the baseline stood in" in early["verdict"]) == (2, True)

    ok(api.put(f"{fed}/champion", json={"model": "baseline"}))
    short = backtested(api, fed, start="2026-10-20", weather="measured")["rivals"][0]
    assert (short["model"], short["better"]) == ("baseline", None)
    assert ("too short" in short["verdict"], "measured" in short["verdict"]) == (True, True)


def test_a_portfolios_backtest_gives_the_scores_of_its_replays(api, service, fed):
    farm = api.new_asset(SITES["wind"], gate="15:00")
    api.push(farm, synthetic(SITES["wind"], service.now, 40))
    inner = api.new_asset(PORTFOLIO, members={name_of(farm): 2})
    net = api.new_asset(PORTFOLIO, members={name_of(fed): 1, name_of(inner): -1}, gate="10:00")
    ok(api.delete(f"{fed}/readings", params={"start": "2026-10-20T03:00", "end": "2026-10-20T05:00"}))
    period = {"start": "2026-10-19", "end": "2026-10-22"}
    actual = {point["time"]: point["value"] for point in ok(api.get(f"{net}/readings", params=period))["points"]}
    send_rival(api, net, "vendor", {time: value - 2 for time, value in actual.items()}, day_before("09:00"))
    result = backtested(api.with_key(role="admin", assets=[name_of(net)]), net, **period)
    ours, baseline = result["models"]
    assert (ours["model"], ours["n"], ours["fallbacks"], baseline["model"]) == ("portfolio", 70, 0, "baseline")
    assert not [member for member in (fed, farm, inner) if name_of(member) in str(result)]

    for member in (fed, farm):
        api.train(member, as_of="2026-10-18T10:00")
    for day in range(19, 22):
        replay = {"start": f"2026-10-{day}", "end": f"2026-10-{day + 1}", "issued_at": f"2026-10-{day - 1}T10:00"}
        ok(api.post(f"{net}/forecasts", json=replay))
    (replayed,) = ok(api.get("/metrics", params=period | {"asset": name_of(net), "source": "replay"}))["items"]
    # A stored forecast is rounded, which can move a reading that lies on the edge of its band.
    assert replayed["coverage80"] == pytest.approx(ours["coverage80"], abs=0.03)
    names = ("n", "mae", "bias", "pinball", "skill")
    assert [replayed[name] for name in names] == pytest.approx([ours[name] for name in names], rel=2e-3)
    (live,) = replayed["rivals"]
    names = ("n", "days", "mae", "our_mae", "bias")
    assert [result["rivals"][0][name] for name in names] == pytest.approx([live[name] for name in names], rel=2e-3)

    daily = backtested(api, api.new_asset(PORTFOLIO, members={name_of(farm): 1}, resolution="P1D"), **period)
    assert [(row["lead"], row["n"]) for row in daily["models"][0]["by_lead"]] == [(1, 3)]


def test_a_portfolios_backtest_is_refused_for_what_its_members_cannot_do(api, fed):
    net = api.new_asset(PORTFOLIO, members={name_of(fed): 1})
    unfed = api.new_asset(PORTFOLIO, members={name_of(fed): 1, name_of(api.new_asset(SITES["wind"])): 1})
    for asset, request, cause in (
        (net, {"models": ["default"]}, "models: a portfolio has none"),
        (net, {"horizon": "P1Y"}, "horizon: "),
        (net, {"start": "2026-01-01"}, "for one member, the first is at 2026-09-14"),
        (unfed, {}, "for one member, there are none yet"),
    ):
        assert cause in refused(api.post("/backtests", json=PERIOD | {"asset": name_of(asset)} | request), 422)


def test_a_new_portfolio_with_a_rivals_forecasts_is_deleted_only_with_purge(api, asset):
    net = api.new_asset(PORTFOLIO, members={name_of(asset): 1})
    send_rival(api, net, "vendor", {"2026-10-02": 1}, day_before("09:00"))
    assert "purge" in refused(api.delete(net), 409)
