import inspect
from copy import deepcopy
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any, Literal

from pydantic import Field

from situated.controllers.base import Controller, Plant, Policy
from situated.controllers.batched import Batched, BatchInstance
from situated.controllers.instances import Maker, UsersPolicy
from situated.controllers.per_episode import PerEpisode
from situated.core.component import Entry, FileNames
from situated.core.errors import InputError
from situated.core.fingerprint import object_size
from situated.core.text import spell
from situated.usercode.batched import has_explicit_state
from situated.usercode.faults import user_faults
from situated.usercode.loading import UserCode, check_call

_COPIES_BYTES = 256 * 2**20


class Python(Controller):
    """The user's own function, callable class, or object with `start` and `step`."""

    kind: Literal["python"] = "python"
    entry: Entry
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
        policy = self._policy(code.load(self.entry), world)
        policy.on_activation = partial(code.enter, self.entry)
        return policy

    def _policy(self, target: Any, world: Plant) -> UsersPolicy:
        is_class = isinstance(target, type)
        if has_explicit_state(target):
            if not self.batched:
                raise InputError(
                    f"{spell(self.entry)} has start and step methods, so it works on a batch. Add batched = true."
                )
            return Batched(target, self.kwargs, world)
        if not (any("__call__" in vars(base) for base in target.__mro__) if is_class else callable(target)):
            raise InputError(
                f"entry = {spell(self.entry)} cannot be called. Name a function, or a class with __call__."
            )
        maker = Maker(partial(target, **self.kwargs), {}) if is_class else self._copier(target)
        if self.batched and maker is None:
            return Batched(target, self.kwargs, world)
        check_call(target, () if is_class else ("reading",), self.kwargs)
        if self.batched and maker:
            return BatchInstance(maker, world)
        function = partial(target, **self.kwargs)
        return PerEpisode(maker or Maker(lambda: function, {}), world, shared=(target, self.kwargs))

    def _copier(self, target: Any) -> Maker | None:
        """A ready-made object may remember things, so episodes get copies of it. None for a plain function."""
        owner = target.__self__ if isinstance(target, MethodType) else target
        if isinstance(owner, FunctionType | ModuleType | type | partial) or inspect.isbuiltin(owner):
            return None
        try:
            if deepcopy(target) is not target:
                return Maker(partial(deepcopy, target), self.kwargs, max(1, _COPIES_BYTES // object_size(owner)))
        except user_faults():
            pass
        # It cannot be copied. One that can be reset takes its episodes in turn; any other is shared as a function is.
        return Maker(lambda: target, self.kwargs, 1) if hasattr(owner, "reset") else None
