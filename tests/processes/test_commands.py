import csv
import gzip
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from meltemi.cli.backtesting import Study
from meltemi.cli.folders import Folder
from meltemi_models.synthetic import SITES, synthetic
from support.processes import COMMAND, name_of, ok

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

    told = installation.run("import", name_of(asset), readings, readings, command=COMMAND).stdout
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
    table = run(
        "backtest", folder, "--cores", 2, "--csv", folder / "out.csv", "--plots", folder / "plots.html", command=COMMAND
    )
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


def test_a_portfolios_folder_is_backtested_beside_a_rivals_file(folder, tmp_path_factory):
    net = tmp_path_factory.mktemp("net")
    shutil.copytree(folder, net / "island")
    (net / "asset.json").write_text(json.dumps(SITE.model_dump() | {"kind": "portfolio", "members": {"island": 2}}))
    readings = pd.read_csv(folder / "readings.csv.gz")
    vendor = {
        "issued_at": readings["time"][0],
        "time": readings["time"],
        "Forecast": 2 * readings["load"] + 1,
    }
    pd.DataFrame(vendor).to_csv(net / "vendor.csv", index=False)
    alone, summed = Study.run(folder, ["auto"], {}, 1), Study.run(net, ["auto"], {}, 1, [net / "vendor.csv"])
    (rival,) = summed.result["rivals"]
    assert (rival["name"], rival["model"]) == ("vendor", "portfolio")
    assert (rival["mae"], rival["our_mae"]) == pytest.approx((1, 2 * alone.result["models"][0]["mae"]))
    summed.write_csv(net / "out.csv")
    summed.write_plots(net / "plots.html")
    written = pd.read_csv(net / "out.csv")
    assert list(written["rival.vendor"] - written["actual"]) == pytest.approx([1] * len(written))
    assert "for vendor" in (net / "plots.html").read_text()


def test_a_folders_weather_keeps_its_sources_apart(folder):
    weather = pd.read_csv(folder / "weather.csv")
    warm = weather.assign(source="warm", temperature=weather["temperature"] + 3)
    pd.concat([weather.assign(source="plain"), warm]).to_csv(folder / "weather.csv", index=False)
    runs = Folder.read(folder).history.runs
    means = dict(zip(runs.keys, np.nanmean(runs.values, axis=0), strict=True))
    assert means["temperature", "warm"] - means["temperature", "plain"] == pytest.approx(3)
