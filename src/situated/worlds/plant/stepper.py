"""Stepping a linear system exactly, also where its command changes inside a step. Plants and `linear` worlds share it.

A step matrix is [Ad, Bd], of the shape (states, states + commands). Its product with the state stacked on the command
is the next state. A switch is a change of command inside a step, and its early effect is what a unit command that is
held until then adds to the next state.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State
from situated.core.errors import InputError
from situated.core.jit import kernel
from situated.core.lanes import Lanes
from situated.core.products import multiply_lanes
from situated.worlds.base import Drive

ParameterValues = tuple[float, ...]
"""A value for each of a system's parameters, in the order in which they were declared."""

Discretise = Callable[[ParameterValues, float], Floats]
"""From the parameters' values and a share of a step, to the step matrix of a command that is held for that share."""

# The arrays that a stepper keeps in the world's state.
_STEP_MATRICES = "step matrices"
_EARLY_EFFECTS = "early effects"


class LinearStepper:
    """Advances a batch of linear systems, which may differ in their parameters and in when their commands arrive.

    If the system has parameters, `world["physics"]` holds their values, as (parameters, lanes).
    """

    METHOD = "the system is solved exactly on each side of a command's arrival"

    def __init__(self, discretise: Discretise, nominal: ParameterValues) -> None:
        """Take the function that gives step matrices, and the values that the parameters have until `retune`."""
        self._discretise = discretise
        self._has_parameters = bool(nominal)
        self.nominal_matrix = discretise(nominal, 1.0)
        self.order, columns = self.nominal_matrix.shape
        self.commands = columns - self.order

    def retune(self, world: State, lanes: Lanes) -> None:
        """Give each lane the step matrix of its own values in `world["physics"]`."""
        world[_STEP_MATRICES] = self.compute_per_lane(
            lambda values: self._discretise(values, 1.0), world["physics"], self.nominal_matrix.shape, lanes
        )
        world.pop(_EARLY_EFFECTS, None)

    def advance(self, world: State, state: Floats, drive: Drive, lanes: Lanes) -> Floats:
        """Give the state one step later, as (states, lanes)."""
        state_and_command = np.concatenate([state, drive.applied])
        if _STEP_MATRICES in world:
            next_state = multiply_per_lane(world[_STEP_MATRICES], state_and_command)
        else:
            next_state = multiply_lanes(self.nominal_matrix, state_and_command)
        if drive.earlier is None or drive.until is None:
            return next_state

        # So far the last command has acted throughout. The system is linear, so each earlier command is accounted for
        # by holding its difference from the next one, from the step's start until the switch between the two.
        if _EARLY_EFFECTS not in world:
            world[_EARLY_EFFECTS] = self._compute_early_effects(world, drive.until, lanes)
        commands = [*drive.earlier, drive.applied]
        for effect, (earlier, later) in zip(world[_EARLY_EFFECTS], pairwise(commands), strict=True):
            self._add_early_effect(next_state, effect, earlier - later)
        return next_state

    def compute_per_lane(
        self, compute: Callable[[tuple[float, ...]], Floats], arguments: Floats, shape: tuple[int, ...], lanes: Lanes
    ) -> Floats:
        """Compute a matrix for each lane, once for all the lanes that are alike.

        Args:
            compute: Gives the matrix for one lane's column of `arguments`, or raises `InputError`.
            arguments: A column for each lane.
            shape: The shape of one matrix.
            lanes: The lanes, of which those that have no matrix are failed.

        Returns:
            The matrices, as (*shape, lanes).
        """
        columns, column_of_lane = _find_distinct_columns(arguments)
        matrices = np.zeros((*shape, len(columns)))
        for index, column in enumerate(columns):
            try:
                matrices[..., index] = compute(tuple(column))
            except InputError as error:
                self._fail_lanes(column_of_lane == index, error, lanes)
        return matrices.take(column_of_lane, axis=-1)

    def _compute_early_effects(self, world: State, until: Floats, lanes: Lanes) -> Floats:
        """Give each switch's early effect in each lane, as (switches, states, commands, lanes)."""
        effects = []
        for shares in until:
            arguments = shares[None]
            if self._has_parameters:
                arguments = np.vstack([shares, world["physics"]])
            effects.append(self.compute_per_lane(self._early_effect, arguments, (self.order, self.commands), lanes))
        return np.array(effects)

    def _early_effect(self, share_and_values: tuple[float, ...]) -> Floats:
        """Give what a unit command adds to the next state, if it is held from a step's start up to a share of it."""
        share = share_and_values[0]
        values = share_and_values[1:]
        whole_step = self._discretise(values, 1.0)
        rest_of_step = self._discretise(values, 1 - share)
        return whole_step[:, self.order :] - rest_of_step[:, self.order :]

    def _add_early_effect(self, next_state: Floats, effect: Floats, difference: Floats) -> None:
        """Add to `next_state`, in place, each lane's early effect times its difference between two commands."""
        next_state += multiply_per_lane(effect, difference)

    def _fail_lanes(self, unsolved: Mask, error: InputError, lanes: Lanes) -> None:
        """End these episodes in error. Each parameter's value was checked beforehand, but they may fail together."""
        reason = f"the plant cannot be solved: {error}".rstrip(".")
        for lane in np.flatnonzero(unsolved).tolist():
            lanes.fail(lane, reason)


def _find_distinct_columns(array: Floats) -> tuple[list[list[float]], Ints]:
    """Give the distinct columns of an array, and the index among them of each of its columns."""
    if len(array) == 1:  # sorting numbers is much faster than sorting columns
        numbers, indices = np.unique(array[0], return_inverse=True)
        return numbers[:, None].tolist(), indices
    columns, indices = np.unique(array, axis=1, return_inverse=True)
    return columns.T.tolist(), indices.ravel()


@kernel
def multiply_per_lane(matrices: Floats, x: Floats) -> Floats:
    """Multiply each lane's column of `x` by its own matrix, with the very bits of `multiply_lanes`.

    The matrices have the shape (rows, columns, lanes).
    """
    products = np.zeros((matrices.shape[0], x.shape[1]))
    for row in range(matrices.shape[0]):
        total = products[row]
        for column in range(matrices.shape[1]):
            weights = matrices[row, column]
            values = x[column]
            for lane in range(len(total)):
                total[lane] += weights[lane] * values[lane] if weights[lane] else 0.0
    return products
