"""Redacting known secrets from text, such as an error's message. An echo is a form in which text may repeat one."""

import json
import os
import re
from base64 import b64encode
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from situated.core.credentials import is_secret_name, replace_credentials
from situated.core.private_paths import is_private_path

_HIDDEN = "<hidden>"
_WORD_START = r"(?:(?<![^\W_])|(?<=%[0-9A-F]{2}))"
"""A place that follows no letter or digit, unless those are a URL's escape such as `%20`."""
_WORD_END = r"(?![^\W_])"
"""A place that no letter or digit follows."""
_STAND_INS = "<hidden[^<>]*>|<study folder>"
"""The placeholders that an earlier redaction has left."""
_SCHEME = re.compile(r"(?i)^(bearer|basic|token|api-key) ")
"""The authentication scheme before the token in an HTTP header."""

_SHORTEST_ECHO = 3
"""The fewest characters that are looked for in text."""
_SHORTEST_DISTINCT = 8
"""The fewest characters of a mixed kind that would not turn up by chance."""
_LONGEST_WORD = 15
"""The most letters alone, or digits alone, that might turn up by chance."""


def without_secrets(text: str, secrets: Iterable[Any]) -> str:
    """Take out of prose the `secrets`, those of the environment, and any that show by their form."""
    replacements = {}
    for secret in [*secrets, *_secrets_in_environment()]:
        for echo in _echoes_of(secret):
            replacements[echo] = _HIDDEN
    text = _hide_cut_secrets(text, replacements)
    text = replace_secrets(text, replacements)
    return replace_credentials(text, lambda name, value: _HIDDEN)


def is_distinct(secret: str) -> bool:
    """Whether a secret would not turn up by chance, as a word or a number might."""
    if secret.isalpha() or secret.isdecimal():
        return len(secret) > _LONGEST_WORD
    return len(secret) >= _SHORTEST_DISTINCT


def replace_secrets(text: str, replacements: Mapping[str, str]) -> str:
    """Replace each secret in `text` by what `replacements` gives for it.

    A secret that is not distinct is replaced only as a whole word. Stand-ins that are there already stay whole.
    """
    present = [secret for secret in replacements if len(secret) >= _SHORTEST_ECHO and secret in text]
    if not present:
        return text
    patterns = [_STAND_INS]
    # The longest go first, so that a secret that begins with another is replaced whole.
    for secret in sorted(present, key=len, reverse=True):
        if is_distinct(secret):
            patterns.append(re.escape(secret))
        else:
            patterns.append(_WORD_START + re.escape(secret) + _WORD_END)
    return re.sub("|".join(patterns), lambda match: replacements.get(match[0], match[0]), text)


def _secrets_in_environment() -> list[str]:
    values = (value for name, value in os.environ.items() if is_secret_name(name))
    return [value for value in values if len(value) >= _SHORTEST_DISTINCT and not is_private_path(value)]


def _echoes_of(secret: Any) -> Iterator[str]:
    """Yield the forms in which an error's text may repeat a secret."""
    if isinstance(secret, tuple):
        for part in secret:
            yield from _echoes_of(part)
        secret = ":".join(map(str, secret))
    if isinstance(secret, bytes):
        secret = secret.decode(errors="replace")
    if not isinstance(secret, str | int):
        return
    whole = str(secret).encode(errors="replace").decode()
    # A login has a user and a password, and a header has a scheme before its token.
    for text in (whole, *whole.split(":", 1), _SCHEME.sub("", whole)):
        yield from _spellings_of(text)
    # HTTP basic authentication sends a login in Base64.
    yield b64encode(unquote(whole).encode()).decode()


def _spellings_of(text: str) -> list[str]:
    """List the ways in which Python, JSON and URLs write a text, without their quotes."""
    return [
        text,
        " ".join(text.split()),
        repr(text)[1:-1],
        json.dumps(text)[1:-1],
        repr(text.encode())[2:-1],
        quote(text, safe=""),
        quote(text),
        quote_plus(text),
        unquote(text),
    ]


def _hide_cut_secrets(text: str, secrets: Collection[str]) -> str:
    """Hide the start of a secret that stands before three dots, where a long message has been cut short."""
    *pieces, last = text.split("...")
    for place, piece in enumerate(pieces):
        starts = (secret[:size] for secret in secrets for size in range(_SHORTEST_ECHO, len(secret)))
        longest_start = max(filter(piece.endswith, starts), key=len, default="")
        if longest_start:
            pieces[place] = piece.removesuffix(longest_start) + _HIDDEN
    return "...".join([*pieces, last])
