"""The error of a state, as a success rule measures it."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from situated.core.arrays import Floats, spread
from situated.core.errors import InputError, listing, located
from situated.core.products import times
from situated.core.signals import Signal, vector
from situated.core.text import spell
from situated.scoring.rules import Needs, Rule


class Measurable(Protocol):
    state: Signal
    goal: Signal | None
    has_target: bool
    horizon: int
    angles: tuple[int, ...]
    never_terminates: bool

    def output(self, state: Floats) -> Floats: ...


@dataclass
class RecordedWorld:
    """As much of a world as a manifest tells, which is enough to measure its stored states."""

    state: Signal
    goal: Signal | None
    has_target: bool
    horizon: int
    matrix: Floats | None
    angles: tuple[int, ...] = ()
    never_terminates: bool = False

    @classmethod
    def of(cls, world: Mapping[str, Any]) -> "RecordedWorld":
        state, width = world["signals"]["state"], world["target_width"]
        parts = {key: vector(size).structure for key, size in state["parts"].items()}
        signal = Signal(parts.get("", parts), tuple(state["names"]))
        matrix = None if world["output"] is None else np.array(world["output"])
        return cls(
            signal, vector(width) if width else None, bool(width), world["horizon"], matrix, tuple(world["angles"])
        )

    def output(self, state: Floats) -> Floats:
        return state if self.matrix is None else times(self.matrix, np.ascontiguousarray(state))


class ErrorMeasure:
    """A rule's needs, fitted to a world."""

    def __init__(self, needs: Needs, world: Measurable) -> None:
        self.needs, self._output = needs, world.output
        self.target = np.empty(0)
        with located("success"):
            if world.has_target and (needs.channels is not None or needs.target is not None):
                raise InputError("this world has its own target. Leave target and channels out of the rule.")
            self._channels = list(((world.has_target and world.goal) or world.state).select(needs.channels))
            angles = set(world.state.select(needs.angles) if needs.angles else ())
            if not angles <= set(self._channels):
                raise InputError("angles names a channel that is not among the rule's channels. Name it in both.")
            self._angles = [row for row, channel in enumerate(self._channels) if channel in angles]
            if not world.has_target and needs.measures_error:
                if needs.target is None and world.goal is not None:
                    raise InputError(
                        'target is missing. To judge by the environment\'s own goal, use kind = "info" with the key '
                        'under which it reports success, such as "is_success". Otherwise give channels and target.'
                    )
                if needs.target is None:
                    raise InputError(
                        "target is missing. This world has no target of its own, so say where the state should be, "
                        "and with channels which part of it: for example channels = [0] and target = 0.0."
                    )
                self.target = spread("target", needs.target, len(self._channels))
            if needs.fewest_steps > world.horizon:
                raise InputError(
                    f"steps = {needs.fewest_steps} is more than the horizon of {world.horizon}, so no episode could "
                    "succeed. Lower it, or raise the horizon."
                )
        self.has_target = world.has_target or needs.measures_error

    def error(self, state: Floats, target: Floats) -> Floats:
        offset = self._output(state)[self._channels] - target
        if self._angles:
            offset[self._angles] -= math.tau * np.rint(offset[self._angles] / math.tau)
        distance: Floats = np.abs(offset).max(axis=0)
        return distance

    def move(self, before: Floats, after: Floats) -> Floats:
        return self.error(after, self._output(before)[self._channels])


def rule_warnings(rule: Rule, world: Measurable) -> Iterator[str]:
    """Where a rule is unlikely to mean on this world what its author meant. Running and scoring again both say so."""
    needs = rule.needs()
    if needs.termination and world.never_terminates:
        yield (
            f'This world never terminates an episode, so the rule "{rule.kind}" says nothing about the controller. '
            "Choose a rule on the state or the return."
        )
    if needs.measures_error and world.angles:
        plain = set(world.state.select(needs.channels)) - set(world.state.select(needs.angles) if needs.angles else ())
        if unwrapped := [world.state.names[channel] for channel in world.angles if channel in plain]:
            yield (
                f"The success rule judges {listing(unwrapped)} as a plain number, so a state one full turn from the "
                f"target has an error of 6.28. To judge it as an angle, add success.angles = {spell(unwrapped)}."
            )
