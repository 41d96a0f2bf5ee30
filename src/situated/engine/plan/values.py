"""Finding out which values a path of the stack can take."""

from collections.abc import Callable

from situated.core.component import StackChanges
from situated.core.errors import InputError
from situated.core.times import round_time
from situated.engine.plan.plan import Plan
from situated.study.changes import apply_changes, is_integer_parameter


def explain_refusal(plan: Plan, changes: StackChanges) -> str | None:
    """Say why the reference cannot be run with these changes, or give None if it can."""
    grid = {path: [value] for path, value in changes.items()}
    try:
        study = plan.convert_to_steps(plan.study.variant(None, grid=grid))
        changed_arm = study.arms[1]
        plan.binder(changed_arm).bind(changed_arm)
    except InputError as error:
        return error.message_within("[grid]").rstrip(".")
    return None


def find_value_spacing(plan: Plan, path: str, changes: Callable[[float], StackChanges]) -> float | None:
    """Find the spacing of the values that a path can take.

    Args:
        plan: The study's plan.
        path: A dotted path in the stack.
        changes: Gives the changes that set the path to a value.

    Returns:
        The spacing in the path's own unit, or None for a number that can take any value.
    """
    dt = plan.spec.dt
    if dt and path.endswith((".ms", ".jitter")):
        step_ms = 1000 * dt
        # A world that refuses half a step, and accepts a whole one, takes whole steps only.
        if explain_refusal(plan, changes(step_ms / 2)) and not explain_refusal(plan, changes(step_ms)):
            return round_time(step_ms)
    parts = apply_changes(plan.study.arms[0].parts, list(changes(1).items()))
    if is_integer_parameter(path, parts) or path.endswith(".jitter"):
        return 1
    return None
