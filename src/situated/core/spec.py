"""What is true of a world in every episode. A running world and stored evidence both give one."""

from collections.abc import Mapping
from dataclasses import dataclass

from situated.core.arrays import Floats
from situated.core.outputs import BaseSpeeds, LinearOutput, OutputMap
from situated.core.robot import FreeBase, RobotSpec
from situated.core.signals import Signal
from situated.core.times import NO_PERIOD, Clock


@dataclass(frozen=True, eq=False)
class WorldSpec:
    """A world's signals, its clock, and the facts about it that decide what a study may ask."""

    state: Signal
    """The true state, which only the scoring sees."""
    reading: Signal
    """What the world gives the sensor's stages, and so the controller."""
    command: Signal
    horizon: int
    """The most steps in an episode."""
    task_family: str
    """The world and its tasks in words, as a report's conditions state them."""
    tasks: int = 1
    dt: float | None = None
    """The seconds in a step, if that is known."""
    why_no_dt: str = NO_PERIOD
    """What an error says, with the remedy, if a study gives a time in seconds and there is no `dt`."""

    goal: Signal | None = None
    """What the `goal` stages act on."""
    has_target: bool = False
    """Whether that goal is also what success is measured against."""
    output_map: OutputMap | None = None
    """What turns the state into what is compared with the target. Without one, the state itself is compared."""
    carried_outputs: int = 0
    """How many of the state's last channels only hold outputs, which no fixed matrix could give."""
    tracks: tuple[slice, slice] | None = None
    """Where the reading has the output and the goal, in a world that gives both, and was at rest before step 0."""
    compares_after_sensor: bool = False
    """Whether the reading is the output minus the goal, and the sensor's stages act before that is taken away."""
    prompts: tuple[str | None, ...] = ()
    """For each task, what a controller that takes words is told."""

    robot: RobotSpec | None = None
    """The description of a robot from a model file. Every other world has none."""
    commands_positions: bool = False
    """Whether the command is a position for servos to hold, so that zero does not mean "do nothing"."""
    own_signals: tuple[str, ...] = ()
    """The further signals that the world can give metrics on each step, such as `torque`."""
    cells: tuple[int, int] | None = None
    """The first and last cell of a world that is a row of cells."""
    angles: tuple[int, ...] = ()
    """The channels of the state that are known to be angles."""

    not_sensors: tuple[int, ...] = ()
    """The channels of the reading that no sensor gives, and that the sensor's stages therefore leave alone."""
    is_standard: bool = False
    """Whether it is one of Gymnasium's own environments, whose readings hold no last action."""
    has_plain_readings: bool = False
    """Whether its wrappers are known to add nothing to its readings."""
    unread_keys: tuple[str, ...] = ()
    """The keys that its readings hold and its observation space lacks."""
    is_normalised: bool = False
    """Whether a wrapper standardises its readings."""
    has_other_units: bool = False
    """Whether standardising has put its readings in units that the study may not mean."""

    inner_draws: frozenset[str] = frozenset()
    """The paths of the random stages that `wrap` has already put around it."""
    seeded: bool = False
    """Whether the world is handed the seed and left to use it, which it may fail to do."""
    ignores_seeds: bool = False
    """Whether a trial has shown that an episode does not follow from its own seed."""
    deterministic: bool = True
    """Whether a task's episodes are the same for every seed, as far as the world is concerned."""

    has_rewards: bool = False
    never_terminates: bool = True
    """Whether the world has no test of its own, such as for a fall, that ends an episode."""
    never_ends: bool = False
    """Whether the source of a user's environment shows that only the horizon ends its episodes."""
    runs_user_code: bool = False
    most_lanes: int | None = None
    """The largest batch that suits it, if there is one."""
    implementation: str = "built in"
    """What simulates it, as a report's conditions state it."""
    warnings: tuple[str, ...] = ()

    @property
    def clock(self) -> Clock:
        return Clock(self.dt, self.why_no_dt)

    @property
    def is_robot(self) -> bool:
        """Whether it is a robot from a model file."""
        return self.robot is not None

    @property
    def joints(self) -> Mapping[str, float]:
        """A robot's start pose, by the joints' names. Any other world has no joints."""
        return self.robot.joints if self.robot else {}

    @property
    def free_base(self) -> FreeBase | None:
        """Where the state has the base of a robot that is not bolted down."""
        return self.robot.base if self.robot else None

    @property
    def follows_speeds(self) -> bool:
        """Whether it is a robot whose target is the speeds of its base."""
        return isinstance(self.output_map, BaseSpeeds)

    @property
    def output_matrix(self) -> Floats | None:
        """The matrix that gives the output, if one does."""
        return self.output_map.matrix if isinstance(self.output_map, LinearOutput) else None

    @property
    def target_width(self) -> int:
        """The number of channels of the world's own target, which is 0 if it has none."""
        return self.goal.width if self.has_target and self.goal else 0

    @property
    def outputs(self) -> Signal:
        """The channels of what `output` gives."""
        is_the_state = self.output_map is None and self.target_width in (0, self.state.width)
        if is_the_state or self.goal is None:
            return self.state
        return self.goal

    def output(self, state: Floats) -> Floats:
        """Give what is compared with the target, as (outputs, lanes), from a state that is (channels, lanes)."""
        if self.output_map is None:
            return state
        return self.output_map(state)
