"""What a folder has committed: its manifest, its ledger, and the files that the ledger vouches for.

A part is what one line of the ledger commits. A seal is a chained checksum: that of a ledger's line covers the line and
all before it. A question is the part by which a command such as `scan` notes that it has begun.
"""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from situated.core.errors import DamagedEvidence, InputError
from situated.core.paths import format_path
from situated.core.privacy import Privacy
from situated.evidence import older
from situated.evidence.folders import holds_evidence
from situated.evidence.format import ANSWER, CLOSING, LEDGER, MANIFEST, QUESTION, VERSION, checksum, decode
from situated.evidence.ledger import find_broken_seals
from situated.evidence.lines import MANIFEST_PART, LedgerLine
from situated.evidence.manifest import Manifest

# A file directly inside a table's folder, so that a ledger cannot name one outside the evidence.
_TABLE_FILE = re.compile(r"(?P<table>episodes|steps|probes)/[\w.-]+\.parquet")


class Store:
    """An evidence folder as it was when it was opened, with its manifest and ledger checked against each other.

    Args:
        folder: The folder.
        earlier: An earlier reading of it, which saves parsing a large manifest again if that has not changed.

    Raises:
        InputError: If the folder holds no evidence, or evidence of a later format.
        DamagedEvidence: If the manifest or the ledger is not what was written.
    """

    manifest: Manifest
    history: list[LedgerLine]
    """The ledger's lines, in order."""
    parts: dict[str, Any]
    """The latest `LedgerLine` of each part, by name."""
    checksums: dict[str, str]
    """The checksum of each committed file, by its path within the folder."""
    recorded_episodes: int
    """How many episodes have been committed."""
    seal: str
    """The last line's seal, which covers every line and so every file. It is empty if the ledger has none."""
    unfinished_line: bytes
    """What follows the ledger's last newline. A crash cut it short, so its part was never committed."""
    stopped_extending: bool
    """Whether the ledger ends in an extension that stopped before it had replaced the manifest."""
    privacy: Privacy | None
    """The private values that the folder holds and that are hidden as it is read, if it may hold any."""

    def __init__(self, folder: Path, earlier: "Store | None" = None) -> None:
        self.folder = folder
        if not holds_evidence(folder):
            what = "holds no evidence" if folder.exists() else "does not exist"
            raise InputError(f"{format_path(folder)} {what}. Name the folder that `situated run` wrote.")
        try:
            text = (folder / MANIFEST).read_bytes()
        except OSError:
            raise self.damage_error(f"{MANIFEST} cannot be read") from None
        manifest_checksum = checksum(text)
        if earlier and earlier.checksums[MANIFEST] == manifest_checksum:
            self._read_ledger(manifest_checksum, is_sealed=bool(earlier.seal))
            self.manifest = earlier.manifest
            self.privacy = earlier.privacy
        else:
            keys = self._decode_manifest(text)
            self._read_ledger(manifest_checksum, is_sealed=older.promises_seals(keys))
            self.manifest, self.privacy = older.hide_private_values(self._validate_manifest(keys), self.history[0])
        if self.privacy:
            self._take_lines([older.make_line_public(line, self.privacy) for line in self.history])

    def _decode_manifest(self, text: bytes) -> dict[str, Any]:
        """Decode the manifest's JSON, and refuse another version of the format."""
        try:
            keys: dict[str, Any] = decode(text)
            version = keys["version"]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise self.damage_error(f"{MANIFEST} cannot be read") from None
        if version != VERSION:
            raise InputError(
                f"{format_path(self.folder)} is in evidence format {version}, and this release reads {VERSION}. "
                "Upgrade situated."
            )
        return keys

    def _validate_manifest(self, keys: dict[str, Any]) -> Manifest:
        try:
            return Manifest.model_validate(keys)
        except ValidationError:
            raise self.damage_error(f"{MANIFEST} lacks a part of the format") from None

    def _read_ledger(self, manifest_checksum: str, *, is_sealed: bool) -> None:
        """Read the committed lines, and check them against the manifest's file and their own seals."""
        try:
            *stored_lines, self.unfinished_line = (self.folder / LEDGER).read_bytes().split(b"\n")
            lines: list[LedgerLine] = [decode(line) for line in stored_lines]
            self.stopped_extending = _is_of_another_manifest(lines[-1], manifest_checksum)
            # An extension counts only once its manifest is in place, so the lines of any that stopped are ignored.
            while len(lines) > 1 and _is_of_another_manifest(lines[-1], manifest_checksum):
                lines.pop()
            self._take_lines(lines)
            self.checksums = {file: digest for line in self.parts.values() for file, digest in line["files"].items()}
            self.recorded_episodes = sum(line.get("episodes", 0) for line in self.parts.values())
            self.seal = older.seal_if_any(lines[-1])
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self.damage_error(f"{LEDGER} cannot be read") from None
        self.read_checked(MANIFEST)
        if lines[0]["part"] != MANIFEST_PART:
            raise self.damage_error(f"{LEDGER} does not begin with the manifest")
        if fault := next(find_broken_seals(stored_lines, is_sealed=is_sealed), None):
            raise self.damage_error(fault)

    def _take_lines(self, lines: list[LedgerLine]) -> None:
        self.history = lines
        self.parts = {line["part"]: line for line in lines}

    def damage_error(self, what: str) -> DamagedEvidence:
        """Make the error for a fault in this folder. `what` states the fault, with no full stop."""
        damage = DamagedEvidence(
            f"{format_path(self.folder)} has been damaged or replaced: {what}. Load it again, restore it from a copy, "
            "or run the study again with --overwrite."
        )
        damage.fault = f"{what}."
        return damage

    def read_checked(self, name: str) -> bytes:
        """Read a file by its name in the ledger. If it is not what was committed, raise `DamagedEvidence`."""
        if name != MANIFEST and not _TABLE_FILE.fullmatch(name):
            raise self.damage_error(f"{LEDGER} names a file that is no part of the format")
        try:
            data = (self.folder / name).read_bytes()
        except OSError:
            raise self.damage_error(f"{name} is missing") from None
        if checksum(data) != self.checksums.get(name):
            raise self.damage_error(f"{name} does not match its checksum")
        return data

    def list_files(self, table: str) -> list[str]:
        """List the committed files of one table, in alphabetical order."""
        matches = map(_TABLE_FILE.fullmatch, self.checksums)
        return sorted(match[0] for match in matches if match and match["table"] == table)

    def _last_line_among(self, *parts: str) -> LedgerLine:
        """Find the last line that is one of the `parts`, or that plans or adds episodes."""
        parts = (*parts, MANIFEST_PART)
        return next(line for line in self.history[::-1] if line["part"] in parts or line.get("episodes"))

    @cached_property
    def is_closed(self) -> bool:
        """Whether nothing has been planned or run since its last checks."""
        return self._last_line_among(CLOSING)["part"] == CLOSING

    @property
    def stored_answer(self) -> tuple[str, dict[str, Any]] | None:
        """The command that made it and that command's answer, unless episodes have been added since."""
        line = self._last_line_among(QUESTION, ANSWER)
        if line["part"] != ANSWER:
            return None
        return line["command"], line["answer"]

    @property
    def keeps_its_old_answer(self) -> bool:
        """Whether an earlier release's answer rests on it. Such an answer is checked by the tests that made it."""
        return older.bears_an_old_answer(self.manifest, self.folder, self.stored_answer is not None)

    @property
    def is_of_a_question(self) -> bool:
        """Whether a command such as `scan` chose its arms."""
        return QUESTION in self.parts or ANSWER in self.parts

    @property
    def unanswered_command(self) -> str | None:
        """The command that began on it and has not stored its answer, if there is one."""
        for line in self.history[::-1]:
            if line["part"] == ANSWER:
                return None
            if line["part"] == QUESTION:
                return line["command"]
        return None

    @property
    def typed_command(self) -> str | None:
        """The command line with which the latest question was asked, if it was typed."""
        typed = self.parts.get(QUESTION, {}).get("typed")
        return typed if isinstance(typed, str) else None


def _is_of_another_manifest(line: LedgerLine, manifest_checksum: str) -> bool:
    """Whether a line commits a manifest other than the folder's, as that of an extension does until it replaces it."""
    return line["files"].get(MANIFEST, manifest_checksum) != manifest_checksum
