"""The first draws of `numpy.random.default_rng(seed)`, for many seeds at once.

A port starts where `reset(seed=seed)` does. Making a Generator per seed would cost more than the episode itself, so
this follows NumPy's seeding (SeedSequence) and its generator (PCG64, XSL-RR 128/64) in a kernel. A number of 128 bits
is held as its high and its low half.
"""

from typing import Any

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.core.jit import kernel, kernel_helper

# Every constant is a uint64, because Numba takes a mixture of signed and unsigned integers out of that type.
_ONE = np.uint64(1)
_WORD_BITS = np.uint64(32)
_WORD_MASK = np.uint64(0xFFFFFFFF)

# SeedSequence's constants, under NumPy's names. A hashes the seed into the pool, and B hashes the pool into the output.
_INIT_A = np.uint64(0x43B0D7E5)
_MULT_A = np.uint64(0x931E8875)
_INIT_B = np.uint64(0x8B51F9DD)
_MULT_B = np.uint64(0x58F38DED)
_MIX_MULT_L = np.uint64(0xCA01F9DD)
_MIX_MULT_R = np.uint64(0x4973F715)
_XSHIFT = np.uint64(16)

# The halves of PCG64's multiplier.
_MULTIPLIER_HIGH = np.uint64(0x2360ED051FC65DA4)
_MULTIPLIER_LOW = np.uint64(0x4385DF649FCCF645)


@kernel_helper
def _hash_word(word: Any, factor: Any, growth: Any) -> Any:
    """Hash a 32-bit word. Give the hash, and the factor for the next word."""
    next_factor = (factor * growth) & _WORD_MASK
    word = ((word ^ factor) * next_factor) & _WORD_MASK
    return word ^ (word >> _XSHIFT), next_factor


@kernel_helper
def _fill_seed_words(seed: Any, pool: Any, words: Any) -> None:
    """Fill `words` with the four 64-bit words that SeedSequence(seed) generates. `pool` is room for four more."""
    pool[0] = seed & _WORD_MASK
    pool[1] = seed >> _WORD_BITS
    pool[2] = 0
    pool[3] = 0
    factor = _INIT_A
    for place in range(4):
        pool[place], factor = _hash_word(pool[place], factor, _MULT_A)
    for source in range(4):
        for place in range(4):
            if place != source:
                hashed, factor = _hash_word(pool[source], factor, _MULT_A)
                mixed = (_MIX_MULT_L * pool[place] - _MIX_MULT_R * hashed) & _WORD_MASK
                pool[place] = mixed ^ (mixed >> _XSHIFT)
    factor = _INIT_B
    for place in range(4):
        low, factor = _hash_word(pool[2 * place % 4], factor, _MULT_B)
        high, factor = _hash_word(pool[(2 * place + 1) % 4], factor, _MULT_B)
        words[place] = low | (high << _WORD_BITS)


@kernel_helper
def _add(high: Any, low: Any, other_high: Any, other_low: Any) -> Any:
    """Add two numbers, modulo 2^128."""
    sum_low = low + other_low
    carry = np.uint64(sum_low < low)
    return high + other_high + carry, sum_low


@kernel_helper
def _multiply(high: Any, low: Any) -> Any:
    """Multiply a number by PCG64's multiplier, modulo 2^128."""
    # The carry out of the product of the low halves is found by long multiplication of their 32-bit words.
    upper = low >> _WORD_BITS
    lower = low & _WORD_MASK
    multiplier_upper = _MULTIPLIER_LOW >> _WORD_BITS
    multiplier_lower = _MULTIPLIER_LOW & _WORD_MASK
    first_cross = upper * multiplier_lower + ((lower * multiplier_lower) >> _WORD_BITS)
    second_cross = (first_cross & _WORD_MASK) + lower * multiplier_upper
    carry = upper * multiplier_upper + (first_cross >> _WORD_BITS) + (second_cross >> _WORD_BITS)
    return carry + high * _MULTIPLIER_LOW + low * _MULTIPLIER_HIGH, low * _MULTIPLIER_LOW


@kernel_helper
def _to_uniform(high: Any, low: Any) -> Any:
    """Turn the generator's state into a float in [0, 1).

    XSL-RR folds the halves together, and rotates the result by the state's top 6 bits. The float has the top 53 bits.
    """
    folded = high ^ low
    rotation = high >> np.uint64(58)
    left_shift = (np.uint64(64) - rotation) & np.uint64(63)
    bits = (folded >> rotation) | (folded << left_shift)
    return (bits >> np.uint64(11)) * 2.0**-53


@kernel
def draw_first_uniforms(seeds: Ints, count: int) -> Floats:
    """Draw an array of shape (count, seeds) whose column i is `default_rng(seeds[i]).random(count)`."""
    uniforms = np.empty((count, len(seeds)))
    pool = np.empty(4, np.uint64)
    words = np.empty(4, np.uint64)
    for lane in range(len(seeds)):
        _fill_seed_words(np.uint64(seeds[lane]), pool, words)
        increment_high = (words[2] << _ONE) | (words[3] >> np.uint64(63))
        increment_low = (words[3] << _ONE) | _ONE
        high, low = _add(increment_high, increment_low, words[0], words[1])
        for draw in range(-1, count):  # Seeding ends with one step whose output is not used.
            high, low = _multiply(high, low)
            high, low = _add(high, low, increment_high, increment_low)
            if draw >= 0:
                uniforms[draw, lane] = _to_uniform(high, low)
    return uniforms
