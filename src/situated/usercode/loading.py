"""Loading the code that a study names, and reporting what it raises.

An entry is how a study names code: "file.py:name", "package.module:name" or, from Python, the object itself.
"""

import importlib
import inspect
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from situated.core.errors import InputError, unknown_name_error
from situated.core.fingerprint import file_hash, public_hash
from situated.core.interrupts import raise_if_interrupted, watching_for_interrupts
from situated.core.notices import logging_kept
from situated.core.paths import is_library, resolve_user_path
from situated.core.text import format_value
from situated.usercode.faults import describe_error, user_faults
from situated.usercode.imports import LocalImports, recording_files_read
from situated.usercode.sources import source_hashes

_streams: dict[int, object] = {}
"""The streams that users' code has put in place of the standard ones. Collecting one would close what it wraps."""


def check_call(target: Any, arguments: tuple[str, ...], kwargs: dict[str, Any]) -> None:
    """Refuse a function or class that cannot take `kwargs` after positional arguments, which `arguments` names."""
    try:
        inspect.signature(target).bind(*arguments, **kwargs)
    except ValueError:  # It has no signature to check.
        pass
    except TypeError as error:
        call = ", ".join([*arguments, *(f"{key}=..." for key in kwargs)])
        raise InputError(
            f"{format_value(target)} cannot be called with ({call}): {error}. Change kwargs or its parameters."
        ) from None


def instantiate(target: type, kwargs: dict[str, Any]) -> Any:
    """Make an instance of the user's class, and turn whatever that raises into an `InputError`."""
    try:
        return target(**kwargs)
    except user_faults() as error:
        raise InputError(f"{format_value(target)} could not be made: {describe_error(error)}.") from error


class UserCode:
    """Resolves entries against a study's folder, for the length of a `with` block."""

    def __init__(self, folder: Path, moved: Mapping[str, Path] | None = None) -> None:
        """Resolve against `folder`. `moved` says where to find files that a study names by another machine's paths."""
        self.folder = folder
        self._moved = moved or {}
        self.named_files: dict[str, Path] = {}
        """The files that the study names, by the names that it gives them."""
        self.needed_files: set[Path] = set()
        """The files that its code imports, or reads on import."""
        self.roots: set[Path] = set()
        """The folders from which its own packages were imported."""
        self._file_modules: dict[Path, ModuleType] = {}
        self._read_on_import: dict[str, set[str]] = {}
        """The files that were opened while each source was imported."""

    def __enter__(self) -> Self:
        self._imports = LocalImports()
        self.working_directory = Path.cwd()
        """The working directory, which is restored afterwards, since users' code may change it."""
        self._guards = ExitStack()
        self._guards.enter_context(logging_kept())
        self._guards.enter_context(watching_for_interrupts())
        return self

    def __exit__(self, *_: object) -> None:
        with self._guards:
            self._imports.close()
            for module in self._file_modules.values():
                sys.modules.pop(module.__name__, None)
            os.chdir(self.working_directory)

    def enter(self, entry: Any) -> None:
        """Let imports find the modules beside `entry`, in place of any others of the same names."""
        if not isinstance(entry, str):
            return
        source = entry.rpartition(":")[0]
        root = self.folder
        if source.endswith(".py"):
            root = self.file(source).parent
        self._imports.enter(root)

    def enter_folder(self) -> None:
        """Let imports find the modules beside the study."""
        self._imports.enter(self.folder)

    def file(self, name: str) -> Path:
        """Find a file that is named relative to the study, perhaps with the backslashes of Windows."""
        for spelling in (name, name.replace("\\", "/")):
            path = self._moved[name] if name in self._moved else resolve_user_path(spelling, self.folder)
            if path.is_file():
                return self.named_files.setdefault(name, path.resolve())
        raise InputError(f'there is no file "{name}" in {self.folder}. Paths are relative to the study file.')

    def load(self, entry: Any) -> Any:
        """Give the object for "file.py:name" or "package.module:name". Anything but text is the object already."""
        if not isinstance(entry, str):
            return entry
        source, _, dotted_name = entry.rpartition(":")
        self.enter(entry)
        target: Any = self._import(source)
        for name in dotted_name.split("."):
            if not hasattr(target, name):
                raise InputError(f'entry = "{entry}": {unknown_name_error("name", name, _public_callables(target))}')
            target = getattr(target, name)
        return target

    def _import(self, source: str) -> ModuleType:
        """Import "file.py" or "package.module", and note the files that it reads meanwhile."""
        path = self.file(source) if source.endswith(".py") else None
        # Cached bytecode can outlive an edit made within the same second.
        bytecode_setting = sys.dont_write_bytecode
        sys.dont_write_bytecode = True
        try:
            with recording_files_read() as files:
                module = self._run_file(path) if path else importlib.import_module(source)
            self._read_on_import.setdefault(source, set()).update(files)
            raise_if_interrupted()
            return module
        except user_faults() as error:
            remedy = "Mend it and run again"
            if isinstance(error, FileNotFoundError):
                remedy = "Its own paths start from the working directory: build them from __file__"
            raise InputError(f'"{source}" does not import: {describe_error(error)}. {remedy}.') from error
        finally:
            _streams.update((id(stream), stream) for stream in (sys.stdout, sys.stderr))
            sys.dont_write_bytecode = bytecode_setting

    def _run_file(self, path: Path) -> ModuleType:
        """Run a file as a module, the first time that it is asked for."""
        if path not in self._file_modules:
            module = ModuleType(f"situated_entry_{len(self._file_modules)}_{path.stem}")
            module.__file__ = str(path)
            sys.modules[module.__name__] = module  # dataclasses and pickle look a class's module up there.
            exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
            self._file_modules[path] = module
        return self._file_modules[path]

    def file_hashes(self, names: Sequence[str]) -> dict[str, str]:
        """Hash files that the study names, by those names."""
        return {name: file_hash(self.file(name)) for name in names}

    def fingerprint(self, entry: Any, files: tuple[str, ...] = ()) -> dict[str, str]:
        """Hash an entry's source, its local imports, the data that it read on import, and the listed files."""
        hashes = self.file_hashes(files)
        if not isinstance(entry, str):
            return {"object": public_hash(entry), **hashes}
        self.enter(entry)
        source = entry.rpartition(":")[0]
        module_file = getattr(self._import(source), "__file__", None)
        path = Path(module_file) if module_file else Path()
        hashes |= self._hash_data(source, path)
        if not path.is_file():
            return hashes
        return self._hash_sources(source, path) | hashes

    def _hash_data(self, source: str, path: Path) -> dict[str, str]:
        """Hash the data near the study that a source, whose file is `path`, read on import. It is noted as needed."""
        roots = (self.folder, self.working_directory, path.absolute().parent)
        hashes = {}
        for file in map(Path, sorted(self._read_on_import[source])):
            is_near = any(file.is_relative_to(root) for root in roots)
            if is_near and file.suffix not in (".py", ".pyc") and file.is_file() and not is_library(file):
                name = Path(os.path.relpath(file, self.folder)).as_posix()
                hashes[name] = file_hash(file)
                self.needed_files.add(file)
        return hashes

    def _hash_sources(self, source: str, path: Path) -> dict[str, str]:
        """Hash a source's file and its local imports. Unless they are installed, they are noted as needed."""
        if source.endswith(".py"):
            root = path.parent
        else:
            root = _import_root(source, path)
            if is_library(path):
                return source_hashes(path, root, package=source.partition(".")[0])
            self.roots.add(root)
        hashes = source_hashes(path, root)
        self.needed_files.update(root / name for name in hashes)
        return hashes


def _import_root(module_name: str, path: Path) -> Path:
    """Give the folder that holds the top package of a module, whose file is `path`."""
    depth = module_name.count(".")
    if path.name == "__init__.py":
        depth += 1
    return path.parents[depth]


def _public_callables(owner: Any) -> list[str]:
    """Name what an entry might have meant in a module, a class or an object."""
    attributes = getattr(owner, "__dict__", {})
    return [name for name, value in attributes.items() if callable(value) and not name.startswith("_")]
