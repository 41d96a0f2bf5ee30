"""A study's world and stack, driven by scripted commands in place of a controller."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from situated.controllers.base import Policy
from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.lanes import Lanes
from situated.engine.loop.arm import BoundArm
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.circuit import Circuit
from situated.engine.loop.schedule import ActionSchedule
from situated.engine.plan.plan import Plan
from situated.worlds.abilities import Pushable

_MOST_LANES = 4096
_STEPS_TO_FILL_A_LAG = 100
"""For how many steps an actuator's stateful stage is driven before a window begins."""
_STEPS_TO_SEE_A_DRIFT = 20
"""How long a state is simulated to see whether it stands still."""
_DRIFT_RCOND = 1e-9
"""The relative size below which a state's effect on the drift counts as none, as for an integrator."""


class _Scripted(Policy):
    """A policy that plays back commands, whatever it reads."""

    commands: Floats
    """Shape (steps, commands, lanes)."""

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        return np.asarray(self.commands[lanes.step].take(lanes.index, axis=1))


class Sample(NamedTuple):
    """What the lanes hold at one step. Each array has the lane axis last."""

    state: Floats
    """The world's true state."""
    observed: Floats
    """Its reading, after the sensor's stages."""
    live: Mask


def count_late_steps(arm: BoundArm, slot: str | None = None) -> int:
    """Add up the longest delay of each stage of an arm, or of one slot of it, and round that up to whole steps."""
    stages = [bound for bound in arm.stages if slot is None or bound.site.slot == slot]
    return math.ceil(sum(bound.lateness.max() for bound in stages))


def count_lead_in_steps(arms: Sequence[BoundArm]) -> int:
    """Say how early the commands must begin for the stack to hold what it would have. The arms share a structure."""
    steps = 1 + max(count_late_steps(arm) for arm in arms)
    if any(bound.stage.phase == "conditioning" and bound.site.slot == "actuator" for bound in arms[0].stages):
        steps += _STEPS_TO_FILL_A_LAG
    return steps


class OpenLoop:
    """Runs the engine's loop on given commands, from given initial states.

    Attributes:
        order: The number of the world's own states, without any outputs that it carries among them.
        most_lanes: The most lanes that should be run at once.
    """

    def __init__(self, plan: Plan, world: Pushable) -> None:
        spec = plan.spec
        self._world = world
        self._policy = _Scripted()
        self._group = replace(plan.groups[0], policy=self._policy, schedule=ActionSchedule.of(spec.command))
        self.order = spec.state.width - spec.carried_outputs
        self.most_lanes = min(_MOST_LANES, spec.most_lanes or _MOST_LANES)

    def run(
        self, arms: Sequence[BoundArm], arm_of_lane: Ints, commands: Floats, lead_in: int, starts: Floats
    ) -> Iterator[Sample]:
        """Yield a sample before each step that follows the lead-in. It must be used or copied before the next.

        Args:
            arms: Arms of one structure.
            arm_of_lane: Each lane's index among them.
            commands: Shape (steps, commands, lanes), with the lead-in first.
            lead_in: The number of steps that only fill the stack.
            starts: The states to which the world is then set. Shape (order, lanes).
        """
        zeros = np.zeros_like(arm_of_lane)  # Every lane has the first seed and the first task.
        self._policy.commands = commands
        lanes = Lanes(zeros, zeros)
        circuit = Circuit(EpisodeBatch(replace(self._group, arms=arms), arm_of_lane, zeros, zeros), lanes)
        for step in range(-lead_in, len(commands) - lead_in):
            if step == 0:
                change = np.zeros_like(circuit.world["state"])
                change[: self.order] = starts - circuit.world["state"][: self.order]
                self._world.restart(circuit.world, change, lanes)
            readings = circuit.sense()
            if step >= 0:
                yield Sample(circuit.world["state"], readings.observed, lanes.live)
            circuit.act(readings)
            lanes.step += 1

    @np.errstate(all="ignore")
    def find_equilibria(self, arms: Sequence[BoundArm], commands: Floats, guesses: Floats) -> dict[BoundArm, Floats]:
        """Find the states that constant commands would hold still, by one step of Newton's method.

        That step is exact for a linear plant.

        Args:
            arms: Any arms.
            commands: The constant commands of each case. Shape (commands, cases).
            guesses: The states from which the step is taken. Shape (order, cases).

        Returns:
            Each arm's states, of shape (order, cases).
        """
        # Each case is tried from its guess, and from the guess with 1 added to each state in turn.
        perturbations = np.hstack([np.zeros((self.order, 1)), np.eye(self.order)])
        starts = (guesses[:, :, None] + perturbations[:, None, :]).reshape(self.order, -1)
        lane_commands = commands.repeat(self.order + 1, axis=1)

        equilibria = {}
        for batch in self._batch_by_lead_in(arms, lanes_per_arm=starts.shape[1]):
            for arm, ends in zip(batch, self._hold_commands(batch, lane_commands, starts), strict=True):
                drifts = np.nan_to_num(ends - starts).reshape(self.order, guesses.shape[1], -1)
                drifts = drifts.transpose(1, 0, 2)  # (cases, order, 1 + order)
                drift_at_guess = drifts[..., :1]
                jacobian = drifts[..., 1:] - drift_at_guess
                newton_step = np.linalg.pinv(jacobian, rcond=_DRIFT_RCOND) @ drift_at_guess
                equilibria[arm] = guesses - newton_step[..., 0].T
        return equilibria

    def _batch_by_lead_in(self, arms: Sequence[BoundArm], lanes_per_arm: int) -> Iterator[list[BoundArm]]:
        """Batch the arms that share a structure and a lead-in, so that each runs exactly as it would alone."""
        groups: defaultdict[Hashable, list[BoundArm]] = defaultdict(list)
        for arm in arms:
            groups[arm.structure, count_lead_in_steps([arm])].append(arm)
        most_arms = max(1, self.most_lanes // lanes_per_arm)
        for group in groups.values():
            for first in range(0, len(group), most_arms):
                yield group[first : first + most_arms]

    def _hold_commands(self, arms: Sequence[BoundArm], commands: Floats, starts: Floats) -> list[Floats]:
        """Hold commands of shape (commands, lanes), and give each arm's last states, of shape (order, lanes)."""
        lead_in = count_lead_in_steps(arms)
        arm_of_lane = np.arange(len(arms)).repeat(starts.shape[1])
        lane_commands = np.tile(commands, len(arms))
        script = np.broadcast_to(lane_commands, (lead_in + _STEPS_TO_SEE_A_DRIFT, *lane_commands.shape))
        samples = self.run(arms, arm_of_lane, script, lead_in, np.tile(starts, len(arms)))
        states = [sample.state[: self.order].copy() for sample in samples]
        return np.split(states[-1], len(arms), axis=1)
