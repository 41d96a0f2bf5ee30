"""Paths as users give them."""

import os
from contextlib import suppress
from pathlib import Path

from situated.core.errors import InputError
from situated.core.private_paths import home_folder
from situated.core.text import brief


def user_path(value: object, base: Path | None = None) -> Path:
    """An absolute path, so that it survives user code that changes the working directory."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"got a {type(value).__name__} where a path belonged. Pass text or a Path.")
    try:
        path = (base or Path.cwd()) / Path(value).expanduser()
        with suppress(FileNotFoundError, NotADirectoryError):
            path.stat()
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{brief(str(value))} cannot be used as a path ({brief(str(error), 40)}). Give another."
        ) from None
    return path


def shown(path: Path) -> str:
    """Relative to the working directory, if it lies there. From above the home, that would spell a user's name."""
    here = Path.cwd()
    is_relative = path.is_relative_to(here) and not (here in home_folder().parents and home_folder() in path.parents)
    return str(path.relative_to(here) if is_relative else path)


def is_library(file: Path) -> bool:
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    return bool(installed) or file.is_relative_to(Path(os.__file__).parent)
