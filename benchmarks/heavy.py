"""32 episodes of an environment that holds 74 MB, under a torch policy, by situated or by a plain loop."""

import sys

import gymnasium
import numpy as np
import torch

GAINS = torch.tensor([0.05, 0.25, 3.0, 0.6])


def environment():
    env = gymnasium.make("CartPole-v1")
    env.scene = np.ones(74 * 2**20, np.uint8)
    return env


def act(reading):
    return int(torch.as_tensor(reading) @ GAINS > 0)


if __name__ == "__main__":
    if sys.argv[1] == "situated":
        import situated

        situated.run(situated.Study(world=environment, controller=act, success="survive", seeds=32), workers=0)
    else:
        env = environment()
        for seed in range(32):
            (reading, _), done = env.reset(seed=seed), False
            while not done:
                reading, _, terminated, truncated, _ = env.step(act(reading))
                done = terminated or truncated
