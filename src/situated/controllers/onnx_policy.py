"""An ONNX graph wired to a world: its inputs to the reading, one output to the command, and the rest to its state."""

from itertools import accumulate
from operator import mul
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.controllers.base import Plant, Policy
from situated.controllers.normaliser import Normaliser
from situated.controllers.onnx_graph import open_for_batches, open_session
from situated.controllers.onnx_inputs import dtype_of, wire_inputs
from situated.core.arrays import Floats, State, in_every_lane
from situated.core.errors import InputError, listing, unknown
from situated.core.lanes import Lanes
from situated.core.signals import Signal
from situated.core.structure import Leaf
from situated.core.text import brief

_TRIAL_BATCHES = (257, 6, 1)
_ROWS_AT_ONCE = 2048  # so that a layer's output stays in the processor's cache


def _action_output(declared: int | str | None, outputs: list[str], recurrent: list[str]) -> str:
    free = [name for name in outputs if name not in recurrent]
    if declared is None and len(free) != 1:
        numbered = listing(f'{index} ("{name}")' for index, name in enumerate(outputs))
        raise InputError(f"output is missing. Say which of the model's outputs is the action: {numbered}.")
    if isinstance(declared, int) and not 0 <= declared < len(outputs):
        raise InputError(f"output = {declared}: the model's outputs run from 0 to {len(outputs) - 1}.")
    if isinstance(declared, str) and declared not in outputs:
        raise unknown("output", declared, outputs)
    return free[0] if declared is None else outputs[declared] if isinstance(declared, int) else declared


def _check_action(action: str | None, command: Signal) -> None:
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


def _regroups(shape: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Whether one shape is the other with neighbouring axes merged. Any other pair would shuffle the numbers."""
    cuts, other_cuts = ({1, *accumulate(sizes, mul)} for sizes in (shape, other))
    return cuts <= other_cuts or other_cuts <= cuts


class OnnxPolicy(Policy):
    runs_user_code = True  # a graph can be random, so it gets the same checks
    most_lanes = 16384

    def __init__(
        self, world: Plant, path: Path, output: int | str | None, action: str | None, normalize: Path | None,
        state: dict[str, str], chunk: int | None,
    ) -> None:  # fmt: skip
        self._world, self._action, self._session = world, action, open_session(path)
        ports = {port.name: port for port in self._session.get_inputs()}
        outputs = [port.name for port in self._session.get_outputs()]
        for name, source in state.items():
            if name not in ports or source not in outputs:
                raise unknown("input", name, ports) if name not in ports else unknown("output", source, outputs)
        self._normaliser = Normaliser(normalize, world.reading.width) if normalize else None
        fed = [port for name, port in ports.items() if name not in state]
        self._inputs = wire_inputs(fed, world.reading, self._normaliser)
        self._blank = {
            name: np.zeros([size if isinstance(size, int) else 1 for size in ports[name].shape], dtype_of(ports[name]))
            for name in state
        }
        recurrent = list(state.values())
        self._outputs = [_action_output(output, outputs, recurrent), *recurrent]
        _check_action(action, world.command)
        if (chunk or 1) > 1 and len(world.command.parts) > 1:
            raise InputError(
                "a graph's chunk is one array, and this world's actions are several. Flatten them in a wrapper."
            )
        trial = self._trial_readings()
        one_by_one = self._try_row_by_row(trial)
        may_batch = not state and all(entry.has_batch_axis for entry in self._inputs)
        self._wide = open_for_batches(path, self._feed(trial[:, :1]), self._outputs[0]) if may_batch else None
        if self._wide is not None and not self._batches_agree(trial, one_by_one):
            self._wide = None

    def _trial_readings(self) -> Floats:
        reading, rng = self._world.reading, np.random.default_rng(0)
        shape, low, high = (reading.width, _TRIAL_BATCHES[0]), reading.low[:, None], reading.high[:, None]
        spread = np.where(
            reading.whole[:, None], np.minimum(high - low, 255) * rng.random(shape), rng.normal(size=shape)
        )
        return reading.rounded(np.clip(spread + np.where(reading.whole[:, None], np.maximum(low, -128), 0), low, high))

    def _try_row_by_row(self, trial: Floats) -> Floats:
        try:
            rows = [self._row(trial[:, [lane]], self._blank) for lane in range(trial.shape[1])]
        except Exception as error:
            raise InputError(f"the model fails on a trial reading: {brief(str(error), 200)}") from None
        (action, *memory), command = rows[0], self._world.command
        if not isinstance(action, np.ndarray) or action.dtype.kind not in "fiub":
            raise InputError(f'the output "{self._outputs[0]}" is not an array of numbers. Pick another output.')
        is_whole = all((row[0] == np.rint(row[0])).all() for row in rows)
        if action.size != command.width or (command.discrete.all() and not is_whole):
            raise InputError(
                f'the output "{self._outputs[0]}" is {action.size} {action.dtype} number(s), and the command is '
                f"{command.width} {'whole ' * bool(command.discrete.all())}number(s). Pick another output, or if these "
                "are logits or values, export the action itself."
            )
        if isinstance(command.structure, Leaf) and not _regroups(action.shape, command.structure.shape):
            raise InputError(
                f'the output "{self._outputs[0]}" has the shape {list(action.shape)}, and the command has '
                f"{list(command.structure.shape)}. Export it with its axes in that order."
            )
        for (name, blank), new in zip(self._blank.items(), memory, strict=True):
            if new.shape != blank.shape:
                raise InputError(f"state.{name} has the shape {blank.shape}, and its output {new.shape}. Check it.")
        return np.array([row[0].ravel() for row in rows], dtype=np.float64).T

    def _batches_agree(self, trial: Floats, one_by_one: Floats) -> bool:
        """Even rows that are kept apart can be rounded differently in a batch."""
        try:
            return all(np.array_equal(self._together(trial[:, :size]), one_by_one[:, :size]) for size in _TRIAL_BATCHES)
        except Exception:
            return False

    def _feed(self, x: Floats) -> dict[str, NDArray[Any]]:
        return {entry.name: entry(x) for entry in self._inputs}

    def _row(self, x: Floats, memory: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
        outputs: list[NDArray[Any]] = self._session.run(self._outputs, self._feed(x) | memory)
        return outputs

    def _together(self, x: Floats) -> Floats:
        assert self._wide is not None
        inputs = self._feed(x)
        pieces = [
            self._wide.run(self._outputs, {name: rows[first : first + _ROWS_AT_ONCE] for name, rows in inputs.items()})[
                0
            ]
            for first in range(0, x.shape[1], _ROWS_AT_ONCE)
        ]
        return np.ascontiguousarray(np.concatenate(pieces).reshape(x.shape[1], self._world.command.width).T, np.float64)

    def _of_the_live(self, x: Floats, lanes: Lanes) -> Floats:
        """Inference costs more than leaving out the lanes that have ended, unless those are very few."""
        live = lanes.live.nonzero()[0]
        if not 0 < len(live) < 0.97 * len(lanes):
            return self._together(x)
        actions = np.zeros((self._world.command.width, len(lanes)))
        for channel, values in zip(actions, self._together(x.take(live, axis=1)), strict=True):
            channel[live] = values
        return actions

    def start(self, lanes: Lanes) -> State:
        return {name: in_every_lane(blank, len(lanes)) for name, blank in self._blank.items()}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        # An exported graph may answer a NaN with a valid-looking action.
        if np.isnan(observed.sum()):
            for lane in np.flatnonzero(np.isnan(observed).any(axis=0)).tolist():
                lanes.fail(lane, "the controller was given a NaN reading")
        x = self._normaliser(self._world.reading.in_own_dtype(observed)) if self._normaliser else observed
        for entry in self._inputs:
            for lane in entry.overflows(x):
                lanes.fail(lane, f'the reading is beyond what the type of the input "{entry.name}" holds')
        try:
            actions = self._row_by_row(state, x, lanes) if self._wide is None else self._of_the_live(x, lanes)
        except Exception:  # find the episodes at fault
            actions = self._row_by_row(state, x, lanes)
        return self._as_command(actions)

    def _row_by_row(self, state: State, x: Floats, lanes: Lanes) -> Floats:
        actions = np.full((self._world.command.width, len(lanes)), np.nan)
        for lane in np.flatnonzero(lanes.live).tolist():
            try:
                action, *memory = self._row(
                    x[:, lane : lane + 1], {name: state[name][..., lane].copy() for name in state}
                )
                actions[:, lane] = action.ravel()
                for name, new in zip(state, memory, strict=True):
                    state[name][..., lane] = new
            except Exception as error:
                lanes.fail(lane, f"the model raised {brief(str(error), 200)}")
        return actions

    def _as_command(self, actions: Floats) -> Floats:
        command = self._world.command
        low, high = command.low[:, None], command.high[:, None]
        if self._action == "clip":
            return np.clip(actions, low, high)
        if self._action == "unscale":  # in the action's own precision, as a plain loop would compute it
            own = np.asarray if command.any_whole else command.in_own_dtype  # whole numbers would lose each term
            return own(low + own(own(0.5 * own(actions + 1)) * own(high - low)))
        return actions
