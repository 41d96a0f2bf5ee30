"""Small environments whose behaviour is known from theory, and the plain loop that runs them."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box

import situated


class Mass(gymnasium.Env):
    """A unit mass that is pushed by its command and pulled by `gravity`. It reads its place and its speed."""

    dt = 0.02

    def __init__(self, thrust=(-50, 50), gravity=0.0, start=0.2, arena=1.0, truncates=False):
        self.action_space = Box(*thrust, (1,), np.float64)
        self.observation_space = Box(-np.inf, np.inf, (2,), np.float64)
        self._gravity, self._start, self._arena, self._truncates = gravity, start, arena, truncates

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.array([self._start, 0.0])
        return self.state.copy(), {}

    def step(self, action):
        speed = self.state[1] + self.dt * (action[0] - self._gravity)
        self.state = np.array([self.state[0] + self.dt * speed, speed])
        is_out = bool(abs(self.state[0]) > self._arena)
        return self.state.copy(), -1.0, is_out and not self._truncates, is_out and self._truncates, {}


def spring(reading):
    return np.array([-25 * reading[0] - 7 * reading[1]])


def study_of(make, controller=spring, world=(), **keys):
    defaults = {"success": "survive", "horizon": 200}
    table = {"kind": "gymnasium", "entry": make, "deterministic": True, **dict(world)}
    return situated.Study(world=table, controller=controller, **defaults | keys)


def run(make, controller=spring, world=(), **keys):
    return situated.run(study_of(make, controller, world, **keys))


def plain_states(env, controller, steps, *, late=0, fill=None, sense=lambda readings: readings[-1]):
    """The states under `late` steps of actuator delay. `sense` maps the readings so far to what is observed."""
    readings, commands, states = [env.reset(seed=0)[0]], [], []
    for step in range(steps):
        commands.append(controller(sense(readings)))
        waiting = commands[0] if fill is None else np.array([fill])
        reading, _, terminated, truncated, _ = env.step(commands[step - late] if step >= late else waiting)
        readings.append(reading)
        states.append(env.unwrapped.state)
        if terminated or truncated:
            break
    return np.array(states)


def states_of(result, arm="reference"):
    return np.array(result.steps(arm)["next_state"].to_list())
