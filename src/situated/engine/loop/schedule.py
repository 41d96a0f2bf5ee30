"""How often a controller is asked, and the shape of its answers."""

from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Ints
from situated.core.signals import Signal


@dataclass(frozen=True, eq=False)
class ActionSchedule:
    execute: int
    """The steps from one question to the next."""
    answer: Signal
    entries: Ints
    """For each entry of a chunk, its channels in the answer."""

    @classmethod
    def of(cls, command: Signal, chunk: int | None = None, execute: int | None = None) -> "ActionSchedule":
        answer = command if chunk is None else command.repeated(chunk)
        entries = [np.arange(span.start, span.stop).reshape(chunk or 1, -1) for _, _, span in answer.parts]
        return cls(execute or chunk or 1, answer, np.hstack(entries))
