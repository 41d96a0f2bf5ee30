"""The `dropout` stage: lost packets."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError
from situated.core.fields import Shares, numeric
from situated.core.jit import kernel
from situated.core.keyed import draw_uniforms
from situated.core.lanes import Lanes
from situated.core.text import format_value
from situated.stages.base import SignalStage
from situated.stages.site import Site


class Dropout(SignalStage):
    """A link that loses steps. It is a two-state Markov chain, and its channels travel in one packet.

    A burst ends with chance 1 / burst, and begins with chance rate / (burst * (1 - rate)).
    """

    phase = "transport"

    kind: Literal["dropout"] = "dropout"
    rate: Shares
    """The long-run share of steps that are lost."""
    burst: Annotated[float | tuple[float, ...], numeric(least=1, many=True)] | None = None
    """The mean length of a run of losses. Default: steps are lost independently."""
    fill: Literal["hold", "zero"] = "hold"
    """What a lost step gives: the last value that arrived, or the signal's neutral value."""

    def parameters(self, site: Site) -> State:
        rate = site.spread("rate", self.rate)
        if self.burst is None:
            begin_chance = rate
            continue_chance = rate
        else:
            burst = site.spread("burst", self.burst)
            if (rate > burst / (1 + burst)).any():
                raise InputError(
                    f"bursts of mean length {format_value(self.burst)} cannot lose a share of "
                    f"{format_value(self.rate)}, since at least one step arrives between two bursts. Keep rate at or "
                    "below burst / (1 + burst)."
                )
            begin_chance = rate / (burst * (1 - rate))
            continue_chance = 1 - 1 / burst
        return {
            "rate": rate,
            "begin_chance": begin_chance,
            "continue_chance": continue_chance,
            "was_lost": np.zeros(len(rate), np.bool_),
            "holds": np.array(self.fill == "hold"),
            "neutral": site.signal.neutral[site.channels],
            "counts": np.zeros(4),  # The share is losses over samples, and the mean burst is losses over bursts.
        }

    def stays_in_range(self) -> bool:
        return self.fill == "hold"

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["rate"].any()

    def is_random(self, parameters: State) -> bool:
        return True

    def quantities(self) -> tuple[str, ...]:
        return "share", "burst"

    def warnings(self, site: Site) -> Iterator[str]:
        yield from super().warnings(site)
        if self.fill != "zero" or not site.on_command:
            return
        lossy_channels = site.channels[site.spread("rate", self.rate) > 0]
        if missed_range := site.signal.describe_missed_range(site.signal.neutral[lossy_channels], lossy_channels):
            yield f'{site.path} has a fill of zero, which is outside {missed_range}. Consider fill = "hold".'

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        if lanes.step == 0:
            # The chain starts in its long-run state, so that short episodes lose the declared share too.
            chance = state["rate"]
        else:
            chance = np.where(state["is_down"], state["continue_chance"], state["begin_chance"])
        keys, key_of_lane = lanes.random_keys(site.path)
        state["is_down"] = draw_uniforms(keys, lanes.step, 0)[key_of_lane] < chance
        is_lost = _count_losses(state["counts"], state["is_down"], state["was_lost"], state["window"], lanes.step)
        state["was_lost"] = is_lost

        fill = np.where(state["holds"], state.get("output", x), state["neutral"])
        state["output"] = np.where(is_lost, fill, x)
        return state["output"]


@kernel
def _count_losses(counts: Floats, is_down: Mask, was_lost: Mask, window: Ints, step: int) -> Mask:
    """Find the samples that are lost on this step, as (channels, lanes), and add them to the stage's `counts`."""
    is_lost = np.empty_like(is_down)
    for channel in range(is_down.shape[0]):
        for lane in range(is_down.shape[1]):
            is_acting = (window[0, lane] <= step) & (step < window[1, lane]) & (step > 0)  # Step 0 always arrives.
            is_loss = is_down[channel, lane] & is_acting
            is_lost[channel, lane] = is_loss
            counts[0, lane] += is_loss
            counts[1, lane] += is_acting
            counts[2, lane] += is_loss
            counts[3, lane] += is_loss & ~was_lost[channel, lane]
    return is_lost
