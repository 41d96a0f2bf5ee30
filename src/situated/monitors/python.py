"""The `python` monitor, which is the user's own code."""

from collections.abc import Hashable
from typing import Annotated, Any, Literal, get_args

import numpy as np

from situated.controllers.base import Plant
from situated.core.arrays import Floats, State
from situated.core.fields import FieldCheck
from situated.core.keyed import MONITOR_STREAM
from situated.core.lanes import Lanes
from situated.core.signals import Signal, vector_signal
from situated.core.structure import Structure
from situated.monitors.base import Monitor, SignalName, Signals
from situated.usercode.batched import BatchCode
from situated.usercode.loading import UserCode
from situated.usercode.part import OwnCode

_SCORE = vector_signal(1)
_SIGNAL_NAMES = get_args(SignalName)


def _parse_signal_names(value: Any) -> tuple[str, ...]:
    if not (isinstance(value, list) and value and all(name in _SIGNAL_NAMES for name in value)):
        raise ValueError(f"must list some of {', '.join(_SIGNAL_NAMES)}. A monitor never sees the true state")
    return tuple(dict.fromkeys(value))


_SignalNames = Annotated[
    tuple[SignalName, ...], FieldCheck(_parse_signal_names, f"a list of {', '.join(_SIGNAL_NAMES)}", {"type": "array"})
]


class Python(OwnCode, Monitor):
    """The user's own score: a function of a batch of readings, or an object with `start` and `step`."""

    kind: Literal["python"] = "python"
    sees: _SignalNames | None = None
    """If given, it gets a dict of these signals in place of the readings."""

    def signals(self) -> tuple[SignalName, ...]:
        if self.sees:
            return self.sees
        return (self.reads,)

    def parameters(self, world: Plant, code: UserCode) -> State:
        input_signal = self._input_signal(world)
        batch_code = BatchCode(code.load(self.entry), self.kwargs, world.dt, who="the monitor", stream=MONITOR_STREAM)
        # A state holds only arrays, so each lane gets a reference to these two objects.
        return {"code": np.array(batch_code, dtype=object), "input_signal": np.array(input_signal, dtype=object)}

    def _input_signal(self, world: Plant) -> Signal:
        """Describe what the user's code is handed: the reading, or a dict of the signals that it `sees`."""
        if not self.sees:
            return world.reading
        structures: dict[str, Structure] = {}
        for name in self.sees:
            if name in ("command", "sent"):
                structures[name] = world.command.structure
            else:
                structures[name] = world.reading.structure
        return Signal(structures)

    def structure(self, parameters: State) -> Hashable:
        return self.identity(), self.sees

    def start(self, parameters: State, lanes: Lanes) -> State:
        # Each arm has made its own copy of the code, and the one that is started must outlast the first lane.
        code = np.repeat(parameters["code"][:1], len(lanes))
        user_state: State = code[0].start(lanes)
        return parameters | {"code": code} | user_state

    def step(self, state: State, signals: Signals, lanes: Lanes) -> Floats:
        batch_code = state["code"][0]
        inputs = np.vstack(list(signals.values()))
        score: Floats = batch_code.step(state, inputs, state["input_signal"][0], _SCORE, lanes)[0]
        for lane in np.flatnonzero(np.isnan(score) & lanes.live).tolist():
            lanes.fail(lane, "the monitor gave NaN, which could never be an alarm")
        return score
