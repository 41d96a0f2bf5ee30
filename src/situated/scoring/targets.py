"""Keeping a rule and its metrics from measuring the wrong thing where the target moves."""

from collections.abc import Callable

from situated.core.arrays import Floats, pick_evenly
from situated.core.errors import InputError
from situated.scoring.metrics.named import NamedMetric
from situated.scoring.metrics.step_response import Overshoot, RiseTime
from situated.scoring.rule import Rule

TargetAfter = Callable[[int], Floats]
"""Gives each task's target at the end of the given number of steps."""

_MOMENTS_CHECKED = 50
"""At how many moments of an episode the target is looked at, to see whether it moves."""


def _find_window_end(metric: NamedMetric, horizon: int) -> int:
    if metric.stop is None:
        return horizon
    return min(metric.stop, horizon)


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
        stop = _find_window_end(metric, horizon)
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
        stop = _find_window_end(metric, horizon)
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
