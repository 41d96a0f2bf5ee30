"""Writes the ROS 2 bag `walk`, in place of a real robot's: two joints that follow their commands 22 ms late."""

import numpy as np
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

DELAY_MS, LAG_MS, NOISE, SECONDS = 22, 25, 0.002, 20
JOINTS, KIND = ["hip", "knee"], "sensor_msgs/msg/JointState"
START = 1_700_000_000 * 10**9

store, rng = get_typestore(Stores.LATEST), np.random.default_rng(0)


def message(millisecond, position):
    stamp = store.types["builtin_interfaces/msg/Time"](*divmod(START + 10**6 * millisecond, 10**9))
    header = store.types["std_msgs/msg/Header"](stamp, "")
    return store.serialize_cdr(store.types[KIND](header, JOINTS, position, np.empty(0), np.empty(0)), KIND)


commands = rng.uniform(-0.3, 0.3, (5 * SECONDS, 2)).repeat(200, axis=0)  # a row for each millisecond
with Writer("walk", version=9) as bag:
    commanded, measured = (
        bag.add_connection(name, KIND, typestore=store) for name in ("/joint_commands", "/joint_states")
    )
    position = np.zeros(2)
    for now, command in enumerate(commands):
        if now % 20 == 0:
            bag.write(commanded, START + 10**6 * now, message(now, command))
        if now % 10 == 0:
            bag.write(measured, START + 10**6 * (now + 1), message(now, position + rng.normal(0, NOISE, 2)))
        position += (commands[max(0, now - DELAY_MS)] - position) * (1 - np.exp(-1 / LAG_MS))
