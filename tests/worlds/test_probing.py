"""What a trial of an environment finds: readings that no sensor gives, and how many environments fit in memory."""

import gc
import mmap
import weakref

import gymnasium
import numpy as np
import pytest
from support import Clock, channel, clock

import situated
from situated.engine.plan.probing import choose_lane_count
from situated.worlds.abilities import Footprint

LATE = {"sensor.delay.steps": 2}


class Echo(Clock):
    def step(self, action):
        self.now[:2] = self.now[0] + 1, 0.25 * action[0]
        return self.now, 1.0, False, False, {}


def test_a_channel_that_is_no_sensor_is_spared():
    spared = clock(world={"kind": "gymnasium", "entry": Echo, "not_sensors": [1]}, stack=LATE)
    assert [channel(spared.steps(), "observed", index)[-1] for index in (0, 1)] == [3, 0.25 * 5]


def test_an_echo_of_the_command_matters_only_under_a_sensors_fault():
    assert clock(world=Echo).warnings == []


def test_wrap_spares_them_too():
    env = situated.wrap(Echo(), LATE, not_sensors=[1])
    env.reset()
    assert env.step([8.0])[0].tolist() == [0, 2, 200]


@pytest.mark.parametrize(
    ("spared", "stack", "words"),
    [
        ([0, 1, 2], {}, "no channel to a sensor"),
        ([7], {}, "no channel 7"),
        ([1], {"sensor.bias": {"offset": 1, "channels": [1]}}, "not_sensors"),
    ],
)
def test_what_contradicts_not_sensors_is_refused(spared, stack, words):
    with pytest.raises(situated.InputError, match=words):
        clock(world={"kind": "gymnasium", "entry": Echo, "not_sensors": spared}, stack=stack)


@pytest.mark.parametrize(
    ("megabytes", "seconds", "lanes"), [(0.1, 1e-5, 512), (4, 1e-5, 32), (4, 0.1, 8), (74, 1e-3, 1), (900, 1, 1)]
)
def test_memory_is_spent_on_lanes_while_it_buys_speed(megabytes, seconds, lanes):
    assert choose_lane_count(Footprint(int(megabytes * 2**20), seconds)) == lanes


@pytest.mark.slow
def test_few_heavy_environments_live_at_once():
    alive, counts = weakref.WeakSet(), []

    def heavy():
        alive.add(env := gymnasium.wrappers.TimeLimit(Clock(), 9))
        # The allocator might hand out memory that earlier tests have left resident, and a new mapping cannot.
        env.meshes = np.frombuffer(mmap.mmap(-1, 74 * 2**20))
        env.meshes[:] = 1
        env.close = lambda: alive.discard(env) or delattr(env, "meshes")
        counts.append(len(alive))
        return env

    gc.collect()  # Memory that was freed during the trial would hide what an environment takes.
    assert clock(world=heavy, seeds=32).arms["autonomous"].item() == 32
    assert max(counts) == 2
