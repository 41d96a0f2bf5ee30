"""One stage of a batch while it runs. `channels`, `start` and `stop` are applied here, once for every kind."""

from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State, make_index
from situated.core.jit import interpretable_kernel
from situated.core.keyed import draw_uniforms
from situated.core.lanes import Lanes
from situated.engine.loop.arm import BoundStage
from situated.engine.loop.drawing import Variants
from situated.stages.base import ALWAYS, NEVER, AnswerStage, SignalStage, in_window


class _Opening(NamedTuple):
    """Where a stage's window is open. That seldom changes, so it is not worked out on every step."""

    windows: Ints
    """The lanes' windows. Dropping lanes replaces that array."""
    next_change: int
    """The next step on which any of them opens or closes."""
    is_open: Mask
    is_open_anywhere: bool
    is_absent_everywhere: bool
    """Whether the stage only holds a place in all the lanes, as it does once those that have it are dropped."""


def _find_opening(state: State, lanes: Lanes) -> _Opening:
    windows = state["window"]
    is_open = in_window(state, lanes)
    return _Opening(
        windows=windows,
        next_change=int(windows.min(where=windows > lanes.step, initial=NEVER)),
        is_open=is_open,
        is_open_anywhere=bool(is_open.any()),
        is_absent_everywhere=bool((windows[0] >= NEVER).all()),
    )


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
        self._rows = make_index(self.site.channels)
        self._last_opening: _Opening | None = None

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

    def _opening(self) -> _Opening:
        """Say where the window is open on this step."""
        opening = self._last_opening
        if opening is None or self._lanes.step >= opening.next_change or self.state["window"] is not opening.windows:
            opening = _find_opening(self.state, self._lanes)
            self._last_opening = opening
        return opening

    def may_act(self) -> bool:
        """Say whether the window is open in any lane on this step."""
        return self._acts_always or self._opening().is_open_anywhere

    def acting(self) -> Mask:
        """Find the live lanes in which the stage acts on this step."""
        if self._acts_always:
            return self._lanes.live
        return self._opening().is_open & self._lanes.live

    def step(self, signal: Floats) -> Floats:
        """Apply the stage to a whole signal, of shape (channels, lanes), in its own channels and its own window."""
        assert isinstance(self.stage, SignalStage)
        if not self._acts_always and self._opening().is_absent_everywhere:
            return signal
        inputs = signal if self._has_all_channels else signal[self._rows]
        outputs = self.stage.step(self.state, inputs, self.site, self._lanes)
        if self._acts_always and self._has_all_channels:
            return outputs
        changed = signal.copy()
        if self._acts_always:
            changed[self._rows] = outputs
        else:
            _write_where_acting(changed, self.site.channels, outputs, self._opening().is_open, self._lanes.live)
        return changed


@interpretable_kernel
def _write_where_acting(signal: Floats, channels: Ints, outputs: Floats, is_open: Mask, live: Mask) -> None:
    """Write a stage's outputs into its channels of a signal, in the live lanes whose window is open."""
    for row in range(len(channels)):
        values = signal[channels[row]]
        new_values = outputs[row]
        for lane in range(len(values)):
            values[lane] = new_values[lane] if is_open[lane] & live[lane] else values[lane]
