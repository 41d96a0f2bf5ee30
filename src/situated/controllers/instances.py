"""What the forms of a Python controller share: making instances of it."""

from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any, NamedTuple

from situated.controllers.base import GeneratorSeeding, Plant, Policy
from situated.core.fingerprint import find_generators, object_hash

WHO = "the controller"
"""What an error calls the user's code."""

MOST_INSTANCES = 256
"""How many episodes may run at once, where each has a controller of its own."""
COPIES_BYTES = 256 * 2**20
"""How much memory the copies of one controller may take together."""


class _Generators(NamedTuple):
    """The random generators that one instance holds."""

    generators: list[Any]
    first_hash: str
    """Their hash when the instance was handed out."""


def owner_of(target: Any) -> Any:
    """Give the object that holds a callable's state: a bound method's instance, or else the callable itself."""
    if isinstance(target, MethodType):
        return target.__self__
    return target


class InstancePool:
    """Hands out controllers in their initial state: made anew, or reused after their `reset()`."""

    def __init__(
        self, make: Callable[[], Callable[[Any], Any]], kwargs: dict[str, Any], most_instances: int | None = None
    ) -> None:
        """Set up an empty pool.

        Args:
            make: Gives a new callable controller.
            kwargs: Passed to a controller on every call.
            most_instances: How many may exist at once.
        """
        self._make = make
        self._kwargs = kwargs
        self.most_instances = most_instances
        self._reusable: dict[int, Callable[[Any], Any]] = {}
        self._first_two: list[_Generators] = []

    def take(self, lane: int) -> Callable[[Any], Any]:
        """Give a controller for a new episode. Any that this lane had before is no longer in use."""
        instance = self._reusable.pop(lane) if lane in self._reusable else self._make()
        owner = owner_of(instance)
        reset = getattr(owner, "reset", None)
        if callable(reset):
            reset()
            self._reusable[lane] = instance
        if len(self._first_two) < 2 and not isinstance(owner, partial):
            generators = find_generators(getattr(owner, "__dict__", None))
            self._first_two.append(_Generators(generators, object_hash(generators)))
        if self._kwargs:
            return partial(instance, **self._kwargs)
        return instance

    def judge_seeding(self) -> GeneratorSeeding | None:
        """Compare the random generators that the first two episodes were handed.

        The result is None if there has been no second episode, or if the first drew nothing.
        """
        if len(self._first_two) < 2:
            return None
        first, second = self._first_two
        if object_hash(first.generators) == first.first_hash:
            return None
        if first.first_hash == second.first_hash:
            return "same"
        return "unseeded"

    def clear(self) -> None:
        """Let go of the instances that were kept for reuse."""
        self._reusable.clear()


class UsersPolicy(Policy):
    """The base of each form that the user's Python controller can take."""

    runs_user_code = True
    on_activation: Callable[[], None] | None = None
    """Makes the modules beside the controller the ones that imports find."""

    def __init__(self, world: Plant, pool: InstancePool | None = None) -> None:
        self._world = world
        self._pool = pool

    def activate(self) -> None:
        if self.on_activation:
            self.on_activation()

    def generator_seeding(self) -> GeneratorSeeding | None:
        if self._pool is None:
            return None
        return self._pool.judge_seeding()

    def close(self) -> None:
        if self._pool:
            self._pool.clear()
