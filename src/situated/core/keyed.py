"""Keyed randomness: a draw is a hash of (seed, task, stream name, channel, step) and of nothing else."""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.core.arrays import Bits, Floats, Ints
from situated.core.jit import helper, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_LAYERS = 256
_TAIL_START = 3.6541528853610088  # Marsaglia and Tsang's constant for a ziggurat of 256 layers


def _layer_edges() -> Floats:
    """Right-hand edges of equal-area layers under exp(-x^2 / 2), widest first. The first includes the tail."""
    height = math.exp(-0.5 * _TAIL_START**2)
    area = _TAIL_START * height + math.sqrt(math.pi / 2) * math.erfc(_TAIL_START / math.sqrt(2))
    edges = [area / height, _TAIL_START]
    while len(edges) < _LAYERS:
        edges.append(math.sqrt(-2 * math.log(area / edges[-1] + math.exp(-0.5 * edges[-1] ** 2))))
    return np.array([*edges, 0.0])


_EDGE = _layer_edges()
_GRAIN = _EDGE * 2.0**-52
_HEIGHT = np.array([math.exp(-0.5 * edge**2) for edge in _EDGE])


@helper
def mix(bits: Any) -> Any:
    """The SplitMix64 finaliser, on one uint64 or an array of them."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


CONTROLLER_STREAM, WORLD_STREAM, MONITOR_STREAM = "the controller", "the world", "the monitor"
"""A stream's name keys its draws, so these must never change. A stage's stream is its path."""


def stream_keys(name: str, seeds: Ints, tasks: Ints) -> Bits:
    """One key per episode for the named stream."""
    named = np.uint64(int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest(), "little"))
    keys: Bits = mix(mix(seeds.astype(np.uint64) * _GOLDEN + named) + tasks.astype(np.uint64) * _GOLDEN)
    return keys


def own_seeds(seeds: Ints, robots: Ints) -> Ints:
    """For each seed, another that belongs to one robot alone. It has 32 bits, which every simulator accepts."""
    return (stream_keys("own seeds", seeds, robots) >> np.uint64(32)).astype(np.int64)


@helper
def _uniform(bits: Any) -> Any:
    """In (0, 1]."""
    return (np.int64(bits >> np.uint64(11)) + 1) * 2.0**-53


@helper
def _candidate(bits: Any) -> Any:
    """The low 8 bits pick a layer, and the high 53 a signed place along it."""
    return (np.int64(bits) >> 11) * _GRAIN[bits & np.uint64(_LAYERS - 1)]


@helper
def _normal_by_rejection(bits: Any) -> Any:
    while True:
        layer = np.int64(bits & np.uint64(_LAYERS - 1))
        x = _candidate(bits)
        if abs(x) < _EDGE[layer + 1]:
            return x
        bits = mix(bits + _GOLDEN)
        while layer == 0:
            beyond = -math.log(_uniform(bits)) / _TAIL_START
            bits = mix(bits + _GOLDEN)
            if -2 * math.log(_uniform(bits)) > beyond * beyond:
                return math.copysign(_TAIL_START + beyond, x)
            bits = mix(bits + _GOLDEN)
        if _HEIGHT[layer] + _uniform(bits) * (_HEIGHT[layer + 1] - _HEIGHT[layer]) < math.exp(-0.5 * x * x):
            return x
        bits = mix(bits + _GOLDEN)


@kernel
def add_normal(
    x: Floats, std: Floats, keys: Bits, key_of_lane: NDArray[np.uint32], channels: Ints, step: int
) -> Floats:
    """x + std * a standard normal draw, made once for each key. Row i of `x` is channel `channels[i]` of its signal."""
    out = np.empty_like(x)
    draws, rejected = np.empty(len(keys)), np.empty(len(keys), np.uint32)
    for row in range(x.shape[0]):
        moment = mix(mix(np.uint64(step) + _GOLDEN) + np.uint64(channels[row]) * _GOLDEN)
        count = np.uint64(0)
        for key in range(len(keys)):  # free of branches: about 1.5% of candidates need a second look
            bits = mix(keys[key] ^ moment)
            draws[key] = draw = _candidate(bits)
            rejected[count] = key
            count += np.uint64(abs(draw) >= _EDGE[(bits & np.uint64(_LAYERS - 1)) + np.uint64(1)])
        for doubtful in rejected[:count]:
            draws[doubtful] = _normal_by_rejection(mix(keys[doubtful] ^ moment))
        means, scales, noisy = x[row], std[row], out[row]
        for lane in range(len(noisy)):
            noisy[lane] = means[lane] + scales[lane] * draws[key_of_lane[lane]]
    return out


@kernel
def uniforms(keys: Bits, step: int, channel: int) -> Floats:
    """One draw in [0, 1) for each key."""
    moment = mix(mix(np.uint64(step) + _GOLDEN) + np.uint64(channel) * _GOLDEN)
    draws = np.empty(len(keys))
    for key in range(len(keys)):
        draws[key] = 1 - _uniform(mix(keys[key] ^ moment))
    return draws
