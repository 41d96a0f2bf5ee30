"""What every monitor has in common. As with stages, values reach `step` through the state, one per lane."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Annotated, Literal

from situated.controllers.base import Plant
from situated.core.arrays import Floats, Mask, State
from situated.core.component import StepNumber, numeric
from situated.core.lanes import Lanes
from situated.usercode.loading import UserCode
from situated.usercode.part import Part

Seen = Literal["measured", "observed", "command", "sent"]
"""The signals that a monitor may see. `sent` is the previous step's, and is zero at step 0."""


class Monitor(Part, ABC):
    threshold: Annotated[float, numeric(least=0, infinite=True)] | None = None
    """A score strictly above this is an alarm. Only a calibration can do without it."""
    reads: Literal["measured", "observed"] = "measured"
    """The reading before the sensor's transport, or after it."""
    window: StepNumber = 2
    """For how many steps after its last an injected disturbance still explains alarms."""

    def signals(self) -> tuple[Seen, ...]:
        """All that it is handed."""
        return (self.reads,)

    @abstractmethod
    def parameters(self, world: Plant, code: UserCode) -> State: ...

    def structure(self, parameters: State) -> Hashable:
        """What arms must agree on, beyond kind and signals, to share a batch."""
        return tuple(parameters["channels"].tolist())

    def start(self, parameters: State, lanes: Lanes) -> State:
        return parameters

    @abstractmethod
    def step(self, state: State, seen: Mapping[Seen, Floats], lanes: Lanes) -> Floats:
        """Each lane's score."""

    def alarmed(self, state: State, alarm: Mask) -> None:
        """Told which lanes this step's score set off."""
