"""`init`: a starter study, or one made from a robot's model and its exported policy."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path

from situated.core.errors import InputError, listing, needs_extra
from situated.core.paths import shown, user_path
from situated.core.writing import check_ordinary, drafting, unwritten
from situated.evidence.folders import check_outside
from situated.evidence.outputs import set_aside

_STARTER = Path(__file__).parents[2] / "study" / "starter"

log = logging.getLogger("situated")


def _holds(file: Path, text: str) -> bool:
    return file.exists() and file.read_text("utf-8", "replace") == text


def init(
    folder: str | Path = ".",
    *,
    overwrite: bool = False,
    plant: bool = False,
    model: str | Path | None = None,
    policy: str | Path | None = None,
    config: str | Path | None = None,
) -> list[Path]:
    """Write a study that runs as it is, with any file that it needs, and return their paths.

    `model` is a robot's MJCF, `policy` its exported policy, and `config` any YAML that came with that. With
    `overwrite`, a file that differs is first renamed to end in `.bak`, since it may hold the user's work.
    """
    if (model is None) != (policy is None) or (config and not model) or (plant and model):
        raise InputError("for a robot, give both --model and --policy, with any --config, and leave --plant out.")
    names = ["study.toml"] if plant or model else ["study.toml", "controller.py"]
    targets = [user_path(folder) / name for name in names]
    for target in targets:
        check_outside(target)
        check_ordinary(target)
    if (taken := [path for path in targets if path.exists()]) and not overwrite:
        raise InputError(
            f"there is already {listing(map(shown, taken))}. Name another folder, or replace with --overwrite."
        )
    is_guess = False
    if model and policy:
        with needs_extra("mujoco", "mujoco", "yaml"):
            from situated.commands.init.robot import robot_study
        config_path = user_path(config) if config else None
        text, is_guess = robot_study(targets[0].parent, user_path(model), user_path(policy), config_path)
        texts = [text]
    else:
        texts = [(_STARTER / name).read_text("utf-8") for name in (["plant.toml"] if plant else names)]
    try:
        targets[0].parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritten(f"to {folder}", error, "Name another folder") from None
    changed = {target: text for target, text in zip(targets, texts, strict=True) if not _holds(target, text)}
    with ExitStack() as drafts:  # neither takes its place until both are whole
        for target, text in changed.items():
            drafts.enter_context(drafting(target)).write_text(text, "utf-8")
        for target in filter(os.path.lexists, changed):
            log.info(f"The earlier {shown(target)} is kept as {shown(set_aside(target))}.")
    if is_guess:
        raise InputError(
            f"the policy has no wiring in it, and a size that fits is no proof. {shown(targets[0])} has a guess, and "
            "cannot run yet. Correct it from your training code, or name the export's YAML with --config."
        )
    return targets
