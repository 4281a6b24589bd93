import json
import re
import shlex
import signal
import stat
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
import sqlalchemy as sa
import yaml
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import meltemi.server  # noqa: F401 (it defines every table)
from meltemi.database import Database, database_url, metadata
from meltemi.deployment import MIGRATION_LOCK
from meltemi.problems import CannotStart
from meltemi.settings import Settings
from meltemi_models.synthetic import SITES, synthetic
from support.postgres import Postgres
from support.processes import COMMAND, Api, Installation, ok, refused, wait_for

ROOT = Path(__file__).parents[2]


def test_processes_that_start_at_once_migrate_to_the_tables_that_the_code_expects(installation):
    assert [process.wait(90) for process in [installation.start("migrate") for _ in range(3)]] == [0, 0, 0], (
        installation.log
    )
    with installation.engine().connect() as connection:
        ours = MigrationContext.configure(
            connection, opts={"include_name": lambda name, kind, _: kind != "table" or name in metadata.tables}
        )
        assert compare_metadata(ours, metadata) == []
        assert set(metadata.tables) <= set(sa.inspect(connection).get_table_names())


def test_a_process_that_waits_for_anothers_migration_keeps_no_transaction_open(tmp_path, postgres):
    """An index that is built concurrently would wait for it, and so for ever."""
    attempts = "SELECT query_start, state FROM pg_stat_activity WHERE datname = current_database() AND query = 'COMMIT'"
    with Installation(tmp_path, postgres.new_database()) as installation:
        with installation.engine().connect() as owner:
            owner.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
            waiting, ended = installation.start("migrate"), set()
            wait_for(lambda: ended.update(installation.query(attempts)) or len(ended) > 3, seconds=30)
            assert waiting.poll() is None
        assert waiting.wait(90) == 0


def test_a_database_from_a_newer_release_is_refused(installation):
    installation.run("migrate")
    installation.query("UPDATE alembic_version SET version_num = '9999'")
    result = installation.run("worker")
    assert (result.returncode, "newer release" in result.stderr, "Traceback" in result.stderr) == (1, True, False)


def test_another_secret_is_refused_until_it_is_rotated(sqlite_installation):
    run = sqlite_installation.run
    run("migrate")
    assert "--rotate-secret" in run("worker", MELTEMI_SECRET="another").stderr
    assert run("migrate", "--rotate-secret", MELTEMI_SECRET="another").returncode == 0
    assert "does not match" in run("migrate").stderr


def test_a_first_start_makes_private_secrets_and_a_stop_leaves_no_process(sqlite_installation):
    del sqlite_installation.environment["MELTEMI_ADMIN_KEY"]
    api, folder = sqlite_installation.serve(command=COMMAND), sqlite_installation.folder / "data"
    assert {stat.S_IMODE((folder / name).stat().st_mode) for name in ("admin.key", "secret", "meltemi.sqlite")} == {
        0o600
    }
    key = (folder / "admin.key").read_text()
    assert ok(Api(api.base_url.port, key=key).get("/assets"))["items"] == []
    wait_for(lambda: "the worker is running" in sqlite_installation.log)
    api.process.send_signal(signal.SIGTERM)
    assert api.process.wait(30) == 0
    assert sqlite_installation.query("SELECT seen_at FROM workers") == [(0,)]
    assert key not in sqlite_installation.log


@pytest.mark.usefixtures("postgres")
def test_a_database_that_is_down_is_a_503_and_the_service_recovers_by_itself(tmp_path):
    with Postgres() as server, Installation(tmp_path, server.new_database()) as installation:
        api = installation.serve()
        asset = api.new_asset(SITES["load"])
        api.push(asset, synthetic(SITES["load"], installation.now, 15))
        api.train(asset)
        server.stop()
        for response in (api.get("/ready"), api.day_ahead(asset), api.post(f"{asset}/readings", json=[])):
            assert (refused(response, 503), response.headers["Retry-After"]) == (
                "the database does not answer, or its disk is full: try again shortly",
                "5",
            )
        assert api.get("/health").status_code == 200
        server.start()
        ok(api.post(f"{asset}/readings", json={"time": "2026-01-01", "load": 1}))
        server.stop()
        server.start()
        ok(api.post(f"{asset}/readings", json={"time": "2026-01-01", "load": 2}))
        assert api.train(asset)[0]["version"] == 2


def test_the_compose_file_s_commands_make_a_working_service(tmp_path, postgres):
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    assert services["api"]["environment"] == services["worker"]["environment"]
    for service in (services["api"], services["worker"]):
        assert (service["env_file"], int(service["stop_grace_period"].removesuffix("s")) > 30) == (".env", True)
    assert all(
        re.fullmatch(r"\$\{\w+:\?.*\}", services["api"]["environment"][name])
        for name in ("PGPASSWORD", "MELTEMI_SECRET", "MELTEMI_ADMIN_KEY")
    )
    (tmp_path / "worker").mkdir()
    url = postgres.new_database()
    with (
        Installation(tmp_path, url, MELTEMI_SECRET="shared") as one,
        Installation(tmp_path / "worker", url, MELTEMI_SECRET="shared") as other,
    ):
        other.start(*services["worker"]["command"][1:], command=COMMAND)
        api = one.serve(*(word.replace("0.0.0.0", "127.0.0.1") for word in services["api"]["command"][1:]))
        check = json.loads(re.search(r"HEALTHCHECK[^\[]*(\[.*\])", (ROOT / "Dockerfile").read_text())[1])
        subprocess.run([sys.executable, "-c", check[2].replace("8000", str(api.base_url.port))], check=True)
        asset = api.new_asset(SITES["load"], retrain_every="P7D")
        api.push(asset, synthetic(SITES["load"], one.now, 20))
        wait_for(lambda: ok(api.day_ahead(asset))["status"] == "ok")


def test_the_wheel_serves_outside_the_checkout(sqlite_installation, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path], cwd=ROOT, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    # Without `site`, the checkout's editable install is not on the path.
    sqlite_installation.environment["PYTHONPATH"] = f"{tmp_path / 'site'}:{sysconfig.get_path('purelib')}"
    api = sqlite_installation.serve("serve", "--no-worker", command=[sys.executable, "-S", *COMMAND[1:]])
    assert ok(api.get(api.new_asset(SITES["wind"])))["kind"] == "wind"


def test_the_demo_prints_a_link_and_a_curl_line_that_work_and_has_scores_for_each_kind(sqlite_installation):
    del sqlite_installation.environment["MELTEMI_ADMIN_KEY"]
    sqlite_installation.environment["TMPDIR"] = str(sqlite_installation.folder)
    port = sqlite_installation.serve("demo", command=COMMAND).base_url.port
    _, _, header, url = shlex.split(wait_for(lambda: re.search("curl.*", sqlite_installation.log))[0])
    api = Api(port, key=header.split()[-1])
    assert ok(api.get(url))["status"] == "ok"
    assets, scores = (ok(api.get(path))["items"] for path in ("/assets", "/metrics"))
    assert sorted(asset["kind"] for asset in assets if "Synthetic" in asset["description"]) == [
        "aquifer",
        "inflow",
        "load",
        "portfolio",
        "solar",
        "wind",
    ]
    assert all(item["n"] > 0 and item["fallback_share"] == 0 for item in scores), scores
    link = re.search(r"http\S+token=\S+", sqlite_installation.log)[0]
    assert "demo-net-load" in Api(port, key=None).get(link, follow_redirects=True).text


def test_an_old_sqlite_is_refused_by_its_version(monkeypatch, tmp_path):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 31, 1))
    with pytest.raises(CannotStart, match=r"needs 3\.35"):
        Database(database_url(Settings(data_dir=tmp_path, database_url=None)))


def test_the_url_that_the_job_queue_gets_has_our_keepalives_and_a_direct_connection_prepares(postgres):
    url = database_url(Settings(database_url=f"{postgres.url('postgres')}?keepalives_interval=7"))
    with sa.create_engine(url.render_as_string(), poolclass=sa.NullPool).connect() as connection:
        session = connection.connection.driver_connection
        options = session.info.get_parameters()
        assert (options["keepalives_idle"], options["keepalives_interval"]) == ("10", "7")
        assert session.prepare_threshold is not None


def test_a_worker_runs_no_more_fits_at_once_than_it_may_use_cores():
    script = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    script += "from meltemi.schedule.worker import AT_ONCE; print(AT_ONCE['train'])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "1\n"
