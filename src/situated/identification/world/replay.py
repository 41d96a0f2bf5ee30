"""A log's commands, sent through a study's world and stack with no controller.

The log is cut into windows, and each starts from a state of its own. So a plant that is unstable, or a robot that
would fall without its policy, is never run for long enough to leave the log behind.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.engine.loop.arm import BoundArm
from situated.engine.plan.drawn import refuse_drawn_settings
from situated.engine.plan.plan import Plan
from situated.identification.world.open_loop import OpenLoop, Sample, count_lead_in_steps
from situated.identification.world.windows import cut_into_windows
from situated.logs.segments import Signals
from situated.worlds.abilities import Pushable

_STEPS_IN_A_WINDOW = 100
_SECONDS_UPRIGHT = 0.25
"""How long a robot with a free base follows its log without its policy. It is the length of that robot's windows."""
_MOST_STEPS = 10_000
_MOST_STEPS_OF_A_FREE_BASE = 1500
"""A log is cut short after this many of the world's steps."""
_LONGEST_DELAY_STEPS = 500
_LONGEST_DELAY_SECONDS_OF_A_ROBOT = 0.4

_Signal = Literal["output", "state", "qpos", "reading"]
"""What of the world a log's states may be."""


class Replay:
    """Simulates a log under changes to a study's reference arm.

    Attributes:
        signals: The log.
        windows: How it is cut at present. A shallow copy of a replay can be cut without changing the original.
        dt: The world's step, in seconds.
        order: The number of states that each window starts from.
        is_sensed: Whether the log's states have passed through the sensor's stages.
        is_linear: Whether the world is taken to be linear, as it is unless it is a robot or runs a user's code.
        longest_delay: The longest delay that is worth a look, in steps.

    Raises:
        InputError: If the world cannot be replayed, or the log does not suit it.
    """

    def __init__(self, plan: Plan, signals: Signals) -> None:
        spec = plan.spec
        world = plan.worlds[0]
        if not isinstance(world, Pushable) or spec.dt is None or spec.state.is_integer.any():
            raise InputError(
                "a replay needs a world with a step period, whose state can be set. Use a plant or a mujoco."
            )
        if len(signals.commands) != spec.command.width:
            raise InputError(
                f"log.command has {len(signals.commands)} numbers, and the world takes {spec.command.width}."
            )
        self._plan = plan
        self._loop = OpenLoop(plan, world)
        self._arms: dict[Hashable, BoundArm | InputError] = {}
        self.signals = signals
        self.dt = spec.dt
        self.order = self._loop.order
        self._signal = self._choose_signal(len(signals.states))
        self.is_sensed = self._signal in ("output", "reading")
        self.is_linear = not (spec.is_robot or spec.runs_user_code)
        if spec.is_robot:
            self.longest_delay = round(_LONGEST_DELAY_SECONDS_OF_A_ROBOT / spec.dt)
        else:
            self.longest_delay = _LONGEST_DELAY_STEPS
        if spec.free_base:
            self._most_steps_in_all = _MOST_STEPS_OF_A_FREE_BASE
            self.cut(round(_SECONDS_UPRIGHT / spec.dt))
        else:
            self._most_steps_in_all = _MOST_STEPS
            self.cut(_STEPS_IN_A_WINDOW)

    @property
    def logged(self) -> Floats:
        """The log's states that are replayed. Shape (rows, channels)."""
        return self.windows.logged

    @property
    def is_cut_short(self) -> bool:
        """Whether the log is too long for all of it to be replayed."""
        return self.windows.is_cut_short

    def with_signals(self, signals: Signals) -> "Replay":
        """Make a replay of the same world, under another reading of the log."""
        return Replay(self._plan, signals)

    def _choose_signal(self, width: int) -> _Signal:
        """Take the log's states for the first of the world's signals that has as many channels."""
        spec = self._plan.spec
        widths: dict[_Signal, int] = {}
        if spec.tracks:
            widths["output"] = spec.outputs.width
        widths["state"] = self.order
        if spec.free_base:
            widths["qpos"] = spec.free_base[1] - spec.free_base[0]
        else:
            widths["reading"] = spec.reading.width
        for signal, count in widths.items():
            if count == width:
                return signal
        choices = " or ".join(f"its {signal} ({count})" for signal, count in widths.items() if count)
        raise InputError(f"log.state has {width} numbers. To be set against this world, it must be {choices}.")

    def cut(self, most_steps: int) -> None:
        """Cut the log anew, into windows of at most this many steps."""
        self.windows = cut_into_windows(
            self.signals,
            self.dt,
            self._plan.spec.command.discrete,
            most_steps=most_steps,
            most_steps_in_all=self._most_steps_in_all,
        )
        self._guessed_starts = self.guess_starts()
        # A new dict, since copies of this replay that keep the old windows share the old one.
        self._equilibria: dict[BoundArm, Floats] = {}

    def guess_starts(self) -> Floats:
        """Guess each window's initial state from its first row, and the world's own start. Shape (order, windows)."""
        spec = self._plan.spec
        windows = self.windows
        first_rows = np.searchsorted(windows.window_of_row, np.arange(windows.count))
        logged = windows.logged[first_rows].T
        zeros = np.zeros(1, np.int64)
        world_start = self._plan.worlds[0].start(Lanes(zeros, zeros))["state"]
        starts = world_start.repeat(windows.count, axis=1)
        if self._signal in ("state", "qpos"):
            starts[: len(logged)] = logged
        elif self._signal == "output" and spec.output_matrix is not None:
            starts += np.linalg.pinv(spec.output_matrix) @ (logged - spec.output(starts))
        return np.asarray(starts[: self.order])

    def bind_arm(self, changes: Mapping[str, float]) -> BoundArm:
        """Give the reference arm with these values at these paths, and without what is random in it or watches it.

        The same changes give the very same arm each time.

        Raises:
            InputError: If the study refuses the changes.
        """
        key = tuple(changes.items())
        if key not in self._arms:
            try:
                self._arms[key] = self._bind(changes)
            except InputError as error:
                self._arms[key] = InputError(error.message_within("[arms.fitted]"))
        arm = self._arms[key]
        if isinstance(arm, InputError):
            raise arm
        return arm

    def _bind(self, changes: Mapping[str, float]) -> BoundArm:
        plan = self._plan
        study = plan.convert_to_steps(plan.study.variant(None, arms={"fitted": dict(changes)}))
        arm = study.arms[1]
        if arm.stack.world_kwargs != plan.study.arms[0].stack.world_kwargs:
            raise InputError("world.kwargs cannot be fitted. Fit a parameter under body.set.")
        bound_arm = replace(plan.binder(arm).bind(arm), bound_monitor=None)
        refuse_drawn_settings(bound_arm, "a log is of one robot")
        repeatable_stages = tuple(stage for stage in bound_arm.stages if not stage.random)
        return replace(bound_arm, stages=repeatable_stages)

    def start_at_rest(self, arms: Sequence[BoundArm], starts: Sequence[Floats]) -> list[Floats]:
        """Replace the start of each segment's first window by the state that its first command would hold still.

        Args:
            arms: Any arms. The resting states of each are found once and remembered.
            starts: For each arm, its windows' initial states. Shape (order, windows).
        """
        first_windows = np.flatnonzero(self.windows.begins_segment)
        new_arms = [arm for arm in dict.fromkeys(arms) if arm not in self._equilibria]
        if new_arms:
            commands = np.column_stack([self.windows.scripts[window].commands[0] for window in first_windows])
            guesses = self._guessed_starts[:, first_windows]
            self._equilibria.update(self._loop.find_equilibria(new_arms, commands, guesses))

        resting_starts = [arm_starts.copy() for arm_starts in starts]
        for arm, arm_starts in zip(arms, resting_starts, strict=True):
            arm_starts[:, first_windows] = self._equilibria[arm]
        return resting_starts

    def _pick_signal(self, sample: Sample) -> Floats:
        """Pick out of a sample what the log's states are, of shape (channels, lanes)."""
        tracks = self._plan.spec.tracks
        if self._signal == "output" and tracks:
            return sample.observed[tracks[0]]
        if self._signal == "reading":
            return sample.observed
        return sample.state[: self.logged.shape[1]]

    @np.errstate(all="ignore")
    def _run_lanes(self, arms: Sequence[BoundArm], arm_of_lane: Ints, window_of_lane: Ints, starts: Floats) -> Floats:
        """Run one batch, and give its signal, of shape (steps, channels, lanes). A lane that has failed holds NaN."""
        lead_in = count_lead_in_steps(arms)
        last_step = math.floor(self.windows.positions.max()) + 1
        steps = np.arange(-lead_in, last_step + 1)
        commands_by_window = np.stack([script.commands_at(steps) for script in self.windows.scripts], axis=-1)
        commands = commands_by_window.take(window_of_lane, axis=2)
        samples = self._loop.run(arms, arm_of_lane, commands, lead_in, starts)
        return np.array([np.where(sample.live, self._pick_signal(sample), np.nan) for sample in samples])

    def _run_windows(self, arms: Sequence[BoundArm], starts: Sequence[Floats]) -> Floats:
        """Run each window on each of some arms of one structure. The shape is (steps, channels, arms * windows)."""
        lane_starts = np.hstack(starts)
        arm_of_lane, window_of_lane = np.divmod(np.arange(len(arms) * self.windows.count), self.windows.count)
        batches = []
        for first in range(0, len(arm_of_lane), self._loop.most_lanes):
            lanes = slice(first, first + self._loop.most_lanes)
            batches.append(self._run_lanes(arms, arm_of_lane[lanes], window_of_lane[lanes], lane_starts[:, lanes]))
        return np.concatenate(batches, axis=2)

    def simulate(self, arms: Sequence[BoundArm], starts: Sequence[Floats]) -> Floats:
        """Replay the log on each arm, and interpolate between steps to the log's own times.

        Args:
            arms: Any arms.
            starts: For each arm, its windows' initial states. Shape (order, windows).

        Returns:
            What the log's states would be, of shape (arms, rows, channels).
        """
        windows = self.windows
        indices_by_structure: defaultdict[Hashable, list[int]] = defaultdict(list)
        for index, arm in enumerate(arms):
            indices_by_structure[arm.structure].append(index)
        step_before = np.floor(windows.positions.clip(0)).astype(np.int64)
        fraction = (windows.positions - step_before)[:, None]

        replayed = np.empty((len(arms), *windows.logged.shape))
        for indices in indices_by_structure.values():
            by_step = self._run_windows([arms[index] for index in indices], [starts[index] for index in indices])
            for arm_in_batch, index in enumerate(indices):
                lane_of_row = arm_in_batch * windows.count + windows.window_of_row
                before = by_step[step_before, :, lane_of_row]
                after = by_step[step_before + 1, :, lane_of_row]
                replayed[index] = (1 - fraction) * before + fraction * after
        return replayed
