from typing import ClassVar

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from support import ANY_RETURN, Clock, cartpole, channel, clock, mentions, play

import situated

CONTROLLERS = {
    "Pendulum-v1": lambda reading: np.array([-8 * reading[1] - 1.5 * reading[2]], np.float32),
    "MountainCar-v0": lambda reading: 2 * int(reading[1] > 0),
    "MountainCarContinuous-v0": lambda reading: np.sign(reading[1:]),
    "Acrobot-v1": lambda reading: 2 * int(reading[5] > 0),
    "FrozenLake-v1": lambda cell: [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0][cell],
    "Blackjack-v1": lambda hand: int(hand[0] < 17),
}


@pytest.mark.parametrize("name", CONTROLLERS)
def test_episodes_equal_a_plain_loops(name):
    env, act, expected = gymnasium.make(name), CONTROLLERS[name], []
    for seed in range(5):
        (reading, _), total, steps, terminated, truncated = env.reset(seed=seed), 0.0, 0, False, False
        while not (terminated or truncated or steps == 150):
            reading, reward, terminated, truncated, _ = env.step(act(reading))
            total, steps = total + float(reward), steps + 1
        expected.append((steps, total, "autonomous" if terminated or name == "Pendulum-v1" else "failure"))
    horizon = min(150, env.spec.max_episode_steps or 150)
    success = ANY_RETURN if name == "Pendulum-v1" else "terminate"
    result = situated.run(situated.Study(world=name, controller=act, success=success, seeds=5, horizon=horizon))
    assert result.episodes.select("steps", "return", "outcome").rows() == expected


@pytest.mark.parametrize("name", ["Pendulum-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Acrobot-v1"])
def test_a_push_equals_changing_the_state_by_hand(name):
    stack = {"environment.push": {"start": 2, "size": 0.03, "channels": [1]}}
    study = situated.Study(
        world=name, controller=CONTROLLERS[name], success=ANY_RETURN, seeds=1, horizon=4, stack=stack
    )
    steps = situated.run(study).steps()
    assert channel(steps, "state", 1)[2] == pytest.approx(channel(steps, "next_state", 1)[1] + 0.03, abs=1e-7)
    env = gymnasium.make(name)
    env.reset(seed=0)
    env.unwrapped.state = np.array(steps["state"][2])
    command = steps["command"][2].to_numpy()
    reading = env.step(
        int(command[0]) if isinstance(env.action_space, spaces.Discrete) else command.astype(np.float32)
    )[0]
    assert steps["observed"][3].to_list() == pytest.approx(reading, abs=1e-6)


class Decoy(Clock):
    """Its `state` is only a copy of what it really keeps."""

    def reset(self, *, seed=None, options=None):
        self.state = super().reset(seed=seed)[0].copy()
        return self.now, {}

    def step(self, action):
        result = super().step(action)
        self.state = self.now.copy()
        return result


def clipped_cartpole():
    env = gymnasium.make("CartPole-v1")
    return gymnasium.wrappers.TransformObservation(env, lambda reading: reading.clip(-1, 1), env.observation_space)


@pytest.mark.parametrize(
    ("world", "words"), [(Clock, "keeps none"), (Decoy, "no effect"), (clipped_cartpole, "could not be read back")]
)
def test_a_push_that_could_not_act_as_declared_is_refused(world, words):
    with pytest.raises(situated.InputError, match=words):
        clock(world=world, stack={"environment.push.size": 1})


class Structured(gymnasium.Env):
    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (2, 2), np.uint8),
        pose=spaces.Tuple([spaces.Box(-9, 9, (2,), np.float32), spaces.Discrete(3, start=1)]),
    )
    action_space = spaces.Dict(grip=spaces.MultiDiscrete([2, 3]), move=spaces.Box(-1, 1, (1,), np.float32))
    actions: ClassVar[list] = []

    def reset(self, *, seed=None, options=None):
        return {"pose": (np.array([1, 2], np.float32), 3), "image": np.array([[0, 10], [250, 255]], np.uint8)}, {}

    def step(self, action):
        self.actions.append(action)
        return self.reset()[0], 0.0, False, False, {}


def test_structured_values_keep_their_keys_and_dtypes_and_integers_do_not_wrap():
    seen = []

    def act(reading):
        seen.append(reading)
        return {"move": [0.5], "grip": (1, 2)}

    stack = {
        "sensor.bias": {"offset": [-5, 0.6, 9, 9, 0.25, 0.25, 4], "channels": ["image", "pose"]},
        "actuator.gain": {"factor": 10, "channels": "move"},
    }
    assert clock(world=Structured, controller=act, stack=stack).arms["autonomous"].item() == 1
    reading, action = seen[-1], Structured.actions[-1]
    assert (reading["image"].dtype, reading["image"].tolist()) == (np.uint8, [[0, 11], [255, 255]])
    assert (reading["pose"][0].dtype, reading["pose"][0].tolist(), reading["pose"][1]) == (np.float32, [1.25, 2.25], 3)
    assert (action["move"].dtype, action["move"].tolist(), action["grip"].tolist()) == (np.float32, [5.0], [1, 2])


def test_termination_wins_over_truncation_and_truncation_ends_as_horizon():
    result = play(lambda seed, t: (0.0, t == 1 and seed in (1, 3), t == 1 and seed in (2, 3), {}))
    assert result.episodes.select("end", "steps").rows() == [
        ("horizon", 3),
        ("terminated", 2),
        ("horizon", 2),
        ("terminated", 2),
    ]


def test_an_environment_that_raises_costs_only_that_episode():
    result = play(lambda seed, t: (1 / (seed != 2 or t != 1), False, False, {}))
    assert result.episodes.select("outcome", "steps", "return").rows()[1:] == [
        ("autonomous", 3, 3),
        ("error", 1, 1),
        ("autonomous", 3, 3),
    ]
    assert mentions(result, "environment's step raised ZeroDivisionError", "seed 2")


def test_a_reset_that_raises_costs_only_that_seed():
    class Fussy(Clock):
        def reset(self, *, seed=None, options=None):
            assert seed != 0
            return super().reset(seed=seed)

    episodes = clock(world=Fussy, seeds=3).episodes
    assert episodes.select("outcome", "steps", "last_observed").rows()[:2] == [
        ("error", 0, None),
        ("autonomous", 6, [5, 105, 205]),
    ]


def test_an_arm_can_change_the_worlds_kwargs():
    world = {"kind": "gymnasium", "id": "Pendulum-v1", "kwargs": {"g": 0.0}}
    result = clock(
        world=world, controller=lambda reading: 0.0, sweep={"world.kwargs.g": [10.0]}, horizon=1, success=ANY_RETURN
    )
    weightless, heavy = result.steps().to_dicts()
    assert weightless["next_state"][1] == weightless["state"][1]
    assert heavy["next_state"][1] - heavy["state"][1] == pytest.approx(15 * np.sin(heavy["state"][0]) * 0.05)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"world": "CartPol-v1"}, "CartPole"),
        ({"world": {"kind": "gymnasium", "id": "CartPole-v1", "kwargs": {"mass": 1}}}, "mass"),
        ({"world": lambda: "CartPole-v1"}, "not a gymnasium.Env"),
        ({"world": Clock()}, "Pass a function"),
        ({"world": Clock}, "horizon"),
        ({"world": {"kind": "gymnasium"}}, "either id"),
        ({"success": {"kind": "final", "tolerance": 1}}, "target is missing"),
    ],
)
def test_a_world_that_cannot_run_is_refused(keys, words):
    with pytest.raises(situated.InputError, match=words):
        cartpole(**keys)


def test_an_action_wrapper_keeps_what_is_known_of_the_environment():
    def rescaled():
        return gymnasium.wrappers.RescaleAction(gymnasium.make("Pendulum-v1"), np.float32(-1), np.float32(1))

    with pytest.raises(situated.InputError, match="never terminates"):
        clock(world=rescaled)


def test_an_integer_reading_outside_its_declared_range_reaches_the_controller_as_given():
    class Overflowing(Clock):
        observation_space = spaces.Box(0, 2, (3,), np.int64)

        def reset(self, *, seed=None, options=None):
            self.now = np.zeros(3, np.int64)
            return self.now, {}

    result = clock(world=Overflowing, arms={"late": {"sensor.delay.steps": 1}})
    assert channel(result.steps(), "observed") == [0, 1, 2, 3, 4, 5, 0, 0, 1, 2, 3, 4]


def test_the_old_gym_api_is_named():
    class NoSeed(Clock):
        def reset(self): ...

    with pytest.raises(situated.InputError, match="old gym API"):
        clock(world=NoSeed)
    result = play(lambda seed, t: (0.0, False, {}))
    assert [
        warning for warning in result.warnings if "terminated, truncated, info" in warning or "same trace" in warning
    ] == result.warnings[:1]


def test_set_changes_a_keyword_that_the_stack_also_gives():
    study = situated.Study(
        world="Pendulum-v1",
        controller=lambda reading: 0.0,
        success=ANY_RETURN,
        horizon=1,
        seeds=1,
        stack={"world.kwargs.g": 10.0},
    )
    (step,) = situated.run(study, set={"world.kwargs.g": 0.0}).steps().to_dicts()
    assert step["next_state"][1] == step["state"][1]
