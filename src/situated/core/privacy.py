"""What a study must not pass on to its evidence: secrets and private paths, each replaced by a placeholder.

Such a placeholder, as in `<hidden token>` or `<study folder>`, is called a stand-in.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from situated.core.credentials import is_secret_name, replace_credentials
from situated.core.echoes import is_distinct, replace_secrets, without_secrets
from situated.core.errors import InputError
from situated.core.named_secrets import STAND_IN, STUDY_FOLDER, find_secrets
from situated.core.private_paths import (
    is_private_path,
    names_the_user,
    replace_paths,
    shorten_path,
    split_off_name,
    user_names,
)

_FOLDER_STAND_IN = re.compile(rf"{STUDY_FOLDER}|<hidden folder( \d+)?>")
_SECTIONS = ("world", "controller", "controllers", "success", "metrics", "tasks", "stack", "arms", "sweep", "grid")
"""The order in which stand-ins are numbered. What may be added to a run comes last, and so renumbers nothing."""
_PROSE_KEYS = ("conditions", "reason", "typed", "warnings")
"""The keys under which an answer or a ledger's line holds sentences."""


class Privacy:
    """The private values of one study, and their stand-ins.

    A stand-in, such as `<hidden token>`, follows from a key's name and from nothing in its value. It is thus the same
    after a secret has been changed, and no guess can be checked against it.

    Args:
        folder: The study's folder.
        originals: The stand-ins that are in use already, each with its value.
    """

    def __init__(self, folder: Path | None = None, originals: Mapping[str, Any] | None = None) -> None:
        self.originals: dict[str, Any] = dict(originals or {})
        """Each private value, by its stand-in."""
        self.has_secrets_on_file = True
        """Whether the study's file has all of its secrets, so that none came from `--set` alone."""
        self.has_hidden_names = False
        """Whether stored rows name an arm or a controller by something private."""
        self._folder: str | None = None
        self._study_folders: list[str] = []
        """The study's folder as it was given, and with its links followed."""
        if folder is not None:
            self._folder = os.path.normpath(folder)
            self._study_folders = [self._folder, os.path.realpath(self._folder)]
        self._stand_ins = {repr(value): stand_in for stand_in, value in self.originals.items()}
        self._secret_keys: set[str] = set()
        self._log_columns: set[str] = set()
        """The names of a log's columns, which may look like paths."""

    @property
    def secrets(self) -> dict[str, Any]:
        """The private values that are not folders, by stand-in."""
        return {
            stand_in: value for stand_in, value in self.originals.items() if not _FOLDER_STAND_IN.fullmatch(stand_in)
        }

    @property
    def folders(self) -> dict[str, str]:
        """The private folders other than the study's own, by stand-in."""
        others = {STUDY_FOLDER, *self.secrets}
        return {stand_in: folder for stand_in, folder in self.originals.items() if stand_in not in others}

    def learn(self, study: Mapping[str, Any]) -> None:
        """Give a stand-in to each private value among a study's keys."""
        self._log_columns.update(text for _, text in strings_in(study.get("log")) if not os.path.lexists(text))
        sections = {key: study[key] for key in (*_SECTIONS, *study) if key in study}
        for secret in find_secrets(sections):
            self._secret_keys.add(secret.key)
            self._stand_in_for(secret.name, secret.value)
        # Paths, and credentials inside texts, get their stand-ins when they are first hidden.
        self.hide(sections)

    def hide(self, value: Any, key: str = "") -> Any:
        """Put stand-ins in a name, or in a study's value at the dotted path `key`. `restore` undoes it."""
        return self._hide(value, key, (), {}, in_kwargs="kwargs" in key)

    def hide_in_answer(self, answer: Any) -> Any:
        """Put stand-ins in a table as `hide` does, and pass its sentences through `hide_in_text`."""
        return self._hide(answer, "", _PROSE_KEYS, {}, in_kwargs=False)

    def hide_in_text(self, text: str) -> str:
        """Take out of prose each secret of the study or of the environment, and the folders of each path."""
        # Paths go first, since a login is often the name of a home too.
        text = replace_paths(text, self._shorten_path, self._known_folders())
        return without_secrets(text, self.secrets.values())

    def hide_in_error(self, text: str) -> str:
        """Clean what users' code has raised as `hide_in_text` does, and take the user's name out too."""
        return replace_secrets(self.hide_in_text(text), dict.fromkeys(user_names(), "<user>"))

    def restore(self, value: Any) -> Any:
        """Put back, throughout `value`, the original of each stand-in that is known here."""
        if isinstance(value, list):
            return [self.restore(item) for item in value]
        if type(value) is dict:
            return {self.restore(key): self.restore(item) for key, item in value.items()}
        if not isinstance(value, str) or "<" not in value:
            return value
        originals = dict(self.originals)
        if self._folder:
            originals[STUDY_FOLDER] = self._folder
        if value in originals:
            return originals[value]
        restored = STAND_IN.sub(lambda match: str(originals.get(match[0], match[0])), value)
        if restored == value:
            return restored
        return self.restore(restored)  # A folder's name may itself hold a secret's stand-in.

    def _stand_in_for(self, name: str, value: Any) -> str:
        """Give a value's stand-in. A new one is made from the `name`, with a number if that is taken."""
        if repr(value) not in self._stand_ins:
            name = re.sub(r"[^\w-]", "_", name)
            stand_in = f"<hidden {name}>"
            number = 1
            while stand_in in self.originals:
                number += 1
                stand_in = f"<hidden {name} {number}>"
            self.originals[stand_in] = value
            self._stand_ins[repr(value)] = stand_in
        return self._stand_ins[repr(value)]

    def _hide(self, value: Any, key: str, prose_keys: Collection[str], memo: dict[Any, Any], *, in_kwargs: bool) -> Any:
        """Copy a value without what is private in it.

        Args:
            value: Any value of a study or an answer.
            key: The key that holds it, or the key of prose under which it lies.
            prose_keys: The keys that hold sentences.
            memo: The tables and texts that have been done already, since many arms share one table.
            in_kwargs: Whether it lies in keywords that are passed on to users' code.
        """
        if value is None or isinstance(value, bool | float):
            return value
        if isinstance(value, list):
            return [self._hide(item, key, prose_keys, memo, in_kwargs=in_kwargs) for item in value]
        if isinstance(value, Mapping):
            return self._hide_in_table(value, key, prose_keys, memo, in_kwargs=in_kwargs)
        name = key.rpartition(".")[2]
        if (name in self._secret_keys or is_secret_name(name)) and repr(value) in self._stand_ins:
            return self._stand_ins[repr(value)]
        if not isinstance(value, str):
            return value
        if key in prose_keys:
            return self.hide_in_text(value)
        if (value, in_kwargs) not in memo:
            memo[value, in_kwargs] = self._hide_in_string(value, hides_words=in_kwargs)
        return memo[value, in_kwargs]

    def _hide_in_table(
        self, table: Mapping[Any, Any], key: str, prose_keys: Collection[str], memo: dict[Any, Any], *, in_kwargs: bool
    ) -> Any:
        memo_key = (id(table), in_kwargs)
        if memo_key in memo:
            return memo[memo_key][0]
        public_table: dict[Any, Any] = {}
        memo[memo_key] = (public_table, table)  # Holding the table keeps its id from being reused.
        for name, item in table.items():
            item_key = key if key in prose_keys else str(name)
            is_passed_on = in_kwargs or "kwargs" in item_key
            public_name = self._hide(name, "", (), memo, in_kwargs=False)
            public_table[public_name] = self._hide(item, item_key, prose_keys, memo, in_kwargs=is_passed_on)
        return public_table

    def _hide_in_string(self, text: str, *, hides_words: bool) -> str:
        """Put stand-ins in a text that is a value, and not prose.

        A secret that is an ordinary word is looked for only with `hides_words`, which is for places where it cannot
        be one of the study's own words.
        """
        if self._is_log_column(text):
            return text
        text = replace_credentials(text, self._stand_in_for)
        if is_private_path(text):
            text = self._hide_folder(text)
        else:
            text = replace_paths(text, self._hide_folder, self._known_folders())
        replacements = {}
        for stand_in, secret in self.secrets.items():
            if isinstance(secret, str) and (hides_words or is_distinct(secret)):
                replacements[secret] = stand_in
        return replace_secrets(text, replacements)

    def _hide_folder(self, path: str) -> str:
        """Put a stand-in in place of a path's folder, so that the path can be restored."""
        if self._folder:
            rest = _rest_below(path, self._folder)
            if rest is not None:
                self.originals[STUDY_FOLDER] = self._folder
                return STUDY_FOLDER + rest
        folder, name = split_off_name(path)
        return self._stand_in_for("folder", folder) + name

    def _shorten_path(self, path: str) -> str:
        """Drop the folder of a path in prose, which nobody has to restore."""
        if self._is_log_column(path):
            return path
        for folder in self._study_folders:
            rest = _rest_below(path, folder)
            if rest is not None:
                return STUDY_FOLDER + rest
        return shorten_path(path)

    def _is_log_column(self, text: str) -> bool:
        return any(column.startswith(text) for column in self._log_columns)

    def _known_folders(self) -> list[str]:
        return [*self._study_folders, *self.folders.values()]


def _rest_below(path: str, folder: str) -> str | None:
    """Give what follows `folder` in a path. None if the path lies elsewhere, or if that part names the user."""
    rest = path.removeprefix(folder)
    is_below = path.startswith(folder) and rest[:1] in ("", "/", "\\")
    if not is_below or names_the_user(rest):
        return None
    return rest


def strings_in(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield each text in nested tables and lists, after its dotted path. `path` is that of `value` itself."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, list):
        for item in value:
            if not isinstance(item, int | float):
                yield from strings_in(item, path)
    elif isinstance(value, Mapping):
        for key, item in value.items():
            yield from strings_in(item, f"{path}.{key}".removeprefix("."))


def find_stand_ins(value: Any, path: str = "") -> list[str]:
    """List the dotted paths at which a stand-in has the place of a value."""
    places = (place for place, text in strings_in(value, path) if STAND_IN.search(text))
    return list(dict.fromkeys(places))


def refuse_stand_ins(value: Any, path: str = "") -> None:
    """Refuse keys that hold a stand-in, since users' code must never be handed one as if it were the value."""
    if hidden := find_stand_ins(value, path):
        raise InputError(
            f"{hidden[0]} has only the stand-in for a secret or a private path, which results leave out. Give its "
            "value, in the study or with --set."
        )
