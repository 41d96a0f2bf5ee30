"""What the simulator asks of each part that fills keys of a robot's reading."""

from abc import ABC, abstractmethod
from collections.abc import Collection

from mujoco.batch import Batch

from situated.core.arrays import Floats
from situated.core.lanes import Lanes
from situated.core.robot import Sensor
from situated.worlds.robot.hardware import Hardware
from situated.worlds.robot.vertical import Vertical


class SensorPart(ABC):
    """One or more sensors that are read together."""

    sensors: list[Sensor]
    """The part's sensors, in order. A scan's faults and a report's units follow from these."""
    mujoco_stage: int = 0
    """How far MuJoCo must work out a state before it is read, as an `mjtStage`. At 0, qpos and qvel are enough."""

    @abstractmethod
    def __init__(self, hardware: Hardware, taken_keys: Collection[str]) -> None:
        """Fit the part to a robot that it suits. Earlier parts have the `taken_keys` of the reading."""

    @staticmethod
    @abstractmethod
    def suits(hardware: Hardware) -> bool:
        """Say whether the robot has this part."""

    def bind(self, batch: Batch) -> None:  # noqa: B027 - most parts read only the state
        """Bind the fields of `MjData` that the part reads, before a new batch is first stepped."""

    @abstractmethod
    def read(self, state: Floats, vertical: Vertical, lanes: Lanes) -> list[Floats]:
        """Give its clean readings, as blocks of (channels, lanes) that together are its sensors' channels.

        Args:
            state: The true qpos and then qvel, as (channels, lanes).
            vertical: Which way is down in each simulation.
            lanes: The episodes in flight. `lanes.index` picks their rows of the batch.
        """
