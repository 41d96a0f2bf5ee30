"""A linear system whose coefficients are arithmetic in named parameters."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from situated.core.arithmetic import Formula, parse_formula
from situated.core.arrays import Floats
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.systems import StateSpace, check_proper, realise_transfer_function, without_leading_zeros
from situated.worlds.plant.stepper import ParameterValues

MOST_ORDER = 200
"""The most states that a linear plant may have."""

CoefficientTables = Mapping[str, Any]
"""A study's `num` and `den` as lists, or its matrices as lists of rows. Each entry is a number or arithmetic."""


class SystemFormulas:
    """A transfer function or state-space matrices, with a formula for each coefficient."""

    def __init__(self, tables: CoefficientTables, parameter_names: list[str]) -> None:
        """Parse the coefficients.

        Raises:
            InputError: If one is not arithmetic in those parameters, or the system is improper, static or too large.
        """
        self.is_transfer_function = "den" in tables
        self.used_parameters: set[str] = set()
        self.output_has_parameters = False
        """Whether the parameters may change C or D."""
        self._parameter_names = parameter_names
        self._formulas: dict[str, list[list[Formula]]] = {}
        """The rows of each table. A polynomial has one."""

        for key, table in tables.items():
            self._parse_table(key, table)
        if self.is_transfer_function:
            self._check_transfer_function()
            has_feedthrough = len(self._formulas["num"][0]) == len(self._formulas["den"][0])
            self.output_has_parameters = has_feedthrough and bool(self.used_parameters)
        if self._is_too_large():
            raise InputError(f"it has more than {MOST_ORDER} states, the limit. Reduce its order.")

    def _parse_table(self, key: str, table: Any) -> None:
        rows = [without_leading_zeros(table)] if self.is_transfer_function else table
        used: set[str] = set()
        with prefix_errors(key):
            self._formulas[key] = [[parse_formula(entry, self._parameter_names, used) for entry in row] for row in rows]
        self.used_parameters |= used
        if used and key in ("c", "d"):
            self.output_has_parameters = True

    def _check_transfer_function(self) -> None:
        num = self._formulas["num"][0]
        den = self._formulas["den"][0]
        check_proper(num, den, "A real plant has at least as many poles as zeros: add its fast poles to den")
        if len(den) == 1:
            raise InputError("den has no pole, so the plant has no state. Give it one, as in den = [0.01, 1].")

    def _is_too_large(self) -> bool:
        if self.is_transfer_function:
            order = len(self._formulas["den"][0]) - 1
            return order > MOST_ORDER
        return any(len(rows) + len(rows[0]) > 2 * MOST_ORDER for rows in self._formulas.values())

    def evaluate(self, values: ParameterValues) -> StateSpace:
        """Give the continuous system at these values of the parameters.

        Raises:
            InputError: If the values give no system, or the matrices' shapes do not agree.
        """
        parameters = dict(zip(self._parameter_names, values, strict=True))
        tables = {}
        for key, rows in self._formulas.items():
            table = np.array([[entry(parameters) for entry in row] for row in rows])
            if not np.isfinite(table).all():
                where = _format_values(parameters)
                raise InputError(f"{key} has an entry that is not a finite number{where}. Look for a division by zero.")
            tables[key] = table
        if not self.is_transfer_function:
            return _assemble_matrices(tables)

        num = tables["num"][0]
        den = tables["den"][0]
        if den[0] == 0:
            where = _format_values(parameters)
            raise InputError(f"the first coefficient of den is zero{where}, so the plant would lose a pole.")
        return realise_transfer_function(num.tolist(), den.tolist())


def _assemble_matrices(tables: Mapping[str, Floats]) -> StateSpace:
    """Make a system of the matrices. A `d` that is left out, or is a lone zero, stands for zeros of the right shape."""
    d = tables.get("d")
    if d is None or (d.size == 1 and not d.any()):
        d = np.zeros((len(tables["c"]), tables["b"].shape[1]))
    system = StateSpace(tables["a"], tables["b"], tables["c"], d)
    system.check_shapes()
    return system


def _format_values(parameters: Mapping[str, float]) -> str:
    """Give words such as " at m = 0, b = 50" for a message, or none if there are no parameters."""
    if not parameters:
        return ""
    values = format_list(f"{name} = {value:g}" for name, value in parameters.items())
    return f" at {values}"
