import inspect
from copy import deepcopy
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Annotated, Any, Literal

from pydantic import Field, PlainValidator

from situated.controllers.batched import BatchFunction, BatchInstance, ExplicitState
from situated.controllers.instances import Maker, UsersPolicy
from situated.controllers.per_episode import PerEpisode
from situated.core.component import Entry
from situated.core.errors import InputError
from situated.core.fingerprint import object_size
from situated.core.interfaces import Controller, Policy, Simulator
from situated.core.text import spell
from situated.core.usercode import USER_FAULTS, UserCode, describe

_COPIES_BYTES = 256 * 2**20


def _file_names(value: Any) -> tuple[str, ...]:
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(name, str) for name in names):
        raise ValueError('must be a list of file names, such as ["weights.npy"]')
    return tuple(names)


class Python(Controller):
    """The user's own function, callable class, or object with `start` and `step`."""

    kind: Literal["python"] = "python"
    entry: Entry
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Passed to a class when it is made, or to a function on every call."""
    batched: bool = False
    """Whether it takes many readings at once, with the episode axis first."""
    files: Annotated[tuple[str, ...], PlainValidator(_file_names)] = ()
    """Weights and other files that it loads, for the fingerprint."""

    def names_code(self) -> bool:
        return True

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return code.fingerprint(self.entry, self.files)

    def open(self, world: Simulator, code: UserCode) -> Policy:
        policy = self._policy(code.load(self.entry), world)
        policy.on_activation = partial(code.enter, self.entry)
        return policy

    def _policy(self, target: Any, world: Simulator) -> UsersPolicy:
        is_class = isinstance(target, type)
        if is_class:
            self._check_call(target, ())
        if hasattr(target, "start") and hasattr(target, "step"):
            if not self.batched or (self.kwargs and not is_class):
                remedy = "Make it with them yourself, and leave kwargs out" if self.batched else "Add batched = true"
                raise InputError(f"{spell(self.entry)} has start and step methods, so it works on a batch. {remedy}.")
            return ExplicitState(self._made(target) if is_class else target, world)
        if not (any("__call__" in vars(base) for base in target.__mro__) if is_class else callable(target)):
            raise InputError(
                f"entry = {spell(self.entry)} cannot be called. Name a function, or a class with __call__."
            )
        if not is_class:
            self._check_call(target, ("reading",))
        maker = Maker(partial(target, **self.kwargs), {}) if is_class else self._copier(target)
        function = partial(target, **self.kwargs)
        if self.batched:
            return BatchInstance(maker, world) if maker else BatchFunction(function, world)
        return PerEpisode(maker or Maker(lambda: function, {}), world, shared=(target, self.kwargs))

    def _copier(self, target: Any) -> Maker | None:
        """A ready-made object may remember things, so episodes get copies of it. None for a plain function."""
        owner = target.__self__ if isinstance(target, MethodType) else target
        if isinstance(owner, FunctionType | ModuleType | type | partial) or inspect.isbuiltin(owner):
            return None
        try:
            if deepcopy(target) is not target:
                return Maker(partial(deepcopy, target), self.kwargs, max(1, _COPIES_BYTES // object_size(owner)))
        except USER_FAULTS:
            pass
        # It cannot be copied. One that can be reset takes its episodes in turn; any other is shared as a function is.
        return Maker(lambda: target, self.kwargs, 1) if hasattr(owner, "reset") else None

    def _made(self, target: type) -> Any:
        try:
            return target(**self.kwargs)
        except USER_FAULTS as error:
            raise InputError(f"{spell(self.entry)} could not be made: {describe(error)}.") from error

    def _check_call(self, target: Any, arguments: tuple[str, ...]) -> None:
        try:
            inspect.signature(target).bind(*arguments, **self.kwargs)
        except ValueError:  # it has no signature to check
            pass
        except TypeError as error:
            call = ", ".join([*arguments, *(f"{key}=..." for key in self.kwargs)])
            raise InputError(
                f"{spell(self.entry)} cannot be called with ({call}): {error}. Change kwargs or its parameters."
            ) from None
