"""Fills in the generated columns of docs/reference, and writes the JSON Schema. `make reference` runs it.

A table that follows `<!-- generated: NAME -->` has a row for each of those things, and its second column is ours.
"""

import json
import re
from pathlib import Path

import typer
from python_reference import reference
from study_schema import STAGES, Kinds, Schema, fields, required, schema

from situated.cli.main import app
from situated.controllers import CONTROLLERS
from situated.core.text import format_value
from situated.monitors import MONITORS, OPERATORS
from situated.scoring.rules import RULES
from situated.worlds import WORLDS

DOCS = Path(__file__).parents[1] / "docs"
COMMANDS = typer.main.get_command(app).commands
SHARED_OPTIONS = ("--json", "--all", "--set", "--controller", "--workers", "--cluster", "--overwrite", "--no-report")
"""The page explains these once."""
_FROM_DOCSTRINGS = "<!-- The rest of this page is generated from the docstrings. -->"
_TABLE = re.compile(r"(<!-- generated: (\w+) -->\n.*\n.*\n)((?:\|.*\n)+)")


def _format_key(key: str, field: Schema, *, is_required: bool) -> str:
    if is_required:
        return f"**`{key}`**"
    default = field.get("default", [])
    if default in ([], {}):
        return f"`{key}`"
    return f"`{key}={format_value(default)}`"


def _list_keys(kinds: Kinds) -> dict[str, str]:
    """Each kind's keys, without those that every kind has."""
    shared = set.intersection(*(set(fields(model)) for model in kinds.values()))
    cells = {}
    for kind, model in kinds.items():
        keys = [
            _format_key(key, field, is_required=key in required(model))
            for key, field in fields(model).items()
            if key not in shared
        ]
        cells[kind] = ", ".join(keys)
    return cells


def _list_arguments(command) -> str:
    names = []
    for parameter in command.params:
        name = parameter.opts[0]
        if not name.startswith("-"):
            names.append(parameter.metavar)
        elif name not in SHARED_OPTIONS:
            names.append(name)
    return ", ".join(f"`{name}`" for name in names)


def _generated_columns() -> dict[str, dict[str, str]]:
    """For each table, the second cell of each row, by the name in its first."""
    return {
        "worlds": _list_keys(WORLDS),
        "controllers": _list_keys(CONTROLLERS),
        "rules": _list_keys(RULES),
        "stages": _list_keys(STAGES),
        "monitors": _list_keys(MONITORS),
        "operators": _list_keys(OPERATORS),
        "commands": {name: _list_arguments(command) for name, command in COMMANDS.items()},
    }


def _fill_tables(page: str, columns: dict[str, dict[str, str]]) -> str:
    def fill(table: re.Match[str]) -> str:
        head, subject, rows = table.groups()
        cells = columns[subject]
        meanings = {row.split("`")[1]: row.split("|", 3)[3] for row in rows.splitlines()}
        if mismatched := meanings.keys() ^ cells.keys():
            raise SystemExit(f"The table of {subject} lacks, or should not have: {', '.join(mismatched)}.")
        return head + "".join(f"| `{name}` | {cells[name]} |{meaning}\n" for name, meaning in meanings.items())

    return _TABLE.sub(fill, page)


def _format_schema(table: Schema, depth: int = 1) -> str:
    """A line for each key and each definition keeps the file short, and its changes readable."""
    lines = []
    for key, value in table.items():
        has_lines_of_its_own = depth == 1 and isinstance(value, dict)
        text = _format_schema(value, 2) if has_lines_of_its_own else json.dumps(value)
        lines.append(f"{' ' * depth}{json.dumps(key)}: {text}")
    return "{\n" + ",\n".join(lines) + "\n}"


def generated() -> dict[Path, str]:
    columns = _generated_columns()
    pages = {page: _fill_tables(page.read_text(), columns) for page in DOCS.glob("reference/*.md")}
    python_page = DOCS / "reference/python.md"
    introduction = pages[python_page].partition(_FROM_DOCSTRINGS)[0]
    pages[python_page] = f"{introduction}{_FROM_DOCSTRINGS}\n\n{reference()}\n"
    return pages | {DOCS / "study.schema.json": _format_schema(schema()) + "\n"}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
