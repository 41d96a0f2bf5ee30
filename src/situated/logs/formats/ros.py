"""ROS 1 bags and ROS 2 bags, through rosbags. No ROS installation is needed."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from situated.core.errors import InputError, needs_extra
from situated.core.text import brief
from situated.logs.topics.recording import Decoder, Messages, Raw, Span

METADATA = "metadata.yaml"
_DISTRIBUTIONS = ("HUMBLE", "JAZZY", "GALACTIC", "FOXY", "DASHING", "KILTED")
"""Those whose types may be in a bag that defines none, the likeliest first. Iron's are Jazzy's or Humble's."""


@cache
def _defined_types(name: str, definition: str, is_idl: bool) -> Any:
    with needs_extra("logs", "rosbags"):
        from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

    store = get_typestore(Stores.EMPTY)
    if is_idl:
        for part in filter(str.strip, re.split(r"(?m)^=+\nIDL: .*\n", definition)):
            store.register(get_types_from_idl(part))
    else:
        store.register(get_types_from_msg(definition, name))
    return store


@cache
def _standard_types(distribution: str) -> Any:
    with needs_extra("logs", "rosbags"):
        from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores[f"ROS2_{distribution}"])


def _undefined(name: str) -> InputError:
    return InputError(
        f"the bag does not define its type, {name}. Convert it to MCAP with `ros2 bag convert`, where that type is "
        "installed."
    )


def _decode_standard(name: str, data: bytes) -> Any:
    """By the first distribution whose type is of the message's size, since some types have gained fields.

    Older bags do not name their distribution, and a tool that rewrites a bag puts in its own.
    """
    with needs_extra("logs", "rosbags"):
        from rosbags.serde import SerdeError

    failure: Exception = _undefined(name)
    for store in map(_standard_types, _DISTRIBUTIONS):
        if name in store.fielddefs:
            try:
                return store.deserialize_cdr(data, name)
            except (SerdeError, AssertionError) as error:
                failure = error
    raise failure


def decode_ros(name: str, definition: str, data: bytes, *, is_idl: bool, is_ros1: bool) -> Any:
    name = name if name.count("/") > 1 else name.replace("/", "/msg/")
    if not definition and not is_ros1:
        return _decode_standard(name, data)
    store = _defined_types(name, definition, is_idl)
    if name not in store.fielddefs:
        raise _undefined(name)
    return (store.deserialize_ros1 if is_ros1 else store.deserialize_cdr)(data, name)


class RosBag(Messages):
    def __init__(self, paths: Sequence[Path], *, is_ros1: bool) -> None:
        """They are the parts of one recording, or the folder of a ROS 2 bag."""
        self._paths, self._is_ros1, self.topics, self.warnings = paths, is_ros1, {}, []
        spans = []
        for path in paths:
            with self._open(path) as reader:
                self.topics |= {connection.topic: connection.msgtype for connection in reader.connections}
                if reader.message_count:
                    spans.append(Span(reader.start_time, reader.end_time, reader.message_count))
        self.span = Span.covering(spans)
        if any(own.is_file() and own.stat().st_size for own in (path.with_name(f"{path.name}-wal") for path in paths)):
            self.lacks_end = True
            self.warnings.append(
                "it was not closed, and its last messages are still in its -wal file, which is not read. Open the "
                "database once with sqlite3 to bring them in."
            )

    @contextmanager
    def _open(self, path: Path) -> Iterator[Any]:
        with needs_extra("logs", "rosbags"):
            from rosbags import rosbag1, rosbag2

        try:
            with rosbag1.Reader(path) if self._is_ros1 else rosbag2.Reader(path) as reader:
                yield reader
        except Exception as error:  # a damaged file can raise anything in the library or in SQLite
            repair = "rosbag reindex" if self._is_ros1 else "ros2 bag reindex"
            raise InputError(
                f"it cannot be read as a ROS bag ({brief(str(error)).rstrip('.')}). If the recording was cut off, "
                f"repair it with `{repair}`."
            ) from None

    def _decoder(self, connection: Any) -> Decoder:
        definition = connection.msgdef
        is_idl = definition.format.name == "IDL"
        return partial(decode_ros, connection.msgtype, definition.data, is_idl=is_idl, is_ros1=self._is_ros1)

    def messages(self, topics: Collection[str]) -> Iterator[Raw]:
        for path in self._paths:
            with self._open(path) as reader:
                wanted = [connection for connection in reader.connections if connection.topic in topics]
                decoders, left = {own.id: self._decoder(own) for own in wanted}, sum(own.msgcount for own in wanted)
                for connection, received, data in reader.messages(wanted) if wanted else ():
                    left -= 1
                    node = getattr(connection.ext, "callerid", None)
                    yield Raw(connection.topic, received, data, decoders[connection.id], node)
            if left > 0:
                self.lacks_end = True
                self.warnings.append(f"{left:,} of the messages that it lists could not be found in it.")
