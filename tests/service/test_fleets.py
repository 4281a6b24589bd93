from pathlib import Path

import pytest

from meltemi.cli.fleet_file import read_fleet
from meltemi.problems import Invalid
from meltemi_models.synthetic import SITES
from support.processes import name_of, ok, refused

EXAMPLE = Path(__file__).parents[2] / "examples" / "fleet.yaml"
DEFAULTS = "defaults: {kind: load, timezone: UTC, resolution: PT1H, unit: MW}\n"


def test_tags_narrow_assets_metrics_alerts_and_the_fleet_page(api):
    both, one = (api.new_asset(SITES["load"], tags=tags) for tags in (["coast", "<b>11 kV", "coast"], ["coast"]))
    for asset in (both, one):
        ok(api.post(f"{asset}/readings", json={"time": "2026-01-01", "load": 1}))
    assert ok(api.get(both))["tags"] == ["coast", "<b>11 kV"]
    for tags, expected in ((["coast"], {both, one}), (["coast", "<b>11 kV"], {both}), (["coas"], set())):
        for route, field in (("/assets", "id"), ("/metrics", "asset"), ("/alerts", "asset")):
            found = {item[field] for item in ok(api.get(route, params={"tag": tags}))["items"]}
            assert found - {None} == set(map(name_of, expected)), route
        page = api.get("/", params={"tag": tags}).text
        assert ({asset for asset in (both, one) if name_of(asset) in page}, "<b>11" in page) == (expected, False)


@pytest.mark.parametrize("tags", [[""], ["x" * 51], list("abcdefghijklmnopqrstu"), "north", ["a\nb"]])
def test_tags_are_few_and_short(api, asset, tags):
    assert refused(api.patch(asset, json={"tags": tags}), 422).startswith("tags")


def test_a_new_tag_does_not_outdate_the_forecast(api, fed):
    before = ok(api.day_ahead(fed))
    ok(api.patch(fed, json={"tags": ["north"]}))
    assert ok(api.day_ahead(fed))["id"] == before["id"]


def test_apply_makes_the_example_then_changes_only_what_the_file_names(api, service, tmp_path):
    assert "5 to make" in service.run("apply", EXAMPLE, "--dry-run").stdout
    refused(api.get("/assets/north"), 404)
    assert "+ feeder-02, model second" in service.run("apply", EXAMPLE).stdout
    feeder = ok(api.get("/assets/feeder-02"))
    assert (feeder["gate"], feeder["country"], feeder["stations"]) == ("11:30", "NO", ["airport"])

    ok(api.patch("/assets/feeder-02", json={"reading_delay": "PT3H"}))
    (tmp_path / "less.yaml").write_text("assets:\n  - {id: feeder-02, gate: 10:00}")
    result = service.run("apply", tmp_path / "less.yaml")
    assert result.stdout == "~ feeder-02\n    gate: 11:30 -> 10:00\n0 made and 1 changed.\n"
    assert service.run("apply", tmp_path / "less.yaml").stdout == "Nothing to change.\n"
    assert ok(api.get("/assets/feeder-02")) == feeder | {"gate": "10:00", "reading_delay": "PT3H"}
    assert len(ok(api.get("/assets/feeder-02/models"))["items"]) == 2


def test_apply_names_every_wrong_entry_and_changes_nothing(api, service, fed, tmp_path):
    entries = [
        "sum: {kind: portfolio, members: {sound: 1}}",
        "sound:",
        "typo: {gaet: 10:00}",
        "odd: {models: {x: {method: none}}}",
        f"{name_of(fed)}: {{unit: kW}}",
        "a b:",
    ]
    (tmp_path / "wrong.yaml").write_text(DEFAULTS + "assets:\n  " + "\n  ".join(entries))
    result = service.run("apply", tmp_path / "wrong.yaml")
    named = {line.split(":")[0].strip() for line in result.stderr.splitlines()[1:]}
    assert (result.returncode, named) == (1, {"typo", "odd", name_of(fed), "a b"}), result.stderr
    refused(api.get("/assets/sound"), 404)


def test_a_fleet_file_s_text_stays_as_it_is_written(tmp_path):
    (tmp_path / "fleet.yaml").write_text(
        "assets:\n  007: {gate: 12:00, country: NO, from: 2025-06-01, n: 1e3}\n  1.10:"
    )
    expected = {"007": {"gate": "12:00", "country": "NO", "from": "2025-06-01", "n": 1000}, "1.10": {}}
    assert read_fleet(tmp_path / "fleet.yaml") == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("assets:\n  a:\n  a:", "line 3"),
        ("assets: [{id: a}, {id: a}]", "an id of its own"),
        ("assets: {a: [", "as YAML"),
        ("asets: {}", "must hold `assets`"),
        ("", "must hold `assets`"),
        ("assets: {a: 3}", "a: must be a mapping"),
    ],
)
def test_a_fleet_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "fleet.yaml").write_text(text)
    with pytest.raises(Invalid, match=cause):
        read_fleet(tmp_path / "fleet.yaml")
