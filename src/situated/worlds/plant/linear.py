"""A linear plant whose coefficients may depend on parameters. It is solved exactly under a zero-order hold."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.lanes import Lanes
from situated.core.products import multiply_lanes
from situated.core.systems import discretise_zoh
from situated.worlds.base import Drive
from situated.worlds.plant.dynamics import Dynamics
from situated.worlds.plant.formulas import CoefficientTables, SystemFormulas
from situated.worlds.plant.stepper import LinearStepper, ParameterValues, multiply_per_lane

_MOST_BYTES = 32 * 2**20
"""The most memory that the matrices of a batch may take, when each lane has its own."""

_CACHED_SYSTEMS = 4096

_READOUT_MATRICES = "readout matrices"
"""The key of each lane's own [C, D] in the world's state."""


class LinearDynamics(Dynamics):
    """The dynamics of a transfer function, or of state-space matrices."""

    method = LinearStepper.METHOD

    def __init__(self, tables: CoefficientTables, parameters: Mapping[str, float], dt: float) -> None:
        """Take `num` and `den` or the matrices, the parameters' nominal values, and the step period in seconds."""
        self._parameter_names = list(parameters)
        self._dt = dt
        self._formulas = SystemFormulas(tables, self._parameter_names)
        self.system = lru_cache(_CACHED_SYSTEMS)(self._formulas.evaluate)
        """Gives the continuous system at some values of the parameters."""
        self._discretise = lru_cache(_CACHED_SYSTEMS)(self._compute_step_matrix)

        nominal = tuple(parameters.values())
        system = self.system(nominal)
        self._stepper = LinearStepper(self._discretise, nominal)
        self._nominal_readout = self._compute_readout_matrix(nominal)

        self.order, self.commands = system.b.shape
        self.outputs = len(system.c)
        self.output_matrix = system.c
        if self._formulas.output_has_parameters or system.d.any():
            self.output_matrix = None
        self.used_parameters = self._formulas.used_parameters
        self.description = f"a linear system of order {self.order}"
        bytes_per_lane = self._stepper.nominal_matrix.nbytes + self._nominal_readout.nbytes
        self.most_lanes = max(1, _MOST_BYTES // bytes_per_lane)

    def _compute_step_matrix(self, values: ParameterValues, share: float) -> Floats:
        """Give the matrix that takes the state and a command, held for that share of a step, to the next state."""
        system = self.system(values)
        return np.hstack(discretise_zoh(system.a, system.b, share * self._dt, balanced=True))

    def _compute_readout_matrix(self, values: ParameterValues) -> Floats:
        """Give [C, D], which takes the state and a command to the output."""
        system = self.system(values)
        return np.hstack([system.c, system.d])

    def make_initial_state(self, start: Any) -> Floats:
        """For a transfer function, take one number as the output, whose derivatives are then zero."""
        if self._formulas.is_transfer_function and isinstance(start, float):
            return np.asarray(start * np.eye(self.order)[0])
        return super().make_initial_state(start)

    def check_parameters(self, parameters: Mapping[str, float]) -> None:
        values = tuple(parameters[name] for name in self._parameter_names)
        self._discretise(values, 1.0)

    def retune(self, world: State, lanes: Lanes) -> None:
        self._stepper.retune(world, lanes)
        if self.output_matrix is None:
            world[_READOUT_MATRICES] = self._stepper.compute_per_lane(
                self._compute_readout_matrix, world["physics"], self._nominal_readout.shape, lanes
            )

    def advance(self, world: State, state: Floats, drive: Drive, moving: Mask, lanes: Lanes) -> Floats:
        return self._stepper.advance(world, state, drive, lanes)

    def compute_output(self, world: State, state: Floats, applied: Floats, step: int, lanes: Lanes) -> Floats:
        state_and_command = np.concatenate([state, applied])
        if _READOUT_MATRICES in world:
            return multiply_per_lane(world[_READOUT_MATRICES], state_and_command)
        return multiply_lanes(self._nominal_readout, state_and_command)
