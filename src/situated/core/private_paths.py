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
"""Evidence may come from a machine with other folders than this one has."""
_DEVICE_ROOTS = {"dev", "proc", "sys"}
_FILE_ENDING = re.compile(r"\.(bag|ckpt|csv|json|mcap|npy|npz|onnx|parquet|pkl|pth?|py|toml|txt|urdf|xml|ya?ml|zip)\b")
_WINDOWS_START = r"[A-Za-z]:[\\/](?!/)|\\\\+(?=\w[\w.$-]+\\)"
_AFTER_A_BREAK = r"(?:(?<![\w./\\~*-])(?<!\w>)|(?<=://)|(?<=:///)|(?<=\s-[IL]))"
"""Not inside a URL, a relative path, or one that begins with a stand-in."""
_START = rf"{_AFTER_A_BREAK}(?:/(?=[^\s/])|~\w+/|(?:\.\.[\\/])+|{_WINDOWS_START})"
_REST = r"""[^\s'"`,;:()\[\]{}<>|]*"""
_NOBODYS_NAMES = {"admin", "app", "dev", "guest", "robot", "root", "ros", "runner", "test", "ubuntu", "user"}
"""Accounts that name no person, and whose names are ordinary words."""


def home_folder() -> Path:
    """The root, for an account that has no home."""
    try:
        return Path.home()
    except RuntimeError:
        return Path("/")


def user_names() -> set[str]:
    """The names by which this machine knows its user."""
    names = {home_folder().name}
    with suppress(OSError, KeyError):
        names.add(getpass.getuser())
    return {name for name in names - _NOBODYS_NAMES if len(name) > 2}


def names_the_user(text: str) -> bool:
    return any(re.search(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", text) for name in user_names())


@cache
def _roots() -> set[str]:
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
        return bool({"home", "Users"} & set(parts[:-1])) or names_the_user("/".join(parts[:-1]))
    if parts and Path(text) == home_folder():
        return True
    return len(parts) > 1 and (parts[0] in _roots() or bool(_FILE_ENDING.search(parts[-1])) or names_the_user(text))


def split_off_name(path: str) -> tuple[str, str]:
    """A path's folder, and the rest with its separator. A last name that may be a user's counts as the folder's."""
    match = re.fullmatch(r"(.*[^\\/])([\\/]+[^\\/]*)", path)
    if not match:
        return path, ""
    folder, name = match.groups()
    is_a_home = re.search(r"[\\/](home|Users)$", folder)
    if is_a_home or names_the_user(name):
        return path, ""
    return folder, name


def replace_paths(text: str, replace: Callable[[str], str], folders: Iterable[str] = ()) -> str:
    """`text` with each private path replaced. One with spaces is taken whole if quoted, or in one of the `folders`."""
    if "/" not in text and "\\" not in text:
        return text
    known = [folder for folder in (*folders, str(home_folder())) if len(folder) > len("C:")]
    starts = [rf"{_AFTER_A_BREAK}{re.escape(folder)}(?![\w-])" for folder in sorted(known, key=len, reverse=True)]
    in_quotes = rf"""(?<=['"]){_START}[^'"\n]*(?=['"]|\.\.\.$)"""

    def replace_match(match: re.Match[str]) -> str:
        path = match[0]
        if not path.endswith("..."):
            path = path.rstrip(".")  # of the sentence
        if not (is_private_path(path) or path.startswith(tuple(known))):
            return match[0]
        return replace(path) + match[0][len(path) :]

    return re.sub(rf"{in_quotes}|(?:{'|'.join([*starts, _START])}){_REST}", replace_match, text)


def shortened(path: str) -> str:
    """Only its last name, unless that has been cut short and so may be a part of any folder's."""
    if path.endswith("..."):
        return "..."
    return "..." + (split_off_name(path.rstrip("/"))[1] or "/")


def without_paths(text: str) -> str:
    return replace_paths(text, shortened)
