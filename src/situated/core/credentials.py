"""Telling a secret by the name that it goes under, or by its form."""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import PurePath

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ALWAYS = re.compile(r"password|passwd|passphrase|(api|access|secret|private)key")
"""These make a name a secret's wherever they stand in it."""
_ENDING = re.compile(r"(token|secrets?|credentials?|authori[sz]ation|cookies?)$")
_LAST_WORDS = {"auth", "bearer", "creds", "jwt", "login", "pw", "pwd", "username", "webhook"}
_KEYS_THAT_UNLOCK = {
    *("account", "admin", "app", "auth", "client", "consumer", "decryption", "encryption", "hmac", "licence"),
    *("license", "master", "service", "session", "shared", "signing", "ssh", "subscription"),
    *("anthropic", "aws", "azure", "gemini", "hf", "openai", "wandb"),
}
_PASSES_THAT_UNLOCK = {"", "admin", "broker", "db", "ftp", "mqtt", "proxy", "smtp", "ssh", "user"}
_TOKENS_OF_A_MODEL = {
    *("action", "begin", "blank", "bos", "class", "cls", "end", "eos", "first", "goal", "image", "last", "mask"),
    *("max", "min", "next", "num", "pad", "padding", "per", "sep", "special", "start", "stop", "task", "unk"),
}
_ABOUT_A_SECRET = {"dir", "env", "field", "file", "header", "len", "length", "name", "path", "prompt", "type", "var"}
"""A name that ends in one of these says where a secret is kept, or what it is like."""
_FILLERS = {"b", "base", "dev", "hex", "prod", "str", "string", "test", "value"}

_IN_QUERIES = {"code", "key", "sig", "signature"}
"""Names that are secrets' only in a URL."""
_SECRET_FILES = {".env", ".netrc", ".pgpass"}
_TEXT_FILES = {"", ".cfg", ".conf", ".ini", ".json", ".toml", ".txt", ".yaml", ".yml"}
_KEY_FILES = {".env", ".key", ".pem"}

_LOGIN = re.compile(
    r"(?<=://)(?!<hidden[ >])[^\s/?#\"]+(?=@)"
    r"|(?<=://)[\w.%+-]+:(?!\d+[/?#])[^\s@<\"]+(?=@)"  # with a slash or a question mark that was not escaped
    r"|^[\w.-]+:[^\s@/<]+(?=@\w)"  # with no scheme
)
"""A user and a password before a host."""
_URL = re.compile(r"://(?:<hidden[^>]*>|[^\s'\"])+")
_RANDOM_PART = re.compile(r"(?<=[/:])(?=\w*\d)(?=\w*[a-z])(?=\w*[A-Z])[A-Za-z0-9]{20,}[\w-]*")
"""Of a URL's path, as a webhook has."""
_PARAMETER = re.compile(r"(?<=[?&#])(?P<name>[\w.\[\]-]+)=(?P<value>(?!<hidden[ >])[^\s&#,'\"]+)")
_QUOTED = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)(?:['"]\s*:|\s*=)\s*(?P<quote>['"])(?P<value>(?!<hidden[ >]).+?)(?P=quote)"""
)
_ASSIGNED = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)=(?P<value>(?!<hidden[ >])[^\s&;,'"()\[\]{}=][^\s&;,'"()\[\]{}]*)"""
)
_TOKEN = re.compile(
    r"(?<=Bearer )(?=[\w.~+/-]*\d)[\w.~+/-]{8,}=*"
    r"|\b(?:sk-[\w-]{20,}|hf_[A-Za-z0-9]{30,}|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abp]-[\w-]{20,}"
    r"|AKIA[A-Z0-9]{16}|AIza[\w-]{35}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+)"
)
"""Tokens whose issuers give them a form of their own."""
_NO_SECRETS = re.compile(r"true|false|none|null|\.\.\.|-?\d{1,3}|-?\d*\.\d+", re.IGNORECASE)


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
    before = "".join(words[-2:-1])
    if _ALWAYS.search("".join(words)) or last in _LAST_WORDS:
        return True
    if last in ("key", "keys"):
        return before in _KEYS_THAT_UNLOCK
    if last == "pass":
        return before in _PASSES_THAT_UNLOCK
    if last == "token":
        return before not in _TOKENS_OF_A_MODEL
    if last == "tokens":
        return before in ("access", "api", "auth")
    return bool(_ENDING.search(last))


def is_secret_file(name: str) -> bool:
    """Whether a file is named as one that holds a secret, so that a guess could be checked against its hash."""
    path = PurePath(name)
    is_named_so = path.suffix in _TEXT_FILES and is_secret_name(path.stem)
    return is_named_so or path.name in _SECRET_FILES or path.suffix in _KEY_FILES


def replace_credentials(text: str, stand_in: Callable[[str, str], str]) -> str:
    """`text` without the credentials that show by their form. `stand_in` is given each one's name and value."""

    def replace_value(match: re.Match[str]) -> str:
        name = match["name"].rpartition(".")[2].lstrip("-")
        is_in_query = match.re is _PARAMETER and name.lower().rpartition("-")[2] in _IN_QUERIES
        if not (is_in_query or is_secret_name(name)) or _NO_SECRETS.fullmatch(match["value"]):
            return match[0]
        before = match.string[match.start() : match.start("value")]
        after = match.string[match.end("value") : match.end()]
        return before + stand_in(name, match["value"]) + after

    def replace_token(match: re.Match[str]) -> str:
        return stand_in("token", match[0])

    if "@" in text:
        text = _LOGIN.sub(lambda match: stand_in("login", match[0]), text)
    if "=" in text or ":" in text:
        for pattern in (_PARAMETER, _QUOTED, _ASSIGNED):
            text = pattern.sub(replace_value, text)
    text = _URL.sub(lambda url: _RANDOM_PART.sub(replace_token, url[0]), text)
    return _TOKEN.sub(replace_token, text)
