"""A guess at a log's state, target and command, from what columns are commonly called.

It is printed as a guess, and is never used unseen.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from situated.logs.survey.findings import GuessedKeys, Topic

# These patterns must match the whole of a name, in any letter case.
_TARGET_NAMES = r".*(goal|target|setpoint|desired|reference).*|r|ref|sp"
_COMMAND_NAMES = r".*(action|cmd|command|ctrl|control(?!ler)|pwm|effort).*|u\d*"
_STATE_NAMES = (
    r".*observation\.state",
    r".*\.pose\.position\.[xy]",
    r"vehicle_angular_velocity\.xyz",
    r"(.*\W)?(state|position|pos|[xy]\d*)",
    r".*_(state|position|pos|angle)",
)
"""Patterns for the name of a state, with the likeliest first."""
_BOOKKEEPING_NAMES = r"(.*[./])?(header[./].*|.*stamp.*|seq|.*index|covariance|_.*|unnamed: \d+)|\$.*"
"""Names of columns that are no signal: headers, stamps, counters, covariances, and private or unnamed ones."""
_UNLIKELY_TOPICS = ("/rosout", "/tf")
_WIDEST_SIGNAL = 256
_MOST_STATE_COLUMNS = 6


class Candidate(NamedTuple):
    """A column of numbers that may be a signal."""

    name: str
    width: int
    topic: str | None = None
    """None in a table."""

    @property
    def field(self) -> str:
        """Its name without its topic."""
        return self.name.removeprefix(self.topic or "")


def is_called(pattern: str, name: str) -> bool:
    """Whether the whole of a name matches a pattern, in any letter case."""
    return bool(re.fullmatch(pattern, name, re.IGNORECASE))


def _select(pattern: str, candidates: Iterable[Candidate]) -> list[Candidate]:
    return [candidate for candidate in candidates if is_called(pattern, candidate.name)]


def _total_width(candidates: Iterable[Candidate]) -> int:
    return sum(candidate.width for candidate in candidates)


def _guess_state(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Choose the columns with the likeliest names, all of one topic, or else the last that is no target or command."""
    neutral = [
        candidate
        for candidate in candidates
        if not is_called(_TARGET_NAMES, candidate.name) and not is_called(_COMMAND_NAMES, candidate.name)
    ]
    if not neutral:
        neutral = list(candidates)
    for pattern in _STATE_NAMES:
        if matches := _select(pattern, neutral):
            of_one_topic = [match for match in matches if match.topic == matches[0].topic]
            return of_one_topic[:_MOST_STATE_COLUMNS]
    return neutral[-1:]


def _guess_counterpart(pattern: str, candidates: Sequence[Candidate], state: Sequence[Candidate]) -> list[str] | None:
    """Name the columns that match a pattern and go with the state, or give None unless they have its width in all.

    A column goes with the state if it is of the state's own topic, or is the same field of another.
    """
    columns = [
        candidate
        for candidate in _select(pattern, candidates)
        if candidate not in state and (candidate.topic == state[0].topic or candidate.field == state[0].field)
    ]
    if _total_width(columns) != _total_width(state):
        return None
    return [column.name for column in columns]


def guess_signals(candidates: Sequence[Candidate]) -> GuessedKeys:
    """Guess the state, the target and the command. Zeros stand in for a target that is not found."""
    candidates = [
        candidate
        for candidate in candidates
        if candidate.width <= _WIDEST_SIGNAL and not is_called(_BOOKKEEPING_NAMES, candidate.name)
    ]
    state = _guess_state(candidates)
    if not state:
        return GuessedKeys()
    target: list[str] | list[float] | None = _guess_counterpart(_TARGET_NAMES, candidates, state)
    if target is None:
        target = [0.0] * _total_width(state)
    return GuessedKeys(
        state=[column.name for column in state],
        target=target,
        command=_guess_counterpart(_COMMAND_NAMES, candidates, state),
    )


def guess_keys_of_topics(topics: Sequence[Topic]) -> GuessedKeys:
    """Guess a recording's keys. Of topics with equally likely fields, the busiest is taken."""
    likeliest_first = sorted(topics, key=lambda topic: (topic.name.startswith(_UNLIKELY_TOPICS), -topic.messages))
    candidates = []
    for topic in likeliest_first:
        numbers = [column for column in topic.columns if column.kind == "number"]
        candidates += [Candidate(column.name, column.width, topic.name) for column in numbers]
    return guess_signals(candidates)
