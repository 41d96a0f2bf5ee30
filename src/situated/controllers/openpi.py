"""The keys of the controller that asks a policy server. Its libraries are imported only when one is opened."""

import os
from typing import Annotated, Any, Literal
from urllib.parse import SplitResult, urlsplit

from situated.controllers.base import Controller, Plant, Policy
from situated.core.errors import InputError, needs_extra
from situated.core.fields import Channels, FieldCheck, numeric
from situated.core.limits import DEEPEST_NESTING
from situated.usercode.loading import UserCode

Seconds = Annotated[float, numeric(least=0.001, most=86_400)]


def _check_inputs(table: Any, depth: int = 0) -> dict[str, Any]:
    """Check a table of the server's keys, each with a key of the reading, a list of channels or a further table."""
    if not (isinstance(table, dict) and table and depth < DEEPEST_NESTING):
        raise ValueError('must map each of the server\'s keys to a key of the reading, a list of channels or "*"')
    checked = {}
    for key, source in table.items():
        if isinstance(source, str) or _is_channel_list(source):
            checked[key] = source
        else:
            checked[key] = _check_inputs(source, depth + 1)
    return checked


def _is_channel_list(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and all(type(item) in (int, str) for item in value)


def _parse_websocket_url(text: str) -> SplitResult | None:
    """Split a URL into its parts. None if it is not the address of a websocket."""
    try:
        url = urlsplit(text)
        if url.scheme in ("ws", "wss") and url.hostname and url.port != 0:
            return url
    except ValueError:
        pass
    return None


class Openpi(Controller):
    """A policy server that speaks openpi's websocket protocol."""

    READS_PROMPT = True

    kind: Literal["openpi"] = "openpi"
    url: str
    """The server's address, such as "ws://127.0.0.1:8000"."""
    inputs: Annotated[dict[str, Any], FieldCheck(_check_inputs, "a table of the server's keys", {"type": "object"})]
    """For each of the server's keys: a key of a Dict reading, a list of channels, or "*" for the whole reading."""
    prompt: str | None = None
    """What is sent as "prompt" in a task that has none of its own."""
    output: str = "actions"
    """The key of the reply that holds the actions."""
    columns: Channels | None = None
    """Which of each action's numbers are the command, where the server pads them. Default: all."""
    api_key_env: str | None = None
    """The name of the environment variable that holds the API key."""
    connect_timeout: Seconds = 10.0
    """Seconds to wait for a connection."""
    reply_timeout: Seconds = 60.0
    """Seconds to wait for each reply."""

    @classmethod
    def gather_keys(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """Refuse a bad URL or an API key here, since a field's own check would quote what may be a secret."""
        remedy = "Keep the key in an environment variable, and give that variable's name as api_key_env."
        url = _parse_websocket_url(str(table.get("url", "ws://host")))  # A missing URL has its own message.
        if url is None:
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
        link = Link(self.url, self._read_api_key(), self.connect_timeout, self.reply_timeout)
        return OpenpiPolicy(
            world,
            link,
            inputs=self.inputs,
            prompt=self.prompt,
            output=self.output,
            columns=self.columns,
            chunk=self.chunk or 1,
        )

    def _read_api_key(self) -> str | None:
        if not self.api_key_env:
            return None
        key = os.environ.get(self.api_key_env, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            raise InputError("the environment variable that api_key_env names holds no API key. Set it first.")
        return key
