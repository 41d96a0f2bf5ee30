"""The commands that get a new user started."""

from json import dumps
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import situated
from situated.cli.options import Json, Overwrite
from situated.cli.output import command, present, print_line
from situated.core.paths import format_path

_DEMO_FOLDER = Path("runs/demo")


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
        written = situated.init(folder, overwrite=overwrite, plant=plant, model=model, policy=policy, config=config)
        study, *others = map(format_path, written)
        if json:
            controller = others[0] if others else None
            print_line(dumps({"study": study, "controller": controller}))
        else:
            print_line(_describe_next_steps(study, others, is_robot=model is not None))


def _describe_next_steps(study: str, others: list[str], *, is_robot: bool) -> str:
    """Say that `init` wrote the study and the other files, and which commands to type next."""
    import shlex

    advice = ""
    next_commands = ["run"]
    if is_robot:
        advice = "Its comments say what was assumed. "
        next_commands = ["check", "run"]
    files = " and ".join([study, *others])
    steps = "\n".join(f"    situated {name} {shlex.quote(study)}" for name in next_commands)
    return f"Wrote {files}. {advice}Next:\n\n{steps}"


def demo(
    folder: Annotated[Path, Option("-o", "--output", metavar="DIR", help="Holds a folder per study.")] = _DEMO_FOLDER,
    json: Json = False,
) -> None:
    """Reproduce the two published experiments, and more."""
    with command(json=json):
        from situated.commands.demo import demonstrate

        present(demonstrate(folder), json=json)
