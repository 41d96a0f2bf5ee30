import math
from collections.abc import Hashable
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, State
from situated.core.component import SignalValue, Sizes, numeric
from situated.core.errors import InputError, unknown
from situated.core.jit import kernel
from situated.core.lanes import Lanes
from situated.core.limits import MOST_DELAY
from situated.core.text import spell
from situated.stages.base import SignalStage, Site
from situated.stages.jitter import MOST_VALUES, Jitter, ages

_BLOCK = 256


class Delay(SignalStage):
    """The input of step t - steps, and `fill` before there is one."""

    kind: Literal["delay"] = "delay"
    steps: Annotated[int | tuple[int, ...], numeric(whole=True, least=0, most=MOST_DELAY, many=True)] | None = None
    ms: Sizes | None = None
    """In place of `steps`, in a world whose step period is known."""
    jitter: Jitter | None = None
    """An extra delay for each sample, in milliseconds if `ms` is given and otherwise in steps."""
    fill: SignalValue | None = None
    """"first" (the default for the goal and sensor), "zero" (the default for the actuator and body) or a value."""

    def _fill(self, site: Site) -> SignalValue:
        if self.fill is not None:
            return self.fill
        return "first" if site.slot in ("goal", "sensor") else "zero"

    def _in_steps(self, key: str, values: Floats, site: Site) -> Floats:
        if self.ms is not None and site.world.dt is None:
            raise InputError("ms needs the world's step period, which is not known. Give steps instead.")
        period = 1.0 if self.ms is None or site.world.dt is None else 1000 * site.world.dt
        steps = np.rint(values / period)
        if steps.max() > MOST_DELAY:
            raise InputError(f"{key} is more than {MOST_DELAY:,} steps, the limit for a delay. Shorten it.")
        for value in values[~np.isclose(steps, values / period, rtol=1e-9, atol=0)]:
            below = period * math.floor(value / period)
            raise InputError(f"{key}: {value:g} is not a whole number of steps. Use {below:g} or {below + period:g}.")
        return steps

    def _base(self, site: Site) -> Floats:
        if (self.steps is None) == (self.ms is None) and (self.steps is not None or self.jitter is None):
            raise InputError("give either steps or ms, and not both.")
        key, value = ("steps", self.steps or 0) if self.ms is None else ("ms", self.ms)
        return self._in_steps(key, site.spread(key, value), site)

    def _extras(self, site: Site) -> tuple[Floats, Floats]:
        """The extra delays that can happen, in steps, and their chances."""
        if isinstance(self.jitter, dict):
            extras = self._in_steps("jitter", np.array(self.jitter["values"]), site)
            weights = np.array(self.jitter["weights"])
            return extras[weights > 0], weights[weights > 0] / weights.sum()
        low, high = self._in_steps("jitter", np.array(self.jitter or [0, 0]), site)
        if high - low >= MOST_VALUES:
            raise InputError(f"jitter spans more than {MOST_VALUES:,} steps. Give a histogram instead.")
        return np.arange(low, high + 1), np.full(int(high - low) + 1, 1 / (high - low + 1))

    def parameters(self, site: Site) -> State:
        steps, fill, (extras, chances) = self._base(site), self._fill(site), self._extras(site)
        if self.fill is None and fill == "zero" and (steps.any() or extras.any()) and not site.signal.has_neutral:
            raise InputError(
                "fill is missing. A discrete action has no neutral value, so say what the world gets until the "
                'first command arrives: an action such as fill = 0, or fill = "first".'
            )
        if isinstance(fill, str) and fill not in (words := ("first", "zero", *site.signal.symbols)):
            raise InputError(f"{unknown('fill', fill, words)} A number will do too.")
        named = fill in ("first", "zero")
        return {
            "steps": np.minimum(steps, site.world.horizon).astype(np.int32),
            "extras": np.minimum(extras, site.world.horizon).astype(np.int32),
            "thresholds": np.cumsum(chances)[:-1],
            "fill": np.zeros(len(steps)) if named else site.signal.values("fill", fill, site.channels.tolist()),
            "fill_with_first": np.array(fill == "first"),
        }

    def has_zero_strength(self, parameters: State) -> bool:
        return not (parameters["steps"].any() or parameters["extras"].any())

    def structure(self, parameters: State) -> Hashable:
        return self.jitter is None, len(parameters["extras"])

    def is_random(self, parameters: State) -> bool:
        return len(set(parameters["extras"])) > 1

    def lateness(self, site: Site) -> Floats:
        longest: Floats = self._base(site) + self._extras(site)[0].max()
        return longest

    def conditions(self, site: Site) -> dict[str, str]:
        return {"delay_fill": f"{site.path}: {spell(self._fill(site), quote=False)}"}

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        if lanes.step == 0:
            fill = np.where(state.pop("fill_with_first"), x, state.pop("fill"))
            state["ring"] = np.repeat(fill[None], (state["steps"] + state["extras"].max(axis=0)).max() + 1, axis=0)
        late = state["steps"] if self.jitter is None else ages(state, site.path, lanes)
        return _turn(state["ring"], x, late, lanes.step)


@kernel
def _turn(ring: Floats, x: Floats, steps: NDArray[np.int32], step: int) -> Floats:
    """Store `x` and fetch each lane's due sample. Slots that were never written still hold the fill."""
    depth = ring.shape[0]
    head = step % depth
    out = np.empty_like(x)
    for channel in range(x.shape[0]):
        for first in range(0, x.shape[1], _BLOCK):
            block = slice(first, first + _BLOCK)
            row, newest = x[channel][block], ring[head, channel][block]
            due, late = out[channel][block], steps[channel][block]
            mixed = False
            for lane in range(len(row)):
                newest[lane] = row[lane]
                mixed |= late[lane] != late[0]
            if mixed:
                for lane in range(len(row)):
                    slot = head - late[lane]
                    due[lane] = ring[slot + depth if slot < 0 else slot, channel, first + lane]
            else:  # an arm's lanes lie together, and a straight copy is several times faster
                stored = ring[(head - late[0]) % depth, channel][block]
                for lane in range(len(row)):
                    due[lane] = stored[lane]
    return out
