"""Arithmetic on named parameters, as a study writes it. It is parsed and walked, and never executed."""

import ast
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

from situated.core.errors import InputError, located, unknown
from situated.core.text import brief, spell

_LONGEST = 1000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv,
    ast.Pow: math.pow, ast.USub: operator.neg, ast.UAdd: operator.pos,
}  # fmt: skip
_FUNCTIONS = {name: getattr(math, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan")}
_ALLOWED = f"Use numbers, parameters, pi, + - * / ^, brackets and {', '.join(_FUNCTIONS)}"

Formula = Callable[[Mapping[str, float]], float]


def _walk(node: ast.expr, names: Collection[str], used: set[str]) -> Formula:
    match node:
        case ast.Constant(value=int() | float() as value) if not isinstance(value, bool):
            return lambda _: float(value)
        case ast.Name(id=name) if name in names:
            used.add(name)
            return lambda values: values[name]
        case ast.Name(id="pi"):
            return lambda _: math.pi
        case ast.Name(id=name):
            raise InputError(f"{unknown('parameter', name, names)} Declare it under parameters.")
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            function, operands = _OPERATORS[type(op)], [left, right]
        case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
            function, operands = _OPERATORS[type(op)], [operand]
        case ast.Call(ast.Name(id=name), [argument], []) if name in _FUNCTIONS:
            function, operands = _FUNCTIONS[name], [argument]
        case _:
            raise SyntaxError
    parts = [_walk(operand, names, used) for operand in operands]
    return lambda values: float(function(*(part(values) for part in parts)))


def formula(given: float | str, names: Collection[str], used: set[str]) -> Formula:
    """A function of the parameters' values, which is NaN where it has none. The `names` in it are added to `used`."""
    if not isinstance(given, str):
        return lambda _: float(given)
    with located(brief(spell(given))):
        try:
            if len(given) > _LONGEST or "#" in given:
                raise SyntaxError
            walked = _walk(ast.parse(given.strip().replace("^", "**"), mode="eval").body, names, used)
        except InputError:
            raise
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(f"that is not arithmetic. {_ALLOWED}.") from None

    def value(values: Mapping[str, float]) -> float:
        try:
            return walked(values)
        except (ArithmeticError, ValueError, RecursionError):
            return math.nan

    return value
