"""Taking known secrets out of text that repeats them."""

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
_SHORTEST_ECHO = 3
_SHORTEST_DISTINCT = 8
_LONGEST_WORD = 15


def without_secrets(text: str, secrets: Iterable[Any]) -> str:
    """Prose without the `secrets`, those of the environment, or any that show by their form."""
    known = [*secrets, *_secrets_in_environment()]
    echoes = dict.fromkeys((echo for secret in known for echo in _echoes(secret)), _HIDDEN)
    text = replace_secrets(_without_cut_secrets(text, echoes), echoes)
    return replace_credentials(text, lambda name, value: _HIDDEN)


def is_distinct(secret: str) -> bool:
    """Whether it would not turn up by chance, as a word or a number might."""
    if secret.isalpha() or secret.isdecimal():
        return len(secret) > _LONGEST_WORD
    return len(secret) >= _SHORTEST_DISTINCT


def _secrets_in_environment() -> list[str]:
    values = (value for name, value in os.environ.items() if is_secret_name(name))
    return [value for value in values if len(value) >= _SHORTEST_DISTINCT and not is_private_path(value)]


def _echoes(secret: Any) -> Iterator[str]:
    """The forms in which an error's text may repeat a secret."""
    if isinstance(secret, tuple):
        yield from (echo for part in secret for echo in _echoes(part))
        secret = ":".join(map(str, secret))
    if isinstance(secret, bytes):
        secret = secret.decode(errors="replace")
    if not isinstance(secret, str | int):
        return
    whole = str(secret).encode(errors="replace").decode()
    # A login has a user and a password, and a header has a scheme before its token.
    parts = [*whole.split(":", 1), re.sub(r"(?i)^(bearer|basic|token|api-key) ", "", whole)]
    for text in (whole, *parts):
        yield from (text, " ".join(text.split()), repr(text)[1:-1], json.dumps(text)[1:-1], repr(text.encode())[2:-1])
        yield from (quote(text, safe=""), quote(text), quote_plus(text), unquote(text))
    yield b64encode(unquote(whole).encode()).decode()


def replace_secrets(text: str, replacements: Mapping[str, str]) -> str:
    """One that is not distinct is replaced only as a whole word. Stand-ins that are there already stay whole."""
    present = [secret for secret in replacements if len(secret) >= _SHORTEST_ECHO and secret in text]
    if not present:
        return text
    patterns = [
        re.escape(secret) if is_distinct(secret) else rf"{_WORD_START}{re.escape(secret)}(?![^\W_])"
        for secret in sorted(present, key=len, reverse=True)
    ]
    pattern = "|".join(["<hidden[^<>]*>|<study folder>", *patterns])
    return re.sub(pattern, lambda match: replacements.get(match[0], match[0]), text)


def _without_cut_secrets(text: str, secrets: Collection[str]) -> str:
    """A long message is cut short with three dots, which may fall inside a secret."""
    *pieces, last = text.split("...")
    for place, piece in enumerate(pieces):
        starts = (secret[:size] for secret in secrets for size in range(_SHORTEST_ECHO, len(secret)))
        if cut := max(filter(piece.endswith, starts), key=len, default=""):
            pieces[place] = piece.removesuffix(cut) + _HIDDEN
    return "...".join([*pieces, last])
