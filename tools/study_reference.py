"""Fills in the generated columns of docs/reference, and writes the JSON Schema. `make reference` runs it.

A table that follows `<!-- generated: NAME -->` has a row for each of those things, and its second column is ours.
"""

import inspect
import json
import re
from pathlib import Path

import typer
from study_schema import STAGES, Kinds, Schema, fields, required, schema

import situated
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
_TABLE = re.compile(r"(<!-- generated: (\w+) -->\n.*\n.*\n)((?:\|.*\n)+)")


def _keys(kinds: Kinds) -> dict[str, str]:
    """Without those that every kind has. One that is required is bold."""
    shared = set.intersection(*(set(fields(model)) for model in kinds.values()))

    def written(key: str, field: Schema, is_required: bool) -> str:
        default = f"={format_value(field['default'])}" if field.get("default", []) not in ([], {}) else ""
        return f"**`{key}`**" if is_required else f"`{key}{default}`"

    return {
        kind: ", ".join(
            written(key, own, key in required(model)) for key, own in fields(model).items() if key not in shared
        )
        for kind, model in kinds.items()
    }


def _synopsis(command) -> str:
    named = [(own.opts[0], own.metavar) for own in command.params if own.opts[0] not in SHARED_OPTIONS]
    return ", ".join(f"`{name if name[0] == '-' else metavar}`" for name, metavar in named)


def _signature(function) -> str:
    signature = inspect.signature(function)
    bare = [own.replace(annotation=own.empty) for own in signature.parameters.values()]
    return f"`{str(signature.replace(parameters=bare, return_annotation=signature.empty))[1:-1]}`"


def _columns() -> dict[str, dict[str, str]]:
    kinds = {"worlds": WORLDS, "controllers": CONTROLLERS, "rules": RULES, "stages": STAGES}
    functions = {name: own for name in situated.__all__ if inspect.isfunction(own := getattr(situated, name))}
    return {name: _keys(own) for name, own in (kinds | {"monitors": MONITORS, "operators": OPERATORS}).items()} | {
        "commands": {name: _synopsis(command) for name, command in COMMANDS.items()},
        "functions": {name: _signature(function) for name, function in functions.items()},
    }


def _filled(page: str, columns: dict[str, dict[str, str]]) -> str:
    def table(found: re.Match[str]) -> str:
        meanings = {row.split("`")[1]: row.split("|", 3)[3] for row in found[3].splitlines()}
        if odd := meanings.keys() ^ (cells := columns[found[2]]).keys():
            raise SystemExit(f"The table of {found[2]} lacks, or should not have: {', '.join(odd)}.")
        return found[1] + "".join(f"| `{name}` | {cells[name]} |{meaning}\n" for name, meaning in meanings.items())

    return _TABLE.sub(table, page)


def _schema_text() -> str:
    """A line for each key and each definition keeps the file short, and its changes readable."""

    def entries(table: Schema, depth: int) -> str:
        lines = (
            f"{' ' * depth}{json.dumps(key)}: "
            + (entries(value, 2) if depth == 1 and isinstance(value, dict) else json.dumps(value))
            for key, value in table.items()
        )
        return "{\n" + ",\n".join(lines) + "\n}"

    return entries(schema(), 1) + "\n"


def generated() -> dict[Path, str]:
    columns = _columns()
    pages = {page: _filled(page.read_text(), columns) for page in DOCS.glob("reference/*.md")}
    return pages | {DOCS / "study.schema.json": _schema_text()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
