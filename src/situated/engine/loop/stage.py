"""One stage of a batch while it runs. `channels`, `start` and `stop` are applied here, once for every kind."""

from collections.abc import Sequence

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, assign_to_lanes
from situated.core.keyed import draw_uniforms
from situated.core.lanes import Lanes
from situated.engine.loop.arm import BoundStage
from situated.stages.base import ALWAYS, AnswerStage, SignalStage, in_window


class StageRunner:
    """A stage with its state, in which each lane has its own arm's parameters.

    Args:
        variants: The stage as each arm of the batch has it. They differ only in their values.
        arm_of_lane: For each lane, its index in `variants`.
        lanes: The batch's lanes.
        rest: The value of the stage's whole signal before step 0, if the world gives one.
        until: For each lane, a fraction of a step. If it is given, the stage gives its output before that moment.
    """

    def __init__(
        self,
        variants: Sequence[BoundStage],
        arm_of_lane: Ints,
        lanes: Lanes,
        rest: Floats | None,
        until: Floats | None = None,
    ) -> None:
        self.variants = variants
        self.stage = variants[0].stage
        self.site = variants[0].site
        self._lanes = lanes
        self._acts_always = not self.stage.starts_at_random and all(variant.window == ALWAYS for variant in variants)
        self._has_all_channels = np.array_equal(self.site.channels, np.arange(self.site.signal.width))

        parameters = assign_to_lanes([variant.parameters for variant in variants], arm_of_lane)
        if rest is not None and isinstance(self.stage, SignalStage | AnswerStage) and not self.site.zero_is_a_kick:
            parameters["rest"] = rest[self.site.channels]
        if until is not None:
            parameters = self.stage.parameters_before(parameters, until)
        parameters["window"] = self._windows(arm_of_lane)
        self.state = lanes.track(self.stage.start(parameters, self.site, lanes))

    def _windows(self, arm_of_lane: Ints) -> Ints:
        """Give each lane's first step, and the step before which it stops, of shape (2, lanes)."""
        windows: Ints = np.array([variant.window for variant in self.variants]).T.take(arm_of_lane, axis=-1)
        if not self.stage.starts_at_random:
            return windows

        stages = [variant.stage for variant in self.variants]
        choices = np.array([stage.starts[1] - stage.starts[0] + 1 for stage in stages])[arm_of_lane]
        keys, key_of_lane = self._lanes.random_keys(f"{self.site.path} start")
        start_shift = (draw_uniforms(keys, 0, 0)[key_of_lane] * choices).astype(np.int64)
        # A window of a set length moves as a whole, and any other keeps its end.
        has_length = np.array([bool(stage.length()) for stage in stages])[arm_of_lane]
        stop_shift = start_shift * has_length
        shifts: Ints = np.array([start_shift, stop_shift])
        return windows + shifts

    def acting(self) -> Mask:
        """Find the live lanes in which the stage acts on this step."""
        if self._acts_always:
            return self._lanes.live
        return in_window(self.state, self._lanes) & self._lanes.live

    def step(self, signal: Floats) -> Floats:
        """Apply the stage to a whole signal, of shape (channels, lanes), in its own channels and its own window."""
        assert isinstance(self.stage, SignalStage)
        inputs = signal if self._has_all_channels else signal[self.site.channels]
        outputs = self.stage.step(self.state, inputs, self.site, self._lanes)
        if not self._acts_always:
            outputs = np.where(self.acting(), outputs, inputs)
        if self._has_all_channels:
            return outputs
        changed = signal.copy()
        changed[self.site.channels] = outputs
        return changed
