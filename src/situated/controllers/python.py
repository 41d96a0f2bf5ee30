"""The controller that is the user's own Python code."""

import inspect
from copy import deepcopy
from functools import partial
from types import FunctionType, ModuleType
from typing import Any, Literal

from pydantic import Field

from situated.controllers.base import Controller, Plant, Policy
from situated.controllers.batched import Batched, BatchInstance
from situated.controllers.instances import COPIES_BYTES, InstancePool, UsersPolicy, owner_of
from situated.controllers.per_episode import PerEpisode
from situated.core.errors import InputError
from situated.core.fields import Entry, FileNames
from situated.core.fingerprint import object_size
from situated.core.text import format_value
from situated.usercode.batched import has_explicit_state
from situated.usercode.faults import user_faults
from situated.usercode.loading import UserCode, check_call


class Python(Controller):
    """The user's own function, callable class, or object with `start` and `step`."""

    kind: Literal["python"] = "python"
    entry: Entry
    """Where the code is, as "file.py:name" or "package.module:name"."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Passed to a class when it is made, or to a function on every call."""
    batched: bool = False
    """Whether it takes many readings at once, with the episode axis first."""
    files: FileNames = ()
    """Weights and other files that it loads, for the fingerprint."""
    same_draws: bool | None = None
    """States that its own generator is meant to give every episode the same draws."""

    def names_code(self) -> bool:
        return True

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return code.fingerprint(self.entry, self.files)

    def open(self, world: Plant, code: UserCode) -> Policy:
        policy = self._choose_policy(code.load(self.entry), world)
        policy.on_activation = partial(code.enter, self.entry)
        return policy

    def _choose_policy(self, target: Any, world: Plant) -> UsersPolicy:
        """Choose how to call what the entry names, by its form and by `batched`."""
        if has_explicit_state(target):
            if not self.batched:
                raise InputError(
                    f"{format_value(self.entry)} has start and step methods, so it works on a batch. Add batched = "
                    "true."
                )
            return Batched(target, self.kwargs, world)
        if not _is_or_makes_callable(target):
            raise InputError(
                f"entry = {format_value(self.entry)} cannot be called. Name a function, or a class with __call__."
            )

        pool: InstancePool | None
        if isinstance(target, type):
            check_call(target, (), self.kwargs)
            pool = InstancePool(partial(target, **self.kwargs), {})
        else:
            pool = self._pool_of_copies(target)
            if self.batched and pool is None:
                return Batched(target, self.kwargs, world)
            check_call(target, ("reading",), self.kwargs)

        if pool is None:
            function = partial(target, **self.kwargs)
            pool = InstancePool(lambda: function, {})
        if self.batched:
            return BatchInstance(pool, world)
        return PerEpisode(pool, world, shared=(target, self.kwargs))

    def _pool_of_copies(self, target: Any) -> InstancePool | None:
        """Give episodes copies of a ready-made object, since it may be stateful.

        The result is None for what all episodes share: a plain function, or an object with neither copy nor `reset`.
        """
        owner = owner_of(target)
        if isinstance(owner, FunctionType | ModuleType | type | partial) or inspect.isbuiltin(owner):
            return None
        try:
            if deepcopy(target) is not target:
                most_copies = max(1, COPIES_BYTES // object_size(owner))
                return InstancePool(partial(deepcopy, target), self.kwargs, most_copies)
        except user_faults():
            pass
        # It cannot be copied. One that can be reset takes its episodes in turn; any other is shared as a function is.
        if hasattr(owner, "reset"):
            return InstancePool(lambda: target, self.kwargs, most_instances=1)
        return None


def _is_or_makes_callable(target: Any) -> bool:
    """Whether `target` is callable, or is a class whose instances are."""
    if isinstance(target, type):
        return any("__call__" in vars(base) for base in target.__mro__)
    return callable(target)
