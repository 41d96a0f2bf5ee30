"""What a study must not pass on to its evidence: secrets and private paths, each of which gets a stand-in."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from situated.core.credentials import is_secret_name, replace_credentials
from situated.core.echoes import is_distinct, replace_secrets, without_secrets
from situated.core.errors import InputError
from situated.core.private_paths import (
    is_private_path,
    names_the_user,
    replace_paths,
    shortened,
    split_off_name,
    user_names,
)

STUDY_FOLDER = "<study folder>"
_STAND_IN = re.compile(rf"{STUDY_FOLDER}|<hidden [\w -]+>")
_FOLDER = re.compile(rf"{STUDY_FOLDER}|<hidden folder( \d+)?>")

_BY_NAME = ("arms", "controllers", "metrics", "scan", "tasks")
"""The sections whose keys are names that users choose, so that an arm may be called "bad_token"."""
_SECTIONS = ("world", "controller", "controllers", "success", "metrics", "tasks", "stack", "arms", "sweep", "grid")
"""The order in which stand-ins are numbered. What may be added to a run comes last, and so renumbers nothing."""
_PROSE = ("conditions", "reason", "typed", "warnings")
_SMALLEST_SECRET_NUMBER = 1000


class Privacy:
    """The private values of one study, and their stand-ins.

    A stand-in, such as `<hidden token>`, follows from a key's name and from nothing in its value. It is thus the same
    after a secret has been changed, and no guess can be checked against it.
    """

    def __init__(self, folder: Path | None = None, originals: Mapping[str, Any] | None = None) -> None:
        """`folder` is the study's, and `originals` maps the stand-ins that are in use already to their values."""
        self.originals: dict[str, Any] = dict(originals or {})
        self.is_on_file = True
        """Whether the study's file has all of its secrets, so that none came from `--set` alone."""
        self.has_hidden_names = False
        """Whether stored rows name an arm or a controller by something private."""
        self._folder = None if folder is None else os.path.normpath(folder)
        self._study_folders = [self._folder, os.path.realpath(self._folder)] if self._folder else []
        self._stand_ins = {repr(value): stand_in for stand_in, value in self.originals.items()}
        self._secret_keys: set[str] = set()
        self._columns: set[str] = set()
        """A log's, which may look like paths."""

    @property
    def secrets(self) -> dict[str, Any]:
        return {stand_in: value for stand_in, value in self.originals.items() if not _FOLDER.fullmatch(stand_in)}

    @property
    def folders(self) -> dict[str, str]:
        """Those outside the study's own."""
        inside = {STUDY_FOLDER, *self.secrets}
        return {stand_in: folder for stand_in, folder in self.originals.items() if stand_in not in inside}

    def learn(self, study: Mapping[str, Any]) -> None:
        """Give a stand-in to each private value among a study's keys."""
        self._columns.update(text for _, text in strings_in(study.get("log")) if not os.path.lexists(text))
        sections = {key: study[key] for key in (*_SECTIONS, *study) if key in study}
        for key, section in sections.items():
            if key in _BY_NAME and isinstance(section, Mapping):
                self._learn_secrets(list(section.values()), "", None)
            else:
                self._learn_secrets(section, key, None)
        self.public(sections)

    def _learn_secrets(self, value: Any, key: str, secret_key: str | None) -> None:
        """`secret_key` is the name of the secret that `value` is, or lies in."""
        if isinstance(value, list):
            for before, item in pairwise([None, *value]):
                if isinstance(before, str) and before.startswith("--") and is_secret_name(before) and "=" not in before:
                    self._learn_secrets(item, key, before.lstrip("-"))  # as on a command line
                elif secret_key or not isinstance(item, int | float):
                    self._learn_secrets(item, key, secret_key)
        elif isinstance(value, Mapping):
            if "kind" in value:  # a component, whatever it is called
                secret_key = None
            for path, item in value.items():
                *_, parent, name = f"{key}.{path}".split(".")
                is_secret = is_secret_name(f"{parent}_key" if name == "key" else name)
                self._learn_secrets(item, name, name if is_secret else secret_key)
        elif secret_key and _may_be_secret(value, is_named=key == secret_key):
            self._secret_keys.add(key)
            self._stand_in(secret_key, value)

    def _stand_in(self, name: str, value: Any) -> str:
        if repr(value) not in self._stand_ins:
            name = re.sub(r"[^\w-]", "_", name)
            numbered = (f"<hidden {name} {number}>" if number > 1 else f"<hidden {name}>" for number in count(1))
            stand_in = next(candidate for candidate in numbered if candidate not in self.originals)
            self.originals[stand_in] = value
            self._stand_ins[repr(value)] = stand_in
        return self._stand_ins[repr(value)]

    def public(self, value: Any, key: str = "") -> Any:
        """A study's value at `key`, or a name, with stand-ins from which it can be restored."""
        return self._public(value, key, (), {}, in_kwargs="kwargs" in key)

    def public_answer(self, answer: Any) -> Any:
        """As `public`, for a table that has sentences too."""
        return self._public(answer, "", _PROSE, {}, in_kwargs=False)

    def _public(self, value: Any, key: str, prose: Collection[str], done: dict[Any, Any], *, in_kwargs: bool) -> Any:
        """What is `done` is kept, since many arms share one table."""
        if value is None or isinstance(value, bool | float):
            return value
        if isinstance(value, list):
            return [self._public(item, key, prose, done, in_kwargs=in_kwargs) for item in value]
        if isinstance(value, Mapping):
            if (id(value), in_kwargs) not in done:
                table: dict[Any, Any] = {}
                done[id(value), in_kwargs] = table, value  # holding it keeps its id from being reused
                for name, item in value.items():
                    inner = key if key in prose else str(name)
                    is_passed_on = in_kwargs or "kwargs" in inner
                    public_name = self._public(name, "", (), done, in_kwargs=False)
                    table[public_name] = self._public(item, inner, prose, done, in_kwargs=is_passed_on)
            return done[id(value), in_kwargs][0]
        name = key.rpartition(".")[2]
        if (name in self._secret_keys or is_secret_name(name)) and repr(value) in self._stand_ins:
            return self._stand_ins[repr(value)]
        if not isinstance(value, str):
            return value
        if key in prose:
            return self.public_text(value)
        if (value, in_kwargs) not in done:
            done[value, in_kwargs] = self._public_string(value, hides_words=in_kwargs)
        return done[value, in_kwargs]

    def _public_string(self, text: str, *, hides_words: bool) -> str:
        """A secret that is an ordinary word is looked for only where it cannot be one of the study's own words."""
        if self._is_column(text):
            return text
        text = replace_credentials(text, self._stand_in)
        if is_private_path(text):
            text = self._public_path(text)
        else:
            text = replace_paths(text, self._public_path, self._known_folders())
        secrets = {secret: stand_in for stand_in, secret in self.secrets.items() if isinstance(secret, str)}
        wanted = {secret: stand_in for secret, stand_in in secrets.items() if hides_words or is_distinct(secret)}
        return replace_secrets(text, wanted)

    def _is_column(self, text: str) -> bool:
        return any(column.startswith(text) for column in self._columns)

    def _known_folders(self) -> list[str]:
        return [*self._study_folders, *self.folders.values()]

    def _below_study(self, path: str, folder: str) -> str | None:
        rest = path.removeprefix(folder)
        is_below = path.startswith(folder) and rest[:1] in ("", "/", "\\")
        return rest if is_below and not names_the_user(rest) else None

    def _public_path(self, path: str) -> str:
        if self._folder and (rest := self._below_study(path, self._folder)) is not None:
            self.originals[STUDY_FOLDER] = self._folder
            return STUDY_FOLDER + rest
        folder, rest = split_off_name(path)
        return self._stand_in("folder", folder) + rest

    def public_text(self, text: str) -> str:
        """Prose without any secret of the study or of the environment, and without the folders of any path."""
        # Paths go first, since a login is often the name of a home too.
        text = replace_paths(text, self._path_in_text, self._known_folders())
        return without_secrets(text, self.secrets.values())

    def _path_in_text(self, path: str) -> str:
        if self._is_column(path):
            return path
        for folder in self._study_folders:
            if (rest := self._below_study(path, folder)) is not None:
                return STUDY_FOLDER + rest
        return shortened(path)

    def public_error(self, text: str) -> str:
        """As `public_text`, for what users' code has raised, which may also name the user."""
        return replace_secrets(self.public_text(text), dict.fromkeys(user_names(), "<user>"))

    def restored(self, value: Any) -> Any:
        """`value` with the original of each stand-in that is known here."""
        if isinstance(value, list):
            return [self.restored(item) for item in value]
        if type(value) is dict:
            return {self.restored(key): self.restored(item) for key, item in value.items()}
        if not isinstance(value, str) or "<" not in value:
            return value
        originals = self.originals | ({STUDY_FOLDER: self._folder} if self._folder else {})
        if value in originals:
            return originals[value]
        # A folder's name may itself hold a secret's stand-in.
        restored = _STAND_IN.sub(lambda match: str(originals.get(match[0], match[0])), value)
        return restored if restored == value else self.restored(restored)


def strings_in(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each text in nested tables and lists, after its dotted path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list):
        for item in value:
            if not isinstance(item, int | float):
                yield from strings_in(item, path)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from strings_in(item, f"{path}.{key}".removeprefix("."))


def hidden_in(value: Any, path: str = "") -> list[str]:
    """The dotted paths at which a stand-in has the place of a value."""
    return list(dict.fromkeys(place for place, text in strings_in(value, path) if _STAND_IN.search(text)))


def refuse_stand_ins(value: Any, path: str = "") -> None:
    """Users' code must never be handed a stand-in, as if that were the value."""
    if hidden := hidden_in(value, path):
        raise InputError(
            f"{hidden[0]} has only the stand-in for a secret or a private path, which results leave out. Give its "
            "value, in the study or with --set."
        )


def _may_be_secret(value: Any, *, is_named: bool) -> bool:
    if isinstance(value, str):
        return bool(value.strip()) and not _STAND_IN.search(value)
    if isinstance(value, int):
        return is_named and value >= _SMALLEST_SECRET_NUMBER
    return value is not None and not isinstance(value, float)
