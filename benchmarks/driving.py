"""What the speed benchmarks share: a bare HTTP client, a durable service, and CPU time."""

import http.client
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from meltemi.measurements.readings.packing import MIN_PACKED, ROWS_KEPT
from meltemi.measurements.readings.tables import BY_SERIES

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.postgres import Postgres
from support.processes import ADMIN_KEY, Api, Installation, wait_for


class Caller:
    """A bare client on one connection, since a richer one would take longer than the server."""

    def __init__(self, api: Api, key: str = ADMIN_KEY) -> None:
        self.connection, self.key = http.client.HTTPConnection("127.0.0.1", api.base_url.port), key

    def __call__(self, method: str, path: str, body: str | None = None, **headers: str) -> bytes:
        given = {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}
        given |= {name.replace("_", "-").title(): value for name, value in headers.items()}
        try:
            self.connection.request(method, path, body and body.encode(), given)
            response = self.connection.getresponse()
        except (BrokenPipeError, http.client.RemoteDisconnected):
            # The server closes a connection that has been idle.
            self.connection.close()
            self.connection.request(method, path, body and body.encode(), given)
            response = self.connection.getresponse()
        content = response.read()
        assert response.status < 400, content
        return content


@contextmanager
def installed(*, on_postgres: bool) -> Iterator[tuple[Installation, Postgres | None]]:
    """With default settings, so commits are durable and every request is logged."""
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True)) if on_postgres else None
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        yield stack.enter_context(Installation(folder, postgres and postgres.new_database())), postgres


def cpu_seconds(roots: Iterable[int]) -> float:
    """Of some processes and all their descendants, those that have ended too. It needs Linux."""
    total = 0.0
    for root in map(psutil.Process, roots):
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess, OSError):
                # The id that clock_getcpuclockid(3) gives. psutil counts only in hundredths of a second.
                total += time.clock_gettime(~process.pid << 3 | 2) + sum(process.cpu_times()[2:4])
    return total


def servers_of(installation: Installation, postgres: Postgres | None) -> list[int]:
    running = [process for process in installation.processes if process.poll() is None]
    return [process.pid for process in (*running, *([postgres] if postgres else []))]


def cpu_ms(servers: list[int], work: Callable[[int], object], repeats: int) -> float:
    """The mean CPU time that the servers take for some work, which a busy machine changes little."""
    before = cpu_seconds(servers)
    for n in range(repeats):
        work(n)
    return 1000 * (cpu_seconds(servers) - before) / repeats


def wait_until_packed(installation: Installation) -> None:
    unpacked = (
        f"SELECT 1 FROM readings WHERE series_key = series.key ORDER BY time LIMIT 1 OFFSET {ROWS_KEPT + MIN_PACKED}"
    )
    wait_for(lambda: time.sleep(0.5) or not installation.query(f"SELECT 1 FROM series WHERE ({unpacked}) = 1"), 600)


def stored_readings(installation: Installation) -> np.ndarray:
    """Their bytes, with indexes and caches, once the database has been compacted; and their number."""
    engine, names = installation.engine(), ", ".join(f"'{table.name}'" for table in BY_SERIES)
    if engine.dialect.name == "sqlite":
        compact, size = (
            "VACUUM",
            f"SELECT sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) WHERE tbl_name IN ({names})",
        )
    else:
        compact, size = "VACUUM FULL", f"SELECT sum(pg_total_relation_size(name)) FROM unnest(ARRAY[{names}]) name"
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(compact)
    return np.array(installation.query(f"SELECT ({size}), count(*) FROM readable_readings")[0], float)


def median_ms(work: Callable[[int], object], repeats: int) -> float:
    times = []
    for n in range(repeats):
        started = time.perf_counter()
        work(n)
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))
