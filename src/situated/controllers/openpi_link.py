"""A connection to a policy server: msgpack maps with NumPy arrays in them, over a websocket, in bounded time."""

import socket
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import msgpack
import numpy as np
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from situated.core.text import brief


class LinkFault(Exception):
    """What the server did, worded to follow "the server"."""


def _packed(value: Any) -> Any:
    """The keys are byte strings. A server would take text keys for an ordinary map, without an error."""
    if isinstance(value, np.ndarray):
        return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": value.dtype.str, b"shape": value.shape}
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": value.dtype.str}
    raise TypeError(f"a {type(value).__name__} cannot be sent")


def _unpacked(table: dict[Any, Any]) -> Any:
    if b"__ndarray__" in table:
        return np.frombuffer(table[b"data"], np.dtype(table[b"dtype"])).reshape(table[b"shape"])
    return np.dtype(table[b"dtype"]).type(table[b"data"]) if b"__npgeneric__" in table else table


def pack(message: Any) -> bytes:
    return bytes(msgpack.packb(message, default=_packed))


def unpack(data: bytes) -> Any:
    return msgpack.unpackb(data, object_hook=_unpacked, strict_map_key=False)


class Link:
    """After a fault it hangs up, so that a late reply can never be taken for the answer to another question."""

    def __init__(self, url: str, key: str | None, connect_timeout: float, reply_timeout: float) -> None:
        self.url, self._key, self._connect_timeout, self._reply_timeout = url, key, connect_timeout, reply_timeout
        self._connection: ClientConnection | None = None

    def open(self) -> Any:
        """Connect, and give the metadata that the server starts with."""
        is_local = urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")
        try:
            self._connection = connect(
                self.url,
                additional_headers={"Authorization": f"Api-Key {self._key}"} if self._key else None,
                compression=None,
                max_size=None,
                open_timeout=self._connect_timeout,
                ping_interval=None,  # a slow inference blocks the server, pings included
                close_timeout=1,
                proxy=None if is_local else True,
            ).__enter__()
        except InvalidStatus as error:
            raise LinkFault(f"refused the connection with HTTP {error.response.status_code}") from None
        except TimeoutError:
            raise LinkFault(f"did not accept a connection within {self._connect_timeout:g} s") from None
        except (OSError, WebSocketException) as error:
            raise LinkFault(f"could not be reached ({self._without_key(str(error))})") from None
        return self._exchange(None, self._connect_timeout)

    def ask(self, question: dict[str, Any]) -> Any:
        if self._connection is None:
            self.open()
        return self._exchange(pack(question), self._reply_timeout)

    def _exchange(self, question: bytes | None, seconds: float) -> Any:
        connection, expired = self._connection, threading.Event()
        assert connection is not None

        def expire() -> None:  # sending has no timeout of its own, and blocks if the server stops reading
            expired.set()
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_RDWR)

        alarm = threading.Timer(seconds, expire)
        alarm.start()
        try:
            if question is not None:
                connection.send(question)
            reply = connection.recv()
            if isinstance(reply, bytes):
                return unpack(reply)
            problem = f"reported an error: {self._without_key(reply.strip().rpartition(chr(10))[2])}"
        except (ConnectionClosed, OSError):
            problem = f"gave no reply within {seconds:g} s" if expired.is_set() else "closed the connection"
        except (ValueError, TypeError, KeyError, msgpack.UnpackException):
            problem = "sent a reply that is not openpi's msgpack"
        finally:
            alarm.cancel()
        self.close()
        raise LinkFault(problem)

    def _without_key(self, words: str) -> str:
        return brief(words.replace(self._key, "[the API key]") if self._key else words, 300)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = None
