import csv
import gzip
import json

import pandas as pd
import pytest

from meltemi_models.synthetic import SITES, synthetic
from support.processes import name_of, ok

SITE = SITES["load"].changed(unit="<b>MW</b>", resolution="PT1H")


@pytest.fixture
def folder(tmp_path):
    history, folder = synthetic(SITE, 1_784_000_000, 40), tmp_path / "island"
    folder.mkdir()
    (folder / "asset.json").write_text(SITE.model_dump_json())
    runs, texts = history.runs, SITE.clock.texts
    pd.DataFrame({"time": texts(history.span.starts), "load": history.target}).to_csv(
        folder / "readings.csv.gz", index=False
    )
    pd.DataFrame({"issued_at": texts(runs.issued), "time": texts(runs.times)} | runs.columns).to_csv(
        folder / "weather.csv", index=False
    )
    return folder


def test_files_are_checked_whole_then_imported_into_a_running_service(installation, folder):
    api = installation.serve("serve", "--no-worker")
    asset, readings, bad = api.new_asset(SITE), folder / "readings.csv.gz", folder / "bad.csv"
    bad.write_bytes(gzip.decompress(readings.read_bytes()) + b"2026-01-01,oops\n")
    refusal = installation.run("import", name_of(asset), bad)
    assert (refusal.returncode, "bad.csv: row 962, load: 'oops'" in refusal.stderr) == (1, True), refusal.stderr
    assert "would store 960 values" in installation.run("import", name_of(asset), readings, "--dry-run").stdout
    assert ok(api.get(f"{asset}/readings"))["points"] == []

    told = installation.run("import", name_of(asset), readings, readings).stdout
    assert ("960 changed" in told, " 0 changed" in told, len(ok(api.get(f"{asset}/readings"))["points"])) == (
        True,
        True,
        960,
    )
    assert installation.run("import", name_of(asset), folder / "weather.csv", "--weather").returncode == 0
    assert len(ok(api.get(f"{asset}/weather-forecasts?start=2026-07-01&end=2026-07-02"))["points"]) == 24
    [report] = ok(api.get(f"{asset}/quality"))["variables"]
    assert report.items() >= {"variable": "load", "values": 960, "spacing": "PT1H", "missing": 0, "flagged": {}}.items()


def test_a_folder_is_backtested_alike_on_one_core_and_two_with_its_csv_and_plots(sqlite_installation, folder, page):
    run = sqlite_installation.run
    table = run("backtest", folder, "--cores", 2, "--csv", folder / "out.csv", "--plots", folder / "plots.html")
    ours, baseline = json.loads(run("backtest", folder, "--cores", 1, "--json").stdout)["models"]
    assert ours["pinball"] < baseline["pinball"]
    assert f"{ours['pinball']:.4g}" in table.stdout, table.stderr
    rows = [row for row in csv.DictReader((folder / "out.csv").read_text().splitlines()) if row["model"] == "auto"]
    assert sum(abs(float(row["value"]) - float(row["actual"])) for row in rows) / len(rows) == pytest.approx(
        ours["mae"]
    )

    page.goto((folder / "plots.html").as_uri())
    page.locator(".ytitle", has_text="Load (<b>MW</b>)").wait_for()
    assert (page.locator(".js-plotly-plot").count(), page.locator("b").count(), page.faults) == (5, 0, [])
