import gymnasium
import numpy as np

import situated


def test_an_episode_of_the_bipedal_walker_does_not_depend_on_those_before_it():
    def act(reading):
        return np.sin(5 * reading[4:8])

    def plain_return(seed):
        env, total = gymnasium.make("BipedalWalker-v3"), 0.0
        reading, _ = env.reset(seed=seed)
        for _ in range(80):
            reading, reward, fell, _, _ = env.step(act(reading))
            total += float(reward)
            if fell:
                break
        return total

    keys = {"world": "BipedalWalker-v3", "controller": act, "success": "survive", "seeds": 4, "horizon": 80, "lanes": 1}
    result = situated.run(situated.Study(**keys))
    assert result.episodes["return"].to_list() == [plain_return(seed) for seed in range(4)]
    assert not result.warnings
