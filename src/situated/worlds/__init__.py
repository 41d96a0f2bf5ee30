"""The worlds that a study can name."""

from situated.core.component import index_by_kind
from situated.worlds.base import World
from situated.worlds.gymnasium.world import Gymnasium
from situated.worlds.line import Line
from situated.worlds.linear import Linear
from situated.worlds.plant.world import PlantWorld
from situated.worlds.python import Python
from situated.worlds.robot.world import RobotWorld
from situated.worlds.tracker import Tracker

WORLDS: dict[str, type[World]] = index_by_kind(Line, Tracker, Linear, PlantWorld, RobotWorld, Gymnasium, Python)
