"""The work that every contender does, and how one is timed. Importing this pins the process to one core."""

import json
import os
import sys
import time

if hasattr(os, "sched_setaffinity"):  # before any library sizes its thread pools
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})

import numpy as np

DELAYS = range(8)
NOISE = 0.02
HORIZON = 500
GAINS = np.array([0.05, 0.25, 3.0, 0.6])
CAR_DELAY, CAR_NOISE = 2, 0.001
OWN_DELAY = 2


def linear(position, speed, angle, spin):
    return 0.05 * position + 0.25 * speed + 3.0 * angle + 0.6 * spin > 0


def balance(reading):
    return int(linear(*reading.tolist()))


def own_environment():
    """A factory gets no port."""
    import gymnasium

    return gymnasium.make("CartPole-v1")


def episode(env, seed, act):
    (reading, _), done, steps = env.reset(seed=seed), False, 0
    while not done:
        reading, _, terminated, truncated, _ = env.step(act(reading))
        done, steps = terminated or truncated, steps + 1
    return steps


def pump(reading):
    """For MountainCar, which has no compiled port: push the way that it is going."""
    return 2 if reading[1] > 0 else 0


def layers(task):
    """The weights of a 64x64 tanh network. On cart-pole it agrees with `linear`, and on Hopper it twitches."""
    rng = np.random.default_rng(0)
    if task == "cartpole":
        weights = [np.outer(GAINS, rng.random(64)), rng.random((64, 64)) / 32, rng.random((64, 1)) * [-1, 1]]
    else:
        weights = [rng.normal(size=(11, 64)) / 4, rng.normal(size=(64, 64)) / 8, rng.normal(size=(64, 3)) / 400]
    return [each.astype(np.float32) for each in weights]


def session(path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    run = onnxruntime.InferenceSession(path, options).run
    return lambda readings: run(None, {"reading": np.ascontiguousarray(readings, np.float32)})[0]


def serve(contenders):
    """Time each call that is asked for on standard input. A contender returns its live steps and its episodes."""
    answers, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        started = time.process_time()
        steps, episodes = contenders[name](*arguments)
        print(json.dumps([int(steps), int(episodes), time.process_time() - started]), file=answers, flush=True)
