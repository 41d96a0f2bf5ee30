"""A complete study from a robot's model and its exported policy."""

import tomllib
from pathlib import Path
from typing import NamedTuple

from situated.commands.init.robot_document import RobotSources, build_document
from situated.core.errors import InputError, prefix_errors
from situated.core.paths import format_path
from situated.engine.plan.plan import planning
from situated.exports.fitting import fit_export
from situated.exports.policy_file import read_policy
from situated.exports.readers import read_export
from situated.exports.robot_model import RobotModel
from situated.study.declaration import Declaration
from situated.worlds.mujoco.messages import quiet_mujoco


class RobotStudy(NamedTuple):
    """The text of a robot's `study.toml`."""

    text: str
    is_guess: bool
    """Whether its wiring is a guess, in which case it cannot run until that has been corrected."""


@quiet_mujoco()
def draft_robot_study(folder: Path, model: Path, policy: Path, config: Path | None) -> RobotStudy:
    """Draft the study that is to stand in `folder`, and try it as far as opening its world and its controller."""
    sources = _read_sources(model, policy, config)
    _try_opening(sources)
    is_guess = sources.export.is_guess
    document = build_document(sources, folder, mark_as_guess=is_guess)
    return RobotStudy(document.as_string(), is_guess)


def _read_sources(model_path: Path, policy_path: Path, config_path: Path | None) -> RobotSources:
    for path in (model_path, policy_path, config_path):
        if path and not path.is_file():
            raise InputError(f"there is no file {format_path(path)}. Check its path.")
    with prefix_errors(format_path(policy_path)):
        policy = read_policy(policy_path)
    robot = RobotModel(model_path)
    if robot.free_joint is None:
        raise InputError(
            f"{format_path(model_path)} has a fixed base, and init writes studies of robots that walk. For an arm, "
            "write the world and the wiring as the manual's page on robots shows."
        )
    export_path = config_path if config_path else policy_path
    with prefix_errors(format_path(export_path)):
        export = read_export(policy, config_path, robot)
    return RobotSources(
        model_path=model_path,
        policy_path=policy_path,
        policy=policy,
        export=export,
        fit=fit_export(export, robot),
    )


def _try_opening(sources: RobotSources) -> None:
    """Plan the study from the working directory, since its own folder may not exist yet."""
    here = Path.cwd()
    text = build_document(sources, here, mark_as_guess=False).as_string()
    with planning(Declaration(tomllib.loads(text), None, here)):
        pass
