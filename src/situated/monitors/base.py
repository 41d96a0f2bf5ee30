"""What every monitor has in common. As with stages, values reach `step` through the state, one per lane."""

from abc import ABC, abstractmethod
from typing import Annotated, Literal

from situated.core.arrays import Floats, State
from situated.core.component import Component, StepNumber, numeric
from situated.core.lanes import Lanes
from situated.core.signals import Signal


class Monitor(Component, ABC):
    kind: str
    threshold: Annotated[float, numeric(least=0, infinite=True)]
    """A score strictly above this is an alarm."""
    reads: Literal["measured", "observed"] = "measured"
    """The reading before the sensor's transport, or after it."""
    window: StepNumber = 2
    """For how many steps after its last an injected disturbance still explains alarms."""

    @abstractmethod
    def parameters(self, reading: Signal) -> State: ...

    @abstractmethod
    def step(self, state: State, signal: Floats, lanes: Lanes) -> Floats:
        """Each lane's score."""
