"""Values as a user would type or say them."""

import json
from collections.abc import Callable, Mapping


def spell(value: object, *, quote: bool = True) -> str:
    """A value in compact TOML-like form. Arm names are made of these, so the form must not change."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if quote else value
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}={spell(item, quote=quote)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(spell(item, quote=quote) for item in value) + "]"
    if isinstance(value, int | float) or value is None:
        return repr(value)
    return str(getattr(value, "__qualname__", None) or type(value).__qualname__)


def speller() -> Callable[[object], str]:
    """`spell` without quotes, for values that many arms have alike."""
    known: dict[str, str] = {}
    return lambda value: known.get(key := repr(value)) or known.setdefault(key, spell(value, quote=False))


def brief(text: str, most: int = 80) -> str:
    """One line of at most `most` characters."""
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 3] + "..."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def printable(words: str) -> str:
    if words.isprintable():
        return words
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode() for character in words
    )
