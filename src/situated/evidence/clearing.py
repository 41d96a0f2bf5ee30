"""Making room for new evidence. All of the old answer goes, and nothing that the user has put beside it."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from situated.core.errors import InputError
from situated.core.paths import shown
from situated.evidence.folders import check_folder, holds_evidence, owners_of, was_only_begun
from situated.evidence.format import LEDGER, MANIFEST, PAGE, TABLES, text_checksum
from situated.evidence.layout import ANSWER_FILES, SIDE_FOLDERS, seals_of, table_files
from situated.evidence.outputs import check_output, read_by_study
from situated.evidence.own_files import PAGE_FILE, TOML_FILE, has_checksum


def _is_as_written(file: Path) -> bool:
    if not TOML_FILE.is_at(file):
        return False
    seals = seals_of(file.parent, file.name)
    return has_checksum(file) or not seals or text_checksum(file) in seals


def answer_files(folder: Path, commands: Iterable[str]) -> list[Path]:
    """Those that the `commands` wrote there. One that has been edited is the user's."""
    files = (folder / name for command in commands for name in ANSWER_FILES.get(command, ()))
    return list(filter(_is_as_written, files))


def remove_page(folder: Path) -> None:
    if PAGE_FILE.is_at(folder / PAGE):
        (folder / PAGE).unlink()


def check_room(folder: Path, command: str) -> None:
    """Refuse, before anything has run, a folder in which the user has something where the `command` is to write."""
    for file in (folder / name for name in ANSWER_FILES.get(command, ())):
        check_output(file, TOML_FILE, of=folder)
        if file.exists() and not _is_as_written(file):
            raise InputError(f"{shown(file)} has been edited, and {command} would replace it. Move it away.")
    ours = {name for owner in owners_of(folder) for name in SIDE_FOLDERS.get(owner, ())}
    for side in (folder / name for name in SIDE_FOLDERS.get(command, ()) if name not in ours):
        check_folder(side)
        if holds_evidence(side):
            raise InputError(
                f"{shown(side)} holds other evidence, which {command} would replace. Move it away, or choose "
                "another folder with -o."
            )


def _tables(folder: Path) -> Iterator[Path]:
    """A link stands for what it leads to, which may be other evidence's too and is left alone."""
    for table in (folder / name for name in TABLES):
        if not table.is_symlink():
            yield from table_files(table)
        if table.is_dir():
            yield table


def _side_folder(side: Path) -> Iterator[Path]:
    """Its ledger goes last, so that what an interruption leaves is still known as evidence."""
    if not side.is_symlink() and (holds_evidence(side) or was_only_begun(side)):
        yield from filter(PAGE_FILE.is_at, [side / PAGE])
        yield from _tables(side)
        yield from (side / MANIFEST, side / LEDGER)
    if side.is_dir():
        yield side


class OldEvidence:
    """What a folder holds of earlier evidence and its answers, apart from its ledger."""

    def __init__(self, folder: Path, inputs: Collection[Path], *, keeps_sides: bool = False) -> None:
        """It is refused if any of that is among the `inputs` of the new evidence."""
        self.commands = owners_of(folder)
        commands = [] if keeps_sides else self.commands
        sides = dict.fromkeys(folder / name for command in commands for name in SIDE_FOLDERS.get(command, ()))
        self.paths = [
            *answer_files(folder, commands),
            folder / MANIFEST,
            *(path for side in sides for path in _side_folder(side)),
            *_tables(folder),
        ]
        """In the order in which they are to go."""
        needed = {file.resolve() for file in inputs}
        for path in self.paths if needed else ():
            if path.resolve() in needed:
                raise read_by_study(path)


def remove(paths: Iterable[Path]) -> None:
    """Remove files and links, and the folders that this leaves empty."""
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            with suppress(OSError):  # it holds something of the user's
                path.rmdir()
        else:
            path.unlink(missing_ok=True)
