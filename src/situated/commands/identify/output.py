"""The folder that `identify` writes: the measured stack as a file for studies, and the page."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Item

from situated.commands.identify.answer import Identification
from situated.commands.identify.cautions import UNKNOWN, warn_of_unknowns
from situated.commands.identify.findings import IdentificationFindings
from situated.core.errors import InputError
from situated.core.notices import send_note
from situated.core.paths import format_path
from situated.core.text import escape_unprintable
from situated.core.writing import write_error
from situated.evidence.folders import check_outside, holds_evidence
from situated.evidence.format import PAGE
from situated.evidence.outputs import check_output, drafting_output, is_input, move_to_backup, write_toml
from situated.evidence.own_files import ANY_TOML_FILE, PAGE_FILE, UNEDITED_TOML_FILE
from situated.identification.by_channel import MeasuredChannels
from situated.identification.by_replay import FittedPaths
from situated.identification.stack import MeasuredStack
from situated.study.provenance import Provenance

_STACK_FILE = "stack.toml"
_HEADING = ("Measured from a log.", 'In a study, use it as stack = "PATH" or arms.NAME = "PATH".')
"""The stack file's first comments. `evidence/own_files.py` knows the file by the first."""
_ABOUT_CHANNELS = (
    "Lag and gain are those of everything between the command and the state. If your world has those",
    "dynamics already, keep only the delay. The noise is the root mean square over the channels.",
)


def _mark_unknowns(value: Any) -> Any:
    """Put `UNKNOWN` in place of None, in a list too."""
    if value is None:
        return UNKNOWN
    if isinstance(value, list):
        return [_mark_unknowns(item) for item in value]
    return value


def _as_inline_item(value: Any) -> Item:
    """Convert a value to TOML that fits on one line, as a table does only if it is made within an array."""
    array = tomlkit.array()
    array.append(value)
    item: Item = tomlkit.item(array[0])
    return item


def _format_stack(stack: MeasuredStack, measured: MeasuredChannels | FittedPaths) -> str:
    """Write a measured stack as TOML with one dotted key a line, under comments on how to use it."""
    comments = list(_HEADING)
    if isinstance(measured, MeasuredChannels):
        comments += _ABOUT_CHANNELS
    if warning := warn_of_unknowns(stack, measured):
        comments.append(escape_unprintable(warning))
    table = tomlkit.table(is_super_table=False)
    for path, value in stack.items():
        table.add(tomlkit.key(path.split(".")), _as_inline_item(_mark_unknowns(value)))

    document = tomlkit.document()
    for comment in comments:
        document.add(tomlkit.comment(comment))
    document.add("stack", table)
    table.trivia.indent = ""  # Adding it has put a blank line before it.
    return document.as_string()


def _is_edited(stack_file: Path) -> bool:
    """Whether a file is one that we wrote for studies, and has been changed since."""
    return ANY_TOML_FILE.is_at(stack_file) and not UNEDITED_TOML_FILE.is_at(stack_file)


def check_folder(folder: Path, overwrite: bool) -> None:
    """Refuse a folder in which writing would cost evidence, a user's file, or edits that are not to be overwritten."""
    stack_file = folder / _STACK_FILE
    if holds_evidence(folder):
        raise InputError(
            f"{format_path(folder)} holds evidence, whose report would be lost. Choose another folder with -o."
        )
    check_outside(folder)
    check_output(stack_file, ANY_TOML_FILE)
    check_output(folder / PAGE, PAGE_FILE)
    if _is_edited(stack_file) and not overwrite:
        raise InputError(
            f"{format_path(stack_file)} has been edited. Choose another folder, or add --overwrite to set it aside."
        )


def write_folder(
    folder: Path, findings: IdentificationFindings, measured: MeasuredChannels | FittedPaths, provenance: Provenance
) -> Identification:
    """Write the stack and the page, without the study's private values, and give the answer that names those files."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(folder, error) from None
    stack_file = folder / _STACK_FILE
    findings = replace(findings, folder=format_path(folder))
    if findings.stack:
        findings = replace(findings, file=format_path(stack_file))
    answer = Identification.from_findings(findings)

    if _is_edited(stack_file) and not is_input(stack_file, provenance.inputs):
        backup = move_to_backup(stack_file)
        send_note(f"The edited {format_path(stack_file)} is kept as {format_path(backup)}.")
    public_answer = answer.with_keys(provenance.privacy.hide_in_answer(dict(answer)))
    # It is written even if it is empty, so that an earlier one does not stay.
    write_toml(stack_file, _format_stack(public_answer.findings.stack, measured), provenance.inputs)
    with drafting_output(folder / PAGE, PAGE_FILE) as draft:
        draft.write_text(answer.page(provenance.privacy), encoding="utf-8", errors="replace")
    return answer
