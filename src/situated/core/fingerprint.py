"""Fingerprints: hashes that tell whether the code and data behind a name have changed."""

import hashlib
import pickle
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from situated.core.credentials import is_secret_name, replace_credentials
from situated.core.paths import is_library

_DEEPEST = 24
"""How many references deep an object is followed. Whatever lies deeper does not count."""
_BYTES_PER_OBJECT = 64
"""Roughly what an object takes apart from its contents."""
_ATOMS = (str, bytes, int, float, complex, type(None))
_CODE = (FunctionType, type, ModuleType)
_CLASS_BOOKKEEPING = {"__dict__", "__weakref__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"}
"""The members that Python adds to a class, which say nothing of what it does."""


class _FunctionParts(NamedTuple):
    """All that decides what a function does."""

    code: CodeType
    defaults: tuple[Any, ...] | None
    keyword_defaults: dict[str, Any] | None
    closure: list[Any]
    used_globals: dict[str, Any]


def file_hash(path: Path) -> str:
    """Give the SHA-256 of a file's bytes, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def object_hash(value: Any) -> str:
    """Hash a live object: its code, and the values that the code refers to, as far as they can be read.

    The functions and classes of installed libraries count only by their names.
    """
    return _hash_all(_walk(value, {}, 0))


def public_hash(value: Any) -> str:
    """Hash a live object for evidence. Unlike `object_hash` it skips secrets, so the hash cannot confirm a guess."""
    return _hash_all(_walk(value, {}, 0, parts_of=_public_parts_of))


def object_size(value: Any) -> int:
    """Estimate how many bytes a copy of an object would take."""
    return sum(_BYTES_PER_OBJECT + len(_to_bytes(part)) for part in _walk(value, {}, 0, into_code=False))


def find_generators(value: Any) -> list[Any]:
    """List the random generators of NumPy, Python and PyTorch among an object's data."""
    torch_generator = getattr(sys.modules.get("torch"), "Generator", ())
    kinds = (np.random.Generator, np.random.RandomState, random.Random, torch_generator)
    return [part for part in _walk(value, {}, 0, into_code=False) if isinstance(part, kinds)]


def _hash_all(parts: Iterator[Any]) -> str:
    digest = hashlib.sha256()
    for data in map(_to_bytes, parts):
        # The length keeps two different splits of the same bytes from hashing alike.
        digest.update(len(data).to_bytes(8, "little") + data)
    return digest.hexdigest()


def _to_bytes(value: Any) -> bytes:
    """Give the name of a value's type, followed by its contents if it is an array or an atom."""
    type_name = type(value).__qualname__.encode()
    if _is_array(value):
        return type_name + f"{value.dtype}{value.shape}".encode() + bytes(value.tobytes())
    if isinstance(value, bytes):
        return type_name + value
    if isinstance(value, _ATOMS):
        return type_name + repr(value).encode()
    return type_name


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype != object


def _is_installed(value: Any) -> bool:
    """Whether a function or a class belongs to Python or to an installed library."""
    module = str(getattr(value, "__module__", "") or "")
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in sys.stdlib_module_names or is_library(Path(file))


def _parts_of(value: Any) -> list[Any]:
    """List what a value holds or refers to directly. Evidence stores the hashes, so the order must not change."""
    if isinstance(value, ModuleType):
        file = Path(getattr(value, "__file__", None) or "")
        digest = file_hash(file) if file.is_file() else None
        return [value.__name__, digest]
    if isinstance(value, FunctionType | type) and _is_installed(value):
        return [value.__module__, value.__qualname__]
    if isinstance(value, FunctionType):
        return list(_function_parts(value))
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, type):
        members = {name: member for name, member in vars(value).items() if name not in _CLASS_BOOKKEEPING}
        return [value.__bases__, members]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, Mapping):
        return [part for item in value.items() for part in item]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    if isinstance(value, list | tuple):
        return list(value)
    return _pickled_parts(value)


def _pickled_parts(value: Any) -> list[Any]:
    """List an object's type, and what pickling it would store."""
    try:
        reduced = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL - 1)
        arguments_and_state = reduced[1:3]
        list_and_dict_items = [list(items or ()) for items in reduced[3:5]]
    except Exception:  # It is a handle to something outside Python, which has no readable contents.
        return [type(value)]
    return [type(value), *arguments_and_state, *list_and_dict_items]


def _function_parts(function: FunctionType) -> _FunctionParts:
    namespace = function.__globals__
    return _FunctionParts(
        code=function.__code__,
        defaults=function.__defaults__,
        keyword_defaults=function.__kwdefaults__,
        closure=[_read_cell(cell) for cell in function.__closure__ or ()],
        used_globals={name: namespace[name] for name in _names_used(function.__code__) if name in namespace},
    )


def _read_cell(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The name has not been assigned yet.
        return None


def _names_used(code: CodeType) -> list[str]:
    """List the globals and attributes that some code names, with those of the functions defined inside it."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _names_used(constant)
    return names


def _public_parts_of(value: Any) -> list[Any]:
    """List a value's parts, with None for those that are named as secrets, and no credentials in its texts."""
    if isinstance(value, Mapping):
        parts = [part for key, item in value.items() for part in (key, _unless_secret(key, item))]
    elif isinstance(value, FunctionType) and not _is_installed(value):
        parts = list(_public_function_parts(value))
    else:
        parts = _parts_of(value)
    return [_without_credentials(part) for part in parts]


def _public_function_parts(function: FunctionType) -> _FunctionParts:
    """Blank the secrets among a function's defaults and closure, whose names only its code knows."""
    parts = _function_parts(function)
    code = parts.code
    defaults = parts.defaults
    if defaults:
        names = code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount]
        defaults = tuple(map(_unless_secret, names, defaults))
    closure = list(map(_unless_secret, code.co_freevars, parts.closure))
    return parts._replace(defaults=defaults, closure=closure)


def _unless_secret(name: object, value: Any) -> Any:
    if isinstance(name, str) and is_secret_name(name) and not callable(value):
        return None
    return value


def _without_credentials(value: Any) -> Any:
    if isinstance(value, str):
        return replace_credentials(value, lambda *_: "")
    return value


def _walk(
    value: Any,
    visited: dict[int, Any],
    depth: int,
    *,
    into_code: bool = True,
    parts_of: Callable[[Any], list[Any]] = _parts_of,
) -> Iterator[Any]:
    """Yield a value and all that it holds, depth first.

    Args:
        value: Any object.
        visited: The objects that have been entered already, by id.
        depth: How many references were followed to reach the value.
        into_code: Whether to follow functions, classes and modules to what they refer to.
        parts_of: What lists the direct parts of a value.
    """
    yield value
    is_leaf = isinstance(value, _ATOMS) or _is_array(value) or (not into_code and isinstance(value, _CODE))
    if is_leaf or id(value) in visited or depth >= _DEEPEST:
        return
    visited[id(value)] = value  # Holding it keeps its id from being reused.
    for part in parts_of(value):
        yield from _walk(part, visited, depth + 1, into_code=into_code, parts_of=parts_of)
