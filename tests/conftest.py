import json
from textwrap import dedent
from typing import NamedTuple

import pytest

from situated.cli.main import app


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")
    # Only a power cut would show the difference, and a small run spends a tenth of its time waiting for the disk.
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))
        return path

    return write_file


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def cli(capfd):
    def call(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            app([str(argument) for argument in arguments], prog_name="situated")
        return Ran(ended.value.code, *capfd.readouterr())

    return call


@pytest.fixture
def dask(tmp_path_factory):
    from dask_cluster import Dask
    from support import kill_with_children

    running = Dask(tmp_path_factory.mktemp("dask"))
    yield running
    for process in running.processes:
        kill_with_children(process)
