"""The `mujoco` world as a study declares it. MuJoCo is imported only when it is opened."""

import os
from pathlib import Path
from typing import Any, ClassVar, Literal

from situated.core.errors import InputError, needs_extra
from situated.core.fingerprint import file_hash
from situated.core.times import Clock, convert_to_seconds
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting, Simulator, World
from situated.worlds.courses import MovingCourse
from situated.worlds.robot.assets import files_read_by
from situated.worlds.robot.keys import RobotKeys
from situated.worlds.targets import target_files


class RobotWorld(RobotKeys, World):
    """A robot from its MJCF file, with a free or a fixed base."""

    TASK = MovingCourse
    ALTERNATIVES: ClassVar = ({"pose"}, {"keyframe"})

    kind: Literal["mujoco"] = "mujoco"

    @classmethod
    def gather_keys(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        return convert_to_seconds(table, path, "dt", "timestep")

    def names_code(self) -> bool:
        """Count the model as code, since an MJCF file can load plugins."""
        return True

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        model = code.file(self.model)
        assets = files_read_by(model)
        code.needed_files.update(assets)
        hashes = {}
        for asset in assets:
            route_from_model = Path(os.path.relpath(asset, model.parent)).as_posix()
            hashes[route_from_model] = file_hash(asset)
        return hashes | code.file_hashes([self.model, *target_files(self.target)])

    def open(self, setting: Setting) -> Simulator:
        horizon = setting.horizon_in_steps(Clock(self.dt))
        if horizon is None:
            raise InputError(
                'a robot has no time limit of its own. Add one, such as horizon = "10 s", at the top of the study.'
            )
        with needs_extra("mujoco", "mujoco"):
            from situated.worlds.robot.hardware import Hardware
            from situated.worlds.robot.simulator import Robots
        hardware = Hardware(self, setting.code.file(self.model))
        return Robots(hardware, self, setting, horizon)
