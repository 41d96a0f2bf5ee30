"""The output of a graph that is the action: choosing it, checking it, and turning it into the command."""

from itertools import accumulate
from operator import mul
from typing import Any

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError, format_list, unknown_name_error
from situated.core.signals import Signal
from situated.core.structure import Leaf


def choose_output(declared: int | str | None, outputs: list[str], recurrent: list[str]) -> str:
    """Name the output that is the action: the declared one, or else the only one that feeds no state."""
    if isinstance(declared, int):
        if not 0 <= declared < len(outputs):
            raise InputError(f"output = {declared}: the model's outputs run from 0 to {len(outputs) - 1}.")
        return outputs[declared]
    if isinstance(declared, str):
        if declared not in outputs:
            raise unknown_name_error("output", declared, outputs)
        return declared
    candidates = [name for name in outputs if name not in recurrent]
    if len(candidates) != 1:
        numbered = format_list(f'{index} ("{name}")' for index, name in enumerate(outputs))
        raise InputError(f"output is missing. Say which of the model's outputs is the action: {numbered}.")
    return candidates[0]


def check_action_key(action: str | None, command: Signal) -> None:
    """Refuse a controller's `action` that does not suit the command, or that is missing where it matters."""
    if command.discrete.all():
        if action not in (None, "raw"):
            raise InputError(f'action = "{action}" is for continuous actions, and this one is discrete. Leave it out.')
    elif action is None:
        raise InputError(
            'action is missing. Say how the output becomes a command: "raw", "clip" (to the world\'s range, as for PPO '
            'and A2C) or "unscale" (from [-1, 1] to that range, as for SAC and TD3).'
        )
    elif action == "unscale" and not np.isfinite([command.low, command.high]).all():
        raise InputError('action = "unscale" needs a bounded action, and this world\'s is not. Use "raw".')


def check_trial_answers(output: str, answers: list[Any], command: Signal) -> None:
    """Refuse an output whose values on the trial readings are not commands."""
    first = answers[0]
    if not isinstance(first, np.ndarray) or first.dtype.kind not in "fiub":
        raise InputError(f'the output "{output}" is not an array of numbers. Pick another output.')
    is_discrete = command.discrete.all()
    is_whole = all((answer == np.rint(answer)).all() for answer in answers)
    if first.size != command.width or (is_discrete and not is_whole):
        numbers = "whole number(s)" if is_discrete else "number(s)"
        raise InputError(
            f'the output "{output}" is {first.size} {first.dtype} number(s), and the command is {command.width} '
            f"{numbers}. Pick another output, or if these are logits or values, export the action itself."
        )
    if isinstance(command.structure, Leaf) and not _is_regrouping(first.shape, command.structure.shape):
        raise InputError(
            f'the output "{output}" has the shape {list(first.shape)}, and the command has '
            f"{list(command.structure.shape)}. Export it with its axes in that order."
        )


def _is_regrouping(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether one shape is the other with neighbouring axes merged. Any other pair would shuffle the entries."""
    cuts = {1, *accumulate(shape, mul)}
    other_cuts = {1, *accumulate(other, mul)}
    return cuts <= other_cuts or other_cuts <= cuts


def to_command(actions: Floats, action: str | None, command: Signal) -> Floats:
    """Turn a graph's outputs, as (channels, lanes), into commands, as the controller's `action` says."""
    if action == "clip":
        return np.clip(actions, command.low[:, None], command.high[:, None])
    if action == "unscale":
        return _unscale(actions, command)
    return actions


def _unscale(actions: Floats, command: Signal) -> Floats:
    """Map [-1, 1] onto the command's range, rounding each step to the action's own precision as a plain loop would."""
    low = command.low[:, None]
    high = command.high[:, None]
    rounded = np.asarray if command.has_integers else command.round_to_dtype  # Whole numbers would lose each term.
    share = rounded(0.5 * rounded(actions + 1))
    above_low = rounded(share * rounded(high - low))
    return rounded(low + above_low)
