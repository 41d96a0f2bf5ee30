"""Small worlds and shortcuts that many tests share."""

from contextlib import suppress

import gymnasium
import numpy as np
import polars as pl
import psutil

import situated

ANY_RETURN = {"kind": "return", "at_least": -1e300}
NEVER_TERMINATE = ("Pendulum-v1", "HalfCheetah-v5", "Reacher-v5")
STEPS_TOWARDS = {"kind": "table", "map": {"left": "step-left", "at": "stay", "right": "step-right"}}


def tracker_study(**keys):
    defaults = {
        "world": "tracker",
        "controller": {"kind": "proportional", "gain": 0.55},
        "success": {"kind": "final", "tolerance": 0.1},
    }
    if "controllers" in keys:
        del defaults["controller"]
    return situated.Study(**defaults | keys)


def tracker(folder=None, **keys):
    return situated.run(tracker_study(**keys), folder)


def line(**keys):
    return situated.run(situated.Study(**{"world": "line", "controller": STEPS_TOWARDS, "success": "final"} | keys))


def balance(reading):
    position, speed, angle, spin = map(float, reading)
    return int(0.05 * position + 0.25 * speed + 3.0 * angle + 0.6 * spin > 0)


def balance_all(readings):
    position, speed, angle, spin = readings.T.astype(np.float64)
    return 0.05 * position + 0.25 * speed + 3.0 * angle + 0.6 * spin > 0


def batched(entry):
    return {"kind": "python", "entry": entry, "batched": True}


def cartpole(**keys):
    defaults = {"world": "CartPole-v1", "controller": batched(balance_all), "success": "survive", "seeds": 3}
    return situated.run(situated.Study(**defaults | keys))


class Clock(gymnasium.Env):
    """Reads (t, 100 + t, 200 + t), always in the same array, so a reading tells which step it came from."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,), np.float64)
    action_space = gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.now = np.array([0.0, 100.0, 200.0])
        return self.now, {}

    def step(self, action):
        self.now += 1
        return self.now, 1.0, False, False, {}


class Counter:
    """Commands 1, 2, 3, ..., and spoils the reading that it is given."""

    def __init__(self):
        self.calls = 0

    def __call__(self, reading):
        self.calls += 1
        reading[...] = -99
        return float(self.calls)


def clock(**keys):
    success = ANY_RETURN if keys.get("world") in NEVER_TERMINATE else "survive"
    defaults = {"world": Clock, "controller": Counter, "success": success, "seeds": 1, "horizon": 6}
    return situated.run(situated.Study(**defaults | keys))


def scripted(script):
    """An environment whose step t under seed s returns `script(s, t)`: (reward, terminated, truncated, info)."""

    class Scripted(gymnasium.Env):
        observation_space = gymnasium.spaces.Box(0, np.inf, (2,), np.float32)
        action_space = gymnasium.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            self.number, self.time = seed, 0
            return np.array([seed, 0], np.float32), {}

        def step(self, action):
            self.time += 1
            return np.array([self.number, self.time], np.float32), *script(self.number, self.time - 1)

    return Scripted


def play(script, **keys):
    defaults = {
        "world": scripted(script),
        "controller": lambda reading: 0,
        "success": "survive",
        "seeds": 4,
        "horizon": 3,
    }
    return situated.run(situated.Study(**defaults | keys))


def channel(steps, signal, index=0):
    return steps[signal].list.get(index).to_list()


def stored_facts(result):
    """Every recorded fact, digests included, read without the product's reader."""
    return pl.read_parquet(result.folder / "episodes" / "*.parquet").sort("controller", "arm", "task", "seed")


def mentions(result, *words):
    return any(all(word in warning for word in words) for warning in result.warnings)


def kill_with_children(process):
    """Asked to stop at the same moment as its scheduler, a Dask worker may wait for ever."""
    children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
    process.kill()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    process.wait()


def plant_study(world=None, **keys):
    """By default a lightly damped mass on a spring, under a PI controller."""
    spring = {"num": [4], "den": [1, 1.5, 4]} if not {"num", "a", "entry", "system"} & set(world or ()) else {}
    defaults = {
        "world": {"kind": "plant", "dt": 0.05, "target": 1.0} | spring | (world or {}),
        "controller": {"kind": "pid", "kp": 1.5, "ki": 1.2},
        "success": {"kind": "final", "tolerance": 0.05},
        "horizon": 200,
    }
    return situated.Study(**defaults | keys)


def plant(world=None, folder=None, **keys):
    return situated.run(plant_study(world, **keys), folder)


def signal(result, name, index=0, **which):
    return np.array(channel(result.steps(**which), name, index))


def assert_as_single(vector):
    """A vector of cart-poles, behind a delay at which some fall and some do not."""
    keys = {"seeds": 7, "horizon": 70, "stack": {"sensor.delay.steps": 4, "sensor.noise.std": 0.05}}
    ours, single = (cartpole(world=world, **keys) for world in (vector, "CartPole-v1"))
    columns = "seed", "step", "observed", "command", "reward", "terminated"
    assert ours.steps().select(columns).equals(single.steps().select(columns))
    assert ours.warnings == []
    states = [np.float32(result.steps()["next_state"].to_list()) for result in (ours, single)]
    assert np.array_equal(*states)
    assert 0 < ours.arms["autonomous"].item() < 7


def filmed_pole():
    """Gymnasium's own picture, cropped to the pole."""
    env = gymnasium.wrappers.AddRenderObservation(gymnasium.make("CartPole-v1", render_mode="rgb_array"))
    space = gymnasium.spaces.Box(0, 255, (64, 200, 3), np.uint8)
    return gymnasium.wrappers.TransformObservation(env, lambda picture: picture[160:288:2, 200:400], space)


class Watcher:
    """It finds the pole by its colour, and its lean by where its two ends are."""

    lean = None

    def __call__(self, picture):
        rows, columns = np.nonzero(picture[..., 0].astype(int) - picture[..., 2] > 70)
        if len(set(rows)) < 30:
            return 0
        lean, before = -np.polyfit(2 * rows, columns, 1)[0], self.lean
        self.lean = lean
        return int(lean + 8 * (0 if before is None else lean - before) > 0)


def pixel_study(**keys):
    return situated.Study(
        **{"world": filmed_pole, "controller": Watcher, "success": "survive", "seeds": 2, "horizon": 40} | keys
    )
