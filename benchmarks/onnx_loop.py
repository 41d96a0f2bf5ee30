"""Steps per CPU second for an ONNX policy on an environment with no compiled port, beside a plain loop.

Both run the example's policy on InvertedPendulum-v5, with its normaliser, for the same seeds.
"""

import argparse
import json
import statistics
from pathlib import Path

from timing import machine, rate  # first, since it pins the process to one core

# isort: split
import gymnasium
import numpy as np
import onnxruntime

import situated

EXAMPLE = Path(__file__).parents[1] / "examples" / "inverted-pendulum"
HORIZON = 500


def with_situated(seeds):
    study = situated.Study.load(EXAMPLE / "study.toml", {"arms": {}, "seeds": seeds, "horizon": HORIZON})
    return situated.run(study).episodes["steps"].sum()


def with_plain_loop(seeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(EXAMPLE / "policy.onnx", options)
    frozen = json.loads((EXAMPLE / "statistics.json").read_text())
    mean, scale = np.array(frozen["mean"]), np.sqrt(np.array(frozen["var"]) + frozen["epsilon"])
    env, steps = gymnasium.make("InvertedPendulum-v5", max_episode_steps=HORIZON), 0
    for seed in range(seeds):
        (reading, _), done = env.reset(seed=seed), False
        while not done:
            seen = ((reading - mean) / scale).clip(-frozen["clip_obs"], frozen["clip_obs"]).astype(np.float32)
            action = session.run(None, {"reading": seen[None]})[0][0]
            reading, _, terminated, truncated, _ = env.step(action.clip(env.action_space.low, env.action_space.high))
            done, steps = terminated or truncated, steps + 1
    return steps


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    with_situated(2)  # imports, and loads or compiles the kernels
    contenders = {"situated": with_situated, "plain loop": with_plain_loop}
    rounds = [{name: rate(work, options.seeds) for name, work in contenders.items()} for _ in range(options.rounds)]

    print(f"{machine()}\nMedians of {options.rounds} interleaved rounds.\n")
    for name in contenders:
        rates = [each[name][0] for each in rounds]
        spread = f"{min(rates):,.0f}-{max(rates):,.0f}"
        print(f"{name:12}{rounds[0][name][1]:9,} steps{statistics.median(rates):9,.0f} a CPU second ({spread})")
    ratio = statistics.median(each["situated"][0] / each["plain loop"][0] for each in rounds)
    print(f"\n{ratio:.3g}x the plain loop (target 1x: {'met' if ratio >= 1 else 'MISSED'})")


if __name__ == "__main__":
    main()
