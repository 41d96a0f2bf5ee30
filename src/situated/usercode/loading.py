"""Loading the code that a study names, and wording what it raises."""

import importlib
import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from situated.core.errors import InputError, unknown
from situated.core.fingerprint import file_hash, public_hash
from situated.core.interrupts import heed_interrupts, watching_for_interrupts
from situated.core.notices import logging_kept
from situated.core.paths import is_library, user_path
from situated.core.text import spell
from situated.usercode.faults import describe, user_faults
from situated.usercode.imports import LocalImports, files_read
from situated.usercode.sources import source_hashes

_streams: dict[int, object] = {}
"""Those that users' code has put in place of the standard ones. Collecting one would close what it wraps."""


def check_call(target: Any, arguments: tuple[str, ...], kwargs: dict[str, Any]) -> None:
    try:
        inspect.signature(target).bind(*arguments, **kwargs)
    except ValueError:  # it has no signature to check
        pass
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{key}=..." for key in kwargs)])
        raise InputError(
            f"{spell(target)} cannot be called with ({call}): {error}. Change kwargs or its parameters."
        ) from None


def made(target: type, kwargs: dict[str, Any]) -> Any:
    try:
        return target(**kwargs)
    except user_faults() as error:
        raise InputError(f"{spell(target)} could not be made: {describe(error)}.") from error


class UserCode:
    """Resolves entries against a study's folder, for the length of a `with` block."""

    def __init__(self, folder: Path, moved: Mapping[str, Path] | None = None) -> None:
        """`moved` says where files are to be found that the study names by another machine's paths."""
        self.folder, self._moved = folder, moved or {}
        self.found: dict[str, Path] = {}
        """The files that the study names."""
        self.needed: set[Path] = set()
        """Those that its code imports, or reads on import."""
        self.roots: set[Path] = set()
        """The folders from which its own packages were imported."""
        self._files: dict[Path, ModuleType] = {}
        self._read_on_import: dict[str, set[str]] = {}

    def __enter__(self) -> Self:
        self._imports, self.directory, self._guards = LocalImports(), Path.cwd(), ExitStack()
        self._guards.enter_context(logging_kept())
        self._guards.enter_context(watching_for_interrupts())
        return self

    def __exit__(self, *_: object) -> None:
        with self._guards:
            self._imports.close()
            for module in self._files.values():
                sys.modules.pop(module.__name__, None)
            os.chdir(self.directory)

    def enter(self, entry: Any) -> None:
        """Let imports find the modules beside `entry`, in place of any others of the same names."""
        if isinstance(entry, str):
            source = entry.rpartition(":")[0]
            self._imports.enter(self.file(source).parent if source.endswith(".py") else self.folder)

    def enter_folder(self) -> None:
        """Let imports find the modules beside the study."""
        self._imports.enter(self.folder)

    def file(self, name: str) -> Path:
        """An existing file, named relative to the study."""
        for spelling in (name, name.replace("\\", "/")):
            if (path := self._moved.get(name) or user_path(spelling, self.folder)).is_file():
                return self.found.setdefault(name, path.resolve())
        raise InputError(f'there is no file "{name}" in {self.folder}. Paths are relative to the study file.')

    def load(self, entry: Any) -> Any:
        """The object for "file.py:name" or "package.module:name". Anything but text is the object already."""
        if not isinstance(entry, str):
            return entry
        source, _, names = entry.rpartition(":")
        self.enter(entry)
        found: Any = self._module(source)
        for name in names.split("."):
            if not hasattr(found, name):
                offered = [
                    key for key, value in getattr(found, "__dict__", {}).items() if callable(value) and key[0] != "_"
                ]
                raise InputError(f'entry = "{entry}": {unknown("name", name, offered)}')
            found = getattr(found, name)
        return found

    def _module(self, source: str) -> ModuleType:
        path = self.file(source) if source.endswith(".py") else None
        # Cached bytecode can outlive an edit made within the same second.
        writes_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            with files_read() as read:
                module = self._run_file(path) if path else importlib.import_module(source)
            self._read_on_import.setdefault(source, set()).update(read)
            heed_interrupts()
            return module
        except user_faults() as error:
            remedy = "Mend it and run again"
            if isinstance(error, FileNotFoundError):
                remedy = "Its own paths start from the working directory: build them from __file__"
            raise InputError(f'"{source}" does not import: {describe(error)}. {remedy}.') from error
        finally:
            _streams.update((id(stream), stream) for stream in (sys.stdout, sys.stderr))
            sys.dont_write_bytecode = writes_bytecode

    def _run_file(self, path: Path) -> ModuleType:
        if path not in self._files:
            module = ModuleType(f"situated_entry_{len(self._files)}_{path.stem}")
            module.__file__ = str(path)
            sys.modules[module.__name__] = module  # dataclasses and pickle look a class's module up there
            exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
            self._files[path] = module
        return self._files[path]

    def file_hashes(self, names: Sequence[str]) -> dict[str, str]:
        return {name: file_hash(self.file(name)) for name in names}

    def fingerprint(self, entry: Any, files: tuple[str, ...] = ()) -> dict[str, str]:
        """Hashes of an entry's source, its local imports, the data that it read on import, and the listed files."""
        hashes = self.file_hashes(files)
        if not isinstance(entry, str):
            return {"object": public_hash(entry), **hashes}
        self.enter(entry)
        source = entry.rpartition(":")[0]
        path = Path(getattr(self._module(source), "__file__", None) or "")
        for file in map(Path, sorted(self._read_on_import[source])):
            near = any(file.is_relative_to(root) for root in (self.folder, self.directory, path.absolute().parent))
            if near and file.suffix not in (".py", ".pyc") and file.is_file() and not is_library(file):
                hashes[Path(os.path.relpath(file, self.folder)).as_posix()] = file_hash(file)
                self.needed.add(file)
        if not path.is_file():
            return hashes
        is_file = source.endswith(".py")
        root = path.parent if is_file else path.parents[source.count(".") + (path.name == "__init__.py")]
        is_installed = not is_file and is_library(path)
        sources = source_hashes(path, root, source.partition(".")[0] if is_installed else None)
        if not is_installed:
            self.needed.update(root / name for name in sources)
            self.roots.update([] if is_file else [root])
        return sources | hashes
