from collections.abc import Hashable, Mapping
from typing import Annotated, Any, Literal, get_args

import numpy as np

from situated.controllers.base import Plant
from situated.core.arrays import Floats, State
from situated.core.component import FieldCheck
from situated.core.keyed import MONITOR_STREAM
from situated.core.lanes import Lanes
from situated.core.signals import Signal, vector
from situated.core.structure import Structure
from situated.monitors.base import Monitor, Seen
from situated.usercode.batched import BatchCode
from situated.usercode.loading import UserCode
from situated.usercode.part import OwnCode

_SCORE = vector(1)


def _signal_names(value: Any) -> tuple[str, ...]:
    if not (isinstance(value, list) and value and all(name in get_args(Seen) for name in value)):
        raise ValueError(f"must list some of {', '.join(get_args(Seen))}. A monitor never sees the true state")
    return tuple(dict.fromkeys(value))


class Python(OwnCode, Monitor):
    """The user's own score: a function of a batch of readings, or an object with `start` and `step`."""

    kind: Literal["python"] = "python"
    sees: (
        Annotated[
            tuple[Seen, ...], FieldCheck(_signal_names, f"a list of {', '.join(get_args(Seen))}", {"type": "array"})
        ]
        | None
    ) = None
    """If given, it gets a dict of these signals in place of the readings."""

    def signals(self) -> tuple[Seen, ...]:
        return self.sees or (self.reads,)

    def parameters(self, world: Plant, code: UserCode) -> State:
        parts: dict[str, Structure] = {
            name: (world.command if name in ("command", "sent") else world.reading).structure for name in self.signals()
        }
        given = Signal(parts) if self.sees else world.reading
        own = BatchCode(code.load(self.entry), self.kwargs, world.dt, who="the monitor", stream=MONITOR_STREAM)
        return {"code": np.array(own, dtype=object), "given": np.array(given, dtype=object)}

    def structure(self, parameters: State) -> Hashable:
        return self.identity(), self.sees

    def start(self, parameters: State, lanes: Lanes) -> State:
        own: State = parameters["code"][0].start(lanes)
        return parameters | own

    def step(self, state: State, seen: Mapping[Seen, Floats], lanes: Lanes) -> Floats:
        score: Floats = state["code"][0].step(state, np.vstack(list(seen.values())), state["given"][0], _SCORE, lanes)[
            0
        ]
        for lane in np.flatnonzero(np.isnan(score) & lanes.live).tolist():
            lanes.fail(lane, "the monitor gave NaN, which could never be an alarm")
        return score
