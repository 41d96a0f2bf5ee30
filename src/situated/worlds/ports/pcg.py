"""The first draws of `numpy.random.default_rng(seed)`, for many seeds at once.

A port starts where `reset(seed=seed)` does. Making a Generator per seed would cost more than the episode itself, so
this follows NumPy's seeding (SeedSequence) and its generator (PCG64, XSL-RR 128/64) in a kernel.
"""

from typing import Any

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.core.jit import helper, kernel

_WORD = np.uint64(0xFFFFFFFF)
_HALF = np.uint64(32)
_ONE = np.uint64(1)
_MULTIPLIER_HIGH, _MULTIPLIER_LOW = np.uint64(0x2360ED051FC65DA4), np.uint64(0x4385DF649FCCF645)


@helper
def _scramble(word: Any, factor: Any, growth: int) -> Any:
    """A hashed 32-bit word, and the factor for the next one."""
    grown = (factor * np.uint64(growth)) & _WORD
    word = ((word ^ factor) * grown) & _WORD
    return word ^ (word >> np.uint64(16)), grown


@helper
def _seed_words(seed: Any, pool: Any, words: Any) -> None:
    """Fill `words` with the four 64-bit words that SeedSequence(seed) generates."""
    pool[0], pool[1], pool[2], pool[3] = seed & _WORD, seed >> _HALF, 0, 0
    factor = np.uint64(0x43B0D7E5)
    for place in range(4):
        pool[place], factor = _scramble(pool[place], factor, 0x931E8875)
    for source in range(4):
        for place in range(4):
            if place != source:
                word, factor = _scramble(pool[source], factor, 0x931E8875)
                word = (np.uint64(0xCA01F9DD) * pool[place] - np.uint64(0x4973F715) * word) & _WORD
                pool[place] = word ^ (word >> np.uint64(16))
    factor = np.uint64(0x8B51F9DD)
    for place in range(4):
        low, factor = _scramble(pool[2 * place % 4], factor, 0x58F38DED)
        high, factor = _scramble(pool[(2 * place + 1) % 4], factor, 0x58F38DED)
        words[place] = low | (high << _HALF)


@helper
def _add(high: Any, low: Any, other_high: Any, other_low: Any) -> Any:
    total = low + other_low
    return high + other_high + np.uint64(total < low), total


@helper
def _times_multiplier(high: Any, low: Any) -> Any:
    """The product modulo 2^128."""
    a, b, c, d = low >> _HALF, low & _WORD, _MULTIPLIER_LOW >> _HALF, _MULTIPLIER_LOW & _WORD
    middle = a * d + ((b * d) >> _HALF)
    carry = a * c + (middle >> _HALF) + (((middle & _WORD) + b * c) >> _HALF)
    return carry + high * _MULTIPLIER_LOW + low * _MULTIPLIER_HIGH, low * _MULTIPLIER_LOW


@kernel
def first_uniforms(seeds: Ints, count: int) -> Floats:
    """Column i is `default_rng(seeds[i]).random(count)`."""
    out = np.empty((count, len(seeds)))
    pool, words = np.empty(4, np.uint64), np.empty(4, np.uint64)
    for lane in range(len(seeds)):
        _seed_words(np.uint64(seeds[lane]), pool, words)
        step_high, step_low = (words[2] << _ONE) | (words[3] >> np.uint64(63)), (words[3] << _ONE) | _ONE
        high, low = _add(step_high, step_low, words[0], words[1])
        for draw in range(-1, count):  # seeding ends with one step whose output is not used
            high, low = _times_multiplier(high, low)
            high, low = _add(high, low, step_high, step_low)
            folded, turn = high ^ low, high >> np.uint64(58)
            bits = (folded >> turn) | (folded << ((np.uint64(64) - turn) & np.uint64(63)))
            if draw >= 0:
                out[draw, lane] = (bits >> np.uint64(11)) * 2.0**-53
    return out
