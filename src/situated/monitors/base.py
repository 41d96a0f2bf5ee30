"""What every monitor has in common. As with stages, values reach `step` through the state, one per lane."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Annotated, Literal

from situated.controllers.base import Plant
from situated.core.arrays import Floats, Mask, State
from situated.core.fields import StepNumber, numeric
from situated.core.lanes import Lanes
from situated.usercode.loading import UserCode
from situated.usercode.part import Part

SignalName = Literal["measured", "observed", "command", "sent"]
"""The signals that a monitor may see. `sent` is the previous step's, and is the neutral command at step 0."""

Signals = Mapping[SignalName, Floats]
"""One step's signals by name, each of shape (channels, lanes)."""


class Monitor(Part, ABC):
    """Gives each step a score, which raises an alarm when it is above the threshold."""

    threshold: Annotated[float, numeric(least=0, infinite=True)] | None = None
    """A score strictly above this is an alarm. Only a calibration can do without it."""
    reads: Literal["measured", "observed"] = "measured"
    """The reading that it watches: "measured" is before the sensor's transport, and "observed" is after it."""
    window: StepNumber = 2
    """For how many steps after it ends an injected disturbance still explains alarms."""

    def signals(self) -> tuple[SignalName, ...]:
        """Name all the signals that `step` is handed."""
        return (self.reads,)

    @abstractmethod
    def parameters(self, world: Plant, code: UserCode) -> State:
        """Give its values as arrays without a lane axis. Raises `InputError` if it does not fit the world."""

    def structure(self, parameters: State) -> Hashable:
        """Give what arms must agree on, beyond kind and signals, to share a batch."""
        return tuple(parameters["channels"].tolist())

    def start(self, parameters: State, lanes: Lanes) -> State:
        """Make its state for a batch, from the parameters of each lane."""
        return parameters

    @abstractmethod
    def step(self, state: State, signals: Signals, lanes: Lanes) -> Floats:
        """Give this step's score in each lane."""

    def on_alarm(self, state: State, alarm: Mask) -> None:
        """Take note of the lanes in which this step's score raised an alarm."""
