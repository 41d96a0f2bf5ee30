"""Recognising a secret by its name or by its form. The lists of words here are rules of thumb."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import PurePath

# Names. Each is split into words, as in `api_key` or `hfToken`, and those are put in lower case.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_ANYWHERE = re.compile(r"password|passwd|passphrase|(api|access|secret|private)key")
"""What makes a name a secret's, wherever it stands in the name."""
_SECRET_ENDING = re.compile(r"(token|secrets?|credentials?|authori[sz]ation|cookies?)$")
"""What makes a name a secret's if its last word ends so, as in `accesstoken`."""
_SECRET_LAST_WORDS = {"auth", "bearer", "creds", "jwt", "login", "pw", "pwd", "username", "webhook"}
_KEYS_THAT_UNLOCK = {
    *("account", "admin", "app", "auth", "client", "consumer", "decryption", "encryption", "hmac", "licence"),
    *("license", "master", "service", "session", "shared", "signing", "ssh", "subscription"),
    *("anthropic", "aws", "azure", "gemini", "hf", "openai", "wandb"),
}
"""The words after which "key" names a secret."""
_PASSES_THAT_UNLOCK = {"", "admin", "broker", "db", "ftp", "mqtt", "proxy", "smtp", "ssh", "user"}
"""The words after which "pass" names a secret. It also does so alone."""
_TOKENS_OF_A_MODEL = {
    *("action", "begin", "blank", "bos", "class", "cls", "end", "eos", "first", "goal", "image", "last", "mask"),
    *("max", "min", "next", "num", "pad", "padding", "per", "sep", "special", "start", "stop", "task", "unk"),
}
"""The words after which "token" does not name a secret."""
_ABOUT_A_SECRET = {"dir", "env", "field", "file", "header", "len", "length", "name", "path", "prompt", "type", "var"}
"""A name that ends in one of these says where a secret is kept, or what it is like."""
_FILLERS = {"b", "base", "dev", "hex", "prod", "str", "string", "test", "value"}
"""Last words that change nothing, as in `token_b64`."""
_SECRET_IN_QUERIES = {"code", "key", "sig", "signature"}
"""Names that are secrets' only in a URL."""

# Files.
_SECRET_FILES = {".env", ".netrc", ".pgpass"}
_TEXT_SUFFIXES = {"", ".cfg", ".conf", ".ini", ".json", ".toml", ".txt", ".yaml", ".yml"}
_KEY_SUFFIXES = {".env", ".key", ".pem"}

# Forms in text. The look-aheads for `<hidden` leave alone what has been replaced already.
_LOGIN = re.compile(
    r"(?<=://)(?!<hidden[ >])[^\s/?#\"]+(?=@)"
    r"|(?<=://)[\w.%+-]+:(?!\d+[/?#])[^\s@<\"]+(?=@)"  # with a slash or a question mark that was not escaped
    r"|^[\w.-]+:[^\s@/<]+(?=@\w)"  # with no scheme
)
"""A user and a password before a host."""
_URL = re.compile(r"://(?:<hidden[^>]*>|[^\s'\"])+")
"""A URL from its `://` on, including any `<hidden ...>` inside it, which may have spaces."""
_RANDOM_PART = re.compile(r"(?<=[/:])(?=\w*\d)(?=\w*[a-z])(?=\w*[A-Z])[A-Za-z0-9]{20,}[\w-]*")
"""A long random part of a URL's path, as a webhook has."""
_PARAMETER = re.compile(r"(?<=[?&#])(?P<name>[\w.\[\]-]+)=(?P<value>(?!<hidden[ >])[^\s&#,'\"]+)")
"""A parameter of a URL's query, as in `?name=value`."""
_QUOTED = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)(?:['"]\s*:|\s*=)\s*(?P<quote>['"])(?P<value>(?!<hidden[ >]).+?)(?P=quote)"""
)
"""A value in quotes, as in `"name": "value"` or `name = "value"`."""
_ASSIGNED = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)=(?P<value>(?!<hidden[ >])[^\s&;,'"()\[\]{}=][^\s&;,'"()\[\]{}]*)"""
)
"""A bare value, as in `name=value`."""
_TOKEN = re.compile(
    r"(?<=Bearer )(?=[\w.~+/-]*\d)[\w.~+/-]{8,}=*"
    r"|\b(?:sk-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abp]-[\w-]{20,}"
    r"|AKIA[A-Z0-9]{16}|AIza[\w-]{35}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)"
)
"""A bearer token, a JSON Web Token, or a key with its issuer's prefix, such as `hf_` or `AKIA`."""
_NO_SECRETS = re.compile(r"true|false|none|null|\.\.\.|-?\d{1,3}|-?\d*\.\d+", re.IGNORECASE)
"""Values that are no secret under any name."""


@lru_cache(4096)
def is_secret_name(name: str) -> bool:
    """Whether a key is named as a secret is. `api_key` and `hfToken` are, and `key` and `max_tokens` are not."""
    words = [word.lower() for word in _WORD.findall(name)]
    while words and words[-1] in _FILLERS:
        words.pop()
    if words in (["user"], ["user", "name"]):
        return True
    if not words or words[-1] in _ABOUT_A_SECRET:
        return False
    last = words[-1]
    before_last = words[-2] if len(words) > 1 else ""
    if _SECRET_ANYWHERE.search("".join(words)) or last in _SECRET_LAST_WORDS:
        return True
    if last in ("key", "keys"):
        return before_last in _KEYS_THAT_UNLOCK
    if last == "pass":
        return before_last in _PASSES_THAT_UNLOCK
    if last == "token":
        return before_last not in _TOKENS_OF_A_MODEL
    if last == "tokens":
        return before_last in ("access", "api", "auth")
    return bool(_SECRET_ENDING.search(last))


def is_secret_file(name: str) -> bool:
    """Whether a file is named as one that holds a secret, so that a guess could be checked against its hash."""
    path = PurePath(name)
    if path.name in _SECRET_FILES or path.suffix in _KEY_SUFFIXES:
        return True
    return path.suffix in _TEXT_SUFFIXES and is_secret_name(path.stem)


def replace_credentials(text: str, stand_in: Callable[[str, str], str]) -> str:
    """Replace the credentials that show by their form, such as a URL's login or a bearer token.

    Args:
        text: Any text.
        stand_in: A function from a credential's name and value to what takes the value's place.
    """

    def replace_login(match: re.Match[str]) -> str:
        return stand_in("login", match[0])

    def replace_value(match: re.Match[str]) -> str:
        name = match["name"].rpartition(".")[2].lstrip("-")
        is_secret_in_query = match.re is _PARAMETER and name.lower().rpartition("-")[2] in _SECRET_IN_QUERIES
        if not (is_secret_in_query or is_secret_name(name)) or _NO_SECRETS.fullmatch(match["value"]):
            return match[0]
        before = match.string[match.start() : match.start("value")]
        after = match.string[match.end("value") : match.end()]
        return before + stand_in(name, match["value"]) + after

    def replace_token(match: re.Match[str]) -> str:
        return stand_in("token", match[0])

    def replace_random_parts(url: re.Match[str]) -> str:
        return _RANDOM_PART.sub(replace_token, url[0])

    if "@" in text:
        text = _LOGIN.sub(replace_login, text)
    if "=" in text or ":" in text:
        for pattern in (_PARAMETER, _QUOTED, _ASSIGNED):
            text = pattern.sub(replace_value, text)
    text = _URL.sub(replace_random_parts, text)
    return _TOKEN.sub(replace_token, text)
