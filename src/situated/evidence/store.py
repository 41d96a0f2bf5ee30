"""What a folder has committed: its manifest, its ledger, and the files that the ledger vouches for."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from situated.core.errors import DamagedEvidence, InputError
from situated.core.paths import shown
from situated.core.privacy import Privacy
from situated.evidence.folders import holds_evidence
from situated.evidence.format import ANSWER, CLOSING, LEDGER, MANIFEST, QUESTION, VERSION, checksum, decode
from situated.evidence.ledger import broken_seals
from situated.evidence.manifest import Manifest
from situated.evidence.older import bears_an_old_answer, made_public, predates_corrections, public_line
from situated.evidence.public import privacy_of

_TABLE_FILE = re.compile(r"(episodes|steps|probes)/[\w.-]+\.parquet")


class Store:
    def __init__(self, folder: Path, earlier: "Store | None" = None) -> None:
        """An `earlier` reading of the folder saves parsing a large manifest again, if that has not changed."""
        self.folder = folder
        if not holds_evidence(folder):
            what = "holds no evidence" if folder.exists() else "does not exist"
            raise InputError(f"{shown(folder)} {what}. Name the folder that `situated run` wrote.")
        try:
            text = (folder / MANIFEST).read_bytes()
            digest = checksum(text)
            earlier = earlier if earlier and earlier.checksums[MANIFEST] == digest else None
            keys: Any = {"version": VERSION, "sealed": bool(earlier.seal)} if earlier else decode(text)
            version = keys["version"]
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            raise self.damaged(f"{MANIFEST} cannot be read") from None
        if version != VERSION:
            raise InputError(
                f"{shown(folder)} is in evidence format {version}, and this release reads {VERSION}. Upgrade situated."
            )
        try:
            # A last line without its newline was cut short by a crash, so its part was never committed.
            *written, self.unfinished_line = (folder / LEDGER).read_bytes().split(b"\n")
            lines = [decode(line) for line in written]
            self.stopped_extending = lines[-1]["files"].get(MANIFEST, digest) != digest
            while len(lines) > 1 and lines[-1]["files"].get(MANIFEST, digest) != digest:
                lines.pop()  # an extension that stopped before it had replaced the manifest
            self.history: list[dict[str, Any]] = lines
            self.parts = {line["part"]: line for line in lines}
            """The latest line of each part."""
            self.checksums: dict[str, str] = {
                name: value for part in self.parts.values() for name, value in part["files"].items()
            }
            self.recorded: int = sum(part.get("episodes", 0) for part in self.parts.values())
            self.seal: str = lines[-1].get("seal", "")
            """It covers every line, and so every file. Evidence from before there were seals has none."""
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise self.damaged(f"{LEDGER} cannot be read") from None
        self.checked(MANIFEST)
        if lines[0]["part"] != "manifest":
            raise self.damaged(f"{LEDGER} does not begin with the manifest")
        if fault := next(broken_seals(written, is_sealed=keys.get("sealed", False)), None):
            raise self.damaged(fault)
        try:
            self.manifest: Manifest = earlier.manifest if earlier else Manifest.model_validate(keys)
        except ValidationError:
            raise self.damaged(f"{MANIFEST} lacks a part of the format") from None
        self.privacy: Privacy | None = earlier.privacy if earlier else None
        """What an earlier release has stored that is private, and is hidden as it is read."""
        if not earlier and predates_corrections(self.manifest):
            self.privacy = privacy_of(self.manifest)
            self.manifest = made_public(self.manifest, self.privacy)
        elif not earlier and not lines[0].get("public"):  # an earlier release began it, and its rows are as they were
            self.privacy = Privacy()
        if self.privacy:
            self.history = [public_line(line, self.privacy) for line in lines]
            self.parts = {line["part"]: line for line in self.history}

    def damaged(self, what: str) -> DamagedEvidence:
        damage = DamagedEvidence(
            f"{shown(self.folder)} has been damaged or replaced: {what}. Load it again, restore it from a copy, "
            "or run the study again with --overwrite."
        )
        damage.what = f"{what}."
        return damage

    def checked(self, name: str) -> bytes:
        """A file's contents, if they are what was committed."""
        if name != MANIFEST and not _TABLE_FILE.fullmatch(name):
            raise self.damaged(f"{LEDGER} names a file that is no part of the format")
        try:
            data = (self.folder / name).read_bytes()
        except OSError:
            raise self.damaged(f"{name} is missing") from None
        if checksum(data) != self.checksums.get(name):
            raise self.damaged(f"{name} does not match its checksum")
        return data

    def names(self, table: str) -> list[str]:
        return sorted(name for name in self.checksums if (match := _TABLE_FILE.fullmatch(name)) and match[1] == table)

    def _latest(self, *parts: str) -> dict[str, Any]:
        """The last line that is one of the `parts`, or that plans or adds episodes."""
        return next(line for line in self.history[::-1] if line["part"] in (*parts, "manifest") or line.get("episodes"))

    @cached_property
    def is_closed(self) -> bool:
        """Whether nothing has been planned or run since its last checks."""
        return bool(self._latest(CLOSING)["part"] == CLOSING)

    @property
    def question(self) -> tuple[str, dict[str, Any]] | None:
        """The command that made it and that command's answer, unless episodes have been added since."""
        last = self._latest(QUESTION, ANSWER)
        return (last["command"], last["answer"]) if last["part"] == ANSWER else None

    @property
    def keeps_its_old_answer(self) -> bool:
        """Whether an earlier release's answer rests on it. Such an answer is checked by the tests that made it."""
        return bears_an_old_answer(self.manifest, self.folder, self.question is not None)

    @property
    def is_of_a_question(self) -> bool:
        """Whether a command such as `scan` chose its arms."""
        return QUESTION in self.parts or ANSWER in self.parts

    @property
    def unanswered(self) -> str | None:
        """The command that began on it and has not stored its answer."""
        last = next((line for line in self.history[::-1] if line["part"] in (QUESTION, ANSWER)), None)
        return last["command"] if last and last["part"] == QUESTION else None

    @property
    def typed_command(self) -> str | None:
        """How that command was typed, if it was."""
        typed = self.parts.get(QUESTION, {}).get("typed")
        return typed if isinstance(typed, str) else None
