"""Finding the files that a model reads, without MuJoCo, so that a change to any of them is noticed."""

import html
import os
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

_COMMENT = re.compile(rb"(?s)<!--.*?-->")
# An attribute that names a file or a folder. The groups are its name, its quote mark and its value.
_PATH_ATTRIBUTE = re.compile(rb"""\s(\w*file\w*|meshdir|texturedir|assetdir)\s*=\s*(["'])(.*?)\2""")
_MODEL_SUFFIXES = (".xml", ".mjcf")


def _paths_in(model: Path) -> Iterator[tuple[bytes, str]]:
    """Give each attribute of an MJCF file that names a file or a folder, with its value."""
    text = _COMMENT.sub(b"", model.read_bytes())
    for attribute, _, value in _PATH_ATTRIBUTE.findall(text):
        yield attribute, html.unescape(os.fsdecode(value)).replace("\\", "/")


def files_read_by(model: Path) -> list[Path]:
    """List the other files that a model reads: those that it includes, and its meshes, textures and height fields.

    Each name is tried in every folder in which MuJoCo might look, so the list may have a file too many.
    """
    folders = {model.parent}
    subfolders = {""}
    names: set[str] = set()
    files: set[Path] = set()
    unread_models = [model]
    while unread_models:
        for attribute, path in _paths_in(unread_models.pop()):
            if attribute.endswith(b"dir"):
                subfolders.add(path)
            else:
                names.add(path)
                names.add(path.rpartition("/")[2])  # a model may ask MuJoCo to strip the folders
        places = {folder / subfolder / name for folder, subfolder, name in product(folders, subfolders, names)}
        new_files = {place.resolve() for place in places if place.is_file()} - files - {model}
        files |= new_files
        unread_models += [file for file in new_files if file.suffix.lower() in _MODEL_SUFFIXES]
        folders |= {file.parent for file in unread_models}
    return sorted(files)
