"""A controller behind its wiring: the onboard software that builds its input, and turns its output into a command.

The wiring comes after the sensor, so no fault reaches its own last action or its clock.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from situated.controllers.base import Controller, GeneratorSeeding, Plant, Policy, WrongInputSize
from situated.controllers.wiring import Wiring
from situated.controllers.wiring_action import fit_action
from situated.controllers.wiring_inputs import NetworkInputs
from situated.controllers.wiring_terms import Moment, TermContext
from situated.core.arrays import Floats, State
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.lanes import Lanes
from situated.core.spec import WorldSpec
from situated.usercode.loading import UserCode

_MOST_NUMBERS = 2**21
"""The most values in the inputs of a whole batch. It limits the lanes."""
_INNER = "inner "
"""What the keys of the inner policy's state start with, within the wiring's state."""

TermTable = dict[str, Any]
"""A term's keys as a study would give them, with its `width` and its `positions`."""


class Wired(Policy):
    """A policy that builds a controller's input from the reading, and the command from its output.

    Its state holds the inner policy's state, the terms' histories, and under "outputs" the last answer, as
    (chunk entries, outputs, lanes).
    """

    def __init__(self, controller: Controller, wiring: Wiring, world: WorldSpec, plant: Plant, code: UserCode) -> None:
        self._warm_up = wiring.warm_up
        self._chunk_length = controller.chunk or 1
        self._execute = controller.execute or self._chunk_length
        if wiring.history_of is None:
            self._records_each_step = controller.chunk is not None
        else:
            self._records_each_step = wiring.history_of == "steps"

        with prefix_errors("wiring"):
            self._action = fit_action(wiring, world, self._chunk_length)
            self._inputs = NetworkInputs(TermContext(wiring, world, self._action.width, plant.dt))
        self._inner = self._open_inner(controller, plant, code)

        self.runs_user_code = self._inner.runs_user_code
        self.batched = self._inner.batched
        self.remote = self._inner.remote
        self.shared = self._inner.shared
        self.identity = self._inner.identity
        self.warnings = self._inner.warnings
        self.most_lanes = max(1, _MOST_NUMBERS // self._inputs.signal.width)
        if self._inner.most_lanes:
            self.most_lanes = min(self.most_lanes, self._inner.most_lanes)

    def _open_inner(self, controller: Controller, plant: Plant, code: UserCode) -> Policy:
        """Open the controller on the wiring's input and action, in place of the world's reading and command."""
        answer = self._action.signal
        if controller.chunk is not None:
            answer = answer.repeat(controller.chunk)
        wired_plant = replace(
            plant, reading=self._inputs.signal, command=answer, tracks=None, not_sensors=(), is_wired=True
        )
        try:
            return controller.open(wired_plant, code)
        except WrongInputSize as error:
            sizes = format_list((f"{term.declaration.of} {term.size}" for term in self._inputs.terms), 32)
            raise InputError(
                f"{error.mismatch}. That is what the wiring gives: {sizes}. Add or remove terms, or change their "
                "history, until the sizes agree."
            ) from None

    def layout(self) -> list[TermTable]:
        """Describe each term, with the runs of positions that it has in its input."""
        return [
            {**term.declaration.to_table(), "width": term.width, "positions": positions}
            for term, positions in zip(self._inputs.terms, self._inputs.positions(), strict=True)
        ]

    def actions(self) -> dict[int, tuple[int, float]]:
        """Give, for each channel of the command that the network drives, the output that drives it and its scale."""
        return {row: (output, float(self._action.scale[output, 0])) for output, row in enumerate(self._action.rows)}

    def start(self, lanes: Lanes) -> State:
        state = {_INNER + key: values for key, values in self._inner.start(lanes).items()}
        state["outputs"] = np.zeros((self._chunk_length, self._action.width, len(lanes)))
        return state

    def observe(self, state: State, observed: Floats, lanes: Lanes) -> None:
        if self._records_each_step:
            self._inputs.record(state, self._moment(state, observed, lanes.step))

    def step(self, state: State, observed: Floats, lanes: Lanes) -> Floats:
        if lanes.step // self._execute >= self._warm_up:
            self._ask_inner(state, observed, lanes)
        return self._action.commands(state["outputs"])

    def _ask_inner(self, state: State, observed: Floats, lanes: Lanes) -> None:
        """Step the inner policy, and keep its answer and its new state."""
        inputs = self._inputs.assemble(state, self._moment(state, observed, lanes.step))
        inner_state = {key.removeprefix(_INNER): values for key, values in state.items() if key.startswith(_INNER)}
        answer = self._inner.step(inner_state, inputs, lanes)
        state["outputs"] = answer.reshape(state["outputs"].shape)
        for key, values in inner_state.items():
            state[_INNER + key] = values

    def _moment(self, state: State, observed: Floats, step: int) -> Moment:
        # The last action is the entry of the chunk that was played on the step before.
        last_entry = min((step - 1) % self._execute, self._chunk_length - 1)
        return Moment(observed, state["outputs"][last_entry], step / self._execute)

    def activate(self) -> None:
        self._inner.activate()

    def generator_seeding(self) -> GeneratorSeeding | None:
        return self._inner.generator_seeding()

    def close(self) -> None:
        self._inner.close()
