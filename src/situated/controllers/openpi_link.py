"""A connection to a policy server: msgpack maps with NumPy arrays in them, over a websocket, in bounded time."""

import socket
import threading
from contextlib import suppress
from typing import Any, Literal
from urllib.parse import urlsplit

import msgpack
import numpy as np
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from situated.core.text import truncate

_LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
"""These are reached without any proxy."""


class LinkFault(Exception):
    """What the server did, worded to follow "the server"."""


def _encode_numpy(value: Any) -> Any:
    """Turn a NumPy array or scalar into the map that openpi uses for it.

    The keys are byte strings. A server would take text keys for an ordinary map, without an error.
    """
    if isinstance(value, np.ndarray):
        return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": value.dtype.str, b"shape": value.shape}
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": value.dtype.str}
    raise TypeError(f"a {type(value).__name__} cannot be sent")


def _decode_numpy(table: dict[Any, Any]) -> Any:
    """Turn a map back into a NumPy array or scalar, if it stands for one."""
    if b"__ndarray__" in table:
        return np.frombuffer(table[b"data"], np.dtype(table[b"dtype"])).reshape(table[b"shape"])
    if b"__npgeneric__" in table:
        return np.dtype(table[b"dtype"]).type(table[b"data"])
    return table


def pack(message: Any) -> bytes:
    """Encode a message, which may hold NumPy values, as openpi does."""
    return bytes(msgpack.packb(message, default=_encode_numpy))


def unpack(data: bytes) -> Any:
    """Decode a message that `pack` or openpi encoded."""
    return msgpack.unpackb(data, object_hook=_decode_numpy, strict_map_key=False)


class Link:
    """A connection to a server, which is opened when it is needed. Its timeouts are in seconds.

    After a fault it hangs up, so that a late reply can never be taken for the answer to another question.
    """

    def __init__(self, url: str, key: str | None, connect_timeout: float, reply_timeout: float) -> None:
        self.url = url
        self._key = key
        self._connect_timeout = connect_timeout
        self._reply_timeout = reply_timeout
        self._connection: ClientConnection | None = None

    def open(self) -> Any:
        """Connect, and give the metadata that the server starts with."""
        headers = None
        if self._key:
            headers = {"Authorization": f"Api-Key {self._key}"}
        is_local = urlsplit(self.url).hostname in _LOCAL_HOSTS
        proxy: Literal[True] | None = None if is_local else True  # True means whichever the environment names.
        try:
            self._connection = connect(
                self.url,
                additional_headers=headers,
                compression=None,
                max_size=None,
                open_timeout=self._connect_timeout,
                ping_interval=None,  # A slow inference blocks the server, pings included.
                close_timeout=1,
                proxy=proxy,
            ).__enter__()
        except InvalidStatus as error:
            raise LinkFault(f"refused the connection with HTTP {error.response.status_code}") from None
        except TimeoutError:
            raise LinkFault(f"did not accept a connection within {self._connect_timeout:g} s") from None
        except (OSError, WebSocketException) as error:
            raise LinkFault(f"could not be reached ({self._without_key(str(error))})") from None
        return self._exchange(None, self._connect_timeout)

    def ask(self, question: dict[str, Any]) -> Any:
        """Send a question, connecting first if need be, and give the reply."""
        if self._connection is None:
            self.open()
        return self._exchange(pack(question), self._reply_timeout)

    def _exchange(self, question: bytes | None, seconds: float) -> Any:
        """Send any question, and wait for a message. Both together take no more than `seconds`."""
        connection = self._connection
        assert connection is not None
        expired = threading.Event()

        def expire() -> None:  # Sending has no timeout of its own, and blocks if the server stops reading.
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
            # A reply in text is the server's traceback.
            last_line = reply.strip().rpartition("\n")[2]
            problem = f"reported an error: {self._without_key(last_line)}"
        except (ConnectionClosed, OSError):
            problem = "closed the connection"
            if expired.is_set():
                problem = f"gave no reply within {seconds:g} s"
        except (ValueError, TypeError, KeyError, msgpack.UnpackException):
            problem = "sent a reply that is not openpi's msgpack"
        finally:
            alarm.cancel()
        self.close()
        raise LinkFault(problem)

    def _without_key(self, words: str) -> str:
        """Shorten words from outside for a message, and take the API key out of them."""
        if self._key:
            words = words.replace(self._key, "[the API key]")
        return truncate(words, 300)

    def close(self) -> None:
        """Hang up. The next question connects again."""
        if self._connection is not None:
            self._connection.close()
        self._connection = None
