"""Importing the modules that lie beside a study, as a fresh interpreter started there would."""

import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from situated.core.paths import is_library

PACKAGE = Path(__file__).parents[1]


def users_source(module: object) -> Path | None:
    """The file, or the folder without `__init__.py`, that a module of the user's own came from."""
    attributes = getattr(module, "__dict__", {})
    place = attributes.get("__file__") or next(iter(attributes.get("__path__", ())), None)
    if not isinstance(place, str) or not (place.endswith(".py") or Path(place).is_dir()):
        return None
    return None if is_library(Path(place)) or Path(place).is_relative_to(PACKAGE) else Path(place)


class LocalImports:
    """Gives each folder its own modules, loaded anew, until `close`.

    Two controllers in `v1/` and `v2/` may each have a `params.py`, and a notebook may hold an older one.
    """

    def __init__(self) -> None:
        self._before = dict(sys.modules)
        self._path_entries: list[str] = []
        self._names: dict[Path, set[str]] = {}
        self._shelved: dict[Path, dict[str, ModuleType]] = {}
        self._displaced: set[str] = set()
        self._current: Path | None = None

    def enter(self, root: Path) -> None:
        """From now on, the modules in `root` are the ones that imports find."""
        if root == self._current:
            return
        self._current = root
        if root not in self._names:
            self._names[root] = _module_names(root)
            importlib.invalidate_caches()
        sys.path.insert(0, str(root))
        self._path_entries.append(str(root))
        for name in [name for name in sys.modules if name.partition(".")[0] in self._names[root]]:
            module = sys.modules[name]
            if self._before.get(name) is module:
                if users_source(module):
                    self._displaced.add(name)
                    del sys.modules[name]
            elif (owner := self._owner(name)) not in (None, root):
                self._shelved.setdefault(owner, {})[name] = sys.modules.pop(name)
        sys.modules.update(self._shelved.pop(root, {}))

    def _owner(self, name: str) -> Any:
        top = name.partition(".")[0]
        roots = [root for root, names in self._names.items() if top in names]
        source = users_source(sys.modules[name]) if roots else None
        homes = (
            root for root in roots if source and (source == root / f"{top}.py" or source.is_relative_to(root / top))
        )
        return next(homes, None)

    def close(self) -> None:
        for name in [name for name in sys.modules if name not in self._before and self._owner(name)]:
            del sys.modules[name]
        sys.modules.update({name: self._before[name] for name in self._displaced})
        for entry in self._path_entries:
            if entry in sys.path:
                sys.path.remove(entry)


def _module_names(root: Path) -> set[str]:
    try:
        return {path.stem for path in root.iterdir() if path.suffix == ".py" or any(path.glob("*.py"))} - {"__main__"}
    except OSError:
        return set()


_watchers: list[set[str]] = []


@cache
def _listen() -> None:
    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event == "open":
            file, _, flags = arguments
            if isinstance(file, str | os.PathLike) and not flags & (os.O_WRONLY | os.O_RDWR):
                _watchers[-1].add(os.path.normpath(Path(os.fsdecode(file)).absolute()))

    sys.addaudithook(hook)


@contextmanager
def files_read() -> Iterator[set[str]]:
    """Collects the files that Python code opens for reading inside the block."""
    _listen()
    _watchers.append(set())
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()
