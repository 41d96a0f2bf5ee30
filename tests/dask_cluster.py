"""A real Dask scheduler and workers, each a process of its own on the loopback address."""

import json
import os
import subprocess
import sys
from pathlib import Path

from distributed import Client

import situated

SOURCE = Path(situated.__file__).parents[1]
"""The cluster can import the package under test, and none of the tests' own modules."""


class Dask:
    def __init__(self, folder):
        self._folder, self.processes = folder, []
        file = folder / "scheduler.json"
        self.start("scheduler", "--port", "0", "--scheduler-file", file, "--dashboard-address", "127.0.0.1:0")
        own = ("--scheduler-file", file, "--nthreads", "1", "--dashboard-address", "127.0.0.1:0")
        self.workers = [self.start("worker", *own, nanny) for nanny in ("--no-nanny", "--nanny")]
        with Client(scheduler_file=str(file), timeout=90, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
        self.address = json.loads(file.read_text())["address"]

    def start(self, role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
        environment = os.environ | {"ON_CLUSTER": "1", "PYTHONPATH": str(SOURCE)}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": (self._folder / f"{len(self.processes)}.log").open("w")}
        self.processes.append(subprocess.Popen([*command, *arguments], cwd=self._folder, env=environment, **quiet))
        return self.processes[-1]
