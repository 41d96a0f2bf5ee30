"""One stage of a batch while it runs. `channels`, `start` and `stop` are applied here, once for every kind."""

from collections.abc import Sequence

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, per_lane
from situated.core.lanes import Lanes
from situated.engine.wiring import Placed
from situated.stages.base import NEVER, SignalStage


class Running:
    def __init__(self, placed: Sequence[Placed], of_lane: Ints, lanes: Lanes, until: Floats | None = None) -> None:
        """`placed` is the stage as each arm has it. With `until`, its output is that before that share of a step."""
        self.stage, self.site, self._lanes = placed[0].stage, placed[0].site, lanes
        parameters = per_lane([each.parameters for each in placed], of_lane)
        if until is not None:
            parameters = self.stage.earlier(parameters, until)
        self.state = lanes.own(self.stage.start(parameters, self.site, lanes))
        windows = [each.stage.window() for each in placed]
        self.edges = {0, *(step for window in windows for step in window)}
        self._always = set(windows) == {(0, NEVER)}
        self._window = lanes.own({} if self._always else {"steps": np.array(windows).T.take(of_lane, axis=-1)})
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
