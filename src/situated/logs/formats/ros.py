"""ROS 1 bags and ROS 2 bags, through rosbags. No ROS installation is needed."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from situated.core.errors import InputError, needs_extra
from situated.core.text import brief
from situated.logs.recording import Decoder, Messages

METADATA = "metadata.yaml"


@cache
def _types(name: str, definition: str, is_idl: bool) -> tuple[Any, str]:
    with needs_extra("logs", "rosbags"):
        from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

    name = name if name.count("/") > 1 else name.replace("/", "/msg/")
    store = get_typestore(Stores.EMPTY if definition else Stores.LATEST)
    if is_idl:
        for part in filter(str.strip, re.split(r"(?m)^=+\nIDL: .*\n", definition)):
            store.register(get_types_from_idl(part))
    elif definition:
        store.register(get_types_from_msg(definition, name))
    if name not in store.fielddefs:
        raise InputError(
            f"the bag does not define its type, {name}. Convert it to MCAP with `ros2 bag convert`, where that type "
            "is installed."
        )
    return store, name


def decode_ros(name: str, definition: str, data: bytes, *, is_idl: bool, is_ros1: bool) -> Any:
    store, name = _types(name, definition, is_idl)
    return (store.deserialize_ros1 if is_ros1 else store.deserialize_cdr)(data, name)


class RosBag(Messages):
    def __init__(self, path: Path, *, is_ros1: bool) -> None:
        self._path, self._is_ros1, self.warnings = path, is_ros1, []
        with self._open() as reader:
            self.topics = {connection.topic: connection.msgtype for connection in reader.connections}
        journals = path.glob("*.db3-wal") if path.is_dir() else [path.with_name(f"{path.name}-wal")]
        if any(journal.is_file() and journal.stat().st_size for journal in journals):
            self.warnings.append(
                "it was not closed, and its last messages are still in its -wal file, which is not read. "
                "`ros2 bag reindex` brings them in."
            )

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with needs_extra("logs", "rosbags"):
            from rosbags import rosbag1, rosbag2

        try:
            with rosbag1.Reader(self._path) if self._is_ros1 else rosbag2.Reader(self._path) as reader:
                yield reader
        except Exception as error:  # a damaged file can raise anything in the library or in SQLite
            repair = "rosbag reindex" if self._is_ros1 else "ros2 bag reindex"
            raise InputError(
                f"it cannot be read as a ROS bag ({brief(str(error)).rstrip('.')}). If the recording was cut off, "
                f"repair it with `{repair}`."
            ) from None

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, bytes, Decoder]]:
        with self._open() as reader:
            wanted = [connection for connection in reader.connections if connection.topic in topics]
            decoders = {
                own.id: partial(
                    decode_ros,
                    own.msgtype,
                    own.msgdef.data,
                    is_idl=own.msgdef.format.name == "IDL",
                    is_ros1=self._is_ros1,
                )
                for own in wanted
            }
            for connection, received, data in reader.messages(wanted) if wanted else ():
                yield connection.topic, received, data, decoders[connection.id]
