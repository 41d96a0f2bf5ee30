"""What the source of a user's environment shows, where no short trial could."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

_SETTING_UP = ("__init__", "reset")
_TERMINATED, _TRUNCATED = 2, 3
"""Places in what `step` returns."""


@cache
def _definition(function: Any) -> ast.FunctionDef | None:
    """None where there is no source, as for compiled code."""
    try:
        node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    return node if isinstance(node, ast.FunctionDef) else None


def _methods(kind: type) -> Iterator[ast.FunctionDef]:
    for base in kind.__mro__:
        for member in vars(base).values():
            if inspect.isfunction(member) and (definition := _definition(member)):
                yield definition


def _is_always_false(value: ast.expr, method: ast.FunctionDef) -> bool:
    if not isinstance(value, ast.Name):
        return isinstance(value, ast.Constant) and value.value is False
    nodes = list(ast.walk(method))
    stores = [node for node in nodes if isinstance(node, ast.Name) and node.id == value.id and _is_store(node)]
    falsehoods = [
        target
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant) and node.value.value is False
        for target in node.targets
    ]
    return bool(stores) and all(store in falsehoods for store in stores)


def never_ends(kind: type) -> bool:
    """Whether its `step` gives a plain False for both `terminated` and `truncated`, on every path."""
    step = getattr(kind, "step", None)
    method = None if hasattr(step, "__wrapped__") else _definition(step)
    if method is None or method.decorator_list:
        return False
    results = [node.value for node in ast.walk(method) if isinstance(node, ast.Return)]
    return bool(results) and all(
        isinstance(result, ast.Tuple)
        and len(result.elts) == 5
        and all(_is_always_false(result.elts[place], method) for place in (_TERMINATED, _TRUNCATED))
        for result in results
    )


def _is_store(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def _attributes(tree: ast.AST, *, stored: bool) -> set[str]:
    """The attributes of `self` that the code sets, or that it reads."""
    return {
        node.attr
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and node.value.id == "self"
        and _is_store(node) == stored
    }


def _assignments(method: ast.FunctionDef) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each target with its value, in the order of the source. `a, b = x, y` is two."""
    for node in sorted(ast.walk(method), key=lambda node: getattr(node, "lineno", 0)):
        if isinstance(node, ast.AnnAssign) and node.value:
            yield node.target, node.value
        elif isinstance(node, ast.Assign):
            for target in node.targets:
                if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                    yield from zip(target.elts, node.value.elts, strict=False)
                else:
                    yield target, node.value


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - {"self"}


def _computed_from(name: str, method: ast.FunctionDef) -> set[str]:
    """The attributes that the method works out from this one, or from the argument that it was set to."""
    assignments = list(_assignments(method))
    attributes = {name}
    variables = {
        value.id
        for target, value in assignments
        if isinstance(value, ast.Name) and _attributes(target, stored=True) == {name}
    }
    for target, value in assignments:
        if _attributes(value, stored=False) & attributes or _names(value) & variables:
            attributes |= _attributes(target, stored=True)
            variables |= _names(target) if isinstance(target, ast.Name) else set()
    return attributes - {name}


def derived_constants(inner: Any, name: str) -> list[str]:
    """The numbers that the environment works out from an attribute as it is set up, and that its steps then read."""
    derived, read, rewritten = set[str](), set[str](), set[str]()
    for method in _methods(type(inner)):
        if method.name in _SETTING_UP:
            derived |= _computed_from(name, method)
        else:
            read |= _attributes(method, stored=False)
            rewritten |= _attributes(method, stored=True)
    constants = (derived & read) - rewritten - {"state"}
    return sorted(key for key in constants if isinstance(vars(inner).get(key), int | float | np.number | np.ndarray))
