"""The way from a network's output to the world's command.

`Action` does what any kind of action needs: it picks the channels, clips them and holds the others at rest. A kind
says what the output means. To add one, write a subclass, and choose it in `fit_action`.
"""

from abc import ABC, abstractmethod

import numpy as np

from situated.controllers.bounds import Bounds, fit_bounds
from situated.controllers.wiring import Wiring, locate_joints
from situated.core.arrays import Floats, broadcast_to_channels, make_index
from situated.core.errors import InputError
from situated.core.signals import Signal
from situated.core.spec import WorldSpec
from situated.core.structure import Leaf


class Action(ABC):
    """How a network's outputs drive some or all of the channels of a world's command."""

    def __init__(self, wiring: Wiring, world: WorldSpec, rows: list[int]) -> None:
        self.rows = rows
        """The channel of the command that each output drives."""
        self.width = len(rows)
        self.scale = broadcast_to_channels("action_scale", wiring.action_scale, self.width)[:, None]
        self.signal = Signal(Leaf((self.width,), np.dtype(np.float64), -1.0, 1.0))
        """What the network answers with for one step."""
        self._clip: Bounds | None = None
        if wiring.action_clip:
            self._clip = fit_bounds("action_clip", wiring.action_clip, self.width)
        self._neutral = world.command.neutral
        self._driven = make_index(rows)

    @abstractmethod
    def _targets(self, outputs: Floats) -> Floats:
        """Give the driven channels before their clip. Both arrays are (chunk entries, outputs, lanes)."""

    def commands(self, outputs: Floats) -> Floats:
        """Turn outputs, as (chunk entries, outputs, lanes), into commands, as (chunk entries * channels, lanes)."""
        entries, _, lane_count = outputs.shape
        targets = self._targets(outputs)
        if self._clip is not None:
            targets = np.clip(targets, self._clip.low, self._clip.high)
        commands = np.empty((entries, len(self._neutral), lane_count))
        commands[:] = self._neutral[:, None]
        commands[:, self._driven] = targets
        return commands.reshape(-1, lane_count)


class OffsetAction(Action):
    """The scaled output plus a fixed offset, which for joint positions is the pose."""

    def __init__(self, wiring: Wiring, world: WorldSpec, rows: list[int]) -> None:
        self._offset = self._fit_offset(wiring, world, rows)[:, None]
        super().__init__(wiring, world, rows)
        is_the_command = not (world.joints or self._offset.any() or (self.scale != 1).any())
        if is_the_command:
            self.signal = world.command
        elif world.command.discrete.any():
            raise InputError("a discrete action cannot be scaled or offset. Leave action_scale and pose out.")

    @staticmethod
    def _fit_offset(wiring: Wiring, world: WorldSpec, rows: list[int]) -> Floats:
        """Give the declared offset, else the wiring's pose, and else the command that holds the world at rest."""
        if wiring.action_offset is not None:
            return broadcast_to_channels("action_offset", wiring.action_offset, len(rows))
        takes_torques = world.joints and not world.commands_positions
        if wiring.pose is None or takes_torques:  # A pose is no torque.
            return world.command.neutral[rows]
        return broadcast_to_channels("pose", wiring.pose, len(rows))

    def _targets(self, outputs: Floats) -> Floats:
        return outputs * self.scale + self._offset


def fit_action(wiring: Wiring, world: WorldSpec, chunk_length: int) -> Action:
    """Fit a wiring's kind of action to a world, for a network that gives `chunk_length` commands in each answer."""
    action = OffsetAction(wiring, world, _driven_rows(wiring, world))
    if len(world.command.parts) > 1 and chunk_length > 1:
        raise InputError("a wiring takes chunks of one array, and this world's actions are several. Flatten them.")
    return action


def _driven_rows(wiring: Wiring, world: WorldSpec) -> list[int]:
    if not wiring.joints:
        return list(range(world.command.width))
    if not world.joints:
        raise InputError("joints is for a mujoco world, whose joints have names. Here, give each term channels.")
    return locate_joints(wiring.joints, world.command.names)
