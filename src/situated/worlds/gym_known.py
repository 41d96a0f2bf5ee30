"""What is known about Gymnasium's own environments, by the name of their class."""

from typing import Any, NamedTuple


class Known(NamedTuple):
    state: tuple[str, ...] = ()
    reading: tuple[str, ...] = ()
    never_terminates: bool = False


_CART = ("x", "x_dot", "theta", "theta_dot")
_CAR = ("position", "velocity")
_KNOWN = {
    "CartPoleEnv": Known(_CART, _CART),
    "MountainCarEnv": Known(_CAR, _CAR),
    "Continuous_MountainCarEnv": Known(_CAR, _CAR),
    "PendulumEnv": Known(("theta", "theta_dot"), ("cos_theta", "sin_theta", "theta_dot"), never_terminates=True),
    "AcrobotEnv": Known(
        ("theta1", "theta2", "theta1_dot", "theta2_dot"),
        ("cos_theta1", "sin_theta1", "cos_theta2", "sin_theta2", "theta1_dot", "theta2_dot"),
    ),
    **dict.fromkeys(
        ("HalfCheetahEnv", "HumanoidStandupEnv", "PusherEnv", "ReacherEnv", "SwimmerEnv"), Known(never_terminates=True)
    ),
}


def known(env: Any) -> Known:
    """A wrapper of the user's may change readings and termination, so under one only the state is still known."""
    inner = type(env.unwrapped)
    facts = _KNOWN.get(inner.__name__, Known()) if inner.__module__.startswith("gymnasium.envs.") else Known()
    plain = all(type(layer).__module__ == "gymnasium.wrappers.common" for layer in wrappers(env))
    return facts if plain else Known(facts.state)


def wrappers(env: Any) -> list[Any]:
    layers = []
    while env is not env.unwrapped and hasattr(env, "env"):
        layers.append(env)
        env = env.env
    return layers
