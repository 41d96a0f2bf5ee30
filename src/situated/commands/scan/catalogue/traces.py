"""What a change does to some episodes, found by setting them beside the same episodes without it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from situated.commands.scan.catalogue.trials import TrialEpisodes
from situated.core.arrays import Bits, Floats
from situated.core.lanes import Lanes
from situated.engine.loop.batch import ArmGroup, EpisodeBatch
from situated.engine.loop.circuit import Listener
from situated.engine.loop.step import Step
from situated.evidence.digests import update_digests

_NOT_RUN, _GOES_ON, _ENDS = range(3)
"""What the world made of an episode on one step."""
_SCORED_FACTS = ("end", "steps", "return", "info_end", "info_any")


class Difference(NamedTuple):
    """How some episodes differ from the same episodes on another arm."""

    in_states: bool
    """Whether a true state differs, on a step that both have, through the world's own steps or readings."""
    in_commands: bool
    """Whether a command differs although the world had given the same readings until then."""
    in_scoring: bool
    """Whether a return, an info or an ending differs."""


class Traces:
    """A digest of each signal on each step of some episodes, which are run as it is made.

    Args:
        trials: What runs them.
        batch: The episodes.
        horizon: The most steps to run.
    """

    def __init__(self, trials: TrialEpisodes, batch: EpisodeBatch, horizon: int) -> None:
        self._trials = trials
        self._batch = batch
        self._horizon = horizon
        shape = (horizon, len(batch))
        self._readings = np.zeros(shape, np.uint64)
        self._commands = np.zeros(shape, np.uint64)
        self._states = np.zeros(shape, np.uint64)
        self._progress = np.zeros(shape, np.int8)
        self._facts = trials.run(batch, self._make_listener, horizon).select(_SCORED_FACTS)

    def _make_listener(self, first: int, piece: EpisodeBatch) -> Listener:
        self._progress[:, first : first + len(piece)] = _NOT_RUN  # The piece may have been run before.
        return partial(self._note_step, first)

    def _note_step(self, first: int, step: Step, lanes: Lanes) -> None:
        places = (lanes.step, first + lanes.index)
        self._readings[places] = _digest(step.clean, lanes)
        self._commands[places] = _digest(step.applied, lanes)
        self._states[places] = _digest(step.next_state, lanes)
        progress = np.where(lanes.live, _GOES_ON, _NOT_RUN)
        for has_ended in (step.transition.terminated, step.transition.truncated):
            if has_ended is not None:
                progress[lanes.live & has_ended] = _ENDS
        self._progress[places] = progress

    def compare_with(self, group: ArmGroup) -> Difference:
        """Run the same episodes on the one arm of a group, and say how they differ."""
        batch = self._batch
        other = Traces(self._trials, EpisodeBatch(group, batch.arms, batch.tasks, batch.seeds), self._horizon)
        both_ran = (self._progress != _NOT_RUN) & (other._progress != _NOT_RUN)
        readings_have_parted = np.logical_or.accumulate(both_ran & (self._readings != other._readings))
        # From such a command on, the states differ whatever the world does. A batch's rounding can be enough.
        is_unexplained = both_ran & (self._commands != other._commands) & ~readings_have_parted
        is_comparable = both_ran & ~np.logical_or.accumulate(is_unexplained)
        # A world may leave any state as it ends an episode, so a step that ends only one of the two shows nothing.
        is_comparable &= self._progress == other._progress
        return Difference(
            in_states=bool((is_comparable & (self._states != other._states)).any()),
            in_commands=bool(is_unexplained.any()),
            in_scoring=not self._facts.equals(other._facts),
        )


def _digest(signal: Floats, lanes: Lanes) -> Bits:
    digests = np.zeros(len(lanes), np.uint64)
    update_digests(digests, lanes.live, signal)
    return digests
