"""The `situated` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import os
import sys
from itertools import chain
from json import dumps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option
from typer.core import TyperGroup

import situated
from situated.cli import logs, output, questions, runs, stored
from situated.cli.options import Json, Overwrite
from situated.cli.output import command, present, print_line, say
from situated.core import invocation
from situated.core.errors import BAD_INPUT
from situated.core.paths import format_path
from situated.core.writing import write_error
from situated.reporting.streams import stdout_reserved


class _ByJob(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for job, functions in _JOBS.items():
            with formatter.section(job):
                names = (function.__name__ for function in functions)
                formatter.write_dl([(name.ljust(9), self.commands[name].get_short_help_str(66)) for name in names])


app = typer.Typer(
    cls=_ByJob,
    help="Find what breaks a controller: hold it fixed, change what is around it, and score what was recorded.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        with command():
            print_line(f"situated {version('situated')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    pass


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where to write them.")] = Path(),
    plant: Annotated[bool, Option("--plant", help="A transfer function under a PID, in place of Gymnasium.")] = False,
    model: Annotated[Path | None, Option(metavar="FILE", help="A robot's MJCF, with its floor if it has one.")] = None,
    policy: Annotated[Path | None, Option(metavar="FILE", help="That robot's policy, as .onnx or .pt.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="The YAML that was exported with the policy.")] = None,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a study that runs as it is: a starter, or your robot's."""
    with command(json=json):
        import shlex

        written = situated.init(folder, overwrite=overwrite, plant=plant, model=model, policy=policy, config=config)
        study, *others = map(format_path, written)
        if json:
            print_line(dumps({"study": study, "controller": next(iter(others), None)}))
        else:
            steps = (f"\n    situated {name} {shlex.quote(study)}" for name in (["check", "run"] if model else ["run"]))
            advice = "Its comments say what was assumed. " if model else ""
            print_line(f"Wrote {' and '.join([study, *others])}. {advice}Next:\n{''.join(steps)}")


def demo(
    folder: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Holds a folder per study.")] = Path(
        "runs/demo"
    ),
    json: Json = False,
) -> None:
    """Reproduce the two published experiments, and more."""
    with command(json=json):
        from situated.commands.demo import demonstrate

        present(demonstrate(folder), json=json)


_JOBS: dict[str, list[Any]] = {
    "Get started": [demo, init, runs.check],
    "Find what breaks a controller": [questions.scan, runs.run, questions.margin, questions.blame],
    "Measure a real robot from its log": [logs.inspect, runs.score, logs.identify],
    "Gate a change, or check a result": [questions.compare, stored.verify],
    "Judge a monitor": [questions.calibrate],
    "Predict success on a new robot": [questions.transfer, questions.predict],
    "Look at a result": [runs.show, stored.report, stored.replay, stored.export],
}
for function in chain.from_iterable(_JOBS.values()):
    app.command()(function)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    # Imports and large studies make many objects that last, and looking through them again is a fifth of a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    output.owns_process, invocation.command_line = True, ["situated", *sys.argv[1:]]
    try:
        app(prog_name="situated")
    except OSError as error:  # from the help, which is printed outside any command
        with stdout_reserved(for_good=True):
            say("error: ", str(write_error("the help", error)), "fail")
        os._exit(BAD_INPUT)  # or Python would try to write it once more
