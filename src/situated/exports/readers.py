"""The training frameworks whose exports can be read, and the choice among them.

To add a framework, write a module that defines a `READER`, and add that to one of the two lists here.
"""

from pathlib import Path

from situated.core.errors import InputError, format_list
from situated.core.text import truncate
from situated.exports import isaac_lab, mjlab, unitree_deploy, unitree_rl_gym
from situated.exports.export import ConfigReader, Export, MetadataReader
from situated.exports.guess import guess_export
from situated.exports.policy_file import PolicyFile
from situated.exports.robot_model import RobotModel
from situated.exports.yaml_config import load_yaml

CONFIG_READERS: list[ConfigReader] = [
    unitree_deploy.READER,
    unitree_rl_gym.READER,
    isaac_lab.READER,
]
METADATA_READERS: list[MetadataReader] = [
    mjlab.READER,
]


def read_export(policy: PolicyFile, config: Path | None, robot: RobotModel) -> Export:
    """Read how a policy is wired: from its YAML if there is one, else from its metadata, and else by a guess.

    A reader need not check the form of what it reads, since a missing key or a misshapen value is worded here.

    Raises:
        InputError: If the export is of no known format, does not fit the robot, or cannot be run.
    """
    try:
        export = _read_config(config, robot) if config else _read_metadata(policy, robot)
    except InputError:
        raise
    except KeyError as error:
        raise _malformed(f"it has no {error}") from None
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        raise _malformed(f"a value in it has the wrong form ({truncate(str(error))})") from None
    _check_gains(export)
    return export


def _read_config(path: Path, robot: RobotModel) -> Export:
    config = load_yaml(path)
    for reader in CONFIG_READERS:
        if isinstance(config, dict) and reader.marker_key in config:
            return reader.read(config, robot)
    *titles, last_title = (reader.title for reader in CONFIG_READERS)
    raise InputError(
        f"it is none of the known formats: {', '.join(titles)}, or {last_title}. Name one of those, or leave --config "
        "out."
    )


def _read_metadata(policy: PolicyFile, robot: RobotModel) -> Export:
    for reader in METADATA_READERS:
        if reader.marker_keys.issubset(policy.metadata):
            return reader.read(policy.metadata, robot)
    return guess_export(policy, robot)


def _malformed(cause: str) -> InputError:
    return InputError(f"{cause}. Export it again, and leave it as it comes.")


def _check_gains(export: Export) -> None:
    """Refuse an export in which a driven joint has no stiffness."""
    if not export.gains:
        return
    limp = [name for name in export.joints if not export.gains[name].kp > 0]
    if limp:
        raise InputError(
            f"it has zero gains for {format_list(limp, 4)}, so no servo would hold them. Such a policy was trained "
            "through an actuator model that the export leaves out. Put in the stiffness and damping that the robot "
            "runs with."
        )
