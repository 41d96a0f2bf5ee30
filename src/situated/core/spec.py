"""What is true of a world in every episode. A running world and stored evidence both give one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from situated.core.arrays import Floats
from situated.core.products import times
from situated.core.rotations import in_base_axes
from situated.core.signals import Signal
from situated.core.times import NO_PERIOD, Clock


@dataclass(frozen=True, eq=False)
class WorldSpec:
    state: Signal
    reading: Signal
    command: Signal
    horizon: int
    task_family: str
    tasks: int = 1
    dt: float | None = None
    why_no_dt: str = NO_PERIOD
    """And the remedy."""
    goal: Signal | None = None
    """What the `goal` stages act on."""
    has_target: bool = False
    """Whether that goal is also what success is measured against."""
    output_matrix: Floats | None = None
    """What turns the state into what is compared with the target, if anything does."""
    carried_outputs: int = 0
    """How many of the state's last channels only hold outputs, which no fixed matrix could give."""
    not_sensors: tuple[int, ...] = ()
    """The channels of the reading that no sensor gives, and that the sensor's stages therefore leave alone."""
    tracks: tuple[slice, slice] | None = None
    """Where the reading has the output and the goal, in a world that gives both, and was at rest before step 0."""
    free_base: tuple[int, int] | None = None
    """Where the state has a robot's base: its position and quaternion, and its velocities. They give the output."""
    joints: Mapping[str, float] = field(default_factory=dict)
    """A robot's, each with its place in the start pose."""
    commands_positions: bool = False
    own_signals: tuple[str, ...] = ()
    """What else it can tell metrics of each step."""
    skeleton: dict[str, Any] | None = None
    """Enough of a robot to draw it from its state."""
    compares_after_sensor: bool = False
    """Whether the reading is the output minus the goal, and the sensor's stages act before that is taken away."""
    is_standard: bool = False
    """Whether it is one of Gymnasium's own environments, whose readings hold no last action."""
    has_plain_readings: bool = False
    """Whether its wrappers are known to add nothing to them."""
    unread_keys: tuple[str, ...] = ()
    """The keys that its readings hold and its observation space lacks."""
    is_normalised: bool = False
    """Whether a wrapper standardises its readings."""
    has_other_units: bool = False
    """Whether its readings are therefore in units that the study may not mean."""
    inner_draws: frozenset[str] = frozenset()
    """The paths of the random stages that `wrap` has already put around it."""
    prompts: tuple[str | None, ...] = ()
    """For each task, what a controller that takes words is told."""
    cells: tuple[int, int] | None = None
    """The first and last cell of a world that is a row of cells."""
    angles: tuple[int, ...] = ()
    """The channels of the state that are known to be angles."""
    seeded: bool = False
    """Whether the world is handed the seed and left to use it, which it may fail to do."""
    ignores_seeds: bool = False
    """Whether a trial has shown that an episode does not follow from its own seed."""
    deterministic: bool = True
    has_rewards: bool = False
    never_terminates: bool = True
    never_ends: bool = False
    """Whether the source of a user's environment shows that only the horizon ends its episodes."""
    runs_user_code: bool = False
    most_lanes: int | None = None
    implementation: str = "built in"
    warnings: tuple[str, ...] = ()

    @property
    def is_robot(self) -> bool:
        """Whether it is a robot from a model file."""
        return self.skeleton is not None

    @property
    def clock(self) -> Clock:
        return Clock(self.dt, self.why_no_dt)

    @property
    def target_width(self) -> int:
        return self.goal.width if self.has_target and self.goal else 0

    @property
    def outputs(self) -> Signal:
        """The channels of what `output` gives."""
        is_state = self.output_matrix is None and not self.free_base and self.target_width in (0, self.state.width)
        return self.state if is_state else self.goal or self.state

    def output(self, state: Floats) -> Floats:
        """What is compared with the target."""
        if self.free_base:
            pose, speeds = self.free_base
            linear = in_base_axes(state[pose + 3 : pose + 7], state[speeds : speeds + 3])
            return np.array([linear[0], linear[1], state[speeds + 5]])
        return state if self.output_matrix is None else times(self.output_matrix, np.ascontiguousarray(state))
