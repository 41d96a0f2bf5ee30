"""What running a batch gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Bits, Floats, Ints, Mask, State


@dataclass(frozen=True, eq=False)
class BatchResult:
    """The last axis of every array is the episode's position in the batch."""

    started: Mask
    end: NDArray[np.int8]
    """A place in `ENDS`."""
    steps: Ints
    totals: Floats
    """The return, and with a monitor the alarms, explained alarms, interventions and steps under help."""
    account: Floats
    """With a monitor, the rows of `ACCOUNT`."""
    digests: Bits
    """Of the physical trace and of the token trace."""
    realised: Floats
    last_observed: Floats
    last_command: Floats
    final_state: Floats
    target: Floats
    """As it was when the episode ended."""
    metrics: list[State]
    drew: Mask
    """Whether the user's code asked for a keyed draw."""
    reasons: dict[int, str]
    """Why an episode ended in error."""
    truncated_early: Mask
    """Whether the world truncated the episode before its horizon."""
    blow_ups: dict[int, str]
    """How the simulator's physics went wrong, where it did."""
    unjudged: dict[int, str]
    """Why the world left an episode's ending unknown."""
