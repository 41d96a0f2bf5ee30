"""The `inference` stage: the time that a controller takes to answer.

A chunk here is an action chunk: several commands that the controller gives in one answer.
"""

from typing import Literal

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError
from situated.stages.base import AnswerStage, Timing
from situated.stages.late import Late
from situated.stages.site import Site


class Inference(Late, AnswerStage):
    """The simulated time from asking the controller to having its answer. Older commands run meanwhile.

    The entries of a chunk whose steps have passed are skipped, which a delay after the controller would not do.
    """

    kind: Literal["inference"] = "inference"

    def parameters(self, site: Site) -> State:
        if self.channels is not None or isinstance(self.steps, tuple) or isinstance(self.ms, tuple):
            raise InputError("an answer arrives whole. Give one number, and no channels.")
        lateness = self._lateness(site)
        return self._shared_parameters(site, lateness, is_ever_late=bool(lateness.any()))

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["steps"].any()

    def timing(self, site: Site) -> Timing:
        return Timing(self._lateness(site))

    def latency(self, state: State) -> Ints:
        steps: Ints = state["steps"][0]
        return steps

    def fill_wait(self, state: State, waiting: Mask, command: Floats) -> Floats:
        fill = np.where(state["fill_at_rest"], state.get("rest", state["fill"]), state["fill"])
        # Before any answer has arrived, `command` is taken from the first, which is what "first" asks for.
        return np.where(waiting & ~state["fill_with_first"], fill, command)
