"""What is known about Gymnasium's own environments, by the name of their class."""

from typing import Any, NamedTuple

import gymnasium


class Known(NamedTuple):
    state: tuple[str, ...] = ()
    reading: tuple[str, ...] = ()
    never_terminates: bool = False
    single_use: bool = False
    """Its Box2D world outlives `reset`, so that an episode depends on those before it."""


_ONLY_WATCHING = ("gymnasium.wrappers.common", "stable_baselines3.common.monitor")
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
    **dict.fromkeys(("BipedalWalker", "CarRacing"), Known(single_use=True)),
}


def is_standard(env: Any) -> bool:
    return type(env.unwrapped).__module__.startswith("gymnasium.envs.")


def known(env: Any) -> Known:
    """What still holds under the environment's wrappers."""
    inner = type(env.unwrapped)
    facts = _KNOWN.get(inner.__name__, Known()) if is_standard(env) else Known()
    ignores_health = is_standard(env) and vars(env.unwrapped).get("_terminate_when_unhealthy") is False
    return facts._replace(
        reading=facts.reading if keeps_readings(env) else (),
        never_terminates=(facts.never_terminates or ignores_health) and keeps_steps(env),
    )


def id_never_terminates(name: str) -> bool:
    module, _, kind = str(getattr(gymnasium.registry.get(name), "entry_point", "")).partition(":")
    return module.startswith("gymnasium.envs.") and _KNOWN.get(kind, Known()).never_terminates


def angles(facts: Known) -> tuple[int, ...]:
    """The channels of the state that turn all the way round. A cart-pole's episode ends long before its pole does."""
    return (
        () if facts.state == _CART else tuple(i for i, name in enumerate(facts.state) if name.rstrip("12") == "theta")
    )


def _only_steps_as(env: Any, *bases: type[Any]) -> bool:
    harmless = {gymnasium.Wrapper.step, *(base.step for base in bases)}
    return all(type(layer).step in harmless or type(layer).__module__ in _ONLY_WATCHING for layer in wrappers(env))


def keeps_readings(env: Any) -> bool:
    """Whether its wrappers are known to pass readings on as they are."""
    return _only_steps_as(env, gymnasium.ActionWrapper, gymnasium.RewardWrapper)


def keeps_steps(env: Any) -> bool:
    """Whether its wrappers are known to take one inner step for each outer one, and to end no episode."""
    return _only_steps_as(env, gymnasium.ActionWrapper, gymnasium.RewardWrapper, gymnasium.ObservationWrapper)


def wrappers(env: Any) -> list[Any]:
    layers = []
    while env is not env.unwrapped and hasattr(env, "env"):
        layers.append(env)
        env = env.env
    return layers
