"""Binding the stages and monitors whose values are drawn for each episode."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from situated.core.draws import Draw
from situated.core.errors import InputError
from situated.engine.loop.arm import BoundArm, BoundMonitor, BoundStage
from situated.engine.loop.drawing import Copy, Drawing
from situated.monitors.base import Monitor
from situated.monitors.operators import Operator
from situated.study.drawn import DrawnPart, DrawnValues, Trial, try_draws
from situated.study.stack import NamedStage, Stack


def bind_drawn_stage(part: DrawnPart, bind: Callable[[NamedStage], BoundStage]) -> BoundStage:
    """Check all that a stage can draw, and give what stands for its variants in its arm."""

    def bind_variant(values: DrawnValues) -> BoundStage:
        return bind(part.component(values))

    draws = list(part.draws.values())
    tried = try_draws(draws, bind_variant)
    trials = [trial.result for trial in tried]
    # An ordinary variant stands for the others, unless only an extreme one acts or splits a step.
    typical = max(trials, key=lambda trial: (len(trial.arrivals), trial.acts))
    runs_alone = any(trial.structure != typical.structure for trial in trials)
    draws_start = ("start",) in part.draws
    structure = typical.structure
    if runs_alone or draws_start:
        structure = (typical.structure, draws_start, id(typical) if runs_alone else None)
    return replace(
        typical,
        lateness=np.max([trial.lateness for trial in trials], axis=0),
        structure=structure,
        drawing=Drawing(tuple(draws), bind_variant, tuple(trials), runs_alone, _find_copies(draws, tried)),
    )


def _find_copies(draws: Sequence[Draw], tried: Sequence[Trial[BoundStage]]) -> tuple[Copy, ...]:
    """Find where the drawn numbers stand in a stage's parameters, if the trials show that they change nothing else.

    Only continuous draws count. Others have few variants, of which one may well have no strength.
    """
    varying = [draw for draw in draws if draw.varies]
    variants = [trial.result for trial in tried]
    shapes = {(variant.structure, variant.window, variant.lateness.tobytes()) for variant in variants}
    if len(shapes) > 1 or not all(draw.is_continuous for draw in varying):
        return ()
    copies = []
    for name in variants[0].parameters:
        by_trial = np.array([variant.parameters[name].ravel() for variant in variants])
        is_unexplained = (by_trial != by_trial[0]).any(axis=0)
        for draw in varying:
            drawn = np.array([trial.values[draw.path] for trial in tried])
            is_copy = (by_trial == drawn[:, None]).all(axis=0)
            is_unexplained &= ~is_copy
            if is_copy.any():
                copies.append(Copy(draw, name, np.flatnonzero(is_copy)))
        if is_unexplained.any():
            return ()
    return tuple(copies)


def bind_drawn_monitor(stack: Stack, bind: Callable[[Monitor, Operator], BoundMonitor]) -> BoundMonitor:
    """Check all that a stack's monitor and operator can draw, and give what stands for their variants."""
    parts = {name: stack.drawn[name] for name in ("monitor", "operator") if name in stack.drawn}

    def bind_variant(values: DrawnValues) -> BoundMonitor:
        assert stack.monitor is not None
        components = {name: part.component(values) for name, part in parts.items()}
        return bind(components.get("monitor", stack.monitor), components.get("operator", stack.operator))

    draws = [draw for part in parts.values() for draw in part.draws.values()]
    trials = [trial.result for trial in try_draws(draws, bind_variant)]
    typical = trials[0]
    runs_alone = any(trial.structure != typical.structure for trial in trials)
    structure = id(typical) if runs_alone else typical.structure
    return replace(typical, structure=structure, drawing=Drawing(tuple(draws), bind_variant, tuple(trials), runs_alone))


def count_switches(stages: tuple[BoundStage, ...]) -> int:
    """Count the most moments inside a step at which delayed commands can arrive in one episode."""
    count = len({share for bound in stages if bound.drawing is None for share in bound.arrivals})
    for bound in stages:
        if bound.drawing and bound.arrivals:
            # Each channel whose delay is drawn by itself may add one moment to those of the variants that were tried.
            drawn_channels = sum(draw.path.startswith(f"{bound.site.path}.ms.") for draw in bound.drawing.draws)
            count += min(len(bound.arrivals) + drawn_channels, len(bound.site.channels))
    return count


def refuse_drawn_settings(arm: BoundArm, why: str) -> None:
    """Refuse an arm that draws a value of its monitor, or of a stage that is not random by itself, such as a gain.

    Args:
        arm: The arm.
        why: Why the caller cannot use such an arm, as a clause.
    """
    draws: list[Draw] = []
    for bound in arm.stages:
        if any(variant.acts and not variant.random for variant in bound.variants):
            draws += bound.draws
    if arm.bound_monitor and arm.bound_monitor.drawing:
        draws += arm.bound_monitor.drawing.draws
    for draw in draws:
        if draw.varies:
            raise InputError(f"{draw.path} is drawn for each episode, and {why}. Give it one value.")
