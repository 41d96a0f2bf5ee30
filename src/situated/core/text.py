"""Values as a user would type or say them."""

import json
from collections.abc import Callable, Mapping


def format_value(value: object, *, quote: bool = True) -> str:
    """Write a value in a compact form like TOML's. Arm names are made of these, so the form must not change.

    Args:
        value: Any value. A function, a class or another object is given by its name or its type's.
        quote: Whether text stands in quotes.
    """
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if quote else value
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{key}={format_value(item, quote=quote)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(format_value(item, quote=quote) for item in value) + "]"
    if isinstance(value, int | float) or value is None:
        return repr(value)
    if name := getattr(value, "__qualname__", None):
        return str(name)
    return type(value).__qualname__


def make_value_formatter() -> Callable[[object], str]:
    """Make a `format_value` without quotes that caches its results, for values that many arms have alike."""
    spellings: dict[str, str] = {}

    def spell_once(value: object) -> str:
        key = repr(value)
        if key not in spellings:
            spellings[key] = format_value(value, quote=False)
        return spellings[key]

    return spell_once


def truncate(text: str, most: int = 80) -> str:
    """Put a text on one line of at most `most` characters, which ends in three dots if it was cut."""
    line = " ".join(text.split())
    if len(line) <= most:
        return line
    return line[: most - len("...")] + "..."


def format_count(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 step", "2,000 steps" or "3 classes"."""
    if count == 1:
        return f"{count:,} {noun}"
    ending = "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def escape_unprintable(words: str) -> str:
    """Escape the characters that a terminal would act on or not show, such as a newline."""
    if words.isprintable():
        return words
    return "".join(map(_escape_unprintable, words))


def _escape_unprintable(character: str) -> str:
    if character.isprintable():
        return character
    return character.encode("unicode_escape").decode()
