"""The compiled loops over a channel's rows.

Segments lie end to end, and `edges` hold the index at which each begins and then that at which the last ends. Times
are in periods. `levels` and `sides` have a number for each segment: see `InitialConditions` in channel.py. A gap is the
dead zone of a backlash.
"""

import math
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Ints
from situated.core.jit import kernel, kernel_helper
from situated.identification.channel.model import Complexes

Knots = tuple[Floats, Floats, Floats, Ints]
"""A piecewise linear input: the knots' times, values and slopes, and the edges of the segments among the knots.

From its time on, each knot gives a value that changes at its slope. It is a plain tuple, since kernels pass it.
"""

_SAME_TIME = 1e-7
_SAME_SPAN = 1e-10
_CACHED_SPANS = 4
"""An even log has only a few lengths of step, and an exponential is dear."""
_FADED = 36.0
"""After this many time constants, less than a rounding error of a start is left."""
_INDEPENDENT = 1e-9
"""The share of a mode's norm that must be left after orthogonalisation for it to join a basis."""


@kernel
def apply_backlash(values: Floats, edges: Ints, width: float, sides: Floats) -> Floats:
    """Pass commands through a gap of that whole `width`. In each segment the output starts as `sides` says."""
    outputs = np.empty_like(values)
    half_width = width / 2
    for segment in range(len(edges) - 1):
        position = values[edges[segment]] + sides[segment] * half_width
        for knot in range(edges[segment], edges[segment + 1]):
            position = min(max(position, values[knot] - half_width), values[knot] + half_width)
            outputs[knot] = position
    return outputs


@kernel
def apply_speed_limit(
    times: Floats, values: Floats, edges: Ints, speed: float, lag: float, levels: Floats, origin: float
) -> Knots:
    """Find the input that drives a plain lag exactly as the commands drive one that has a top speed.

    While it is at that speed, the plain lag needs a ramp that keeps a fixed way ahead of it. So each command gives up
    to two knots: that ramp, and then the command itself.

    Args:
        times: When each command is given. Shape (commands,).
        values: The commands, each of which holds until the next.
        edges: The segments' boundaries among the commands.
        speed: The top speed, in the values' units a period.
        lag: The time constant of the lag whose speed is limited. With 0, the commands are simply slewed.
        levels: Where the lag is as each segment begins.
        origin: The time at the latest from which each segment's first command acts.
    """
    knot_times = np.zeros(2 * len(times))
    knot_values = np.zeros(2 * len(times))
    knot_slopes = np.zeros(2 * len(times))
    knot_edges = np.zeros_like(edges)
    ahead = speed * lag
    count = 0
    for segment in range(len(edges) - 1):
        position = levels[segment]
        for command in range(edges[segment], edges[segment + 1]):
            now = times[command]
            if command == edges[segment]:
                now = min(origin, now)
            end = math.inf
            if command + 1 < edges[segment + 1]:
                end = times[command + 1]

            distance = values[command] - position
            if abs(distance) > ahead:  # At the top speed, until the lag alone would be slower.
                knot_times[count] = now
                knot_values[count] = position + math.copysign(ahead, distance)
                knot_slopes[count] = math.copysign(speed, distance)
                count += 1
                span = min((abs(distance) - ahead) / speed, end - now)
                position += math.copysign(speed * span, distance)
                now += span
            if now < end - _SAME_TIME:
                knot_times[count] = now
                knot_values[count] = values[command]
                count += 1
                if lag > 0:
                    position -= (values[command] - position) * math.expm1((now - end) / lag)
        knot_edges[segment + 1] = count
    return knot_times, knot_values, knot_slopes, knot_edges


@kernel_helper
def _step_response(span: float, time_constant: Any) -> Any:
    """Give the complex share of a step that a first-order lag covers in that time."""
    if time_constant.imag == 0:
        return -math.expm1(-span / time_constant.real) + 0j
    return 1 - np.exp(-span / time_constant)


@kernel
def simulate_lags(
    times: Floats,
    edges: Ints,
    knots: Knots,
    delay: float,
    time_constants: Complexes,
    weights: Complexes,
    backlash: float,
    levels: Floats,
    sides: Floats,
) -> Floats:
    """Simulate a weighted sum of first-order lags of a delayed input, behind a gap.

    It steps from event to event, where an event is a row or the arrival of a knot. So it is exact at any times.

    Args:
        times: When the output is wanted. Shape (rows,).
        edges: The segments' boundaries among the rows.
        knots: The input.
        delay: The time after which each knot arrives.
        time_constants: One for each lag. With none, the input passes straight through.
        weights: The weight of each lag in the sum.
        backlash: The whole width of the gap after the lags.
        levels: Where all of the lags are as each segment begins.
        sides: Where the output then is in its gap.

    Returns:
        The output, of shape (rows,).
    """
    knot_times, values, slopes, knot_edges = knots
    lags = len(time_constants)
    outputs = np.empty(len(times))
    states = np.empty_like(time_constants)
    cached_spans = np.full(_CACHED_SPANS, -1.0)
    step_responses = np.zeros((_CACHED_SPANS, lags), np.complex128)
    oldest_slot = 0
    for segment in range(len(edges) - 1):
        states[:] = levels[segment]
        output = levels[segment] + sides[segment] * backlash / 2
        knot = knot_edges[segment]
        row = edges[segment]
        now = 0.0
        while row < edges[segment + 1]:
            next_arrival = math.inf
            if knot + 1 < knot_edges[segment + 1]:
                next_arrival = knot_times[knot + 1] + delay
            span = max(0.0, min(next_arrival, times[row]) - now)
            drive = values[knot] + slopes[knot] * (now - delay - knot_times[knot])

            # Look up the lags' step responses over this span, or work them out in place of the oldest.
            slot = 0
            while slot < _CACHED_SPANS and abs(cached_spans[slot] - span) > _SAME_SPAN:
                slot += 1
            if slot == _CACHED_SPANS:
                slot = oldest_slot
                oldest_slot = (oldest_slot + 1) % _CACHED_SPANS
                cached_spans[slot] = span
                for lag in range(lags):
                    step_responses[slot, lag] = _step_response(span, time_constants[lag])

            # Advance each lag under a step and a ramp.
            new_output = 0.0 if lags else drive + slopes[knot] * span
            for lag in range(lags):
                states[lag] += (drive - states[lag]) * step_responses[slot, lag]
                if slopes[knot]:
                    states[lag] += slopes[knot] * (span - time_constants[lag] * step_responses[slot, lag])
                new_output += (weights[lag] * states[lag]).real
            if backlash:  # The output stays where it was, unless an edge of the gap pushes it.
                new_output = min(max(output, new_output - backlash / 2), new_output + backlash / 2)
            output = new_output

            now += span
            if next_arrival <= times[row] + _SAME_TIME:
                knot += 1
            else:
                outputs[row] = output
                row += 1
    return outputs


@kernel
def whiten(values: Floats, rows: Ints, ar_coefficients: Floats) -> Floats:
    """Take from the value at each of the `rows` what an autoregression predicts from the values before it."""
    innovations = np.empty(len(rows))
    for index in range(len(rows)):
        innovation = values[rows[index]]
        for back in range(len(ar_coefficients)):
            innovation -= ar_coefficients[back] * values[rows[index] - 1 - back]
        innovations[index] = innovation
    return innovations


@kernel_helper
def _free_mode(times: Any, time_constant: Any) -> Any:
    """Give a signal that spans, together with a constant, the free response of one lag from the first of the `times`.

    Of a conjugate pair, one gives the cosine and the other the sine.
    """
    rate = 1 / time_constant
    is_sine = time_constant.imag < 0
    final_value = 0.0 if is_sine else 1.0
    mode = np.full(len(times), final_value)
    for row in range(len(times)):
        elapsed = times[row] - times[0]
        if elapsed * rate.real > _FADED:
            break
        covered = _step_response(elapsed, time_constant)
        mode[row] = covered.imag if is_sine else covered.real
    return mode


@kernel_helper
def _project_out(values: Any, unit_vector: Any) -> None:
    component = np.dot(values, unit_vector)
    for row in range(len(values)):
        values[row] -= component * unit_vector[row]


@kernel
def project_out_starts(signals: Floats, times: Floats, edges: Ints, time_constants: Complexes) -> None:
    """Remove from each signal, in place, each segment's own level and the free response of each lag.

    Args:
        signals: Shape (signals, rows).
        times: Shape (rows,).
        edges: The segments' boundaries among the rows.
        time_constants: One for each lag whose initial state is unknown.
    """
    for segment in range(len(edges) - 1):
        first = edges[segment]
        stop = edges[segment + 1]
        basis = [np.full(stop - first, 1 / math.sqrt(stop - first))]
        for time_constant in time_constants:  # Gram-Schmidt
            mode = _free_mode(times[first:stop], time_constant)
            norm_before = math.sqrt(np.dot(mode, mode))
            for unit_vector in basis:
                _project_out(mode, unit_vector)
            norm_after = math.sqrt(np.dot(mode, mode))
            if norm_after > _INDEPENDENT * norm_before:
                basis.append(mode / norm_after)
        for signal in range(len(signals)):
            for unit_vector in basis:
                _project_out(signals[signal, first:stop], unit_vector)
