"""The worker's child processes. They fork from a clean one that has the library loaded, and no threads."""

import logging.config
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable
from multiprocessing.connection import wait
from multiprocessing.forkserver import ensure_running

import joblib

from meltemi import logs

# Within a container's CPU limit.
CORES: int = joblib.cpu_count()
LIBRARY = ("meltemi_models.backtest", "holidays.countries", "scipy.stats", "sklearn.ensemble", "sklearn.neural_network")
forkserver = multiprocessing.get_context("forkserver")


def warm_up(modules: Iterable[str]) -> None:
    """Load these and the library in the process that children fork from, ahead of the first job."""
    forkserver.set_forkserver_preload([*modules, *LIBRARY])
    ensure_running()


def start_as_child(log_level: str) -> None:
    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            wait([parent.sentinel])
            os._exit(1)

    # Ctrl-C reaches the whole group, and the worker says when its children end.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.config.dictConfig(logs.configuration(log_level))
    threading.Thread(target=end_with_parent, daemon=True).start()
