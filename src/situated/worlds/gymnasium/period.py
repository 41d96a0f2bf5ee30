"""How long one `step()` of an environment lasts: as declared, or by its own clock, or failing those as it claims."""

import math
from typing import Any, NamedTuple

import numpy as np

from situated.core.errors import InputError
from situated.usercode.faults import ignoring_user_faults
from situated.worlds.gymnasium.trial import Trial, steady

_RATES = ("control_hz", "control_freq", "control_frequency", "ctrl_freq", "CTRL_FREQ", "policy_frequency")
_PERIODS = ("control_dt", "ctrl_dt", "step_dt", "policy_dt", "control_timestep", "CTRL_TIMESTEP")
_REPEATS = ("frame_skip", "frameskip", "n_substeps", "substeps", "decimation", "action_repeat", "n_frames")


class Period(NamedTuple):
    seconds: float | None
    doubt: str = ""
    """How the `seconds` were settled, if the environment says otherwise, or why they are not known."""


def step_period(env: Any, trial: Trial, declared: float | None) -> Period:
    inner, repeats = env.unwrapped, steady(trial.inner_steps)
    name = "tau" if any(base.__name__ == "CartPoleEnv" for base in type(inner).__mro__) else "dt"
    own = _positive(inner, name)
    claimed = own * repeats if own and repeats else None
    measured = steady(trial.mujoco_ticks)
    if declared:
        if measured and not _agree(measured, declared):
            raise InputError(
                f"dt is {_ms(declared)}, but one step() moves MuJoCo's clock by {_ms(measured)}. It is the time "
                "between two commands, and not the physics step. Leave it out."
            )
        return Period(declared)
    if measured:
        return _measured(measured, "MuJoCo's clock", claimed, name)
    if any(trial.mujoco_ticks) or (repeats is None and trial.inner_steps):
        return Period(None, "its steps do not all last as long")
    if repeats is None:
        return Period(None, "its wrappers may skip frames, and no trial step could show how many")
    hints = {hint: repeats * seconds for hint, seconds in _hints(inner).items()}
    for attribute, ticks in trial.attribute_ticks.items():
        # Its unit is not known, so it counts as a clock only where something else bears it out.
        if (tick := steady(ticks)) and not _agree(tick, repeats):
            if _is_multiple(tick, claimed) or any(_agree(tick, seconds) for seconds in hints.values()):
                return _measured(tick, f"its attribute {attribute}", claimed, name)
            hints[attribute] = tick
    if claimed is None:
        return Period(None, "it has no dt" + (f", though {_listed(hints)}" if hints else ""))
    return _claimed(inner, name, claimed, repeats, hints)


def _measured(seconds: float, clock: str, claimed: float | None, name: str) -> Period:
    if claimed is None or _agree(seconds, claimed):
        return Period(claimed or seconds)
    return Period(
        seconds,
        f"One step() of the environment lasts {_ms(seconds)} by {clock}, although its {name} suggests {_ms(claimed)}. "
        f"Every time here follows the first. To confirm that, set world.dt = {seconds:.10g}.",
    )


def _claimed(inner: Any, name: str, seconds: float, repeats: float, hints: dict[str, float]) -> Period:
    """With no clock to go by, `dt` is used unless something suggests that it is only a part of a step."""
    if "render_fps" in hints:
        frame = _frame_in_steps(hints.pop("render_fps") / repeats, seconds / repeats)
        hints |= {"render_fps": frame * seconds} if frame else {}
    against = {hint: other for hint, other in hints.items() if not _agree(other, seconds)}
    loops = [attribute for attribute in _REPEATS if (_positive(inner, attribute) or 0) > 1]
    if not against and (hints or not loops):
        return Period(seconds)
    if not against:
        return Period(None, f"it has a {loops[0]}, so its {name} of {_ms(seconds)} may be only a part of a step")
    suggested = next(iter(against.values()))
    are_unanimous = len(hints) > 1 and all(_agree(other, suggested) for other in hints.values())
    if are_unanimous and _is_multiple(suggested, seconds):
        return _measured(suggested, f"its {' and '.join(hints)}", seconds, name)
    return Period(None, f"its {name} suggests {_ms(seconds)}, but {_listed(against)}")


def _frame_in_steps(frame: float, dt: float) -> int | None:
    """How many times `dt` a rendered frame lasts, given that its rate is rounded. None if it is no whole number."""
    steps = max(1, round(frame / dt))
    return steps if abs(1 / (steps * dt) - 1 / frame) < 1 else None


def _hints(inner: Any) -> dict[str, float]:
    """What else suggests the length of the unwrapped environment's step, in seconds."""
    hints = {name: seconds for name in _PERIODS if (seconds := _positive(inner, name))}
    hints |= {name: 1 / rate for name in _RATES if (rate := _positive(inner, name))}
    if (rate := _as_positive(inner.metadata.get("render_fps"))) and not _plays_at_any_speed(inner):
        hints["render_fps"] = 1 / rate
    return hints


def _plays_at_any_speed(inner: Any) -> bool:
    """Gymnasium's classic control tasks have a true dt, and a render_fps that has nothing to do with it."""
    owner = next(base for base in type(inner).__mro__ if "metadata" in vars(base))
    return owner.__module__.startswith("gymnasium.envs.classic_control.") and "metadata" not in vars(inner)


def _positive(inner: Any, name: str) -> float | None:
    with ignoring_user_faults():
        return _as_positive(getattr(inner, name))
    return None


def _as_positive(value: Any) -> float | None:
    is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    return float(str(value)) if is_number and 0 < value < math.inf else None  # a float32 keeps its short form


def _agree(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-6)


def _is_multiple(seconds: float, part: float | None) -> bool:
    return bool(part and _agree(seconds, part * max(1, round(seconds / part))))


def _ms(seconds: float) -> str:
    return f"{1000 * seconds:g} ms"


def _listed(hints: dict[str, float]) -> str:
    return " and ".join(f"its {name} suggests {_ms(seconds)}" for name, seconds in hints.items())
