"""A websocket server on the loopback address that speaks openpi's protocol."""

import threading
from contextlib import contextmanager, suppress

import msgpack
import numpy as np
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve


def actions(values):
    values = np.asarray(values, "<f4")
    table = {b"__ndarray__": True, b"data": values.tobytes(), b"dtype": "<f4", b"shape": list(values.shape)}
    return msgpack.packb({"actions": table, "server_timing": {"infer_ms": 1.0}})


@contextmanager
def server(answer, key=None):
    """`answer(question, connection)` gives the reply, or None for no reply."""

    def handle(connection):
        with suppress(ConnectionClosed):
            connection.send(msgpack.packb({"model": "test"}))
            for message in connection:
                if (reply := answer(msgpack.unpackb(message), connection)) is not None:
                    connection.send(reply)

    def admit(connection, request):
        if request.headers.get("Authorization") != (key and f"Api-Key {key}"):
            return connection.respond(401, "no")
        return None

    with serve(handle, "127.0.0.1", 0, process_request=admit, compression=None, max_size=None) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{running.socket.getsockname()[1]}"
