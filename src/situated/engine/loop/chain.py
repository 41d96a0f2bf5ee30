"""A batch's stages while they run, sorted into the chains that the loop calls."""

import numpy as np

from situated.core.arrays import Floats, Ints, State, in_every_lane
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.stage import StageRunner
from situated.stages.base import NEVER, WorldStage
from situated.worlds.abilities import AtRest, Converges, Tunable
from situated.worlds.base import Drive


class _Chain(list[StageRunner]):
    def __call__(self, x: Floats) -> Floats:
        for stage in self:
            x = stage(x)
        return x


class Stages:
    """The chains of one batch, each named for the signal that it gives."""

    def __init__(self, batch: EpisodeBatch, world: State, lanes: Lanes) -> None:
        self._lanes = lanes
        self._world, self._spec, reading = batch.group.world, batch.group.spec, batch.group.spec.reading
        bounds = {"low": reading.low, "high": reading.high} if reading.any_whole else {}
        self._range = lanes.own({name: in_every_lane(bound, len(lanes)) for name, bound in bounds.items()})
        self._is_discrete = bool(self._spec.command.discrete.all())
        self.goal, self._conditioning, self._transport, self._drive = _Chain(), _Chain(), _Chain(), _Chain()
        self.inference: StageRunner | None = None
        self._environment: list[tuple[WorldStage, StageRunner]] = []
        self._counting: list[StageRunner] = []
        self._drawn_starts: list[StageRunner] = []
        spans = []
        first_faults = np.full(len(lanes), NEVER)
        # A delay that ends inside a step gets the drive run once more for each part of the step before its last.
        self._switches = lanes.own({"until": batch.values([arm.switches for arm in batch.bound_arms])})
        self._earlier_drives = [_Chain() for _ in self._switches["until"]]
        for bound in zip(*(arm.stages for arm in batch.bound_arms), strict=True):
            rest = self._world.rest(bound[0].site.slot, world) if isinstance(self._world, AtRest) else None
            runner = StageRunner(bound, batch.arm_of_lane, lanes, rest)
            stage, slot = runner.stage, runner.site.slot
            if isinstance(self._world, Converges):
                acts = batch.values([variant.acts for variant in bound])
                first_faults = np.where(acts, np.minimum(first_faults, runner.state["window"][0]), first_faults)
            if stage.quantities():
                self._counting.append(runner)
            if bound[0].starts_at_random:
                self._drawn_starts.append(runner)
            if any(disturbs := [variant.disturbs for variant in bound]):
                spans.append(np.where(batch.values(disturbs), runner.state["window"] - [[0], [1]], NEVER))
            if isinstance(stage, WorldStage):
                self._environment.append((stage, runner))
            elif stage.phase == "inference":
                self.inference = runner
            elif slot in ("goal", "sensor"):
                sensing = self._transport if stage.phase == "transport" else self._conditioning
                (self.goal if slot == "goal" else sensing).append(runner)
            else:
                self._drive.append(runner)
                for drive, until in zip(self._earlier_drives, self._switches["until"], strict=True):
                    drive.append(StageRunner(bound, batch.arm_of_lane, lanes, rest, until))
        self.disturbances = np.array(spans, np.int64).reshape(-1, 2, len(lanes))
        """Each one's first and last step in every lane."""
        self._converge_at = set(np.unique(first_faults).tolist()) if isinstance(self._world, Converges) else set()
        self._faults = lanes.own({"first": first_faults} if self._converge_at else {})
        self._tuned = batch.bound_arms[0].tuned
        self._tuners = [(stage, runner) for stage, runner in self._environment if stage.tunes(runner.site)]
        self._retune_at = {
            step for _, runner in self._tuners for step in (0, *np.unique(runner.state["window"]).tolist())
        }
        self._physics = lanes.own({"counts": np.zeros((len(self._tuned), 4, len(lanes)))})
        """For each tuned parameter: its value before, 1, its value after, and whether there is an after."""

    def measured(self, reading: Floats) -> Floats:
        if self._range:  # what the world itself gives is never clipped, even outside its declared range
            self._range["low"] = np.minimum(self._range["low"], reading)
            self._range["high"] = np.maximum(self._range["high"], reading)
        return self._conditioning(reading)

    def observed(self, measured: Floats) -> Floats:
        observed = self._transport(measured)
        return self._spec.reading.rounded(observed, **self._range) if self._range else observed

    def drive(self, sent: Floats) -> Drive:
        if not self._drive and self._is_discrete:  # such commands have been checked to be whole
            return Drive(sent)
        rounded = self._spec.command.rounded
        if not self._earlier_drives:
            return Drive(rounded(self._drive(sent)))
        earlier = np.array([rounded(drive(sent)) for drive in self._earlier_drives])
        return Drive(rounded(self._drive(sent)), earlier, self._switches["until"])

    def _retune(self, world: State) -> None:
        assert isinstance(self._world, Tunable)
        counts, names, lanes = self._physics["counts"], self._tuned, self._lanes
        if lanes.step == 0:
            counts[:, 0], counts[:, 1] = self._world.current(world, names, lanes), 1
        physics = dict(zip(names, counts[:, 0].copy(), strict=True))
        acted = np.zeros((len(names), len(lanes)), np.bool_)
        for stage, runner in self._tuners:
            stage.tune(runner.state, physics, runner.acting(), runner.site)
            acted[[names.index(name) for name in stage.tunes(runner.site)]] |= runner.acting()
        self._world.tune(world, physics, lanes)
        counts[:, 2] = np.where(acted, self._world.current(world, names, lanes), counts[:, 2])
        counts[:, 3] = np.maximum(counts[:, 3], acted)

    def before_reading(self, world: State) -> None:
        if self._lanes.step in self._converge_at:
            assert isinstance(self._world, Converges)
            self._world.converge(self._lanes.live & (self._faults["first"] == self._lanes.step), self._lanes)
        if self._lanes.step in self._retune_at:
            self._retune(world)
        for stage, runner in self._environment:
            if (acting := runner.acting()).any():
                stage.before_reading(runner.state, world, acting, runner.site, self._lanes)

    def after_move(self, world: State, before: Floats) -> None:
        for stage, runner in self._environment:
            stage.after_move(runner.state, world, before, runner.acting())

    def tallies(self, ended: Ints, steps: int) -> Floats:
        """A total and a count for each of the arm's `quantities`, in lanes that have ended after `steps`."""
        parts = [runner.stage.tally(runner.state, ended, steps) for runner in self._counting]
        parts += [np.array([runner.state["window"][0, ended], np.ones(len(ended))]) for runner in self._drawn_starts]
        return np.vstack([*parts, self._physics["counts"][..., ended].reshape(-1, len(ended))])
