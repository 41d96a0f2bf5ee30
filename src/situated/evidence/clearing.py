"""Making room for new evidence. All of the old answer goes, and nothing that the user has put beside it.

A side folder is a subfolder in which a command keeps further evidence, such as a confirmation on fresh seeds.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from situated.core.errors import InputError
from situated.core.paths import format_path
from situated.evidence import older
from situated.evidence.folders import check_folder, holds_evidence, owners_of, was_only_begun
from situated.evidence.format import LEDGER, MANIFEST, PAGE, TABLES
from situated.evidence.layout import ANSWER_FILES, SIDE_FOLDERS, table_files
from situated.evidence.outputs import check_output, lost_input_error
from situated.evidence.own_files import PAGE_FILE, UNEDITED_TOML_FILE


def _is_as_written(file: Path) -> bool:
    """Whether a file is one that a command wrote for studies to use, and that nobody has edited."""
    return UNEDITED_TOML_FILE.is_at(file) and not older.differs_from_its_seal(file)


def answer_files(folder: Path, commands: Iterable[str]) -> list[Path]:
    """List the files that the `commands` wrote in a folder for studies to use. One that was edited is the user's."""
    files = (folder / name for command in commands for name in ANSWER_FILES.get(command, ()))
    return [file for file in files if _is_as_written(file)]


def remove_page(folder: Path) -> None:
    """Remove the folder's report, unless the file of that name is the user's."""
    if PAGE_FILE.is_at(folder / PAGE):
        (folder / PAGE).unlink()


def check_room(folder: Path, command: str) -> None:
    """Refuse, before anything has run, a folder in which the user has something where the `command` is to write."""
    for name in ANSWER_FILES.get(command, ()):
        file = folder / name
        check_output(file, UNEDITED_TOML_FILE, of=folder)
        if file.exists() and not _is_as_written(file):
            raise InputError(f"{format_path(file)} has been edited, and {command} would replace it. Move it away.")
    earlier_sides = _side_names(owners_of(folder))
    for name in SIDE_FOLDERS.get(command, ()):
        if name in earlier_sides:
            continue
        side = folder / name
        check_folder(side)
        if holds_evidence(side):
            raise InputError(
                f"{format_path(side)} holds other evidence, which {command} would replace. Move it away, or choose "
                "another folder with -o."
            )


def _side_names(commands: Iterable[str]) -> list[str]:
    """List the side folders that the `commands` keep, each once."""
    names = (name for command in commands for name in SIDE_FOLDERS.get(command, ()))
    return list(dict.fromkeys(names))


def _table_paths(folder: Path) -> Iterator[Path]:
    """Yield the files of each table, and then its folder.

    Of a table that is a link, only the link counts. What it leads to may be other evidence's too, and is left alone.
    """
    for name in TABLES:
        table = folder / name
        if not table.is_symlink():
            yield from table_files(table)
        if table.is_dir():
            yield table


def _side_folder_paths(side: Path) -> Iterator[Path]:
    """Yield the evidence in a side folder, and then the folder.

    Its ledger goes last, so that what an interruption leaves is still known as evidence.
    """
    if not side.is_symlink() and (holds_evidence(side) or was_only_begun(side)):
        if PAGE_FILE.is_at(side / PAGE):
            yield side / PAGE
        yield from _table_paths(side)
        yield side / MANIFEST
        yield side / LEDGER
    if side.is_dir():
        yield side


class OldEvidence:
    """What a folder holds of earlier evidence and its answers, apart from its ledger.

    Args:
        folder: The folder that is to be cleared.
        inputs: The files from which the new evidence is made.
        keeps_sides: Whether the side folders and the answers' files are to stay.

    Raises:
        InputError: If one of the `inputs` would be removed.
    """

    def __init__(self, folder: Path, inputs: Collection[Path], *, keeps_sides: bool = False) -> None:
        self.commands = owners_of(folder)
        """The commands whose answers the folder holds."""
        cleared_commands = [] if keeps_sides else self.commands
        self.paths = [*answer_files(folder, cleared_commands), folder / MANIFEST]
        """What is to be removed, in the order in which it is to go."""
        for name in _side_names(cleared_commands):
            self.paths += _side_folder_paths(folder / name)
        self.paths += _table_paths(folder)
        if inputs:
            self._refuse_losing(inputs)

    def _refuse_losing(self, inputs: Collection[Path]) -> None:
        needed = {file.resolve() for file in inputs}
        for path in self.paths:
            if path.resolve() in needed:
                raise lost_input_error(path)


def remove_paths(paths: Iterable[Path]) -> None:
    """Remove files and links, and the folders that this leaves empty."""
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            with suppress(OSError):  # It holds something of the user's.
                path.rmdir()
        else:
            path.unlink(missing_ok=True)
