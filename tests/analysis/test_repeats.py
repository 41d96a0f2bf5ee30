"""Episodes that repeat one another's draws get no interval and no verdict."""

import gymnasium
import numpy as np
import pytest
from support import tracker

import situated
from situated.analysis.repeats import repeats_a_stretch

REQUIRED = [{"arm": "reference", "success_at_least": 0.95}]
SPACE = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)


class Rows(gymnasium.vector.VectorEnv):
    """It ignores seeds. With `restarts`, its eight rows begin alike after every reset."""

    num_envs = 8
    single_observation_space = single_action_space = SPACE
    observation_space = action_space = gymnasium.vector.utils.batch_space(SPACE, 8)

    def __init__(self, restarts):
        self.restarts = restarts

    def reset(self, *, seed=None, options=None):
        self.state = np.random.default_rng(0 if self.restarts else None).uniform(size=(8, 1))
        return self.state, {}

    def step(self, actions):
        self.state = self.state + actions
        return self.state, np.zeros(8), self.state[:, 0] > 9, np.zeros(8, bool), {}


def on_rows(restarts, **keys):
    world = {"kind": "gymnasium", "entry": Rows, "kwargs": {"restarts": restarts}}
    defaults = {"controller": lambda reading: -0.5 * reading, "success": "survive", "horizon": 3, "seeds": 80}
    return situated.run(situated.Study(world=world, require=REQUIRED, **defaults | keys))


@pytest.mark.slow
@pytest.mark.parametrize("stack", [{}, {"sensor.noise.std": 0.01}])
def test_a_vector_that_starts_alike_each_time_passes_nothing(stack):
    result = on_rows(True, stack=stack)
    assert (result.requirements[0]["verdict"], result.arms["interval"][0]) == ("inconclusive", None)


@pytest.mark.slow
def test_a_vector_that_is_only_unseeded_keeps_its_verdict():
    assert on_rows(False).requirements[0]["verdict"] == "pass"


@pytest.mark.slow
def test_repeats_pass_no_gate():
    assert on_rows(False).compare(against=on_rows(True), fail_if="worse")["gate"] == "inconclusive"


class Dithering:
    def __init__(self):
        self.generator = np.random.default_rng(0)

    def __call__(self, reading):
        return -0.55 * reading + 0.001 * self.generator.normal()


@pytest.mark.parametrize(("stated", "verdict"), [({}, "inconclusive"), ({"same_draws": True}, "pass")])
def test_one_sequence_of_draws_passes_only_where_it_is_meant(stated, verdict):
    controller = {"kind": "python", "entry": Dithering} | stated
    result = tracker(controller=controller, stack={"sensor.noise.std": 0.01}, horizon=10, require=REQUIRED)
    assert result.requirements[0]["verdict"] == verdict


def test_code_that_does_not_repeat_is_not_called_paired():
    def unseeded(reading):
        return -0.55 * reading + 0.001 * np.random.default_rng().normal()

    result = tracker(controller=unseeded, arms={"late": {"sensor.delay.steps": 1}}, horizon=5, seeds=5)
    assert not result.compare("reference", "late")["paired"]


@pytest.mark.parametrize("chances", [[0.5, 0.5], [0.9, 0.1], [0.01] * 100, [0.7, *[0.003] * 100]])
def test_independent_draws_from_a_few_episodes_are_seldom_taken_for_repeats(chances):
    samples = np.random.default_rng(5).choice(len(chances), (200, 150), p=chances).astype(np.uint64)
    assert sum(map(repeats_a_stretch, samples)) <= 2


@pytest.mark.parametrize("digests", [np.arange(99) % 3, np.arange(100) % 64, np.arange(256) // 64])
def test_a_cycle_or_a_replayed_stretch_is_a_repeat(digests):
    assert repeats_a_stretch(digests.astype(np.uint64))
