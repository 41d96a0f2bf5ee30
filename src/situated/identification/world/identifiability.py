"""Checks that a log's commands can identify a world's unknown parameters at all.

Each gives a clause that says what is wrong and what to do instead, or None if it finds nothing.
"""

import numpy as np

from situated.core.text import format_count
from situated.identification.channel.channel import Channel
from situated.identification.channel.repeats import ALIKE, PLAUSIBLE_SECONDS, find_repeat_shifts
from situated.identification.excitation import MANY_SINES, PARAMETERS_PER_SINE, count_sines
from situated.identification.uncertainty import BEYOND_CHANCE
from situated.identification.world.fitting import Fit
from situated.logs.segments import Signals

_SAME_SHIFT = 1.5
"""In the log's periods, how near two commands' repeats must be to count as one."""


def find_shared_repeats(signals: Signals) -> list[float]:
    """Find the first times, in seconds, after which every command that moves is itself again, or its opposite."""
    shifts_by_command = []
    for command in range(len(signals.commands)):
        channel = Channel.from_signals(signals, 0, command)  # Any state will do, since only its times are used.
        if channel.command_range:
            shifts_by_command.append(find_repeat_shifts(channel))
    if not shifts_by_command:
        return []
    first_shifts, *other_shifts = shifts_by_command
    return [
        signals.period * shift
        for shift in first_shifts
        if all(np.isclose(shift, shifts, atol=_SAME_SHIFT).any() for shifts in other_shifts)
    ]


def check_excitation(fit: Fit) -> str | None:
    """Object if the commands are so few sines that no degree of freedom is left to test the world's model."""
    signals = fit.replay.signals
    counts = [count_sines(signals, command) for command in range(len(signals.commands))]
    sines = sum(counts)
    if MANY_SINES in counts or not sines or PARAMETERS_PER_SINE * sines > len(fit.unknowns):
        return None
    return (
        f"the command is only {format_count(sines, 'steady sine')}, under which the fitted values trade off against "
        "any fault in the world. Record steps or a sweep, or fit fewer paths"
    )


def _fits_as_well_at(fit: Fit, index: int, other_delay: float) -> bool:
    """Whether a delay fits as well at another value. It does not if the study refuses that value."""
    present, *accepted = fit.try_values(index, [float(fit.values[index]), other_delay], refits=True, is_far=True)
    return any(trial.cost < (1 + ALIKE) * present.cost + BEYOND_CHANCE for trial in accepted)


def check_aliases(fit: Fit) -> str | None:
    """Object if a plausible delay to another repeat of the commands fits as well."""
    for index, unknown in enumerate(fit.unknowns):
        if not (unknown.is_delay and unknown.world_step):
            continue
        units_per_second = unknown.world_step / fit.replay.dt
        delay = float(fit.values[index])
        longest_plausible = max(delay, PLAUSIBLE_SECONDS * units_per_second)
        for seconds in find_shared_repeats(fit.replay.signals):
            shift = seconds * units_per_second
            for alias in (delay - shift, delay + shift):
                if 0 <= alias < longest_plausible and _fits_as_well_at(fit, index, alias):
                    return (
                        f"{unknown.path} fits as well at {alias:.3g} as at {delay:.3g}, because the command repeats. "
                        "Record steps of uneven lengths, or begin the log with a rest"
                    )
    return None
