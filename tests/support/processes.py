"""Real Meltemi processes, each test with a clock that it can move."""

import os
import signal
import socket
import ssl
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import sqlalchemy as sa

from support.forking import SHIFTED_CLOCK, Forked

ADMIN_KEY = "admin-key-for-tests"
COMMAND = [sys.executable, "-m", "meltemi"]
# Each client would otherwise load every root certificate.
_NO_ROOTS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(check, seconds=90):
    """The first true result of `check`."""
    started = time.monotonic()
    while not (result := check()):
        waited = time.monotonic() - started
        assert waited < seconds, "waited in vain"
        # Ever more seldom, since asking takes the time of the process that is waited for.
        time.sleep(min(0.03 + waited / 8, 0.3))
    return result


class Installation:
    """The settings that some processes share. Leaving it ends them."""

    forks = False
    """Whether Meltemi's processes are forked by default. Benchmarks measure those that users get."""

    def __init__(self, folder, database_url=None, **settings):
        self.folder, self.processes = Path(folder), []
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("MELTEMI_")}
        self.environment |= {
            "MELTEMI_DATA_DIR": str(self.folder / "data"),
            "MELTEMI_ADMIN_KEY": ADMIN_KEY,
            "MELTEMI_DATABASE_URL": database_url or "",
        } | settings
        self.shift = 0.0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            kill(process)

    def set_clock(self, moment):
        """It runs on from there. Call it once before any process starts."""
        self.shift = moment - time.time()
        draft = self.folder / "clock.new"
        draft.write_text(str(self.shift))
        draft.replace(self.folder / "clock")
        self.environment |= {"CLOCK_SHIFT_FILE": str(self.folder / "clock"), "PYTHONPATH": str(SHIFTED_CLOCK)}

    @property
    def now(self):
        return int(time.time() + self.shift)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def engine(self):
        url = self.environment["MELTEMI_DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:")
        return sa.create_engine(url or f"sqlite:///{self.folder}/data/meltemi.sqlite", poolclass=sa.NullPool)

    def query(self, statement):
        with self.engine().begin() as connection:
            result = connection.exec_driver_sql(statement)
            return [tuple(row) for row in result] if result.returns_rows else None

    def run(self, *arguments, command=None, **settings):
        streams = [self.folder / f"{name}-{uuid.uuid4().hex}" for name in ("out", "err")]
        status = self._launch(arguments, command, self.environment | settings, streams).wait(200)
        return subprocess.CompletedProcess(arguments, status, *(each.read_text() for each in streams))

    def start(self, *arguments, command=None):
        return self._launch(arguments, command, self.environment, [self.folder / "log"] * 2)

    def _launch(self, arguments, command, environment, streams):
        arguments = list(map(str, arguments))
        with streams[0].open("a") as stdout, streams[1].open("a") as stderr:
            if self.forks and not command:
                process = Forked(arguments, environment, self.folder, streams)
            else:
                place = {"env": environment, "cwd": self.folder, "start_new_session": True}
                process = subprocess.Popen([*(command or COMMAND), *arguments], stdout=stdout, stderr=stderr, **place)
        self.processes.append(process)
        return process

    def serve(self, *arguments, command=None):
        port = free_port()
        process = self.start(*(arguments or ["serve"]), "--port", port, command=command)
        api = Api(port, process)

        def is_ready():
            assert process.poll() is None, self.log
            with suppress(httpx.TransportError):
                return api.get("/ready").is_success

        wait_for(is_ready)
        return api


def kill(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def ok(response):
    assert response.is_success, response.text
    return response.json() if response.content else None


def refused(response, status):
    """The detail of a problem."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()["detail"]


class Api(httpx.Client):
    def __init__(self, port, process=None, key=ADMIN_KEY):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False, verify=_NO_ROOTS
        )
        self.process = process

    def with_key(self, **request):
        return Api(self.base_url.port, key=ok(self.post("/keys", json=request))["key"])

    def new_asset(self, site, **settings):
        """Its path. Unless the settings say otherwise, the worker leaves it alone."""
        path = f"/assets/a{uuid.uuid4().hex[:10]}"
        ok(
            self.put(
                path,
                json=site.model_dump(exclude_defaults=True)
                | {"retrain_every": None, "forecast_every": None}
                | settings,
            )
        )
        return path

    def push(self, path, history):
        texts, runs = history.site.clock.texts, history.runs
        if len(runs.times):
            self._push_csv(
                f"{path}/weather-forecasts", {"issued_at": texts(runs.issued), "time": texts(runs.times)} | runs.columns
            )
        for name, series in history.readings.items():
            self._push_csv(f"{path}/readings", {"time": texts(series.times), name: series.values})

    def _push_csv(self, route, columns):
        lines = [",".join(map(str, row)) for row in (columns, *zip(*columns.values(), strict=True))]
        ok(self.post(route, content="\n".join(lines), headers={"Content-Type": "text/csv"}))

    def finished(self, response):
        path = f"/jobs/{ok(response)['id']}"
        return wait_for(lambda: (job := ok(self.get(path)))["finished_at"] and job)

    def train(self, path, **request):
        job = self.finished(self.post(f"{path}/train", json=request))
        assert job["status"] == "succeeded", job["error"]
        return job["result"]["versions"]

    def day_ahead(self, path, **query):
        return self.get("/forecast/day-ahead", params={"asset": name_of(path), **query})


def name_of(path):
    return path.removeprefix("/assets/")
