"""User code that would silently mix up episodes that run side by side."""

import itertools
import random

import gymnasium
import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support import Clock, balance, batched, cartpole, clock, mentions, stored_facts, tracker

import situated
from situated.analysis.repeats import follows_its_order


@pytest.mark.slow
@pytest.mark.parametrize("draw", [random.random, np.random.rand], ids=["random", "numpy"])
def test_global_generators_are_seeded_for_each_episode(draw):
    def jittery(reading):
        return -0.5 * reading + 0.1 * (draw() - 0.5)

    keys = {"controller": jittery, "horizon": 5, "arms": {"twin": {"sensor.gain.factor": 1}}}
    many, one = tracker(seeds=6, **keys), tracker(seeds=[4], **keys)
    assert_frame_equal(stored_facts(many).filter(seed=4), stored_facts(one), check_exact=True)
    assert many.episodes["final_error"].n_unique() == 6
    assert many.compare("reference", "twin")["lenses"]["tokens"]["equal"]
    assert one.arms["basis"].to_list() == ["sampled", "sampled"]


@pytest.mark.slow
def test_a_controller_that_draws_is_not_run_once_and_called_exact():
    result = tracker(controller=lambda reading: -reading * (random.random() < 0.5), horizon=1)
    (arm,) = result.arms.to_dicts()
    assert arm["episodes"] == 100
    assert arm["interval"][0] < 0.5 < arm["interval"][1]


def test_draws_that_begin_after_the_trial_are_still_keyed():
    class Late:
        calls = 0

        def __call__(self, reading):
            self.calls += 1
            return np.random.rand() if self.calls == 55 else 0.0

    many, one = (tracker(controller=Late, horizon=56, seeds=seeds) for seeds in (4, [3]))
    assert_frame_equal(stored_facts(many).filter(seed=3), stored_facts(one), check_exact=True)


def test_the_callers_generators_are_left_as_they_were():
    random.seed(5)
    np.random.seed(5)
    expected = random.random(), np.random.rand()
    random.seed(5)
    np.random.seed(5)
    tracker(controller=lambda reading: random.random() * np.random.rand(), seeds=2, horizon=2)
    assert (random.random(), np.random.rand()) == expected


def test_an_unseeded_controller_is_reported_and_gets_an_interval():
    result = tracker(controller=lambda reading: np.random.default_rng().normal(), horizon=2, seeds=1, record="episodes")
    assert mentions(result, "not repeatable")
    assert result.arms["interval"][0] is not None
    with pytest.raises(situated.InputError, match="did not come out as recorded"):
        result.steps()


def test_memory_in_a_global_never_mixes_steps_of_different_episodes():
    memory = {"previous": 0.0}

    def echo_previous(reading):
        previous, memory["previous"] = memory["previous"], float(reading[0])
        return -0.5 * previous

    result = tracker(controller=echo_previous, stack={"sensor.noise.std": 0.1}, seeds=3, horizon=5)
    for seed in range(3):
        steps = result.steps(seed=seed)
        assert steps["command"].list.get(0)[1:].to_list() == (-0.5 * steps["observed"].list.get(0)[:-1]).to_list()
    assert mentions(result, "class with __call__")


def test_loading_a_model_on_first_use_is_not_taken_for_memory():
    cache = {}
    assert tracker(controller=lambda reading: -cache.setdefault("gain", 0.5) * reading).warnings == []


@pytest.mark.filterwarnings("ignore:.*already returned terminated")
def test_a_factory_that_hands_out_one_environment_still_gives_the_right_episodes():
    env = gymnasium.make("CartPole-v1")
    keys = {"controller": balance, "stack": {"sensor.delay.steps": 5}}
    shared = cartpole(world=lambda: env, **keys)
    assert_frame_equal(stored_facts(shared), stored_facts(cartpole(**keys)), check_exact=True)
    assert mentions(shared, "one at a time")


@pytest.mark.slow
def test_a_batch_dependent_controller_is_reported_and_replays_in_its_own_batch():
    def rounds_by_batch(readings):
        return -0.5 * readings + 1e-12 * len(readings)

    keys = {"controller": batched(rounds_by_batch), "stack": {"sensor.noise.std": 0.1}, "seeds": 9, "lanes": 4}
    keys |= {"sweep": {"sensor.noise.std": [0.2, 0.3]}}
    result = tracker(record="episodes", **keys)
    assert mentions(result, "alone than in a batch")
    episode = {"arm": "sensor.noise.std=0.2", "seed": 6}
    last = result.steps(**episode).row(-1, named=True)
    assert last["command"] == result.episodes.filter(**episode)["last_command"].item().to_list()


@pytest.mark.slow
def test_memory_in_a_global_that_matters_only_late_is_found_and_the_study_run_again():
    memory = {"pushes": 0}

    def act(reading):
        memory["pushes"] = 0 if reading[1] == 0 else memory["pushes"] + int(reading[0] > 0)
        return 0 if memory["pushes"] > 40 else 2 * int(reading[1] >= 0)

    env, expected = gymnasium.make("MountainCar-v0"), []
    for seed in range(12):
        (reading, _), steps, done = env.reset(seed=seed), 0, False
        while not done:
            reading, _, terminated, truncated, _ = env.step(act(reading))
            steps, done = steps + 1, terminated or truncated
        expected.append(steps)
    study = situated.Study(world="MountainCar-v0", controller=act, success="terminate", seeds=12)
    result = situated.run(study, "out")
    assert result.episodes["steps"].to_list() == expected
    assert mentions(result, "one at a time")


@pytest.mark.slow
@pytest.mark.parametrize("from_step", [0, 60])
def test_a_batched_controller_that_mixes_episodes_gets_the_results_of_each_alone(from_step):
    class FollowsTheFirstRow:
        calls = 0

        def __call__(self, readings):
            self.calls += 1
            return -0.5 * (readings[:1] + 0 * readings if self.calls > from_step else readings)

    keys = {"stack": {"sensor.noise.std": 0.1}, "horizon": 70, "seeds": 20}
    result = tracker(controller=batched(FollowsTheFirstRow), **keys)
    alone = tracker(controller=lambda reading: -0.5 * reading, **keys)
    assert result.episodes["final_error"].to_list() == alone.episodes["final_error"].to_list()
    assert mentions(result, "one at a time")


@pytest.mark.slow
def test_wear_that_is_carried_between_episodes_gets_no_interval():
    uses = itertools.count()
    result = tracker(controller=lambda reading: -reading / (2 + next(uses) / 100), horizon=5, seeds=40)
    assert result.arms["basis"].item() == "repeated"
    assert result.arms["interval"].item() is None


def test_independent_results_are_seldom_taken_to_follow_their_order():
    draw = np.random.default_rng(0)
    samples = [draw.normal(size=60) for _ in range(500)] + [1.0 * (draw.random(60) < 0.05) for _ in range(500)]
    assert not any(map(follows_its_order, samples))
    assert follows_its_order(np.cumsum(draw.normal(size=60)))


def test_tasks_with_the_same_published_noise_count_each_seed_once():
    keys = {"tasks": {name: {"target": 1.0} for name in "abc"}, "seeds": 20}
    noises = [{"std": 1e-4, "generator": generator} for generator in ("mulberry32", "keyed")]
    shared, apart = (tracker(stack={"sensor.noise": noise}, **keys).arms["interval"][0][0] for noise in noises)
    assert shared < 0.85 < 0.9 < apart


@pytest.mark.parametrize("draw", [lambda: np.random.default_rng().random(), np.random.rand], ids=["own", "global"])
def test_randomness_in_an_environments_constructor_is_reported(draw):
    class Unseeded(Clock):
        def __init__(self):
            self.pay = draw()

        def step(self, action):
            return self.now, self.pay, False, False, {}

    assert mentions(clock(world=Unseeded, seeds=4), "not repeatable")


def test_a_wrapper_that_keeps_statistics_is_reported():
    world = {"kind": "gymnasium", "entry": lambda: gymnasium.wrappers.NormalizeReward(gymnasium.make("CartPole-v1"))}
    assert mentions(cartpole(world=world | {"as_wrapped": True}, horizon=5), "not repeatable", "running statistics")


class Explorer:
    def __init__(self, seed=None, chance=1e-6):
        self.generator, self.chance = np.random.default_rng(seed), chance

    def __call__(self, reading):
        return -0.5 * reading * (self.generator.random() > self.chance)


@pytest.mark.parametrize(
    "controller", [Explorer(0), Explorer(), {"kind": "python", "entry": Explorer, "kwargs": {"seed": 0}}]
)
def test_a_generator_that_every_episode_starts_alike_is_reported(controller):
    assert mentions(tracker(controller=controller, horizon=3), "one sequence of draws")


def test_a_rarely_felt_generator_of_its_own_is_never_called_exact():
    result = tracker(controller=Explorer, horizon=3)
    assert result.arms.select("episodes", "basis").row(0) == (100, "sampled")


@pytest.mark.slow
def test_draws_that_only_a_later_arm_makes_still_get_many_seeds():
    def act(reading):
        return random.random() if reading[0] > 5 else 0.0

    keys = {"controller": act, "horizon": 2, "arms": {"far": {"sensor.bias.offset": 9}}}
    for _ in range(2):  # the second time finds the first one's evidence
        assert tracker("out", **keys).arms.select("episodes", "basis").rows() == [(100, "exact"), (100, "sampled")]


def test_a_false_claim_of_determinism_is_caught_without_being_given_seeds():
    result = cartpole(world={"kind": "gymnasium", "id": "CartPole-v1", "deterministic": True}, seeds=None, horizon=5)
    assert result.arms.select("episodes", "basis").row(0) == (100, "sampled")
    assert mentions(result, "world.deterministic is true")
