"""Paths as users give them."""

import os
from contextlib import suppress
from pathlib import Path

from situated.core.errors import InputError
from situated.core.private_paths import home_folder
from situated.core.text import truncate


def resolve_user_path(value: object, base: Path | None = None) -> Path:
    """Make a user's path absolute, so that it survives user code that changes the working directory.

    Args:
        value: Text or a path, which may start with `~`. It need not exist.
        base: What a relative path starts from. By default it is the working directory.

    Raises:
        InputError: If it is no path, or one that this system cannot use.
    """
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"got a {type(value).__name__} where a path belonged. Pass text or a Path.")
    try:
        path = (base or Path.cwd()) / Path(value).expanduser()
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{truncate(str(value))} cannot be used as a path ({truncate(str(error), 40)}). Give another."
        ) from None
    return path


def format_path(path: Path) -> str:
    """Spell a path for a message: relative to the working directory, if it lies there."""
    here = Path.cwd()
    if not path.is_relative_to(here):
        return str(path)
    home = home_folder()
    if here in home.parents and home in path.parents:  # From above the home, a relative path would spell a user's name.
        return str(path)
    return str(path.relative_to(here))


def is_library(file: Path) -> bool:
    """Whether a file belongs to an installed package or to Python itself."""
    if "site-packages" in file.parts or "dist-packages" in file.parts:
        return True
    return file.is_relative_to(Path(os.__file__).parent)
