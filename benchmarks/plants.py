"""What metrics cost, and a sweep of a plant beside python-control. All in CPU seconds on one core."""

import tempfile
import time
from pathlib import Path
from statistics import median

import work

# isort: split
import control
import numpy as np
from machine import machine
from ours import CARTPOLE, batched

import situated

ROUNDS = 7
DT, STEPS, NOISE, LIMIT, FILTER = 0.01, 500, 0.01, 3.0, 0.02
KP, KI, KD = 4.0, 3.0, 0.8
SYSTEM = control.ss(control.tf([30], np.poly([-1, -3, -10])))
DELAYS = range(10)
PLANT = {
    "world": {"kind": "plant", "system": SYSTEM, "dt": DT, "target": 1},
    "controller": {"kind": "pid", "kp": KP, "ki": KI, "kd": KD, "filter_ms": 1000 * FILTER, "limits": [-LIMIT, LIMIT]},
    "success": {"kind": "final", "tolerance": 0.05},
    "horizon": STEPS,
    "seeds": 1000,
    "stack": {"sensor.noise.std": NOISE, "actuator.delay.steps": DELAYS[0]},
    "sweep": {"actuator.delay.steps": DELAYS[1:]},
}
STEP_METRICS = {
    "overshoot": {"kind": "overshoot"},
    "rise": {"kind": "rise_time"},
    "settling": {"kind": "settling_time", "tolerance": 0.05},
    "error": {"kind": "rms"},
    "effort": {"kind": "max", "of": "applied"},
}
POLE_METRICS = {
    "lean": {"kind": "rms", "of": "state", "channels": ["theta"]},
    "right": {"kind": "max", "of": "state", "channels": ["x"]},
    "left": {"kind": "min", "of": "state", "channels": ["x"]},
    "pushes": {"kind": "mean", "of": "applied"},
    "travel": {"kind": "integral", "of": "state", "channels": ["x_dot"]},
}


def timed(function, *arguments):
    started = time.process_time()
    answer = function(*arguments)
    return time.process_time() - started, answer


def run(keys):
    with tempfile.TemporaryDirectory() as folder:
        return situated.run(situated.Study(**keys), Path(folder, "evidence"), workers=0).arms


def cost_of_metrics(title, keys, metrics):
    run(keys | {"metrics": metrics})
    rounds = [(timed(run, keys)[0], timed(run, keys | {"metrics": metrics})[0]) for _ in range(ROUNDS)]
    without, more = median(bare for bare, _ in rounds), median(full / bare - 1 for bare, full in rounds)
    verdict = "met" if more <= 0.2 else "MISSED"
    print(f"{title}: {without:.3f} s, and {more:.0%} more with five metrics (target 20%: {verdict})")


def controls_loop(delay):
    """The same loop as one discrete system, which is python-control's quickest form of it. Its input is the noise."""
    sampled = control.c2d(SYSTEM, DT)

    def update(_, state, noise, __):
        x, (integral, previous, slope), queue = state[:3], state[3:6], state[6:]
        error = 1 - sampled.C[0] @ x - noise[0]
        slope = (FILTER * slope + error - previous) / (FILTER + DT)
        rest, grown = KP * error + KD * slope, integral + DT * error
        command = min(max(wanted := rest + KI * grown, -LIMIT), LIMIT)
        if (wanted - command) * error > 0:
            grown = min(max((command - rest) / KI, min(integral, grown)), max(integral, grown))
        *queue, applied = command, *queue
        return [*(sampled.A @ x + sampled.B[:, 0] * applied), grown, error, slope, *queue]

    return control.nlsys(
        update, lambda _, state, *__: sampled.C @ state[:3], states=6 + delay, inputs=1, outputs=1, dt=DT
    )


def controls_errors(seeds):
    times, draw = DT * np.arange(STEPS + 1), np.random.default_rng(0)
    return [
        1 - control.input_output_response(loop, times, draw.normal(0, NOISE, len(times))).outputs[1:]
        for loop in map(controls_loop, DELAYS)
        for _ in range(seeds)
    ]


def main():
    print(f"{machine()}. Medians of {ROUNDS} rounds.\n")
    cost_of_metrics("10,000 episodes of a third-order plant", PLANT, STEP_METRICS)
    pole = CARTPOLE | {"controller": {"kind": "python", "entry": batched, "batched": True}, "seeds": 16384}
    cost_of_metrics(f"{16384 * len(work.DELAYS):,} episodes of the ported cart-pole", pole, POLE_METRICS)
    ours = [timed(run, PLANT | {"metrics": STEP_METRICS}) for _ in range(ROUNDS)]
    seconds, errors = timed(controls_errors, 20)
    agreement = ours[0][1]["metrics.error"].mean() / np.sqrt(np.mean(np.square(errors), axis=1)).mean()
    if abs(agreement - 1) > 0.01:
        raise SystemExit(f"python-control does other work: the RMS errors are in a ratio of {agreement:.3f}.")
    theirs, own = seconds * 10_000 / len(errors), median(cost for cost, _ in ours)
    print(
        f"That plant with its metrics: {own:.2f} s, and python-control {theirs:.0f} s, from {len(errors)} episodes. "
        f"That is {theirs / own:.0f}x (target 100x: {'met' if theirs / own >= 100 else 'MISSED'})"
    )


if __name__ == "__main__":
    main()
