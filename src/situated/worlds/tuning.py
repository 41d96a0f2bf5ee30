"""Changing one environment's physical parameters, and restoring them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


class Tuning(ABC):
    """Changes to one environment's parameters, which would otherwise survive `reset`.

    A subclass says how a parameter is got from its environment, and how it is written there.
    """

    def __init__(self) -> None:
        self._originals: dict[str, Any] = {}
        """The value that each changed parameter had before its first change."""
        self._requested: dict[str, float] = {}
        """The value that was last assigned to each parameter, or else the first that was read."""

    def read(self, name: str) -> float:
        """Read a parameter. Its first reading is its own value, which `assign` may then ask for at no cost."""
        value = float(self._get(name))
        self._requested.setdefault(name, value)
        return value

    def assign(self, values: Mapping[str, float]) -> bool:
        """Write the values that differ from those last asked for, so that the environment's own changes stay.

        Returns:
            Whether anything was written.
        """
        changes = {name: value for name, value in values.items() if value != self._requested.get(name)}
        if not changes:
            return False
        originals = {name: self._original(name) for name in changes}
        self._originals = originals | self._originals
        self._requested |= changes
        self._write(changes)
        return True

    def _original(self, name: str) -> Any:
        """Give the value that a parameter had before any change. It is read only if it has had none."""
        if name in self._originals:
            return self._originals[name]
        return self._get(name)

    def undo(self) -> None:
        """Give each changed parameter its original value back."""
        if self._originals:
            self._write(self._originals)

    def redo(self) -> None:
        """Write again the changes that `undo` took back."""
        if self._originals:
            self._write({name: self._requested[name] for name in self._originals})

    @contextmanager
    def lifted(self) -> Iterator[None]:
        """Undo the changes for the length of a `with` block."""
        self.undo()
        try:
            yield
        finally:
            self.redo()

    @abstractmethod
    def _get(self, name: str) -> Any:
        """Give a parameter's present value in the environment."""

    @abstractmethod
    def _write(self, values: Mapping[str, Any]) -> None:
        """Set these parameters in the environment."""
