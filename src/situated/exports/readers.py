"""Which reader an export needs, and its YAML, loaded safely."""

from pathlib import Path

import yaml

from situated.core.errors import InputError, listing
from situated.core.limits import MOST_STUDY_BYTES
from situated.core.text import brief
from situated.exports.export import Export, Robot
from situated.exports.isaac_lab import read_descriptors
from situated.exports.mjlab import is_mjlab, read_mjlab
from situated.exports.policy_file import PolicyFile, guess
from situated.exports.unitree_deploy import read_deploy, read_rl_gym


class _Loader(yaml.SafeLoader):  # type: ignore[misc]
    """It builds plain values, and of Python's objects only the tuples and slices that exporters leave in."""


_Loader.add_constructor(
    "tag:yaml.org,2002:python/tuple", lambda loader, node: loader.construct_sequence(node, deep=True)
)
_Loader.add_constructor(
    "tag:yaml.org,2002:python/object/apply:builtins.slice", lambda loader, node: slice(*loader.construct_sequence(node))
)


def _read_config(path: Path, robot: Robot) -> Export:
    if path.stat().st_size > MOST_STUDY_BYTES:
        raise InputError(f"it is larger than {MOST_STUDY_BYTES >> 20} MB, the limit. Name the export's YAML.")
    try:
        keys = yaml.load(path.read_bytes(), _Loader)
    except (yaml.YAMLError, RecursionError, TypeError) as error:
        raise InputError(f"it is not plain YAML: {brief(str(error), 200)}. Name the file as it was exported.") from None
    for sign, read in {
        "joint_ids_map": read_deploy,
        "control_decimation": read_rl_gym,
        "articulations": read_descriptors,
    }.items():
        if isinstance(keys, dict) and sign in keys:
            return read(keys, robot)
    raise InputError(
        "it is none of the known formats: Unitree's deploy.yaml, unitree_rl_gym's YAML for MuJoCo, or Isaac Lab's IO "
        "descriptors. Name one of those, or leave --config out."
    )


def read_export(policy: PolicyFile, config: Path | None, robot: Robot) -> Export:
    try:
        if config:
            export = _read_config(config, robot)
        else:
            export = read_mjlab(policy.metadata, robot) if is_mjlab(policy.metadata) else guess(policy, robot)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        what = (
            f"it has no {error}"
            if isinstance(error, KeyError)
            else f"a value in it has the wrong form ({brief(str(error))})"
        )
        raise InputError(f"{what}. Export it again, and leave it as it comes.") from None
    if limp := [name for name in export.joints if export.gains and not export.gains[name][0] > 0]:
        raise InputError(
            f"it has zero gains for {listing(limp, 4)}, so no servo would hold them. Such a policy was trained through "
            "an actuator model that the export leaves out. Put in the stiffness and damping that the robot runs with."
        )
    return export
