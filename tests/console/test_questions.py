"""Why a forecast is what it is, and what a well may pump: the pages give the API's answers."""

from dataclasses import replace

import numpy as np
import pytest

from meltemi.charts import figure
from meltemi_models.synthetic import SITES, synthetic
from support.pages import charts_of, text_of, trace_of, words
from support.processes import ok, wait_for

SITE = SITES["load"].changed(resolution="PT1H")
DAY = {"start": "2026-10-25", "end": "2026-10-26"}


def test_a_forecast_is_explained_against_the_day_before_and_against_what_was_submitted(api, service):
    asset, history = api.new_asset(SITE), synthetic(SITE, service.now, 30)
    api.push(asset, history)
    api.train(asset)
    ok(api.put(f"{asset}/champion", json={"model": "default"}))
    sent = ok(api.post(f"{asset}/submissions", json={"date": DAY["start"]}))
    wait_for(lambda: service.now > SITE.clock.parse(sent["issued_at"]) + 1)
    last = history.runs[history.runs.issued == history.runs.issued.max()]
    colder = replace(last, issued=np.full(len(last.times), service.now), values=last.values - 8)
    api.push(asset, replace(history, readings={}, runs=colder))
    current = ok(api.day_ahead(asset))["id"]

    assert "against=submitted" in api.get(f"/console{asset}/dispatch").text
    for against, other in (("before", {}), ("submitted", {"against": sent["forecast_id"]})):
        explained = ok(api.get(f"/forecasts/{current}/explanation", params=DAY | other))
        page = api.get(f"/console{asset}", params={"against": against}).text
        assert explained["summary"] in words(page)
        drawn = trace_of(charts_of(page)["The difference, by its causes"], "temperature")
        parts = {point["time"][:19]: point["parts"]["weather.temperature"] for point in explained["points"]}
        assert drawn == pytest.approx(parts)


def test_a_wells_allowance_is_the_apis_and_a_level_that_cannot_be_kept_is_said_to_be(api, trained):
    well = trained["aquifer"]
    asked = {"min_head": ok(api.day_ahead(well))["points"][0]["value"] - 1, "confidence": 0.8, "end": "2026-12-01"}
    allowance = ok(api.post(f"{well}/pumping-allowance", json=asked))
    assert f"Up to {figure(allowance['pumping'])} " in text_of(api, f"/console{well}", **asked)
    assert "No rate keeps that level" in text_of(api, f"/console{well}", **asked | {"min_head": 999})
    assert "Until: Must be in the future" in text_of(api, f"/console{well}", **asked | {"end": "2020-01-01"})


@pytest.mark.parametrize(("way", "effect"), [("less", "higher"), ("more", "lower")])
def test_twenty_percent_less_pumping_raises_the_head_and_more_lowers_it(api, trained, way, effect):
    text = text_of(api, f"/console{trained['aquifer']}", percent=20, pump=way)
    assert f" m {effect}. Trust the direction" in text
    assert f"The head with 20 % {way} pumping" in text
