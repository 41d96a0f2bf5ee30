"""Arithmetic on named parameters, as a study writes it. It is parsed and walked, and never executed."""

import ast
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

from situated.core.errors import InputError, prefix_errors, unknown_name_error
from situated.core.text import format_value, truncate

_MOST_CHARACTERS = 1000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_FUNCTIONS = {name: getattr(math, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan")}
_ALLOWED = f"Use numbers, parameters, pi, + - * / ^, brackets and {', '.join(_FUNCTIONS)}"

Formula = Callable[[Mapping[str, float]], float]
"""A function from the parameters' values, by name, to a number."""


def parse_formula(expression: float | str, names: Collection[str], used: set[str]) -> Formula:
    """Turn a number, or text such as "2 * sqrt(k * m)", into a function of the parameters' values.

    Args:
        expression: The number or the text.
        names: The parameters that the text may name.
        used: A set to which the parameters that the text does name are added.

    Returns:
        The function. It gives NaN where the arithmetic has no value, as in a division by zero.

    Raises:
        InputError: If the text is not arithmetic, or names an unknown parameter.
    """
    if not isinstance(expression, str):
        return lambda _: float(expression)
    with prefix_errors(truncate(format_value(expression))):
        evaluate = _parse(expression, names, used)

    def evaluate_or_nan(values: Mapping[str, float]) -> float:
        try:
            return evaluate(values)
        except (ArithmeticError, ValueError, RecursionError):
            return math.nan

    return evaluate_or_nan


def _parse(text: str, names: Collection[str], used: set[str]) -> Formula:
    try:
        # Python would take "#" for a comment, and silently ignore the rest.
        if len(text) > _MOST_CHARACTERS or "#" in text:
            raise SyntaxError
        tree = ast.parse(text.strip().replace("^", "**"), mode="eval")
        return _build_formula(tree.body, names, used)
    except InputError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(f"that is not arithmetic. {_ALLOWED}.") from None


def _build_formula(node: ast.expr, names: Collection[str], used: set[str]) -> Formula:
    """Build the function for one node of the syntax tree. Anything but arithmetic raises `SyntaxError`."""
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return lambda _: float(value)
        case ast.Name(id=name) if name in names:
            used.add(name)
            return lambda values: values[name]
        case ast.Name(id="pi"):
            return lambda _: math.pi
        case ast.Name(id=name):
            raise InputError(f"{unknown_name_error('parameter', name, names)} Declare it under parameters.")
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            function = _OPERATORS[type(op)]
            operands = [left, right]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            function = _OPERATORS[type(op)]
            operands = [operand]
        case ast.Call(ast.Name(id=name), [argument], []) if name in _FUNCTIONS:
            function = _FUNCTIONS[name]
            operands = [argument]
        case _:
            raise SyntaxError
    terms = [_build_formula(operand, names, used) for operand in operands]
    return lambda values: float(function(*(term(values) for term in terms)))
