"""Train a cart-pole policy twice, once behind a stack with a random delay, and measure each one's delay margin."""

from functools import partial

import gymnasium
import numpy as np

import situated

HORIZON = 200


def act(reading, gains):
    return int(reading @ gains > 0)


def length(env, gains, seed):
    reading, _ = env.reset(seed=seed)
    for step in range(HORIZON):
        reading, _, fell, _, _ = env.step(act(reading, gains))
        if fell:
            return step
    return HORIZON


def train(env):
    """The cross-entropy method, on the four gains of a linear policy."""
    draw, mean, spread = np.random.default_rng(0), np.zeros(4), np.ones(4)
    for generation in range(8):
        tried = draw.normal(mean, spread, (30, 4))
        scores = [sum(length(env, gains, 2 * generation + trial) for trial in range(2)) for gains in tried]
        best = tried[np.argsort(scores, kind="stable")[-6:]]
        mean, spread = best.mean(axis=0), best.std(axis=0) + 0.02
    return mean


def margin_ms(gains):
    study = situated.Study(
        world="CartPole-v1", controller=partial(act, gains=gains), success="survive", seeds=100, horizon=HORIZON
    )
    return situated.margin(study, {"sensor.delay.steps": (0, 6)})["last_pass_ms"]


if __name__ == "__main__":
    plain = gymnasium.make("CartPole-v1")
    late = situated.wrap(gymnasium.make("CartPole-v1"), {"sensor.delay.steps": {"uniform": [2, 4]}})
    print(f"Trained with no delay, it stands {margin_ms(train(plain)):g} ms.")
    print(f"Trained behind 40 to 80 ms, it stands {margin_ms(train(late)):g} ms.")
