"""A real PostgreSQL on loopback. Import `postgres_url` for an empty database."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from testbed.machine import need


class Postgres:
    """A throwaway cluster. `control("restart")` and `control("stop")` inject faults."""

    def __init__(self, programs, folder):
        self._programs, self._data = programs, Path(folder, "data")
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
        if self._user:
            shutil.chown(folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self._port = spare.getsockname()[1]
        self.url = f"postgresql://postgres@127.0.0.1:{self._port}/postgres"
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-locale", "--no-sync")

    def control(self, action, *more):
        options = f"-h 127.0.0.1 -p {self._port} -k ''"
        self._run("pg_ctl", action, "--wait", "--log", self._data / "log", "-o", options, *more)

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata", self._data, *arguments]
        subprocess.run(command, user=self._user, cwd=self._data.parent, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def running_postgres():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    need(found and find_spec("psycopg"), "PostgreSQL and the postgres extra")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(found).parent, folder)
        server.control("start")
        try:
            yield server
        finally:
            server.control("stop")


@pytest.fixture
def postgres_url():
    with running_postgres() as server:
        yield server.url
