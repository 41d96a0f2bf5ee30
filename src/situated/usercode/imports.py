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
"""The folder of this package, whose files are never the user's."""


def users_source(module: object) -> Path | None:
    """Give the file, or the folder without `__init__.py`, that a module came from. None unless it is the user's own."""
    attributes = getattr(module, "__dict__", {})
    place = attributes.get("__file__")
    if not place:
        place = next(iter(attributes.get("__path__", ())), None)
    if not isinstance(place, str):
        return None
    path = Path(place)
    is_source = place.endswith(".py") or path.is_dir()
    if not is_source or is_library(path) or path.is_relative_to(PACKAGE):
        return None
    return path


class LocalImports:
    """Gives each folder its own modules, loaded anew, until `close`.

    Two controllers in `v1/` and `v2/` may each have a `params.py`, and a notebook may hold an older one.
    """

    def __init__(self) -> None:
        self._modules_before = dict(sys.modules)
        self._path_entries: list[str] = []
        self._names_by_root: dict[Path, set[str]] = {}
        """The top-level modules and packages in each folder that has been entered."""
        self._shelved: dict[Path, dict[str, ModuleType]] = {}
        """By folder, its modules that are hidden by another folder's, until it is entered again."""
        self._displaced: set[str] = set()
        """The names of the modules that were loaded already and are hidden until `close`."""
        self._current_root: Path | None = None

    def enter(self, root: Path) -> None:
        """Make the modules in `root` the ones that imports find."""
        if root == self._current_root:
            return
        self._current_root = root
        if root not in self._names_by_root:
            self._names_by_root[root] = _module_names(root)
            importlib.invalidate_caches()
        sys.path.insert(0, str(root))
        self._path_entries.append(str(root))
        clashing = [name for name in sys.modules if name.partition(".")[0] in self._names_by_root[root]]
        for name in clashing:
            self._make_way(name, root)
        sys.modules.update(self._shelved.pop(root, {}))

    def _make_way(self, name: str, root: Path) -> None:
        """Take a loaded module out of `sys.modules`, if it is the user's and was not loaded anew from `root`."""
        module = sys.modules[name]
        if self._modules_before.get(name) is module:
            if users_source(module):
                self._displaced.add(name)
                del sys.modules[name]
            return
        home = self._root_of(name)
        if home is not None and home != root:
            self._shelved.setdefault(home, {})[name] = sys.modules.pop(name)

    def _root_of(self, name: str) -> Path | None:
        """Find the entered folder that a loaded module came from, if any."""
        top = name.partition(".")[0]
        roots = [root for root, names in self._names_by_root.items() if top in names]
        if not roots:
            return None
        source = users_source(sys.modules[name])
        if source is None:
            return None
        for root in roots:
            if source == root / f"{top}.py" or source.is_relative_to(root / top):
                return root
        return None

    def close(self) -> None:
        """Forget the folders' modules, and put back those that they displaced."""
        loaded_here = [name for name in sys.modules if name not in self._modules_before and self._root_of(name)]
        for name in loaded_here:
            del sys.modules[name]
        sys.modules.update({name: self._modules_before[name] for name in self._displaced})
        for entry in self._path_entries:
            if entry in sys.path:
                sys.path.remove(entry)


def _module_names(root: Path) -> set[str]:
    """Name the Python files in a folder, and the folders in it that hold any."""
    try:
        names = {path.stem for path in root.iterdir() if path.suffix == ".py" or any(path.glob("*.py"))}
    except OSError:
        return set()
    return names - {"__main__"}


_watchers: list[set[str]] = []
"""The files that each open `recording_files_read` block has seen, innermost last."""


@cache
def _install_audit_hook() -> None:
    """Start listening for opened files. It is done once, since an audit hook cannot be removed."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _watchers and event == "open":
            file, _, flags = arguments
            if isinstance(file, str | os.PathLike) and not flags & (os.O_WRONLY | os.O_RDWR):
                _watchers[-1].add(os.path.normpath(Path(os.fsdecode(file)).absolute()))

    sys.addaudithook(hook)


@contextmanager
def recording_files_read() -> Iterator[set[str]]:
    """Collect the files that Python code opens for reading inside the block."""
    _install_audit_hook()
    _watchers.append(set())
    try:
        yield _watchers[-1]
    finally:
        _watchers.pop()
