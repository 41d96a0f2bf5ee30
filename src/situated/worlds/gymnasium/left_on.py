"""Wrappers that were put on for training, and that change what a figure means if they are left on."""

from collections.abc import Iterator
from typing import Any


def _layers(env: Any) -> Iterator[Any]:
    """By each one's own attributes, because wrappers pass a missing name on to the layer below."""
    while env is not None:
        yield env
        own = getattr(env, "__dict__", {})
        env = own.get("venv", own.get("env"))


def wrappers_left_on(*envs: Any) -> list[str]:
    """For Gymnasium's normalising wrappers, single or vector, Stable-Baselines3's VecNormalize, and `wrap`."""
    found = []
    for layer in (layer for env in envs for layer in _layers(env)):
        own, name = getattr(layer, "__dict__", {}), type(layer).__name__
        if "return_rms" in own or own.get("norm_reward"):
            remedy = "Set its norm_reward to False" if "norm_reward" in own else "Take it off"
            found.append(f"{name} rescales the rewards, so the returns are not the task's own. {remedy}.")
        if "obs_rms" in own and own.get("norm_obs", True):
            is_learning = own.get("training", own.get("_update_running_mean"))
            found.append(
                f"{name} normalises the readings inside the environment, so sensor faults are in its units, and not in "
                f"the sensor's. {'It also changes its statistics on every step. ' if is_learning else ''}"
                "Take it off, and let the controller normalise with the statistics from training."
            )
        if type(layer).__module__ == "situated.commands.wrap" and name == "Situated":
            found.append(
                "The environment is already behind wrap(). Those faults are not recorded here, and a random stage with "
                "the same name as one of them draws the same numbers. Give the bare environment one whole stack."
            )
    return found
