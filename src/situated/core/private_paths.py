"""Telling the paths that say where, or whose, a file is from other text with slashes, such as a ROS topic."""

import getpass
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

_USUAL_ROOTS = {
    *("Applications", "Library", "Users", "Volumes", "builds", "content", "data", "etc", "home", "media", "mnt"),
    *("nfs", "opt", "private", "root", "scratch", "srv", "tmp", "usr", "var", "work", "workspace", "workspaces"),
}
"""Common top-level folders. Evidence may come from a machine with other folders than this one has."""
_DEVICE_ROOTS = {"dev", "proc", "sys"}
"""A path under one of these is the same on every machine."""
# A last name with one of these extensions marks a path, whatever its root.
_FILE_ENDING = re.compile(r"\.(bag|ckpt|csv|json|mcap|npy|npz|onnx|parquet|pkl|pth?|py|toml|txt|urdf|xml|ya?ml|zip)\b")
_WINDOWS_START = r"[A-Za-z]:[\\/](?!/)|\\\\+(?=\w[\w.$-]+\\)"
"""A drive's letter that is no URL's scheme, or the backslashes before a network share's host."""
_AFTER_A_BREAK = r"(?:(?<![\w./\\~*-])(?<!\w>)|(?<=://)|(?<=:///)|(?<=\s-[IL]))"
"""A place that is not inside a URL, a relative path, or a path that begins with a stand-in."""
_START = rf"{_AFTER_A_BREAK}(?:/(?=[^\s/])|~\w+/|(?:\.\.[\\/])+|{_WINDOWS_START})"
"""How a path begins: at the root, in a named user's home, with `..`, or on a Windows drive or share."""
_REST = r"""[^\s'"`,;:()\[\]{}<>|]*"""
"""The rest of a path, up to a space or to punctuation."""
_NOBODYS_NAMES = {"admin", "app", "dev", "guest", "robot", "root", "ros", "runner", "test", "ubuntu", "user"}
"""Accounts that name no person, and whose names are ordinary words."""
_SHORTEST_USER_NAME = 3


def home_folder() -> Path:
    """Give the user's home, or the root for an account that has none."""
    try:
        return Path.home()
    except RuntimeError:
        return Path("/")


def user_names() -> set[str]:
    """Give the names by which this machine knows its user, apart from generic and very short ones."""
    names = {home_folder().name}
    with suppress(OSError, KeyError):
        names.add(getpass.getuser())
    return {name for name in names - _NOBODYS_NAMES if len(name) >= _SHORTEST_USER_NAME}


def names_the_user(text: str) -> bool:
    """Whether one of the user's names stands in `text` as a whole word."""
    return any(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text) for name in user_names())


@cache
def _top_level_folders() -> set[str]:
    with suppress(OSError):
        return (_USUAL_ROOTS | {root.name for root in Path("/").iterdir()}) - _DEVICE_ROOTS
    return _USUAL_ROOTS


def is_private_path(text: str) -> bool:
    """Whether all of `text` is an absolute path, or a relative one that climbs out and spells one."""
    if "\n" in text or not re.match(_START, text):
        return False
    if text.startswith(("~", "\\")) or text[1] == ":":
        return True
    parts = [part for part in re.split(r"[\\/]", text) if part not in ("", "..")]
    if text.startswith(".."):
        folders = parts[:-1]
        return "home" in folders or "Users" in folders or names_the_user("/".join(folders))
    if parts and Path(text) == home_folder():
        return True
    if len(parts) <= 1:
        return False
    return parts[0] in _top_level_folders() or bool(_FILE_ENDING.search(parts[-1])) or names_the_user(text)


def split_off_name(path: str) -> tuple[str, str]:
    """Split a path into its folder, and its last name with the separator before it.

    A last name that may be a user's counts as part of the folder, and the second item is then empty.
    """
    match = re.fullmatch(r"(.*[^\\/])([\\/]+[^\\/]*)", path)
    if not match:
        return path, ""
    folder, name = match.groups()
    is_a_home = re.search(r"[\\/](home|Users)$", folder)
    if is_a_home or names_the_user(name):
        return path, ""
    return folder, name


def replace_paths(text: str, replace: Callable[[str], str], folders: Iterable[str] = ()) -> str:
    """Replace each private path in a text.

    Args:
        text: Any text. A path in it ends at a space, unless the path is in quotes.
        replace: A function from a path to what takes its place.
        folders: Folders that are known to be private, as the home is. They are found even if they have spaces.
    """
    if "/" not in text and "\\" not in text:
        return text
    # A bare root or drive, which may be the home, would match every path.
    known_folders = [folder for folder in (*folders, str(home_folder())) if len(folder) > len("C:")]

    def replace_match(match: re.Match[str]) -> str:
        path = match[0]
        if not path.endswith("..."):
            path = path.rstrip(".")  # A last dot is the sentence's full stop.
        if not (is_private_path(path) or path.startswith(tuple(known_folders))):
            return match[0]
        return replace(path) + match[0][len(path) :]

    return re.sub(_path_pattern(known_folders), replace_match, text)


def _path_pattern(known_folders: list[str]) -> str:
    """Build the pattern of all that may be a path."""
    # A pattern takes its first alternative that matches, so a folder must come before its parents.
    longest_first = sorted(known_folders, key=len, reverse=True)
    starts = [rf"{_AFTER_A_BREAK}{re.escape(folder)}(?![\w-])" for folder in longest_first]
    any_start = "|".join([*starts, _START])
    in_quotes = rf"""(?<=['"]){_START}[^'"\n]*(?=['"]|\.\.\.$)"""
    return rf"{in_quotes}|(?:{any_start}){_REST}"


def shorten_path(path: str) -> str:
    """Cut a path down to three dots and its last name, as in ".../policy.onnx"."""
    if path.endswith("..."):  # It has been cut short, so its last name may be a part of any folder's.
        return "..."
    _, name = split_off_name(path.rstrip("/"))
    if not name:
        return ".../"
    return f"...{name}"


def shorten_paths_in(text: str) -> str:
    """Cut each private path in a text down to its last name."""
    return replace_paths(text, shorten_path)
