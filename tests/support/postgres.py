"""A throwaway Postgres server, from the machine's own binaries."""

import os
import pwd
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from support.processes import free_port


def find_binaries():
    on_path = shutil.which("initdb")
    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return Path(on_path).resolve().parent if on_path else installed[-1].parent if installed else None


class Postgres:
    def __init__(self, *, durable=False):
        self.binaries, self.port, self.durable = find_binaries(), free_port(), durable
        self.folder = Path(tempfile.mkdtemp(prefix="meltemi-postgres-"))
        # Postgres refuses to run as root.
        self.user = pwd.getpwnam("nobody").pw_uid if os.geteuid() == 0 else None
        if self.user is not None:
            os.chown(self.folder, self.user, -1)

    def _run(self, program, *arguments):
        command = [self.binaries / program, "--pgdata", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def __enter__(self):
        self._run("initdb", "--username=meltemi", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = (
            f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c timezone=UTC -c fsync={'on' if self.durable else 'off'}"
        )
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    @property
    def pid(self):
        return int((self.folder / "data" / "postmaster.pid").read_text().split()[0])

    def url(self, database):
        return f"postgresql://meltemi@127.0.0.1:{self.port}/{database}"

    def new_database(self, folder=None):
        """With a folder, its tables are kept there."""
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            if folder:
                os.chown(folder, self.user or -1, -1)
                connection.execute(f"CREATE TABLESPACE {name} LOCATION '{folder}'")
            connection.execute(f"CREATE DATABASE {name} TABLESPACE {name if folder else 'DEFAULT'}")
        return self.url(name)
