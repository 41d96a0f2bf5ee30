"""A stack as a Gymnasium wrapper, which runs the very stages that a study runs."""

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
    """`env` behind a stack, which is given as a study's `[stack]` is, or as a file that has one.

    A parameter may be a distribution, as in `[sample]`, and is then drawn at each reset.
    It is reset and stepped a few times first.
    With `widen=False` it keeps the observation space as it is, even if a stage can take readings outside it.
    `dt` and `not_sensors` are as the world's in a study.
    """
    if isinstance(stack, str | Path) and str(stack).endswith(".toml"):
        stack = Privacy(Path.cwd()).restore(read_stack(resolve_user_path(stack)))
        refuse_stand_ins(stack)
    if not isinstance(env, gymnasium.Env) or not isinstance(stack, Mapping):
        raise InputError('wrap takes one Gymnasium environment and a dict, such as {"sensor.delay.steps": 2}.')
    if dt is not None and not (is_number(dt := to_plain(dt)) and 0 < dt < math.inf):
        raise InputError(f"dt = {dt!r}: must be the seconds that one step lasts, such as 0.02.")
    return Situated(
        env, to_plain(stack), widen, dt, parse(_Spared, {"not_sensors": to_plain(not_sensors)}, "").not_sensors
    )


class _Spared(Component):
    not_sensors: ChannelsOrNone | None
