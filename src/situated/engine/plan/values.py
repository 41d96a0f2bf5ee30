"""Which values a path of the stack can take."""

from collections.abc import Callable
from typing import Any

from situated.core.errors import InputError
from situated.core.times import tidied
from situated.engine.plan.plan import Plan
from situated.study.changes import apply, is_whole


def refusal(plan: Plan, changes: dict[str, Any]) -> str | None:
    """Why these values cannot be run, if they cannot."""
    try:
        arm = plan.in_steps(plan.study.variant(None, grid={path: [value] for path, value in changes.items()})).arms[1]
        plan.binder(arm).bind(arm)
    except InputError as error:
        return str(error).removeprefix("[grid]: ").rstrip(".")
    return None


def smallest_step(plan: Plan, path: str, changes: Callable[[float], dict[str, Any]]) -> float | None:
    """None for a number that can take any value. `changes` gives the stack's for a value."""
    dt = plan.spec.dt
    if (
        dt
        and path.endswith((".ms", ".jitter"))
        and refusal(plan, changes(500 * dt))
        and not refusal(plan, changes(1000 * dt))
    ):
        return tidied(1000 * dt)  # this world takes whole steps only
    return (
        1
        if is_whole(path, apply(plan.study.arms[0].parts, list(changes(1).items()))) or path.endswith(".jitter")
        else None
    )
