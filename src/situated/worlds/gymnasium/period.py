"""How long one `step()` of an environment lasts: as declared, or by its own clock, or failing those as it claims."""

import math
from typing import Any, NamedTuple

import numpy as np

from situated.core.errors import InputError
from situated.core.times import Clock
from situated.usercode.faults import ignoring_user_faults
from situated.worlds.gymnasium.known import inherits_from
from situated.worlds.gymnasium.trial import Trial, find_steady_tick

# Attributes in which environments keep their control rate, their control period, and their physics steps per step.
_RATES = ("control_hz", "control_freq", "control_frequency", "ctrl_freq", "CTRL_FREQ", "policy_frequency")
_PERIODS = ("control_dt", "ctrl_dt", "step_dt", "policy_dt", "control_timestep", "CTRL_TIMESTEP")
_REPEATS = ("frame_skip", "frameskip", "n_substeps", "substeps", "decimation", "action_repeat", "n_frames")

_RELATIVE_TOLERANCE = 1e-6

_Hints = dict[str, float]
"""By attribute, the seconds that it suggests a step lasts."""


class StepPeriod(NamedTuple):
    """How long one step lasts, if that is known."""

    seconds: float | None
    doubt: str = ""
    """How the `seconds` were chosen, if the environment says otherwise, or why they are not known."""

    @property
    def clock(self) -> Clock:
        return Clock(
            self.seconds, f"{self.doubt}. Set world.dt to the seconds that one step() lasts, or give steps instead"
        )

    @property
    def warnings(self) -> tuple[str, ...]:
        """The doubt, if the seconds were chosen in spite of it."""
        return (self.doubt,) if self.doubt and self.seconds else ()


class _Claim(NamedTuple):
    """What an environment itself says that one step lasts."""

    attribute: str
    seconds: float | None
    """The attribute's value times the inner steps in one step, or None if either is not known."""


def find_step_period(env: Any, trial: Trial, declared: float | None) -> StepPeriod:
    """Determine how long one step of an environment lasts.

    Args:
        env: The environment, with its wrappers.
        trial: What a trial of it showed.
        declared: The study's `world.dt` in seconds, if it gives one.

    Raises:
        InputError: If MuJoCo's clock contradicts what is declared.
    """
    inner = env.unwrapped
    repeats = find_steady_tick(trial.inner_steps)
    claim = _read_claim(inner, repeats)
    measured = find_steady_tick(trial.mujoco_ticks)
    if declared:
        if measured and not _agree(measured, declared):
            raise InputError(
                f"dt is {_format_ms(declared)}, but one step() moves MuJoCo's clock by {_format_ms(measured)}. It is "
                "the time between two commands, and not the physics step. Leave it out."
            )
        return StepPeriod(declared)
    if measured:
        return _follow_clock(measured, "MuJoCo's clock", claim)
    if any(trial.mujoco_ticks) or (repeats is None and trial.inner_steps):
        return StepPeriod(None, "its steps do not all last as long")
    if repeats is None:
        return StepPeriod(None, "its wrappers may skip frames, and no trial step could show how many")
    return _infer_from_attributes(inner, trial, claim, repeats)


def _read_claim(inner: Any, repeats: float | None) -> _Claim:
    attribute = "tau" if inherits_from(inner, "CartPoleEnv") else "dt"
    inner_seconds = _read_positive(inner, attribute)
    if inner_seconds and repeats:
        return _Claim(attribute, inner_seconds * repeats)
    return _Claim(attribute, None)


def _follow_clock(seconds: float, clock_name: str, claim: _Claim) -> StepPeriod:
    """Take the period that a clock shows, with a doubt if the environment claims another."""
    if claim.seconds is None:
        return StepPeriod(seconds)
    if _agree(seconds, claim.seconds):
        return StepPeriod(claim.seconds)
    return StepPeriod(
        seconds,
        f"One step() of the environment lasts {_format_ms(seconds)} by {clock_name}, although its {claim.attribute} "
        f"suggests {_format_ms(claim.seconds)}. Every time here follows the first. To confirm that, set "
        f"world.dt = {seconds:.10g}.",
    )


def _infer_from_attributes(inner: Any, trial: Trial, claim: _Claim, repeats: float) -> StepPeriod:
    """Determine the period of an environment that has no MuJoCo clock, and takes `repeats` inner steps in each step."""
    hints = {name: repeats * seconds for name, seconds in _collect_hints(inner).items()}
    for attribute, ticks in trial.attribute_ticks.items():
        tick = find_steady_tick(ticks)
        if not tick or _agree(tick, repeats):  # It is irregular, or only counts steps.
            continue
        # Its unit is not known, so it counts as a clock only where something else bears it out.
        if _is_multiple(tick, claim.seconds) or any(_agree(tick, seconds) for seconds in hints.values()):
            return _follow_clock(tick, f"its attribute {attribute}", claim)
        hints[attribute] = tick
    if claim.seconds is not None:
        return _weigh_claim(inner, claim, repeats, hints)
    if hints:
        return StepPeriod(None, f"it has no dt, though {_format_hints(hints)}")
    return StepPeriod(None, "it has no dt")


def _weigh_claim(inner: Any, claim: _Claim, repeats: float, hints: _Hints) -> StepPeriod:
    """Take the claimed period, for want of a clock, unless something suggests that it is only a part of a step."""
    assert claim.seconds is not None
    if "render_fps" in hints:
        frame_seconds = hints.pop("render_fps")
        if steps := _count_steps_in_frame(frame_seconds / repeats, claim.seconds / repeats):
            hints["render_fps"] = steps * claim.seconds
    contrary_hints = {name: seconds for name, seconds in hints.items() if not _agree(seconds, claim.seconds)}
    repeat_attributes = [name for name in _REPEATS if _is_above_one(inner, name)]
    claimed = _format_ms(claim.seconds)
    if not hints and repeat_attributes:
        doubt = f"it has a {repeat_attributes[0]}, so its {claim.attribute} of {claimed} may be only a part of a step"
        return StepPeriod(None, doubt)
    if not contrary_hints:
        return StepPeriod(claim.seconds)
    suggested = next(iter(contrary_hints.values()))
    are_unanimous = len(hints) > 1 and all(_agree(seconds, suggested) for seconds in hints.values())
    if are_unanimous and _is_multiple(suggested, claim.seconds):
        return _follow_clock(suggested, f"its {' and '.join(hints)}", claim)
    return StepPeriod(None, f"its {claim.attribute} suggests {claimed}, but {_format_hints(contrary_hints)}")


def _count_steps_in_frame(frame_seconds: float, dt: float) -> int | None:
    """Count how many times `dt` a rendered frame lasts, or give None if that is no whole number.

    A frame rate is usually rounded, so it may be out by anything under one frame a second.
    """
    steps = max(1, round(frame_seconds / dt))
    rate_error = abs(1 / (steps * dt) - 1 / frame_seconds)
    return steps if rate_error < 1 else None


def _collect_hints(inner: Any) -> _Hints:
    """Collect what else suggests the length of the unwrapped environment's step."""
    hints = {}
    for name in _PERIODS:
        if seconds := _read_positive(inner, name):
            hints[name] = seconds
    for name in _RATES:
        if rate := _read_positive(inner, name):
            hints[name] = 1 / rate
    frame_rate = _to_positive(inner.metadata.get("render_fps"))
    if frame_rate and not _plays_at_any_speed(inner):
        hints["render_fps"] = 1 / frame_rate
    return hints


def _plays_at_any_speed(inner: Any) -> bool:
    """Whether the metadata is that of a classic control task, whose render_fps has nothing to do with its true dt."""
    owner = next(base for base in type(inner).__mro__ if "metadata" in vars(base))
    return owner.__module__.startswith("gymnasium.envs.classic_control.") and "metadata" not in vars(inner)


def _read_positive(inner: Any, name: str) -> float | None:
    """Read an attribute, or give None if it is missing, raises, or is no positive number."""
    with ignoring_user_faults():
        return _to_positive(getattr(inner, name))
    return None


def _is_above_one(inner: Any, name: str) -> bool:
    value = _read_positive(inner, name)
    return value is not None and value > 1


def _to_positive(value: Any) -> float | None:
    """Give a finite positive number as a float, and anything else as None."""
    is_number = isinstance(value, int | float | np.integer | np.floating) and not isinstance(value, bool)
    if is_number and 0 < value < math.inf:
        return float(str(value))  # A float32 keeps its short form this way.
    return None


def _agree(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=_RELATIVE_TOLERANCE)


def _is_multiple(seconds: float, part: float | None) -> bool:
    """Whether `seconds` is a whole number of times `part`, and at least once."""
    if not part:
        return False
    times = max(1, round(seconds / part))
    return _agree(seconds, part * times)


def _format_ms(seconds: float) -> str:
    return f"{1000 * seconds:g} ms"


def _format_hints(hints: _Hints) -> str:
    return " and ".join(f"its {name} suggests {_format_ms(seconds)}" for name, seconds in hints.items())
