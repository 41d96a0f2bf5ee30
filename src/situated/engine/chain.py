"""A batch's stages while they run. `channels`, `start` and `stop` are applied here, once for every kind."""

import numpy as np

from situated.core.arrays import Floats, Mask, State, in_every_lane
from situated.core.lanes import Lanes
from situated.engine.batch import Batch
from situated.stages import TRANSPORT
from situated.stages.base import NEVER, SignalStage, WorldStage


class _Running:
    def __init__(self, batch: Batch, place: int, lanes: Lanes) -> None:
        placed = [wiring.stages[place] for wiring in batch.wirings]
        self.stage, self.site, self._lanes = placed[0].stage, placed[0].site, lanes
        parameters = batch.parameters([each.parameters for each in placed])
        self.state = lanes.own(self.stage.start(parameters, self.site, lanes))
        windows = [each.stage.window() for each in placed]
        self.edges = {0, *(step for window in windows for step in window)}
        self._always = set(windows) == {(0, NEVER)}
        self._window = lanes.own({} if self._always else {"steps": batch.values(windows)})
        self._everywhere = np.array_equal(self.site.channels, np.arange(self.site.signal.width))

    def acting(self) -> Mask:
        if self._always:
            return self._lanes.live
        first, stop = self._window["steps"]
        acting: Mask = (first <= self._lanes.step) & (self._lanes.step < stop) & self._lanes.live
        return acting

    def __call__(self, x: Floats) -> Floats:
        assert isinstance(self.stage, SignalStage)
        own = x if self._everywhere else x[self.site.channels]
        changed = self.stage.step(self.state, own, self.site, self._lanes)
        if not self._always:
            changed = np.where(self.acting(), changed, own)
        if self._everywhere:
            return changed
        out = x.copy()
        out[self.site.channels] = changed
        return out


class _Chain(list[_Running]):
    def __call__(self, x: Floats) -> Floats:
        for stage in self:
            x = stage(x)
        return x


class Stages:
    """The chains of one batch, each named for the signal that it gives."""

    def __init__(self, batch: Batch, lanes: Lanes) -> None:
        self._lanes = lanes
        self._world = batch.rig.world
        reading = self._world.reading
        bounds = {"low": reading.low, "high": reading.high} if reading.any_whole else {}
        self._range = lanes.own({name: in_every_lane(bound, len(lanes)) for name, bound in bounds.items()})
        self._is_discrete = bool(self._world.command.discrete.all())
        self.goal, self._conditioning, self._transport, self._drive = _Chain(), _Chain(), _Chain(), _Chain()
        self._environment: list[tuple[WorldStage, _Running]] = []
        for place, placed in enumerate(batch.wirings[0].stages):
            running = _Running(batch, place, lanes)
            if isinstance(placed.stage, WorldStage):
                self._environment.append((placed.stage, running))
            elif placed.site.slot == "sensor":
                (self._transport if placed.stage.kind in TRANSPORT else self._conditioning).append(running)
            else:
                (self.goal if placed.site.slot == "goal" else self._drive).append(running)
        self._tuners = [(stage, running) for stage, running in self._environment if stage.tunes()]
        self._retune_at = {step for _, running in self._tuners for step in running.edges}
        self._nominal = lanes.own({})

    def measured(self, reading: Floats) -> Floats:
        if self._range:  # what the world itself gives is never clipped, even outside its declared range
            self._range["low"] = np.minimum(self._range["low"], reading)
            self._range["high"] = np.maximum(self._range["high"], reading)
        return self._conditioning(reading)

    def observed(self, measured: Floats) -> Floats:
        return self._world.reading.rounded(self._transport(measured), **self._range)

    def applied(self, sent: Floats) -> Floats:
        if not self._drive and self._is_discrete:  # such commands have been checked to be whole
            return sent
        return self._world.command.rounded(self._drive(sent))

    def _retune(self, world: State) -> None:
        if self._lanes.step == 0:
            names = {name for stage, _ in self._tuners for name in stage.tunes()}
            self._nominal.update(self._world.nominal(sorted(names), self._lanes))
        physics = dict(self._nominal)
        for stage, running in self._tuners:
            stage.tune(running.state, physics, running.acting())
        self._world.tune(world, physics, self._lanes)

    def before_reading(self, world: State) -> None:
        if self._lanes.step in self._retune_at:
            self._retune(world)
        for stage, running in self._environment:
            if (acting := running.acting()).any():
                stage.before_reading(running.state, world, acting, running.site, self._lanes)

    def after_move(self, world: State, before: Floats) -> None:
        for stage, running in self._environment:
            stage.after_move(running.state, world, before, running.acting())
