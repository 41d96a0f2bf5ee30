import os
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from situated.controllers.base import Controller, Plant, Policy
from situated.core.component import Channels, FieldCheck, numeric
from situated.core.errors import InputError, needs_extra
from situated.core.limits import DEEPEST_NESTING
from situated.usercode.loading import UserCode

Seconds = Annotated[float, numeric(least=0.001, most=86_400)]


def _inputs(value: Any, depth: int = 0) -> Any:
    is_table = isinstance(value, dict) and value and depth < DEEPEST_NESTING
    is_list = isinstance(value, list) and value and all(type(item) in (int, str) for item in value)
    if not (is_table or (depth and (is_list or isinstance(value, str)))):
        raise ValueError('must map each of the server\'s keys to a key of the reading, a list of channels or "*"')
    return {key: _inputs(item, depth + 1) for key, item in value.items()} if is_table else value


class Openpi(Controller):
    """A policy server that speaks openpi's websocket protocol."""

    READS_PROMPT = True

    kind: Literal["openpi"] = "openpi"
    url: str
    inputs: Annotated[dict[str, Any], FieldCheck(_inputs, "a table of the server's keys", {"type": "object"})]
    """For each of the server's keys: a key of a Dict reading, a list of channels, or "*" for the whole reading."""
    prompt: str | None = None
    output: str = "actions"
    columns: Channels | None = None
    """Which of each action's numbers are the command, where the server pads them. Default: all."""
    api_key_env: str | None = None
    """The name of the environment variable that holds the API key."""
    connect_timeout: Seconds = 10.0
    reply_timeout: Seconds = 60.0

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """These are refused without being quoted, since they may hold a secret."""
        remedy = "Keep the key in an environment variable, and give that variable's name as api_key_env."
        try:
            url = urlsplit(str(table.get("url", "ws://host")))
            is_address = url.scheme in ("ws", "wss") and url.hostname and url.port != 0
        except ValueError:
            is_address = False
        if not is_address:
            raise InputError(f'{path}.url must look like "ws://127.0.0.1:8000" or "wss://host".')
        if url.username or url.password or url.query:
            raise InputError(f"{path}.url has a user, a password or a query, which the evidence would keep. {remedy}")
        if "api_key" in table or not str(table.get("api_key_env", "NAME")).isidentifier():
            raise InputError(f"{path}: an API key does not belong in a study, which the evidence keeps. {remedy}")
        return table

    def names_code(self) -> bool:
        return True

    def open(self, world: Plant, code: UserCode) -> Policy:
        with needs_extra("openpi", "msgpack", "websockets"):
            from situated.controllers.openpi_link import Link
            from situated.controllers.openpi_policy import OpenpiPolicy
        if (self.prompt is not None or any(world.prompts)) and "prompt" in self.inputs:
            raise InputError("inputs has a key named prompt, which the prompt would replace. Keep one of them.")
        key = os.environ.get(self.api_key_env, "").strip() if self.api_key_env else None
        if key is not None and not (key and key.isascii() and key.isprintable()):
            raise InputError("the environment variable that api_key_env names holds no API key. Set it first.")
        link = Link(self.url, key, self.connect_timeout, self.reply_timeout)
        return OpenpiPolicy(world, link, self.inputs, self.prompt, self.output, self.columns, self.chunk or 1)
