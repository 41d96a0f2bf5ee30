"""Tune the bundled quadruped's policy again, against the service.toml that its scan wrote. It takes minutes.

The scan blames slopes and weak motors, and finds that the robot falls when its weight moves sideways. So this tunes
only its stance and its balance, as ten gains that are added to the policy's linear layer. For another policy, change
`GAINS` and `write_policy`.
"""

import argparse
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import onnx
import polars as pl

import situated

STUDY = "quadruped"
POLICY = Path(__file__).parents[1] / "src/situated/study/bundled/quadruped/policy.onnx"

FIRST_SEED = 1_000_000
"""A scan counts its seeds up from 0, so the next scan judges the policy on episodes that it was not tuned on."""
FAILURE_COST = 2.0
"""A success costs the square of its `miss`, which is at most 1. That ranks candidates which fail equally often."""
KEPT_SHARE = 0.25
"""The share of a generation's candidates whose mean starts the next."""
NARROWING = 0.93
"""Each generation searches this much as widely as the last, so that the gains settle."""

# Places in the policy's input, by the study's wiring. The layer's bias counts as one more input, which is always 1.
FORWARD_SPEED = 0
SIDE_SPEED = 1
ROLL_RATE = 3
FORWARD_TILT = 6
SIDE_TILT = 7
ONE = 50

# Patterns over the policy's output: four hips, four thighs and four calves, each from front left to rear right.
HIPS = np.repeat([1, 0, 0], 4)
THIGHS = np.repeat([0, 1, 0], 4)
FOLD = np.repeat([0, 1, -2], 4)
LEFT = np.tile([1, -1, 1, -1], 3)
FRONT = np.tile([1, 1, -1, -1], 3)


class Gain(NamedTuple):
    """A path from one of the policy's inputs to a pattern of joints, and how far to vary it at first."""

    input: int
    joints: np.ndarray
    spread: float


GAINS = {
    "stance width": Gain(ONE, LEFT * HIPS, 0.4),
    "crouch": Gain(ONE, FOLD, 0.25),
    "lean": Gain(ONE, THIGHS, 0.2),
    "lean into a side slope": Gain(SIDE_TILT, HIPS, 0.8),
    "lean into a slope ahead": Gain(FORWARD_TILT, THIGHS, 0.8),
    "level the roll": Gain(SIDE_TILT, LEFT * FOLD, 0.7),
    "level the pitch": Gain(FORWARD_TILT, FRONT * FOLD, 0.5),
    "damp the roll": Gain(ROLL_RATE, LEFT * FOLD, 0.2),
    "step to the side": Gain(SIDE_SPEED, HIPS, 0.2),
    "step ahead": Gain(FORWARD_SPEED, THIGHS, 0.2),
}


def write_policy(values, file):
    """Write the bundled policy with a value of each gain added to its linear layer."""
    change = np.zeros((ONE + 1, len(HIPS)), np.float32)
    for gain, value in zip(GAINS.values(), values, strict=True):
        change[gain.input] += value * gain.joints
    changes = {"A": change[:ONE], "A0": change[ONE]}

    model = onnx.load(POLICY)
    for tensor in model.graph.initializer:
        if tensor.name in changes:
            weights = onnx.numpy_helper.to_array(tensor) + changes[tensor.name]
            tensor.CopyFrom(onnx.numpy_helper.from_array(weights, tensor.name))
    onnx.save(model, file)


def run_candidate(study, values):
    """Run the study with one candidate as its policy, and give each episode's `success` and `cost`."""
    with TemporaryDirectory() as folder:
        file = Path(folder) / "candidate.onnx"
        write_policy(values, file)
        episodes = situated.run(study, set={"controller.path": str(file)}, workers=0).episodes
    success = pl.col("outcome") == "autonomous"
    cost = pl.when(success).then(pl.col("metrics.miss") ** 2).otherwise(FAILURE_COST)
    return episodes.select(success=success, cost=cost)


def tune(service, generations, pairs, seeds):
    """Search for the gains that cost least in service, by an evolution strategy that starts from no change."""
    stack = tomllib.loads(service.read_text())["stack"]
    in_service = situated.Study.load(STUDY, set={"stack": stack, "arms": {}, "require": [], "record": "episodes"})
    random = np.random.default_rng(0)
    values = np.zeros(len(GAINS))
    spreads = np.array([gain.spread for gain in GAINS.values()])

    for generation in range(generations):
        # All candidates meet the same commands and faults. The next generation meets new ones.
        study = in_service.with_changes({"seeds": {"start": FIRST_SEED + generation * seeds, "count": seeds}})
        steps = random.normal(0, spreads * NARROWING**generation, (pairs, len(GAINS)))
        candidates = np.concatenate([values + steps, values - steps])
        trials = [run_candidate(study, candidate) for candidate in candidates]

        ranking = np.argsort([trial["cost"].mean() for trial in trials], kind="stable")
        kept = ranking[: int(np.ceil(KEPT_SHARE * len(candidates)))]
        values = candidates[kept].mean(axis=0)
        successes = pl.concat(trials)["success"]
        print(f"Generation {generation + 1}: {successes.sum()} of {len(successes)} episodes succeeded.", flush=True)
    return values


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("service", type=Path, help="the service.toml of a scan of the bundled quadruped")
    parser.add_argument("output", type=Path, help="the ONNX file to write")
    parser.add_argument("--generations", type=int, default=12, help="how many rounds of candidates to try")
    parser.add_argument("--pairs", type=int, default=8, help="pairs of opposite candidates in a generation")
    parser.add_argument("--seeds", type=int, default=40, help="episodes for each candidate")
    arguments = parser.parse_args()
    if not arguments.service.is_file():
        parser.error(f"there is no file {arguments.service}. `situated scan {STUDY} -o DIR` writes DIR/service.toml.")
    if min(arguments.generations, arguments.pairs, arguments.seeds) < 1:
        parser.error("--generations, --pairs and --seeds must each be at least 1.")
    arguments.output.parent.mkdir(parents=True, exist_ok=True)

    values = tune(arguments.service, arguments.generations, arguments.pairs, arguments.seeds)
    write_policy(values, arguments.output)
    for name, value in zip(GAINS, values, strict=True):
        print(f"{name}: {value:+.2f}")


if __name__ == "__main__":
    main()
