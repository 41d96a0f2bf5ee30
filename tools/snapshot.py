"""Store what every command gives for some small studies. Usage: snapshot.py FOLDER [GROUP ...]

Take one snapshot before a change that users should not notice and one after, and compare them with `diff -r`.
The evidence is left in FOLDER.work. Without a group, all of them are taken.
"""

import html
import json
import os
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import situated
from situated.cli.main import app

ROOT = Path(__file__).absolute().parents[1]
STUDIES = ROOT / "tools" / "snapshot_studies"
MOST_ROWS = 3000
PASSING = r'\d{4}-\d\d-\d\d(T[\d:+]+)?|\b[0-9a-f]{64}\b|"(seconds|bytes)": [\d.e-]+|Expect about.*\n?.*on disk'
"""What differs from one run to the next."""


class Group(NamedTuple):
    making: dict[str, str]
    """Commands that write a folder, by its name under `out`."""
    asking: list[str]
    """Commands that only print."""


FEW = "--set seeds=60"
ARRIVE = "--set success.kind=arrive --set success.tolerance=0.3"
SETTLE = "--set success.kind=settle --set success.tolerance=0.3 --set success.steps=3"
SHORT_WALK = "--set seeds=3 --set horizon=150"
NOISY_SCAN = "scan noisy.toml --at-least 0.8 --only actuator-delay --only gain-low --controller"
GROUPS = {
    "runs": Group(
        {
            **{name: f"run {name}" for name in ("line", "tracker", "tracker-gains", "own.toml", "noisy.toml")},
            **{name: f"run {name} {FEW}" for name in ("tracker-arrive", "tracker-settle", "cartpole")},
            "any": "run own.toml --set success.when=any",
            "ruled": "run own.toml --set success.kind=python --set success.entry=own.py:rule",
            "early": "run noisy.toml --set stop_early=true",
            "stepless": f"run tracker-settle {FEW} --set record=episodes",
            "arrive-as-settle": f"score out/tracker-arrive {SETTLE}",
            "settle-as-arrive": f"score out/tracker-settle {ARRIVE}",
            "stepless-as-arrive": f"score out/stepless {ARRIVE}",
            "stepless-as-settle": f"score out/stepless {SETTLE}",
        },
        [
            "check own.toml",
            "show out/own.toml --failures",
            "compare out/line",
            "compare out/line canonical coordinated-mirror",
            "compare out/own.toml reference lossy --tolerance 0.1",
            "compare out/cartpole reference",
            "compare out/tracker-gains --versus low-gain --controller high-gain",
            "compare out/noisy.toml --controller brisk --versus gentle --margin 0.05 --fail-if worse",
            "compare out/own.toml late --against out/own.toml",
            "replay out/own.toml --arm pushed",
            "replay out/stepless --seed 3",
            "verify out/own.toml --rerun 1",
            "export out/own.toml --format csv",
            "run nothing",
            "init starter --overwrite",
        ],
    ),
    "worlds": Group(
        {
            **{name: f"run {name}" for name in ("plant.toml", "cruise.toml", "hopper.toml", "servo")},
            "envs": "run hopper.toml --set world.compiled=false",
            "cartpole-monitor": f"run cartpole-monitor {FEW}",
        },
        ["check hopper.toml", "check cruise.toml", "check plant.toml"],
    ),
    "experiments": Group(
        {
            "margin": f"margin tracker-settle {FEW} --vary sensor.delay.steps --from 0 --to 5 --at-least 0.8",
            "fine": "margin plant.toml --vary actuator.delay.ms --from 0 --to 600",
            "map": "margin plant.toml --vary sensor.delay.steps --from 0 --to 3"
            " --vary sensor.gain.factor --from 1 --to 3",
            "blame": "blame own.toml --arm lossy --at-least 0.3",
            "blame-metrics": "blame noisy.toml --arm rough --controller brisk --at-least 0.8",
            "calibrate": f"calibrate cartpole-monitor {FEW} --set horizon=120 --false-alarms 0.1",
        },
        [],
    ),
    "transfer": Group(
        {
            "many": "run cartpole-fleet --set sample.count=60 --set seeds=4 --set horizon=60",
            "probes": "run cartpole-fleet --set sample.count=3 --set seeds=12 --set horizon=60 --set record=steps",
            "transfer": "transfer cartpole-fleet --set sample.count=150 --set seeds=12 --set horizon=60"
            " --set transfer.probes=2",
        },
        ["show out/many --all", "predict out/transfer out/probes"],
    ),
    "scans": Group(
        {
            "cruise": "scan cruise.toml",
            "brisk": f"{NOISY_SCAN} brisk",
            "gentle": f"{NOISY_SCAN} gentle",
            "unfit": "scan bench.toml --only actuator-delay --set scan.actuator-delay.expected=400 --fail-if unfit",
            "gate": f"{NOISY_SCAN} gentle --against out/brisk",
        },
        ["compare out/brisk out/gentle --fail-if worse", "compare out/cruise out/cruise"],
    ),
    "logs": Group(
        {
            "log": "score trials.csv --study log.toml",
            "log-arrive": f"score trials.csv --study log.toml {ARRIVE}",
            "log-as-arrive": f"score out/log {ARRIVE}",
            "log-as-settle": f"score out/log {SETTLE}",
        },
        ["compare out/log new old", "inspect trials.csv", "inspect bench.csv", "inspect walk"],
    ),
    "identify": Group(
        {
            "bench-margin": "margin bench.toml --vary actuator.delay.ms --from 0 --to 300",
            "bench-scan": "scan bench.toml --only actuator-delay --only m-high",
            "channels": "identify walk --study walk.toml --against out/bench-scan",
            "fit": "identify bench.csv --study bench.toml --fit body.set.m --fit actuator.delay.ms"
            " --against out/bench-scan",
        },
        ["identify bench.csv --study bench.toml --against out/bench-margin"],
    ),
    "robots": Group(
        {
            "dog": f"run quadruped {SHORT_WALK} --set arms.loaded.body.set.payload=3",
            "dog-scan": f"scan quadruped {SHORT_WALK} --at-least 0.5 --only gyro-noise --only tilt-bias-low",
            "arm": "run arm.toml",
            "arm-scan": "scan arm.toml --at-least 0.5",
        },
        [
            "init dog --model dog/scene.xml --policy dog/policy.onnx --config dog/deploy.yaml --overwrite",
            "check dog/study.toml",
            "check arm.toml",
            "verify out/dog --rerun 1",
        ],
    ),
}


def write_inputs():
    """Put the studies, the logs and a copy of the bundled robot in the current folder."""
    shutil.copytree(STUDIES, ".", dirs_exist_ok=True)
    shutil.copytree(Path(situated.__file__).parent / "study" / "bundled" / "quadruped", "dog")
    runpy.run_path(str(ROOT / "examples" / "record_a_bag.py"))
    Path("trials.csv").write_text(trials())
    bench_log().write_csv("bench.csv")


def trials():
    """A log with a title, decimal commas, a gap and an intervention."""
    lines = ["Bench 3", "trial;arm;t;x;help;said"]
    for arm in ("old", "new"):
        for trial in range(6):
            for tick in range(6):
                position = 1 - tick / 5 if trial % 3 else 1.0
                cell = "" if (trial, tick) == (2, 5) else str(position).replace(".", ",")
                lines.append(f"{trial};{arm};0,{tick};{cell};{int(trial == tick == 4)};ok")
    return "\n".join(lines) + "\n"


def bench_log():
    """The plant of bench.toml with a mass of 1.3, whose commands come two steps late."""
    rng = np.random.default_rng(0)
    commands = rng.uniform(-1, 1, 30).repeat(20)
    kept = np.exp(-2 / 1.3 * 0.02)
    outputs = [0.0]
    for command in [0, 0, *commands[:-3]]:
        outputs.append(kept * outputs[-1] + (1 - kept) * command / 2)
    noise = rng.normal(0, 0.001, len(commands))
    return pl.DataFrame({"t": 0.02 * np.arange(len(commands)), "u": commands, "y": outputs + noise})


def printed_by(command):
    """A command's exit code, and its standard output and error."""
    saved_output = os.dup(1)
    saved_error = os.dup(2)
    with Path("printed").open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
        try:
            app(shlex.split(command), prog_name="situated")
        except SystemExit as ended:
            code = ended.code
        finally:
            os.dup2(saved_output, 1)
            os.dup2(saved_error, 2)
    return f"exit {code}\n" + re.sub(r"(?m)^\{.*\}$", indented, Path("printed").read_text())


def indented(match):
    return json.dumps(json.loads(match[0]), indent=1)


def markup(page):
    return html.unescape(re.sub(r"\s*(<[^>]*>)\s*", r"\n\1", page))


def stored_in(folder):
    """The name and the text of each thing that a command left in a folder."""
    for file in folder.glob("*.json"):
        yield file.name, json.dumps(json.loads(file.read_text()), indent=1, sort_keys=True)
    for file in folder.glob("*.toml"):
        yield file.name, file.read_text()
    for table in ("episodes", "steps"):
        if files := sorted((folder / table).glob("*")):
            rows = pl.concat(map(pl.read_parquet, files))
            rows = rows.select(sorted(rows.columns)).sort("controller", "arm", "task", "seed", maintain_order=True)
            yield table, f"{sorted(rows.schema.items())}\n{rows.head(MOST_ROWS).write_ndjson()}"
    for file in folder.glob("*.html"):
        page = re.sub(r"(?s)<script>.*?</script>", "", file.read_text())
        page = re.sub(r'(?<=id="data">)[^<]*', indented, page)
        yield file.name, markup(page)


def outputs_of(group):
    """The name and the text of each thing that a group's commands give."""
    for name, command in group.making.items():
        folder = Path("out", name)
        yield f"{name}.json", printed_by(f"{command} -o {folder} --json")
        yield f"{name}.text", printed_by(f"{command} -o {folder} --overwrite")
        yield f"{name}.verify", printed_by(f"verify {folder}")
        yield f"{name}.show", printed_by(f"show {folder}")
        for kind, text in stored_in(folder):
            yield f"{name}.{kind}", text
    for number, command in enumerate(group.asking):
        yield f"{number}-{command.split()[0]}", printed_by(command) + printed_by(f"{command} --json")
    for study in Path().glob("*/study.toml"):
        yield f"written-{study.parent.name}", study.read_text()
    if "own.toml" in group.making:
        result = situated.load("out/own.toml")
        for name, answer in {"result": result, "comparison": result.compare("reference", "late")}.items():
            yield f"notebook-{name}", f"{answer!r}\n" + markup(answer._repr_html_())


def take(target, name):
    """Store one group's outputs under `target`."""
    work = target.with_name(f"{target.name}.work") / name
    for folder in (work, target / name):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    os.chdir(work)
    write_inputs()
    for file, text in outputs_of(GROUPS[name]):
        text = text.replace(str(work), "*")
        (target / name / file).write_text(re.sub(PASSING, "*", text))


if __name__ == "__main__":
    snapshot = Path(sys.argv[1]).absolute()
    for group_name in sys.argv[2:] or GROUPS:
        take(snapshot, group_name)
