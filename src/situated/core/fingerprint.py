"""Fingerprints: hashes that tell whether the code and data behind a name have changed."""

import hashlib
import pickle
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from situated.core.credentials import is_secret_name, replace_credentials
from situated.core.paths import is_library

_DEEPEST = 24
_ATOMS = (str, bytes, int, float, complex, type(None))
_CODE = (FunctionType, type, ModuleType)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def object_hash(value: Any) -> str:
    """A hash of a live object: its code, and the values that the code refers to, as far as they can be read."""
    return _hash_of(_walk(value, {}, 0))


def public_hash(value: Any) -> str:
    """As `object_hash`, for evidence. It passes over secrets, so that no guess can be checked against it."""
    return _hash_of(_walk(value, {}, 0, parts_of=_public_parts))


def _hash_of(parts: Iterator[Any]) -> str:
    digest = hashlib.sha256()
    for piece in map(_piece, parts):
        digest.update(len(piece).to_bytes(8, "little") + piece)
    return digest.hexdigest()


def object_size(value: Any) -> int:
    """Roughly how many bytes a copy would take."""
    return sum(64 + len(_piece(piece)) for piece in _walk(value, {}, 0, into_code=False))


def generators_in(value: Any) -> list[Any]:
    """The random generators among an object's data."""
    kinds = (
        np.random.Generator,
        np.random.RandomState,
        random.Random,
        getattr(sys.modules.get("torch"), "Generator", ()),
    )
    return [piece for piece in _walk(value, {}, 0, into_code=False) if isinstance(piece, kinds)]


def _is_installed(value: Any) -> bool:
    module = str(getattr(value, "__module__", "") or "")
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return module.partition(".")[0] in sys.stdlib_module_names or is_library(Path(file))


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype != object


def _piece(value: Any) -> bytes:
    kind = type(value).__qualname__.encode()
    if _is_array(value):
        return kind + f"{value.dtype}{value.shape}".encode() + bytes(value.tobytes())
    return kind + (value if isinstance(value, bytes) else repr(value).encode() if isinstance(value, _ATOMS) else b"")


def _parts(value: Any) -> list[Any]:
    if isinstance(value, ModuleType):
        file = Path(getattr(value, "__file__", None) or "")
        return [value.__name__, file_hash(file) if file.is_file() else None]
    if isinstance(value, FunctionType | type) and _is_installed(value):
        return [value.__module__, value.__qualname__]
    if isinstance(value, FunctionType):
        used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
        cells = [_contents(cell) for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, cells, used]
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
    try:
        reduced = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL - 1)
        return [type(value), *reduced[1:3], *(list(items or ()) for items in reduced[3:5])]
    except Exception:  # a handle to something outside Python, which has no readable contents
        return [type(value)]


def _public_parts(value: Any) -> list[Any]:
    parts = _parts(value)
    if isinstance(value, Mapping):
        parts = [part for key, item in value.items() for part in (key, _unless_secret(key, item))]
    elif isinstance(value, FunctionType) and not _is_installed(value):
        code, defaults, keyword_defaults, cells, used = parts
        if defaults:
            names = code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount]
            defaults = tuple(map(_unless_secret, names, defaults))
        parts = [code, defaults, keyword_defaults, list(map(_unless_secret, code.co_freevars, cells)), used]
    return [replace_credentials(part, lambda *_: "") if isinstance(part, str) else part for part in parts]


def _unless_secret(name: object, value: Any) -> Any:
    return None if isinstance(name, str) and is_secret_name(name) and not callable(value) else value


def _walk(
    value: Any,
    seen: dict[int, Any],
    depth: int,
    *,
    into_code: bool = True,
    parts_of: Callable[[Any], list[Any]] = _parts,
) -> Iterator[Any]:
    """`value` and all that it holds. `into_code` also follows functions and classes to what they refer to."""
    yield value
    is_leaf = isinstance(value, _ATOMS) or _is_array(value) or (not into_code and isinstance(value, _CODE))
    if not is_leaf and id(value) not in seen and depth < _DEEPEST:
        seen[id(value)] = value  # holding it keeps its id from being reused
        for part in parts_of(value):
            yield from _walk(part, seen, depth + 1, into_code=into_code, parts_of=parts_of)


_CLASS_BOOKKEEPING = {"__dict__", "__weakref__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"}


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # the name has not been assigned yet
        return None


def _names(code: CodeType) -> list[str]:
    inner = [name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)]
    return [*code.co_names, *inner]
