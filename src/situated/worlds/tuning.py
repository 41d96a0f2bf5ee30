"""Changing one simulator's parameters, and giving them back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any


class Tuning(ABC):
    """Changes to one environment's parameters, which would otherwise survive `reset`."""

    def __init__(self) -> None:
        self._originals: dict[str, Any] = {}
        self._asked: dict[str, float] = {}

    def read(self, name: str) -> float:
        """The first reading of a parameter is its own value, which `assign` may then ask for at no cost."""
        value = float(self._get(name))
        self._asked.setdefault(name, value)
        return value

    def assign(self, values: Mapping[str, float]) -> bool:
        """Only what is asked anew is written, so that the environment's own changes stay. Says whether anything was."""
        news = {name: value for name, value in values.items() if value != self._asked.get(name)}
        self._originals = {name: self._get(name) for name in news} | self._originals
        self._asked |= news
        if news:
            self._write(news)
        return bool(news)

    def undo(self) -> None:
        if self._originals:
            self._write(self._originals)

    @contextmanager
    def lifted(self) -> Iterator[None]:
        self.undo()
        try:
            yield
        finally:
            self.redo()

    def redo(self) -> None:
        if self._originals:
            self._write({name: self._asked[name] for name in self._originals})

    @abstractmethod
    def _get(self, name: str) -> Any: ...

    @abstractmethod
    def _write(self, values: Mapping[str, Any]) -> None: ...
