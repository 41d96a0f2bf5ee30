"""The loops over a channel's rows. Segments lie end to end, and `edges` hold where each begins and the last ends.

A command is a row of knots. From its time on, each knot gives a value that changes at its slope.
"""

import math
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.core.jit import helper, kernel

_SAME_TIME = 1e-7
_REMEMBERED_SPANS = 4
_FADED = 36.0
"""After so many lags, less than a rounding error of a start is left."""


@kernel
def after_play(values: Floats, edges: Ints, width: float, sides: Floats) -> Floats:
    """Commands behind a gap. In each segment they start at one of `sides`, from -1 to 1."""
    played = np.empty_like(values)
    half = width / 2
    for segment in range(len(edges) - 1):
        position = values[edges[segment]] + sides[segment] * half
        for knot in range(edges[segment], edges[segment + 1]):
            position = min(max(position, values[knot] - half), values[knot] + half)
            played[knot] = position
    return played


@kernel
def after_speed_limit(
    times: Floats, values: Floats, edges: Ints, speed: float, lag: float, levels: Floats, origin: float
) -> tuple[Floats, Floats, Floats, Ints]:
    """The knots that drive a plain `lag` exactly as the commands drive one that has a top `speed`.

    While it is at that speed, the plain lag needs a ramp that keeps a fixed way ahead of it.
    """
    knots = np.zeros((3, 2 * len(times)))
    knot_edges = np.zeros_like(edges)
    ahead = speed * lag
    count = 0
    for segment in range(len(edges) - 1):
        position = levels[segment]
        for command in range(edges[segment], edges[segment + 1]):
            now = times[command] if command > edges[segment] else min(origin, times[command])
            end = times[command + 1] if command + 1 < edges[segment + 1] else math.inf
            gap = values[command] - position
            if abs(gap) > ahead:
                knots[0, count] = now
                knots[1, count] = position + math.copysign(ahead, gap)
                knots[2, count] = math.copysign(speed, gap)
                count += 1
                span = min((abs(gap) - ahead) / speed, end - now)
                position += math.copysign(speed * span, gap)
                now += span
            if now < end - _SAME_TIME:
                knots[0, count] = now
                knots[1, count] = values[command]
                count += 1
                if lag > 0:
                    position -= (values[command] - position) * math.expm1((now - end) / lag)
        knot_edges[segment + 1] = count
    return knots[0], knots[1], knots[2], knot_edges


@helper
def _share_covered(span: float, lag: Any) -> Any:
    if lag.imag == 0:
        return -math.expm1(-span / lag.real) + 0j
    return 1 - np.exp(-span / lag)


@kernel
def through_lags(
    times: Floats,
    edges: Ints,
    knots: tuple[Floats, Floats, Floats, Ints],
    delay: float,
    lags: Any,
    weights: Any,
    play: float,
    levels: Floats,
    sides: Floats,
) -> Floats:
    """The weighted sum of complex `lags` of the delayed knots, behind a gap of `play`. It is exact at any times."""
    knot_times, values, slopes, knot_edges = knots
    outputs = np.empty(len(times))
    states = np.empty_like(lags)
    spans = np.full(_REMEMBERED_SPANS, -1.0)  # an even log has only a few, and an exponential is dear
    shares = np.zeros((_REMEMBERED_SPANS, len(lags)), np.complex128)
    oldest = 0
    for segment in range(len(edges) - 1):
        states[:] = levels[segment]
        output = levels[segment] + sides[segment] * play / 2
        knot = knot_edges[segment]
        row = edges[segment]
        now = 0.0
        while row < edges[segment + 1]:
            change = knot_times[knot + 1] + delay if knot + 1 < knot_edges[segment + 1] else math.inf
            span = max(0.0, min(change, times[row]) - now)
            drive = values[knot] + slopes[knot] * (now - delay - knot_times[knot])
            slot = 0
            while slot < _REMEMBERED_SPANS and abs(spans[slot] - span) > 1e-10:
                slot += 1
            if slot == _REMEMBERED_SPANS:
                slot = oldest
                oldest = (oldest + 1) % _REMEMBERED_SPANS
                spans[slot] = span
                for place in range(len(lags)):
                    shares[slot, place] = _share_covered(span, lags[place])
            free = 0.0 if len(lags) else drive + slopes[knot] * span
            for place in range(len(lags)):
                states[place] += (drive - states[place]) * shares[slot, place]
                if slopes[knot]:
                    states[place] += slopes[knot] * (span - lags[place] * shares[slot, place])
                free += (weights[place] * states[place]).real
            output = min(max(output, free - play / 2), free + play / 2) if play else free
            now += span
            if change <= times[row] + _SAME_TIME:
                knot += 1
            else:
                outputs[row] = output
                row += 1
    return outputs


@kernel
def unforeseen(values: Floats, rows: Ints, taps: Floats) -> Floats:
    """What is left at each of the `rows` once the `taps` on the rows before it are taken away."""
    left = np.empty(len(rows))
    for place in range(len(rows)):
        total = values[rows[place]]
        for back in range(len(taps)):
            total -= taps[back] * values[rows[place] - 1 - back]
        left[place] = total
    return left


@helper
def _fading(times: Any, lag: Any) -> Any:
    """How a start fades. Of a conjugate pair, one gives the cosine and the other the sine."""
    rate = 1 / lag
    mode = np.full(len(times), 0.0 if lag.imag < 0 else 1.0)
    for row in range(len(times)):
        elapsed = times[row] - times[0]
        if elapsed * rate.real > _FADED:
            break
        covered = _share_covered(elapsed, lag)
        mode[row] = covered.imag if lag.imag < 0 else covered.real
    return mode


@helper
def _take_out(values: Any, unit: Any) -> None:
    along = np.dot(values, unit)
    for row in range(len(values)):
        values[row] -= along * unit[row]


@kernel
def take_out_starts(columns: Floats, times: Floats, edges: Ints, lags: Any) -> None:
    """From each of the `columns`, in place: each segment's own level, and whatever fades with one of the `lags`."""
    for segment in range(len(edges) - 1):
        first, stop = edges[segment], edges[segment + 1]
        units = [np.full(stop - first, 1 / math.sqrt(stop - first))]
        for lag in lags:
            mode = _fading(times[first:stop], lag)
            size = math.sqrt(np.dot(mode, mode))
            for unit in units:
                _take_out(mode, unit)
            left = math.sqrt(np.dot(mode, mode))
            if left > 1e-9 * size:
                units.append(mode / left)
        for column in range(len(columns)):
            for unit in units:
                _take_out(columns[column, first:stop], unit)
