"""`verify` on the answers of `margin`, `blame` and `calibrate`, and on all else that lies beside the episodes."""

import shutil
from pathlib import Path

import pytest
from forging import ledger_of, write_ledger
from support import tracker, tracker_study

import situated

NOISY = {"sensor.noise.std": 0.05, "monitor.kind": "residual"}
FAULTS = {"sensor.delay.steps": 1, "sensor.noise.std": 0.08, "body.gain.factor": 1.5}
QUESTIONS = {
    "margin": lambda folder: situated.margin(
        tracker_study(stack={"sensor.noise.std": 0.03}, seeds=80, horizon=20), {"sensor.delay.steps": (0, 4)}, folder
    ),
    "blame": lambda folder: situated.blame(tracker_study(arms={"all": FAULTS}, seeds=80, horizon=20), "all", folder),
    "calibrate": lambda folder: situated.calibrate(tracker_study(stack=NOISY, seeds=39, horizon=8), 0.1, folder),
}
RECOMPUTED = {
    "margin": [
        *("last_pass", "first_fail", "passing.0", "failing.0", "values.0.rate", "values.4.rate", "values.0.value"),
        *("confirmation.values.0.rate", "confirmation.seeds.start", "axes.0.scanned.4"),
    ],
    "blame": [
        *("loss", "rates.0", "rates.1", "changes.0.alone", "changes.1.shapley", "changes.2.share"),
        *("interactions.0.together", "interactions.2.interaction", "smallest_failing.0.rate"),
    ],
    "calibrate": [
        *("threshold", "monitor.threshold", "rank", "episodes", "expected_rate", "held_out.alarmed", "held_out.rate"),
        *("held_out.interval.1", "seeds.held_out.start", "curve.0.rate", "curve.1.autonomous_rate"),
    ],
}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("answers")
    for command, ask in QUESTIONS.items():
        ask(folder / command)
    return folder


@pytest.fixture
def stored(originals):
    return lambda command: shutil.copytree(originals / command, Path("out"))


def numbers(value, path=()):
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from numbers(part, (*path, key))
    elif isinstance(value, int | float):
        yield path


def add_one(table, path):
    *parents, last = path
    for key in parents:
        table = table[key]
    table[last] += 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "sides"), [("margin", ["confirmation"]), ("blame", []), ("calibrate", ["held-out"])]
)
def test_an_honest_answer_verifies_with_its_side_folders(command, sides, stored):
    write_ledger(stored(command), ledger_of("out"))
    found = situated.verify("out", rerun=0.1)
    assert (found["problems"], found["command"], found["side_folders"]) == ([], command, sides)


@pytest.mark.parametrize("command", QUESTIONS)
def test_no_number_in_the_ledger_can_be_changed_by_hand(command, stored, originals):
    stored(command)
    paths = list(numbers(ledger_of("out")))
    assert len(paths) > 40
    for path in paths:
        add_one(lines := ledger_of(originals / command), path)
        write_ledger("out", lines, reseal=False)
        assert not situated.verify("out"), path


@pytest.mark.parametrize(("command", "key"), [(command, key) for command, keys in RECOMPUTED.items() for key in keys])
@pytest.mark.slow
def test_a_changed_answer_is_caught_even_if_it_is_sealed_again(command, key, stored):
    lines = ledger_of(stored(command))
    add_one(lines[-1]["answer"], [int(part) if part.isdigit() else part for part in key.split(".")])
    write_ledger("out", lines)
    assert "does not follow from the episodes" in situated.verify("out")["problems"][0]


def test_a_failure_cannot_be_called_a_pass(stored):
    lines = ledger_of(stored("margin"))
    answer = lines[-1]["answer"]
    answer["values"][-1]["verdict"] = "pass"
    answer["passing"].append(answer["failing"].pop())
    answer["islands"] = [[4, 4]]
    write_ledger("out", lines)
    assert situated.verify("out")["problems"] == ["the stored answer does not follow from the episodes in its values."]


def test_a_margin_is_checked_by_its_exact_requirement_which_users_json_lacks(cli):
    """Two tasks in three succeed, which is less than the 66.66666667% of the requirement's sentence."""
    tasks = {"near": {"start": 0.1}, "nearer": {"start": 0.05}, "far": {"start": 9}}
    study = tracker_study(tasks=tasks, horizon=2)
    found = situated.margin(study, {"body.gain.factor": (1, 2)}, "out", step=1, at_least=2 / 3)
    assert found["values"][0]["rate"] == 2 / 3
    assert found["values"][0]["verdict"] == "pass"
    assert situated.verify("out")["problems"] == []
    assert ledger_of("out")[-1]["answer"]["criterion"] == {"success_at_least": 2 / 3, "assisted": False, "seeds": 1}
    assert "criterion" not in found
    assert "criterion" not in cli("show", "out", "--json").json["answer"]

    lines = ledger_of("out")
    del lines[-1]["answer"]["criterion"]  # as an earlier release stored it
    write_ledger("out", lines)
    assert situated.verify("out")["problems"] == []


def test_a_margin_that_has_its_requirement_only_in_words_still_verifies(stored):
    lines = ledger_of(stored("margin"))
    del lines[-1]["answer"]["criterion"]
    write_ledger("out", lines)
    assert situated.verify("out")["problems"] == []


def test_a_margins_requirement_cannot_be_reworded(stored):
    lines = ledger_of(stored("margin"))
    lines[-1]["answer"]["requirement"] = "autonomous success of at least 99%"
    write_ledger("out", lines)
    assert "does not follow from the episodes in its requirement" in situated.verify("out")["problems"][0]


def swap(side):
    shutil.rmtree(side)
    shutil.move(tracker("other", seeds=3).folder, side)


def damage(side):
    next((side / "episodes").iterdir()).write_bytes(b"")


@pytest.mark.parametrize("edit", [shutil.rmtree, swap, damage])
@pytest.mark.parametrize(("command", "side"), [("margin", "confirmation"), ("calibrate", "held-out")])
def test_a_side_folder_is_part_of_the_answer(command, side, edit, stored):
    edit(stored(command) / side)
    assert f"{side}/" in situated.verify("out")["problems"][0]


def test_a_changed_monitor_file_is_named(stored):
    path = stored("calibrate") / "monitor.toml"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert situated.verify("out")
    path.write_text(path.read_text().replace("threshold = ", "threshold = 1"))
    assert "monitor.toml is not the monitor" in situated.verify("out")["problems"][0]


@pytest.mark.slow
def test_a_changed_report_is_named_and_can_be_written_anew():
    situated.report(tracker("out", stack={"sensor.noise.std": 0.2}, seeds=30))
    page = Path("out/report.html")
    assert situated.verify("out")
    page.write_text(page.read_text().replace("30", "31", 1))
    assert "report.html is not the report" in situated.verify("out")["problems"][0]
    situated.report("out")
    assert situated.verify("out")


def test_an_answer_that_was_dropped_is_missed(stored):
    write_ledger(stored("blame"), ledger_of("out")[:-1])
    assert "`situated blame` began here" in situated.verify("out")["problems"][0]


def test_a_run_without_its_last_checks_is_partial_until_it_is_repeated():
    keys = {
        "require": [{"arm": "reference", "success_at_least": 0.5}],
        "stack": {"sensor.noise.std": 0.01},
        "seeds": 30,
    }
    tracker("out", **keys)
    write_ledger("out", ledger_of("out")[:-1])
    shown = situated.load("out").to_dict()
    assert (shown["complete"], shown["requirements"][0]["verdict"]) == (False, "inconclusive")
    assert "last checks were not made" in situated.verify("out")["problems"][0]
    assert tracker("out", **keys).to_dict()["requirements"][0]["verdict"] == "pass"


@pytest.mark.parametrize("command", QUESTIONS)
def test_a_run_does_not_take_over_an_answers_folder(command, stored):
    before = ledger_of(stored(command))
    with pytest.raises(situated.InputError, match="--overwrite"):
        tracker("out")
    assert ledger_of("out") == before
