import hashlib
import json
import sys
from collections import deque

import numpy as np
import pytest
from support import tracker_study

import situated
from situated.core.fingerprint import object_hash

STUDY = """
    world.kind = "tracker"
    success = { kind = "final", tolerance = 0.1 }
    controller = { kind = "python", entry = "policy.py:act" }
"""
POLICY = """
    from helper import GAIN
    def act(reading):
        return -GAIN * reading
"""


def first_command(study):
    return situated.run(study).steps()["command"][0][0]


def test_two_studies_never_get_each_others_helper(write):
    path_before = list(sys.path)
    for folder, gain in (("a", 0.25), ("b", 0.75)):
        write(f"{folder}/policy.py", POLICY)
        write(f"{folder}/helper.py", f"GAIN = {gain}")
        assert first_command(write(f"{folder}/study.toml", STUDY)) == -gain
    assert sys.path == path_before
    assert "helper" not in sys.modules


def test_an_edit_of_the_same_length_is_seen_at_once(write):
    write("policy.py", POLICY)
    for gain in (0.25, 0.75):
        write("helper.py", f"GAIN = {gain}")
        assert first_command(write("study.toml", STUDY)) == -gain


def test_a_module_entry_with_relative_imports(write):
    write("robot/__init__.py", "")
    write("robot/gains.py", "GAIN = 0.5")
    write("robot/policy.py", POLICY.replace("helper", ".gains"))
    result = situated.run(write("study.toml", STUDY.replace("policy.py:", "robot.policy:")))
    manifest = json.loads((result.folder / "manifest.json").read_text())
    assert list(manifest["controllers"]["controller"]["fingerprint"]) == [
        "robot/__init__.py",
        "robot/gains.py",
        "robot/policy.py",
    ]


def test_the_fingerprint_covers_source_local_imports_and_files(write):
    paths = [write("helper.py", "import numpy\nGAIN = 0.5"), write("policy.py", POLICY), write("weights.txt", "1 2")]
    write("unused.py", "")
    result = situated.run(write("study.toml", STUDY), set={"controller.files": ["weights.txt"]})
    manifest = json.loads((result.folder / "manifest.json").read_text())
    expected = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in paths}
    assert manifest["controllers"]["controller"]["fingerprint"] == expected


def test_source_with_a_byte_order_mark_crlf_and_a_dataclass(tmp_path, write):
    source = "from __future__ import annotations\nimport dataclasses\n"
    source += "@dataclasses.dataclass\nclass act:\n    gain: float = 0.5\n"
    source += "    def __call__(self, reading):\n        return -self.gain * reading\n"
    (tmp_path / "policy.py").write_bytes(source.replace("\n", "\r\n").encode("utf-8-sig"))
    assert first_command(write("study.toml", STUDY)) == -0.5


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("def act(:", ["policy.py", "SyntaxError"]),
        ("import no_such_library", ["no_such_library", "policy.py, line 1"]),
        ("import sys; sys.exit(3)", ["SystemExit"]),
        ("def atc(reading): ...", ['Did you mean "atc"']),
        ("act = 3", ["cannot be called"]),
        ("class act: ...", ["__call__"]),
        ("def act(reading, gain): ...", ["gain"]),
    ],
)
def test_code_that_cannot_run_is_bad_input(write, source, words):
    write("policy.py", source)
    with pytest.raises(situated.InputError) as refusal:
        situated.run(write("study.toml", STUDY))
    assert all(word in str(refusal.value) for word in ["study.toml", *words])


def scaling(weights):
    return lambda reading: -weights[0] * reading


def test_a_live_function_is_fingerprinted_with_the_values_that_it_closes_over():
    assert object_hash(scaling(np.array([0.5]))) == object_hash(scaling(np.array([0.5])))
    situated.run(tracker_study(controller=scaling(np.array([0.5]))), "out")
    with pytest.raises(situated.InputError, match="another study"):
        situated.run(tracker_study(controller=scaling(np.array([0.5, 1.0]))), "out")


def test_a_notebook_function_is_fingerprinted_with_its_globals():
    cell = {"__name__": "__main__", "GAIN": 0.5}
    exec("def helper(x): return -GAIN * x\ndef act(x): return helper(x)", cell)
    before = object_hash(cell["act"])
    cell["GAIN"] = 0.6
    assert object_hash(cell["act"]) != before


@pytest.mark.slow
@pytest.mark.parametrize("policy", [POLICY, "def act(reading):\n    import helper\n    return -helper.GAIN * reading"])
def test_two_controllers_in_one_study_each_get_their_own_helper(write, policy):
    for folder, gain in (("v1", 0.25), ("v2", 0.75)):
        write(f"{folder}/policy.py", policy)
        write(f"{folder}/helper.py", f"GAIN = {gain}")
    controllers = {name: {"kind": "python", "entry": f"{name}/policy.py:act"} for name in ("v1", "v2")}
    steps = situated.run(tracker_study(controllers=controllers, record="episodes")).steps()
    assert steps.filter(step=0)["command"].to_list() == [[-0.25], [-0.75]]


def test_a_module_that_a_notebook_imported_earlier_is_loaded_anew_and_then_put_back(write, monkeypatch):
    stale = type(sys)("helper")
    stale.__file__, stale.GAIN = str(write("helper.py", "GAIN = 0.75")), 0.25
    monkeypatch.setitem(sys.modules, "helper", stale)
    write("policy.py", POLICY)
    assert first_command(write("study.toml", STUDY)) == -0.75
    assert sys.modules["helper"] is stale


def test_weights_read_on_import_count_in_the_fingerprint_without_being_listed(write):
    write("policy.py", "import numpy\nW = numpy.load('weights.npy')\ndef act(reading): return -W[0] * reading")
    np.save("weights.npy", [0.5, 1.0])
    situated.run(write("study.toml", STUDY), "out")
    np.save("weights.npy", [0.5, 2.0])
    with pytest.raises(situated.InputError, match="the controller's code or files"):
        situated.run("study.toml", "out")


def test_code_that_changes_directory_does_not_move_the_evidence(write, tmp_path):
    write("sub/policy.py", "import os\nos.chdir(os.path.dirname(__file__))\ndef act(reading): return 0")
    situated.run(write("sub/study.toml", STUDY), "out")
    assert situated.load("out").folder == tmp_path / "out"


def test_the_contents_of_a_deque_count_in_a_fingerprint():
    assert object_hash(deque([1])) != object_hash(deque([2]))
