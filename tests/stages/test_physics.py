import gymnasium
import numpy as np
import pytest
from support import Clock, cartpole, channel, clock, mentions, tracker

import situated
from situated.worlds.gymnasium.physics import read_parameters

OWN = {"kind": "gymnasium", "id": "CartPole-v1", "compiled": False}


def next_spin(step, gravity=9.8, masscart=1.0, masspole=0.1, length=0.5, force_mag=10.0):
    """One Euler step of the cart-pole's equations of motion, solved as a linear system."""
    _, _, angle, spin = step["state"]
    force = force_mag * (2 * step["applied"][0] - 1)
    inertia = [[masscart + masspole, masspole * length * np.cos(angle)], [np.cos(angle), 4 / 3 * length]]
    load = [force + masspole * length * spin**2 * np.sin(angle), gravity * np.sin(angle)]
    return spin + 0.02 * np.linalg.solve(inertia, load)[1]


@pytest.mark.parametrize("world", ["CartPole-v1", OWN], ids=["port", "own"])
def test_changed_physics_follow_the_equations_only_in_their_arm_and_their_window(world):
    arms = {
        "cart": ({"body.set.masscart": 2}, {"masscart": 2}),
        "both": (
            {"body.scale": {"masspole": 4, "length": 2}, "body.set.masspole": 0.2},
            {"masspole": 0.8, "length": 1},
        ),
        "moon": ({"environment.set": {"gravity": 1.6, "start": 2, "stop": 4}}, {"gravity": 1.6}),
        "after": ({"sensor.gain.factor": 1}, {}),
    }
    result = cartpole(world=world, arms={name: changes for name, (changes, _) in arms.items()}, horizon=6, lanes=2)
    for step in result.steps().to_dicts():
        acts = step["arm"] in arms and (step["arm"] != "moon" or step["step"] in (2, 3))
        assert step["next_state"][3] == pytest.approx(
            next_spin(step, **arms[step["arm"]][1] if acts else {}), abs=1e-12
        )
    assert [warning.partition(" had no effect")[0] for warning in result.warnings] == ["What is changed on after"]


@pytest.mark.parametrize("name", ["Pendulum-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Acrobot-v1"])
def test_every_listed_parameter_has_an_effect(name):
    env = gymnasium.make(name)
    arms = {parameter: {f"body.scale.{parameter}": 0.01} for parameter in read_parameters(env)}
    action = 0 if isinstance(env.action_space, gymnasium.spaces.Discrete) else 1.0
    result = clock(world=name, controller=lambda reading: action, arms=arms, horizon=10)
    assert len(arms) > 1
    assert result.compare()["classes"]["physical"][0] == ["reference"]


class Geared(Clock):
    unused = 3.0

    def __init__(self):
        self.speed = 1

    def step(self, action):
        self.now += self.speed
        return self.now, 0.0, False, False, {}


def test_an_attribute_of_the_users_own_environment_is_changed_and_put_back():
    result = clock(world=Geared, sweep={"body.scale.speed": [3]}, seeds=2, lanes=1, horizon=3)
    assert channel(result.steps(), "observed") == [0, 1, 2] * 2 + [0, 3, 6] * 2
    assert mentions(result, "changes only that attribute")


@pytest.mark.parametrize(
    ("run", "keys", "words"),
    [
        (cartpole, {"stack": {"body.set.mascart": 2}}, 'Did you mean "masscart"'),
        (cartpole, {"stack": {"body.set.total_mass": 2}}, "unknown parameter"),
        (cartpole, {"stack": {"body.scale.masspole": 0}}, "above 0"),
        (cartpole, {"stack": {"body.set.masscart": "2"}}, 'masscart = "2"'),
        (cartpole, {"stack": {"body.set.start": 2}}, "name the parameters"),
        (tracker, {"stack": {"body.set.mass": 2}}, "none here"),
        (clock, {"world": "Acrobot-v1", "stack": {"body.set.LINK_LENGTH_2": 2}}, "unknown parameter"),
        (clock, {"world": "MountainCarContinuous-v0", "stack": {"environment.set.gravity": 2}}, "unknown parameter"),
        (clock, {"world": Geared, "stack": {"body.set.unused": 2}}, "no effect"),
    ],
)
def test_a_change_that_would_do_nothing_or_the_wrong_thing_is_refused(run, keys, words):
    with pytest.raises(situated.InputError, match=words):
        run(**keys)
