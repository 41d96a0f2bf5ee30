"""Recordings that hold less than today's recorders write."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from mcap.writer import IndexType
from recordings import header, nanoseconds, record, topic
from rosbags import rosbag2
from rosbags.typesys import Stores, get_typestore
from support import channel

import situated

RANGE = "sensor_msgs/msg/Range"
TIMES = np.arange(20) / 8
WITHOUT_DEFINITIONS = "drop table message_definitions; alter table topics drop column type_description_hash;"
SCHEMAS = {
    "named": "update schema set schema_version = 3, ros_distro = '{}';",
    "unnamed": "drop table schema; drop table metadata;",
}


def states(log, column):
    layout = {"state": column, "target": 0, "unattended": True}
    result = situated.score(log, {"log": layout, "success": {"kind": "final", "tolerance": 5}})
    return channel(result.steps(), "next_state")


@pytest.mark.parametrize("schema", SCHEMAS)
@pytest.mark.parametrize("distribution", ["foxy", "humble", "iron"])
def test_a_bag_without_definitions_is_read_by_its_distributions_types(distribution, schema):
    store = get_typestore(Stores[f"ROS2_{distribution.upper()}"])
    variance = [0.5] if distribution == "iron" else []
    with rosbag2.Writer("bag", version=8) as writer:
        connection = writer.add_connection("/sonar", RANGE, typestore=store)
        for time in TIMES:
            message = store.types[RANGE](header(store, nanoseconds(time)), 0, 0.1, 0.0, 4.0, time, *variance)
            writer.write(connection, nanoseconds(time), store.serialize_cdr(message, RANGE))
    with closing(sqlite3.connect(next(Path("bag").glob("*.db3")))) as database:
        database.executescript(WITHOUT_DEFINITIONS + SCHEMAS[schema].format(distribution))
    assert states("bag", "/sonar.range") == TIMES[1:].tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"repeat_channels": False},
        {"repeat_channels": False, "repeat_schemas": False, "use_statistics": False, "index_types": IndexType.CHUNK},
    ],
)
def test_an_mcap_file_whose_summary_lacks_its_channels(options):
    assert states(record("json.mcap", topic("/odom", TIMES, TIMES), **options), "/odom.point.x") == TIMES[1:].tolist()
