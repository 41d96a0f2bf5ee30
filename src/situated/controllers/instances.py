"""What the forms of a Python controller share: making instances of it."""

from collections.abc import Callable
from functools import partial
from types import MethodType
from typing import Any, Literal

from situated.controllers.base import Plant, Policy
from situated.core.fingerprint import generators_in, object_hash

WHO = "the controller"


class Maker:
    """Hands out controllers that remember nothing: made anew, or reused after their `reset()`."""

    def __init__(self, make: Callable[[], Any], kwargs: dict[str, Any], most: int | None = None) -> None:
        self._make = make
        self._kwargs = kwargs
        self.most = most
        """How many may exist at once."""
        self.reusable: dict[int, Any] = {}
        self._first_generators: list[tuple[list[Any], str]] = []

    def fresh(self, place: int) -> Callable[[Any], Any]:
        instance = self.reusable.pop(place) if place in self.reusable else self._make()
        owner = instance.__self__ if isinstance(instance, MethodType) else instance
        if callable(reset := getattr(owner, "reset", None)):
            reset()
            self.reusable[place] = instance
        if len(self._first_generators) < 2 and not isinstance(owner, partial):
            generators = generators_in(getattr(owner, "__dict__", None))
            self._first_generators.append((generators, object_hash(generators)))
        return partial(instance, **self._kwargs) if self._kwargs else instance

    def own_draws(self) -> Literal["same", "unseeded"] | None:
        """Judged on the generators that the first two episodes were handed."""
        if len(self._first_generators) < 2:
            return None
        (generators, first), (_, second) = self._first_generators
        return None if object_hash(generators) == first else "same" if first == second else "unseeded"


class UsersPolicy(Policy):
    runs_user_code = True
    on_activation: Callable[[], None] | None = None

    def __init__(self, world: Plant, maker: Maker | None = None) -> None:
        self._world, self._maker = world, maker

    def activate(self) -> None:
        if self.on_activation:
            self.on_activation()

    def own_draws(self) -> Literal["same", "unseeded"] | None:
        return self._maker.own_draws() if self._maker else None

    def close(self) -> None:
        if self._maker:
            self._maker.reusable.clear()
