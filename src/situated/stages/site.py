"""Where a stage sits: its slot, its signal and its channels, in a world."""

from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Floats, Ints, broadcast_to_channels
from situated.core.errors import InputError
from situated.core.signals import Signal
from situated.usercode.loading import UserCode
from situated.worlds.base import Simulator


@dataclass(frozen=True, eq=False)
class Site:
    """A stage's place in a stack, and all that the stage may know of the world around it."""

    slot: str
    name: str
    signal: Signal
    """The whole signal that passes through the slot."""
    channels: Ints
    """The channels of that signal that the stage acts on."""
    world: Simulator
    code: UserCode

    @property
    def path(self) -> str:
        """The stage's dotted path, such as "sensor.noise", which also keys its random draws."""
        return f"{self.slot}.{self.name}"

    @property
    def on_command(self) -> bool:
        """Whether the stage's signal is the command."""
        return self.slot in ("actuator", "body")

    @property
    def zero_is_a_kick(self) -> bool:
        """Whether the signal is a command for which zero would be a jolt, and so no safe value for before step 0.

        That is a continuous command with no pose or value at rest, and whose range is not symmetric about zero.
        """
        if not self.on_command or self.signal.discrete.any():
            return False
        has_pose = self.world.spec.commands_positions or self.signal.at_rest is not None
        if has_pose:
            return False
        return not np.allclose(self.signal.low, -self.signal.high)

    def spread(self, key: str, value: float | tuple[float, ...]) -> Floats:
        """Turn the value of a key, given once or for each channel, into one number for each of the stage's channels."""
        return broadcast_to_channels(key, value, len(self.channels))

    def spread_scale(self, scale: float | tuple[float, ...] | None) -> Floats:
        """Turn a stage's optional `scale` into one factor for each of its channels."""
        if scale is None:
            return np.ones(len(self.channels))
        factors = self.spread("scale", scale)
        if not factors.any():
            raise InputError("scale is zero on every channel, so the stage could never act. Make one of them positive.")
        return factors

    def require_dt(self, key: str, other_remedy: str = "") -> float:
        """Give the seconds that a step lasts.

        Args:
            key: The stage's key that needs the step period.
            other_remedy: A clause to add to the error's advice, with its own comma.

        Raises:
            InputError: If the world's step period is not known.
        """
        spec = self.world.spec
        if spec.dt is None:
            remedy = "Set world.dt" if spec.seeded else "Use a world that has one"
            raise InputError(f"{key} needs the world's step period, which is not known. {remedy}{other_remedy}.")
        return spec.dt
