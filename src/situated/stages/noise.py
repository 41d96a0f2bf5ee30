import math
from collections.abc import Hashable, Iterator
from typing import Any, Literal

import numpy as np

from situated.core.arrays import Floats, Ints, State
from situated.core.component import Sizes
from situated.core.jit import helper, kernel
from situated.core.keyed import add_normal
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage, Site


class Noise(SignalStage):
    """x + std * a standard normal draw, independent per channel and step."""

    kind: Literal["noise"] = "noise"
    std: Sizes
    generator: Literal["keyed", "mulberry32"] = "keyed"
    """`mulberry32` reproduces published tracker runs. Its draws depend on the seed, channel and step alone."""

    def parameters(self, site: Site) -> State:
        return {"std": site.spread("std", self.std)}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["std"].any()

    def structure(self, parameters: State) -> Hashable:
        return self.generator

    def is_random(self, parameters: State) -> bool:
        return True

    def warnings(self, site: Site) -> Iterator[str]:
        yield from super().warnings(site)
        if self.generator == "mulberry32" and site.path != "sensor.noise":
            yield (
                f"{site.path} uses mulberry32, which gives every such stage the same draws for a seed. "
                "They are not independent: leave generator out unless you are reproducing a published run."
            )

    def step(self, state: State, x: Floats, site: Site, lanes: Lanes) -> Floats:
        if self.generator == "mulberry32":
            return x + state["std"] * _mulberry_normals(lanes.seeds, lanes.step * site.signal.width + site.channels)
        return add_normal(x, state["std"], *lanes.keys(site.path), site.channels, lanes.step)


@helper
def _mulberry_uniform(seed: Any, n: Any) -> Any:
    word = 0xFFFFFFFF
    a = (seed + n * 0x6D2B79F5) & word
    b = ((a ^ (a >> 15)) * (a | 1)) & word
    c = b ^ ((b + (b ^ (b >> 7)) * (b | 61)) & word)
    return (c ^ (c >> 14)) / 2.0**32


@kernel
def _mulberry_normals(seeds: Ints, positions: Ints) -> Floats:
    """Each seed's normals at the given positions of its stream, by Box-Muller on consecutive pairs."""
    out = np.empty((len(positions), len(seeds)))
    for row, position in enumerate(positions):
        for lane, seed in enumerate(seeds):
            u, v = _mulberry_uniform(seed, 2 * position + 1), _mulberry_uniform(seed, 2 * position + 2)
            out[row, lane] = math.sqrt(-2 * math.log(max(u, 2.0**-52))) * math.cos(2 * math.pi * v)
    return out
