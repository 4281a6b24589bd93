"""What files need of the service: wide tables, sources, pumping's unit, and previews."""

import pytest

from meltemi_models.synthetic import SITES
from support.processes import name_of, ok, refused


def stored(api, asset, name):
    return [point[name] for point in ok(api.get(f"{asset}/readings"))["points"]]


def test_each_column_of_a_wide_table_goes_to_its_asset(api):
    feeder, farm = api.new_asset(SITES["load"].changed(unit="MW")), api.new_asset(SITES["wind"])
    text = f"Date;Time;{name_of(feeder)} (kW);North;Total\n01.10.2026;10:00;1500,5;2;9\n13.10.2026;10:00;2000;;9\n"
    query = {"wide": True, "column": [f"North:{name_of(farm)}"]}
    assert "column=Total:" in refused(api.post("/readings", content=text, params=query), 404)
    assert stored(api, feeder, "load") == []
    query["column"].append("Total:")
    preview = ok(api.post("/readings", content=text, params=query | {"dry_run": True}))
    assert (preview["would_store"], preview["stored"]) == (3, 0)
    assert ok(api.post("/readings", content=text, params=query))["stored"] == 3
    assert (stored(api, feeder, "load"), stored(api, farm, "power")) == ([1.5005, 2], [2])


def test_a_key_cannot_write_another_asset_through_a_wide_table(api, asset):
    other, limited = api.new_asset(SITES["load"]), api.with_key(role="write", assets=[name_of(asset)])
    text = f"time,{name_of(asset)},{name_of(other)}\n2026-10-01,1,2\n"
    refused(limited.post("/readings?wide=true", content=text), 404)
    assert stored(api, asset, "load") + stored(api, other, "load") == []


def test_the_command_imports_a_wide_table(api, service, tmp_path):
    feeders = [api.new_asset(SITES["load"]) for _ in range(2)]
    (tmp_path / "all.csv").write_text(f"time,{','.join(map(name_of, feeders))}\n2026-10-01,1,2\n")
    service.run("import", "--wide", str(tmp_path / "all.csv"))
    assert [stored(api, each, "load") for each in feeders] == [[1], [2]]


def test_a_preview_counts_what_would_change_and_changes_nothing(api, asset):
    ok(api.post(f"{asset}/readings", content="time,load\n2026-10-01,1\n2026-10-02,2\n"))
    text = "time,load\n2026-10-01,1\n2026-10-02,5\n2026-10-03,6\n"
    preview = ok(api.post(f"{asset}/readings?dry_run=true", content=text))
    assert [preview[f"would_{what}"] for what in ("store", "change", "replace")] == [3, 2, 1]
    assert stored(api, asset, "load") == [1, 2]


@pytest.mark.parametrize(("route", "name"), [("weather-forecasts", "temperature"), ("rival-forecasts/vendor", "value")])
def test_a_preview_of_forecasts_counts_what_is_news(api, asset, route, name):
    row = {"issued_at": "2026-10-23T06:00", "time": "2026-10-25T10:00", name: 5}
    preview = lambda: ok(api.post(f"{asset}/{route}?dry_run=true", json=row))["would_change"]  # noqa: E731
    assert [preview(), preview(), ok(api.post(f"{asset}/{route}", json=row))["changed"], preview()] == [1, 1, 1, 0]


def test_a_run_s_source_is_a_column_or_an_option(api, asset):
    rows = "".join(f"\n2026-10-23T06:00,2026-10-25T10:00,{model},{n}" for n, model in enumerate(["icon", "gfs", ""]))
    route = f"{asset}/weather-forecasts"
    receipt = ok(api.post(f"{route}?column=Model:source&source=own", content=f"issued_at,time,Model,temperature{rows}"))
    ok(api.post(route, json={"time": "2026-10-25T10:00", "temperature": 4, "source": "ifs"}))
    ok(api.post(f"{route}?source=ukv", json={"time": "2026-10-25T10:00", "temperature": 4}))
    runs = ok(api.get(f"{asset}/weather-runs"))["items"]
    assert (receipt["stored"], sorted(run["source"] for run in runs)) == (3, ["gfs", "icon", "ifs", "own", "ukv"])


@pytest.mark.parametrize(
    ("route", "option"),
    [("readings", "lable"), ("readings", "source"), ("readings", "wide"), ("weather-forecasts", "wide")],
)
def test_an_unknown_option_is_refused(api, asset, route, option):
    row = {"time": "2026-10-24T07:00", "load": 1}
    assert option in refused(api.post(f"{asset}/{route}?{option}=true", json=row), 422)


def pump(api, well, header, rows):
    text = f"time,{header}" + "".join(f"\n2026-{time},{value}" for time, value in rows.items())
    return ok(api.post(f"{well}/readings", content=text))


def test_pumping_in_any_unit_ends_up_as_one_rate(api):
    well = api.new_asset(SITES["aquifer"].changed(timezone="UTC"))
    pump(api, well, "Pumping (m³/h)", {"01-01": 36})
    receipt = pump(api, well, "Pumping (m3/d)", {"01-02": 864})
    pump(api, well, "Pumping (l/s)", {"01-03": 10})
    pump(api, well, "pumping", {"01-04": 36})
    pump(api, well, "Abstraction (m3)", {"02-01": 864 * 28, "03-01": 864 * 31, "04-01": 864 * 30})
    pump(api, well, "Pumping (m3/month)", {"05-01": 864 * 31, "06-01": 864 * 30})
    assert stored(api, well, "pumping") == pytest.approx([36] * 9)
    assert receipt["columns"][1]["unit"] == "m³/h"
    plan = {"time": "2026-10-25", "pumping (l/s)": 20}
    assert ok(api.post(f"{well}/weather-forecasts?dry_run=true", json=plan))["preview"][0]["pumping"] == 72


@pytest.mark.parametrize("header", ["Pumping (m3/h)", "Pumping (m3)"])
def test_pumping_that_was_stored_without_a_unit_goes_on_at_its_scale(api, header):
    well = api.new_asset(SITES["aquifer"].changed(timezone="UTC"))
    pump(api, well, "pumping", {"03-01": 3000})
    receipt = pump(api, well, header, {"04-01": 3000, "05-01": 3000})
    assert stored(api, well, "pumping") == pytest.approx([3000] * 3, rel=0.02)
    assert "without a unit" in receipt["warnings"][-1]
