from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, State
from situated.core.component import SignalValue, numeric
from situated.core.errors import InputError, unknown
from situated.core.jit import kernel
from situated.core.lanes import Lanes
from situated.core.limits import MOST_DELAY
from situated.core.text import spell
from situated.stages.base import SignalStage, Site

_BLOCK = 256


class Delay(SignalStage):
    """The input of step t - steps, and `fill` before there is one."""

    kind: Literal["delay"] = "delay"
    steps: Annotated[int | tuple[int, ...], numeric(whole=True, least=0, most=MOST_DELAY, many=True)]
    fill: SignalValue | None = None
    """"first" (the default for the goal and sensor), "zero" (the default for the actuator and body) or a value."""

    def _fill(self, site: Site) -> SignalValue:
        if self.fill is not None:
            return self.fill
        return "first" if site.slot in ("goal", "sensor") else "zero"

    def parameters(self, site: Site) -> State:
        steps, fill = site.spread("steps", self.steps), self._fill(site)
        if self.fill is None and fill == "zero" and steps.any() and not site.signal.has_neutral:
            raise InputError(
                "fill is missing. A discrete action has no neutral value, so say what the world gets until the "
                'first command arrives: an action such as fill = 0, or fill = "first".'
            )
        if isinstance(fill, str) and fill not in (words := ("first", "zero", *site.signal.symbols)):
            raise InputError(f"{unknown('fill', fill, words)} A number will do too.")
        named = fill in ("first", "zero")
        return {
            "steps": np.minimum(steps, site.world.horizon).astype(np.int32),
            "fill": np.zeros(len(steps)) if named else site.signal.values("fill", fill, site.channels.tolist()),
            "fill_with_first": np.array(fill == "first"),
        }

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["steps"].any()

    def lateness(self, site: Site) -> Floats:
        return site.spread("steps", self.steps)

    def conditions(self, site: Site) -> dict[str, str]:
        return {"delay_fill": f"{site.path}: {spell(self._fill(site), quote=False)}"}

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        if lanes.step == 0:
            fill = np.where(state.pop("fill_with_first"), x, state.pop("fill"))
            state["ring"] = np.repeat(fill[None], state["steps"].max() + 1, axis=0)
        return _turn(state["ring"], x, state["steps"], lanes.step)


@kernel
def _turn(ring: Floats, x: Floats, steps: NDArray[np.int32], step: int) -> Floats:
    """Store `x` and fetch each lane's due sample. Slots that were never written still hold the fill."""
    depth = ring.shape[0]
    head = step % depth
    out = np.empty_like(x)
    for channel in range(x.shape[0]):
        for first in range(0, x.shape[1], _BLOCK):
            block = slice(first, first + _BLOCK)
            row, newest, due, ages = (
                x[channel][block],
                ring[head, channel][block],
                out[channel][block],
                steps[channel][block],
            )
            mixed = False
            for lane in range(len(row)):
                newest[lane] = row[lane]
                mixed |= ages[lane] != ages[0]
            if mixed:
                for lane in range(len(row)):
                    slot = head - ages[lane]
                    due[lane] = ring[slot + depth if slot < 0 else slot, channel, first + lane]
            else:  # an arm's lanes lie together, and a straight copy is several times faster
                stored = ring[(head - ages[0]) % depth, channel][block]
                for lane in range(len(row)):
                    due[lane] = stored[lane]
    return out
