"""What running a batch gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Bits, Floats, Ints, Mask, State

SUPERVISION_TOTALS = ("alarms", "explained_alarms", "interventions", "helped_steps")
"""The rows that follow the return in `BatchResult.totals`, if there is a monitor."""

PHYSICAL_TRACE, TOKEN_TRACE = range(2)
"""The rows of `BatchResult.digests`. The physical trace is the true states, and the token trace the commands."""


@dataclass(frozen=True, eq=False)
class BatchResult:
    """The facts of a batch's episodes.

    The last axis of every array is the episode's position in the batch, and so is the key of every dict of texts.
    """

    started: Mask
    """Whether the episode got as far as its first step without an error."""
    end: NDArray[np.int8]
    """How it ended, as an index into `ENDS`."""
    steps: Ints
    totals: Floats
    """The return, and with a monitor the rows of `SUPERVISION_TOTALS`."""
    account: Floats
    """With a monitor, the rows of `ACCOUNT`. Without one, it has no rows."""
    digests: Bits
    """The digests of the physical trace and of the token trace."""
    realised: Floats
    """A total and a count for each of the arm's `quantities`."""
    last_observed: Floats
    last_command: Floats
    final_state: Floats
    target: Floats
    """The target as it was when the episode ended."""
    metrics: list[State]
    """Each metric's columns."""
    drew: Mask
    """Whether the user's code drew random numbers from its `Batch`."""
    reasons: dict[int, str]
    """Why an episode ended in error."""
    truncated_early: Mask
    """Whether the world truncated the episode before its horizon."""
    blow_ups: dict[int, str]
    """How the simulator's physics went wrong, where it did."""
    unjudged: dict[int, str]
    """Why the world left an episode's ending unknown."""
