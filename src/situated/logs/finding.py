"""Which logs a user's paths stand for, and what would otherwise be left out or counted twice without a word."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from situated.core.errors import InputError, listing, located
from situated.core.fingerprint import file_hash
from situated.core.paths import shown
from situated.evidence.folders import holds_evidence
from situated.evidence.format import checksum
from situated.logs.columns import Request
from situated.logs.formats import ENDINGS, batches, format_of, open_recording, parts_of, reading
from situated.logs.layout import FILE, SHEET, TIME, Layout
from situated.logs.losses import LostTrial
from situated.logs.topics.joining import chains

_OF_TOPICS = {"clock", "publisher", "joined"}
_OF_PLAIN_TEXT = ("", ".txt", ".dat", ".log")
_OF_AN_UNFINISHED_LOG = (".active", ".part", ".partial", ".tmp", ".gz", ".zst", ".bz2", ".xz", ".zip")
"""What follows a log's own ending if its recorder died, or if it was packed."""


class Logs(NamedTuple):
    files: list[Path]
    """Each is a file, or a folder that is one log."""
    warnings: list[str]
    passed_over: Sequence[Path] = ()
    """What else their folders hold."""

    def settled(self, layout: Layout) -> Layout:
        """With the defaults that their formats share."""
        formats = []
        for path in self.files:
            with located(shown(path)):
                formats.append(format_of(path))
        if not any(format.open for format in formats) and (key := layout.model_fields_set & _OF_TOPICS):
            raise InputError(f"log.{key.pop()} is for a log with topics. Leave it out.")
        if layout.latched and layout.step:
            raise InputError("log.latched is for a log with topics or times. Leave it out.")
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
        return list(map(_hash, self.files))

    def originals(self) -> dict[Path, Path]:
        """For each log that is the same as another, byte for byte, the one with the shortest name."""
        by_size = defaultdict(list)
        for path in sorted(self.files, key=lambda path: len(path.name)):
            by_size[sum(part.stat().st_size for part in parts_of(path))].append(path)
        firsts: dict[str, Path] = {}
        suspects = [path for size, paths in by_size.items() if size and len(paths) > 1 for path in paths]
        originals = {path: firsts.setdefault(_hash(path), path) for path in suspects}
        return {path: original for path, original in originals.items() if original != path}

    def recordings(self, layout: Layout, copies: Collection[Path]) -> list[list[Path]]:
        """Its logs apart from the `copies`, each as the files that it was split into."""
        files = [path for path in self.files if path not in copies]
        spans = {}
        for path in files if len(files) > 1 and layout.joined is not False else ():
            with located(shown(path)), reading():
                recording = open_recording([path])
            if recording and recording.span:
                spans[path] = recording.span
        parts = {chain[0]: chain for chain in chains(spans, is_one=bool(layout.joined))}
        return [parts.get(path, [path]) for path in files if path in parts or path not in spans]

    def unread(self, layout: Layout) -> Iterator[LostTrial]:
        """What was passed over, and looks like a trial. Another form of a log that was read does not."""
        names = {path.stem for path in self.files}
        for entry in self.passed_over:
            is_another_form = entry.is_file() and (entry.stem in names or Path(entry.stem).stem in names)
            if not is_another_form and _looks_like_a_trial(entry, layout):
                yield LostTrial(entry.name, shown(entry), is_empty=False)


def _hash(path: Path) -> str:
    with located(shown(path)), reading():
        parts = list(map(file_hash, parts_of(path)))
    return checksum("".join(parts).encode()) if path.is_dir() else parts[0]


def _has_the_columns(path: Path, layout: Layout) -> bool:
    columns = [wanted.column for wanted in layout.named() if wanted.column not in (FILE, SHEET)]
    try:
        if recording := open_recording([path]):
            return all(recording.parts_of(column) for column in columns if column != TIME)
        rows = next(batches([path], Request(list(dict.fromkeys(columns)), layout)), None)
        # The reader of JSON finds out only at the file's end that a key is missing.
        return rows is not None and set(columns) <= {name.rpartition("\0")[0] for name in rows.columns}
    except (InputError, OSError):
        return False


def _looks_like_a_trial(entry: Path, layout: Layout) -> bool:
    if entry.is_dir():
        with suppress(OSError):
            logs, others = _inside(entry)
            return any(_has_the_columns(log, layout) for log in logs[:1]) or any(
                _looks_like_a_trial(other, layout) for other in others if not other.is_symlink()
            )
        return False
    endings = [ending.lower() for ending in entry.suffixes]
    if set(endings[:-1]) & set(ENDINGS) and endings[-1] in _OF_AN_UNFINISHED_LOG:
        return True
    return entry.suffix.lower() in (*_OF_PLAIN_TEXT, *ENDINGS) and _has_the_columns(entry, layout)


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
    if passed_over := [entry for entry in others if entry not in files]:
        warnings.append(f"Not read: {listing(map(shown, passed_over), 8)}. Name any that are logs on their own.")
    return Logs([file for file in files if distinct[file.resolve()] == file], warnings, passed_over)
