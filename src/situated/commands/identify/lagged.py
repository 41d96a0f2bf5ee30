"""The model of one channel: its command, delayed and through a first-order lag, with autoregressive noise.

Segments lie end to end. `rows` and `orders` hold where each one's states and commands begin, and where the last ends.
"""

import math
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Ints, Mask
from situated.core.jit import helper, kernel


@kernel
def response(
    times: Floats, rows: Ints, command_times: Floats, commands: Floats, orders: Ints, delay: float, lag: Any
) -> Any:
    """Exact under a zero-order hold. It starts at rest on each segment's first command. The lag may be complex."""
    out = np.full(len(times), lag)
    for segment in range(len(rows) - 1):
        order, now = orders[segment], 0.0
        held = commands[order]
        value = held + 0 * lag
        for row in range(rows[segment], rows[segment + 1]):
            while order + 1 < orders[segment + 1] and command_times[order + 1] + delay <= times[row] + 1e-7:
                order += 1
                if commands[order] != held:
                    then = min(command_times[order] + delay, times[row])
                    value = held + (value - held) * np.exp((now - then) / lag) if lag else held
                    now, held = then, commands[order]
            out[row] = held + (value - held) * np.exp((now - times[row]) / lag) if lag else held
    return out


@kernel
def moments(times: Floats, rows: Ints, used: Mask, states: Floats, moved: Floats, lag: float, order: int) -> Floats:
    """Sums of products of the states and the response, each 0 to `order` rows back, over the `used` rows.

    Each segment's own offset, and the fading of its unknown start, are taken out first.
    """
    size = 2 * order + 2
    sums, values = np.zeros((size, size)), np.empty(size)
    for segment in range(len(rows) - 1):
        level, fading, count, total, squares, origin = np.zeros(size), np.zeros(size), 0, 0.0, 0.0, 0
        for row in range(rows[segment], rows[segment + 1]):
            if used[row]:
                origin = origin if count else row
                rise = -math.expm1((times[origin] - times[row]) / lag) if lag else min(count, 1)
                count, total, squares = count + 1, total + rise, squares + rise * rise
                for back in range(order + 1):
                    values[back], values[order + 1 + back] = (
                        states[row - back] - states[origin],
                        moved[row - back] - moved[origin],
                    )
                for first in range(size):
                    own = values[first]
                    level[first] += own
                    fading[first] += own * rise
                    for second in range(size):
                        sums[first, second] += own * values[second]
        spread = squares - total * total / max(count, 1)
        for first in range(size if count else 0):
            fading[first] -= level[first] * total / count
            for second in range(first + 1):
                taken = level[first] * level[second] / count + (
                    fading[first] * fading[second] / spread if spread > 0 else 0
                )
                sums[first, second] -= taken
                sums[second, first] = sums[first, second]
    return sums


@helper
def _whitening(sums: Any, gain: float) -> tuple[Any, float]:
    """The filter that leaves least of the residual, and the sum of squares that it leaves."""
    size = len(sums) // 2
    own, taps = np.empty((size, size)), np.ones(size)
    for a in range(size):
        for b in range(size):
            own[a, b] = sums[a, b] - gain * (sums[a, size + b] + sums[size + a, b]) + gain**2 * sums[size + a, size + b]
        own[a, a] += 1e-11 * sums[0, 0] + 1e-300  # a log without noise must not divide by zero
    for pivot in range(size - 1, 0, -1):
        for a in range(pivot):
            for b in range(pivot):
                own[a, b] -= own[a, pivot] * own[pivot, b] / own[pivot, pivot]
    for a in range(1, size):
        taps[a] = 0
        for b in range(a):
            taps[a] -= own[a, b] * taps[b] / own[a, a]
    return taps, max(own[0, 0], 1e-300)


@kernel
def least_squares(sums: Floats, gain: float) -> tuple[float, float]:
    """What is left unpredicted, and the gain. If that is NaN, it is the best one."""
    size = len(sums) // 2
    if not math.isnan(gain):
        return _whitening(sums, gain)[1], gain
    gain, left = sums[0, size] / (sums[size, size] + 1e-300), math.inf
    for _ in range(200):
        taps, now = _whitening(sums, gain)
        if now > left * (1 - 1e-9):
            break
        left, along, squares = now, 0.0, 1e-300
        for a in range(size):
            for b in range(size):
                along += taps[a] * taps[b] * sums[a, size + b]
                squares += taps[a] * taps[b] * sums[size + a, size + b]
        gain = along / squares
    return left, gain
