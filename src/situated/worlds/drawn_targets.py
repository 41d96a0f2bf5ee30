"""A target that is drawn anew for each hold, as a walking robot's commands are in training and in service."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.core.component import Component, parse
from situated.core.distributions import KINDS, Distribution, draw_shares
from situated.core.errors import InputError
from situated.core.fields import Matrix, StepCount, numeric
from situated.core.text import format_value
from situated.core.times import Clock

_EXAMPLE = "uniform = [[-0.5, -0.3, -0.2], [1.0, 0.3, 0.2]]"


class DrawnTargetKeys(Component):
    """The keys of a target that is drawn."""

    uniform: Matrix
    """The lowest value of each channel, and then the highest."""
    every: StepCount | None = None
    """How long each draw holds. Default: the whole episode."""
    rest: Annotated[float, numeric(least=0, most=1)] = 0.0
    """The share of the holds in which the target is zero."""


@dataclass(frozen=True, kw_only=True)
class DrawnTarget:
    """A drawn target, fitted to a world. Its draws follow from the seed and the task, so every arm gets the same."""

    lows: tuple[float, ...]
    highs: tuple[float, ...]
    hold_steps: int
    rest: float
    """The share of the holds in which the target is zero."""
    horizon: int

    def hold_after(self, steps: int) -> int:
        """Number the hold that is under way after this many steps.

        None begins as the episode ends, since the last state would be judged by a target that was never given.
        """
        return min(steps, self.horizon - 1) // self.hold_steps

    def draw(self, hold: int, seeds: Ints, tasks: Ints) -> Floats:
        """Draw the target of one hold, as (channels, episodes)."""
        channels = []
        for channel, ends in enumerate(zip(self.lows, self.highs, strict=True)):
            shares = draw_shares(f"target {hold} {channel}", seeds, tasks)
            channels.append(parse(Distribution, {"uniform": list(ends)}, "target").values(shares))
        is_at_rest = draw_shares(f"target {hold} rest", seeds, tasks) < self.rest
        return np.where(is_at_rest, 0.0, channels)

    def describe(self, dt: float) -> str:
        """Say how it is drawn, as in "drawn every 5 s from [0, 0, -1] to [1, 0, 1], and zero in 10% of holds"."""
        when = "once"
        if self.hold_steps < self.horizon:
            when = f"every {self.hold_steps * dt:.10g} s"
        words = f"drawn {when} from {list(self.lows)} to {list(self.highs)}"
        if self.rest:
            words += f", and zero in {100 * self.rest:.10g}% of holds"
        return words


def parse_drawn_target(target: dict[str, Any], *, width: int, dt: float, horizon: int) -> DrawnTarget:
    """Fit a target that `is_distribution` to a world.

    Args:
        target: The table, as the study gives it.
        width: How many channels the world's target has.
        dt: The world's step period, in seconds.
        horizon: The most steps in an episode.

    Raises:
        InputError: If the table is malformed, or does not fit the world.
    """
    for kind in KINDS:
        if kind != "uniform" and kind in target:
            raise InputError(f"target: a command cannot be drawn by {kind}. Give its ranges, as in {_EXAMPLE}.")
    keys = parse(DrawnTargetKeys, Clock(dt).convert_to_steps(DrawnTargetKeys, target, "target"), "target")
    if np.shape(keys.uniform) != (2, width):
        raise InputError(
            f"target.uniform = {format_value(target['uniform'])}: give the {width} lowest speeds and then the {width} "
            f"highest, as in {_EXAMPLE}."
        )
    lows, highs = keys.uniform
    for low, high in zip(lows, highs, strict=True):
        if low > high:
            raise InputError(f"target.uniform: the low end {low:g} is above the high end {high:g}. Swap them.")
    return DrawnTarget(
        lows=tuple(lows), highs=tuple(highs), hold_steps=keys.every or horizon, rest=keys.rest, horizon=horizon
    )
