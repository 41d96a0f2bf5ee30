"""An environment of a user's own, with an error and a missing key in some episodes."""

import gymnasium
import numpy as np


class Cart(gymnasium.Env):
    dt = 0.05
    observation_space = gymnasium.spaces.Box(-9, 9, (2,))
    action_space = gymnasium.spaces.Box(-9, 9, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.np_random.uniform(-1, 1, 2)
        self.number = seed
        return self.state.astype("f"), {}

    def step(self, action):
        if self.number == 7:
            raise ValueError("<b>seven</b>")
        self.state = self.state + self.dt * np.array([self.state[1], action[0]])
        distance = abs(self.state[0])
        info = {"far": 1} if self.number == 5 else {"near": bool(distance < 0.1)}
        return self.state.astype("f"), -distance, bool(distance > 2), False, info


def rule(steps):
    return steps.height > 20
