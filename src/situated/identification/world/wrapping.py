"""The other readings of a log whose states may be angles, logged within one turn."""

from collections.abc import Iterator, Sequence

import numpy as np

from situated.identification.angles import find_possible_turns, unwrap_segments
from situated.logs.segments import Segment, Signals


def _find_turns(signals: Signals) -> list[float | None]:
    """Give each state's first possible turn, or None for a state that has not wrapped."""
    states = np.vstack([segment.states for segment in signals.segments])
    edges = np.cumsum([0, *(len(segment.states) for segment in signals.segments)])
    return [next(iter(find_possible_turns(values, edges)), None) for values in states.T]


def _unwrap_states(segment: Segment, turns: Sequence[float | None]) -> Segment:
    edges = np.array([0, len(segment.states)])
    columns = [unwrap_segments(values, edges, turn) for values, turn in zip(segment.states.T, turns, strict=True)]
    return segment._replace(states=np.column_stack(columns))


def _unwrap_commands(segment: Segment, state_turns: Sequence[float | None]) -> Segment:
    """Unwrap every command by the largest of the states' turns."""
    turn = max(size for size in state_turns if size is not None)
    commands = np.unwrap(segment.commands, period=turn, axis=0)
    if commands.shape[1] == len(state_turns):
        # A state starts within half a turn of the command that it follows.
        turns_apart = np.round((segment.states[0] - commands[0]) / turn)
        is_angle = np.array([size is not None for size in state_turns])
        commands = commands + turn * turns_apart * is_angle
    return segment._replace(commands=commands)


def unwrap_in_each_way(signals: Signals) -> Iterator[Signals]:
    """Yield the log with its wrapped states unwrapped, and then with its commands too. Without any, yield nothing."""
    turns = _find_turns(signals)
    if not any(turns):
        return
    segments = [_unwrap_states(segment, turns) for segment in signals.segments]
    yield signals._replace(segments=segments)
    yield signals._replace(segments=[_unwrap_commands(segment, turns) for segment in segments])
