"""A buyer's test: upload the vendor's forecasts, run, and read who was better."""

import numpy as np
import pytest
from playwright.sync_api import expect

from meltemi.charts import figure
from meltemi_models.basics.periods import DAY
from meltemi_models.synthetic import SITES, synthetic
from support.pages import press
from support.processes import name_of, ok

expect.set_options(timeout=60_000)
SITE = SITES["load"].changed(resolution="PT1H")


@pytest.mark.parametrize(
    ("kind", "noise", "verdict"),
    [("load", 200, "Meltemi was better than acme"), ("portfolio", 0.1, "acme was better than Meltemi")],
)
def test_a_vendors_file_is_uploaded_and_judged_on_one_page(visit, api, service, kind, noise, verdict):
    asset, history = api.new_asset(SITE), synthetic(SITE, service.now, 27)
    api.push(asset, history)
    if kind == "portfolio":
        asset = api.new_asset(SITE.changed(kind=kind), members={name_of(asset): 1})
    load = history.readings["load"].between(service.now - 14 * DAY, service.now)
    values = load.values + np.random.default_rng(0).uniform(-noise, noise, len(load))
    rows = zip(SITE.clock.texts(load.times - 2 * DAY), SITE.clock.texts(load.times), values, strict=True)
    # The portfolio's vendor does not say when it issued them, so the page asks.
    is_dated = kind == "load"
    content = "\n".join(",".join(map(str, row[not is_dated :])) for row in [("issued_at", "time", "forecast"), *rows])

    page = visit(f"/console{asset}/backtest")
    page.get_by_label("Whose they are").fill("acme")
    page.locator("[name=file]").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": content.encode()})
    if not is_dated:
        press(page, "09:00")
    with page.expect_navigation():
        press(page, "Store these values")
    expect(page.get_by_label("From", exact=True)).to_have_value("2026-10-10")
    press(page, "Run a backtest")
    expect(page.locator(".verdict strong")).to_have_text(verdict)
    (job,) = ok(api.get("/jobs", params={"asset": name_of(asset), "kind": "backtest"}))["items"]
    (rival,) = job["result"]["rivals"]
    expect(page.locator(".tile strong")).to_have_text(
        [f"{figure(rival['our_mae'])} MW", f"{figure(rival['mae'])} MW", "Unlikely"]
    )
