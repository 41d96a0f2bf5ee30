from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.component import Shares, SignalValue
from situated.core.errors import InputError
from situated.core.keyed import uniforms
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, Site, in_window

_MOST_SYMBOLS = 2**24


class Corrupt(SignalStage):
    """With chance `rate`, a symbol becomes one of the channel's others, each as likely as the next."""

    kind: Literal["corrupt"] = "corrupt"
    rate: Shares
    to: SignalValue | None = None
    """If given, it becomes this symbol instead, as when a move slips to 0."""

    def parameters(self, site: Site) -> State:
        low, high = site.signal.low[site.channels], site.signal.high[site.channels]
        if not site.signal.whole[site.channels].all() or not ((low < high) & (high - low < _MOST_SYMBOLS)).all():
            raise InputError("corrupt swaps symbols, and this signal is not a choice among some. Use noise.")
        rate = site.spread("rate", self.rate)
        to = (
            np.full(len(rate), np.nan) if self.to is None else site.signal.values("to", self.to, site.channels.tolist())
        )
        return {"rate": rate, "to": to, "low": low, "symbols": high - low + 1, "counts": np.zeros(2)}

    def stays_in_range(self) -> bool:
        return True

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["rate"].any()

    def is_random(self, parameters: State) -> bool:
        return True

    def quantities(self) -> tuple[str, ...]:
        return ("share",)

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        keys, key_of_lane = lanes.keys(site.path)
        whether, which = (
            np.array([uniforms(keys, lanes.step, 2 * channel + use)[key_of_lane] for channel in site.channels.tolist()])
            for use in (0, 1)
        )
        wrong, low, symbols = whether < state["rate"], state["low"], state["symbols"]
        other = low + (x - low + 1 + np.floor(which * (symbols - 1))) % symbols
        out = np.where(wrong, np.where(np.isnan(state["to"]), other, state["to"]), x)
        state["counts"] += in_window(state, lanes) * np.array([(out != x).sum(axis=0), np.full(len(lanes), len(x))])
        return out
