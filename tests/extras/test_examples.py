"""Every command and snippet of the manual runs, in its page's order, and prints what the page says."""

import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path
from textwrap import dedent

import gymnasium
import numpy as np
import pytest
from policy_server import actions, server
from robots import ANYWHERE, ARM
from support import cartpole, kill_with_children

import situated

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
QUADRUPED = "src/situated/study/bundled/quadruped"
DEMO = ROOT / "runs/demo/scan"
RUN_BY_CI_ITSELF = ("make ", ". .venv/")
TAKES_MINUTES = "runs/retune/"
"""Commands that name this folder are not run. The tuning has a small test of its own."""
SMALLER = {
    "transfer cartpole-fleet": "--set sample.count=100 --set transfer={probes=1}",
    "scan dog": "--only sensor-delay --at-least 0.5 --set horizon=172",
    "scan study.toml": "--only sensor-delay --at-least 0.5 --set horizon=100",
    "scan quadruped --only actuator-delay": "--at-least 0.5 --set horizon=150",
    "scan cruise": "--only gain-high",
}
CARTPOLE = {"world": "CartPole-v1", "controller": lambda reading: 0}
TRACKER = {"world": "tracker", "controller": {"kind": "proportional", "gain": 0.5}}


def blocks(page):
    """Each block's language, the file that it is to be saved as, and its text."""
    found = re.findall(r'```(\w+)(?: title="(.*?)")?\n(.*?)```', page.read_text(), re.DOTALL)
    return [(language, file, dedent(text)) for language, file, text in found]


def fragments(page):
    return [text for language, file, text in blocks(page) if language == "toml" and not file]


def shell(line, cli, cleanup):
    if TAKES_MINUTES in line:
        return ""
    if line.startswith("situated scan quadruped -o runs/demo") and (DEMO / "ledger.jsonl").exists():
        return cli("show", DEMO).out  # CI has just run it
    words = shlex.split(" ".join([line, *(more for key, more in SMALLER.items() if key in line)]), comments=True)
    if words[0] == "situated":
        ran = cli(*words[1:])
        assert ran.code == int(line.partition("# exits with")[2] or 0), (line, ran.err)
        return ran.out
    program = shutil.which(words[0], path=Path(sys.executable).parent) or words[0]
    if words[-1] == "&":
        cleanup.callback(kill_with_children, subprocess.Popen([program, *words[1:-1]]))
    else:
        return subprocess.run([program, *words[1:]], check=True, stdout=subprocess.PIPE, text=True).stdout
    return ""


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_a_pages_examples_run(page, cli):
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(ROOT / QUADRUPED, QUADRUPED)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    names, printed = {"__name__": "__main__"}, None
    with ExitStack() as cleanup:
        for language, file, text in blocks(page):
            if file:
                with Path(file).open("a") as stream:
                    stream.write(text)
            elif language == "python":
                exec(text, names)
            elif language == "sh":
                lines = text.replace("8786", port).strip().splitlines()
                printed = "".join(shell(line, cli, cleanup) for line in lines if not line.startswith(RUN_BY_CI_ITSELF))
            elif language == "text" and printed is not None:
                assert " ".join(text.split()) in " ".join(printed.split())
            else:
                assert language in ("text", "toml")


class Arm(gymnasium.Env):
    observation_space = gymnasium.spaces.Dict(
        pixels=gymnasium.spaces.Box(0, 255, (8, 8, 3), np.uint8), agent_pos=gymnasium.spaces.Box(-1, 1, (2,))
    )
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        return {"pixels": np.zeros((8, 8, 3), np.uint8), "agent_pos": np.zeros(2, np.float32)}, 0.0, False, False, {}


def around_own_stage(keys, cleanup):
    code = (text for language, _, text in blocks(ROOT / "docs/reference/python.md") if language == "python")
    Path("stages.py").write_text("\n".join(text for text in code if "check_stage" not in text))
    return CARTPOLE | {"stack": keys}


def around_openpi(keys, cleanup):
    url = cleanup.enter_context(server(lambda question, connection: actions(np.zeros((10, 1)))))
    return {"world": Arm, "controller": keys["controller"] | {"url": url}}


def around_arm(keys, cleanup):
    import torch

    Path("arm.xml").write_text(ARM)
    torch.jit.script(torch.nn.Linear(12, 2)).save("policy.pt")
    return keys


AROUND = {
    "arm.xml": around_arm,
    "[scan]": lambda keys, _: TRACKER | keys,
    "[sample]": lambda keys, _: TRACKER | keys,
    "{ normal =": lambda keys, _: TRACKER | keys,
    '"torso"': lambda keys, _: {"world": "Hopper-v5", "controller": lambda reading: [0, 0, 0], "stack": keys},
    "stages.py": around_own_stage,
    '"openpi"': around_openpi,
}


@pytest.mark.parametrize("text", [text for page in PAGES for text in fragments(page)], ids=lambda text: text[:32])
def test_a_fragment_of_a_study_runs_in_a_whole_one(text):
    (around,) = (around for sign, around in AROUND.items() if sign in text)
    with ExitStack() as cleanup:
        keys = around(tomllib.loads(text), cleanup)
        success = "survive" if keys["world"] in ("CartPole-v1", "Hopper-v5") else ANYWHERE
        if keys["world"] is Arm:  # which has no target of its own
            success = ANYWHERE | {"channels": [0], "target": [0]}
        study = situated.Study(**keys, success=success, seeds=2, horizon=120)
        assert set(situated.run(study).episodes["outcome"]) <= {"autonomous", "failure"}


def test_the_examples_of_own_code_balance_a_pole():
    names = {"__name__": "__main__"}
    exec(
        "\n".join(text for language, _, text in blocks(ROOT / "docs/reference/python.md") if language == "python"),
        names,
    )
    assert cartpole(controller=names["Smoothed"], horizon=50).arms["autonomous"].item() == 3


def test_the_tuning_example_writes_a_policy_that_walks_differently_in_the_same_study(write, monkeypatch):
    service = write("service.toml", "stack.environment.set.slope = { uniform = [0, 5] }")
    policy = Path("tuned/policy.onnx").resolve()
    monkeypatch.setattr("sys.argv", ["retune", str(service), str(policy), "--generations=1", "--pairs=1", "--seeds=1"])
    runpy.run_path(str(ROOT / "examples/retune_quadruped.py"), run_name="__main__")

    study = situated.Study.load("quadruped", set={"arms": {}, "seeds": 1, "horizon": "2 s"})
    before = situated.run(study).episodes["metrics.miss"].item()
    after = situated.run(study, set={"controller.path": str(policy)}).episodes["metrics.miss"].item()
    assert abs(after - before) > 1e-3
