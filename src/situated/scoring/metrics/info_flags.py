from dataclasses import dataclass

import numpy as np

from situated.core.arrays import Ints, State, as_flag
from situated.core.lanes import Lanes
from situated.scoring.metrics.base import Foresight, Metric
from situated.scoring.metrics.steps import Steps

_MOST_KEYS = 32


@dataclass(frozen=True)
class InfoFlags(Metric):
    """The world's flag under a key: on the last step, and on any. The keys that it gave help to find a wrong one."""

    key: str

    def start(self, lanes: Lanes, target_after: Foresight) -> State:
        end, ever = np.full((2, len(lanes)), np.nan)
        return {"end": end, "any": ever, "keys": np.full(len(lanes), None)}

    def update(self, state: State, steps: Steps) -> None:
        for infos in steps.infos:
            for lane, entries in infos.items():
                state["end"][lane] = as_flag(entries.get(self.key))
                state["keys"][lane] = {*(state["keys"][lane] or ()), *entries}
            state["any"] = np.fmax(state["any"], state["end"])

    def finish(self, state: State, ended: Ints, steps: int) -> State:
        given = (keys if keys is None else sorted(map(str, keys))[:_MOST_KEYS] for keys in state["keys"][ended])
        return {
            "info_end": state["end"][ended],
            "info_any": state["any"][ended],
            "info_keys": np.fromiter(given, object),
        }
