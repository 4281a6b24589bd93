"""What is changed today leaves the scores of past days as they were."""

from meltemi_models.basics.periods import DAY, HOUR
from meltemi_models.synthetic import SITES, synthetic
from support.processes import name_of, ok, refused

SITE = SITES["load"].changed(resolution="PT1H")
START = SITE.clock.parse("2026-10-01T11:00")


def test_a_new_gate_or_member_counts_from_now_on(installation):
    installation.set_clock(START)
    api = installation.serve("serve", "--no-worker")
    one, other = (api.new_asset(SITE, forecast_every="PT1H") for _ in range(2))
    inner = api.new_asset(SITE.changed(kind="portfolio"), members={name_of(one): 1})
    outer = api.new_asset(SITE.changed(kind="portfolio"), members={name_of(inner): 2})
    for seed, asset in enumerate((one, other)):
        api.push(asset, synthetic(SITE, START + 4 * DAY, 20, seed))
    for day in range(4):
        installation.set_clock(START + day * DAY)
        ok(api.day_ahead(outer))
    installation.set_clock(START + 3 * DAY + 2 * HOUR + 600)

    def record(asset):
        items = [ok(api.get("/metrics", params={"asset": name_of(asset)} | by))["items"] for by in ({}, {"by": "lead"})]
        return [(item["n"], item["mae"], item["days_issued"]) for item in (items[0][0], items[1][-1])]

    before = [record(asset) for asset in (one, outer)]
    assert before[0][0][0] == before[1][0][0] == 2 * 24 + 13
    ok(api.patch(one, json={"gate": "09:00"}))
    ok(api.patch(inner, json={"members": {name_of(one): 1, name_of(other): 1}}))
    assert [record(asset) for asset in (one, outer)] == before
    assert "missed_gate" not in api.get("/alerts", params={"asset": name_of(one)}).text
    gates = [ok(api.day_ahead(one, date=f"2026-10-0{day}"))["gate_at"][11:16] for day in (5, 6)]
    assert gates == ["12:00", "09:00"]
    assert "purge" in refused(api.delete(outer), 409)
