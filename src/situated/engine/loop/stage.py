"""One stage of a batch while it runs. `channels`, `start` and `stop` are applied here, once for every kind."""

from collections.abc import Sequence

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, per_lane
from situated.core.keyed import uniforms
from situated.core.lanes import Lanes
from situated.engine.loop.arm import BoundStage
from situated.stages.base import NEVER, AnswerStage, SignalStage, in_window


class StageRunner:
    def __init__(
        self, bound: Sequence[BoundStage], of_lane: Ints, lanes: Lanes, rest: Floats | None, until: Floats | None = None
    ) -> None:
        """`bound` is the stage as each arm has it. With `until`, its output is that before that share of a step.

        `rest` is the value of its signal before step 0, where the world says.
        """
        self.stage, self.site, self._lanes = bound[0].stage, bound[0].site, lanes
        parameters = per_lane([variant.parameters for variant in bound], of_lane)
        if rest is not None and isinstance(self.stage, SignalStage | AnswerStage) and not self.site.zero_kicks:
            parameters["rest"] = rest[self.site.channels]
        if until is not None:
            parameters = self.stage.earlier(parameters, until)
        stages = [variant.stage for variant in bound]
        self._always = {variant.window for variant in bound} == {(0, NEVER)} and not bound[0].starts_at_random
        window = np.array([variant.window for variant in bound]).T.take(of_lane, axis=-1)
        if bound[0].starts_at_random:
            keys, key_of_lane = lanes.keys(f"{self.site.path} start")
            choices, slides = np.array(
                [(stage.starts[1] - stage.starts[0] + 1, bool(stage.length())) for stage in stages]
            ).T[:, of_lane]
            later = (uniforms(keys, 0, 0)[key_of_lane] * choices).astype(np.int64)
            window = window + np.array([later, later * slides])
        self.state = lanes.own(self.stage.start(parameters | {"window": window}, self.site, lanes))
        self._everywhere = np.array_equal(self.site.channels, np.arange(self.site.signal.width))

    def acting(self) -> Mask:
        return self._lanes.live if self._always else in_window(self.state, self._lanes) & self._lanes.live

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
