"""An ONNX graph wired to a world: its inputs to the reading, one output to the command, and the rest to its state."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from situated.controllers.base import Plant, Policy
from situated.controllers.normaliser import Normaliser
from situated.controllers.onnx_graph import Feed, open_for_batches, open_session
from situated.controllers.onnx_inputs import dtype_of, wire_inputs
from situated.controllers.onnx_outputs import check_action_key, check_trial_answers, choose_output, to_command
from situated.core.arrays import Floats, State, copy_lanes, repeat_for_lanes
from situated.core.errors import InputError, unknown_name_error
from situated.core.lanes import Lanes
from situated.core.signals import Signal
from situated.core.text import truncate

_TRIAL_BATCHES = (257, 6, 1)
"""The sizes of the batches that must give the same bits as single readings."""
_WIDEST_WHOLE_TRIAL = 255
_LOWEST_WHOLE_TRIAL = -128
"""A whole-numbered channel is tried over no more than a byte's range, from its lower bound or from here."""
_ROWS_AT_ONCE = 2048
"""The most readings in one call, which is few enough that a layer's output stays in the processor's cache."""
_NEARLY_ALL_LIVE = 0.97
"""The share of live lanes from which it is quicker to answer the ended ones too than to leave them out."""


class OnnxPolicy(Policy):
    """A graph that runs on whole batches where that gives the same bits, and otherwise on one reading at a time.

    Its keyword arguments are the keys of `Onnx`.
    """

    runs_user_code = True  # A graph can be random, so it gets the same checks.
    most_lanes = 16384

    def __init__(
        self,
        world: Plant,
        path: Path,
        *,
        output: int | str | None,
        action: str | None,
        normalize: Path | None,
        state: dict[str, str],
        chunk: int | None,
    ) -> None:
        self._world = world
        self._action = action
        self._session = open_session(path)
        ports = {port.name: port for port in self._session.get_inputs()}
        outputs = [port.name for port in self._session.get_outputs()]
        for name, source in state.items():
            if name not in ports:
                raise unknown_name_error("input", name, ports)
            if source not in outputs:
                raise unknown_name_error("output", source, outputs)

        self._normaliser: Normaliser | None = None
        if normalize:
            self._normaliser = Normaliser(normalize, world.reading.width)
        reading_ports = [port for name, port in ports.items() if name not in state]
        self._inputs = wire_inputs(reading_ports, world.reading, self._normaliser)
        self._blank_memory = {name: _zeros_for(ports[name]) for name in state}

        recurrent = list(state.values())
        self._action_output = choose_output(output, outputs, recurrent)
        self._outputs = [self._action_output, *recurrent]
        check_action_key(action, world.command)
        if chunk is not None and chunk > 1 and len(world.command.parts) > 1:
            raise InputError(
                "a graph's chunk is one array, and this world's actions are several. Flatten them in a wrapper."
            )

        trial = _draw_trial_readings(world.reading)
        one_by_one = self._try_row_by_row(trial)
        self._batch_session: Any = None
        if not state and all(port.has_batch_axis for port in self._inputs):
            self._batch_session = open_for_batches(path, self._feed(trial[:, :1]), self._action_output)
        if self._batch_session is not None and not self._batches_agree(trial, one_by_one):
            self._batch_session = None

    def _try_row_by_row(self, trial: Floats) -> Floats:
        """Check the graph's outputs on each trial reading alone, and give the actions, as (channels, lanes)."""
        try:
            results = [self._run_row(trial[:, [lane]], self._blank_memory) for lane in range(trial.shape[1])]
        except Exception as error:
            raise InputError(f"the model fails on a trial reading: {truncate(str(error), 200)}") from None
        actions = [result[0] for result in results]
        check_trial_answers(self._action_output, actions, self._world.command)
        _, *memory = results[0]
        for (name, blank), new in zip(self._blank_memory.items(), memory, strict=True):
            if new.shape != blank.shape:
                raise InputError(f"state.{name} has the shape {blank.shape}, and its output {new.shape}. Check it.")
        return np.array([action.ravel() for action in actions], dtype=np.float64).T

    def _batches_agree(self, trial: Floats, one_by_one: Floats) -> bool:
        """Whether batches give the bits that single readings did. Even rows that are kept apart can round otherwise."""
        try:
            return all(
                np.array_equal(self._run_batch(trial[:, :size]), one_by_one[:, :size]) for size in _TRIAL_BATCHES
            )
        except Exception:
            return False

    def start(self, lanes: Lanes) -> State:
        return {name: repeat_for_lanes(blank, len(lanes)) for name, blank in self._blank_memory.items()}

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        # An exported graph may answer a NaN with a valid-looking action.
        if np.isnan(observed.sum()):
            for lane in np.flatnonzero(np.isnan(observed).any(axis=0)).tolist():
                lanes.fail(lane, "the controller was given a NaN reading")
        readings = observed
        if self._normaliser:
            readings = self._normaliser(self._world.reading.round_to_dtype(observed))
        for port in self._inputs:
            for lane in port.overflowing_lanes(readings):
                lanes.fail(lane, f'the reading is beyond what the type of the input "{port.name}" holds')
        return to_command(self._answer(state, readings, lanes), self._action, self._world.command)

    def _answer(self, state: State, readings: Floats, lanes: Lanes) -> Floats:
        if self._batch_session is None:
            return self._answer_row_by_row(state, readings, lanes)
        try:
            return self._answer_together(readings, lanes)
        except Exception:  # Find the episodes at fault.
            return self._answer_row_by_row(state, readings, lanes)

    def _answer_together(self, readings: Floats, lanes: Lanes) -> Floats:
        """Answer the live lanes in one batch. Leaving out the others costs less than inference, unless they are few."""
        live = lanes.live.nonzero()[0]
        if not 0 < len(live) < _NEARLY_ALL_LIVE * len(lanes):
            return self._run_batch(readings)
        live_actions = self._run_batch(readings.take(live, axis=1))
        actions = np.zeros((self._world.command.width, len(lanes)))
        copy_lanes(actions, live, live_actions, np.arange(len(live)))
        return actions

    def _answer_row_by_row(self, state: State, readings: Floats, lanes: Lanes) -> Floats:
        """Answer each live lane alone, and update its recurrent state. A lane on which the graph raises is failed."""
        actions = np.full((self._world.command.width, len(lanes)), np.nan)
        for lane in np.flatnonzero(lanes.live).tolist():
            try:
                memory = {name: state[name][..., lane].copy() for name in state}
                action, *new_memory = self._run_row(readings[:, lane : lane + 1], memory)
                actions[:, lane] = action.ravel()
                for name, new in zip(state, new_memory, strict=True):
                    state[name][..., lane] = new
            except Exception as error:
                lanes.fail(lane, f"the model raised {truncate(str(error), 200)}")
        return actions

    def _feed(self, readings: Floats) -> Feed:
        return {port.name: port.tensor(readings) for port in self._inputs}

    def _run_row(self, reading: Floats, memory: Feed) -> list[NDArray[Any]]:
        """Run the graph on one reading, as (channels, 1), and give the action and then the new recurrent state."""
        outputs: list[NDArray[Any]] = self._session.run(self._outputs, self._feed(reading) | memory)
        return outputs

    def _run_batch(self, readings: Floats) -> Floats:
        """Run the graph on many readings, and give the actions. Both are (channels, lanes)."""
        feed = self._feed(readings)
        lane_count = readings.shape[1]
        pieces = []
        for first in range(0, lane_count, _ROWS_AT_ONCE):
            piece_feed = {name: rows[first : first + _ROWS_AT_ONCE] for name, rows in feed.items()}
            (actions,) = self._batch_session.run(self._outputs, piece_feed)
            pieces.append(actions)
        by_lane = np.concatenate(pieces).reshape(lane_count, self._world.command.width)
        return np.ascontiguousarray(by_lane.T, np.float64)


def _zeros_for(port: Any) -> NDArray[Any]:
    """Give zeros in the shape and type of an input. An axis of no fixed size gets length one."""
    shape = [1] * len(port.shape)
    for axis, size in enumerate(port.shape):
        if isinstance(size, int):
            shape[axis] = size
    return np.zeros(shape, dtype_of(port))


def _draw_trial_readings(reading: Signal) -> Floats:
    """Draw fixed readings within bounds, as (channels, lanes): uniform where they are whole, and otherwise normal."""
    generator = np.random.default_rng(0)
    shape = (reading.width, max(_TRIAL_BATCHES))
    low = reading.low[:, None]
    high = reading.high[:, None]
    is_whole = reading.is_integer[:, None]
    uniform = np.minimum(high - low, _WIDEST_WHOLE_TRIAL) * generator.random(shape)
    normal = generator.normal(size=shape)
    start = np.where(is_whole, np.maximum(low, _LOWEST_WHOLE_TRIAL), 0)
    values = np.where(is_whole, uniform, normal) + start
    return reading.round_integers(np.clip(values, low, high))
