"""Live steps per CPU second on cart-pole, for situated and two Gymnasium peers, interleaved on one core.

All three do the same work: 8 sensor delays, noise of 0.02 on 4 channels, one linear controller, at most 500 steps.
situated is timed through `situated.run`, so validation, the port's check, digests, evidence and scoring all count.
"""

import argparse
import statistics
import tempfile
from collections import deque
from pathlib import Path

from timing import machine, rate  # first, since it pins the process to one core

# isort: split
import gymnasium
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv

import situated

DELAYS = range(8)
NOISE = 0.02
HORIZON = 500
VECTOR_SIZES = (1024, 4096, 16384)
TARGETS = {"plain Gymnasium loop": 200, "Gymnasium NumPy vector": 1.5}


def control(position, speed, angle, spin):
    return 0.05 * position + 0.25 * speed + 3.0 * angle + 0.6 * spin > 0


def batched(readings):
    return control(*readings.T)


def with_situated(seeds):
    study = situated.Study(
        world="CartPole-v1",
        controller={"kind": "python", "entry": batched, "batched": True},
        success="survive",
        seeds=seeds,
        stack={"sensor.noise.std": NOISE, "sensor.delay.steps": DELAYS[0]},
        sweep={"sensor.delay.steps": DELAYS[1:]},
    )
    with tempfile.TemporaryDirectory() as folder:
        arms = situated.run(study, Path(folder, "evidence")).arms
    return round((arms["mean_return"] * arms["episodes"]).sum())  # the reward is 1 a step


def with_plain_loop(seeds):
    env, rng, steps = gymnasium.make("CartPole-v1"), np.random.default_rng(), 0
    for delay in DELAYS:
        for seed in range(seeds):
            reading, _ = env.reset(seed=seed)
            link, done = deque(maxlen=delay + 1), False
            while not done:
                link.append(reading + NOISE * rng.standard_normal(4))
                reading, _, terminated, truncated, _ = env.step(int(control(*link[0].tolist())))
                done = terminated or truncated
                steps += 1
    return steps


def with_vector_env(seeds, size):
    """One delay a batch, stopped once all its episodes have ended, so that it wastes as few steps as it can."""
    size = min(size, seeds)
    env, rng, steps = CartPoleVectorEnv(size, max_episode_steps=HORIZON), np.random.default_rng(), 0
    for delay in DELAYS:
        for first in range(0, seeds, size):
            readings, _ = env.reset(seed=first)
            link, live = deque(maxlen=delay + 1), np.ones(size, bool)
            while count := np.count_nonzero(live):
                link.append(readings.T + np.float32(NOISE) * rng.standard_normal((4, size), np.float32))
                readings, _, terminated, truncated, _ = env.step(control(*link[0]).astype(np.int64))
                live &= ~(terminated | truncated)
                steps += count
    return steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4096, help="per delay; a multiple of 1024 (default: 4096)")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    if options.seeds < 1024 or options.seeds % 1024:
        parser.error("--seeds must be a multiple of 1024")

    with_situated(1024)  # imports, and loads or compiles the kernels
    sizes = [size for size in VECTOR_SIZES if options.seeds % size == 0]
    size = max(sizes, key=lambda size: rate(with_vector_env, options.seeds, size)[0])
    contenders = {
        "situated": (with_situated, options.seeds),
        "plain Gymnasium loop": (with_plain_loop, 32),
        "Gymnasium NumPy vector": (with_vector_env, options.seeds, size),
    }
    rounds = [{name: rate(*call) for name, call in contenders.items()} for _ in range(options.rounds)]

    print(machine())
    print(f"Medians of {options.rounds} interleaved rounds. The vector environment was fastest at {size} lanes.\n")
    print(f"{'':24}{'episodes':>9}{'mean length':>13}{'M steps/CPU s':>15}  range")
    for name, call in contenders.items():
        episodes, rates = len(DELAYS) * call[1], [each[name][0] / 1e6 for each in rounds]
        length = statistics.mean(each[name][1] for each in rounds) / episodes
        print(
            f"{name:24}{episodes:9,}{length:13.1f}{statistics.median(rates):15.3g}  {min(rates):.3g}-{max(rates):.3g}"
        )
    print()
    for name, target in TARGETS.items():
        ratio = statistics.median(each["situated"][0] / each[name][0] for each in rounds)
        print(f"{ratio:.3g}x the {name} (target {target}x: {'met' if ratio >= target else 'MISSED'})")


if __name__ == "__main__":
    main()
