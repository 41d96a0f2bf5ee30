"""A log's commands, sent through a study's world and stack with no controller.

The log is cut into windows, and each starts from a state of its own. So a plant that is unstable, or a robot that
would fall without its policy, is never run for long enough to leave the log behind.
"""

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from situated.controllers.base import Policy
from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.engine.loop.arm import BoundArm
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.circuit import Circuit
from situated.engine.loop.schedule import ActionSchedule
from situated.engine.plan.plan import Plan
from situated.logs.segments import Segment, Signals
from situated.worlds.abilities import Pushable

_MOST_LANES = 4096
_STEPS_FOR_A_LAG = 100
_STEPS_TO_SEE_A_DRIFT = 20
_SECONDS_UPRIGHT = 0.25
"""How long a robot with a free base follows its log without its policy."""
_STEPS_IN_A_WINDOW = 100
_MOST_STEPS = 10_000
_STEPS_OF_A_FREE_BASE = 1500


class _Scripted(Policy):
    commands: Floats
    """By step, channel and position in the batch."""

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        return np.asarray(self.commands[lanes.step].take(lanes.index, axis=1))


def _on_the_grid(segment: Segment, steps: int, dt: float, discrete: Any) -> Floats:
    """Each step's mean command, so that one which came inside a step is neither early nor late."""
    edges, times, commands = dt * np.arange(steps + 1), segment.command_times, segment.commands
    latest = np.searchsorted(times, edges + 1e-6 * dt, side="right") - 1
    totals = np.vstack([0 * commands[:1], np.cumsum(commands[:-1] * np.diff(times)[:, None], axis=0)])
    means = np.diff(totals[latest] + commands[latest] * (edges - times[latest])[:, None], axis=0) / dt
    return np.asarray(np.where(discrete, commands[latest[:-1]], means))


class Replay:
    def __init__(self, plan: Plan, signals: Signals) -> None:
        spec, self._plan, self.signals = plan.spec, plan, signals
        if not isinstance(world := plan.worlds[0], Pushable) or spec.dt is None or spec.state.whole.any():
            raise InputError(
                "a replay needs a world with a step period, whose state can be set. Use a plant or a mujoco."
            )
        if len(signals.commands) != spec.command.width:
            raise InputError(
                f"log.command has {len(signals.commands)} numbers, and the world takes {spec.command.width}."
            )
        self._world, self.dt, self._policy = world, spec.dt, _Scripted()
        self._group = replace(plan.groups[0], policy=self._policy, schedule=ActionSchedule.of(spec.command))
        self.order = spec.state.width - spec.carried_outputs
        self._shown = self._choose_signal(len(signals.states))
        self.is_sensed = self._shown in ("output", "reading")
        self._arms: dict[Hashable, BoundArm | InputError] = {}
        self.longest_delay = round(0.4 / spec.dt) if spec.is_robot else 500
        """The most steps that are worth a look."""
        self.is_linear = not (spec.is_robot or spec.runs_user_code)
        self._most_steps = _STEPS_OF_A_FREE_BASE if spec.free_base else _MOST_STEPS
        self.cut(round(_SECONDS_UPRIGHT / spec.dt) if spec.free_base else _STEPS_IN_A_WINDOW)

    def of(self, signals: Signals) -> "Replay":
        """The same world, under another reading of the log."""
        return Replay(self._plan, signals)

    def commands_at_rows(self) -> Floats:
        steps = np.floor(self.places + 1e-6).astype(np.int64)
        windows = [
            commands.take(first + steps[self.window == window], axis=0, mode="clip")
            for window, (commands, first) in enumerate(self._scripts)
        ]
        return np.vstack(windows)

    def _choose_signal(self, width: int) -> str:
        spec = self._plan.spec
        widths = {"output": spec.outputs.width if spec.tracks else None, "state": self.order}
        widths |= {"qpos": spec.free_base[1] - spec.free_base[0] if spec.free_base else None}
        widths |= {"reading": None if spec.free_base else spec.reading.width}
        if width not in widths.values():
            choices = " or ".join(f"its {name} ({count})" for name, count in widths.items() if count)
            raise InputError(f"log.state has {width} numbers. To be set against this world, it must be {choices}.")
        return next(name for name, count in widths.items() if count == width)

    def cut(self, longest: int) -> None:
        """Into windows of at most so many steps."""
        self.longest = longest
        room = self._most_steps
        self._scripts: list[tuple[Floats, int]] = []
        """Each window's segment's commands, and its first step among them."""
        parts: list[tuple[Any, ...]] = []
        self.is_cut_short = False
        for segment in self.signals.segments:
            places = segment.times / self.dt
            self.is_cut_short |= room < places[-1]
            if (steps := min(room, math.ceil(places[-1] - 1e-6))) < 2:
                continue
            room, commands = room - steps, _on_the_grid(segment, steps, self.dt, self._plan.spec.command.discrete)
            size = math.ceil(steps / math.ceil(steps / longest))
            for first in range(0, steps, size):
                rows = (places >= first - 1e-6) & (places < min(first + size, steps) - 1e-6)
                if rows.any():
                    window = np.full(rows.sum(), len(self._scripts))
                    parts.append((window, places[rows] - first, segment.times[rows], segment.states[rows]))
                    self._scripts.append((commands, first))
        if not parts:
            raise InputError(f"the log is shorter than two of the world's steps of {self.dt:g} s. Check its time_unit.")
        self.window, self.places, self.times, self.logged = map(np.concatenate, zip(*parts, strict=True))
        """For each row of the log: its window, its place there in steps, its time and its state."""
        self.begins_blind = np.array([first == 0 for _, first in self._scripts])
        self._guesses = self.first_guess()

    def first_guess(self) -> Floats:
        """Of each window's start, from its first row."""
        spec, count = self._plan.spec, len(self._scripts)
        logged, zeros = self.logged[np.searchsorted(self.window, np.arange(count))].T, np.zeros(1, np.int64)
        starts = self._plan.worlds[0].start(Lanes(zeros, zeros))["state"].repeat(count, axis=1)
        if self._shown in ("state", "qpos"):
            starts[: len(logged)] = logged
        elif self._shown == "output" and spec.output_matrix is not None:
            starts += np.linalg.pinv(spec.output_matrix) @ (logged - spec.output(starts))
        return np.asarray(starts[: self.order])

    def arm(self, changes: Mapping[str, Any]) -> BoundArm:
        """The reference with those changes, and without what is random in it or watches it."""
        if (key := tuple(changes.items())) not in self._arms:
            plan = self._plan
            try:
                arm = plan.in_steps(plan.study.variant(None, arms={"fitted": dict(changes)})).arms[1]
                if arm.stack.world_kwargs != plan.study.arms[0].stack.world_kwargs:
                    raise InputError("world.kwargs cannot be fitted. Fit a parameter under body.set.")
                bound = plan.binder(arm).bind(arm)
                self._arms[key] = replace(
                    bound, watch=None, stages=tuple(stage for stage in bound.stages if not stage.random)
                )
            except InputError as error:
                self._arms[key] = InputError(str(error).removeprefix("[arms.fitted]: "))
        if isinstance(bound_arm := self._arms[key], InputError):
            raise bound_arm
        return bound_arm

    @staticmethod
    def lateness(arm: BoundArm, *slots: str) -> int:
        return math.ceil(sum(bound.lateness.max() for bound in arm.stages if not slots or bound.site.slot in slots))

    def _signal(self, circuit: Circuit, observed: Floats) -> Floats:
        if tracks := self._plan.spec.tracks if self._shown == "output" else None:
            return observed[tracks[0]]
        return observed if self._shown == "reading" else circuit.world["state"][: self.logged.shape[1]]

    def _early_steps(self, arms: Sequence[BoundArm]) -> int:
        """Commands begin so much early that the stack holds what it would have."""
        stages = arms[0].stages
        remembers = any(bound.stage.phase == "conditioning" and bound.site.slot == "actuator" for bound in stages)
        return 1 + max(map(self.lateness, arms)) + _STEPS_FOR_A_LAG * remembers

    def _sensed(
        self, arms: Sequence[BoundArm], arm_of_lane: Ints, commands: Floats, early: int, starts: Floats
    ) -> Iterator[tuple[Circuit, Floats, Mask]]:
        """At each step after the `early` ones: the loop, its readings, and which lanes are live."""
        zeros = 0 * arm_of_lane
        self._policy.commands = commands
        lanes = Lanes(zeros, zeros)
        circuit = Circuit(EpisodeBatch(replace(self._group, arms=arms), arm_of_lane, zeros, zeros), lanes)
        for step in range(-early, len(commands) - early):
            if step == 0:
                change = np.zeros_like(circuit.world["state"])
                change[: self.order] = starts - circuit.world["state"][: self.order]
                self._world.restart(circuit.world, change, lanes)
            readings = circuit.sense()
            if step >= 0:
                yield circuit, readings.observed, lanes.live
            circuit.act(readings)
            lanes.step += 1

    @np.errstate(all="ignore")
    def _run(self, arms: Sequence[BoundArm], arm_of_lane: Ints, window: Ints, starts: Floats) -> Floats:
        """By step, channel and lane."""
        early = self._early_steps(arms)
        steps = np.arange(-early, math.floor(self.places.max()) + 2)
        scripts = np.stack([commands.take(first + steps, 0, mode="clip") for commands, first in self._scripts], -1)
        sensed = self._sensed(arms, arm_of_lane, scripts.take(window, axis=2), early, starts)
        return np.array([np.where(live, self._signal(circuit, observed), np.nan) for circuit, observed, live in sensed])

    @np.errstate(all="ignore")
    def at_rest(self, arm: BoundArm, starts: Floats) -> Floats:
        """The `starts`, with each segment's own replaced by the state that its first command would hold still.

        One step of Newton's method finds that state exactly for a linear plant.
        """
        windows = np.flatnonzero(self.begins_blind)
        guesses = self._guesses[:, windows]
        nudges = np.hstack([np.zeros((self.order, 1)), np.eye(self.order)])
        tried = (guesses[:, :, None] + nudges[:, None, :]).reshape(self.order, -1)
        early = self._early_steps([arm])
        held = np.column_stack([self._scripts[window][0][0] for window in windows]).repeat(self.order + 1, axis=1)
        commands = np.broadcast_to(held, (early + _STEPS_TO_SEE_A_DRIFT, *held.shape))
        sensed = self._sensed([arm], np.zeros(tried.shape[1], np.int64), commands, early, tried)
        *_, ends = (circuit.world["state"][: self.order].copy() for circuit, _, _ in sensed)
        drifts = np.nan_to_num(ends - tried).reshape(self.order, len(windows), -1).transpose(1, 0, 2)
        moves = np.linalg.pinv(drifts[..., 1:] - drifts[..., :1], rcond=1e-9) @ drifts[..., :1]
        resting = starts.copy()
        resting[:, windows] = guesses - moves[..., 0].T
        return resting

    def states(self, arms: Sequence[BoundArm], starts: Sequence[Floats]) -> Floats:
        """For each arm with its windows' starts, what it gives at the log's rows."""
        alike, count = dict[Hashable, list[int]](), len(self._scripts)
        for place, arm in enumerate(arms):
            alike.setdefault(arm.structure, []).append(place)
        replayed = np.empty((len(arms), *self.logged.shape))
        below = np.floor(self.places.clip(0)).astype(np.int64)
        share, most = (self.places - below)[:, None], min(_MOST_LANES, self._plan.spec.most_lanes or _MOST_LANES)
        for places in alike.values():
            batch = [arms[place] for place in places]
            firsts = np.hstack([starts[place] for place in places])
            which, window = np.divmod(np.arange(len(batch) * count), count)
            pieces = (slice(first, first + most) for first in range(0, len(window), most))
            ran = np.concatenate(
                [self._run(batch, which[lanes], window[lanes], firsts[:, lanes]) for lanes in pieces], 2
            )
            for number, place in enumerate(places):
                lane = number * count + self.window
                replayed[place] = (1 - share) * ran[below, :, lane] + share * ran[below + 1, :, lane]
        return replayed
