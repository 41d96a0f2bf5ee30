"""Reading a study file, as people really save it, into plain tables."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeGuard

import webencodings

from situated.core.errors import InputError, listing, located
from situated.core.limits import MOST_STUDY_BYTES
from situated.core.paths import user_path
from situated.core.privacy import Privacy, hidden_in
from situated.core.text import brief
from situated.study.changes import flatten

BUNDLED = Path(__file__).parent / "bundled"


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def find(source: str | Path) -> Path:
    """The file for a path or a bundled study's name. A file of that name wins."""
    path = user_path(source)
    if path.is_file():
        return path
    if str(source) in bundled_names():
        return BUNDLED / f"{source}.toml"
    what = "is a folder" if path.is_dir() else "does not exist"
    raise InputError(f"{source} {what}. Name a study file, or a bundled study: {listing(bundled_names())}.")


def read(path: Path) -> dict[str, Any]:
    text = _text(path)
    try:
        keys = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(_syntax_message(text, str(error))) from None
    except (RecursionError, ValueError):
        raise InputError("it nests too deeply, or holds a number too long, to be a study.") from None
    for section in ("sweep", "grid"):
        if isinstance(keys.get(section), dict):
            with located(f"[{section}]"):
                keys[section] = _in_file_order(text, section, keys[section])
    return keys


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_STUDY_BYTES:
            raise InputError(f"it is larger than {MOST_STUDY_BYTES >> 20} MB, the limit for a study file.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read: {error.strerror}.") from None
    try:
        text: str = webencodings.decode(data, "utf-8", "strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line} is not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise InputError("it is not UTF-8 text. Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _syntax_message(text: str, problem: str) -> str:
    lines = text.split("\n")
    number = re.search(r"at line (\d+)", problem)
    line = lines[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    if re.search("[\u201c\u201d\u2018\u2019\u00a0\u2212]", line):
        remedy = "Retype its curly quotes, long dashes or non-breaking spaces as plain ones"
    elif re.search(r"=\s*(True|False|TRUE|FALSE)\b", line):
        remedy = "Write true and false in lower case"
    elif "\\" in line:
        remedy = "Write paths with forward slashes"
    elif re.search(r"=\s*-?(\d+,\d|\.\d)", line):
        remedy = "Write numbers like 0.5, with a point and a digit before it"
    else:
        remedy = "Check its quotes and brackets, and that no key or table is given twice"
    return f"it is not valid TOML: {problem}, in `{brief(line, 60)}`. {remedy}."


def _in_file_order(text: str, section: str, table: dict[str, Any]) -> dict[str, Any]:
    """`table` with one dotted key per path. Nested tables would gather `sensor.*` paths that the file keeps apart."""
    values = dict(_leaves(table, ()))
    order = list(values)
    if len(order) > 2:
        import tomlkit

        order = [path[1:] for path in _written_paths(tomlkit.parse(text), ()) if path[0] == section]
        order = [path for path in order if path in values] + list(values)
    paths = {".".join(path): values[path] for path in order}
    if len(paths) < len(values):
        raise InputError("one path is given twice, once in quotes. Keep one.")
    return paths


def _leaves(table: dict[str, Any], prefix: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*prefix, key))
        else:
            yield (*prefix, key), value


def _written_paths(container: Any, prefix: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    for key, item in container.body:
        if key is not None:
            if hasattr(getattr(item, "value", None), "body"):
                yield from _written_paths(item.value, (*prefix, key.key))
            else:
                yield (*prefix, key.key)


def assignment(text: str) -> tuple[str, Any]:
    """The path and value of `--set PATH=VALUE`. A bare word is text, since shells strip quotes."""
    path, equals, value = (part.strip() for part in text.partition("="))
    if not (equals and path and value):
        raise InputError(f"--set {text}: write it as PATH=VALUE, such as --set sensor.delay.steps=2.")
    try:
        parsed = tomllib.loads(f"value = {value}")
        if len(parsed) == 1:
            return path, parsed["value"]
    except (ValueError, RecursionError):
        if not re.match(r"""[\[{"']|-?\.\d|-?\d+,""", value):
            return path, value
    raise InputError(
        f'--set {text}: {value} is not a TOML value. Write one like 3, 0.5, "text", [1, 2] or {{ a = 1 }}.'
    )


def read_stack(path: Path) -> dict[str, Any]:
    """The `[stack]` of a file, such as a scan's budget.toml."""
    if not path.is_file():
        raise InputError(f"there is no file {path.name} in {path.parent}. Name a file with a [stack], or give a table.")
    with located(path.name):
        if not isinstance(stack := read(path).get("stack"), dict):
            raise InputError("it has no [stack]. Put its stages under that heading.")
    return stack


def _is_stack_file(stack: Any) -> TypeGuard[str]:
    return isinstance(stack, str) and stack.endswith(".toml")


def stack_files(table: dict[str, Any], folder: Path) -> list[Path]:
    """The files that a study gives as its stack or as arms."""
    arms = table["arms"].values() if isinstance(table.get("arms"), dict) else ()
    return [folder / name for name in (table.get("stack"), *arms) if _is_stack_file(name)]


def monitor_file(name: Any, folder: Path) -> Path | None:
    """It is looked for beside the study, and then in the working directory."""
    return next((path for base in (folder, Path.cwd()) if (path := user_path(name, base)).is_file()), None)


def with_stack_files(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A study's keys, with the stack and any arm that is given as a file's name read from there."""

    def whole(stack: Any) -> Any:
        return Privacy(folder).restored(read_stack(folder / stack)) if _is_stack_file(stack) else stack

    def whole_arm(arm: Any) -> Any:
        """Where its file has only the stand-in for a private value, an arm keeps the stack's own."""
        changes = whole(arm)
        if changes is arm or not hidden_in(changes) or not isinstance(table.get("stack"), dict):
            return changes
        inherited = dict(flatten(table["stack"]))
        return {path: value for path, value in flatten(changes) if not (hidden_in(value) and path in inherited)}

    if "stack" in table:
        table = table | {"stack": whole(table["stack"])}
    if isinstance(table.get("arms"), dict):
        table = table | {"arms": {name: whole_arm(arm) for name, arm in table["arms"].items()}}
    return table
