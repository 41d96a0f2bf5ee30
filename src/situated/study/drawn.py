"""A part of a stack that holds distributions, and the trials by which all that it can draw is checked."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np

from situated.core.component import Table
from situated.core.distributions import NORMAL_REACH, Distribution
from situated.core.draws import Draw, Keys, find_distributions, join_path, list_corners, parse_source, put_values
from situated.core.errors import InputError
from situated.core.rounding import round_to_digits
from situated.core.text import format_value
from situated.core.times import is_time
from situated.study.changes import is_integer_parameter

T = TypeVar("T")

DrawnValues = Mapping[str, Any]
"""What one episode has drawn, by path."""

_FIXED_KEYS = ("kind", "entry", "files", "controller", "generator", "reads", "sees")
"""The keys that say which code runs or what it is shown, which the evidence states once for an arm."""
_TYPICAL_TRIALS = 2
"""How many ordinary draws are tried. The ends alone would not show that a path refuses the fractions between them."""
_SAMPLE_INSTEAD = "Draw it under [sample], which makes an arm of each draw."


@dataclass(frozen=True, eq=False)
class DrawnPart:
    """A stage, a monitor or an operator, some of whose values are drawn for each episode."""

    table: Table
    """Its keys, with times as steps."""
    draws: dict[Keys, Draw]
    """Its draws, by where in the table each stands."""
    parse: Callable[[Table], Any]
    """Validates its table, once that holds no distribution."""

    def component(self, values: DrawnValues) -> Any:
        """Validate the part as one episode has it."""
        return self.parse(put_values(self.table, {keys: values[draw.path] for keys, draw in self.draws.items()}))

    def with_spacings(self, find_spacing: Callable[[Keys], float | None]) -> Self:
        """Copy it with the spacing of each value that takes only whole steps in some world."""
        draws = {keys: replace(draw, spacing=draw.spacing or find_spacing(keys)) for keys, draw in self.draws.items()}
        return replace(self, draws=draws)


def find_drawn_part(part: str, table: Table, parse: Callable[[Table], Any]) -> DrawnPart | None:
    """Validate the distributions in a part's table, or give None if it has none."""
    draws = {}
    for keys, distribution in find_distributions(table).items():
        path = join_path(part, keys)
        if keys[0] in _FIXED_KEYS:
            raise InputError(f"{path} cannot be drawn for each episode. {_SAMPLE_INSTEAD}")
        spacing = 1 if is_integer_parameter(f"{part}.{keys[0]}", {part: table}) else None
        draws[keys] = Draw(path, parse_source(distribution, path), spacing)
    if not draws:
        return None
    return DrawnPart(table, draws, parse)


def refuse_drawn_keywords(world_kwargs: Table) -> None:
    """Refuse a distribution among the arguments with which the world is built."""
    for keys in find_distributions(world_kwargs, is_users=True):
        raise InputError(
            f"{join_path('world.kwargs', keys)} cannot be drawn for each episode, since an arm's episodes share one "
            f"world. {_SAMPLE_INSTEAD} A physical parameter can be drawn under body.set."
        )


def without_drawn_times(table: Table, timed_keys: frozenset[str]) -> Table:
    """Put one of its times in place of each distribution of times, which cannot be checked before the world is open."""
    times = {}
    for keys, distribution in find_distributions(table).items():
        items = [item for value in distribution.values() if isinstance(value, list) for item in value]
        if keys[0] in timed_keys and any(map(is_time, items)):
            times[keys] = next(filter(is_time, items))
    return put_values(table, times)


class Trial(NamedTuple, Generic[T]):
    """Some values that can be drawn, and what was made of them."""

    values: DrawnValues
    result: T


def try_draws(draws: list[Draw], make: Callable[[DrawnValues], T]) -> list[Trial[T]]:
    """Make something of a few ordinary draws, and then of the extreme ones.

    Raises:
        InputError: If `make` refuses any of them.
    """
    results = []
    refusals = []
    trials = {repr(values): values for values in _list_trials(draws)}
    for values in trials.values():
        try:
            results.append(Trial(values, make(values)))
        except InputError as error:
            refusals.append(error)
    if not refusals:
        return results
    if len(set(map(str, refusals))) == 1 and not results:  # The draws are not at fault.
        raise refusals[0]
    raise InputError(f"{refusals[-1]} {_ask_to_narrow(draws)}")


def _list_trials(draws: list[Draw]) -> Iterator[dict[str, Any]]:
    seeds = np.arange(_TYPICAL_TRIALS)
    ordinary = {draw.path: draw.values(seeds, np.zeros_like(seeds)) for draw in draws}
    for trial in range(_TYPICAL_TRIALS):
        yield {path: values[trial] for path, values in ordinary.items()}
    yield from list_corners(draws)


def _ask_to_narrow(draws: list[Draw]) -> str:
    words = "Every value that can be drawn must be one that can be run, so change the distribution."
    for draw in draws:
        if isinstance(draw.source, Distribution) and draw.source.normal is not None:
            ends = format_value([round_to_digits(end, 4) for end in draw.extremes()])
            return f"{words} A normal one reaches {NORMAL_REACH:.1f} deviations from its mean: {ends} for {draw.path}."
    return words
