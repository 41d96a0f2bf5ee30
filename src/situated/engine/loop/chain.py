"""A batch's stages while they run, sorted into the chains that the loop calls."""

from collections.abc import Sequence

import numpy as np

from situated.core.arrays import Floats, Ints, State, repeat_for_lanes
from situated.core.lanes import Lanes
from situated.engine.loop.arm import BoundStage
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.drawing import Variants
from situated.engine.loop.stage import StageRunner
from situated.engine.loop.tuning import ParameterTuner
from situated.stages.base import NEVER, WorldStage
from situated.worlds.abilities import AtRest, Converges
from situated.worlds.base import Drive


class Chain(list[StageRunner]):
    """Stages that a signal passes through in order."""

    def apply(self, signal: Floats) -> Floats:
        """Pass this step's signal, of shape (channels, lanes), through every stage."""
        for runner in self:
            signal = runner.step(signal)
        return signal


class StageChains:
    """All the stages of one batch, sorted by where in a step they act.

    Attributes:
        goal: The stages that act on the goal.
        inference: The stage that makes the controller's answers late, if there is one.
        disturbances: The first and the last step of each disturbance, of shape (disturbances, 2, lanes).
    """

    def __init__(self, batch: EpisodeBatch, world: State, lanes: Lanes) -> None:
        self._lanes = lanes
        self._simulator = batch.group.world
        self._spec = batch.group.spec
        self._is_command_discrete = bool(self._spec.command.discrete.all())

        # A reading of whole numbers is rounded after the sensor's stages, and held in this range.
        self._reading_range = lanes.track({})
        if self._spec.reading.has_integers:
            self._reading_range["low"] = repeat_for_lanes(self._spec.reading.low, len(lanes))
            self._reading_range["high"] = repeat_for_lanes(self._spec.reading.high, len(lanes))

        self.goal = Chain()
        self.inference: StageRunner | None = None
        self._conditioning = Chain()
        self._transport = Chain()
        self._drive = Chain()
        self._world_stages: list[tuple[WorldStage, StageRunner]] = []

        # A delay that ends inside a step gets the drive run once more for each part of the step before its last.
        self._switches = lanes.track({"until": batch.switches()})
        self._earlier_drives = [Chain() for _ in self._switches["until"]]

        runners = [self._start_stage(variants, world) for variants in batch.stages]

        self.disturbances = _disturbance_spans(batch, runners)
        self._tallying = [runner for runner in runners if runner.stage.quantities()]
        declared = zip(batch.bound_arms[0].stages, runners, strict=True)
        self._randomly_started = [runner for bound, runner in declared if bound.starts_at_random]
        self._tuner = ParameterTuner(self._simulator, batch.bound_arms[0].tuned, self._world_stages, lanes)
        self._retune_at = self._tuner.steps_with_changes()
        self._interfering = [(stage, runner) for stage, runner in self._world_stages if not stage.tunes(runner.site)]
        """The world's stages that may act on any step. The others act only through the tuner."""

        # A solver that stops early would be taken for the effect of a fault, so it converges from the first fault on.
        self._faults = lanes.track({})
        self._converge_at: set[int] = set()
        if isinstance(self._simulator, Converges):
            self._faults["first"] = _first_fault_steps(batch, runners)
            self._converge_at = set(np.unique(self._faults["first"]).tolist())

    def _start_stage(self, variants: Variants[BoundStage], world: State) -> StageRunner:
        """Start one stage, given as each lane has it, and add it to its chain."""
        slot = variants.parts[0].site.slot
        rest = None
        if isinstance(self._simulator, AtRest):
            rest = self._simulator.rest(slot, world)
        runner = StageRunner(variants, self._lanes, rest)

        stage = runner.stage
        if isinstance(stage, WorldStage):
            self._world_stages.append((stage, runner))
        elif stage.phase == "inference":
            self.inference = runner
        elif slot == "goal":
            self.goal.append(runner)
        elif slot == "sensor" and stage.phase == "transport":
            self._transport.append(runner)
        elif slot == "sensor":
            self._conditioning.append(runner)
        else:
            self._drive.append(runner)
            for chain, until in zip(self._earlier_drives, self._switches["until"], strict=True):
                chain.append(StageRunner(variants, self._lanes, rest, until))
        return runner

    def before_reading(self, world: State) -> None:
        """Make the changes to the world that are due before this step's reading."""
        lanes = self._lanes
        if lanes.step in self._converge_at:
            assert isinstance(self._simulator, Converges)
            self._simulator.converge(lanes.live & (self._faults["first"] == lanes.step), lanes)
        if lanes.step in self._retune_at:
            self._tuner.retune(world)
        for stage, runner in self._interfering:
            if runner.may_act():
                stage.before_reading(runner.state, world, runner.acting(), runner.site, lanes)

    def condition(self, clean: Floats) -> Floats:
        """Pass the clean reading through the sensor's conditioning, which gives the measured one."""
        if self._reading_range:
            # What the world itself gives is never clipped, even outside its declared range.
            self._reading_range["low"] = np.minimum(self._reading_range["low"], clean)
            self._reading_range["high"] = np.maximum(self._reading_range["high"], clean)
        return self._conditioning.apply(clean)

    def transport(self, measured: Floats) -> Floats:
        """Pass the measured reading through the sensor's transport, which gives the observed one."""
        observed = self._transport.apply(measured)
        if self._reading_range:
            return self._spec.reading.round_integers(observed, **self._reading_range)
        return observed

    def actuate(self, sent: Floats) -> Drive:
        """Pass the command that was sent through the actuator and the body, which gives the world's input."""
        if not self._drive and self._is_command_discrete:
            return Drive(sent)  # Such commands have been checked to be whole.
        rounded = self._spec.command.round_integers
        if not self._earlier_drives:
            return Drive(rounded(self._drive.apply(sent)))
        earlier = np.array([rounded(chain.apply(sent)) for chain in self._earlier_drives])
        applied = rounded(self._drive.apply(sent))
        return Drive(applied, earlier, self._switches["until"])

    def after_move(self, world: State, before: Floats) -> None:
        """Let stages change where the world has moved to, from the true state `before`."""
        for stage, runner in self._interfering:
            if runner.may_act():
                stage.after_move(runner.state, world, before, runner.acting())

    def tallies(self, ended: Ints, steps: int) -> Floats:
        """Give a total and a count for each of the arm's `quantities`, in lanes that have ended after `steps`.

        The shape is (2 * quantities, ended lanes).
        """
        rows = [runner.stage.tally(runner.state, ended, steps) for runner in self._tallying]
        for runner in self._randomly_started:
            starts = runner.state["window"][0, ended]
            rows.append(np.array([starts, np.ones(len(ended))]))
        rows.append(self._tuner.tallies(ended))
        return np.vstack(rows)


def _disturbance_spans(batch: EpisodeBatch, runners: Sequence[StageRunner]) -> Ints:
    """Give each disturbance's first and last step in every lane. Both are `NEVER` in a lane whose arm lacks it."""
    spans = []
    for runner in runners:
        disturbs = runner.variants.values(lambda variant: variant.disturbs)
        if disturbs.any():
            first, stop = runner.state["window"]
            spans.append(np.where(disturbs, [first, stop - 1], NEVER))
    return np.array(spans, np.int64).reshape(-1, 2, len(batch))


def _first_fault_steps(batch: EpisodeBatch, runners: Sequence[StageRunner]) -> Ints:
    """Give the first step on which any stage acts in each lane, or `NEVER`."""
    first_faults = np.full(len(batch), NEVER)
    for runner in runners:
        acts = runner.variants.values(lambda variant: variant.acts)
        starts = runner.state["window"][0]
        first_faults = np.where(acts, np.minimum(first_faults, starts), first_faults)
    return first_faults
