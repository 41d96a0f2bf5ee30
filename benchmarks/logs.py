"""Scoring large logs, beside the time that their libraries take to read them. All is timed on the clock."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from machine import machine

ROUNDS, ROWS_IN_AN_EPISODE = 3, 1000
RULE = '\nunattended = true\n[success]\nkind = "final"\ntolerance = 0.05\n'
TABLE = '[log]\nepisode = "trial"\ntime = "t"\nstate = ["x", "y"]\ntarget = ["goal_x", "goal_y"]'
BAG = '[log]\nstate = ["/odom.pose.pose.position.x"]\ntarget = ["/goal.pose.position.x"]\nsplit.every = "10 s"'
POLARS = "import sys, polars as pl; pl.read_csv(sys.argv[1]).sort('trial', 't')"
MCAP = """
import sys
from mcap.reader import make_reader
from mcap_ros2.decoder import DecoderFactory
reader = make_reader(open(sys.argv[1], "rb"), decoder_factories=[DecoderFactory()])
kept = [message.header.stamp.sec for *_, message in reader.iter_decoded_messages(["/odom", "/goal"])]
"""


def timed(*arguments):
    """The median seconds of a Python process, and its most gigabytes."""
    seconds = []
    for _ in range(ROUNDS):
        started = time.monotonic()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        seconds.append(time.monotonic() - started)
    return median(seconds), usage.ru_maxrss / 1e6


def scored(log, table):
    (study := log.with_suffix(".toml")).write_text(table + RULE)
    return timed("-m", "situated", "score", log, "--study", study, "-o", log.with_suffix(".out"), "--overwrite")


def write_table(path, count):
    draw = np.random.default_rng(0)
    with path.open("wb") as file:
        for first in range(0, count, 100_000):
            trial, step = np.divmod(np.arange(first, first + 100_000), ROWS_IN_AN_EPISODE)
            states = {name: (np.exp(-step / 100) + draw.normal(0, 0.02, len(step))).round(5) for name in "xy"}
            rows = pl.DataFrame({"trial": trial, "t": step / 50, **states, "goal_x": 0.0, "goal_y": 0.0})
            rows.with_columns(trial=pl.format("run-{}", "trial")).write_csv(file, include_header=not first)


def write_bag(path, seconds=220):
    """A camera at 5 Hz, odometry at 100 Hz and a goal at 10 Hz."""
    from mcap.writer import Writer
    from rosbags.typesys import Stores, get_typestore

    store, draw = get_typestore(Stores.LATEST), np.random.default_rng(0)
    topics = {
        "/image": ("sensor_msgs/msg/Image", 20),
        "/odom": ("nav_msgs/msg/Odometry", 1),
        "/goal": ("geometry_msgs/msg/PoseStamped", 10),
    }
    with path.open("wb") as file:
        (writer := Writer(file)).start("ros2")
        channels, messages = {}, {}
        for topic, (name, _) in topics.items():
            schema = writer.register_schema(name, "ros2msg", store.generate_msgdef(name, ros_version=2)[0].encode())
            channels[topic], messages[topic] = writer.register_channel(topic, "cdr", schema), blank(store, name)
        for tick in range(100 * seconds):
            for topic, (name, every) in topics.items():
                if tick % every == 0:
                    message, now = messages[topic], 10**18 + tick * 10**7
                    message.header.stamp.sec, message.header.stamp.nanosec = divmod(now, 10**9)
                    if topic == "/image":
                        message.data = draw.integers(0, 256, 640 * 480 * 3, np.uint8)
                    writer.add_message(channels[topic], now, bytes(store.serialize_cdr(message, name)), now)
        writer.finish()


def blank(store, name):
    def value(kind, details):
        if kind.name == "NAME":
            return blank(store, details)
        if kind.name == "BASE":
            return "" if details[0] == "string" else 0
        return np.zeros(details[1], details[0][1][0])

    return store.types[name](*(value(*field) for _, field in store.fielddefs[name][1]))


def main():
    print(f"{machine()}. Whole processes, with their reports, as medians of {ROUNDS} rounds.")
    with tempfile.TemporaryDirectory() as scratch:
        write_bag(bag := Path(scratch, "bag.mcap"))
        (ours, memory), (theirs, _) = scored(bag, BAG), timed("-c", MCAP, bag)
        print(
            f"An MCAP file of {bag.stat().st_size / 1e9:.2f} GB: {ours:.1f} s and {memory:.2f} GB, which is "
            f"{ours / theirs:.2f}x the {theirs:.1f} s of its library (target 1.5x)."
        )
        for count in (10**6, 10**7):
            write_table(Path(scratch, f"{count}.csv"), count)
        (small, _), (ours, memory) = (scored(Path(scratch, f"{count}.csv"), TABLE) for count in (10**6, 10**7))
        theirs, _ = timed("-c", POLARS, Path(scratch, f"{10**7}.csv"))
        print(
            f"A CSV file of ten million rows: {ours:.1f} s and {memory:.2f} GB, which is {ours / theirs:.1f}x the "
            f"{theirs:.1f} s of Polars (target 5x), and {ours / small:.1f}x the time of one million (target 11x)."
        )


if __name__ == "__main__":
    main()
