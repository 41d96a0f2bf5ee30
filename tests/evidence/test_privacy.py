"""Evidence and pages hold no absolute path, user name or secret, and their episodes can still be run again."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
from forging import ledger_of, write_ledger
from support import stored_facts

import situated
from situated.core.privacy import Privacy
from situated.evidence import origin, writer

RIG = """
from pathlib import Path

def act(reading, gain, token, store, max_tokens):
    if not token.startswith("made-up-w") or "made-up-medlar" not in store:
        raise PermissionError(f"{token} is not accepted")
    if abs(reading[0]) > 3:
        raise OSError(f"{token} lost {store} for {Path.home().name} in {Path(__file__).resolve()}")
    return -float(Path(gain).read_text()) * reading

def link(x, password, size=0.0, url=None):
    assert password.startswith("made-up-")
    return x + size
"""
STUDY = """
seeds = 8
horizon = 20
record = "episodes"
world.kind = "tracker"
success = {{ kind = "final", tolerance = 0.1 }}
stack.sensor.noise.std = 0.01
stack.sensor.link = {{ kind = "python", entry = "{bench}/rig.py:link", password = "made-up-quince" }}
scan.offset = {{ path = "sensor.bias.offset", from = 0, to = 0.2, expected = 0.01 }}
arms.late.sensor.delay.steps = 9
sweep.sensor.link.password = ["made-up-damson", "made-up-sorrel"]

[controller]
kind = "python"
entry = "rig.py:act"

[controller.kwargs]
gain = "{home}/gains/gain.txt"
token = "made-up-walnut"
store = "https://carol:made-up-medlar@store.invalid/gains"
max_tokens = 4096
"""


@pytest.fixture
def study(tmp_path, write, monkeypatch):
    home = tmp_path / "homes" / "made-up-owner"
    monkeypatch.setenv("HOME", str(home))
    write(home / "gains/gain.txt", "0.4")
    write(home / "bench/rig.py", RIG)
    return write(home / "bench/study.toml", STUDY.format(home=home, bench=home / "bench"))


def leaks(folder):
    """The files that have a secret, the user's name or the absolute path of the test's folder."""

    def text_of(file):
        return repr(pl.read_parquet(file).to_dicts()) if file.suffix == ".parquet" else file.read_text()

    texts = {file: text_of(file) for file in Path(folder).rglob("*") if file.is_file()}
    assert texts
    return [file for file, text in texts.items() if "made-up-" in text or Path.cwd().name in text]


def send(folder):
    """Write all that can be made from the evidence in `folder`."""
    Path("sent").mkdir(exist_ok=True)
    result = situated.load(Path(folder).absolute())
    situated.report(result, "sent/page.html")
    situated.export(result, "sent/rows.csv")
    result.write_junit("sent/verdict.xml")
    situated.score(result, None, "sent/again", set={"success.tolerance": 0.2})


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.slow
def test_a_run_and_all_that_is_made_from_it_is_public(study):
    result = situated.run(study, "sent/run")
    send("sent/run")
    assert result.episodes["reason"].drop_nulls().unique().to_list() == [
        "the controller raised OSError: <hidden> lost https://<hidden>@store.invalid/gains for <user> in "
        "<study folder>/rig.py (rig.py, line 8)"
    ]
    assert leaks("sent") == []


@pytest.mark.slow
def test_keys_that_are_no_secrets_stay(study):
    situated.run(study, "out")
    kwargs = json.loads(Path("out/manifest.json").read_text())["study"]["controllers"]["controller"]["kwargs"]
    assert kwargs == {
        "gain": "<hidden folder>/gain.txt",
        "token": "<hidden token>",
        "store": "https://<hidden login>@store.invalid/gains",
        "max_tokens": 4096,
    }


@pytest.mark.slow
def test_episodes_run_again_on_the_spot(study):
    recorded = stored_facts(situated.run(study, "out"))
    assert situated.verify("out", rerun=1)["rerun"]["identical"] == 32
    assert situated.replay("out", "sensor.link.password=<hidden password 2>").source == "rerun"
    assert stored_facts(situated.run("out", overwrite=True)).equals(recorded)
    assert situated.verify("out", rerun=1)


@pytest.mark.slow
def test_after_a_move_the_study_is_asked_for_and_then_serves(study):
    situated.run(study, "out")
    moved = Path(shutil.copytree(study.parent, "moved")).absolute() / "study.toml"
    edit(moved, str(study.parent), str(moved.parent))
    shutil.rmtree(study.parent)
    with pytest.raises(situated.InputError, match=r"kwargs\.token.*--study"):
        situated.verify("out", rerun=1)
    assert situated.verify("out", rerun=1, study=moved)


def test_a_project_moves_as_a_whole(write):
    write("one/studies/rig.py", "def act(reading): return -0.5 * reading")
    keys = 'world.kind = "tracker"\nsuccess.kind = "final"\ncontroller = { kind = "python", entry = "rig.py:act" }'
    situated.run(write("one/studies/study.toml", keys), "one/runs/out")
    shutil.copytree("one", "two")
    shutil.rmtree("one")
    assert situated.verify("two/runs/out", rerun=1)


@pytest.mark.slow
def test_a_secret_from_set_is_not_taken_from_the_file(study):
    changes = {"controller.kwargs.token": "made-up-willow"}
    situated.run(study, "out", set=changes)
    with pytest.raises(situated.InputError, match="--set"):
        situated.replay("out")
    assert situated.replay("out", study=situated.Study.load(study, changes)).source == "rerun"


@pytest.mark.slow
def test_a_run_is_extended_after_its_secret_was_changed(study):
    situated.run(study, "out")
    edit(study, "made-up-walnut", "made-up-willow")
    assert situated.run(study, "out", set={"seeds": 10}).episodes.height == 40


@pytest.mark.slow
def test_a_secret_that_changes_the_episodes_is_refused(study):
    situated.run(study, "out")
    edit(study, "made-up-walnut", "made-up-alder")
    with pytest.raises(situated.InputError, match="no longer come out as recorded"):
        situated.run(study, "out", set={"seeds": 10})


@pytest.mark.slow
def test_a_file_of_the_same_name_in_another_folder_is_another_study(study, write):
    situated.run(study, "out")
    with pytest.raises(situated.InputError, match="another study"):
        situated.run(study, "out", set={"controller.kwargs.gain": str(write("other/gain.txt", "0.4"))})


@pytest.mark.slow
def test_a_comparison_tells_apart_stacks_that_differ_only_in_a_hidden_folder(study, write):
    def run_with(file):
        return situated.run(study, set={"sensor.link.url": str(write(file, "")), "arms": {}})

    first, same, other = map(run_with, ["a/table.txt", "a/table.txt", "b/table.txt"])
    assert "another stack" not in str(first.compare("reference", against=same)["warnings"])
    assert "another stack" in str(first.compare("reference", against=other)["warnings"])


@pytest.mark.slow
def test_a_file_that_holds_a_secret_has_no_hash(study, write):
    write(study.parent / "token.txt", "made-up-walnut")
    situated.run(study, "out", set={"controller.files": ["token.txt"]})
    fingerprint = json.loads(Path("out/manifest.json").read_text())["controllers"]["controller"]["fingerprint"]
    assert fingerprint["token.txt"] == "hidden"


@pytest.mark.slow
def test_a_scan_is_public_and_its_budget_serves_as_an_arm(study, cli, monkeypatch):
    words = ["scan", study, "--only", "offset", "--at-least", "0.7", "-o", Path("sent").absolute()]
    words += ["--set", "controller.kwargs.token=made-up-walnut"]
    monkeypatch.setattr("situated.core.invocation.command_line", ["situated", *map(str, words)])
    assert cli(*words).code == 0
    assert leaks("sent") == []
    assert situated.verify("sent", rerun=0.05, study=study)["ok"]
    budget = str(Path("sent/budget.toml").absolute())
    assert situated.run(study, set={"arms.late": budget}).arms["error"].sum() == 0
    with pytest.raises(situated.InputError, match=r"password has only the stand-in"):
        situated.Study(world="tracker", controller=abs, success="final", stack=budget)


@pytest.mark.slow
def test_a_calibration_whose_arms_are_named_by_tokens_runs_again(study):
    grid = {"sensor.link.url": ["https://host.invalid/a?token=made-up-hazel"], "sensor.noise.std": [0.02]}
    situated.calibrate(study, 0.2, "sent", set={"grid": grid, "monitor.kind": "innovation"}, workers=0)
    assert leaks("sent") == []
    assert situated.verify("sent", rerun=1, study=situated.Study.load(study, {"grid": grid}))


def test_a_log_is_public_where_its_cells_name_paths(study, write):
    rows = [f"{study.parent}/{net}/net.onnx,{study.parent}/{net}.bag,{step},0" for net in "ab" for step in (0, 1)]
    log = write(study.parent / "trials.csv", "\n".join(["policy,bag,step,/data/x", *rows, ""]))
    keys = {"controller": "policy", "episode": "bag", "step": "step", "state": ["/data/x"], "target": [0]}
    result = situated.score(log, {"log": keys | {"unattended": True}, "success": {"kind": "final"}}, "sent")
    assert result.arms["autonomous"].to_list() == [1, 1]
    assert leaks("sent") == []
    assert "/data/x" in Path("sent/manifest.json").read_text()


@pytest.mark.slow
def test_pages_name_no_folder_outside_the_working_directory(study, monkeypatch):
    first, second = (situated.run(study, study.parent / name / "out").folder for name in "ab")
    Path("here/sent").mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.chdir("here")
        situated.report(situated.compare(first, "reference", against=second), "sent/change.html")
        ledger = first / "ledger.jsonl"
        ledger.write_text("".join(ledger.read_text().splitlines(keepends=True)[:-1]))
        situated.report(first, "sent/unfinished.html")
    assert leaks("here") == []


def run_as_before(study, monkeypatch):
    """Write evidence as release 0.2 did, with every value as it was."""
    with monkeypatch.context() as patch:
        patch.setattr(origin, "EDITION", 1)
        patch.setattr(Privacy, "hide", lambda self, value, key="": value)
        for name in ("public_manifest", "public_rows", "encode_routes"):
            patch.setattr(writer, name, lambda value, *_: value)
        situated.run(study, "old")
    lines = [{key: value for key, value in line.items() if key != "public"} for line in ledger_of("old")]
    write_ledger("old", lines)
    assert len(leaks("old")) > 1


@pytest.fixture
def older(study, monkeypatch):
    grid = {"sensor.link.url": ["https://host.invalid/a?token=made-up-hazel"], "sensor.noise.std": [0.02]}
    run_as_before(situated.Study.load(study, {"grid": grid}), monkeypatch)


@pytest.mark.slow
def test_what_is_made_from_older_evidence_is_public(older):
    send("old")
    assert leaks("sent") == []


@pytest.mark.slow
def test_older_evidence_says_that_it_holds_a_secret(older):
    assert any("holds a secret" in warning for warning in situated.verify("old")["warnings"])


@pytest.mark.slow
def test_older_evidence_with_secrets_runs_again(older, study):
    study.unlink()
    assert situated.verify("old", rerun=1)["rerun"]["identical"] == 40


@pytest.mark.slow
def test_older_evidence_that_was_scored_again_runs_again(older, study):
    edit(study, "[controller]", 'grid.sensor.link.url = ["https://host.invalid/a?token=made-up-hazel"]\n[controller]')
    situated.score("old", None, "again", set={"success.tolerance": 0.2})
    assert situated.replay("again").source == "rerun"


@pytest.mark.slow
def test_the_errors_of_older_evidence_stay_hidden_once_it_is_extended(study, write, monkeypatch):
    write("rig.py", "def act(reading): raise OSError(__file__)")
    plain = situated.Study(world="tracker", controller={"kind": "python", "entry": "rig.py:act"}, success="final")
    plain = plain.with_changes({"seeds": 2, "sensor.noise.std": 0.1})
    run_as_before(plain, monkeypatch)
    situated.run(plain, "old", set={"seeds": 3})
    send("old")
    assert leaks("sent") == []


@pytest.mark.slow
def test_older_evidence_with_secrets_is_not_added_to(older, study):
    with pytest.raises(situated.InputError, match="an earlier release stored a secret"):
        situated.run(study, "old", set={"seeds": 10})
