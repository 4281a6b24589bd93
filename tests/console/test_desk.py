"""The morning's routine, the log and webhooks, with no terminal."""

import re

import pytest
from playwright.sync_api import expect

from meltemi.console.log import EVENT_TYPES
from meltemi_models.synthetic import SITES, synthetic
from support.pages import csv_rows, press, rows_of, text_of
from support.processes import name_of, ok
from support.receivers import Receiver

expect.set_options(timeout=30_000)
SITE = SITES["load"].changed(resolution="PT1H")


@pytest.fixture
def island(api, service):
    asset = api.new_asset(SITE)
    api.push(asset, synthetic(SITE, service.now, 3))
    return asset


def drag_across_chart(page, first, last):
    """Between two shares of its width."""
    area = page.locator(".nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + first * box["width"], box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + last * box["width"], box["y"] + 100, steps=3)
    page.mouse.up()


def test_a_write_key_adjusts_submits_withdraws_and_sees_what_has_changed(visit, api, island):
    page = visit(f"/console{island}/dispatch", ok(api.post("/keys", json={"name": "Eleni", "role": "write"}))["key"])
    page.on("dialog", lambda dialog: dialog.accept())
    issued = ok(api.day_ahead(island))["id"]
    with page.expect_navigation():
        press(page, "Issue afresh")
    assert ok(api.day_ahead(island))["id"] != issued
    drag_across_chart(page, 8.5 / 24, 17.5 / 24)
    expect(page.get_by_label("Until")).to_have_value("2026-10-25T18:00:00+02:00")
    page.get_by_label("Change").select_option("percent_less")
    page.get_by_label("Amount").fill("50")
    page.get_by_label("Reason").fill("=Strike")
    press(page, "See the effect")
    expect(page.get_by_text("50 % less from 25 Oct 2026, 08:00 until 25 Oct 2026, 18:00")).to_be_visible()
    page.wait_for_load_state()
    page.get_by_label("Amount").fill("60")
    expect(page.get_by_role("button", name="Save the adjustment")).to_have_count(0)
    press(page, "See the effect", "Save the adjustment")
    page.get_by_label("Unit").select_option("MWh")
    press(page, "Submit Sunday 25 October")
    expect(page.get_by_text("Unchanged")).to_be_visible()

    (made,), (sent,) = (ok(api.get(f"{island}/{each}"))["items"] for each in ("adjustments", "submissions"))
    assert (made["scale"], made["reason"], made["author"], sent["unit"]) == (0.4, "=Strike", "Eleni", "MWh")
    press(page, "Withdraw")
    for said in ("Moved by", "10 intervals, in MW", "Forecast moved."):
        expect(page.get_by_text(said).first).to_be_visible()
    page.get_by_role("navigation", name="Asset").get_by_role("link", name="Log").click()
    expect(page.get_by_role("row", name="Eleni")).to_contain_text(["Withdrew an adjustment: 60 % less", "Submitted"])


def test_a_read_key_sees_the_desk_and_its_own_assets_log_but_is_offered_no_change(api, island):
    other, reader = api.new_asset(SITE), api.with_key(assets=[name_of(island)])
    strike = {"start": "2026-10-25", "end": "2026-10-26", "add": -5, "reason": "Strike"}
    ok(api.post(f"{island}/adjustments", json=strike))
    for tab in ("dispatch", "backtest"):
        assert "data-call" not in reader.get(f"/console{island}/{tab}").text
    assert "5 MW less" in text_of(reader, f"/console{island}/dispatch")
    for path in ("/console/log", "/console/log.csv"):
        assert [name_of(each) in reader.get(path).text for each in (island, other)] == [True, False]
    assert reader.get("/console/webhooks").status_code == 403


def test_the_log_is_told_in_sentences_paged_and_downloaded_as_the_api_has_it(api, island):
    for minute in range(50):
        ok(api.patch(island, json={"gate": f"11:{minute:02}"}))
    outage = ok(api.post(f"{island}/availability", json={"start": "2026-10-01", "end": "2026-10-02", "reason": "Fire"}))
    ok(api.delete(f"{island}/availability/{outage['id']}"))
    ok(api.put(f"{island}/models/plain", json={"method": "baseline"}))
    ok(api.put(f"{island}/champion", json={"model": "baseline"}))
    ok(api.delete(f"{island}/readings", params={"start": "2026-10-22", "end": "2026-10-23", "variable": "load"}))
    first = api.get(f"/console{island}/log").text
    second = api.get(f"/console{island}/log{re.search(r'href=.([^>]*).>Older', first)[1].replace('&amp;', '&')}").text
    told = [row[-1] for page in (first, second) for row in rows_of(page)[1:]]
    for sentence in (
        "Deleted 24 values of readings (load), from 22 Oct 2026, 00:00 until 23 Oct 2026, 00:00.",
        "Pinned baseline.",
        "Created the model plain .",
        "Removed an outage from 1 Oct 2026, 00:00 until 2 Oct 2026, 00:00. Fire",
        "Changed gate from 12:00 to 11:00.",
        "Created the asset.",
    ):
        assert sentence in told
    changes = {"asset": name_of(island), "type": "asset.changed"}
    assert sum(each.startswith("Changed gate") for each in told) == 50
    assert csv_rows(api.get("/console/log.csv", params=changes)) == csv_rows(
        api.get("/events", params=changes, headers={"Accept": "text/csv"})
    )


def test_a_webhook_is_added_tried_and_deleted(visit, api):
    page = visit("/console/webhooks")
    page.on("dialog", lambda dialog: dialog.accept())
    expect(page.get_by_role("checkbox")).to_have_count(len(EVENT_TYPES) + 1)
    with Receiver() as receiver:
        page.locator("[name=name]").fill("desk")
        page.get_by_label("URL").fill(receiver.url)
        page.get_by_label("Assets").fill("absent")
        page.get_by_label("forecast.ready").uncheck()
        press(page, "Add the webhook")
        expect(page.locator(".secret")).to_contain_text("whsec_")
        press(page, "I have copied it", "Send a test")
        expect(page.get_by_role("row", name="webhook.tested")).to_contain_text("delivered")
    assert "whsec_" not in page.content()
    assert ok(api.get("/webhooks/desk"))["types"] == ["alert.cleared", "alert.raised", "forecast.changed"]
    with page.expect_navigation():
        press(page, "Delete")
    assert ok(api.get("/webhooks"))["items"] == []
