"""What the source of a user's environment shows, where no short trial could."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal

import numpy as np

_SETTING_UP = ("__init__", "reset")
_STEP_RESULT_LENGTH = 5


def never_ends(env_class: type) -> bool:
    """Whether a class's `step` gives a plain False for both `terminated` and `truncated`, on every path.

    The answer is False if the method is decorated or has no source, since its code then proves nothing.
    """
    step = getattr(env_class, "step", None)
    if hasattr(step, "__wrapped__"):
        return False
    method = _parse_function(step)
    if method is None or method.decorator_list:
        return False
    results = [node.value for node in ast.walk(method) if isinstance(node, ast.Return)]
    return bool(results) and all(_continues_episode(result, method) for result in results)


def _continues_episode(result: ast.expr | None, method: ast.FunctionDef) -> bool:
    """Whether what a `step` method returns is a tuple whose two flags are always False."""
    if not isinstance(result, ast.Tuple) or len(result.elts) != _STEP_RESULT_LENGTH:
        return False
    _, _, terminated, truncated, _ = result.elts
    return _is_always_false(terminated, method) and _is_always_false(truncated, method)


def _is_always_false(value: ast.expr, method: ast.FunctionDef) -> bool:
    """Whether an expression is the literal False, or a variable that the method sets to that and to nothing else."""
    if not isinstance(value, ast.Name):
        return _is_literal_false(value)
    stores = []
    targets_of_false = []
    for node in ast.walk(method):
        if isinstance(node, ast.Name) and node.id == value.id and _is_store(node):
            stores.append(node)
        elif isinstance(node, ast.Assign) and _is_literal_false(node.value):
            targets_of_false += node.targets
    return bool(stores) and all(store in targets_of_false for store in stores)


def _is_literal_false(value: ast.expr) -> bool:
    return isinstance(value, ast.Constant) and value.value is False


def find_derived_constants(inner: Any, name: str) -> list[str]:
    """Name the numeric attributes that an environment derives from the named one at set-up, and then only reads."""
    values = vars(inner)
    derived = _find_derived_attributes(inner, name)
    return sorted(key for key in derived if isinstance(values.get(key), int | float | np.number | np.ndarray))


def find_use_by_steps(inner: Any, name: str) -> Literal["afresh", "doubtful", "never"]:
    """Say how an environment's steps use an attribute.

    Returns:
        "afresh" if they read it whenever they need it, and "never" if nothing that they use depends on it. It is
        "doubtful" if they may keep what they first made of it, or if the source does not tell.
    """
    methods = _list_methods_of_a_step(type(inner))
    read = {attribute for method in methods for attribute in _find_attributes(method, stored=False)}
    kept = {attribute for method in methods for attribute in _find_attributes_read_once(method)}
    if name in kept or read & _find_derived_attributes(inner, name):
        return "doubtful"
    if name in read:
        return "afresh"
    if not methods or any(map(_hands_self_over, methods)):
        return "doubtful"
    return "never"


def _list_methods_of_a_step(env_class: type) -> list[ast.FunctionDef]:
    """List `step`, and each method or property that it may lead to, other than those that set the environment up."""
    methods = []
    seen = {"step", *_SETTING_UP}
    waiting = ["step"]
    while waiting:
        name = waiting.pop()
        for base in env_class.__mro__:
            member: Any = vars(base).get(name)
            # A property has its function as `fget`, and a cached one as `func`.
            function = inspect.unwrap(getattr(member, "fget", getattr(member, "func", member)))
            if inspect.isfunction(function) and (method := _parse_function(function)):
                methods.append(method)
                new_names = _find_attributes(method, stored=False) - seen
                seen |= new_names
                waiting += new_names
            elif name == "step" and member is not None and not methods:  # The class's own has no source.
                return []
    return methods


def _find_attributes_read_once(method: ast.FunctionDef) -> set[str]:
    """Find the attributes that a method may read only the first time, as when it fills a cache."""
    if any("cache" in ast.unparse(decorator) for decorator in method.decorator_list):
        return _find_attributes(method, stored=False)
    attributes = set()
    for node in ast.walk(method):
        if isinstance(node, ast.If) and _asks_if_unset(node):
            attributes |= _find_attributes(node, stored=False)
    return attributes


def _asks_if_unset(branch: ast.If) -> bool:
    """Whether a branch is taken only until it has set an attribute, as in `if self._matrix is None`."""
    test = ast.unparse(branch.test)
    for attribute in _find_attributes(branch, stored=True):
        if test in (f"self.{attribute} is None", f"not self.{attribute}", f"not hasattr(self, '{attribute}')"):
            return True
    return False


def _hands_self_over(method: ast.FunctionDef) -> bool:
    """Whether a method passes the whole environment to other code, which may read any attribute."""
    for node in ast.walk(method):
        if isinstance(node, ast.Call) and ast.unparse(node.func) != "super":
            arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
            if any(isinstance(argument, ast.Name) and argument.id == "self" for argument in arguments):
                return True
    return False


def _find_derived_attributes(inner: Any, name: str) -> set[str]:
    """Find the attributes of any type that an environment derives from the named one at set-up, and then only reads."""
    derived: set[str] = set()
    read_later: set[str] = set()
    written_later: set[str] = set()
    for method in _parse_methods(type(inner)):
        if method.name in _SETTING_UP:
            derived |= _find_dependants(name, method)
        else:
            read_later |= _find_attributes(method, stored=False)
            written_later |= _find_attributes(method, stored=True)
    return (derived & read_later) - written_later - {"state"}


def _find_dependants(name: str, method: ast.FunctionDef) -> set[str]:
    """Find the attributes that a method works out from the named one, or from the variable that it was set to."""
    assignments = list(_list_assignments(method))
    attributes = {name}
    variables = set()
    for target, value in assignments:
        if isinstance(value, ast.Name) and _find_attributes(target, stored=True) == {name}:
            variables.add(value.id)
    for target, value in assignments:
        reads_attribute = _find_attributes(value, stored=False) & attributes
        reads_variable = _find_variables(value) & variables
        if reads_attribute or reads_variable:
            attributes |= _find_attributes(target, stored=True)
            if isinstance(target, ast.Name):
                variables |= _find_variables(target)
    return attributes - {name}


def _list_assignments(method: ast.FunctionDef) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Yield each target with its value, in the order of the source. `a, b = x, y` counts as two."""
    for node in sorted(ast.walk(method), key=lambda node: getattr(node, "lineno", 0)):
        if isinstance(node, ast.AnnAssign) and node.value:
            yield node.target, node.value
        elif isinstance(node, ast.Assign):
            for target in node.targets:
                if isinstance(target, ast.Tuple) and isinstance(node.value, ast.Tuple):
                    yield from zip(target.elts, node.value.elts, strict=False)
                else:
                    yield target, node.value


def _find_attributes(tree: ast.AST, *, stored: bool) -> set[str]:
    """Find the attributes of `self` that some code sets, or else those that it reads."""
    attributes = set()
    for node in ast.walk(tree):
        if not isinstance(node, ast.Attribute) or _is_store(node) != stored:
            continue
        if isinstance(node.value, ast.Name) and node.value.id == "self":
            attributes.add(node.attr)
    return attributes


def _find_variables(tree: ast.AST) -> set[str]:
    """Find the plain names in some code, other than `self`."""
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} - {"self"}


def _is_store(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def _parse_methods(env_class: type) -> Iterator[ast.FunctionDef]:
    """Yield each method of a class and of its bases that has a source."""
    for base in env_class.__mro__:
        for member in vars(base).values():
            if not inspect.isfunction(member):
                continue
            if definition := _parse_function(member):
                yield definition


@cache
def _parse_function(function: Any) -> ast.FunctionDef | None:
    """Parse a function's source, or give None where there is none, as for compiled code."""
    try:
        source = textwrap.dedent(inspect.getsource(function))
        node = ast.parse(source).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    return node if isinstance(node, ast.FunctionDef) else None
