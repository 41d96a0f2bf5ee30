from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Ints, State, as_flag
from situated.core.lanes import Lanes
from situated.scoring.metrics.base import Metric, MetricStep

_MOST_KEYS = 32


@dataclass(frozen=True)
class InfoFlags(Metric):
    """The world's flag under a key: on the last step, and on any. The keys that it gave help to find a wrong one."""

    key: str

    def start(self, lanes: Lanes) -> State:
        end, ever = np.full((2, len(lanes)), np.nan)
        return {"end": end, "any": ever, "keys": np.full(len(lanes), None)}

    def update(self, state: State, step: MetricStep, lanes: Lanes) -> None:
        for lane, entries in step.info.items():
            state["end"][lane] = as_flag(entries.get(self.key))
            state["keys"][lane] = {*(state["keys"][lane] or ()), *entries}
        state["any"] = np.fmax(state["any"], state["end"])

    def finish(self, state: State, ended: Ints) -> State:
        given = (keys if keys is None else sorted(map(str, keys))[:_MOST_KEYS] for keys in state["keys"][ended])
        return {
            "info_end": state["end"][ended],
            "info_any": state["any"][ended],
            "info_keys": np.fromiter(given, object),
        }
