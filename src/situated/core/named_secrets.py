"""Finding the values in a study that are secrets by the name that they go under.

A stand-in is the placeholder, such as `<hidden token>`, that evidence holds in place of a secret or a private path.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from situated.core.credentials import is_secret_name

STUDY_FOLDER = "<study folder>"
"""The stand-in for the folder of the study's file."""
STAND_IN = re.compile(rf"{STUDY_FOLDER}|<hidden [\w -]+>")
"""What evidence holds in place of a private value."""

_NAMED_BY_USERS = ("arms", "controllers", "metrics", "scan", "tasks")
"""The sections whose keys are names that users choose, so that an arm may be called "bad_token"."""
_SMALLEST_SECRET_NUMBER = 1000
"""By a rule of thumb, a smaller whole number is a setting and no secret, whatever its name."""


class NamedSecret(NamedTuple):
    """A secret value of a study."""

    name: str
    """The name that marks it as one. It may be that of a table in which the value lies, or of an option before it."""
    key: str
    """The key that holds the value itself."""
    value: Any


def find_secrets(study: Mapping[str, Any]) -> Iterator[NamedSecret]:
    """Yield the secrets among a study's keys, in the order in which they stand."""
    for key, section in study.items():
        if key in _NAMED_BY_USERS and isinstance(section, Mapping):
            yield from _secrets_in(list(section.values()), "", None)
        else:
            yield from _secrets_in(section, key, None)


def _secrets_in(value: Any, key: str, secret_name: str | None) -> Iterator[NamedSecret]:
    """Yield the secrets in the `value` of a `key`. `secret_name` is any name that has marked it as secret."""
    if isinstance(value, list):
        yield from _secrets_in_list(value, key, secret_name)
    elif isinstance(value, Mapping):
        yield from _secrets_in_table(value, key, secret_name)
    elif secret_name and _may_be_secret(value, is_named=key == secret_name):
        yield NamedSecret(secret_name, key, value)


def _secrets_in_list(items: list[Any], key: str, secret_name: str | None) -> Iterator[NamedSecret]:
    for before, item in pairwise([None, *items]):
        if isinstance(before, str) and _is_secret_option(before):
            yield from _secrets_in(item, key, before.lstrip("-"))
        elif secret_name or not isinstance(item, int | float):
            yield from _secrets_in(item, key, secret_name)


def _secrets_in_table(table: Mapping[Any, Any], key: str, secret_name: str | None) -> Iterator[NamedSecret]:
    if "kind" in table:  # It is a component, whatever it is called.
        secret_name = None
    for path, item in table.items():
        *_, parent, name = f"{key}.{path}".split(".")
        full_name = f"{parent}_key" if name == "key" else name
        if is_secret_name(full_name):
            yield from _secrets_in(item, name, name)
        else:
            yield from _secrets_in(item, name, secret_name)


def _is_secret_option(word: str) -> bool:
    """Whether a word is an option of a command line, such as `--token`, whose value is the next word."""
    return word.startswith("--") and is_secret_name(word) and "=" not in word


def _may_be_secret(value: Any, *, is_named: bool) -> bool:
    """Whether a value could be a secret. A number can only if it is large, and its own key `is_named` as one."""
    if isinstance(value, str):
        return bool(value.strip()) and not STAND_IN.search(value)
    if isinstance(value, int):
        return is_named and value >= _SMALLEST_SECRET_NUMBER
    return value is not None and not isinstance(value, float)
