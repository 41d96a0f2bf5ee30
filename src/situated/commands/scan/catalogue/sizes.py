"""The size of each channel of the reading, which sets the scale of its noise and bias where no rule of thumb does.

A channel's size is its range in episodes that succeed. That follows a change of unit, and ignores a change of zero, as
from degrees to kelvins. A channel that hardly moves in those gets the range that a gently shaken command adds to it.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from situated.commands.scan.catalogue.trials import TrialEpisodes
from situated.core.arrays import Floats, Ints, Mask
from situated.core.component import StackChanges
from situated.core.lanes import Lanes
from situated.engine.loop.batch import EpisodeBatch
from situated.engine.loop.circuit import Listener
from situated.engine.loop.step import Step
from situated.scoring.outcomes import SUCCEEDED, score

SHAKES = (0.05, 0.005)
"""The noise that shakes a command, as a share of its size. The next is tried if no episode succeeds under one."""

_EPISODES = 20
"""About how many episodes a survey runs."""
_LEAST_SEEDS = 4
"""However many tasks there are, each gets this many episodes if anything is random."""
_TRIMMED = 0.1
"""The share of a task's episodes whose extremes are left out at each end, so that no lucky one sets a size."""
_ROUNDING_STEPS = 8
"""A range of no more than this many of a channel's last digits is only rounding."""
_ROUNDING_ABOUT_ZERO = 1e-13
"""So is a range that is as small as this, which is what is left when numbers of about 1 cancel."""
_LARGEST = 1e90
"""A cap on a size, which keeps the faults of a loop that diverges within what a study may declare."""
_IDLE_COMMAND = 1e-6
"""A command is idle if it stays within this share of its bounds, or of the largest command if it has none."""
_WIDEST_BOUNDS = 1e6
"""Bounds that are wider than this only stand for infinite ones."""


class _Extremes(NamedTuple):
    """The usual least and greatest value of each channel of a signal."""

    lows: Floats
    highs: Floats


class _Survey:
    """Each episode's extremes of the reading's numbers and of the command, from a trial that is run as it is made."""

    def __init__(self, trials: TrialEpisodes, changes: StackChanges) -> None:
        spec = trials.plan.spec
        group = trials.bind(changes)
        batch = trials.pick_episodes(group, _EPISODES, _LEAST_SEEDS)
        self._numbers = np.flatnonzero(~spec.reading.is_image)
        self._reading_width = spec.reading.width
        # Noise and bias act after these stages, which may change a channel's unit.
        self._is_converted = any(
            bound.site.slot == "sensor" and bound.stage.kind in ("gain", "remap") for bound in group.arms[0].stages
        )
        shape = (len(self._numbers) + spec.command.width, len(batch))
        self._lows = np.empty(shape)
        self._highs = np.empty(shape)
        self._tasks = batch.tasks
        outcomes = score(trials.run(batch, self._make_listener), trials.plan.study.rule)
        self.succeeded: Mask = outcomes.select(SUCCEEDED).to_series().to_numpy()

    def _make_listener(self, first: int, piece: EpisodeBatch) -> Listener:
        self._lows[:, first : first + len(piece)] = np.inf
        self._highs[:, first : first + len(piece)] = -np.inf
        return partial(self._note_step, first)

    def _note_step(self, first: int, step: Step, lanes: Lanes) -> None:
        reading = step.measured if self._is_converted else step.clean
        values = np.concatenate([reading[self._numbers], step.supervision.sent])
        counts = lanes.live & np.isfinite(values)
        episodes = first + lanes.index
        self._lows[:, episodes] = np.minimum(self._lows[:, episodes], np.where(counts, values, np.inf))
        self._highs[:, episodes] = np.maximum(self._highs[:, episodes], np.where(counts, values, -np.inf))

    @cached_property
    def _extremes(self) -> _Extremes:
        """The extremes over all tasks. Episodes that fail are left out, unless all do. No value at all gives zero."""
        counts = np.isfinite(self._lows).any(axis=0)
        if self.succeeded.any():
            counts &= self.succeeded
        lows = np.full(len(self._lows), np.inf)
        highs = -lows
        for task in np.unique(self._tasks[counts]):
            episodes = counts & (self._tasks == task)
            lows = np.minimum(lows, np.quantile(self._lows[:, episodes], _TRIMMED, axis=1, method="nearest"))
            highs = np.maximum(highs, np.quantile(self._highs[:, episodes], 1 - _TRIMMED, axis=1, method="nearest"))
        has_values = lows <= highs
        return _Extremes(*np.clip(np.where(has_values, [lows, highs], 0), -_LARGEST, _LARGEST))

    @property
    def reading(self) -> _Extremes:
        """An image's channels get zero."""
        extremes = np.zeros((2, self._reading_width))
        extremes[:, self._numbers] = np.array(self._extremes)[:, : len(self._numbers)]
        return _Extremes(*extremes)

    @property
    def command(self) -> _Extremes:
        return _Extremes(*np.array(self._extremes)[:, len(self._numbers) :])


class ReadingSizes:
    """The sizes of the reference's signals. A trial is run only once a size is asked for."""

    def __init__(self, trials: TrialEpisodes) -> None:
        self.trials = trials
        self._spec = trials.plan.spec

    @cached_property
    def _undisturbed(self) -> _Survey:
        return _Survey(self.trials, {})

    @cached_property
    def peaks(self) -> Floats:
        """The largest magnitude of each channel of the reading."""
        return np.asarray(np.abs(self._undisturbed.reading).max(axis=0))

    @cached_property
    def sizes(self) -> Floats:
        """The size of each channel of the reading, which is zero if nothing moves it."""
        lows, highs = self._undisturbed.reading
        sizes = highs - lows
        if shaken := self._survey_shaken():
            sizes = np.maximum(sizes, shaken.reading.highs - shaken.reading.lows - sizes)
        sizes[sizes <= self._measure_rounding()] = 0
        if self._spec.robot:
            for sensor in self._spec.robot.sensors:
                channels = list(self._spec.reading.select_channels([sensor.key]))
                # The axes of a sensor are as precise as one another, though a robot may move along only one.
                takes_largest = (sizes[channels] == 0) | bool(sensor.unit)
                sizes[channels] = np.where(takes_largest, sizes[channels].max(), sizes[channels])
        return sizes

    def _survey_shaken(self) -> _Survey | None:
        """Survey the loop under the hardest shake that it stands, or give None if there is none."""
        if self._undisturbed.succeeded.any():
            for share in SHAKES:
                if changes := self.shake(share):
                    survey = _Survey(self.trials, changes)
                    if survey.succeeded.any():
                        return survey
        return None

    def _measure_rounding(self) -> Floats:
        """Give the largest range of each channel that rounding alone could cause."""
        rounding = np.zeros(self._spec.reading.width)
        for _, leaf, span in self._spec.reading.parts:
            if leaf.dtype.kind == "f":
                rounding[span] = _ROUNDING_STEPS * float(np.finfo(leaf.dtype).eps) * self.peaks[span]
        return np.maximum(rounding, _ROUNDING_ABOUT_ZERO)

    @cached_property
    def _command_sizes(self) -> Floats:
        """How far each channel of the command goes from rest. An idle one takes its bounds, or the largest other's."""
        signal = self._spec.command
        sizes = np.abs(np.array(self._undisturbed.command) - signal.neutral).max(axis=0)
        sizes[signal.discrete] = 0
        half_widths = signal.high / 2 - signal.low / 2
        fallbacks = np.where(half_widths < _WIDEST_BOUNDS, half_widths, sizes.max())
        return np.where(sizes > _IDLE_COMMAND * fallbacks, sizes, fallbacks)

    def list_choices(self) -> Ints:
        """List the channels of the command that choose among symbols."""
        signal = self._spec.command
        return np.flatnonzero(signal.discrete & (signal.low < signal.high))

    def shake(self, share: float) -> StackChanges:
        """Give the changes that shake the command by a share of its size. There are none if that cannot be done."""
        changes: StackChanges = {}
        if len(choices := self.list_choices()):
            changes["actuator.trial-slip.kind"] = "corrupt"
            changes["actuator.trial-slip.channels"] = choices.tolist()
            changes["actuator.trial-slip.rate"] = share
        stds = np.where(self._spec.command.discrete, 0, share * self._command_sizes)
        if stds.any():
            changes["actuator.trial-shake.kind"] = "noise"
            changes["actuator.trial-shake.std"] = stds.tolist()
        if changes and not self.trials.accepts(changes):
            return {}
        return changes
