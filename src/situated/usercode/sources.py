"""Hashes of a user's source file and of the files that it imports."""

import ast
from collections.abc import Iterator
from pathlib import Path

from situated.core.fingerprint import file_hash


def source_hashes(first: Path, root: Path, package: str | None = None) -> dict[str, str]:
    """Hash `first` and all that it imports from under `root` (or only from `package` there), by relative path."""
    hashes: dict[str, str] = {}
    waiting = [first]
    while waiting:
        path = waiting.pop()
        name = path.relative_to(root).as_posix()
        if name in hashes:
            continue
        hashes[name] = file_hash(path)
        for dotted_name in _imported_names(path, root):
            if package is None or dotted_name[0] == package:
                waiting += _files_behind(dotted_name, root)
    return dict(sorted(hashes.items()))


def _files_behind(dotted_name: list[str], root: Path) -> list[Path]:
    """List the files under `root` that importing a name would run, those of its parent packages included."""
    candidates = []
    stem = root
    for part in dotted_name:
        stem = stem / part
        candidates += [stem.with_name(f"{stem.name}.py"), stem / "__init__.py"]
    return [file for file in candidates if file.is_file()]


def _imported_names(path: Path, root: Path) -> Iterator[list[str]]:
    """Yield the parts of each name that a file imports anywhere, with relative ones made absolute from `root`."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # A file that does not parse can import nothing.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield alias.name.split(".")
        elif isinstance(node, ast.ImportFrom):
            module: list[str] = []
            if node.level:
                module += path.relative_to(root).parts[: -node.level]
            if node.module:
                module += node.module.split(".")
            for alias in node.names:
                yield [*module, alias.name]
