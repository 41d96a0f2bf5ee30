"""The loop that an engineer would write by hand, from the manual's words. It imports nothing of the product's."""

import gymnasium
import numpy as np


def each_array(reading, change, key=None):
    if isinstance(reading, dict):
        return {name: each_array(part, change, name) for name, part in reading.items()}
    return change(np.asarray(reading), key)


def joined(reading):
    """In the reading's own order, as a policy that was trained on it would take it."""
    if isinstance(reading, dict):
        return np.concatenate([joined(part) for part in reading.values()])
    return np.asarray(reading, np.float64).ravel()


def policy_for(space):
    """A fixed random network. Every number of the reading, and their order, changes its answer."""
    is_discrete = isinstance(space, gymnasium.spaces.Discrete)

    def act(reading):
        x = joined(reading)
        weights = np.random.default_rng(1).normal(size=(space.n if is_discrete else space.shape[0], min(len(x), 512)))
        y = np.sin(
            2
            * weights
            @ np.arcsinh(x[np.linspace(0, len(x) - 1, weights.shape[1]).astype(int)])
            / len(weights[0]) ** 0.5
        )
        return (
            int(y.argmax()) if is_discrete else (space.low + (y + 1) / 2 * (space.high - space.low)).astype(space.dtype)
        )

    return act


def staged(stage, only=None):
    """`stage` maps an array's inputs so far to its next output. This gives it a history for each key."""
    histories = {}

    def change(x, key):
        if only and key != only:
            return x
        histories.setdefault(key, []).append(x.astype(np.float64))
        y = stage(histories[key])
        if x.dtype.kind in "iu":
            y = np.rint(y).clip(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        return np.asarray(y).astype(x.dtype)

    return lambda signal: each_array(signal, change)


def delay(steps, fill=None):
    return lambda xs: xs[-1 - steps] if len(xs) > steps else xs[0] if fill is None else np.full_like(xs[0], fill)


def lag(keep):
    def stage(xs):
        y = xs[0]
        for x in xs[1:]:
            y = keep * y + (1 - keep) * x
        return y

    return stage


def episode(make, seed, horizon, *, sensor=None, actuator=None, only=None, physics=None, alarm=None, replay=None):
    """A row for each step. `physics(env, t)` acts before it, and `replay` has actions to take in the policy's place."""
    env = make()
    act, (reading, _), rows = policy_for(env.action_space), env.reset(seed=seed), []
    sense, actuate = staged(sensor or (lambda xs: xs[-1]), only), staged(actuator or (lambda xs: xs[-1]))
    for t in range(horizon if replay is None else len(replay)):
        if physics:
            physics(env.unwrapped, t)
        clean = each_array(reading, lambda x, key: x.copy())
        command = act(sense(clean))
        sent = np.zeros_like(command) if alarm and alarm(t) else command
        applied = (
            actuate(sent) if replay is None else np.reshape(replay[t], np.shape(sent)).astype(env.action_space.dtype)
        )
        reading, reward, terminated, truncated, info = env.step(applied if applied.ndim else int(applied))
        rows.append(
            {"clean": clean, "command": joined(command), "applied": joined(applied), "reward": float(reward)}
            | {"terminated": bool(terminated), "info": info}
        )
        if terminated or truncated:
            break
    env.close()
    return rows
