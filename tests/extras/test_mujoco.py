import gymnasium
import numpy as np
import pytest
from support import clock, mentions


def kick(reading):
    return np.tanh(reading[:3]).astype(np.float32)


@pytest.mark.parametrize("size", [0.0, 0.5])
def test_the_state_is_qpos_and_qvel_and_a_push_is_added_to_it(size):
    stack = {"environment.push": {"start": 4, "size": size, "channels": [6]}}
    result = clock(world="Hopper-v5", controller=kick, stack=stack, seeds=2, horizon=8)
    env, states, readings = gymnasium.make("Hopper-v5"), [], []
    inner = env.unwrapped
    for seed in range(2):
        reading, _ = env.reset(seed=seed)
        for t in range(8):
            if t == 4 and size:
                inner.set_state(inner.data.qpos, inner.data.qvel + size * np.eye(6)[0])
                reading = inner._get_obs()
            readings.append(reading.tolist())
            reading = env.step(kick(reading))[0]
            states.append([*inner.data.qpos, *inner.data.qvel])
    assert result.steps()["observed"].to_list() == readings
    assert result.steps()["next_state"].to_list() == states
    assert (result.to_dict()["dt"], result.warnings) == (0.008, [])


def test_surviving_a_task_that_never_terminates_is_a_warning():
    assert mentions(clock(world="Reacher-v5", controller=lambda reading: [0, 0], horizon=2), "never terminates")
