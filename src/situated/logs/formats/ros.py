"""ROS 1 bags and ROS 2 bags, through rosbags. No ROS installation is needed."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from situated.core.errors import InputError, needs_extra
from situated.core.text import truncate
from situated.logs.topics.messages import Decoder, MessageRecording, RawMessage
from situated.logs.topics.recording import Span

_DISTRIBUTIONS = ("HUMBLE", "JAZZY", "GALACTIC", "FOXY", "DASHING", "KILTED")
"""The distributions whose types may be in a bag that defines none, the likeliest first.

Iron's types are Jazzy's or Humble's.
"""


@cache
def _load_defined_types(name: str, definition: str, is_idl: bool) -> Any:
    """Make a store of the types that a bag defines for one topic."""
    with needs_extra("logs", "rosbags"):
        from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

    store = get_typestore(Stores.EMPTY)
    if is_idl:
        # The types are joined into one text, each under a line of = signs and a line "IDL: name".
        for part in filter(str.strip, re.split(r"(?m)^=+\nIDL: .*\n", definition)):
            store.register(get_types_from_idl(part))
    else:
        store.register(get_types_from_msg(definition, name))
    return store


@cache
def _load_standard_types(distribution: str) -> Any:
    """Load the store of the types that come with a distribution of ROS 2."""
    with needs_extra("logs", "rosbags"):
        from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores[f"ROS2_{distribution}"])


def _undefined_error(name: str) -> InputError:
    return InputError(
        f"the bag does not define its type, {name}. Convert it to MCAP with `ros2 bag convert`, where that type is "
        "installed."
    )


def _decode_standard(name: str, data: bytes) -> Any:
    """Decode by the first distribution whose type is of the message's size, since some types have gained fields.

    Older bags do not name their distribution, and a tool that rewrites a bag puts in its own.
    """
    with needs_extra("logs", "rosbags"):
        from rosbags.serde import SerdeError

    failure: Exception = _undefined_error(name)
    for store in map(_load_standard_types, _DISTRIBUTIONS):
        if name in store.fielddefs:
            try:
                return store.deserialize_cdr(data, name)
            except (SerdeError, AssertionError) as error:
                failure = error
    raise failure


def decode_ros(name: str, definition: str, data: bytes, *, is_idl: bool, is_ros1: bool) -> Any:
    """Decode one ROS message.

    Args:
        name: Its type, such as `sensor_msgs/JointState` or `sensor_msgs/msg/JointState`.
        definition: The text that defines that type. It is empty in an older ROS 2 bag.
        data: The message's bytes.
        is_idl: Whether the definition is in IDL, and not in the form of a .msg file.
        is_ros1: Whether the bytes are in ROS 1's encoding, and not in CDR.
    """
    if name.count("/") <= 1:
        name = name.replace("/", "/msg/")
    if not definition and not is_ros1:
        return _decode_standard(name, data)
    store = _load_defined_types(name, definition, is_idl)
    if name not in store.fielddefs:
        raise _undefined_error(name)
    if is_ros1:
        return store.deserialize_ros1(data, name)
    return store.deserialize_cdr(data, name)


def _has_unmerged_messages(path: Path) -> bool:
    """Whether SQLite's write-ahead log beside this file holds anything."""
    write_ahead_log = path.with_name(f"{path.name}-wal")
    return write_ahead_log.is_file() and write_ahead_log.stat().st_size > 0


class RosBag(MessageRecording):
    """A ROS bag, from the files that are its parts, or from the folder of a ROS 2 bag."""

    def __init__(self, paths: Sequence[Path], *, is_ros1: bool) -> None:
        self._paths = paths
        self._is_ros1 = is_ros1
        self.topics = {}
        self.warnings = []
        spans = []
        for path in paths:
            with self._open(path) as reader:
                self.topics |= {connection.topic: connection.msgtype for connection in reader.connections}
                if reader.message_count:
                    spans.append(Span(reader.start_time, reader.end_time, reader.message_count))
        self.span = Span.covering(spans)
        if any(map(_has_unmerged_messages, paths)):
            self.lacks_end = True
            self.warnings.append(
                "it was not closed, and its last messages are still in its -wal file, which is not read. Open the "
                "database once with sqlite3 to bring them in."
            )

    @contextmanager
    def _open(self, path: Path) -> Iterator[Any]:
        """Open rosbags' reader, and turn any failure while it is open into an `InputError`."""
        with needs_extra("logs", "rosbags"):
            from rosbags import rosbag1, rosbag2

        library = rosbag1 if self._is_ros1 else rosbag2
        try:
            with library.Reader(path) as reader:
                yield reader
        except Exception as error:  # a damaged file can raise anything in the library or in SQLite
            repair = "rosbag reindex" if self._is_ros1 else "ros2 bag reindex"
            raise InputError(
                f"it cannot be read as a ROS bag ({truncate(str(error)).rstrip('.')}). If the recording was cut off, "
                f"repair it with `{repair}`."
            ) from None

    def _make_decoder(self, connection: Any) -> Decoder:
        definition = connection.msgdef
        is_idl = definition.format.name == "IDL"
        return partial(decode_ros, connection.msgtype, definition.data, is_idl=is_idl, is_ros1=self._is_ros1)

    def messages(self, topics: Collection[str]) -> Iterator[RawMessage]:
        for path in self._paths:
            with self._open(path) as reader:
                connections = [connection for connection in reader.connections if connection.topic in topics]
                if not connections:  # rosbags would take that to mean all of them
                    continue
                decoders = {connection.id: self._make_decoder(connection) for connection in connections}
                missing_count = sum(connection.msgcount for connection in connections)
                for connection, received, data in reader.messages(connections):
                    missing_count -= 1
                    node = getattr(connection.ext, "callerid", None)
                    yield RawMessage(connection.topic, received, data, decoders[connection.id], node)
            if missing_count > 0:
                self.lacks_end = True
                self.warnings.append(f"{missing_count:,} of the messages that it lists could not be found in it.")
