"""Commands that run the service."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from meltemi.deployment import Deployment

commands = typer.Typer()
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=1, max=65535)]


@commands.command()
def serve(
    host: Host = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, typer.Option(min=1, help="How many API processes.")] = 1,
    worker: Annotated[bool, typer.Option(help="Also run a worker, in a process of its own.")] = True,
) -> None:
    """Migrate, then run the API and a worker."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from meltemi.deployment import Deployment
    from meltemi.settings import Settings

    _check_free(host, port)
    # In a child, so that the API does not carry the migration tools for life.
    with ProcessPoolExecutor(1, get_context("fork")) as child:
        child.submit(_prepare).result()
    deployment = Deployment(Settings())
    if deployment.admin_key and not deployment.settings.admin_key:
        print(f"The admin key is in {deployment.settings.file('admin.key')}", flush=True)
    print(f"The console is at {_address(host, port)}", flush=True)
    _run(deployment, host, port, workers=workers, with_worker=worker)


@commands.command()
def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run a service with synthetic assets, trained and scored. Nothing is kept when it ends."""
    _check_free(host, port)
    with tempfile.TemporaryDirectory(prefix="meltemi-demo-") as folder:
        # A demo must never write to a real database.
        os.environ.pop("MELTEMI_DATABASE_URL", None)
        os.environ["MELTEMI_DATA_DIR"] = folder
        os.environ.setdefault("MELTEMI_LOG_LEVEL", "WARNING")
        from meltemi.demo.seeding import seed, welcome
        from meltemi.deployment import open_deployment

        deployment = open_deployment()
        print("Making synthetic assets, training them, and playing through their recent gates...", flush=True)
        seed(deployment)
        _run(deployment, host, port, workers=1, with_worker=True, greeting=welcome(_address(host, port), deployment))


@commands.command("worker")
def run_worker(parent: Annotated[int | None, typer.Option(hidden=True)] = None) -> None:
    """Run a worker, which trains, forecasts and calls webhooks."""
    from meltemi.deployment import open_deployment
    from meltemi.schedule.worker import work

    work(open_deployment(), parent=parent)


@commands.command()
def migrate(
    rotate_secret: Annotated[
        bool, typer.Option("--rotate-secret", help="Adopt a new secret. Models are fitted again.")
    ] = False,
) -> None:
    """Bring the database's schema up to date."""
    from meltemi.deployment import open_deployment

    open_deployment(rotate_secret=rotate_secret)
    print("The database is up to date.")


def _prepare() -> None:
    from meltemi.deployment import open_deployment

    open_deployment().database.close()


def _address(host: str, port: int) -> str:
    return f"http://{'127.0.0.1' if host == '0.0.0.0' else f'[{host}]' if ':' in host else host}:{port}"


def _check_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise OSError(
            f"cannot listen on {host}:{port} ({os.strerror(error.errno or 0)}); choose another with --port"
        ) from None


def _run(
    deployment: "Deployment", host: str, port: int, *, workers: int, with_worker: bool, greeting: str = ""
) -> None:
    import uvicorn

    from meltemi import logs

    # Uvicorn raises the signal again once it has stopped; leaving by an exception lets the clean-up run.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    deployment.database.close()
    with ExitStack() as stack:
        if with_worker:
            stack.enter_context(_worker_beside())
        if workers > 1:
            # In memory where it can be: the counts are mapped files, and a full disk would end the processes.
            place = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
            counts = stack.enter_context(tempfile.TemporaryDirectory(prefix="meltemi-counts-", dir=place))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = counts
        if greeting:
            threading.Thread(target=_greet, args=(host, port, greeting), daemon=True).start()
        uvicorn.run(
            "meltemi.server:create_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            access_log=False,
            timeout_graceful_shutdown=30,
            log_config=logs.configuration(deployment.settings.log_level),
        )


def _greet(host: str, port: int, greeting: str) -> None:
    while True:
        try:
            socket.create_connection((host, port), timeout=1).close()
        except OSError:
            time.sleep(0.1)
        else:
            return print(greeting, flush=True)


@contextmanager
def _worker_beside() -> Iterator[None]:
    """A worker that is started again if it dies."""
    command = [sys.executable, "-P", "-m", "meltemi", "worker", "--parent", str(os.getpid())]
    stopping, processes = threading.Event(), [subprocess.Popen(command)]

    def keep_alive() -> None:
        while not stopping.wait(2):
            if processes[0].poll() is not None:
                processes[0] = subprocess.Popen(command)

    watcher = threading.Thread(target=keep_alive, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stopping.set()
        watcher.join()
        processes[0].terminate()
        processes[0].wait()
