"""Keyed randomness: a draw is a hash of (seed, task, stream name, channel, step) and of nothing else.

So an episode has the same draws in any batch, on any worker and on every arm. Stored evidence is run again with them,
so the arithmetic must not change.
"""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Bits, Floats, Ints
from situated.core.jit import kernel, kernel_helper

# A stream's name keys its draws, so these must never change. A stage's stream is its path.
CONTROLLER_STREAM = "the controller"
WORLD_STREAM = "the world"
MONITOR_STREAM = "the monitor"

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""SplitMix64's increment, which is 2^64 divided by the golden ratio."""
_LAYERS = 256
"""Normal draws are made by the ziggurat method, with this many layers."""
_TAIL_START = 3.6541528853610088
"""Marsaglia and Tsang's constant for a ziggurat of 256 layers."""


def _layer_edges() -> Floats:
    """Find the right-hand edges of equal-area layers under exp(-x^2 / 2), widest first. The first includes the tail."""
    height = math.exp(-0.5 * _TAIL_START**2)
    area = _TAIL_START * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL_START / math.sqrt(2))
    edges = [area / height, _TAIL_START]
    while len(edges) < _LAYERS:
        next_height = area / edges[-1] + math.exp(-0.5 * edges[-1] ** 2)
        edges.append(math.sqrt(-2 * math.log(next_height)))
    return np.array([*edges, 0.0])


_EDGE = _layer_edges()
_GRAIN = _EDGE * 2.0**-52
"""By layer, what scales a signed integer of 53 bits to a place along it."""
_HEIGHT = np.array([math.exp(-0.5 * edge**2) for edge in _EDGE])


@kernel_helper
def mix_bits(bits: Any) -> Any:
    """Scramble one uint64, or an array of them, with the SplitMix64 finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def stream_keys(name: str, seeds: Ints, tasks: Ints) -> Bits:
    """Give each episode its key in the named stream. `seeds`, `tasks` and the result have the shape (episodes,)."""
    name_hash = hashlib.blake2b(name.encode(), digest_size=8).digest()
    name_bits = np.uint64(int.from_bytes(name_hash, "little"))
    seed_bits = mix_bits(seeds.astype(np.uint64) * _GOLDEN + name_bits)
    keys: Bits = mix_bits(seed_bits + tasks.astype(np.uint64) * _GOLDEN)
    return keys


def derive_robot_seeds(seeds: Ints, robots: Ints) -> Ints:
    """Derive from each seed another that belongs to one robot alone. It has 32 bits, which every simulator accepts.

    Args:
        seeds: The study's seeds, of shape (episodes,).
        robots: The `own_draws` of each episode's arm, which sets it apart as a separate robot, of the same shape.
    """
    keys = stream_keys("own seeds", seeds, robots)
    return (keys >> np.uint64(32)).astype(np.int64)


@kernel_helper
def _uniform(bits: Any) -> Any:
    """Turn the high 53 bits into a number in (0, 1]."""
    return (np.int64(bits >> np.uint64(11)) + 1) * 2.0**-53


@kernel_helper
def _candidate(bits: Any) -> Any:
    """Pick a point of the ziggurat. The low 8 bits pick a layer, and the high 53 a signed place along it."""
    return (np.int64(bits) >> 11) * _GRAIN[bits & np.uint64(_LAYERS - 1)]


@kernel_helper
def _normal_by_rejection(bits: Any) -> Any:
    """Make a standard normal draw by the whole ziggurat method, with the tail and the wedges at the layers' ends."""
    while True:
        layer = np.int64(bits & np.uint64(_LAYERS - 1))
        x = _candidate(bits)
        if abs(x) < _EDGE[layer + 1]:
            return x
        bits = mix_bits(bits + _GOLDEN)
        while layer == 0:
            beyond = -math.log(_uniform(bits)) / _TAIL_START
            bits = mix_bits(bits + _GOLDEN)
            if -2 * math.log(_uniform(bits)) > beyond * beyond:
                return math.copysign(_TAIL_START + beyond, x)
            bits = mix_bits(bits + _GOLDEN)
        height = _HEIGHT[layer] + _uniform(bits) * (_HEIGHT[layer + 1] - _HEIGHT[layer])
        if height < math.exp(-0.5 * x * x):
            return x
        bits = mix_bits(bits + _GOLDEN)


@kernel
def add_normal(
    x: Floats, std: Floats, keys: Bits, key_of_lane: NDArray[np.uint32], channels: Ints, step: int
) -> Floats:
    """Give x + std * a standard normal draw, as a new array. Lanes that share a key share its draw, made once.

    Args:
        x: The values, of shape (rows, lanes).
        std: The standard deviations, of the same shape.
        keys: The stream's distinct keys, as `Lanes.random_keys` gives them.
        key_of_lane: Each lane's index into `keys`.
        channels: For each row of `x`, which channel of its signal it is.
        step: The step's number.
    """
    out = np.empty_like(x)
    draws = np.empty(len(keys))
    doubtful_keys = np.empty(len(keys), np.uint32)
    for row in range(x.shape[0]):
        moment = mix_bits(mix_bits(np.uint64(step) + _GOLDEN) + np.uint64(channels[row]) * _GOLDEN)
        doubtful_count = np.uint64(0)
        # This loop is free of branches. It lists the 1.5% or so of candidates that need a second look.
        for key in range(len(keys)):
            bits = mix_bits(keys[key] ^ moment)
            draw = _candidate(bits)
            draws[key] = draw
            inner_edge = _EDGE[(bits & np.uint64(_LAYERS - 1)) + np.uint64(1)]
            doubtful_keys[doubtful_count] = key
            doubtful_count += np.uint64(abs(draw) >= inner_edge)
        for doubtful in doubtful_keys[:doubtful_count]:
            draws[doubtful] = _normal_by_rejection(mix_bits(keys[doubtful] ^ moment))
        means = x[row]
        scales = std[row]
        noisy = out[row]
        for lane in range(len(noisy)):
            noisy[lane] = means[lane] + scales[lane] * draws[key_of_lane[lane]]
    return out


@kernel
def draw_uniforms(keys: Bits, step: int, channel: int) -> Floats:
    """Make one draw in [0, 1) for each key, for the given step and channel."""
    moment = mix_bits(mix_bits(np.uint64(step) + _GOLDEN) + np.uint64(channel) * _GOLDEN)
    draws = np.empty(len(keys))
    for key in range(len(keys)):
        draws[key] = 1 - _uniform(mix_bits(keys[key] ^ moment))
    return draws
