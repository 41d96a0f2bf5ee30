"""Reading a study file, as people really save it, into plain tables."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeGuard

import webencodings

from situated.core.component import Table
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.limits import MOST_STUDY_BYTES
from situated.core.paths import resolve_user_path
from situated.core.privacy import Privacy, find_stand_ins
from situated.core.text import truncate
from situated.study.changes import flatten_changes

BUNDLED = Path(__file__).parent / "bundled"
"""The folder of the studies that come with the package."""

_KeyPath = tuple[str, ...]


def bundled_names() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("*.toml"))


def find_study(source: str | Path) -> Path:
    """Find the file for a path or a bundled study's name. A file of that name wins."""
    path = resolve_user_path(source)
    if path.is_file():
        return path
    if str(source) in bundled_names():
        return BUNDLED / f"{source}.toml"
    what = "is a folder" if path.is_dir() else "does not exist"
    raise InputError(f"{source} {what}. Name a study file, or a bundled study: {format_list(bundled_names())}.")


def read_toml(path: Path) -> Table:
    """Read a TOML file. A sweep or a grid comes with one dotted key for each path, in the file's order.

    Raises:
        InputError: If it is too large, or is not TOML. The message calls the file "it", for the caller to name.
    """
    text = _read_text(path)
    try:
        keys = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(_describe_syntax_error(text, str(error))) from None
    except (RecursionError, ValueError):
        raise InputError("it nests too deeply, or holds a number too long, to be a study.") from None
    for section in ("sweep", "grid"):
        if isinstance(keys.get(section), dict):
            with prefix_errors(f"[{section}]"):
                keys[section] = _flatten_in_file_order(text, section, keys[section])
    return keys


def _read_text(path: Path) -> str:
    """Read UTF-8, or the encoding that a byte order mark names, with any line endings."""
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


def _describe_syntax_error(text: str, problem: str) -> str:
    """Word tomllib's `problem`, with the line at fault and the likeliest remedy."""
    # tomllib gives the line's number only in its message, and gives none for the end of the file.
    if match := re.search(r"at line (\d+)", problem):
        line = text.split("\n")[int(match[1]) - 1]
    else:
        line = text.rstrip().rpartition("\n")[2]
    return f"it is not valid TOML: {problem}, in `{truncate(line, 60)}`. {_guess_remedy(line)}."


def _guess_remedy(line: str) -> str:
    """Guess the remedy for a line that is not TOML, from the commonest slips."""
    if re.search("[\u201c\u201d\u2018\u2019\u00a0\u2212]", line):
        return "Retype its curly quotes, long dashes or non-breaking spaces as plain ones"
    if re.search(r"=\s*(True|False|TRUE|FALSE)\b", line):
        return "Write true and false in lower case"
    if "\\" in line:
        return "Write paths with forward slashes"
    # A decimal comma, or a point with no digit before it.
    if re.search(r"=\s*-?(\d+,\d|\.\d)", line):
        return "Write numbers like 0.5, with a point and a digit before it"
    return "Check its quotes and brackets, and that no key or table is given twice"


def _flatten_in_file_order(text: str, section: str, table: Table) -> Table:
    """Give a section one dotted key for each path. Nested tables gather `sensor.*` paths that the file keeps apart."""
    values = dict(_leaves_of(table, ()))
    order = list(values)
    if len(order) > 2:  # Gathering cannot reorder fewer paths.
        import tomlkit

        written = [path[1:] for path in _written_paths(tomlkit.parse(text), ()) if path[0] == section]
        # Any path that was not found in the text follows. A repeated one keeps its first place.
        order = [path for path in written if path in values] + order
    flattened = {".".join(path): values[path] for path in order}
    if len(flattened) < len(values):
        raise InputError("one path is given twice, once in quotes. Keep one.")
    return flattened


def _leaves_of(table: Table, prefix: _KeyPath) -> Iterator[tuple[_KeyPath, Any]]:
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from _leaves_of(value, (*prefix, key))
        else:
            yield (*prefix, key), value


def _written_paths(container: Any, prefix: _KeyPath) -> Iterator[_KeyPath]:
    """Yield the path of each value in a tomlkit document or table, in the order in which they are written."""
    for key, item in container.body:
        if key is None:  # It is a comment or blank space.
            continue
        is_table = hasattr(getattr(item, "value", None), "body")
        if is_table:
            yield from _written_paths(item.value, (*prefix, key.key))
        else:
            yield (*prefix, key.key)


def parse_assignment(text: str) -> tuple[str, Any]:
    """Parse `--set PATH=VALUE` into its path and value. A bare word is text, since shells strip quotes."""
    path, equals, value = (part.strip() for part in text.partition("="))
    if not (equals and path and value):
        raise InputError(f"--set {text}: write it as PATH=VALUE, such as --set sensor.delay.steps=2.")
    try:
        parsed = tomllib.loads(f"value = {value}")
    except (ValueError, RecursionError):
        # It begins as a list, a table or a string does, or as a number such as .5 or 0,5.
        was_meant_as_toml = re.match(r"""[\[{"']|-?\.\d|-?\d+,""", value)
        if not was_meant_as_toml:
            return path, value
    else:
        if len(parsed) == 1:
            return path, parsed["value"]
    raise InputError(
        f'--set {text}: {value} is not a TOML value. Write one like 3, 0.5, "text", [1, 2] or {{ a = 1 }}.'
    )


def read_stack(path: Path) -> Table:
    """Read the `[stack]` of a file, such as a scan's budget.toml."""
    if not path.is_file():
        raise InputError(f"there is no file {path.name} in {path.parent}. Name a file with a [stack], or give a table.")
    with prefix_errors(path.name):
        stack = read_toml(path).get("stack")
        if not isinstance(stack, dict):
            raise InputError("it has no [stack]. Put its stages under that heading.")
    return stack


def is_stack_file(stack: Any) -> TypeGuard[str]:
    return isinstance(stack, str) and stack.endswith(".toml")


def stack_files(table: Table, folder: Path) -> list[Path]:
    """List the files that a study gives as its stack or as arms."""
    stacks = [table.get("stack")]
    if isinstance(table.get("arms"), dict):
        stacks += table["arms"].values()
    return [folder / stack for stack in stacks if is_stack_file(stack)]


def find_nearby_file(name: Any, folder: Path) -> Path | None:
    """Look for a file in the study's folder, and then in the working directory. None if it is in neither."""
    for base in (folder, Path.cwd()):
        path = resolve_user_path(name, base)
        if path.is_file():
            return path
    return None


def with_stack_files(table: Table, folder: Path) -> Table:
    """Give a study's keys with a table in place of the stack, and of each arm, that is given as a file's name."""
    if is_stack_file(table.get("stack")):
        table = table | {"stack": _load_stack(table["stack"], folder)}
    if isinstance(table.get("arms"), dict):
        arms = {name: load_arm(arm, table.get("stack"), folder) for name, arm in table["arms"].items()}
        table = table | {"arms": arms}
    return table


def _load_stack(name: str, folder: Path) -> Any:
    return Privacy(folder).restore(read_stack(folder / name))


def load_whole_stack(file: Path, stack: Any, folder: Path) -> Table:
    """Read a file that takes the place of a study's `stack`. A value that it hides is taken from that."""
    new_stack: Table = _load_stack(str(file), folder)
    if not find_stand_ins(new_stack) or not isinstance(stack, dict):
        return new_stack
    stack_values = dict(flatten_changes(stack))
    return {
        path: stack_values.get(path, value) if find_stand_ins(value) else value
        for path, value in flatten_changes(new_stack)
    }


def load_arm(arm: Any, stack: Any, folder: Path) -> Any:
    """Read an arm that is a file's name. Where the file has a value hidden as private, the `stack`'s own stays."""
    if not is_stack_file(arm):
        return arm
    changes = _load_stack(arm, folder)
    if not find_stand_ins(changes) or not isinstance(stack, dict):
        return changes
    stack_values = dict(flatten_changes(stack))
    return {
        path: value for path, value in flatten_changes(changes) if not (find_stand_ins(value) and path in stack_values)
    }
