"""What is known about Gymnasium's own environments and wrappers, by their classes."""

from typing import Any, NamedTuple

import gymnasium


class KnownFacts(NamedTuple):
    """What is known about a class of environment. The defaults claim nothing."""

    state_names: tuple[str, ...] = ()
    reading_names: tuple[str, ...] = ()
    never_terminates: bool = False
    is_single_use: bool = False
    """Whether the environment's Box2D world outlives `reset`, so that an episode depends on those before it."""

    @property
    def angles(self) -> tuple[int, ...]:
        """The channels of the state that are angles which wrap around."""
        if self.state_names == _CART_POLE:  # Its episode ends long before its pole gets there.
            return ()
        return tuple(channel for channel, name in enumerate(self.state_names) if name in _ANGLES)


_ANGLES = ("theta", "theta1", "theta2")
_CART_POLE = ("x", "x_dot", "theta", "theta_dot")
_CAR = ("position", "velocity")
_FACTS_BY_CLASS = {
    "CartPoleEnv": KnownFacts(state_names=_CART_POLE, reading_names=_CART_POLE),
    "MountainCarEnv": KnownFacts(state_names=_CAR, reading_names=_CAR),
    "Continuous_MountainCarEnv": KnownFacts(state_names=_CAR, reading_names=_CAR),
    "PendulumEnv": KnownFacts(
        state_names=("theta", "theta_dot"),
        reading_names=("cos_theta", "sin_theta", "theta_dot"),
        never_terminates=True,
    ),
    "AcrobotEnv": KnownFacts(
        state_names=("theta1", "theta2", "theta1_dot", "theta2_dot"),
        reading_names=("cos_theta1", "sin_theta1", "cos_theta2", "sin_theta2", "theta1_dot", "theta2_dot"),
    ),
    "HalfCheetahEnv": KnownFacts(never_terminates=True),
    "HumanoidStandupEnv": KnownFacts(never_terminates=True),
    "PusherEnv": KnownFacts(never_terminates=True),
    "ReacherEnv": KnownFacts(never_terminates=True),
    "SwimmerEnv": KnownFacts(never_terminates=True),
    "BipedalWalker": KnownFacts(is_single_use=True),
    "CarRacing": KnownFacts(is_single_use=True),
}

_WATCHING_MODULES = ("gymnasium.wrappers.common", "stable_baselines3.common.monitor")
"""The modules whose wrappers only watch the steps."""


def inherits_from(value: Any, class_name: str) -> bool:
    """Whether a value is an instance of a class of that name. This needs no import of the class's library."""
    return any(base.__name__ == class_name for base in type(value).__mro__)


def is_standard(env: Any) -> bool:
    """Whether the environment under the wrappers is one of Gymnasium's own, and not a subclass of one."""
    return type(env.unwrapped).__module__.startswith("gymnasium.envs.")


def look_up_facts(env: Any) -> KnownFacts:
    """Give what is known about an environment, as far as that still holds under its wrappers."""
    if not is_standard(env):
        return KnownFacts()
    facts = _FACTS_BY_CLASS.get(type(env.unwrapped).__name__, KnownFacts())
    ignores_health = vars(env.unwrapped).get("_terminate_when_unhealthy") is False
    never_terminates = (facts.never_terminates or ignores_health) and keeps_steps(env)
    reading_names = facts.reading_names if keeps_readings(env) else ()
    return facts._replace(reading_names=reading_names, never_terminates=never_terminates)


def id_never_terminates(name: str) -> bool:
    """Whether a registered id is that of one of Gymnasium's own environments whose episodes never terminate."""
    entry_point = getattr(gymnasium.registry.get(name), "entry_point", "")
    module, _, class_name = str(entry_point).partition(":")
    facts = _FACTS_BY_CLASS.get(class_name, KnownFacts())
    return module.startswith("gymnasium.envs.") and facts.never_terminates


def list_wrappers(env: Any) -> list[Any]:
    """List an environment's wrappers, from the outermost in."""
    wrappers = []
    while env is not env.unwrapped and hasattr(env, "env"):
        wrappers.append(env)
        env = env.env
    return wrappers


def keeps_readings(env: Any) -> bool:
    """Whether an environment's wrappers are known to pass readings on as they are."""
    return _only_steps_as(env, gymnasium.ActionWrapper, gymnasium.RewardWrapper)


def keeps_steps(env: Any) -> bool:
    """Whether an environment's wrappers are known to take one inner step for each outer one, and to end no episode."""
    return _only_steps_as(env, gymnasium.ActionWrapper, gymnasium.RewardWrapper, gymnasium.ObservationWrapper)


def _only_steps_as(env: Any, *bases: type[Any]) -> bool:
    """Whether every wrapper either only watches, or has the unchanged `step` of one of these classes."""
    harmless_steps = {gymnasium.Wrapper.step, *(base.step for base in bases)}
    classes = [type(wrapper) for wrapper in list_wrappers(env)]
    return all(kind.step in harmless_steps or kind.__module__ in _WATCHING_MODULES for kind in classes)
