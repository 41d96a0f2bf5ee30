from typing import Literal

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.stages.base import Site
from situated.stages.late import Late


class Inference(Late):
    """The simulated time from asking the controller to having its answer. Older commands run meanwhile.

    The entries of a chunk whose steps have passed are skipped, which a delay after the controller would not do.
    """

    kind: Literal["inference"] = "inference"

    def parameters(self, site: Site) -> State:
        if self.channels is not None or isinstance(self.steps, tuple) or isinstance(self.ms, tuple):
            raise InputError("an answer arrives whole. Give one number, and no channels.")
        length = self._length(site)
        return self._waiting(site, length, waits=bool(length.any()))

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["steps"].any()

    def lateness(self, site: Site) -> Floats:
        return self._length(site)
