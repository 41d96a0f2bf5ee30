"""Users' code and the machine cannot break what a command prints, or how it exits. Each runs in a real process."""

import json
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import tracker

import situated

STUDY = """
    seeds = 4
    horizon = 3
    world.kind = "tracker"
    success.kind = "final"
    controller = { kind = "python", entry = "own.py:act" }
    stack.sensor.noise.std = 0.1
    arms.idle.actuator.limit.max = 99
"""


@pytest.fixture
def run(write):
    def with_code(code, *arguments, **options):
        write("study.toml", STUDY)
        write("own.py", code)
        command = [sys.executable, "-m", "situated", "run", "study.toml", "-o", "out", "--no-report", "--json"]
        return subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=120, **options)

    return with_code


@pytest.mark.parametrize("workers", ["1", "2"])
@pytest.mark.slow
def test_nothing_that_code_prints_or_sets_up_reaches_the_json_or_hides_a_warning(run, workers):
    code = """
        import atexit, ctypes, logging, logging.config, os, sys
        logging.config.dictConfig({"version": 1, "disable_existing_loggers": True})
        logging.disable(logging.CRITICAL)
        atexit.register(print, "at exit")

        def act(x):
            ctypes.CDLL(None).printf(b"from C")
            os.write(1, b"to the descriptor")
            print("from Python", file=sys.__stdout__)
            return -x / 2
    """
    ran = run(code, "--workers", workers)
    assert (ran.returncode, len(json.loads(ran.stdout)["arms"])) == (0, 2)
    assert "warning: What is changed on idle had no effect" in ran.stderr
    assert "from Python" in ran.stderr


@pytest.mark.parametrize(
    "error",
    [SystemExit(0), GeneratorExit(), BaseException("plain"), BaseExceptionGroup("group", [SystemExit()])],
    ids=repr,
)
def test_an_exception_of_any_class_costs_only_its_episodes(error):
    def act(x):
        if abs(x[0]) > 1.2:
            raise error
        return -x / 2

    keys = {"stack": {"sensor.noise.std": 0.3}, "seeds": 20, "horizon": 3}
    raised = tracker(controller=act, **keys).episodes
    steps = tracker(controller=lambda x: -x / 2, **keys).steps()
    expected = set(steps.filter(steps["observed"].list.first().abs() > 1.2)["seed"])
    assert 0 < len(expected) < 20
    assert set(raised.filter(outcome="error")["seed"]) == expected


@pytest.mark.parametrize("handling", ["raise", "pass", "raise ValueError"])
@pytest.mark.slow
def test_ctrl_c_stops_a_run_even_if_the_code_catches_it(run, handling):
    code = f"""
        import signal

        def act(x):
            try:
                signal.raise_signal(signal.SIGINT)
            except BaseException:
                {handling}
            return -x / 2
    """
    ran = run(code, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert (ran.returncode, "Traceback" in ran.stderr) == (130, False)


@pytest.mark.slow
def test_a_disk_that_takes_no_more_gives_a_message_and_the_run_can_go_on(run):
    def limited():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000))

    code = "def act(x):\n    return -x / 2"
    ran = run(code, preexec_fn=limited)
    assert (ran.returncode, "Traceback" in ran.stderr) == (2, False)
    assert "cannot" in json.loads(ran.stdout)["error"]
    assert run(code).returncode == 0
    assert situated.verify("out")


@pytest.mark.parametrize("options", [[], ["--json"], ["--all"], ["--failures"], ["--controller", "good"]])
def test_no_display_option_changes_the_exit_code(cli, options):
    controllers = {name: {"kind": "proportional", "gain": gain} for name, gain in (("good", 0.5), ("bad", 0))}
    tracker("out", controllers=controllers, require=[{"arm": "reference", "success_at_least": 0.5}])
    assert cli("show", "out", *options).code == 1


def test_a_logs_evidence_replays_and_is_not_run_into(cli, write):
    write("log.csv", "step,error\n0,1\n1,0.25\n2,0.0625")
    write("log.toml", '[success]\nkind = "final"\n[log]\nunattended = true\nstep = "step"\nerror = "error"')
    assert cli("score", "log.csv", "--study", "log.toml", "-o", "out").code == 0
    assert [step["error"] for step in cli("replay", "out", "--json").json["steps"]] == [0.25, 0.0625]
    assert "0.0625" in cli("replay", "out").out
    before = Path("out/ledger.jsonl").read_bytes()
    ran = cli("run", "line", "-o", "out")
    assert (ran.code, "--overwrite" in ran.err, Path("out/ledger.jsonl").read_bytes()) == (2, True, before)
