"""Recordings, each written by its format's own library. A message is (topic, seconds, x), and stamps may lead it."""

import json
import struct
from pathlib import Path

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


def nanoseconds(seconds):
    return EPOCH + round(1e9 * seconds)


def received(messages, latency=lambda topic: 0.0):
    return sorted(
        ((topic, nanoseconds(at), nanoseconds(at + latency(topic)), x) for topic, at, x in messages),
        key=lambda own: own[2],
    )


def header(store, stamp, **more):
    time = store.types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
    return store.types["std_msgs/msg/Header"](stamp=time, frame_id="", **more)


def _rosbags(writer, store, serialize, messages, **more):
    with writer:
        topics = {topic: writer.add_connection(topic, POINT, typestore=store) for topic in {own[0] for own in messages}}
        for topic, stamp, received, x in messages:
            point = store.types["geometry_msgs/msg/Point"](x, 2 * x, 0.0)
            writer.write(
                topics[topic], received, serialize(store.types[POINT](header(store, stamp, **more), point), POINT)
            )


def ros1(path, messages):
    store, writer = get_typestore(Stores.ROS1_NOETIC), rosbag1.Writer(path)
    writer.set_compression(writer.CompressionFormat.LZ4)
    _rosbags(writer, store, store.serialize_ros1, messages, seq=0)


def ros2(plugin, compression=None):
    def write(path, messages):
        store, writer = (
            get_typestore(Stores.LATEST),
            rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[plugin]),
        )
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
        _rosbags(writer, store, store.serialize_cdr, messages)

    return write


def _as_dict(stamp, x):
    return {
        "header": {"stamp": dict(zip(("sec", "nanosec"), divmod(stamp, 10**9), strict=True))},
        "point": {"x": x, "y": 2 * x},
    }


def mcap_ros2(path, messages):
    with path.open("wb") as file, Ros2Writer(file, chunk_size=2000) as writer:
        schema = writer.register_msgdef(POINT, get_typestore(Stores.LATEST).generate_msgdef(POINT, ros_version=2)[0])
        for topic, stamp, received, x in messages:
            writer.write_message(topic, schema, _as_dict(stamp, x), received)


def mcap_json(path, messages, **options):
    with path.open("wb") as file:
        (writer := Writer(file, **options)).start()
        channels = {topic: writer.register_channel(topic, "json", 0) for topic in {own[0] for own in messages}}
        for topic, stamp, received, x in messages:
            writer.add_message(
                channels[topic],
                received,
                x if isinstance(x, bytes) else json.dumps(_as_dict(stamp, x)).encode(),
                received,
            )
        writer.finish()


def mcap_protobuf(path, messages):
    file = descriptor_pb2.FileDescriptorProto(
        name="rig.proto", syntax="proto3", dependency=["google/protobuf/timestamp.proto"]
    )
    point, stamped = (file.message_type.add(name=name) for name in ("Point", "Stamped"))
    for number, name in enumerate("xy", 1):
        point.field.add(name=name, number=number, type=1, label=1)
    for number, (name, kind) in enumerate({"timestamp": ".google.protobuf.Timestamp", "point": ".Point"}.items(), 1):
        stamped.field.add(name=name, number=number, type=11, label=1, type_name=kind)
    (pool := descriptor_pool.DescriptorPool()).AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    pool.Add(file)
    made = message_factory.GetMessageClass(pool.FindMessageTypeByName("Stamped"))
    with path.open("wb") as out, ProtobufWriter(out) as writer:
        for topic, stamp, received, x in messages:
            time = dict(zip(("seconds", "nanos"), divmod(stamp, 10**9), strict=True))
            writer.write_message(topic, made(timestamp=time, point={"x": x, "y": 2 * x}), received, received)


def ulog(path, messages):
    """pyulog writes only a log that it has read, so one is laid out by hand and passed through it."""

    def record(kind, body):
        return struct.pack("<HB", len(body), ord(kind)) + body

    topics = list(dict.fromkeys(own[0].lstrip("/") for own in messages))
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
    WRITERS[name](Path(name), received(messages, latency), **options)
    return name


def topic(name, times, values):
    return [(name, at, float(x)) for at, x in np.broadcast(times, values)]
