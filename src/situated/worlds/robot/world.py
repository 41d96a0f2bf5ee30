import html
import os
import re
from pathlib import Path
from typing import Any, ClassVar, Literal

from situated.core.errors import InputError, needs_extra
from situated.core.fingerprint import file_hash
from situated.core.times import Clock, in_seconds
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting, Simulator, World
from situated.worlds.courses import MovingCourse
from situated.worlds.robot.keys import RobotKeys
from situated.worlds.targets import target_files


class RobotWorld(RobotKeys, World):
    """A robot from its MJCF file, with a free or a fixed base."""

    TASK = MovingCourse
    ALTERNATIVES: ClassVar = ({"pose"}, {"keyframe"})

    kind: Literal["mujoco"] = "mujoco"

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        return in_seconds(table, path, "dt", "timestep")

    def names_code(self) -> bool:
        """A model can load plugins."""
        return True

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        others = files_of(code.file(self.model))
        code.needed.update(others)
        hashes = {
            Path(os.path.relpath(file, code.file(self.model).parent)).as_posix(): file_hash(file) for file in others
        }
        return hashes | code.file_hashes([self.model, *target_files(self.target)])

    def open(self, setting: Setting) -> Simulator:
        if (horizon := setting.horizon(Clock(self.dt))) is None:
            raise InputError(
                'a robot has no time limit of its own. Add one, such as horizon = "10 s", at the top of the study.'
            )
        with needs_extra("mujoco", "mujoco"):
            from situated.worlds.robot.hardware import Hardware
            from situated.worlds.robot.simulator import Robots
        return Robots(Hardware(self, setting.code.file(self.model)), self, setting, horizon)


_NAMED = re.compile(rb"""\s(\w*file\w*|meshdir|texturedir|assetdir)\s*=\s*(["'])(.*?)\2""")


def files_of(model: Path) -> list[Path]:
    """The other files that a model reads: those that it includes, and its meshes, textures and height fields."""
    folders, subfolders, names, found, waiting = {model.parent}, {""}, set[str](), set[Path](), [model]
    while waiting:
        text = re.sub(rb"(?s)<!--.*?-->", b"", waiting.pop().read_bytes())
        for key, _, value in _NAMED.findall(text):
            (subfolders if key.endswith(b"dir") else names).add(html.unescape(os.fsdecode(value)).replace("\\", "/"))
        spellings = {spelling for name in names for spelling in (name, name.rpartition("/")[2])}
        places = {folder / subfolder / name for folder in folders for subfolder in subfolders for name in spellings}
        news = {place.resolve() for place in places if place.is_file()} - found - {model}
        found |= news
        waiting += [file for file in news if file.suffix.lower() in (".xml", ".mjcf")]
        folders |= {file.parent for file in waiting}
    return sorted(found)
