"""Which logs a user's paths stand for, and what would otherwise be left out or counted twice without a word."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.fingerprint import file_hash
from situated.core.paths import format_path
from situated.evidence.folders import holds_evidence
from situated.evidence.format import checksum
from situated.logs.folders import FolderContents, list_folder, looks_like_a_trial
from situated.logs.formats import ENDINGS, Format, files_of, format_of, open_recording, refusing_os_errors
from situated.logs.layout import Layout
from situated.logs.losses import LostTrial
from situated.logs.roles import FILE
from situated.logs.topics.joining import group_into_recordings
from situated.logs.topics.recording import Span

_KEYS_FOR_TOPICS = ("clock", "publisher", "joined")


class Logs(NamedTuple):
    """The logs that are read together as one study's trials."""

    files: list[Path]
    """The path of each log, which is a file or a folder."""
    warnings: list[str]
    passed_over: Sequence[Path] = ()
    """What else their folders hold."""

    def complete_layout(self, layout: Layout) -> Layout:
        """Fill in the defaults that the logs' formats share, and refuse a key that is for another kind of log."""
        formats = {}
        for path in self.files:
            with prefix_errors(format_path(path)):
                formats[path] = format_of(path)
        if not any(log_format.has_topics for log_format in formats.values()):
            for key in _KEYS_FOR_TOPICS:
                if key in layout.model_fields_set:
                    raise InputError(f"log.{key} is for a log with topics. Leave it out.")
        if layout.latched and layout.step:
            raise InputError("log.latched is for a log with topics or times. Leave it out.")

        defaults = _shared_defaults(formats)
        if "episode" in defaults and len(self.files) > 1 and not (layout.episode or layout.seed):
            layout = layout.model_copy(update={"episode": (FILE, defaults["episode"])})
        return layout.with_defaults(defaults)

    def start_hashing(self) -> Future[list[str]]:
        """Begin to hash each log, beside the reading. The thread is a daemon, so a refusal need not wait for it."""
        hashes: Future[list[str]] = Future()

        def hash_all() -> None:
            try:
                hashes.set_result([_hash_log(path) for path in self.files])
            except Exception as error:
                hashes.set_exception(error)

        Thread(target=hash_all, daemon=True).start()
        return hashes

    def find_copies(self) -> dict[Path, Path]:
        """Map each log that repeats another, byte for byte, to its original: the one with the shortest name."""
        by_size = defaultdict(list)
        for path in sorted(self.files, key=lambda path: len(path.name)):
            size = sum(file.stat().st_size for file in files_of(path))
            by_size[size].append(path)
        suspects = [path for size, paths in by_size.items() if size and len(paths) > 1 for path in paths]

        first_with_hash: dict[str, Path] = {}
        original_of = {}
        for path in suspects:
            original = first_with_hash.setdefault(_hash_log(path), path)
            if original != path:
                original_of[path] = original
        return original_of

    def group_parts(self, layout: Layout, copies: Collection[Path]) -> list[list[Path]]:
        """List the logs apart from the `copies`, each as the files that its recorder split it into."""
        files = [path for path in self.files if path not in copies]
        if len(files) <= 1 or layout.joined is False:
            return [[path] for path in files]
        spans = _read_spans(files)
        recordings = group_into_recordings(spans, is_one=bool(layout.joined))
        parts_by_first = {parts[0]: parts for parts in recordings}
        groups = []
        for path in files:
            if path not in spans:
                groups.append([path])
            elif path in parts_by_first:
                groups.append(parts_by_first[path])
        return groups

    def find_unread_trials(self, layout: Layout) -> Iterator[LostTrial]:
        """Find what was passed over, and looks like a trial. Another form of a log that was read does not count."""
        stems = {path.stem for path in self.files}
        for entry in self.passed_over:
            is_another_form = entry.is_file() and (entry.stem in stems or Path(entry.stem).stem in stems)
            if not is_another_form and looks_like_a_trial(entry, layout):
                yield LostTrial(entry.name, format_path(entry), is_empty=False)


def _shared_defaults(formats: Mapping[Path, Format]) -> Mapping[str, str]:
    """Give the formats' defaults for `[log]` if all have the same, and otherwise none. Empty files are ignored."""
    defaults = [log_format.defaults for path, log_format in formats.items() if path.is_dir() or path.stat().st_size]
    if defaults and all(other == defaults[0] for other in defaults):
        return defaults[0]
    return {}


def _read_spans(files: Sequence[Path]) -> dict[Path, Span]:
    """Read when each file was recorded, if its format is one that recorders split."""
    spans = {}
    for path in files:
        with prefix_errors(format_path(path)), refusing_os_errors():
            recording = open_recording([path])
        if recording and recording.span:
            spans[path] = recording.span
    return spans


def _hash_log(path: Path) -> str:
    with prefix_errors(format_path(path)), refusing_os_errors():
        hashes = [file_hash(file) for file in files_of(path)]
    if path.is_dir():
        return checksum("".join(hashes).encode())
    return hashes[0]


def _expand_path(path: Path) -> FolderContents:
    """Give the logs that one path stands for, and what else it holds if it is a folder of them."""
    if not path.exists():
        raise InputError(f"{format_path(path)} does not exist. Name a log, a folder of logs, or an evidence folder.")
    if holds_evidence(path):
        raise InputError(f"{format_path(path)} is evidence, which is scored alone.")
    if files_of(path):
        return FolderContents(logs=[path], others=[])
    contents = list_folder(path)
    if not contents.logs:
        raise InputError(f"{format_path(path)} holds no log. Name files that end in {', '.join(ENDINGS)}.")
    return contents


def _drop_links(files: Sequence[Path], warnings: list[str]) -> list[Path]:
    """Keep one path to each file, which is no link if there is such a path, and warn of the others."""
    path_to: dict[Path, Path] = {}
    for file in sorted(files, key=Path.is_symlink):
        path_to.setdefault(file.resolve(), file)
    distinct = []
    for file in files:
        chosen = path_to[file.resolve()]
        if chosen == file:
            distinct.append(file)
        else:
            warnings.append(f"{format_path(file)} is a link to {format_path(chosen)}, which was read once.")
    return distinct


def find_logs(paths: Sequence[Path]) -> Logs:
    """Find the logs that some files and folders stand for, each once.

    Raises:
        InputError: If a path does not exist, is evidence, or is a folder without a log.
    """
    files: list[Path] = []
    others: list[Path] = []
    for path in paths:
        contents = _expand_path(path)
        files += contents.logs
        others += contents.others
    files = list(dict.fromkeys(files))

    warnings: list[str] = []
    distinct = _drop_links(files, warnings)
    passed_over = [entry for entry in others if entry not in files]
    if passed_over:
        warnings.append(
            f"Not read: {format_list(map(format_path, passed_over), 8)}. Name any that are logs on their own."
        )
    return Logs(distinct, warnings, passed_over)
