"""A built-in fault, before it is fitted to a study's own stack."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from situated.core.rounding import round_to_digits


class Entry(NamedTuple):
    """One parameter of the stack, and the way in which a scan moves it."""

    name: str
    path: str
    ends: tuple[float, float]
    """The value at which it is harmless, and the furthest that it is taken."""
    unit: str
    expected: float | None
    """The level that the controller must tolerate in service, if there is a rule of thumb."""
    reason: str | None
    """Where the expected level comes from."""
    others: Mapping[str, Any] = {}
    """The stage's other keys."""
    why_none_expected: str | None = None
    """Why it lacks the expected level that it usually has, as a clause."""


class Omission(NamedTuple):
    """A built-in fault that is left out."""

    name: str
    reason: str
    """Why, and any remedy, without a capital or a full stop."""
    may_matter: bool = False
    """Whether the controller may well fail under it, for all that is known."""
    if_named: Entry | None = None
    """What is scanned all the same if the user names it."""


class Family(NamedTuple):
    """Some built-in faults, whose names are known before any trial that they need has been paid for."""

    names: tuple[str, ...]
    make: Callable[[Collection[str]], Iterable[Entry | Omission]]
    """Works out at least the faults with the names that it is given."""
    remainder: str | None = None
    """The name of an omission that it may add, for any channels that its faults do not reach."""


def ready_made(*members: Entry | Omission) -> Family:
    """Make a family of faults that need no trial."""
    return Family(tuple(member.name for member in members), lambda _: members)


def two_digits(value: float) -> float:
    """Round to two significant digits, as suits a rule of thumb."""
    return round_to_digits(value, 2)


def two_sided(
    name: str,
    path: str,
    *,
    harmless: float,
    furthest: tuple[float, float],
    expected: tuple[float, float],
    unit: str,
    reason: str,
    sides: tuple[str, str] = ("low", "high"),
    **others: Any,
) -> Iterator[Entry]:
    """Give a fault for each direction in which a parameter can be wrong. Each pair has the lower side first."""
    for side, end, level in zip(sides, furthest, expected, strict=True):
        yield Entry(f"{name}-{side}", path, (harmless, end), unit, level, reason, others)
