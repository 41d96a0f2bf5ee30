"""Keeping a rule and its metrics from measuring the wrong thing where the target moves."""

from collections.abc import Callable

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Mask, pick_evenly
from situated.core.errors import InputError
from situated.core.spec import WorldSpec
from situated.scoring.error import ErrorMeasure
from situated.scoring.metrics.step_response import Overshoot, RiseTime
from situated.scoring.metrics.tracking import TrackingMetric, outlasts
from situated.scoring.rule import Rule

TargetAfter = Callable[[int], Floats]
"""Gives each task's target at the end of the given number of steps, as (outputs, tasks).

A drawn target differs by seed, so the number of its hold stands for it. That changes whenever the target may.
"""

_MOMENTS_CHECKED = 50
"""At how many moments of an episode the target is looked at, to see whether it moves."""
_WHOLE_ENDS = ("horizon", "logged")
"""The ends of an episode that nothing cut short."""


def _moves_before(target_after: TargetAfter, stop: int) -> bool:
    """Whether any task's target is seen to differ from its first, up to the end of `stop` steps."""
    first_target = target_after(0)
    return any((target_after(steps) != first_target).any() for steps in pick_evenly(stop + 1, _MOMENTS_CHECKED))


def _changes_at(target_after: TargetAfter, steps: int) -> bool:
    """Whether any task's target differs between the end of this many `steps` and the end of one fewer."""
    return bool((target_after(steps) != target_after(steps - 1)).any())


def end_metrics_before_jumps(rule: Rule, target_after: TargetAfter, horizon: int) -> Rule:
    """Give the rule with each step-response metric that would end on the target's next jump ended one step sooner.

    The metric then describes the response to the target that it had, and not to one that has only just come.
    """
    metrics = dict(rule.named_metrics)
    for name, metric in rule.named_metrics.items():
        stop = metric.window_end(horizon)
        if not metric.IS_STEP_RESPONSE or stop - 1 <= metric.start:
            continue
        if _changes_at(target_after, stop) and not _changes_at(target_after, stop - 1):
            metrics[name] = metric.model_copy(update={"stop": stop - 1})
    if metrics == rule.named_metrics:
        return rule
    changed_rule = rule.model_copy()
    changed_rule.attach_metrics(metrics)
    return changed_rule


def check_moving_targets(rule: Rule, target_after: TargetAfter, horizon: int) -> None:
    """Refuse an overshoot or a rise time that is not of a step, and the rule `arrive` where the target moves."""
    for name, metric in rule.named_metrics.items():
        if not isinstance(metric, Overshoot | RiseTime):
            continue
        stop = metric.window_end(horizon)
        if _changes_at(target_after, stop):
            raise InputError(
                f"metrics.{name}: the target is still moving when it ends, and {metric.kind} describes the response "
                'to a step. End it while the target holds, or use kind = "max" or "rms".'
            )
        if metric.start > 0 and not _moves_before(target_after, stop):
            raise InputError(
                f"metrics.{name}: the target does not step at its start, so its way to go would only be what error "
                'was left then. Start it at a step of the target. For the size of a disturbance, use kind = "max".'
            )
    if rule.needs().stops_on_arrival and _moves_before(target_after, horizon):
        raise InputError(
            'success: the rule "arrive" would stop an episode on its first arrival, even before the target moves. '
            'Use "settle".'
        )


def check_drawn_targets(rule: Rule) -> None:
    """Refuse an overshoot or a rise time where the target is drawn."""
    for name, metric in rule.named_metrics.items():
        if isinstance(metric, Overshoot | RiseTime):
            raise InputError(
                f"metrics.{name}: {metric.kind} is measured against a step of the target, and a drawn target may step "
                'by next to nothing. Give a target that is not drawn, or use kind = "tracking".'
            )


def check_holds(rule: Rule, target_after: TargetAfter, world: WorldSpec) -> None:
    """Refuse a `tracking` metric that could judge no hold, or whose limit would fail a whole task for want of one."""
    for name, metric in rule.named_metrics.items():
        if not isinstance(metric, TrackingMetric):
            continue
        has_hold = _find_tasks_with_hold(metric, rule, target_after, world)
        if has_hold.all() or (has_hold.any() and name not in rule.bounds):
            continue
        whose = "the target"
        if has_hold.any():
            whose = f"the target of task {np.flatnonzero(~has_hold)[0]}"
        raise _make_no_hold_error(name, whose)


def _find_tasks_with_hold(metric: TrackingMetric, rule: Rule, target_after: TargetAfter, world: WorldSpec) -> Mask:
    """Say for each task whether its target stands still for long enough to be judged, within the metric's window."""
    rows = ErrorMeasure(rule.needs(), world).for_channels(metric.channels).target_rows
    settle = metric.settle_steps(world.dt)
    held = target_after(metric.start + 1)[rows]
    began = np.full(held.shape[1], metric.start)
    has_hold = np.zeros(held.shape[1], np.bool_)
    for steps in range(metric.start + 1, metric.window_end(world.horizon) + 1):
        has_hold |= outlasts(steps - began, settle)
        if has_hold.all():
            break
        target = target_after(steps)[rows]
        began[(target != held).any(axis=0)] = steps
        held = target
    return has_hold


def check_logged_holds(rule: Rule, episodes: pl.DataFrame) -> None:
    """Refuse a `tracking` metric that found no hold to judge in a log, unless every trial there was cut short."""
    ran_to_its_end = pl.col("end").is_in(_WHOLE_ENDS)
    for name, metric in rule.named_metrics.items():
        if not isinstance(metric, TrackingMetric):
            continue
        value = rule.value_of(name)
        if episodes.select((ran_to_its_end & value.is_null()).any() & ~value.is_finite().any()).item():
            raise _make_no_hold_error(name, "the logged target")


def _make_no_hold_error(name: str, whose: str) -> InputError:
    return InputError(
        f"metrics.{name}: {whose} never holds for longer than settle, so there is no hold to judge. Shorten settle, "
        'or hold the target for longer. For a target that keeps moving, use kind = "rms".'
    )
