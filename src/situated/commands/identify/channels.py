"""What a log settles of one channel's delay, lag, gain and noise, with 95% intervals.

An interval is the profile likelihood's, widened to the jackknife's over stretches of the log, in case the model is not
quite right.
"""

import math
from typing import Any

import numpy as np

from situated.commands.identify.estimation import Channel, Estimate
from situated.commands.identify.excitation import is_one_sine
from situated.commands.identify.uncertainty import (
    BLOCKS,
    CHANCE,
    LIMIT,
    Interval,
    jackknifed,
    noise_of,
    quality,
    widened,
)
from situated.logs.segments import Signals

QUANTITIES = ("delay_ms", "lag_ms", "gain", "noise_std")


def _untold(why: str) -> dict[str, Any]:
    return {**dict.fromkeys(QUANTITIES), "intervals": dict.fromkeys(QUANTITIES), "cannot_tell": why, "fit": None}


def _doubtful(found: Estimate, intervals: list[Interval]) -> tuple[set[int], str | None]:
    """Which of the quantities the log does not settle, and why."""
    delay, lag, gain = (high - low for low, high in intervals)
    whole = found.delay + found.lag
    is_vague = [
        delay > max(0.35 * min(whole, 3 * found.delay + 15), 2),
        lag > max(0.5 * whole, 2),
        gain > abs(found.gain) / 2,
    ]
    vague = {place for place, own in enumerate(is_vague) if own}
    if math.isinf(lag) and 0 not in vague:
        return {
            1,
            2,
            3,
        }, "the state never levels off, so lag and gain trade off. If it integrates the command, give its rate"
    vague |= {1, 3} if 2 in vague else set()  # a lag trades off against a wrong gain, which leaves no plain noise
    if {0, 1} <= vague:
        return vague, "delay and lag trade off. Record quicker changes of the command, such as steps"
    return (
        vague,
        "the log does not move enough beside its noise. Record larger changes, or more of them" if vague else None,
    )


def _rival_delays(own: Channel, found: Estimate, blocks: Any, interval: Interval) -> dict[str, float]:
    """The delays outside the interval that another reading of the log gives."""
    rivals = {"second_order": own.second_order_delay(found), "in_one_stretch": own.other_delay(found, blocks)}
    low, high = interval[0] - 0.1, interval[1] + 0.1
    return {name: delay for name, delay in rivals.items() if delay is not None and not low <= delay <= high}


def identify_channel(signals: Signals, channel: int) -> dict[str, Any]:
    own, ms = Channel(signals, channel), 1000 * signals.period
    if not any(np.ptp(segment.commands[:, channel]) for segment in signals.segments):
        return _untold("the command never changes. Record some steps of it")
    if not any(np.ptp(segment.states[:, channel]) for segment in signals.segments):
        return _untold("the state never changes. Record it while the robot moves")
    if is_one_sine(signals, channel):
        return _untold(
            "the command is one steady sine, under which delay, lag and gain trade off. Record steps, or a sweep"
        )
    found = own.estimate()
    if own.at(found.delay, found.lag, 0.0).misfit - found.misfit < CHANCE:
        return _untold(
            "the state does not follow the command by more than chance. Check that they belong together, or record "
            "larger changes of it"
        )
    intervals = [own.profile(found, which) for which in range(3)]
    vague, why = _doubtful(found, intervals)
    blocks = np.cumsum(own.used) * BLOCKS // (own.used.sum() + 1)
    others = [own.best(found, used=own.used & (blocks != block)) for block in range(BLOCKS)]
    for which in range(3):
        low, high = jackknifed(intervals[which], found[which], [other[which] for other in others])
        intervals[which] = max(low, 0.0) if which < 2 else low, high
    rivals = {} if 0 in vague else _rival_delays(own, found, blocks, intervals[0])
    sudden = own.at(math.ceil(found.delay + found.lag - 0.5) or 1, 0.0)
    if sudden.misfit - found.misfit < LIMIT:  # then any delay within that period would do, and this is the longest
        found, intervals[0] = sudden, (intervals[0][0], max(intervals[0][1], sudden.delay))
    intervals[0] = widened(intervals[0], *(delay - found.delay for delay in rivals.values()))
    noise, noise_interval = noise_of(residuals := own.residuals(found, own.used))
    values = [ms * found.delay, ms * found.lag, found.gain, noise]
    ends = [
        *([scale * end for end in pair] for scale, pair in zip((ms, ms, 1), intervals, strict=True)),
        list(noise_interval),
    ]
    is_held_out = own.used & (blocks == BLOCKS - 1)
    return {
        **{name: None if place in vague else values[place] for place, name in enumerate(QUANTITIES)},
        "intervals": {name: None if place in vague else ends[place] for place, name in enumerate(QUANTITIES)},
        "cannot_tell": why,
        "fit": quality(own.times * signals.period, own.states, residuals, own.residuals(others[-1], is_held_out))
        | {"rival_delays_ms": {name: ms * delay for name, delay in rivals.items()}},
    }
