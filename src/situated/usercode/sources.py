"""Hashes of a user's source file and of the files that it imports."""

import ast
from collections.abc import Iterator
from pathlib import Path

from situated.core.fingerprint import file_hash


def source_hashes(first: Path, root: Path, package: str | None = None) -> dict[str, str]:
    """Hashes of `first` and all that it imports from under `root` (or only from `package` there), by relative path."""
    hashes: dict[str, str] = {}
    waiting = [first]
    while waiting:
        path = waiting.pop()
        name = path.relative_to(root).as_posix()
        if name in hashes:
            continue
        hashes[name] = file_hash(path)
        for parts in _imports(path, root):
            if package in (None, parts[0]):
                stems = [root.joinpath(*parts[:depth]) for depth in range(1, len(parts) + 1)]
                files = [file for stem in stems for file in (stem.with_name(f"{stem.name}.py"), stem / "__init__.py")]
                waiting += [file for file in files if file.is_file()]
    return dict(sorted(hashes.items()))


def _imports(path: Path, root: Path) -> Iterator[list[str]]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = list(path.relative_to(root).parts[: -node.level]) if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ([*base, alias.name] for alias in node.names)
