"""The files in `examples`, and the README's commands."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import yaml
from influxdb_client import InfluxDBClient
from influxdb_client.client.write_api import SYNCHRONOUS

from meltemi_models.synthetic import SITES, synthetic
from support.processes import COMMAND, Installation, free_port, ok, wait_for

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def readme(tmp_path_factory):
    """A first start with two API processes, and what the README's commands printed."""
    home = tmp_path_factory.mktemp("home")
    with Installation(home, MELTEMI_ADMIN_KEY="", MELTEMI_DATA_DIR=str(home / ".meltemi"), HOME=str(home)) as made:
        api = made.serve("serve", "--workers", 2, "--no-worker", command=COMMAND)
        api.headers["Authorization"] = f"Bearer {(home / '.meltemi/admin.key').read_text()}"
        history = synthetic(SITES["load"], made.now, 8)
        rows = zip(history.site.clock.texts(history.span.starts), history.target, strict=True)
        (home / "load.csv").write_text("time,load\n" + "".join(f"{time},{load}\n" for time, load in rows))
        script = re.search(r"```sh\n(api\(\).*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
        script = script.replace(":8000", f":{api.base_url.port}").replace("curl ", "curl --noproxy '*' -w '\\n' ")
        printed = subprocess.run(
            ["bash", "-ec", script], env=made.environment, cwd=home, capture_output=True, check=True
        )
        yield made, api, [json.loads(line) for line in printed.stdout.splitlines()]


def test_the_readmes_commands_reach_a_forecast(readme):
    asset, receipt, forecast, metrics = readme[2]
    assert (asset["id"], receipt["stored"], forecast["status"]) == ("island", 8 * 96, "fallback")
    assert metrics["items"][0]["asset"] == "island"


def test_the_dispatch_client_prints_the_schedule(readme):
    made, api, printed = readme
    made.environment["MELTEMI_KEY"] = ok(api.post("/keys", json={}))["key"]
    made.start("island", api.base_url, command=[sys.executable, EXAMPLES / "dispatch.py"])
    last = printed[2]["points"][-1]
    wait_for(lambda: f"{last['time']}  {last['value']:9.2f} MW" in made.log)


def test_what_the_telegraf_configuration_would_send_is_stored(readme):
    api = readme[1]
    settings = tomllib.loads((EXAMPLES / "telegraf.conf").read_text())
    (source,), (output,) = settings["inputs"]["modbus"], settings["outputs"]["influxdb_v2"]
    url, key = (
        output["urls"][0].replace("8000", str(api.base_url.port)),
        ok(api.post("/keys", json={"role": "write"}))["key"],
    )
    point = {"measurement": "modbus", "tags": source["tags"], "fields": {source["holding_registers"][0]["name"]: 301.5}}
    with InfluxDBClient(url, key, org=output["organization"], enable_gzip=True) as client:
        client.write_api(SYNCHRONOUS).write(output["bucket"], record=point)
    assert ok(api.get("/assets/island/readings"))["points"][-1]["load"] == 301.5


def test_the_notebook_runs():
    names = {}
    for cell in json.loads((EXAMPLES / "library.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert (names["tomorrow"].shape, str(names["tomorrow"].index[0])) == ((24, 12), "2026-07-15 00:00:00+03:00")
    assert names["scores"].loc["auto", "pinball"] < names["scores"].loc["baseline", "pinball"]


def test_prometheus_scrapes_counts_that_are_right_across_processes_and_its_rules_see_the_trouble(readme, prometheus):
    (made, api, _), (server, promtool), port = readme, prometheus, free_port()
    for _ in range(60):
        ok(api.get("/methods", headers={"Connection": "close"}))
    text = api.get("/metrics", headers={"Accept": "text/plain"}).content
    assert subprocess.run([promtool, "check", "metrics"], input=text, capture_output=True).stderr == b""
    settings = (EXAMPLES / "prometheus.yml").read_text().replace("8000", str(api.base_url.port)).replace("30s", "1s")
    (made.folder / "prometheus.yml").write_text(settings + "global: {evaluation_interval: 1s}\n")
    (made.folder / "meltemi.key").write_text(ok(api.post("/keys", json={}))["key"])
    shutil.copy(EXAMPLES / "alerts.yml", made.folder)
    made.start(
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        f"--web.listen-address=127.0.0.1:{port}",
        command=[server],
    )

    def query(expression):
        with suppress(httpx.HTTPError):
            answer = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression}, trust_env=False)
            return answer.raise_for_status().json()["data"]["result"]

    raised = wait_for(lambda: query('ALERTS{alertname="MeltemiAlert", kind=~"no_worker|fallback"}'))
    assert {(each["metric"]["kind"], each["metric"].get("asset")) for each in raised} == {
        ("no_worker", None),
        ("fallback", "island"),
    }
    assert [each["value"][1] for each in query('meltemi_http_requests_total{route="/methods"}')] == ["60"]
    assert 0 <= float(query('meltemi_reading_age_seconds{asset="island"}')[0]["value"][1]) < 1200


def test_each_alert_rule_fires_on_its_trouble_and_not_before(prometheus, tmp_path):
    slow = 'meltemi_http_request_duration_seconds_bucket{route="/forecast/day-ahead", le="%s"}'
    troubles = {
        "MeltemiDown": {'up{job="meltemi"}': "1x10 0x30"},
        "MeltemiAlert": {'meltemi_alert{asset="a", kind="drift"}': "_x10 1x30"},
        "MeltemiGateAtRisk": {
            "meltemi_forecast_ready": "0x40",
            "meltemi_next_gate_seconds": "3000-60x40",
            "meltemi_reading_age_seconds": "0x40",
        },
        "MeltemiForecastsBackedUp": {'meltemi_jobs{kind="forecast", status="queued"}': "9x40"},
        "MeltemiRequestsFailing": {
            'meltemi_http_requests_total{status="503"}': "0x10 0+5x30",
            'meltemi_http_requests_total{status="200"}': "0+90x40",
        },
        "MeltemiDispatchSlow": {slow % 0.1: "0+9x10 90x30", slow % 1: "0+9x40", slow % "+Inf": "0+9x40"},
    }
    assert set(troubles) == {
        rule["alert"] for rule in yaml.safe_load((EXAMPLES / "alerts.yml").read_text())["groups"][0]["rules"]
    }
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": series, "values": values} for series, values in inputs.items()],
            "promql_expr_test": [
                {
                    "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
                    "eval_time": time,
                    "exp_samples": samples,
                }
                for time, samples in (("9m", []), ("35m", [{"labels": f'{{alertname="{name}"}}', "value": 1}]))
            ],
        }
        for name, inputs in troubles.items()
    ]
    (tmp_path / "test.yml").write_text(yaml.dump({"rule_files": [str(EXAMPLES / "alerts.yml")], "tests": tests}))
    result = subprocess.run([prometheus[1], "test", "rules", tmp_path / "test.yml"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
