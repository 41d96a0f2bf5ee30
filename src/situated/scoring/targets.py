"""Keeping a rule and its metrics from measuring the wrong thing where the target moves."""

from collections.abc import Callable

from situated.core.arrays import Floats, evenly
from situated.core.errors import InputError
from situated.scoring.metrics.named import NamedMetric
from situated.scoring.metrics.step_response import Overshoot, RiseTime
from situated.scoring.rule import Rule

TargetAfter = Callable[[int], Floats]
"""Each task's target at the end of so many steps."""

_LOOKS = 50
"""At how many moments of an episode the target is looked at."""


def _stop(metric: NamedMetric, horizon: int) -> int:
    return min(metric.stop or horizon, horizon)


def _moves(target_after: TargetAfter, stop: int) -> bool:
    return any((target_after(steps) != target_after(0)).any() for steps in evenly(stop + 1, _LOOKS))


def ending_before_jumps(rule: Rule, target_after: TargetAfter, horizon: int) -> Rule:
    """A step's metric that would end on the target's next jump ends one step sooner, with the target that it had."""
    metrics = dict(rule.named_metrics)
    for name, metric in rule.named_metrics.items():
        stop = _stop(metric, horizon)
        if metric.OF_A_STEP and stop - 1 > metric.start:
            earlier, before, last = map(target_after, (stop - 2, stop - 1, stop))
            if (earlier == before).all() and (before != last).any():
                metrics[name] = metric.model_copy(update={"stop": stop - 1})
    if metrics == rule.named_metrics:
        return rule
    changed = rule.model_copy()
    changed.take_metrics(metrics)
    return changed


def check_moving_targets(rule: Rule, target_after: TargetAfter, horizon: int) -> None:
    for name, metric in rule.named_metrics.items():
        if not isinstance(metric, Overshoot | RiseTime):
            continue
        stop = _stop(metric, horizon)
        if (target_after(stop) != target_after(stop - 1)).any():
            raise InputError(
                f"metrics.{name}: the target is still moving when it ends, and {metric.kind} describes the response "
                'to a step. End it while the target holds, or use kind = "max" or "rms".'
            )
        if metric.start and not _moves(target_after, stop):
            raise InputError(
                f"metrics.{name}: the target does not step at its start, so its way to go would only be what error "
                'was left then. Start it at a step of the target. For the size of a disturbance, use kind = "max".'
            )
    if rule.needs().stops_on_arrival and _moves(target_after, horizon):
        raise InputError(
            'success: the rule "arrive" would stop an episode on its first arrival, even before the target moves. '
            'Use "settle".'
        )
