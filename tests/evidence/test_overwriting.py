"""A command holds its folder to its end. Overwriting removes all of the old answer, and nothing of the user's."""

import os
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path
from types import ModuleType

import pytest
from support import batched, stored_facts, tracker, tracker_study

import situated
from situated.evidence import clearing, folders, writer

NOISY = {"stack": {"sensor.noise.std": 0.02}, "horizon": 5}
FAULT = {"scan": {"offset": {"path": "sensor.bias.offset", "from": 0, "to": 0.2, "expected": 0.01}}}
WATCHED = {"stack": {"sensor.noise.std": 0.05, "monitor.kind": "innovation"}, "seeds": 39, "horizon": 8}
HOOKED = batched("hooked.py:act")


@pytest.fixture
def hooks(write, monkeypatch):
    """Functions that the controller `HOOKED` calls on every step."""
    module = ModuleType("hooks")
    module.functions = []
    monkeypatch.setitem(sys.modules, "hooks", module)
    write("hooked.py", "import hooks\ndef act(x):\n    for hook in hooks.functions: hook()\n    return -0.5 * x")
    return module.functions


def scan(folder="out", *, overwrite=False, at_least=0.8, **keys):
    study = tracker_study(**NOISY | FAULT | keys)
    return situated.scan(study, folder, only="offset", at_least=at_least, workers=0, overwrite=overwrite)


def names_in(folder):
    return {path.name for path in Path(folder).iterdir()}


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan") / "out"
    situated.report(scan(folder))
    return folder


@pytest.fixture
def scanned(original):
    shutil.copytree(original, "out")
    assert {"budget.toml", "service.toml", "report.html"} <= names_in("out")


@pytest.fixture
def scanned_earlier():
    """A scan of release 0.2, which kept side folders."""
    shutil.copytree(Path(__file__).parents[1] / "commands" / "noisy-scan-0.2", "out")
    assert {"budget", "budget.toml", "confirmation"} <= names_in("out")


def test_a_run_leaves_nothing_of_a_scan(scanned):
    situated.run(tracker_study(), "out", overwrite=True)
    assert names_in("out") == {"manifest.json", "ledger.jsonl", "episodes", "steps"}


@pytest.mark.slow
def test_a_run_leaves_nothing_of_an_earlier_scan_and_its_side_folders(scanned_earlier):
    situated.report("out/confirmation")
    situated.run(tracker_study(), "out", overwrite=True)
    assert names_in("out") == {"manifest.json", "ledger.jsonl", "episodes", "steps"}


def test_a_scored_folder_has_nothing_of_a_calibration():
    situated.calibrate(tracker_study(**WATCHED), 0.1, "out")
    assert {"fitting", "held-out", "monitor.toml"} <= names_in("out")
    situated.score(tracker(), None, "out", overwrite=True)
    assert names_in("out") == {"manifest.json", "ledger.jsonl", "episodes", "steps"}


@pytest.mark.slow
def test_a_users_files_outlast_an_overwrite_wherever_they_lie(scanned_earlier, write):
    names = ("report.html", "episodes/notes.txt", "steps/mine.parquet", "confirmation/notes.txt")
    mine = [write(f"out/{name}", "mine") for name in names]
    tracker("out/mine")
    scan(overwrite=True)
    assert [path.read_text() for path in mine] == ["mine"] * 4
    assert situated.verify("out/mine")


def test_an_edited_budget_is_the_users(scanned):
    edited = Path("out/budget.toml").read_text().replace("[stack]", "[stack]\nbody.gain.factor = 2")
    Path("out/budget.toml").write_text(edited)
    with pytest.raises(situated.InputError, match=r"budget\.toml"):
        scan(overwrite=True)
    situated.run(tracker_study(), "out", overwrite=True)
    assert Path("out/budget.toml").read_text() == edited


def test_a_budget_that_the_study_names_is_not_overwritten(scanned):
    before = snapshot("out")
    with pytest.raises(situated.InputError, match="read by this very command"):
        situated.run(tracker_study(stack="out/budget.toml"), "out", overwrite=True)
    assert snapshot("out") == before


@pytest.mark.slow
def test_a_scan_can_be_repeated_once_its_study_names_its_budget():
    first = scan()
    assert scan(arms={"budget": "out/budget.toml"})["budget"] == first["budget"]


@pytest.mark.slow
def test_a_side_folder_that_is_scored_again_is_not_overwritten(scanned_earlier):
    with pytest.raises(situated.InputError, match="read by this very command"):
        situated.score("out/confirmation", None, "out", overwrite=True)
    assert situated.verify("out")


def test_a_side_folder_is_no_place_for_another_run(scanned_earlier):
    with pytest.raises(situated.InputError, match="part of the evidence"):
        situated.run(tracker_study(), "out/confirmation", overwrite=True)


def test_a_users_run_is_not_taken_for_a_side_folder():
    tracker("out")
    tracker("out/commands")
    with pytest.raises(situated.InputError, match="holds other evidence"):
        scan(overwrite=True)


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_linked_copy_is_extended_and_overwritten_alone(link):
    first = tracker("first", seeds=3, **NOISY).folder
    before = snapshot(first)
    shutil.copytree(first, "second", copy_function=link)
    tracker("second", seeds=5, **NOISY)
    situated.run(tracker_study(), "second", overwrite=True)
    assert snapshot(first) == before


class Killed(BaseException):
    """Unlike Ctrl-C, nothing tidies up after it."""


@pytest.mark.parametrize("removed", [0, 1, 2, 4])
def test_an_overwrite_that_is_killed_shows_no_old_answer_and_is_finished_by_the_next(removed, scanned, monkeypatch):
    def remove_some(paths):
        clearing.remove_paths(paths[:removed])
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(writer, "remove_paths", remove_some)
        situated.run(tracker_study(), "out", overwrite=True)
    with pytest.raises(situated.InputError, match="holds no evidence"):
        situated.load("out")
    tracker("out")
    assert names_in("out") == {"manifest.json", "ledger.jsonl", "episodes", "steps"}


@pytest.mark.slow
def test_a_scan_resumes_after_an_interrupted_overwrite(scanned, hooks):
    def interrupt():
        if not Path("out/budget.toml").exists() and '"holds"' in Path("out/ledger.jsonl").read_text():
            raise KeyboardInterrupt

    hooks.append(interrupt)
    with pytest.raises(KeyboardInterrupt):
        scan(overwrite=True, controller=HOOKED)
    assert names_in("out") == {"manifest.json", "ledger.jsonl", "episodes"}
    hooks.clear()
    resumed, unbroken = (scan(folder, controller=HOOKED) for folder in ("out", "whole"))
    assert resumed["faults"] == unbroken["faults"]


@pytest.mark.slow
def test_a_second_writer_is_refused_at_every_moment_of_a_scan(hooks):
    tried, refused = set(), set()

    def intrude():
        moment = frozenset(names_in("out"))
        if moment not in tried:
            tried.add(moment)
            with pytest.raises(situated.InputError, match="another run is writing"):
                situated.run(tracker_study(), "out", overwrite=True)
            refused.add(moment)

    hooks.append(intrude)
    scan(controller=HOOKED)
    assert tried == refused
    assert frozenset() in refused
    assert any("episodes" in moment for moment in refused)


def test_without_locks_a_second_writer_stops_the_first(monkeypatch, hooks):
    def intrude():
        if Path("out/episodes").exists():
            hooks.clear()
            situated.run(tracker_study(**keys), "out", overwrite=True)

    keys = NOISY | {"seeds": 6, "lanes": 2}
    monkeypatch.setattr(folders, "lock_folder", nullcontext)
    hooks.append(intrude)
    with pytest.raises(situated.InputError, match="another run has written"):
        tracker("out", controller=HOOKED, **keys)
    assert stored_facts(situated.load("out")).equals(stored_facts(tracker(**keys)))
