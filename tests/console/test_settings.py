"""The forms that make and change an asset."""

import json

import pytest

from meltemi_models.synthetic import SITES
from support.processes import name_of, ok

STEPS = [{"from": "2024-01-01", "value": 8.2}, {"from": "2025-06-01 12:00", "value": 12.3}]


def submit(page, label):
    with page.expect_navigation():
        page.get_by_role("button", name=label).click()


def test_an_older_tab_saves_only_what_was_edited_in_it(api, visit):
    farm, station = api.new_asset(SITES["wind"]), api.new_asset(SITES["load"].changed(kind="station"))
    page = visit(f"/console{farm}/settings")
    newer = ok(api.patch(farm, json={"capacity": STEPS, "gate": "09:00", "reading_delay": "PT1H"}))
    page.get_by_label("Tags").fill("north\n11 kV")
    page.get_by_role("textbox", name="Stations").fill(name_of(station))
    submit(page, "Save")
    assert ok(api.get(farm)) == newer | {"tags": ["north", "11 kV"], "stations": [name_of(station)]}


def test_a_well_s_reference_level_is_set_and_its_tags_are_cleared(api, visit):
    well = api.new_asset(SITES["aquifer"], tags=["south"])
    page = visit(f"/console{well}/settings")
    page.get_by_label("Reference level").fill("153.2")
    page.get_by_label("Tags").fill("")
    submit(page, "Save")
    assert (ok(api.get(well))["reference_level"], ok(api.get(well))["tags"]) == (153.2, [])


@pytest.mark.parametrize("kind", ["wind", "portfolio"])
def test_a_new_asset_from_a_file_loses_nothing(api, visit, kind):
    settings = {"kind": kind, "timezone": "Europe/Paris", "resolution": "PT2H", "unit": "MW", "capacity": STEPS}
    settings |= {"country": "FR", "tags": ["a", "b c"], "forecast_every": None, "market_timezone": "Europe/Berlin"}
    if kind == "portfolio":
        settings["members"] = {name_of(api.new_asset(SITES["load"])): -0.5}
    expected = ok(api.put(f"/assets/sent-{kind}", json=settings))
    page = visit("/console/new")
    file = {
        "name": "asset.json",
        "mimeType": "application/json",
        "buffer": json.dumps(settings | {"id": kind}).encode(),
    }
    page.get_by_label("fill this in").set_input_files(file)
    submit(page, "Create")
    assert ok(api.get(f"/assets/{kind}")) == expected | {"id": kind}


def test_a_held_feed_is_accepted_on_the_settings_page(api, visit):
    asset = api.new_asset(SITES["load"])
    lines = "m,slave_id=1 load=1 1790838000\nm,slave_id=<i>2 load=2 1790838900"
    api.post("/write", params={"db": name_of(asset), "precision": "s"}, content=lines)
    page = visit(f"/console{asset}/settings")
    assert "slave_id=<i>2" in page.inner_text("main")
    submit(page, "Accept this feed")
    assert [point["load"] for point in ok(api.get(f"{asset}/readings"))["points"]] == [1, 2]


def test_a_solar_plant_is_made_with_its_tilt_which_can_be_left_to_be_learnt_again(api, visit):
    page = visit("/console/new")
    page.locator("[name=kind]").select_option("solar")
    fields = {"id": "roof", "unit": "kW", "timezone": "Europe/Athens", "capacity": 90, "latitude": 38, "longitude": 24}
    for name, value in (fields | {"tilt": 25, "azimuth": 0}).items():
        page.locator(f"[name={name}]").fill(str(value))
    submit(page, "Create")
    visit("/console/assets/roof/settings").get_by_label("Tilt").fill("")
    submit(page, "Save")
    assert [ok(api.get("/assets/roof"))[name] for name in ("kind", "tilt", "azimuth")] == ["solar", None, 0]
