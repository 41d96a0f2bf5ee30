"""Writes the study reference and its JSON Schema into docs/. `make reference` runs it."""

import json
from collections.abc import Iterator
from pathlib import Path

from study_schema import STAGES, TASKS, Kinds, Schema, fields, has_own_keys, required, schema

from situated.analysis.requirements import Requirement
from situated.controllers import CONTROLLERS
from situated.core.component import Component
from situated.core.text import spell
from situated.logs.layout import Layout
from situated.monitors import MONITORS, OPERATORS
from situated.scoring.metrics.kinds import METRICS
from situated.scoring.rules import RULES
from situated.stages import SLOTS
from situated.study.declaration import StudyKeys
from situated.study.faults import Fault
from situated.study.transfer import Keys as TransferKeys
from situated.worlds import WORLDS

DOCS = Path(__file__).parents[1] / "docs"
_TYPES = {"boolean": "true or false", "string": "text", "object": "a table", "array": "a list"}
_CHECKED_LATER = {
    **dict.fromkeys(("world", "controller", "success"), "a table"),
    "seeds": "a count, a list, or { start = S, count = N }",
    "require": "tables",
    "probes": "a count, or a list of tasks",
}
_OPENING = """\
# Study reference

`make reference` writes this page from the models that validate a study. [The study file](study-file.md) says what the
keys mean. For completion and checks in an editor that reads JSON Schema for TOML, name
[`study.schema.json`](study.schema.json) on a study's first line, as `#:schema PATH`. The schema knows keys and types.
`situated check` also knows which keys go together, and the world's channels.
"""


def _takes(key: str, field: Schema) -> str:
    if "enum" in field:
        return ", ".join(f"`{spell(each)}`" for each in field["enum"])
    words = field.get("description") or (_TYPES[field["type"]] if "type" in field else _CHECKED_LATER[key])
    return str(words).replace(" (or a list, one per channel)", ", or a list")


def _rows(model: type[Component]) -> dict[str, str]:
    def default(key: str, field: Schema) -> str:
        return "required" if key in required(model) else f"`{spell(field['default'])}`" if "default" in field else ""

    rows = {key: f"| `{key}` | {_takes(key, field)} | {default(key, field)} |" for key, field in fields(model).items()}
    return rows | ({"": "| any other | what the code or the world takes | |"} if has_own_keys(model) else {})


def _table(title: str, model: type[Component], page: str) -> Iterator[str]:
    yield from (f"## {title}", "", f"See [the meanings]({page}).", "", "| key | takes | default |", "|---|---|---|")
    yield from (*_rows(model).values(), "")


def _kinds(title: str, kinds: Kinds, page: str) -> Iterator[str]:
    rows = {kind: _rows(model) for kind, model in kinds.items()}
    shared = [row for row in next(iter(rows.values())).values() if all(row in own.values() for own in rows.values())]
    yield from (f"## {title}", "", f"See [the meanings]({page}).", "")
    yield from ("| kind | key | takes | default |", "|---|---|---|---|")
    for kind, own in {
        "": shared,
        **{kind: [r for r in rows[kind].values() if r not in shared] for kind in rows},
    }.items():
        for place, row in enumerate(own or ["| | | |"] * bool(kind)):
            yield f"| {'' if place else f'`{kind}`' if kind else 'every'} {row}"
    yield ""


def reference() -> str:
    slots = [f"| `{slot}` | {', '.join(f'`{kind}`' for kind in kinds)} |" for slot, kinds in SLOTS.items()]
    lines = [
        _OPENING,
        *_table("Top-level keys", StudyKeys, "study-file.md#top-level-keys"),
        *_kinds("`[world]`", WORLDS, "study-file.md#worlds"),
        *_kinds("`[controller]`", CONTROLLERS, "study-file.md#controllers"),
        *_kinds("`[success]`", RULES, "study-file.md#success-rules"),
        *_kinds("`[metrics]`", METRICS, "metrics.md"),
        *_kinds("`[tasks.NAME]`, by kind of world", TASKS, "study-file.md#tasks"),
        *_kinds("Stages", STAGES, "study-file.md#stages"),
        *("| slot | its stages, in running order |", "|---|---|", *slots, ""),
        *_kinds("`monitor`", MONITORS, "monitors.md#monitors"),
        *_kinds("`operator`", OPERATORS, "monitors.md#operators"),
        *_table("`[[require]]`", Requirement, "answers.md#requirements"),
        *_table("`[scan.NAME]`", Fault, "scan.md#the-faults"),
        *_table("`[transfer]`", TransferKeys, "transfer.md#transfer"),
        *_table("`[log]`", Layout, "logs.md#your-own-log"),
    ]
    return "\n".join(lines)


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
    return {DOCS / "study-reference.md": reference(), DOCS / "study.schema.json": _schema_text()}


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
