"""Recordings, each written by its format's own library. Every message holds a point at (x, 2x)."""

import json
import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2
from mcap.writer import Writer
from mcap_protobuf.writer import Writer as ProtobufWriter
from mcap_ros2.writer import Writer as Ros2Writer
from pyulog import ULog
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

EPOCH = 1_700_000_000 * 10**9
POINT = "geometry_msgs/msg/PointStamped"


class Message(NamedTuple):
    """One message as it is written, with its times in nanoseconds."""

    topic: str
    stamp: int
    received: int
    x: float | bytes


def nanoseconds(seconds):
    return EPOCH + round(1e9 * seconds)


def received(messages, latency=lambda topic: 0.0):
    """Stamp each (topic, seconds, x), and put them in the order of their receipt, `latency` seconds later."""
    stamped = [Message(topic, nanoseconds(at), nanoseconds(at + latency(topic)), x) for topic, at, x in messages]
    return sorted(stamped, key=lambda message: message.received)


def header(store, stamp, **more):
    """Make a ROS header, of the types in one of rosbags' stores."""
    time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    return store.types["std_msgs/msg/Header"](stamp=time, frame_id="", **more)


def _topics_of(messages):
    return {topic for topic, *_ in messages}


def _write_with_rosbags(writer, store, serialize, messages, **more):
    with writer:
        connections = {topic: writer.add_connection(topic, POINT, typestore=store) for topic in _topics_of(messages)}
        for topic, stamp, received, x in messages:
            point = store.types["geometry_msgs/msg/Point"](x, 2 * x, 0.0)
            message = store.types[POINT](header(store, stamp, **more), point)
            writer.write(connections[topic], received, serialize(message, POINT))


def ros1(path, messages):
    store = get_typestore(Stores.ROS1_NOETIC)
    writer = rosbag1.Writer(path)
    writer.set_compression(writer.CompressionFormat.LZ4)
    _write_with_rosbags(writer, store, store.serialize_ros1, messages, seq=0)


def ros2(plugin, compression=None):
    """Give a writer of ROS 2 bags with this storage plugin and mode of compression."""

    def write(path, messages):
        store = get_typestore(Stores.LATEST)
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[plugin])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
        _write_with_rosbags(writer, store, store.serialize_cdr, messages)

    return write


def _as_dict(stamp, x):
    sec, nanosec = divmod(stamp, 10**9)
    return {"header": {"stamp": {"sec": sec, "nanosec": nanosec}}, "point": {"x": x, "y": 2 * x}}


def mcap_ros2(path, messages):
    definition, _ = get_typestore(Stores.LATEST).generate_msgdef(POINT, ros_version=2)
    with path.open("wb") as file, Ros2Writer(file, chunk_size=2000) as writer:
        schema = writer.register_msgdef(POINT, definition)
        for topic, stamp, received, x in messages:
            writer.write_message(topic, schema, _as_dict(stamp, x), received)


def mcap_json(path, messages, **options):
    """Write MCAP with JSON messages. An x that is bytes is written as the whole message."""
    with path.open("wb") as file:
        writer = Writer(file, **options)
        writer.start()
        channels = {topic: writer.register_channel(topic, "json", 0) for topic in _topics_of(messages)}
        for topic, stamp, received, x in messages:
            data = x if isinstance(x, bytes) else json.dumps(_as_dict(stamp, x)).encode()
            writer.add_message(channels[topic], received, data, received)
        writer.finish()


def _make_protobuf_type():
    """Make the class of a message with a `timestamp` and a `point`."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(
        name="rig.proto", syntax="proto3", dependency=["google/protobuf/timestamp.proto"]
    )
    point = file.message_type.add(name="Point")
    for number, name in enumerate("xy", 1):
        point.field.add(name=name, number=number, type=field.TYPE_DOUBLE, label=field.LABEL_OPTIONAL)
    stamped = file.message_type.add(name="Stamped")
    for number, (name, kind) in enumerate({"timestamp": ".google.protobuf.Timestamp", "point": ".Point"}.items(), 1):
        stamped.field.add(name=name, number=number, type=field.TYPE_MESSAGE, label=field.LABEL_OPTIONAL, type_name=kind)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Stamped"))


def mcap_protobuf(path, messages):
    message_type = _make_protobuf_type()
    with path.open("wb") as file, ProtobufWriter(file) as writer:
        for topic, stamp, received, x in messages:
            seconds, nanos = divmod(stamp, 10**9)
            message = message_type(timestamp={"seconds": seconds, "nanos": nanos}, point={"x": x, "y": 2 * x})
            writer.write_message(topic, message, received, received)


def ulog(path, messages):
    """Write a ULog. pyulog writes only a log that it has read, so one is laid out by hand and passed through it."""

    def record(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    topics = list(dict.fromkeys(topic.lstrip("/") for topic, *_ in messages))
    parts = [ULog.HEADER_BYTES + b"\x01" + bytes(8), record("B", bytes(40)), record("F", b"Point:double x;double y;")]
    parts += [record("F", f"{topic}:uint64_t timestamp;Point point;".encode()) for topic in topics]
    parts += [record("A", struct.pack("<BH", 0, number) + topic.encode()) for number, topic in enumerate(topics)]
    for topic, stamp, _, x in messages:
        parts.append(record("D", struct.pack("<HQdd", topics.index(topic.lstrip("/")), stamp // 1000, x, 2 * x)))
    path.write_bytes(b"".join(parts))
    ULog(str(path)).write_ulog(str(path))


WRITERS = {
    "one.bag": ros1,
    "sqlite": ros2("SQLITE3"),
    "compressed": ros2("SQLITE3", "MESSAGE"),
    "mcap": ros2("MCAP"),
    "ros2.mcap": mcap_ros2,
    "json.mcap": mcap_json,
    "protobuf.mcap": mcap_protobuf,
    "flight.ulg": ulog,
}


def record(name, messages, latency=lambda topic: 0.0, **options):
    """Write the recording of this name among `WRITERS`, from messages that are each (topic, seconds, x)."""
    WRITERS[name](Path(name), received(messages, latency), **options)
    return name


def topic(name, times, values):
    """Make one topic's messages, from their times in seconds and a value for each or for all."""
    return [(name, at, float(x)) for at, x in np.broadcast(times, values)]
