"""`[transfer]`: which episodes are probes, which are held out, and which kinds of stack are shifts.

Probes are the few episodes from which a stack's other, held-out episodes are predicted. A shift is a kind of stack that
is kept out of training, to test the prediction under distribution shift.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from situated.core.arrays import Ints
from situated.core.component import Component, parse
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.fields import Number, is_number, numeric

MOST_PROBES = 8
FEWEST_CLASSES = 25

_Task = tuple[float, float]
"""A task's start and target."""


class Shift(Component):
    """A kind of stack, told by the value at one path."""

    path: str
    at_least: Number | None = None
    at_most: Number | None = None

    def covers(self, value: Any) -> bool:
        """Whether a stack with this value at the path is of the shift's kind. With no bounds, it need only be set."""
        if self.at_least is None and self.at_most is None:
            return value is not None and value is not False
        if not is_number(value):
            return False
        is_high_enough = self.at_least is None or value >= self.at_least
        is_low_enough = self.at_most is None or value <= self.at_most
        return is_high_enough and is_low_enough


class TransferKeys(Component):
    """The design of a `transfer` experiment."""

    probes: Any = None
    held_out: list[Any] | None = None
    classes: Annotated[int, numeric(whole=True, least=FEWEST_CLASSES)] | None = None
    shifts: dict[str, Any] = Field(default_factory=dict)

    def parsed_shifts(self) -> dict[str, Shift]:
        """Validate the `shifts`, and give them by name."""
        return {name: parse(Shift, table, f"transfer.shifts.{name}") for name, table in self.shifts.items()}


@dataclass(frozen=True)
class Design:
    """Which of an arm's episodes are probes, and which are held out. They are numbered by task and then seed."""

    probes: Ints
    held_out: Ints


def split_episodes(keys: TransferKeys, seeds: Sequence[int], tasks: Sequence[_Task]) -> Design:
    """Split an arm's episodes into probes and held-out ones.

    Args:
        keys: The study's `[transfer]`.
        seeds: The study's seeds.
        tasks: Each task's start and target. It is empty in a world of one task, where the seeds are split instead.
    """
    with prefix_errors("[transfer]"):
        if tasks:
            return _split_tasks(keys, len(seeds), tasks)
        return _split_seeds(keys, len(seeds))


def _split_seeds(keys: TransferKeys, seed_count: int) -> Design:
    """Take the first seeds as probes, and hold out the rest."""
    probe_count = keys.probes
    if probe_count is None:
        probe_count = min(MOST_PROBES, seed_count // 2)
    is_valid = type(probe_count) is int and 1 <= probe_count <= min(MOST_PROBES, seed_count - 1)
    if not is_valid or keys.held_out is not None:
        raise InputError(
            f"this world has one task, so probes is how many of its first seeds (1 to {MOST_PROBES}) are probes, and "
            f"the rest of its {seed_count:,} are held out. Give more seeds than probes, and no held_out."
        )
    return Design(probes=np.arange(probe_count), held_out=np.arange(probe_count, seed_count))


def _split_tasks(keys: TransferKeys, seed_count: int, tasks: Sequence[_Task]) -> Design:
    """Take the first seed of some tasks as probes, and hold out all seeds of tasks with other targets."""
    targets = [target for _, target in tasks]
    if keys.probes is None:
        probes = [number for number, target in enumerate(targets) if target == targets[0]][:MOST_PROBES]
    else:
        probes = _find_task_numbers("probes", keys.probes, tasks)
    probed_targets = {targets[number] for number in probes}
    if keys.held_out is None:
        held_out = [number for number, target in enumerate(targets) if target not in probed_targets]
    else:
        held_out = _find_task_numbers("held_out", keys.held_out, tasks)

    shared_targets = sorted(probed_targets & {targets[number] for number in held_out})
    if shared_targets:
        raise InputError(
            f"probes and held-out tasks share the target {format_list(f'{target:g}' for target in shared_targets)}. A "
            "probe's tail is another task with the same target, so it would give the answer away. Keep their targets "
            "apart."
        )
    if not held_out or len(probes) > MOST_PROBES:
        raise InputError(f"there may be up to {MOST_PROBES} probes, and they must leave some target to hold out.")
    held_out_episodes = np.array(held_out)[:, None] * seed_count + np.arange(seed_count)
    return Design(probes=np.array(probes) * seed_count, held_out=held_out_episodes.ravel())


def _find_task_numbers(key: str, listed: Any, tasks: Sequence[_Task]) -> list[int]:
    """Give the number of each task that a `key` of the study has `listed` as [start, target]."""
    numbers = {task: number for number, task in enumerate(tasks)}
    pairs = []
    if isinstance(listed, list):
        pairs = [tuple(pair) for pair in listed if isinstance(pair, list) and all(map(is_number, pair))]
    if not pairs or len(set(pairs) & numbers.keys()) < len(listed):
        example = [int(value) for value in tasks[0]]
        raise InputError(f"{key} must list different tasks of this world, each as [start, target], such as {example}.")
    return [numbers[pair] for pair in pairs]
