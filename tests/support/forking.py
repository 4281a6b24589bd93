"""Meltemi's processes, forked from one that has done the imports, which would otherwise take a third of the suite.

They are real processes all the same. A test of how a command starts passes `command=COMMAND` and gets a new Python.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

SHIFTED_CLOCK = Path(__file__).parent / "shifted_clock"
_context = multiprocessing.get_context("forkserver")


class Forked:
    """As much of `Popen` as tests use, for the leader of a new process group."""

    def __init__(self, arguments, environment, folder, streams):
        _start_forkserver()
        heard, told = _context.Pipe(duplex=False)
        self._process = _context.Process(target=_run, args=(arguments, environment, folder, streams, told))
        with heard, told:
            self._process.start()
            self.pid = heard.recv()

    def poll(self):
        return self._process.exitcode

    def wait(self, seconds=None):
        self._process.join(seconds)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("meltemi", seconds)
        return self.poll()


@cache
def _start_forkserver():
    _context.set_forkserver_preload([__name__, "support.preloaded"])
    # It preloads from the environment's path, and not from ours.
    with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1])):
        forkserver.ensure_running()


def _run(arguments, environment, folder, streams, told):
    assert "support.preloaded" in sys.modules, "the forkserver passes over a module that it cannot import"
    os.setsid()
    told.send(os.getpid())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for descriptor, path in enumerate(streams, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), descriptor)
    runpy.run_path(SHIFTED_CLOCK / "sitecustomize.py")
    if arguments[0] == "serve" and "--no-worker" not in arguments:
        arguments = [*arguments, "--no-worker"] if os.fork() else ["worker"]
    if arguments == ["worker"]:
        with patch("multiprocessing.util.spawnv_passfds", _fork_as_python):
            forkserver.ensure_running()
    sys.argv[1:] = arguments
    runpy.run_module("meltemi", run_name="__main__")


def _fork_as_python(_python, arguments, _descriptors):
    """In place of `python -c CODE`, by which a worker starts the process that its children fork from."""
    if pid := os.fork():
        return pid
    try:
        exec(arguments[-1], {})
    finally:
        os._exit(0)
