"""A drawn value in words, such as "0 to 60", and the remark that says how it is drawn."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from situated.core.distributions import KINDS
from situated.core.draws import find_distributions
from situated.core.errors import format_list

_MOST_CHOICES = 4
_MANNERS = {"log_uniform": "drawn log-uniformly", "normal": "drawn normally", "weights": "drawn by weight"}
"""How a value is said to be drawn, by a key of its distribution. One that has none of them is just "drawn"."""


def is_drawn(value: Any) -> bool:
    """Whether a value in a stack that has been validated is a distribution."""
    return isinstance(value, Mapping) and any(isinstance(value.get(kind), list) for kind in KINDS)


def describe_distribution(distribution: Mapping[str, Any], format_one: Callable[[Any], str]) -> str:
    """Say which values a distribution gives, each as `format_one` writes it."""
    if "choice" in distribution:
        weights = distribution.get("weights", [1] * len(distribution["choice"]))
        choices = [value for value, weight in zip(distribution["choice"], weights, strict=False) if weight]
        return format_list(_with_one_unit(map(format_one, choices)), _MOST_CHOICES, " or ")
    if "normal" in distribution:
        return " +/- ".join(_with_one_unit(map(format_one, distribution["normal"])))
    ends = distribution.get("uniform", distribution.get("log_uniform"))
    return " to ".join(_with_one_unit(map(format_one, ends)))


def _with_one_unit(quantities: Iterable[str]) -> list[str]:
    """Leave the unit to the last of some quantities, if they are numbers with the same one, as in "0 to 60 ms"."""
    *earlier, last = quantities
    unit = last.partition(" ")[2]
    if len(earlier) < _MOST_CHOICES and all(quantity.partition(" ")[2] == unit for quantity in earlier):
        earlier = [quantity.partition(" ")[0] if quantity[-1:].isalpha() else quantity for quantity in earlier]
    return [*earlier, last]


def remark_on_draws(keys: Mapping[str, Any]) -> str:
    """Give the remark, after a space and in brackets, that some of a stage's keys are drawn. It is empty if none is."""
    manners = set()
    for distribution in find_distributions(keys).values():
        manners.add(next((manner for key, manner in _MANNERS.items() if key in distribution), "drawn"))
    if not manners:
        return ""
    manner = manners.pop() if len(manners) == 1 else "drawn"
    return f" ({manner})"
