"""What the pages say of trouble, and of the models."""

from dataclasses import replace

import pytest

from meltemi.charts import error_chart
from meltemi_models.basics.periods import HOUR
from meltemi_models.synthetic import SITES, synthetic
from support.pages import rows_of, text_of, words
from support.processes import name_of, ok

SITE = SITES["load"].changed(resolution="PT1H")


@pytest.fixture(scope="module")
def zones(api, service):
    """A sound load, one that lacks tomorrow's weather hours before its gate, and their sum."""
    history, made = synthetic(SITE, service.now, 30), {}
    for name, runs in (("sound", history.runs), ("blind", history.runs[history.runs.times < service.now + 15 * HOUR])):
        made[name] = api.new_asset(SITE, tags=[name])
        api.push(made[name], replace(history, runs=runs))
        api.train(made[name])
        ok(api.put(f"{made[name]}/champion", json={"model": "default"}))
    members = dict.fromkeys(map(name_of, made.values()), 1)
    made["sum"] = api.new_asset(SITE.changed(kind="portfolio"), members=members, tags=["sum"])
    assert ok(api.day_ahead(made["sum"]))["status"] == "degraded"
    return made


def test_a_degraded_forecast_needs_me_and_its_row_says_why_and_what_to_do(api, zones):
    (reason,) = (each for each in ok(api.day_ahead(zones["blind"]))["reasons"] if each["code"] == "lacks_weather")
    assert ok(api.get("/alerts", params={"tag": "blind"}))["items"] == []
    text = text_of(api, "/", tag="blind")
    for said in ("What needs me? 1 asset", "lacks temperature", reason["action"]):
        assert said in text
    assert "What needs me? Nothing" in text_of(api, "/", tag="sound")


@pytest.mark.parametrize("path", ["/?tag=sum", "/console{sum}"])
def test_a_degraded_portfolio_links_the_members_behind_it_that_the_key_may_see(api, zones, path):
    limited = api.with_key(assets=[name_of(zones["sum"]), name_of(zones["sound"])])
    page = api.get(path.format(**zones)).text
    assert f'href="/console{zones["blind"]}' in page
    named = [f"{name_of(zones[name])} degraded" in words(page).replace("(", "").replace(" is ", " ") for name in zones]
    assert named[:2] == [False, True]
    assert name_of(zones["blind"]) not in limited.get(path.format(**zones)).text


def test_a_pinned_version_stays_listed_behind_ten_newer_ones(api, service):
    asset = api.new_asset(SITE)
    api.push(asset, synthetic(SITE, service.now, 14))
    ok(api.put(f"{asset}/models/default", json={"method": "baseline"}))
    jobs = [api.post(f"{asset}/train", json={"as_of": SITE.clock.text(service.now - n * HOUR)}) for n in range(11)]
    assert {api.finished(job)["status"] for job in jobs} == {"succeeded"}
    ok(api.put(f"{asset}/champion", json={"version": 1}))
    assert "1 serving" in [row[0] for row in rows_of(api.get(f"/console{asset}/models").text)]


def test_deleting_a_model_whose_training_failed_ends_the_alert(api):
    asset = api.new_asset(SITE)
    ok(api.put(f"{asset}/models/other", json={"method": "auto"}))
    api.finished(api.post(f"{asset}/train", json={"model": "other"}))
    assert "See the jobs" in text_of(api, f"/console{asset}/models")
    assert "no usable readings" in text_of(api, "/console/jobs", asset=name_of(asset), status="failed")
    ok(api.delete(f"{asset}/models/other"))
    assert "Training failed" not in text_of(api, f"/console{asset}/models")


def test_an_axis_names_its_step_in_words():
    assert error_chart(SITES["aquifer"], "lead", {})["layout"]["xaxis"]["title"]["text"] == "Lead (steps of 1 day)"
