import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest

STUDY = """
    seeds = 4
    horizon = 3
    world = { kind = "gymnasium", id = "CartPole-v1" }
    controller = { kind = "python", entry = "policy.py:act" }
    success.kind = "survive"
"""


def process(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "situated", *arguments], text=True, timeout=300, **options)


@pytest.mark.slow
def test_the_starter_runs_as_it_is_and_is_never_overwritten_unasked(cli):
    assert cli("init", "mine").code == 0
    ran = cli("run", "mine/study.toml", "--workers", "1", "--json")
    rates = {arm["arm"]: arm["success_rate"] for arm in ran.json["arms"]}
    assert (ran.code, ran.json["warnings"], rates["reference"], rates["sensor.delay.steps=6"]) == (0, [], 1, 0)
    assert cli("show", "runs/my-study", "--json").json == ran.json
    Path("mine/controller.py").write_text("mine")
    assert cli("init", "mine").code == 2
    assert Path("mine/controller.py").read_text() == "mine"


@pytest.mark.slow
def test_run_show_compare_replay_and_export_agree(cli):
    assert "coordinated-mirror" in cli("run", "line").out
    assert "already holds 108 episodes" in cli("run", "line").err
    assert cli("compare", "runs/line", "--json").json["classes"]["physical"][0] == ["canonical", "coordinated-mirror"]
    assert "task 0, seed 0, step 0" in cli("compare", "runs/line", "canonical", "coordinated-mirror").out
    rows = [json.loads(row) for row in cli("export", "runs/line", "--steps").out.splitlines()]
    replay = cli("replay", "runs/line", "--arm", "goal-mirror", "--task", "3", "--json").json
    assert replay["steps"] == [
        {key: row[key] for key in replay["steps"][0]} for row in rows if (row["arm"], row["task"]) == ("goal-mirror", 3)
    ]
    failures = cli("show", "runs/line", "--failures", "--arm", "goal-mirror", "--json").json
    assert failures["count"] == len(failures["failures"]) == 8
    assert "and 43 more" in cli("show", "runs/line", "--failures").out


def test_set_takes_toml_values_and_bare_words(cli):
    changes = ["seeds=[7, 8]", "monitor={threshold=0.02}", "operator.kind=none", "monitor.initial=1.0", "name=a/../b"]
    ran = cli("run", "tracker-settle", *(word for change in changes for word in ("--set", change)), "--json")
    assert ran.json["arms"][0]["aborted"] == 2
    assert Path(ran.json["folder"]) == Path("runs/a-..-b")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "absent.toml"], "absent.toml does not exist"),
        (["run", "line", "--set", "seeds"], "PATH=VALUE"),
        (["run", "line", "--set", "seeds=[1,"], "not a TOML value"),
        (["run", "line", "--set", "sensor.dealy=false", "--set", "seeds=1"], '"delay"'),
        (["run", "line", "--set", "arms.nobody.body.gain.factor=1"], "unknown arm"),
        (["run", "line", "--workers", "-1"], "workers = -1"),
        (["show", "."], "holds no evidence"),
        (["replay", "absent"], "does not exist"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(cli, arguments, words):
    ran = cli(*arguments, "--json")
    assert (ran.code, ran.err.count("\n")) == (2, 1)
    assert words in ran.err
    assert words in ran.json["error"]
    assert not Path("runs").exists()


@pytest.mark.slow
def test_errors_exit_with_4_damage_with_1_and_failures_with_0(cli, write):
    write("policy.py", "def act(reading):\n    assert reading[0] > 0, 'left of centre'\n    return 0")
    ran = cli("run", write("s.toml", STUDY), "-o", "out")
    assert (ran.code, cli("show", "out").code, cli("export", "out").code) == (4, 4, 0)
    assert "left of centre (policy.py, line 2)" in ran.err
    write("policy.py", "def act(reading): return 0")
    assert cli("run", "s.toml", "-o", "out").code == 2
    ran = cli("run", "s.toml", "-o", "out", "--overwrite", "--set", "horizon=99", "--json")
    assert (ran.code, ran.json["arms"][0]["failure"]) == (0, 4)
    next(Path("out/episodes").iterdir()).write_bytes(b"")
    assert cli("show", "out")[:2] == (1, "")


@pytest.mark.slow
def test_what_user_code_prints_stays_out_of_the_json(write):
    write("policy.py", "import os\nprint('loading')\ndef act(reading):\n    os.write(1, b'from C')\n    return 0")
    ran = process("run", write("s.toml", STUDY), "--json", capture_output=True)
    assert json.loads(ran.stdout)["arms"][0]["episodes"] == 4
    assert "loading" in ran.stderr
    assert "from C" in ran.stderr


@pytest.mark.slow
def test_a_long_run_shows_the_time_remaining_on_a_terminal(write):
    write("policy.py", "import time\ndef act(reading):\n    time.sleep(0.02)\n    return 0")
    screen, terminal = pty.openpty()
    arguments = ["run", write("s.toml", STUDY), "--set", "seeds=70", "--set", "lanes=5", "--json"]
    ran = process(*arguments, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.set_blocking(screen, False)
    drawn = os.read(screen, 2**16).decode()
    os.close(terminal)
    os.close(screen)
    assert "of 70 episodes" in drawn
    assert "remaining" in drawn
    assert json.loads(ran.stdout)["complete"]


@pytest.mark.slow
def test_help_waits_for_no_heavy_library_and_show_for_no_simulator(cli):
    cli("run", "line")
    for arguments, unwanted in (
        (["--help"], ["numpy", "polars", "pydantic"]),
        (["show", "runs/line"], ["numba", "gymnasium"]),
    ):
        ran = process(*arguments, capture_output=True, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
        assert ran.returncode == 0
        assert "typer" in imported
        assert not imported & set(unwanted)


@pytest.mark.slow
def test_replay_takes_a_moved_study_with_the_runs_changes(cli):
    changes = ["--set", "controller.gain=0.25", "--set", "record=episodes"]
    cli("run", "tracker", "-o", "out", *changes)
    assert cli("replay", "out", "--study", "tracker").code == cli("replay", "out", *changes).code == 2
    step = cli("replay", "out", "--study", "tracker", *changes, "--json").json["steps"][0]
    assert step["command"] == [-0.25 * step["observed"][0]]
