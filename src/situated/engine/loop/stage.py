"""One stage of a batch while it runs. `channels`, `start` and `stop` are applied here, once for every kind."""

import numpy as np

from situated.core.arrays import Floats, Ints, Mask
from situated.core.keyed import draw_uniforms
from situated.core.lanes import Lanes
from situated.engine.loop.arm import BoundStage
from situated.engine.loop.drawing import Variants
from situated.stages.base import ALWAYS, AnswerStage, SignalStage, in_window


class StageRunner:
    """A stage with its state, in which each lane has its own parameters.

    Args:
        variants: The stage as each lane has it. They differ only in their values.
        lanes: The batch's lanes.
        rest: The value of the stage's whole signal before step 0, if the world gives one.
        until: For each lane, a fraction of a step. If it is given, the stage gives its output before that moment.
    """

    def __init__(
        self,
        variants: Variants[BoundStage],
        lanes: Lanes,
        rest: Floats | None,
        until: Floats | None = None,
    ) -> None:
        self.variants = variants
        self.stage = variants.parts[0].stage
        self.site = variants.parts[0].site
        self._lanes = lanes
        windows = self._windows()
        self._acts_always = not self.stage.starts_at_random and bool((windows.T == ALWAYS).all())
        self._has_all_channels = np.array_equal(self.site.channels, np.arange(self.site.signal.width))

        aligned = self.stage.align([variant.parameters for variant in variants.parts])
        parameters = variants.parameters(aligned)
        if rest is not None and isinstance(self.stage, SignalStage | AnswerStage) and not self.site.zero_is_a_kick:
            parameters["rest"] = rest[self.site.channels]
        if until is not None:
            parameters = self.stage.parameters_before(parameters, until)
        parameters["window"] = windows
        self.state = lanes.track(self.stage.start(parameters, self.site, lanes))

    def _windows(self) -> Ints:
        """Give each lane's first step, and the step before which it stops, of shape (2, lanes)."""
        windows: Ints = self.variants.values(lambda variant: variant.window)
        if not self.stage.starts_at_random:
            return windows

        earliest, latest = self.variants.values(lambda variant: variant.stage.starts)
        choices = latest - earliest + 1
        keys, key_of_lane = self._lanes.random_keys(f"{self.site.path} start")
        start_shift = (draw_uniforms(keys, 0, 0)[key_of_lane] * choices).astype(np.int64)
        # A window of a set length moves as a whole, and any other keeps its end.
        has_length = self.variants.values(lambda variant: bool(variant.stage.length()))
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
