"""Logs of known stacks, made by plain loops."""

import numpy as np
import polars as pl
from scipy.linalg import expm

DELAY, LAG, GAIN, NOISE = 0.047, 0.08, 0.9, 0.01


def steps(draw, count, every=25):
    return np.repeat(draw.normal(0, 0.3, count // every + 1), every)[:count]


def servo_log(seed, *, count=800, delay=DELAY, lag=LAG, feedback=0.0, colour=0.0, reference=steps, noise=NOISE):
    """At 50 Hz, integrated in steps of 1 ms. The noise has that size whatever its `colour`."""
    draw, fine = np.random.default_rng(seed), 20
    wanted, shocks = reference(draw, count), draw.normal(0, noise, count)
    sent, keep = [0.0] * round(1000 * delay), np.exp(-0.001 / lag) if lag else 0.0
    value, error, rows = 0.0, shocks[-1], []
    for step in range(count):
        error = colour * error + np.sqrt(1 - colour**2) * shocks[step]
        measured = value + error
        command = wanted[step] + feedback * (wanted[step] - measured)
        rows.append((step / 50, command, measured))
        sent += [command] * fine
        for arrived in sent[fine * step : fine * (step + 1)]:
            value = keep * value + (1 - keep) * GAIN * arrived
    return pl.DataFrame(rows, schema=["t", "u", "y"], orient="row")


def spring_log(seed, *, mass=1.3, delay=0.024, stiffness=20, feedback=0.0, colour=0.0, count=600):
    """m x'' + 2 x' + k x = u at 100 Hz, integrated exactly in steps of 1 ms. It begins in mid motion."""
    draw, system = np.random.default_rng(seed), np.zeros((3, 3))
    system[:2] = [[0, 1, 0], [-stiffness / mass, -2 / mass, 1 / mass]]
    advance, wanted = expm(0.001 * system)[:2], 10 * steps(draw, count + 50, 40)
    sent, state, error, rows = [0.0] * round(1000 * delay), np.zeros(2), 0.0, []
    for step in range(count + 50):
        error = colour * error + np.sqrt(1 - colour**2) * draw.normal(0, 0.003)
        rows.append((step / 100, command := wanted[step] - feedback * (state[0] + error), state[0] + error))
        sent += [command] * 10
        for arrived in sent[10 * step : 10 * (step + 1)]:
            state = advance @ [*state, arrived]
    return pl.DataFrame(rows[50:], schema=["t", "u", "y"], orient="row")
