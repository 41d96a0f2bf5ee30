"""The `delay` stage: a transport delay, which may be jittered, and may end inside a step."""

from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Floats, Ints, State
from situated.core.errors import InputError
from situated.core.jit import interpretable_kernel
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, Timing
from situated.stages.jitter import MOST_VALUES, Jitter, send_with_jitter
from situated.stages.late import Late
from situated.stages.site import Site
from situated.worlds.abilities import splitting_of

_BLOCK = 256
"""How many neighbouring lanes are read from the ring buffer together, if they have the same delay."""


class Delay(Late, SignalStage):
    """Gives at step t the input of step t - steps, and `fill` before there is one."""

    phase = "transport"

    kind: Literal["delay"] = "delay"
    jitter: Jitter | None = None
    """An extra delay for each sample, in milliseconds if `ms` is given and otherwise in steps."""

    def _may_split(self, key: str | int, site: Site) -> bool:
        return key != "jitter" and site.slot == "actuator" and splitting_of(site.world) is not None

    def _fixed_delay(self, site: Site) -> Floats:
        """Give each channel's delay without jitter, in steps."""
        return self._lateness(site, is_optional=self.jitter is not None)

    def _extra_delays(self, site: Site) -> tuple[Floats, Floats]:
        """Give the extra delays that can happen, in steps, and their probabilities."""
        if self.jitter is None:
            return np.zeros(1), np.ones(1)
        if isinstance(self.jitter, dict):
            extras = self._to_steps("jitter", np.array(self.jitter["values"]), site)
            weights = np.array(self.jitter["weights"])
            can_happen = weights > 0
            return extras[can_happen], weights[can_happen] / weights.sum()
        low, high = self._to_steps("jitter", np.array(self.jitter), site)
        if high - low >= MOST_VALUES:
            raise InputError(f"jitter spans more than {MOST_VALUES:,} steps. Give a histogram instead.")
        count = int(high - low) + 1
        return np.arange(low, high + 1), np.full(count, 1 / count)

    def parameters(self, site: Site) -> State:
        fixed_delay = self._fixed_delay(site)
        extras, probabilities = self._extra_delays(site)
        parameters = self._shared_parameters(site, fixed_delay, is_ever_late=bool(fixed_delay.any() or extras.any()))
        # A delay beyond the horizon acts as one of the horizon does, and the cap keeps the ring buffer small.
        parameters["extras"] = np.minimum(extras, site.world.spec.horizon).astype(np.int32)
        # A uniform draw picks the extra delay whose index is the number of these that it reaches.
        parameters["thresholds"] = np.cumsum(probabilities)[:-1]
        if self.jitter:
            parameters["counts"] = np.zeros(2)  # The total age of the samples that got through, and their number.
        return parameters

    def has_zero_strength(self, parameters: State) -> bool:
        return not (parameters["steps"].any() or parameters["fraction"].any() or parameters["extras"].any())

    def structure(self, parameters: State) -> Hashable:
        return self.jitter is None

    def align(self, variants: Sequence[State]) -> Sequence[State]:
        most_extras = max(len(parameters["extras"]) for parameters in variants)
        return [_pad_extras(parameters, most_extras) for parameters in variants]

    def is_random(self, parameters: State) -> bool:
        return len(set(parameters["extras"])) > 1

    def timing(self, site: Site) -> Timing:
        fixed_delay = self._fixed_delay(site)
        extras, _ = self._extra_delays(site)
        fractions = frozenset((fixed_delay % 1).tolist())
        return Timing(lateness=fixed_delay + extras.max(), arrivals=fractions - {0.0})

    def parameters_before(self, parameters: State, until: Floats) -> State:
        is_still_on_its_way = parameters["fraction"] >= until
        return parameters | {"steps": parameters["steps"] + is_still_on_its_way}

    def conditions(self, site: Site) -> dict[str, str]:
        conditions = super().conditions(site)
        if self.timing(site).arrivals:
            splitting = splitting_of(site.world)
            if splitting:
                conditions["within_a_step"] = splitting.method
        return conditions

    def tally(self, state: State, ended: Ints, steps: int) -> Floats:
        if self.jitter:
            return state["counts"][:, ended]
        return super().tally(state, ended, steps)

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        if lanes.step == 0:
            _start_ring(state, x)
        if self.jitter is None:
            return _store_and_fetch(state["ring"], x, state["steps"], lanes.step)

        ages = send_with_jitter(state, site.path, lanes)
        return _store_and_fetch(state["ring"], x, ages, lanes.step)


def _pad_extras(parameters: State, count: int) -> State:
    """Lengthen a jitter's extra delays to `count`, with ones that no draw reaches."""
    missing = count - len(parameters["extras"])
    if not missing:
        return parameters
    return parameters | {
        "extras": np.concatenate([parameters["extras"], np.zeros(missing, np.int32)]),
        "thresholds": np.concatenate([parameters["thresholds"], np.full(missing, np.inf)]),
    }


def _start_ring(state: State, first_input: Floats) -> None:
    """Replace the fill's parameters in the state by a ring buffer, (depth, channels, lanes), that holds the fill."""
    fill = np.where(state.pop("fill_with_first"), first_input, state.pop("fill"))
    fill = np.where(state.pop("fill_at_rest"), state.get("rest", fill), fill)
    longest_delay = (state["steps"] + state["extras"].max(axis=0)).max()
    state["ring"] = np.repeat(fill[None], longest_delay + 1, axis=0)


@interpretable_kernel
def _store_and_fetch(ring: Floats, x: Floats, ages: NDArray[np.int32], step: int) -> Floats:
    """Store `x` in the ring buffer, and fetch for each channel and lane the sample that is `ages` steps old.

    Slots that were never written still hold the fill.
    """
    depth = ring.shape[0]
    head = step % depth
    lane_count = x.shape[1]
    output = np.empty_like(x)
    for channel in range(x.shape[0]):
        inputs = x[channel]
        newest = ring[head, channel]
        outputs = output[channel]
        age = ages[channel]
        for lane in range(lane_count):
            newest[lane] = inputs[lane]
        for first in range(0, lane_count, _BLOCK):
            # Unsigned indices need no check for a negative one, which would keep the loops from being vectorised.
            block = range(np.uint64(first), np.uint64(min(first + _BLOCK, lane_count)))
            ages_differ = 0
            for lane in block:
                ages_differ |= age[lane] ^ age[first]
            if ages_differ:
                for lane in block:
                    slot = head - age[lane]
                    if slot < 0:
                        slot += depth
                    outputs[lane] = ring[slot, channel, lane]
            else:  # An arm's lanes lie together, and a straight copy is several times faster.
                stored = ring[(head - age[first]) % depth, channel]
                for lane in block:
                    outputs[lane] = stored[lane]
    return output
