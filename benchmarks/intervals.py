"""How often the 95% intervals of `identify` hold the true value, on the tests' logs of known stacks."""

import logging
import sys
from pathlib import Path

import numpy as np

import situated

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from rigs import DELAY, GAIN, LAG, NOISE, servo_log, spring_log

LOG = {"log": {"time": "t", "command": "u", "state": "y"}}
SPRING = {"kind": "plant", "dt": 0.01, "parameters": {"m": 1.0, "k": 20}, "num": [1], "den": ["m", 2, "k"], "target": 1}
SERVOS = {
    "open loop": {},
    "open loop, correlated noise": {"colour": 0.9},
    "closed loop": {"feedback": 1},
    "closed loop, large correlated noise": {"feedback": 1, "colour": 0.9, "noise": 0.1},
    "one slow sine": {"reference": lambda _, count: np.sin(np.arange(count) / 60)},
    "closed loop, constant set point": {"feedback": 1, "reference": lambda _, count: np.zeros(count)},
}
SPRINGS = {"open loop": {}, "closed loop, correlated noise": {"feedback": 8, "colour": 0.9}}


def tell(name, truth, intervals):
    for key, value in truth.items():
        held = [own[key][0] <= value <= own[key][1] for own in intervals if own[key]]
        print(f"{name}, {key}: told in {len(held)} of {len(intervals)} logs, and covered in {sum(held)}", flush=True)


if __name__ == "__main__":
    logging.disable()
    for name, keys in SERVOS.items():
        found = [situated.identify(servo_log(seed, **keys), LOG)["channels"][0]["intervals"] for seed in range(100)]
        truth = {"delay_ms": 1000 * DELAY, "lag_ms": 1000 * LAG, "gain": GAIN, "noise_std": keys.get("noise", NOISE)}
        tell(f"channel, {name}", truth, found)
    truth = {"body.set.m": 1.3, "actuator.delay.ms": 24}
    for name, keys in SPRINGS.items():
        fits = [
            situated.identify(spring_log(seed, **keys), LOG | {"world": SPRING}, fit=[*truth]) for seed in range(60)
        ]
        tell(f"world, {name}", truth, [{path: own["interval"] for path, own in fit["fitted"].items()} for fit in fits])
