"""The way from an evidence folder to another folder, in a form that names no user and no absolute path.

A route is a relative path, or one that starts at `~`. Names inside the working directory are spelled out, so that a
project can move as a whole. Any other name is given as `#` and its inode's number, which only this disk can look up.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from situated.core.private_paths import home_folder, names_the_user


def find_route(start: Path, folder: Path) -> str | None:
    """Find the route from `start` to `folder`. None if that is on another drive, or if an inode cannot be looked up."""
    start = start.resolve()
    folder = folder.resolve()
    home = home_folder().resolve()
    try:
        place = Path(os.path.commonpath([start, folder]))
        steps = [".."] * len(start.relative_to(place).parts)
        if folder.is_relative_to(home) and not start.is_relative_to(home):  # The folder of all homes may be closed.
            place = home
            steps = ["~"]
        is_in_project = place.is_relative_to(Path.cwd()) and Path.cwd() not in home.parents
        for name in folder.relative_to(place).parts:
            place /= name
            if is_in_project and not names_the_user(name) and not name.startswith(("#", "~")):
                steps.append(name)
            else:
                steps.append(f"#{place.stat().st_ino}")
    except (OSError, ValueError):
        return None
    if not steps:
        return "."
    return "/".join(steps)


def follow_route(start: Path, route: str) -> Path | None:
    """Find the folder to which a route leads from `start`, or None if it is gone. An absolute path leads to itself."""
    places = [start.resolve()]
    for step in Path(route).parts:
        if step.startswith("#") and step[1:].isdecimal():
            inode = int(step[1:])
            places = [child for place in places for child in _children_with_inode(place, inode)]
        elif step == "~":
            places = [home_folder()]
        else:
            places = [place / step for place in places]
    return next((place.resolve() for place in places if os.path.lexists(place)), None)


def _children_with_inode(folder: Path, inode: int) -> Iterator[Path]:
    """Yield a folder's entries with that inode. There can be several, since roots of mounted disks share numbers."""
    with suppress(OSError):
        for child in folder.iterdir():
            with suppress(OSError):
                if child.lstat().st_ino == inode:
                    yield child
