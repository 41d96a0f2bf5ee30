"""The `corrupt` stage: symbols that are changed at random."""

from typing import Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.errors import InputError
from situated.core.fields import Shares, SignalValue
from situated.core.keyed import draw_uniforms
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, in_window
from situated.stages.site import Site

_MOST_SYMBOLS = 2**24


class Corrupt(SignalStage):
    """With chance `rate`, a symbol becomes one of the channel's others, each as likely as the next."""

    kind: Literal["corrupt"] = "corrupt"
    rate: Shares
    to: SignalValue | None = None
    """If given, it becomes this symbol instead, as when a move slips to 0."""

    def parameters(self, site: Site) -> State:
        low = site.signal.low[site.channels]
        high = site.signal.high[site.channels]
        is_choice = site.signal.is_integer[site.channels] & (low < high) & (high - low < _MOST_SYMBOLS)
        if not is_choice.all():
            raise InputError("corrupt swaps symbols, and this signal is not a choice among some. Use noise.")
        rate = site.spread("rate", self.rate)
        if self.to is None:
            to = np.full(len(rate), np.nan)  # NaN stands for a symbol that is drawn.
        else:
            to = site.signal.parse_values("to", self.to, site.channels.tolist())
        return {
            "rate": rate,
            "to": to,
            "low": low,
            "symbol_count": high - low + 1,
            "counts": np.zeros(2),  # The symbols that were changed, and all that passed.
        }

    def stays_in_range(self) -> bool:
        return True

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["rate"].any()

    def is_random(self, parameters: State) -> bool:
        return True

    def quantities(self) -> tuple[str, ...]:
        return ("share",)

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        keys, key_of_lane = lanes.random_keys(site.path)
        channels = site.channels.tolist()
        # Each channel has two draws: one for whether its symbol is corrupted, and one for what it becomes.
        whether = np.array([draw_uniforms(keys, lanes.step, 2 * channel)[key_of_lane] for channel in channels])
        which = np.array([draw_uniforms(keys, lanes.step, 2 * channel + 1)[key_of_lane] for channel in channels])

        # Counting on from the next symbol, and wrapping round, reaches every symbol but the input itself.
        low = state["low"]
        symbol_count = state["symbol_count"]
        other_symbol = low + (x - low + 1 + np.floor(which * (symbol_count - 1))) % symbol_count
        replacement = np.where(np.isnan(state["to"]), other_symbol, state["to"])
        output = np.where(whether < state["rate"], replacement, x)

        changed_count = (output != x).sum(axis=0)
        passed_count = np.full(len(lanes), len(x))
        state["counts"] += in_window(state, lanes) * np.array([changed_count, passed_count])
        return output
