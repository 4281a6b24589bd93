"""Portfolios, each day's figures, rivals and conditional requests."""

import numpy as np
import pytest

from meltemi_models.basics.periods import DAY
from meltemi_models.synthetic import SITES, synthetic
from support.answers import PORTFOLIO, column, portfolio
from support.processes import name_of, ok, refused, wait_for


@pytest.fixture(scope="module")
def farms(api, service):
    made = [api.new_asset(SITES["wind"]) for _ in range(2)]
    for seed, farm in enumerate(made):
        api.push(farm, synthetic(SITES["wind"], service.now, 40, seed))
        api.train(farm)
    return made


def test_values_add_exactly_and_bands_are_narrower_than_added_ones(api, farms):
    both = portfolio(api, dict(zip(farms, (1, 2), strict=True)))
    ok(api.post(f"{farms[0]}/forecasts", json={"start": "2026-10-24T08:00", "end": "2026-10-26T06:00"}))
    total, (one, other) = ok(api.day_ahead(both)), (ok(api.day_ahead(farm)) for farm in farms)
    assert (total["status"], total["notes"], len(total["points"])) == ("ok", [], 25)
    np.testing.assert_allclose(column(total), column(one) + 2 * column(other), rtol=1e-6)
    width, first, second = (column(each, "p90") - column(each, "p10") for each in (total, one, other))
    assert 0.6 < width.sum() / (first + 2 * second).sum() < 0.95
    assert column(total, "p2_5").min() >= 0
    assert ok(api.day_ahead(both))["id"] == total["id"]


def test_net_load_has_its_own_step_the_worst_status_and_follows_its_members(api, farms, fed):
    net = portfolio(api, {fed: 1, portfolio(api, {farms[0]: 1}): -1})

    def adds_up():
        total, load, wind = (ok(api.day_ahead(each, resolution="PT1H")) for each in (net, fed, farms[0]))
        np.testing.assert_allclose(column(total), column(load) - column(wind), rtol=1e-5)
        return total

    assert adds_up()["status"] == "fallback"
    ok(
        api.post(
            f"{fed}/availability", json={"start": "2026-10-25", "end": "2026-10-26", "capacity": 9, "reason": "cut"}
        )
    )
    capped = adds_up()
    assert column(capped).max() <= 9
    ok(api.post(f"{fed}/forecasts", json={"start": "2026-10-25", "end": "2026-10-26"}))
    assert adds_up()["id"] != capped["id"]


def test_on_another_clock_or_a_daily_step_it_still_adds_up_what_its_members_serve(api, farms, fed):
    berlin, daily = (
        portfolio(api, {fed: 1}, timezone="Europe/Berlin"),
        portfolio(api, {fed: 1, farms[0]: -1}, resolution="P1D"),
    )
    ok(api.day_ahead(fed))
    week_ago = SITES["load"].clock.texts(SITES["load"].clock.parse("2026-10-18T08:00") + 900 * np.arange(40))
    ok(api.post(f"{fed}/readings", json=[{"time": time, "load": 200 + n} for n, time in enumerate(week_ago)]))
    for _ in range(2):
        member = column(ok(api.day_ahead(fed, resolution="PT1H")))
        np.testing.assert_allclose(column(ok(api.day_ahead(berlin)))[:-1], member[1:], rtol=1e-5)
        ok(api.post(f"{fed}/forecasts", json={"start": "2026-10-25", "end": "2026-10-26"}))
    for day in ("2026-10-25", "2026-10-24"):
        total, load, wind = (ok(api.day_ahead(each, date=day))["days"][0]["energy"] for each in (daily, fed, farms[0]))
        assert total == pytest.approx(load - wind, rel=1e-5 if day == "2026-10-25" else 0.01)
    assert "too long for a member" in refused(api.patch(daily, json={"resolution": "P1M"}), 422)


def test_a_portfolio_is_replayed_and_scored_where_all_members_have_readings(api, farms, fed):
    net, day = portfolio(api, {fed: 1, farms[1]: -1}), {"start": "2026-10-20", "end": "2026-10-21"}
    ok(api.delete(f"{fed}/readings", params={"start": "2026-10-20T03:00", "end": "2026-10-20T05:00"}))
    replay = ok(api.post(f"{net}/forecasts", json=day | {"issued_at": "2026-10-19T11:00"}))
    actual = {point["time"]: point["value"] for point in ok(api.get(f"{net}/readings", params=day))["points"]}
    load, wind = (ok(api.get(f"{each}/readings", params=day | {"resolution": "PT1H"})) for each in (fed, farms[1]))
    assert next(iter(actual.values())) == pytest.approx(load["points"][0]["load"] - wind["points"][0]["power"])
    scores = ok(api.get("/metrics", params=day | {"asset": name_of(net), "source": "replay"}))["items"][0]
    errors = [point["value"] - actual[point["time"]] for point in replay["points"] if point["time"] in actual]
    assert (scores["n"], scores["bias"]) == (22, pytest.approx(np.mean(errors), abs=1e-3))


def test_what_would_make_a_portfolio_meaningless_is_refused(api, asset):
    inner = portfolio(api, {asset: 1})
    outer, small = portfolio(api, {inner: 1}), api.new_asset(SITES["load"].changed(unit="kW"))
    for member, cause in ((outer, "cycle"), (inner, "cycle"), (small, "units"), ("/assets/absent", "no asset")):
        assert cause in refused(api.patch(inner, json={"members": {name_of(member): 1}}), 422)
    assert "needs some" in refused(api.patch(inner, json={"members": {}}), 422)
    for response in (api.delete(asset), api.patch(asset, json={"unit": "kW"}), api.delete(inner)):
        assert "part of a portfolio" in refused(response, 409)
    for response in (api.post(f"{inner}/readings", json={"time": "2026-10-01", "load": 1}), api.post(f"{inner}/train")):
        assert "belong to its members" in refused(response, 409)
    assert "a member has no usable readings" in refused(api.day_ahead(outer), 409)
    for _ in range(3):
        outer = portfolio(api, {outer: 1})
    deeper = api.put("/assets/deeper", json=PORTFOLIO.model_dump() | {"members": {name_of(outer): 1}})
    assert "nested 5 deep" in refused(deeper, 422)
    assert "nested 5 deep" in refused(api.patch(inner, json={"members": {name_of(portfolio(api, {asset: 1})): 1}}), 422)


def test_an_empty_asset_can_become_a_portfolio_or_a_station_and_back(api, asset):
    other = api.new_asset(SITES["load"], retrain_every="P1D")
    for change in ({"kind": "portfolio", "members": {name_of(asset): 1}}, {"kind": "station"}):
        assert ok(api.patch(other, json=change))["retrain_every"] is None
        assert ok(api.patch(other, json={"kind": "load"}))["retrain_every"] == "P7D"


def test_a_portfolio_that_gains_a_member_without_readings_is_not_ready(api, farms, asset):
    net = portfolio(api, {farms[0]: 1})
    ok(api.day_ahead(net))
    ok(api.patch(net, json={"members": {name_of(farms[0]): 1, name_of(asset): 1}}))
    scrape = api.get("/metrics", params={"asset": name_of(net)}, headers={"Accept": "text/plain"}).text
    assert f'meltemi_forecast_ready{{asset="{name_of(net)}"}} 0' in scrape
    assert 'kind="silent_feed"' in scrape


def test_where_a_members_readings_come_late_a_portfolio_takes_its_forecast(api, history):
    late = api.new_asset(SITES["load"], reading_delay="P1D")
    api.push(late, history.at(history.now - DAY))
    for resolution, day in (("PT15M", "2026-10-24"), ("P1D", "2026-10-24"), ("P1D", "2026-10-25")):
        net = portfolio(api, {late: 1}, resolution=resolution)
        total, member = (ok(api.day_ahead(each, date=day, resolution=resolution)) for each in (net, late))
        np.testing.assert_allclose(column(total), column(member), rtol=1e-5)
        assert column(total, "p10")[0] < column(total, "p90")[0]
    assert not any("passed" in note for note in total["notes"])


def test_energy_is_summed_and_split_and_a_rate_is_averaged(api, history):
    sites = [SITES["load"].changed(unit=unit, resolution=step) for unit in ("kWh", "kW") for step in ("PT15M", "PT1H")]
    quarters, hours, *rates = assets = [api.new_asset(site) for site in sites]
    for each in assets:
        api.push(each, history)

    def total(asset, **query):
        return sum(point["value"] for point in ok(api.day_ahead(asset, **query))["points"])

    day = total(quarters)
    assert total(quarters, resolution="P1D") == pytest.approx(day, rel=1e-4)
    assert total(hours) == pytest.approx(day, rel=0.01)
    assert total(rates[0], resolution="P1D") == pytest.approx(day / 100, rel=1e-4)
    assert total(portfolio(api, {quarters: 1}, unit="kWh", resolution="PT1H")) == pytest.approx(day, rel=1e-4)


def test_a_key_for_the_portfolio_alone_learns_nothing_of_its_members(api, fed):
    net = portfolio(api, {fed: 1})
    client = api.with_key(role="admin", assets=[name_of(net)])
    answers = [
        client.get(net),
        client.day_ahead(net),
        client.get("/metrics"),
        client.patch(net, json={"gate": "10:00"}),
    ]
    assert all(answer.is_success and name_of(fed) not in answer.text for answer in answers)
    assert ok(api.get(net))["members"] == {name_of(fed): 1}
    assert "no asset" in refused(client.patch(net, json={"members": {name_of(fed): 2}}), 422)


def test_a_forecast_carries_each_whole_days_energy_and_peak(api, fed):
    answer = ok(api.day_ahead(fed))
    (day,), top = answer["days"], max(answer["points"], key=lambda point: point["value"])
    assert day == {
        "date": "2026-10-25",
        "energy": pytest.approx(column(answer).sum() / 4),
        "energy_unit": "MWh",
        "peak": top["value"],
        "peak_at": top["time"],
    }
    assert ok(api.day_ahead(fed, resolution="P1D"))["days"] == [day | {"peak": None, "peak_at": None}]
    longer = ok(api.get("/forecast", params={"asset": name_of(fed), "start": "2026-10-25T06:00", "end": "2026-10-28"}))
    assert [each["date"] for each in longer["days"]] == ["2026-10-26", "2026-10-27"]


def test_a_rival_is_scored_on_what_it_had_issued_by_each_gate(api, fed):
    period = {"start": "2026-10-08", "end": "2026-10-20"}
    for day in range(8, 20):
        replay = {
            "start": f"2026-10-{day:02}",
            "end": f"2026-10-{day + 1:02}",
            "issued_at": f"2026-10-{day - 1:02}T11:00",
        }
        ok(api.post(f"{fed}/forecasts", json=replay))
    actual = ok(api.get(f"{fed}/readings", params=period))["points"][96:]
    rows = [{"issued_at": "2026-10-01", "time": point["time"], "value": point["load"] + 1} for point in actual]
    too_late = [row | {"issued_at": row["time"], "value": 0} for row in rows]
    assert ok(api.post(f"{fed}/rival-forecasts/vendor", json=rows + too_late))["changed"] == 2 * len(rows)
    assert ok(api.post(f"{fed}/rival-forecasts/vendor", json=rows))["changed"] == 0
    ok(api.post(f"{fed}/rival-forecasts/late", json=too_late))

    def item(**query):
        return ok(api.get("/metrics", params=period | {"asset": name_of(fed), "source": "replay"} | query))["items"][0]

    late, vendor = item()["rivals"]
    assert (late["n"], late["better"], vendor["n"], vendor["better"]) == (0, None, 11 * 96, "rival")
    assert (vendor["mae"], vendor["our_mae"]) == pytest.approx((1, item(start="2026-10-09")["mae"]))
    assert 0 < vendor["difference_low"] < vendor["our_mae"] - 1 < vendor["difference_high"]
    ok(api.delete(f"{fed}/rival-forecasts/late"))
    assert ok(api.get(f"{fed}/rival-forecasts"))["items"] == [{"name": "vendor"}]


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("value (kW)", {}),
        ("Forecast [kW]", {}),
        ("load (kW)", {}),
        ("theirs (kW)", {"column": "theirs:value"}),
        ("theirs", {"column": "theirs:value (kW)"}),
    ],
)
def test_a_rivals_unit_is_converted(api, asset, header, options):
    for path in (asset, portfolio(api, {asset: 1})):
        rows = f"issued_at,time,{header}\n2026-10-23T09:00,2026-10-25T10:00,5000"
        receipt = ok(api.post(f"{path}/rival-forecasts/vendor", content=rows, params=options | {"dry_run": True}))
        assert (receipt["preview"][0]["value"], receipt["columns"][-1]["as"]) == (5, "value")


def test_a_computed_answer_is_not_sent_again_for_its_issue_time_alone(api, fed):
    first = api.day_ahead(fed, date="2026-10-27")
    wait_for(lambda: ok(api.day_ahead(fed, date="2026-10-27"))["issued_at"] != ok(first)["issued_at"])
    assert api.get(first.url, headers={"If-None-Match": first.headers["etag"]}).status_code == 304


def test_an_answer_that_has_not_changed_is_not_sent_again(api, fed):
    paths = [f"/forecast/day-ahead?asset={name_of(fed)}", f"{fed}/readings"]
    tags = [api.get(path).headers["etag"] for path in paths]

    def again(**headers):
        return [
            api.get(path, headers={"If-None-Match": f'"x", {tag}'} | headers)
            for path, tag in zip(paths, tags, strict=True)
        ]

    assert [(answer.status_code, answer.content) for answer in again()] == [(304, b"")] * 2
    assert [answer.status_code for answer in again(Accept="text/csv")] == [200, 200]
    assert [answer.status_code for answer in again(Authorization="Bearer wrong")] == [401, 401]
    ok(
        api.post(
            f"{fed}/availability", json={"start": "2026-10-20", "end": "2026-10-26", "capacity": 9, "reason": "cut"}
        )
    )
    assert [answer.status_code for answer in again()] == [200, 200]
