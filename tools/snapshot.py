"""Store what every command gives for some small studies. Usage: snapshot.py FOLDER

Take one snapshot before a change that users should not notice and one after, and compare them with `diff -r`.
"""

import html
import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import polars as pl

import situated
from situated.cli.main import app

WORK = Path("/tmp/situated-snapshot")
FILES = {
    "own.py": """
import gymnasium, numpy as np
class Cart(gymnasium.Env):
    dt = 0.05
    observation_space, action_space = gymnasium.spaces.Box(-9, 9, (2,)), gymnasium.spaces.Box(-9, 9, (1,))
    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.number = self.np_random.uniform(-1, 1, 2), seed
        return self.state.astype("f"), {}
    def step(self, action):
        if self.number == 7: raise ValueError("<b>seven</b>")
        self.state = self.state + self.dt * np.array([self.state[1], action[0]])
        near = {"near": bool(abs(self.state[0]) < 0.1)} if self.number != 5 else {"far": 1}
        return self.state.astype("f"), -abs(self.state[0]), bool(abs(self.state[0]) > 2), False, near
def rule(steps): return steps.height > 20
""",
    "own.toml": """
seeds = 12
horizon = 60
twins = true
world = { kind = "gymnasium", entry = "own.py:Cart" }
controller = { kind = "linear", gains = [[9.0, 5.0]] }
success = { kind = "info", key = "near" }
stack.monitor = { kind = "residual", threshold = 0.3 }
arms.late.sensor.delay = { ms = 200, jitter = [0, 100] }
arms.slow.actuator.inference.steps = 2
arms.pushed.environment.push = { size = 0.5, start = { uniform = [5, 20] } }
arms.lossy = { sensor.dropout = { rate = 0.4, burst = 3 }, actuator.gain.factor = 0.4, sensor.noise.std = 0.2 }
require = [{ arm = "reference", success_at_least = 0.5 }, { arm = "late", success_at_least = 0.99 }]
""",
    "plant.toml": """
horizon = 80
world = { kind = "linear", a = [[0, 1], [0, 0]], b = [[0], [1]], c = [[1, 0]], continuous = true, dt = 0.1, start = [1, 0] }
controller = { kind = "pid", kp = 2.0, kd = 2.0 }
success = { kind = "settle", tolerance = 0.05, steps = 5 }
grid = { actuator.delay.ms = [0, 130, 420], sensor.gain.factor = [0.5, 1, 3] }
""",  # noqa: E501
    "hopper.toml": """
seeds = 3
horizon = 30
world = { kind = "gymnasium", id = "InvertedPendulum-v5" }
controller = { kind = "linear", gains = [[-0.3, -8.0, -0.5, -1.0]] }
success = { kind = "survive" }
arms.late.actuator.delay.ms = 50
arms.heavy.body.scale.mass = 2
arms.pushed.environment.push = { force = [40, 0, 0], start = 3, stop = 6 }
""",
    "trials.csv": "Bench 3\ntrial;arm;t;x;help;said\n"
    + "".join(
        f"{trial};{arm};0,{t};{'' if (trial, t) == (2, 5) else 1 - t / 5 * (trial % 3 > 0)};{int(trial == t == 4)};ok\n"
        for arm in ("old", "new")
        for trial in range(6)
        for t in range(6)
    ).replace(".", ","),
    "log.toml": """
log = { episode = "trial", arm = "arm", time = "t", state = "x", target = 0, intervened = "help", claimed = "said" }
success = { kind = "settle", tolerance = 0.25, steps = 2 }
""",
}
FEW = "--set seeds=60"
RULES = {
    "arrive": "--set success.kind=arrive --set success.tolerance=0.3",
    "settle": "--set success.kind=settle --set success.tolerance=0.3 --set success.steps=3",
}
MAKING = {
    **{name: f"run {name}" for name in ("line", "tracker", "tracker-gains", "own.toml", "plant.toml", "hopper.toml")},
    **{name: f"run {name} {FEW}" for name in ("tracker-arrive", "tracker-settle", "cartpole", "cartpole-monitor")},
    "envs": "run hopper.toml --set world.compiled=false",
    "any": "run own.toml --set success.when=any",
    "ruled": "run own.toml --set success.kind=python --set success.entry=own.py:rule",
    "stepless": f"run tracker-settle {FEW} --set record=episodes",
    "many": "run cartpole-fleet --set sample.count=60 --set seeds=4 --set horizon=60",
    "probes": "run cartpole-fleet --set sample.count=3 --set seeds=12 --set horizon=60 --set record=steps",
    "margin": f"margin tracker-settle {FEW} --vary sensor.delay.steps --from 0 --to 5 --at-least 0.8",
    "fine": "margin plant.toml --vary actuator.delay.ms --from 0 --to 600",
    "map": "margin plant.toml --vary sensor.delay.steps --from 0 --to 3 --vary sensor.gain.factor --from 1 --to 3",
    "blame": "blame own.toml --arm lossy --at-least 0.3",
    "calibrate": f"calibrate cartpole-monitor {FEW} --set horizon=120 --false-alarms 0.1",
    "transfer": "transfer cartpole-fleet --set sample.count=150 --set seeds=12 --set horizon=60"
    " --set transfer.probes=2",
    "log": "score trials.csv --study log.toml",
    "log-arrive": f"score trials.csv --study log.toml {RULES['arrive']}",
    **{
        f"{source}-as-{name}": f"score out/{source} {rule}"
        for source in ("tracker-arrive", "tracker-settle", "stepless", "log")
        for name, rule in RULES.items()
    },
}
ASKING = [
    *("check own.toml", "check hopper.toml", "show out/own.toml --failures", "show out/many --all", "compare out/line"),
    *("compare out/line canonical coordinated-mirror", "compare out/own.toml reference lossy --tolerance 0.1"),
    *(
        "compare out/cartpole reference",
        "compare out/log new old",
        "compare out/tracker-gains --versus low-gain --controller high-gain",
    ),
    *(
        "compare out/own.toml late --against out/own.toml",
        "replay out/own.toml --arm pushed",
        "replay out/stepless --seed 3",
    ),
    *("predict out/transfer out/probes", "verify out/own.toml --rerun 1", "run nothing", "init starter"),
]


def said(command):
    """Its exit code, standard output and standard error."""
    saved = os.dup(1), os.dup(2)
    with Path("said").open("w") as file:
        os.dup2(file.fileno(), 1), os.dup2(file.fileno(), 2)
        try:
            app(shlex.split(command), prog_name="situated")
        except SystemExit as ended:
            code = ended.code
        finally:
            os.dup2(saved[0], 1), os.dup2(saved[1], 2)
    return f"exit {code}\n" + re.sub(r"(?m)^\{.*\}$", indented, Path("said").read_text())


def indented(match):
    return json.dumps(json.loads(match[0]), indent=1)


def stored(folder):
    manifest = json.loads((folder / "manifest.json").read_text())
    yield "manifest", json.dumps(manifest, indent=1, sort_keys=True)
    for table in ("episodes", "steps"):
        if files := sorted((folder / table).glob("*")):
            rows = pl.concat(map(pl.read_parquet, files))
            rows = rows.select(sorted(rows.columns)).sort("controller", "arm", "task", "seed", maintain_order=True)
            yield table, f"{sorted(rows.schema.items())}\n{rows.head(3000).write_ndjson()}"
    page = re.sub(r"(?s)<script>.*?</script>", "", (folder / "report.html").read_text())
    page = re.sub(r'(?<=id="data">)[^<]*', indented, page)
    yield "page", markup(page)


def markup(page):
    return html.unescape(re.sub(r"\s*(<[^>]*>)\s*", r"\n\1", page))


def outputs():
    for name, command in MAKING.items():
        yield f"{name}.json", said(f"{command} -o out/{name} --json")
        yield f"{name}.text", said(f"{command} -o out/{name} --overwrite")
        yield f"{name}.verify", said(f"verify out/{name}")
        yield from ((f"{name}.{kind}", text) for kind, text in stored(Path("out", name)))
    for number, command in enumerate(ASKING):
        yield f"{number}-{command.split()[0]}", said(command) + said(f"{command} --json")
    result = situated.load("out/own.toml")
    for name, answer in {"result": result, "comparison": result.compare("reference", "late")}.items():
        yield f"notebook-{name}", f"{answer!r}\n" + markup(answer._repr_html_())
    yield "export", said("export out/own.toml --format csv")


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    target.mkdir(exist_ok=True)
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir()
    os.chdir(WORK)
    for name, text in FILES.items():
        Path(name).write_text(text)
    passing = r'\d{4}-\d\d-\d\d(T[\d:+]+)?|\b[0-9a-f]{64}\b|"(seconds|bytes)": [\d.e-]+|Expect about.*\n?.*on disk'
    for name, text in outputs():
        (target / name).write_text(re.sub(passing, "*", text))
