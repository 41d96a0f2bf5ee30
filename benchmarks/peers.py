"""The peers, each at its best: they only count steps, skip ended episodes where they can, and draw float32 noise."""

from collections import deque
from functools import cache, partial

import work

# isort: split
import envpool
import gymnasium
import jax
import jax.numpy as jnp
import mujoco.batch
import numpy as np
from gymnasium.envs.classic_control.cartpole import CartPoleVectorEnv
from gymnasium.wrappers import DelayObservation, TransformObservation

gymnasium.logger.min_level = gymnasium.logger.ERROR
rng = np.random.default_rng(0)
session = cache(work.session)


def controller(model):
    """For readings with the channel first."""
    return (lambda x: session(model)(x.T)) if model else (lambda x: work.linear(*x).astype(np.int32))


def cartpole_loop(model, seeds, delays=work.DELAYS):
    def act(link, reading):
        link.append(reading + work.NOISE * rng.standard_normal(4))
        return int(session(model)(link[0][None])[0] if model else work.linear(*link[0].tolist()))

    env = gymnasium.make("CartPole-v1")
    lengths = [
        work.episode(env, seed, partial(act, deque(maxlen=delay + 1))) for delay in delays for seed in range(seeds)
    ]
    return sum(lengths), len(lengths)


def noisy(readings):
    return readings.T + np.float32(work.NOISE) * rng.standard_normal(readings.shape[::-1], np.float32)


def cartpole_vector(model, seeds, size):
    env, act, steps = CartPoleVectorEnv(size, max_episode_steps=work.HORIZON), controller(model), 0
    for delay in work.DELAYS:
        for first in range(0, seeds, size):
            readings, _ = env.reset(seed=first)
            link, live, actions = deque(maxlen=delay + 1), np.ones(size, bool), np.zeros(size, np.int64)
            while count := np.count_nonzero(live):
                link.append(noisy(readings))
                if model and count < size:
                    actions[live] = act(link[0][:, live])
                else:
                    actions = act(link[0])
                readings, _, terminated, truncated, _ = env.step(actions)
                live &= ~(terminated | truncated)
                steps += count
    return steps, len(work.DELAYS) * seeds


@cache
def pool(name, size):
    return envpool.make(name, env_type="gymnasium", num_envs=size, num_threads=1)


def cartpole_envpool(model, seeds, size):
    env, act, steps = pool("CartPole-v1", size), controller(model), 0
    for delay in work.DELAYS:
        for _ in range(0, seeds, size):
            readings, link, live = env.reset()[0], deque(maxlen=delay + 1), np.arange(size, dtype=np.int32)
            while len(live):
                link.append(np.empty((4, size), np.float32))
                link[-1][:, live] = noisy(readings)
                readings, _, terminated, truncated, _ = env.step(act(link[0][:, live]), live)
                steps, going = steps + len(live), ~(terminated | truncated)
                live, readings = live[going], readings[going]
    return steps, len(work.DELAYS) * seeds


@partial(jax.jit, static_argnums=(2, 3))
def jax_batch(key, delay, size, uses_network):
    def act(x):
        if not uses_network:
            return work.linear(*x)
        first, second, last = work.layers("cartpole")
        logits = jnp.tanh(jnp.tanh(x.T @ first) @ second) @ last
        return logits[:, 1] > logits[:, 0]

    def step(carry):
        t, state, link, live, steps = carry
        reading = state + work.NOISE * jax.random.normal(jax.random.fold_in(key, t), state.shape)
        link = link.at[t % len(link)].set(reading)
        _, speed, angle, spin = state
        sine, cosine = jnp.sin(angle), jnp.cos(angle)
        shove = (jnp.where(act(link[jnp.maximum(t - delay, 0) % len(link)]), 10.0, -10.0) + 0.05 * spin**2 * sine) / 1.1
        turning = (9.8 * sine - cosine * shove) / (0.5 * (4 / 3 - 0.1 * cosine**2 / 1.1))
        state = state + 0.02 * jnp.stack([speed, shove - 0.05 * turning * cosine / 1.1, spin, turning])
        return t + 1, state, link, live & (abs(state[0]) <= 2.4) & (abs(state[2]) <= 0.20943951), steps + live.sum()

    start = jax.random.uniform(key, (4, size), minval=-0.05, maxval=0.05)
    carry = 0, start, jnp.zeros((len(work.DELAYS), 4, size)), jnp.ones(size, bool), 0
    return jax.lax.while_loop(lambda carry: (carry[0] < work.HORIZON) & carry[3].any(), step, carry)[-1]


def cartpole_jax(model, seeds, size, generator):
    batches = ((delay, first) for delay in work.DELAYS for first in range(0, seeds, size))
    steps = (jax_batch(jax.random.key(first, impl=generator), delay, size, bool(model)) for delay, first in batches)
    return sum(map(int, steps)), len(work.DELAYS) * seeds


def inference(model, count, size):
    readings = rng.standard_normal((size, 4), np.float32)
    for _ in range(0, count, size):
        session(model)(readings)
    return count, 0


def hopper_loop(model, seeds):
    env = gymnasium.make("Hopper-v5")
    return sum(
        work.episode(env, seed, lambda x: session(model)(x[None])[0].clip(-1, 1)) for seed in range(seeds)
    ), seeds


def hopper_envpool(model, seeds, size):
    env, steps = pool("Hopper-v5", size), 0
    for _ in range(0, seeds, size):
        readings, live = env.reset()[0], np.arange(size, dtype=np.int32)
        while len(live):
            readings, _, terminated, truncated, _ = env.step(session(model)(readings).clip(-1, 1).astype(float), live)
            steps, going = steps + len(live), ~(terminated | truncated)
            live, readings = live[going], readings[going]
    return steps, seeds


@cache
def hopper_states(model, seeds):
    """The whole state, with its control, before every step of some episodes."""
    env, states = gymnasium.make("Hopper-v5"), []
    physics, kind = env.unwrapped, mujoco.mjtState.mjSTATE_INTEGRATION

    def act(reading):
        physics.data.ctrl = action = session(model)(reading[None])[0].clip(-1, 1)
        states.append(np.empty(mujoco.mj_stateSize(physics.model, kind)))
        mujoco.mj_getState(physics.model, physics.data, states[-1], kind)
        return action

    for seed in range(seeds):
        work.episode(env, seed, act)
    return mujoco.batch.Batch(physics.model, len(states), 1), np.array(states), physics.frame_skip


def hopper_physics(model, seeds):
    batch, states, frames = hopper_states(model, seeds)
    batch.state[:] = states
    batch.step(nstep=frames)
    return len(states), seeds


def car_loop(_, seeds):
    env = gymnasium.make("MountainCar-v0")
    env = TransformObservation(env, lambda x: (x + work.CAR_NOISE * rng.standard_normal(2)).astype(np.float32), None)
    env = DelayObservation(env, work.CAR_DELAY)
    return sum(work.episode(env, seed, work.pump) for seed in range(seeds)), seeds


if __name__ == "__main__":
    work.serve(globals())
