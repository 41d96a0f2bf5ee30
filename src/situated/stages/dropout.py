from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np

from situated.core.arrays import Floats, State
from situated.core.component import Shares, numeric
from situated.core.errors import InputError
from situated.core.keyed import uniforms
from situated.core.lanes import Lanes
from situated.core.text import spell
from situated.stages.base import SignalStage, Site, in_window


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

    def parameters(self, site: Site) -> State:
        rate = begins = goes_on = site.spread("rate", self.rate)
        if self.burst is not None:
            burst = site.spread("burst", self.burst)
            if (rate > burst / (1 + burst)).any():
                raise InputError(
                    f"bursts of mean length {spell(self.burst)} cannot lose a share of {spell(self.rate)}, since at "
                    "least one step arrives between two bursts. Keep rate at or below burst / (1 + burst)."
                )
            begins, goes_on = rate / (burst * (1 - rate)), 1 - 1 / burst
        chain = {"rate": rate, "begins": begins, "goes_on": goes_on, "lost": np.zeros(len(rate), np.bool_)}
        return chain | {
            "holds": np.array(self.fill == "hold"),
            "neutral": site.signal.neutral[site.channels],
            "counts": np.zeros(4),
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
        lossy = site.channels[site.spread("rate", self.rate) > 0]
        sends_zero = self.fill == "zero" and site.slot in ("actuator", "body")
        if sends_zero and (bounds := site.signal.range_missed(site.signal.neutral[lossy], lossy)):
            yield f'{site.path} has a fill of zero, which is outside {bounds}. Consider fill = "hold".'

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        # The chain starts in its long-run state, so that short episodes lose the declared share too.
        chance = state["rate"] if lanes.step == 0 else np.where(state["down"], state["goes_on"], state["begins"])
        keys, key_of_lane = lanes.keys(site.path)
        state["down"] = uniforms(keys, lanes.step, 0)[key_of_lane] < chance
        acting = in_window(state, lanes) & (lanes.step > 0)  # step 0 always arrives
        lost = state["down"] & acting
        losses = lost.sum(axis=0)
        state["counts"] += [losses, len(x) * acting, losses, (lost & ~state["lost"]).sum(axis=0)]
        state["lost"] = lost
        state["output"] = np.where(lost, np.where(state["holds"], state.get("output", x), state["neutral"]), x)
        return state["output"]
