"""What an environment does counts, and not what its attributes say."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.wrappers import FrameStackObservation, TimeLimit
from support import Clock, channel, clock, mentions, play

import situated


class Skipping(gymnasium.Wrapper):
    def __init__(self, env, *counts):
        super().__init__(env)
        self.counts, self.calls = counts, 0

    def reset(self, **arguments):
        self.calls = 0
        return super().reset(**arguments)

    def step(self, action):
        self.calls += 1
        for _ in range(self.counts[self.calls % len(self.counts)]):
            result = self.env.step(action)
            if any(result[2:4]):
                break
        return result


def with_attributes(fps=None, tick=None, **attributes):
    class Env(Clock):
        metadata = {"render_fps": fps} if fps else {}

        def reset(self, **arguments):
            self.time = 0.0
            return super().reset(**arguments)

        def step(self, action):
            self.time += tick or 0
            return super().step(action)

    return type("Env", (Env,), attributes)


@pytest.mark.parametrize(
    ("world", "seconds", "overrides_dt"),
    [
        (with_attributes(dt=0.02), 0.02, False),
        (with_attributes(dt=np.float32(0.02), fps=50), 0.02, False),
        (with_attributes(dt=0.015, fps=67), 0.015, False),
        (with_attributes(dt=0.01, fps=10), None, False),
        (with_attributes(dt=0.01, control_hz=20), None, False),
        (with_attributes(dt=0.01, control_hz=20, fps=10), None, False),
        (with_attributes(dt=0.01, control_hz=10, fps=10), 0.1, True),
        (with_attributes(dt=0.02, fps=30), 0.02, False),
        (with_attributes(dt=0.01, frame_skip=4), None, False),
        (with_attributes(dt=0.04, frame_skip=4, fps=25), 0.04, False),
        (with_attributes(dt=0.01, tick=0.05), 0.05, True),
        (with_attributes(dt=0.01, tick=1), 0.01, False),
        (with_attributes(tick=0.1, fps=10), 0.1, False),
        (with_attributes(tick=20), None, False),
        (with_attributes(fps=50), None, False),
        (lambda: Skipping(with_attributes(dt=0.02, fps=50)(), 3), 0.06, False),
        (lambda: Skipping(with_attributes(dt=0.02)(), 2, 3), None, False),
        (lambda: FrameStackObservation(with_attributes(dt=0.02)(), 2), 0.02, False),
    ],
)
def test_the_step_period_is_measured_or_withheld(world, seconds, overrides_dt):
    result = clock(world=world)
    assert result.to_dict()["dt"] == (seconds and pytest.approx(seconds, rel=1e-12))
    assert mentions(result, "world.dt") == overrides_dt


@pytest.mark.parametrize(("name", "seconds"), [("Pendulum-v1", 0.05), ("Acrobot-v1", 0.2), ("CartPole-v1", 0.02)])
def test_the_frame_rates_of_the_classic_tasks_raise_no_doubt(name, seconds):
    result = clock(world=name, controller=lambda reading: 0)
    assert (result.to_dict()["dt"], mentions(result, "world.dt")) == (seconds, False)


def test_a_declared_period_beats_every_guess():
    world = {"kind": "gymnasium", "entry": with_attributes(dt=0.01, fps=10), "dt": 0.1}
    result = clock(world=world, stack={"sensor.delay.ms": 200})
    assert channel(result.steps(), "observed") == [0, 0, 0, 1, 2, 3]
    assert result.warnings == []


def test_the_wrapper_takes_a_period_too():
    env = situated.wrap(TimeLimit(Clock(), 9), {"sensor.delay.ms": 200}, dt=0.1)
    env.reset()
    assert [env.step([0])[0][0] for _ in range(4)] == [0, 0, 1, 2]


def test_milliseconds_are_refused_with_what_is_known_of_the_period():
    with pytest.raises(situated.InputError, match=r"render_fps suggests 20 ms\. Set world\.dt"):
        clock(world=with_attributes(fps=50), stack={"sensor.delay.ms": 20})


@pytest.mark.parametrize("counts", [(1,), (3,), (1, 4)])
@pytest.mark.parametrize("horizon", [4, 5, 9, 30])
def test_no_time_limit_ends_an_episode_before_the_horizon(counts, horizon):
    result = clock(world=lambda: Skipping(TimeLimit(Clock(), 10), *counts), horizon=horizon, seeds=2)
    assert result.episodes["steps"].to_list() == [horizon] * 2
    inner_steps = sum(counts[call % len(counts)] for call in range(1, horizon + 1))
    is_own_horizon = counts == (3,) and horizon == 4  # the limit ends the last step, as it does in a plain loop
    assert result.steps()["next_state"][-1][0] == (10 if is_own_horizon else inner_steps)


def test_without_a_horizon_a_time_limit_of_inner_steps_gives_it_in_outer_ones():
    result = clock(world=lambda: Skipping(TimeLimit(Clock(), 10), 3), horizon=None)
    assert result.episodes["steps"].to_list() == [4]
    assert "4 steps" in str(result.to_dict()["conditions"])
    assert result.warnings == []


class Nested(gymnasium.Env):
    box = spaces.Box(-9, 9, (1,), np.float32)
    observation_space = spaces.Dict({"a": box, "m": spaces.Tuple([spaces.Dict({"x": box, "y": box})]), "z": box})
    action_space = spaces.Box(-9, 9, (1,))

    def reset(self, *, seed=None, options=None):
        one, two, three, four = np.float32([[1], [2], [3], [4]])
        return {"z": one, "m": ({"y": two, "x": three},), "a": four}, {}

    def step(self, action):
        return self.reset()[0], 0.0, False, False, {}


@pytest.mark.parametrize("batched", [False, True])
def test_a_dict_reading_keeps_the_environments_order_and_channels_keep_the_spaces(batched):
    orders = set()

    def act(reading):
        orders.add((*reading, *reading["m"][0]))
        return reading["z"]

    controller = {"kind": "python", "entry": act, "batched": batched}
    steps = clock(world=Nested, controller=controller, stack={"sensor.bias": {"offset": 5, "channels": [3]}}).steps()
    assert orders == {("z", "m", "a", "y", "x")}
    assert steps.select("observed", "command").row(0) == ([4, 3, 2, 6], [6])


def test_a_key_that_the_space_lacks_is_refused():
    class Extra(Nested):
        def reset(self, **arguments):
            return super().reset()[0] | {"speed": 1.0}, {}

    with pytest.raises(situated.InputError, match="speed, which its observation_space lacks"):
        clock(world=Extra, controller=lambda reading: 0.0)


@pytest.mark.parametrize("declared", [np.int64, np.float32])
def test_a_reading_keeps_the_precision_that_step_gives_it(declared):
    class Loose(Clock):
        observation_space = spaces.Box(-9, 9, (1,), declared)

        def reset(self, **arguments):
            return np.zeros(1, declared), {}

        def step(self, action):
            return np.array([0.1]), 0.0, False, False, {}

    assert channel(clock(world=Loose, controller=lambda reading: reading, horizon=2).steps(), "command") == [0, 0.1]


class Servo(Clock):
    action_space = spaces.Box(np.array([-1.0, 0.5]), np.array([1.0, 2.0]), dtype=np.float64)


@pytest.mark.parametrize(
    ("stack", "is_outside"),
    [
        ({"actuator.delay.steps": 2}, False),
        ({"body.delay": {"steps": 2, "fill": 3}}, True),
        ({"actuator.delay.jitter": [0, 2]}, False),
        ({"actuator.inference.steps": 1}, False),
        ({"actuator.dropout": {"rate": 0.5, "fill": "zero"}}, True),
        ({"actuator.delay": {"steps": 2, "fill": 1}}, False),
        ({"actuator.delay": {"steps": 2, "fill": "first"}}, False),
        ({"actuator.delay.steps": [2, 0]}, False),
        ({"actuator.delay": {"steps": 2, "start": 2}}, False),
        ({"sensor.delay": {"steps": 2, "fill": "zero"}}, False),
        ({"monitor.threshold": 0.5, "operator.command": 1}, False),
    ],
)
def test_a_fill_that_is_declared_outside_the_commands_range_is_pointed_out(stack, is_outside):
    assert mentions(clock(world=Servo, controller=lambda reading: [0, 1], stack=stack), "is outside") == is_outside


def test_a_truncation_at_the_horizon_is_no_warning():
    assert not mentions(play(lambda seed, t: (seed, False, t == 4, {}), horizon=5), "truncated")


def test_a_horizon_that_no_episode_can_reach_is_a_warning_under_any_rule():
    result = play(lambda seed, t: (seed, False, t == 2, {}), horizon=5, success={"kind": "return", "at_least": 1})
    assert mentions(result, "truncated", "horizon")
