"""`--set` with the name of a file, for the stack or for an arm."""

from pathlib import Path

import pytest
from support import tracker_study

import situated
from situated.study.model import declaration_of

LATE = "[stack]\nsensor.delay.steps = 2\n"


@pytest.fixture
def late():
    Path("late.toml").write_text(LATE)
    return "late.toml"


def test_a_file_takes_the_place_of_the_stack(late):
    study = tracker_study(stack={"sensor.noise.std": 0.1}).with_changes({"stack": late})
    assert declaration_of(study).arms[0].parts == {"sensor.delay": {"steps": 2}}


def test_a_later_change_goes_on_top_of_an_arms_file(late):
    study = tracker_study().with_changes({"arms.x": late, "arms.x.sensor.delay.steps": 3})
    assert declaration_of(study).arms[1].parts == {"sensor.delay": {"steps": 3}}


def test_the_file_of_a_study_elsewhere_is_found_in_the_working_directory(late):
    study = situated.Study.load("tracker-settle", {"arms.x": late})
    (arm,) = [arm for arm in declaration_of(study).arms if arm.name == "x"]
    assert arm.changes == {"sensor.delay.steps": 2}


def test_a_secret_that_the_file_hides_is_taken_from_the_study():
    stage = {"kind": "python", "entry": "code.py:pass_on", "api_key": "sk-9f8e7d6c5b4a3928"}
    Path("code.py").write_text("def pass_on(x, batch, api_key):\n    return x\n")
    hidden = 'stack.sensor.mine = { kind = "python", entry = "code.py:pass_on", api_key = "<hidden api_key>" }'
    Path("sent.toml").write_text(hidden)
    study = tracker_study(stack={"sensor.mine": stage}).with_changes({"stack": "sent.toml"})
    assert declaration_of(study).arms[0].parts == {"sensor.mine": stage}


@pytest.mark.slow
@pytest.mark.parametrize("path", ["stack", "arms.x"])
def test_the_file_is_an_input_that_no_overwrite_removes(path):
    situated.scan(tracker_study(horizon=10), "out", only=["gain-high"])
    study = tracker_study(horizon=10).with_changes({path: "out/service.toml"})
    with pytest.raises(situated.InputError, match="is read by this very command"):
        situated.run(study, "out", set={"seeds": 2}, overwrite=True)


def test_a_scans_folder_is_refused_with_the_file_to_name():
    with pytest.raises(situated.InputError, match=r"such as a scan's service\.toml"):
        tracker_study().with_changes({"stack": "runs/scan"})
