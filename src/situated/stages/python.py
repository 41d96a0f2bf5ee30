from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
from pydantic import Field

from situated.core.arrays import Floats, State
from situated.core.batchcode import BatchCode
from situated.core.component import Entry, FileNames, as_table
from situated.core.fingerprint import object_hash
from situated.core.lanes import Lanes
from situated.core.signals import vector
from situated.core.usercode import UserCode
from situated.stages.base import SignalStage, Site


class Python(SignalStage):
    """The user's own function of (episodes, channels), or object with `start` and `step`."""

    kind: Literal["python"] = "python"
    entry: Entry
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Passed to a class when it is made, or to a function on every call. They may also stand beside `entry`."""
    files: FileNames = ()

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        own = {key: value for key, value in table.items() if key in cls.study_keys()}
        beside = {key: value for key, value in table.items() if key not in own}
        return own | {"kwargs": as_table(own.get("kwargs", {}), f"{path}.kwargs") | beside}

    def names_code(self) -> bool:
        return True

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return code.fingerprint(self.entry, self.files)

    def parameters(self, site: Site) -> State:
        code = BatchCode(site.code.load(self.entry), self.kwargs, site.path, site.world.dt)
        return {"code": np.array(code, dtype=object)}

    def has_zero_strength(self, parameters: State) -> bool:
        return False

    def structure(self, parameters: State) -> Hashable:
        return self.entry if isinstance(self.entry, str) else id(self.entry), object_hash(self.kwargs)

    def start(self, parameters: State, site: Site, lanes: Lanes) -> State:
        own: State = parameters["code"][0].start(lanes)
        return parameters | own

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        signal = vector(len(x))
        return np.where(lanes.live, state["code"][0].step(state, x, signal, signal, lanes), x)
