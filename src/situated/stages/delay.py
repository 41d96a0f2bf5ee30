from collections.abc import Hashable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, State
from situated.core.errors import InputError
from situated.core.jit import plain_kernel
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, Site, Timing, in_window
from situated.stages.jitter import MOST_VALUES, Jitter, ages
from situated.stages.late import Late
from situated.worlds.abilities import splitting_of

_BLOCK = 256


class Delay(Late, SignalStage):
    """The input of step t - steps, and `fill` before there is one."""

    phase = "transport"

    kind: Literal["delay"] = "delay"
    jitter: Jitter | None = None
    """An extra delay for each sample, in milliseconds if `ms` is given and otherwise in steps."""

    def _base(self, site: Site) -> Floats:
        return self._length(site, may_split=site.slot == "actuator", optional=self.jitter is not None)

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
        steps, (extras, chances) = self._base(site), self._extras(site)
        return self._waiting(site, steps, waits=bool(steps.any() or extras.any())) | {
            "extras": np.minimum(extras, site.world.spec.horizon).astype(np.int32),
            "thresholds": np.cumsum(chances)[:-1],
            "counts": np.zeros(2 if self.jitter else 0),
        }

    def has_zero_strength(self, parameters: State) -> bool:
        return not (parameters["steps"].any() or parameters["fraction"].any() or parameters["extras"].any())

    def structure(self, parameters: State) -> Hashable:
        return self.jitter is None, len(parameters["extras"])

    def is_random(self, parameters: State) -> bool:
        return len(set(parameters["extras"])) > 1

    def timing(self, site: Site) -> Timing:
        base = self._base(site)
        return Timing(base + self._extras(site)[0].max(), frozenset((base % 1).tolist()) - {0.0})

    def earlier(self, parameters: State, until: Floats) -> State:
        return parameters | {"steps": parameters["steps"] + (parameters["fraction"] >= until)}

    def conditions(self, site: Site) -> dict[str, str]:
        splitting = splitting_of(site.world) if self.timing(site).arrivals else None
        return super().conditions(site) | ({"within_a_step": splitting.method} if splitting else {})

    def tally(self, state: State, ended: Ints, steps: int) -> Floats:
        return state["counts"][:, ended] if self.jitter else super().tally(state, ended, steps)

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        if lanes.step == 0:
            fill = np.where(state.pop("fill_with_first"), x, state.pop("fill"))
            fill = np.where(state.pop("fill_at_rest"), state.get("rest", fill), fill)
            state["ring"] = np.repeat(fill[None], (state["steps"] + state["extras"].max(axis=0)).max() + 1, axis=0)
        if self.jitter is None:
            return _turn(state["ring"], x, state["steps"], lanes.step)
        late = ages(state, site.path, lanes)
        delivered = (late <= lanes.step) & in_window(state, lanes)
        state["counts"] += [(delivered * (late + state["fraction"])).sum(axis=0), delivered.sum(axis=0)]
        return _turn(state["ring"], x, late, lanes.step)


@plain_kernel
def _turn(ring: Floats, x: Floats, steps: NDArray[np.int32], step: int) -> Floats:
    """Store `x` and fetch each lane's due sample. Slots that were never written still hold the fill."""
    depth = ring.shape[0]
    head = step % depth
    out = np.empty_like(x)
    for channel in range(x.shape[0]):
        row, newest, due, late = x[channel], ring[head, channel], out[channel], steps[channel]
        for lane in range(len(row)):
            newest[lane] = row[lane]
        for first in range(0, len(row), _BLOCK):
            # Unsigned indices need no check for a negative one, which would keep the loops from being vectorised.
            lanes, mixed = range(np.uint64(first), np.uint64(min(first + _BLOCK, len(row)))), 0
            for lane in lanes:
                mixed |= late[lane] ^ late[first]
            if mixed:
                for lane in lanes:
                    slot = head - late[lane]
                    due[lane] = ring[slot + depth if slot < 0 else slot, channel, lane]
            else:  # an arm's lanes lie together, and a straight copy is several times faster
                stored = ring[(head - late[first]) % depth, channel]
                for lane in lanes:
                    due[lane] = stored[lane]
    return out
