"""`[transfer]`: which episodes are probes, which are held out, and which kinds of stack are shifts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from situated.core.arrays import Ints
from situated.core.component import Component, Number, is_number, numeric, parse
from situated.core.errors import InputError, listing, located

MOST_PROBES = 8
FEWEST_CLASSES = 25


class Shift(Component):
    path: str
    at_least: Number | None = None
    at_most: Number | None = None

    def covers(self, value: Any) -> bool:
        """Whether a stack with this value at the path is of the shift's kind."""
        if self.at_least is None and self.at_most is None:
            return value is not None and value is not False
        return (
            is_number(value)
            and (self.at_least is None or value >= self.at_least)
            and (self.at_most is None or value <= self.at_most)
        )


class Keys(Component):
    probes: Any = None
    held_out: list[Any] | None = None
    classes: Annotated[int, numeric(whole=True, least=FEWEST_CLASSES)] | None = None
    shifts: dict[str, Any] = Field(default_factory=dict)

    def parsed_shifts(self) -> dict[str, Shift]:
        return {name: parse(Shift, table, f"transfer.shifts.{name}") for name, table in self.shifts.items()}


@dataclass(frozen=True)
class Design:
    """Episodes are places among an arm's, which are numbered by task and then seed."""

    probes: Ints
    held_out: Ints


def design_of(keys: Keys, seeds: Sequence[int], tasks: Sequence[tuple[float, float]]) -> Design:
    """`tasks` has each one's start and target. It is empty in a world of one task, where seeds are split instead."""
    with located("[transfer]"):
        if not tasks:
            count = min(MOST_PROBES, len(seeds) // 2) if keys.probes is None else keys.probes
            if (
                type(count) is not int
                or not 1 <= count <= min(MOST_PROBES, len(seeds) - 1)
                or keys.held_out is not None
            ):
                raise InputError(
                    f"this world has one task, so probes is how many of its first seeds (1 to {MOST_PROBES}) are "
                    "probes, and "
                    f"the rest of its {len(seeds):,} are held out. Give more seeds than probes, and no held_out."
                )
            return Design(np.arange(count), np.arange(count, len(seeds)))
        first = [number for number, (_, target) in enumerate(tasks) if target == tasks[0][1]][:MOST_PROBES]
        probes = first if keys.probes is None else _numbers("probes", keys.probes, tasks)
        taken = {tasks[number][1] for number in probes}
        free = [number for number, (_, target) in enumerate(tasks) if target not in taken]
        held_out = free if keys.held_out is None else _numbers("held_out", keys.held_out, tasks)
        if shared := sorted(taken & {tasks[number][1] for number in held_out}):
            raise InputError(
                f"probes and held-out tasks share the target {listing(f'{key:g}' for key in shared)}. A probe's "
                "tail is "
                "another task with the same target, so it would give the answer away. Keep their targets apart."
            )
        if not held_out or len(probes) > MOST_PROBES:
            raise InputError(f"there may be up to {MOST_PROBES} probes, and they must leave some target to hold out.")
        return Design(
            np.array(probes) * len(seeds), (np.array(held_out)[:, None] * len(seeds) + np.arange(len(seeds))).ravel()
        )


def _numbers(key: str, given: Any, tasks: Sequence[tuple[float, float]]) -> list[int]:
    numbers = {pair: number for number, pair in enumerate(tasks)}
    pairs = (
        [tuple(pair) for pair in given if isinstance(pair, list) and all(map(is_number, pair))]
        if isinstance(given, list)
        else []
    )
    if not pairs or len(set(pairs) & numbers.keys()) < len(given):
        raise InputError(
            f"{key} must list different tasks of this world, each as [start, target], such as {[*map(int, tasks[0])]}."
        )
    return [numbers[pair] for pair in pairs]
