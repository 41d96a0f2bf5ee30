"""Loading the code that a study names, and wording what it raises."""

import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from situated.core.errors import InputError, unknown
from situated.core.fingerprint import file_hash, object_hash, source_hashes
from situated.core.text import brief

USER_FAULTS = (Exception, SystemExit)
"""What user code may raise at the cost of its own episodes. Ctrl-C is not among them."""

_PACKAGE = Path(__file__).parents[1]


def describe(error: BaseException) -> str:
    """An exception in one line, with the innermost place outside this package and installed libraries."""
    frames = [
        (Path(frame.f_code.co_filename), line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(("<frozen", str(_PACKAGE)))
    ]
    own = [(file, line) for file, line in frames if not _is_library(file)] or frames
    place = f" ({own[-1][0].name}, line {own[-1][1]})" if own else ""
    message = brief(str(error).encode(errors="replace").decode(), 300)
    return f"{type(error).__name__}{': ' if message else ''}{message}{place}"


def _is_library(file: Path) -> bool:
    return "site-packages" in file.parts or file.is_relative_to(Path(traceback.__file__).parent)


class UserCode:
    """Resolves entries against a study's folder, for the length of a `with` block.

    Modules loaded from beside the study are forgotten afterwards. The next run therefore sees an edited file, and
    two studies that each have a `helper.py` never get each other's.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files: dict[Path, ModuleType] = {}
        self._roots: list[Path] = []

    def __enter__(self) -> Self:
        self._modules_before = set(sys.modules)
        return self

    def __exit__(self, *_: object) -> None:
        for name in set(sys.modules) - self._modules_before:
            if name.startswith("situated_entry_") or self._is_local(name):
                del sys.modules[name]
        for root in self._roots:
            if str(root) in sys.path:
                sys.path.remove(str(root))

    def _is_local(self, name: str) -> bool:
        top = name.partition(".")[0]
        attributes = getattr(sys.modules[name], "__dict__", {})
        file = Path(attributes.get("__file__") or "")
        if not attributes.get("__file__"):  # a folder without __init__.py
            return "__path__" in attributes and any((root / top).is_dir() for root in self._roots)
        beside = any(file == root / f"{top}.py" or file.is_relative_to(root / top) for root in self._roots)
        return beside and file.suffix == ".py" and not file.is_relative_to(_PACKAGE)

    def search(self, root: Path) -> None:
        """Let imports find the modules in `root`."""
        if root not in self._roots:
            self._roots.append(root)
            sys.path.insert(0, str(root))
            importlib.invalidate_caches()

    def file(self, name: str) -> Path:
        """An existing file, named relative to the study."""
        path = self.folder / Path(name).expanduser()
        if not path.is_file() and (self.folder / name.replace("\\", "/")).is_file():
            path = self.folder / name.replace("\\", "/")
        if not path.is_file():
            raise InputError(f'there is no file "{name}" in {self.folder}. Paths are relative to the study file.')
        return path.resolve()

    def load(self, entry: Any) -> Any:
        """The object for "file.py:name" or "package.module:name". Anything but text is the object already."""
        if not isinstance(entry, str):
            return entry
        source, _, names = entry.rpartition(":")
        found: Any = self._module(source)
        for name in names.split("."):
            if not hasattr(found, name):
                offered = [key for key, value in vars(found).items() if callable(value) and not key.startswith("_")]
                raise InputError(f'entry = "{entry}": {unknown("name", name, offered)}')
            found = getattr(found, name)
        return found

    def _module(self, source: str) -> ModuleType:
        path = self.file(source) if source.endswith(".py") else None
        self.search(path.parent if path else self.folder)
        # Cached bytecode can outlive an edit made within the same second.
        writes_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            return self._run_file(path) if path else importlib.import_module(source)
        except USER_FAULTS as error:
            raise InputError(f'"{source}" does not import: {describe(error)}. Mend it and run again.') from error
        finally:
            sys.dont_write_bytecode = writes_bytecode

    def _run_file(self, path: Path) -> ModuleType:
        if path not in self._files:
            module = ModuleType(f"situated_entry_{len(self._files)}_{path.stem}")
            module.__file__ = str(path)
            sys.modules[module.__name__] = module  # dataclasses and pickle look a class's module up there
            exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
            self._files[path] = module
        return self._files[path]

    def fingerprint(self, entry: Any, files: tuple[str, ...] = ()) -> dict[str, str]:
        """Hashes of an entry's source, of the local modules that it imports, and of the listed files."""
        hashes = {name: file_hash(self.file(name)) for name in files}
        if not isinstance(entry, str):
            return {"object": object_hash(entry), **hashes}
        source = entry.rpartition(":")[0]
        if source.endswith(".py"):
            path = self.file(source)
            return source_hashes(path, path.parent) | hashes
        path = Path(getattr(self._module(source), "__file__", None) or "")
        if not path.is_file():
            return hashes
        root = path.parents[source.count(".") + (path.name == "__init__.py")]
        return source_hashes(path, root, source.partition(".")[0] if _is_library(path) else None) | hashes
