"""The signature of `wrap`. The wrapper itself is in `engine/wrapper.py`."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium

from situated.core.component import Component, parse
from situated.core.errors import InputError
from situated.core.fields import ChannelsOrNone, is_number
from situated.core.paths import resolve_user_path
from situated.core.privacy import Privacy, refuse_stand_ins
from situated.engine.wrapper import Situated
from situated.study.files import read_stack
from situated.study.values import to_plain


def wrap(
    env: gymnasium.Env[Any, Any],
    stack: Mapping[str, Any] | str | Path,
    *,
    widen: bool = True,
    dt: float | None = None,
    not_sensors: Sequence[int | str] | None = None,
) -> gymnasium.Env[Any, Any]:
    """Put a Gymnasium environment behind a stack, so as to train against the faults that a study tests.

    The wrapper runs the same stages as a study does. A parameter may be a distribution, as in a study, and is
    then drawn at each reset. The environment is reset and stepped a few times first, to find out what it returns.

    Args:
        env: A single environment. A vector environment is not accepted.
        stack: The keys of a study's `[stack]`, or a TOML file that has one, such as a scan's budget.toml.
        widen: Whether to widen the observation space if a stage can take readings outside it. Loading a saved
            Stable-Baselines3 model needs False.
        dt: The seconds that one step lasts, as a study's `world.dt`.
        not_sensors: The channels of the reading that sensor stages are to leave alone, as a study's
            `world.not_sensors`.

    Returns:
        An environment behind that stack, which can be pickled. The `info` of `reset` has the drawn values under
        `"drawn"`. With a monitor, the `info` of `step` has `"alarm"` and `"intervened"`. An abort is a truncation, and
        what a study would record as an error is raised as a `RuntimeError`.

    Raises:
        InputError: If the stack is not valid, or does not fit the environment.

    Example:
        >>> import gymnasium
        >>> import situated
        >>> env = situated.wrap(gymnasium.make("CartPole-v1"), {"sensor.delay.steps": {"uniform": [2, 4]}})
        >>> reading, info = env.reset(seed=7)
        >>> info["drawn"]["sensor.delay.steps"] in (2, 3, 4)
        True
        >>> reading, reward, terminated, truncated, info = env.step(1)
        >>> reward
        1.0
    """
    if isinstance(stack, str | Path) and str(stack).endswith(".toml"):
        stack = _read_stack_file(stack)
    if not isinstance(env, gymnasium.Env) or not isinstance(stack, Mapping):
        raise InputError('wrap takes one Gymnasium environment and a dict, such as {"sensor.delay.steps": 2}.')
    if dt is not None:
        dt = _parse_dt(dt)
    plain_stack = to_plain(stack)
    sensing = parse(_Sensing, {"not_sensors": to_plain(not_sensors)}, "")
    return Situated(env, plain_stack, widen, dt, sensing.not_sensors)


class _Sensing(Component):
    """The argument `not_sensors`, once validated."""

    not_sensors: ChannelsOrNone | None


def _read_stack_file(file: str | Path) -> Mapping[str, Any]:
    """Read a file's `[stack]`, with the private values that were hidden when it was written."""
    public_stack = read_stack(resolve_user_path(file))
    stack: Mapping[str, Any] = Privacy(Path.cwd()).restore(public_stack)
    refuse_stand_ins(stack)
    return stack


def _parse_dt(dt: float) -> float:
    """Give `dt` as a plain number, and refuse any but a positive and finite one."""
    seconds: float = to_plain(dt)
    if not (is_number(seconds) and 0 < seconds < math.inf):
        raise InputError(f"dt = {seconds!r}: must be the seconds that one step lasts, such as 0.02.")
    return seconds
