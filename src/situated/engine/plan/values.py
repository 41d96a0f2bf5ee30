"""Finding out which values a path of the stack can take."""

from collections.abc import Callable
from typing import Any

from situated.core.errors import InputError
from situated.core.times import tidied
from situated.engine.plan.plan import Plan
from situated.study.changes import apply, is_whole

StackChanges = dict[str, Any]
"""Values by their dotted paths in the stack."""


def refusal(plan: Plan, changes: StackChanges) -> str | None:
    """Say why the reference cannot be run with these changes, or give None if it can."""
    grid = {path: [value] for path, value in changes.items()}
    try:
        study = plan.in_steps(plan.study.variant(None, grid=grid))
        changed_arm = study.arms[1]
        plan.binder(changed_arm).bind(changed_arm)
    except InputError as error:
        return error.message_within("[grid]").rstrip(".")
    return None


def smallest_step(plan: Plan, path: str, changes: Callable[[float], StackChanges]) -> float | None:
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
        if refusal(plan, changes(step_ms / 2)) and not refusal(plan, changes(step_ms)):
            return tidied(step_ms)
    parts = apply(plan.study.arms[0].parts, list(changes(1).items()))
    if is_whole(path, parts) or path.endswith(".jitter"):
        return 1
    return None
