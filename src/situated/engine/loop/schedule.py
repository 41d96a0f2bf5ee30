"""How often a controller is asked, and the shape of its answers."""

from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Ints
from situated.core.signals import Signal


@dataclass(frozen=True, eq=False)
class ActionSchedule:
    """When a controller is asked, and where its answer holds the command for each step."""

    execute: int
    """The steps from one call of the controller to the next."""
    answer: Signal
    """What the controller answers with: one command, or a chunk of them."""
    entries: Ints
    """For each command of a chunk, its channels in the answer. The shape is (commands, channels of a command)."""

    @classmethod
    def of(cls, command: Signal, chunk: int | None = None, execute: int | None = None) -> "ActionSchedule":
        """Make the schedule that a controller's keys describe.

        Args:
            command: The world's command.
            chunk: How many commands an answer holds. Default: one, without an axis for them.
            execute: The steps from one call to the next. Default: as many as an answer has commands.
        """
        if chunk is None:
            answer = command
            chunk = 1
        else:
            answer = command.repeat(chunk)
        if execute is None:
            execute = chunk
        entries = [np.arange(span.start, span.stop).reshape(chunk, -1) for _, _, span in answer.parts]
        return cls(execute, answer, np.hstack(entries))
