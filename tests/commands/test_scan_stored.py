"""A stored scan of any release does not depend on the search that made it."""

import importlib
import shutil
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType

import grimp
import pytest
from known_scans import BIAS, GAIN, copy_scan, scan_once

import situated
from situated.search import ranges
from situated.search.standard import Effort

FROZEN = {
    "exact of 0.2": Path(__file__).parents[1] / "evidence" / "release-0.2" / "truncated-scan",
    "sampled of 0.2": Path(__file__).with_name("noisy-scan-0.2"),
}
"""Scans that release 0.2 stored, without their tests. Never regenerate them."""


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """It has an exact margin, a sampled one, a cause and a budget."""
    noise = BIAS | {"path": "sensor.noise.std", "expected": 2}
    return scan_once(tmp_path_factory, {"noise": noise, "gain": GAIN})


@pytest.fixture(scope="module")
def search_modules():
    """The names of the search's modules, and of all those that import one, even by way of others."""
    graph = grimp.build_graph("situated", cache_dir=None)
    return graph.find_descendants("situated.search") | graph.find_downstream_modules("situated.search", as_package=True)


def test_nothing_that_reads_a_scan_imports_its_search(search_modules):
    readers = {f"situated.commands.{name}" for name in ("stored", "scan.answer", "scan.claims", "scan.earlier.answer")}
    assert "situated.commands.scan.procedure" in search_modules
    assert readers & search_modules == set()


def disturbed(value, factor):
    """A copy in which every number has changed, down to those in the code of a function."""
    if type(value) in (int, float):
        changed = type(value)(value * factor)
        return changed + 1 if changed == value else changed
    if type(value) in (tuple, list, frozenset):
        return type(value)(disturbed(item, factor) for item in value)
    if type(value) is dict:
        return {key: disturbed(item, factor) for key, item in value.items()}
    if isinstance(value, Effort):
        return Effort(**disturbed(asdict(value), factor))
    if isinstance(value, CodeType):
        return value.replace(co_consts=disturbed(value.co_consts, factor))
    return value


def disturb_constants(owner, module, factor, patch):
    """Change every number of a module or of one of its classes, whether it has a name or stands bare in a function."""
    for name, value in list(vars(owner).items()):
        if isinstance(value, property):
            value = value.fget
        elif isinstance(value, cached_property):
            value = value.func
        if isinstance(value, FunctionType) and value.__module__ == module.__name__:
            for part in ("__code__", "__defaults__", "__kwdefaults__"):
                patch.setattr(value, part, disturbed(getattr(value, part), factor))
        elif isinstance(value, type) and value.__module__ == module.__name__:
            disturb_constants(value, module, factor, patch)
        elif type(value) in (int, float, tuple, list, frozenset, dict, Effort) and not name.startswith("__"):
            patch.setattr(owner, name, disturbed(value, factor))


def show(folder):
    return str(situated.load(folder))


def open_every_way(folder):
    assert situated.verify(folder)["problems"] == []
    result = situated.load(folder)
    return {
        "text": str(result),
        "comparison": str(result.compare(against=result)),
        "page": situated.report(result, "page.html").read_text(),
    }


@pytest.mark.parametrize(
    ("name", "read", "factor"),
    [
        *((name, show, 1 / 4) for name in ("present", *FROZEN)),
        *(pytest.param(name, open_every_way, 4, marks=pytest.mark.slow) for name in ("present", "sampled of 0.2")),
    ],
)
def test_a_stored_scan_opens_alike_whatever_the_constants_of_the_search(name, read, factor, stored, search_modules):
    shutil.copytree(FROZEN.get(name, stored["folder"]), "out")
    before = read("out")
    names = [name for name in search_modules if name.startswith(("situated.search.", "situated.commands.scan."))]
    modules = list(map(importlib.import_module, names))
    with pytest.MonkeyPatch.context() as patch:
        for module in modules:
            disturb_constants(module, module, factor, patch)
        assert ranges.MOST_MULTIPLE != 4
        assert read("out") == before


def test_a_stored_scan_shows_what_it_answered(stored, cli):
    shown = cli("show", stored["folder"], "--json").json["answer"]
    keys = ("verdict", "baseline", "service", "faults", "budget")
    assert [shown[key] for key in keys] == [stored[key] for key in keys]


@pytest.mark.slow
def test_the_episodes_of_a_stored_scan_run_again_alike(stored, cli):
    assert cli("verify", copy_scan(stored), "--rerun", 0.05).code == 0


def test_stack_files_that_were_changed_fail_verification(stored):
    names = ["budget.toml", "service.toml"]
    copy_scan(stored)
    for name in names:
        Path("out", name).write_text("[stack]")
    assert [problem.split()[0] for problem in situated.verify("out")["problems"]] == names
