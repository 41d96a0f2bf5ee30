"""The `recode` stage: symbols that are taken for others."""

from collections.abc import Hashable, Iterable
from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.fields import SymbolMap
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Recode(SignalStage):
    """Replaces symbols, all at once. Symbols that are not listed pass through."""

    kind: Literal["recode"] = "recode"
    map: SymbolMap

    def parameters(self, site: Site) -> State:
        if not site.signal.is_integer[site.channels].all():
            raise InputError("recode replaces symbols, and this signal is continuous. Use gain, bias or limit.")
        old = _symbols_as_numbers(self.map.keys(), site)
        new = _symbols_as_numbers(self.map.values(), site)
        if len(set(old)) < len(old):
            raise InputError("map lists one symbol twice, under two spellings. Keep one.")
        return {"old": old, "new": new}

    def stays_in_range(self) -> bool:
        return True

    def has_zero_strength(self, parameters: State) -> bool:
        return bool((parameters["old"] == parameters["new"]).all())

    def structure(self, parameters: State) -> Hashable:
        return len(self.map)

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        output = x
        for old, new in zip(state["old"], state["new"], strict=True):
            output = np.where(x == old, new, output)
        return output


def _symbols_as_numbers(symbols: Iterable[str | float], site: Site) -> Floats:
    """Give each symbol's number. Raises `InputError` for one that is not a value of all the stage's channels."""
    channels = site.channels.tolist()
    return np.array([site.signal.parse_values("map", symbol, channels)[0] for symbol in symbols])
