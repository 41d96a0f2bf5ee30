"""Logs of known delays, for each kind of command, plant and start. A plain loop makes them, in steps of 1 ms."""

import math
from collections import deque
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

import situated

STEP = 0.001
STEPS_IN_A_ROW = 10
ROWS = 1500
ROWS_BEFORE = 237
"""A log that starts in motion leaves out so many rows."""
ROWS_AT_REST = 30


def random_steps(draw, times):
    holds = draw.integers(20, 70, len(times))
    return np.repeat(draw.uniform(-1, 1, len(times)), holds)[: len(times)]


def sine(draw, times):
    return np.sin(2 * np.pi * draw.uniform(0.5, 2) * times)


def square_wave(draw, times):
    rows_in_a_half = draw.integers(15, 130)
    return np.where(np.arange(len(times)) // rows_in_a_half % 2, -0.8, 0.8)


def chirp(draw, times):
    top_hz = draw.uniform(4, 10)
    return 0.8 * np.sin(2 * np.pi * (0.2 * times + top_hz * times**2 / (2 * times[-1])))


def teleoperation(draw, times):
    window = np.hanning(draw.integers(40, 80))
    return np.convolve(random_steps(draw, times), window / window.sum())[: len(times)]


COMMANDS = {
    "steps": random_steps,
    "one sine": sine,
    "square wave": square_wave,
    "chirp": chirp,
    "teleoperation": teleoperation,
    "closed loop": random_steps,
}
WELL_EXCITED = ("steps", "chirp", "closed loop")


def clipped(value, limit):
    return min(limit, max(-limit, value))


class FirstOrder:
    """A plain lag, and the base of every plant. `advance` takes one step, and `output` is what a sensor reads."""

    def __init__(self, draw):
        self.lag = draw.uniform(0.03, 0.15)
        self.position = 0.0
        self.speed = 0.0
        self.inner = 0.0
        self.share = draw.uniform()
        """How much it has of whatever sets its kind apart."""

    def between(self, low, high):
        return low + self.share * (high - low)

    def advance(self, command):
        self.position += (command - self.position) * -math.expm1(-STEP / self.lag)

    def output(self):
        return self.position


class SecondOrder(FirstOrder):
    def damping(self):
        return self.between(0.3, 1.1)

    def acceleration(self, command):
        rate = 2 / self.lag
        return rate**2 * (command - self.position) - 2 * self.damping() * rate * self.speed

    def advance(self, command):
        for _ in range(4):
            before = self.speed
            self.speed += self.acceleration(command) * STEP / 4
            self.position += (before + self.speed) / 2 * STEP / 4


class Integrator(FirstOrder):
    def advance(self, command):
        before = self.speed
        self.speed += (command - self.speed) * -math.expm1(-STEP / self.lag)
        self.position += self.between(2, 4) * (before + self.speed) / 2 * STEP


class SpeedLimit(FirstOrder):
    def advance(self, command):
        move = (command - self.position) * -math.expm1(-STEP / self.lag)
        self.position += clipped(move, self.between(3, 8) * STEP)


class Backlash(FirstOrder):
    def advance(self, command):
        self.inner += (command - self.inner) * -math.expm1(-STEP / self.lag)
        self.position = self.inner + clipped(self.position - self.inner, self.between(0.02, 0.1))


class Offset(FirstOrder):
    def output(self):
        return self.position + self.between(5, 25)


class ThreeLags(FirstOrder):
    def advance(self, command):
        before = self.inner, self.speed
        self.inner += (command - self.inner) * -math.expm1(-STEP / self.between(0.01, 0.02))
        self.speed += ((before[0] + self.inner) / 2 - self.speed) * -math.expm1(-STEP / (self.lag / 2))
        super().advance((before[1] + self.speed) / 2)


class Friction(SecondOrder):
    def damping(self):
        return 0.8

    def acceleration(self, command):
        pull = super().acceleration(command)
        grip = self.between(0.02, 0.08) * (2 / self.lag) ** 2
        return pull - clipped(pull + self.speed / (STEP / 4), grip)


class TorqueLimit(SecondOrder):
    def damping(self):
        return 0.9

    def acceleration(self, command):
        return clipped(super().acceleration(command), self.between(0.3, 0.7) * (2 / self.lag) ** 2)


class QuickerUp(FirstOrder):
    def advance(self, command):
        lag = self.lag / self.between(1.2, 1.8) if command > self.position else self.lag
        self.position += (command - self.position) * -math.expm1(-STEP / lag)


class SoftSaturation(FirstOrder):
    def advance(self, command):
        reach = self.between(1.2, 2.5)
        super().advance(reach * math.tanh(command / reach))


IN_THE_FAMILY = {
    "first order": FirstOrder,
    "second order": SecondOrder,
    "integrator": Integrator,
    "speed limit": SpeedLimit,
    "backlash": Backlash,
    "operating point": Offset,
    "wrapped angle": FirstOrder,
    "long delay": FirstOrder,
    "three lags": ThreeLags,
}
OUTSIDE_THE_FAMILY = {
    "dry friction": Friction,
    "torque limit": TorqueLimit,
    "quicker up than down": QuickerUp,
    "soft saturation": SoftSaturation,
}
PLANTS = IN_THE_FAMILY | OUTSIDE_THE_FAMILY
STARTS = ("at rest", "in motion")


class Case(NamedTuple):
    command: str
    plant: str
    start: str
    seed: int


class Recording(NamedTuple):
    log: pl.DataFrame
    delay_ms: int


def cases(seeds):
    return [Case(*keys) for keys in product(COMMANDS, PLANTS, STARTS, seeds)]


def wrapped(angles):
    return (angles + np.pi) % (2 * np.pi) - np.pi


def robot_of(case):
    """Draw a case's plant, its delay in ms and its gain, and give them with the generator that goes on to its log."""
    draw = np.random.default_rng([case.seed, *"".join(case[:3]).encode()])
    plant = PLANTS[case.plant](draw)
    delay_ms = int(draw.integers(150, 400) if case.plant == "long delay" else draw.integers(10, 80))
    return plant, delay_ms, draw.uniform(0.8, 1.2), draw


def record(case, rows=ROWS):
    """Make a case's log, with the columns t, u and y."""
    plant, delay_ms, gain, draw = robot_of(case)
    first = ROWS_BEFORE if case.start == "in motion" else 0
    times = np.arange(first + rows) * STEP * STEPS_IN_A_ROW
    wanted = np.concatenate([np.zeros(ROWS_AT_REST), COMMANDS[case.command](draw, times)])
    noise = draw.normal(0, draw.uniform(0.002, 0.01), len(times))
    feedback = 0.4 if case.command == "closed loop" else 0.0
    on_the_way = deque([0.0] * delay_ms)
    commands, states = [], []
    for row in range(len(times)):
        states.append(plant.output() + noise[row])
        commands.append(wanted[row] + feedback * (wanted[row] - plant.position - noise[row]))
        for _ in range(STEPS_IN_A_ROW):
            on_the_way.append(commands[-1])
            plant.advance(gain * on_the_way.popleft())
    log = pl.DataFrame({"t": times, "u": commands, "y": states})[first:]
    if case.plant == "wrapped angle":
        log = log.with_columns(wrapped(pl.col("u", "y") + 2.9))
    return Recording(log, delay_ms)


LOG = {"log": {"time": "t", "command": "u", "state": "y"}}
DELAY = "actuator.delay.ms"
SERVO = {"kind": "plant", "dt": 0.01, "parameters": {"g": 1.0, "tau": 0.03}, "num": ["g"], "den": ["tau", 1]}
KI = 7
TARGET = 0.5
TOLERANCE = 0.01
SECONDS = 8


def find_margin(folder):
    """The folder of an integral controller's margin on a quick servo. It lies among the logs' whole responses."""
    study = situated.Study(
        world=SERVO | {"target": TARGET},
        controller={"kind": "pid", "ki": KI},
        success={"kind": "settle", "tolerance": TOLERANCE, "steps": "1 s"},
        horizon=f"{SECONDS} s",
    )
    situated.margin(study, {DELAY: (0, 400)}, f"{folder}/margin")
    return f"{folder}/margin"


def settles(case):
    """Whether that controller keeps the case's own plant on its target for the last second, in a plain loop."""
    plant, delay_ms, gain, _ = robot_of(case)
    on_the_way = deque([0.0] * delay_ms)
    command, errors = 0.0, []
    for _ in range(100 * SECONDS):
        errors.append(TARGET - plant.position)
        command += KI * errors[-1] * STEP * STEPS_IN_A_ROW
        for _ in range(STEPS_IN_A_ROW):
            on_the_way.append(command)
            plant.advance(gain * on_the_way.popleft())
    return max(map(abs, errors[-100:])) <= TOLERANCE


class Result(NamedTuple):
    delay_ms: int
    interval: list | None
    verdict: str
    settles: bool
    cannot_tell: str | None

    @property
    def holds(self):
        return self.interval[0] <= self.delay_ms <= self.interval[1]


def judge(case, margin, fits=False):
    """Identify a case's delay against the margin. If it `fits`, the log is fitted to the margin's own servo."""
    log, delay_ms = record(case)
    if fits:
        answer = situated.identify(
            log, LOG | {"world": SERVO}, fit=[DELAY, "body.set.g", "body.set.tau"], against=margin
        )
        interval, why = (answer["fitted"][DELAY][key] for key in ("interval", "cannot_tell"))
    else:
        answer = situated.identify(log, LOG, against=margin)
        interval, why = answer["channels"][0]["intervals"]["delay_ms"], answer["channels"][0]["cannot_tell"]
    return Result(delay_ms, interval, answer["verdicts"][DELAY], settles(case), why)
