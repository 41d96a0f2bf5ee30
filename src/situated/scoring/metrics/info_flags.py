"""The facts `info_end`, `info_any` and `info_keys`, which the rule `info` reads."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from situated.core.arrays import Ints, State, as_flag
from situated.core.lanes import Lanes
from situated.scoring.metrics.base import Foresight, Metric
from situated.scoring.metrics.steps import Steps

_MOST_KEYS = 32
"""The most keys of the info that are stored for an episode."""


@dataclass(frozen=True)
class InfoFlags(Metric):
    """The world's flag under a key: on the last step, and on any. The info's keys are kept to diagnose a typo.

    A flag is held as 1 or 0, or as NaN where the world gave neither true nor false.
    """

    key: str

    def start(self, lanes: Lanes, target_after: Foresight) -> State:
        return {
            "end": np.full(len(lanes), np.nan),
            "any": np.full(len(lanes), np.nan),
            "keys": np.full(len(lanes), None),
        }

    def update(self, state: State, steps: Steps) -> None:
        for infos in steps.infos:
            for lane, info in infos.items():
                state["end"][lane] = as_flag(info.get(self.key))
                if state["keys"][lane] is None:
                    state["keys"][lane] = set()
                state["keys"][lane].update(info)
            state["any"] = np.fmax(state["any"], state["end"])

    def finish(self, state: State, ended: Ints, steps: int) -> State:
        return {
            "info_end": state["end"][ended],
            "info_any": state["any"][ended],
            "info_keys": np.fromiter(map(_list_keys, state["keys"][ended]), object),
        }


def _list_keys(keys: set[Any] | None) -> list[str] | None:
    """Give an episode's keys as they are stored, or None if it had no info."""
    if keys is None:
        return None
    return sorted(map(str, keys))[:_MOST_KEYS]
