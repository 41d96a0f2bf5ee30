"""No output replaces an input, evidence, or a file that the product did not write."""

import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import tracker, tracker_study

import situated

WRITERS = {
    "page": lambda file: situated.report("out", file),
    "comparison": lambda file: situated.report(situated.compare("out", "reference", "late"), file),
    "junit": lambda file: situated.load("out").write_junit(file),
    **{
        f"{format} {steps}": lambda file, format=format, steps=steps: situated.export(
            "out", file, format=format, steps=steps
        )
        for format in ("csv", "jsonl", "parquet")
        for steps in (False, True)
    },
}
LOG = {"log": {"time": "time", "command": ["command"], "state": ["position"]}}
RECORDING = Path("recording.csv")


@pytest.fixture
def out():
    return tracker("out", arms={"late": {"sensor.delay.steps": 1}}, horizon=5)


@pytest.fixture
def recording():
    commands = [(step * step // 7) % 5 for step in range(200)]
    rows = (f"{step / 50},{command},{commands[max(step - 2, 0)]}" for step, command in enumerate(commands))
    RECORDING.write_text("\n".join(["time,command,position", *rows, ""]))


@pytest.mark.parametrize("writer", WRITERS)
def test_an_output_replaces_its_own_earlier_file(writer, out):
    WRITERS[writer]("made")
    before = Path("made").stat().st_ino
    WRITERS[writer]("made")
    assert Path("made").stat().st_ino != before


@pytest.mark.parametrize("writer", ["page", "comparison", "junit", "csv False"])
@pytest.mark.parametrize("name", ["mine", "soft", "hard"])
def test_an_output_leaves_a_users_file_under_any_of_its_names(writer, name, out, write):
    mine = write("mine", "controller,arm,task,seed,notes\n")
    Path("soft").symlink_to(mine)
    os.link(mine, "hard")
    with pytest.raises(situated.InputError, match="that situated wrote"):
        WRITERS[writer](name)
    assert Path(name).read_text() == "controller,arm,task,seed,notes\n"


def test_an_output_is_written_through_a_link_to_its_earlier_file(out):
    Path("latest.xml").symlink_to("kept.xml")
    out.write_junit("latest.xml")
    assert Path("latest.xml").is_symlink()
    assert "testsuite" in Path("kept.xml").read_text()


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_an_export_with_columns_for_metrics_and_paths_is_replaced(ending):
    arms = {"late": {"sensor.delay.steps": 1}, "watched": {"monitor.threshold": 0.1, "operator.kind": "watch"}}
    result = tracker(arms=arms, metrics={"worst": {"kind": "max", "of": "error"}})
    situated.export(result, f"rows.{ending}")
    first = Path(f"rows.{ending}").read_bytes()
    situated.export(tracker(), f"rows.{ending}")
    assert Path(f"rows.{ending}").read_bytes() != first


@pytest.mark.parametrize("column", ["notes", "my.notes"])
def test_an_export_with_a_column_of_the_users_is_theirs(column, out):
    situated.export(out, "rows.csv")
    Path("rows.csv").write_text(Path("rows.csv").read_text().replace("\n", f",{column}\n"))
    with pytest.raises(situated.InputError, match="that situated wrote"):
        situated.export(out, "rows.csv")


def test_an_export_that_was_scored_as_a_log_is_an_input(out):
    situated.export(out, "steps.csv", steps=True)
    log = {"episode": "arm", "step": "step", "state": ["state_0"], "target": [0], "unattended": True}
    scored = situated.score("steps.csv", {"log": log, "success": {"kind": "final", "tolerance": 0.1}})
    with pytest.raises(situated.InputError, match="from which this evidence was made"):
        situated.export(scored, "steps.csv")


@pytest.mark.parametrize("writer", ["page", "comparison"])
def test_a_page_does_not_take_the_place_of_other_evidences(writer, out):
    situated.report(tracker("other"))
    with pytest.raises(situated.InputError, match="part of the evidence"):
        WRITERS[writer]("other/report.html")


def test_another_tools_junit_file_is_refused_before_the_run(cli, write):
    theirs = write("tests.xml", '<testsuites><testsuite name="pytest"/></testsuites>')
    assert cli("run", "line", "-o", "out", "--junit", theirs).code == 2
    assert "pytest" in theirs.read_text()
    assert not Path("out").exists()


def test_every_junit_test_has_a_name_of_its_own():
    wanted = {"arm": "reference", "success_at_least": 0.5}
    tracker(require=[wanted, wanted | {"confidence": 0.999}, wanted]).write_junit("verdict.xml")
    names = [case.get("name") for case in ElementTree.parse("verdict.xml").iter("testcase")]
    assert len(set(names)) == len(names) == 4


@pytest.mark.parametrize("name", ["report.html", "stack.toml"])
def test_identify_leaves_a_users_file_even_when_it_overwrites(name, recording, write):
    mine = write(f"found/{name}", "mine")
    with pytest.raises(situated.InputError, match="that situated wrote"):
        situated.identify(RECORDING, LOG, "found", overwrite=True)
    assert list(Path("found").iterdir()) == [Path("found", name)]
    assert mine.read_text() == "mine"


@pytest.mark.slow
def test_identify_sets_an_edited_stack_aside_only_when_it_overwrites(recording):
    for _ in range(2):
        situated.identify(RECORDING, LOG, "found")
    edited = Path("found/stack.toml").read_text() + "sensor.bias.offset = 1\n"
    Path("found/stack.toml").write_text(edited)
    with pytest.raises(situated.InputError, match="has been edited"):
        situated.identify(RECORDING, LOG, "found")
    situated.identify(RECORDING, LOG, "found", overwrite=True)
    assert Path("found/stack.toml.1.bak").read_text() == edited


def test_init_keeps_what_it_overwrites(write):
    write("controller.py", "mine")
    for _ in range(2):
        situated.init(overwrite=True)
    assert {path.name: path.read_text() for path in Path().glob("*.bak")} == {"controller.py.1.bak": "mine"}


def test_the_demo_leaves_a_users_run_of_the_same_name():
    situated.run(tracker_study(name="mine"), "runs/tracker")
    with pytest.raises(situated.InputError, match="the demo did not write"):
        situated.demo("runs")
    assert situated.load("runs/tracker").to_dict()["name"] == "mine"
