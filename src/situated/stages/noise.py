"""The `noise` stage: white Gaussian noise."""

import math
from collections.abc import Hashable, Iterator
from typing import Any, Literal

import numpy as np

from situated.core.arrays import Floats, Ints, State
from situated.core.fields import Sizes
from situated.core.jit import kernel, kernel_helper
from situated.core.keyed import add_normal
from situated.core.lanes import Lanes
from situated.stages.base import SignalStage
from situated.stages.site import Site

_LEAST_UNIFORM = 2.0**-52
"""A draw of zero is raised to this, so that it has a logarithm."""


class Noise(SignalStage):
    """Adds `std` times a standard normal draw, which is independent for each channel and step."""

    kind: Literal["noise"] = "noise"
    std: Sizes
    scale: Sizes | None = None
    """What `std` is multiplied by on each channel, so that one number can serve channels of different units."""
    generator: Literal["keyed", "mulberry32"] = "keyed"
    """`mulberry32` reproduces published tracker runs. Its draws depend on the seed, channel and step alone."""

    def parameters(self, site: Site) -> State:
        return {"std": site.spread("std", self.std) * site.spread_scale(self.scale)}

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
            positions = lanes.step * site.signal.width + site.channels
            return x + state["std"] * _mulberry_normals(lanes.seeds, positions)
        keys, key_of_lane = lanes.random_keys(site.path)
        return add_normal(x, state["std"], keys, key_of_lane, site.channels, lanes.step)


@kernel_helper
def _mulberry_uniform(seed: Any, number: Any) -> Any:
    """Give a seed's draw in [0, 1) with that number, counted from 1. The constants are those of Mulberry32."""
    low_32_bits = 0xFFFFFFFF
    counter = (seed + number * 0x6D2B79F5) & low_32_bits
    mixed_once = ((counter ^ (counter >> 15)) * (counter | 1)) & low_32_bits
    mixed_twice = mixed_once ^ ((mixed_once + (mixed_once ^ (mixed_once >> 7)) * (mixed_once | 61)) & low_32_bits)
    return (mixed_twice ^ (mixed_twice >> 14)) / 2.0**32


@kernel
def _mulberry_normals(seeds: Ints, positions: Ints) -> Floats:
    """Give each seed's normal draws at some positions of its stream, of shape (positions, seeds).

    Each comes from two consecutive uniform draws, by the Box-Muller transform.
    """
    normals = np.empty((len(positions), len(seeds)))
    for row, position in enumerate(positions):
        for lane, seed in enumerate(seeds):
            radius_draw = _mulberry_uniform(seed, 2 * position + 1)
            angle_draw = _mulberry_uniform(seed, 2 * position + 2)
            radius = math.sqrt(-2 * math.log(max(radius_draw, _LEAST_UNIFORM)))
            normals[row, lane] = radius * math.cos(2 * math.pi * angle_draw)
    return normals
