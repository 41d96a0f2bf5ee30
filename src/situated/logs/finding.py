"""Which logs a user's paths stand for, and what would otherwise be left out or counted twice without a word."""

from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from situated.core.errors import InputError, listing, located
from situated.core.fingerprint import file_hash
from situated.core.paths import shown
from situated.evidence.folders import holds_evidence
from situated.evidence.format import checksum
from situated.logs.formats import ENDINGS, format_of, parts_of, reading
from situated.logs.layout import Layout


class Logs(NamedTuple):
    files: list[Path]
    """Each is a file, or a folder that is one log."""
    warnings: list[str]

    def settled(self, layout: Layout) -> Layout:
        """With the defaults that their formats share."""
        formats = []
        for path in self.files:
            with located(shown(path)):
                formats.append(format_of(path))
        if not any(format.open for format in formats) and (key := layout.model_fields_set & {"clock", "latched"}):
            raise InputError(f"log.{key.pop()} is for a log with topics. Leave it out.")
        # An empty file is no format's.
        known = [own for own, path in zip(formats, self.files, strict=True) if path.is_dir() or path.stat().st_size]
        defaults = known[0].defaults if known and all(own.defaults == known[0].defaults for own in known) else {}
        if "episode" in defaults and self.files[1:] and not (layout.episode or layout.seed):
            layout = layout.model_copy(update={"episode": ("$file", defaults["episode"])})
        return layout.with_defaults(defaults)

    def hashing(self) -> Future[list[str]]:
        """It goes on beside the reading. Its thread is a daemon, so that a refusal need not wait for it."""
        found = Future[list[str]]()

        def work() -> None:
            try:
                found.set_result(self._hashes())
            except Exception as error:
                found.set_exception(error)

        Thread(target=work, daemon=True).start()
        return found

    def _hashes(self) -> list[str]:
        hashes = []
        for path in self.files:
            with located(shown(path)), reading():
                parts = list(map(file_hash, parts_of(path)))
            hashes.append(checksum("".join(parts).encode()) if path.is_dir() else parts[0])
        return hashes


def _inside(folder: Path) -> tuple[list[Path], list[Path]]:
    """Its logs, and what else it holds."""
    entries = [entry for entry in sorted(folder.iterdir()) if entry.name[0] not in ".~" and not holds_evidence(entry)]
    logs = [entry for entry in entries if (parts_of(entry) if entry.is_dir() else entry.suffix.lower() in ENDINGS)]
    logs = [log for log in logs if log.suffix.lower() != ".json"] or logs  # beside other logs, it is a note on them
    if any(log.suffix.lower() in (".csv", ".tsv", ".jsonl", ".ndjson", ".parquet") for log in logs):
        logs = [log for log in logs if log.suffix.lower() not in (".xlsx", ".xlsm", ".xls", ".ods")]
    return logs, [entry for entry in entries if entry not in logs and entry.suffix != ".toml"]


def find_logs(paths: Sequence[Path]) -> Logs:
    files, others = list[Path](), list[Path]()
    for path in paths:
        if not path.exists():
            raise InputError(f"{shown(path)} does not exist. Name a log, a folder of logs, or an evidence folder.")
        if holds_evidence(path):
            raise InputError(f"{shown(path)} is evidence, which is scored alone.")
        logs, rest = ([path], []) if parts_of(path) else _inside(path)
        if not logs:
            raise InputError(f"{shown(path)} holds no log. Name files that end in {', '.join(ENDINGS)}.")
        files, others = files + logs, others + rest
    files, distinct = list(dict.fromkeys(files)), dict[Path, Path]()
    for file in sorted(files, key=Path.is_symlink):
        distinct.setdefault(file.resolve(), file)
    warnings = [
        f"{shown(file)} is a link to {shown(distinct[file.resolve()])}, which was read once."
        for file in files
        if distinct[file.resolve()] != file
    ]
    if passed_over := [shown(entry) for entry in others if entry not in files]:  # a lost trial flatters the rest
        warnings.append(f"Not scored: {listing(passed_over, 8)}. Name any that are logs on their own.")
    return Logs([file for file in files if distinct[file.resolve()] == file], warnings)
