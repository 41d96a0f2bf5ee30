"""Wrappers that were left on from training, and attributes from which an environment works out others."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from crafts import Mass, plain_states, run, spring, states_of
from gymnasium import wrappers
from support import cartpole

import situated

POLE = partial(gymnasium.make, "CartPole-v1")
MEAN, SPREAD = np.array([0.1, 0.0]), np.array([0.5, 2.0])


def normalised():
    env = wrappers.NormalizeObservation(Mass(), epsilon=1e-30)
    env.obs_rms.mean, env.obs_rms.var, env.obs_rms.count = MEAN, SPREAD**2, 1000
    return env


def trained_behind_it(reading):
    return spring(reading * SPREAD + MEAN)


@pytest.mark.parametrize(
    "world",
    [
        lambda: wrappers.NormalizeReward(POLE()),
        lambda: wrappers.vector.NormalizeReward(gymnasium.vector.SyncVectorEnv([POLE] * 2)),
        lambda: gymnasium.vector.SyncVectorEnv([lambda: wrappers.NormalizeReward(POLE())] * 2),
    ],
)
def test_returns_are_the_tasks_own(world):
    assert cartpole(world=world, horizon=50).episodes["return"].to_list() == [50] * 3


def test_statistics_from_training_are_frozen():
    result = run(normalised, trained_behind_it, stack={"sensor.delay.steps": 0})
    assert np.allclose(states_of(result), plain_states(Mass(), spring, 200), atol=1e-6)


def test_statistics_that_are_not_from_training_are_refused():
    with pytest.raises(situated.InputError, match="new statistics"):
        run(lambda: wrappers.NormalizeObservation(Mass()))


def test_a_fault_in_normalised_units_must_be_meant():
    stack = {"sensor.bias.offset": 0.1}
    with pytest.raises(situated.InputError, match="as_wrapped"):
        run(normalised, trained_behind_it, stack=stack)
    assert run(normalised, trained_behind_it, {"as_wrapped": True}, stack=stack, seeds=1).arms["autonomous"].item() == 1


def test_wrap_leaves_statistics_to_go_on_learning():
    env = wrappers.NormalizeObservation(Mass())
    situated.wrap(env, {"sensor.noise.std": 0.1})
    assert env.update_running_mean


@pytest.mark.slow
def test_two_stages_that_would_share_their_draws_are_refused():
    def shaken():
        return situated.wrap(Mass(), {"sensor.noise.std": 0.001})

    with pytest.raises(situated.InputError, match="same numbers"):
        run(shaken, stack={"sensor.noise.std": 0.001}, seeds=2)
    other = {"sensor.more": {"kind": "noise", "std": 0.001}}
    assert run(shaken, stack=other, seeds=2).arms["autonomous"].item() == 2


class Loaded(Mass):
    def __init__(self, mass=1.0, load=0.5, drag=0.1):
        super().__init__()
        self.mass, self.load, self.drag = mass, load, drag
        total = mass + self.load
        self._inverse = 1 / total

    def step(self, action):
        force = action * self.mass**0.1 * self.load**0.1 - self.drag * self.state[1]
        return super().step(force * self._inverse)


@pytest.mark.parametrize("name", ["mass", "load"])
def test_an_attribute_from_which_another_was_worked_out_is_refused(name):
    with pytest.raises(situated.InputError, match=f"works out _inverse from {name}"):
        run(Loaded, stack={f"body.scale.{name}": 2})


def test_any_other_attribute_changes_as_the_constructor_would_change_it():
    assert np.array_equal(states_of(run(Loaded, stack={"body.set.drag": 3})), plain_states(Loaded(drag=3), spring, 200))
