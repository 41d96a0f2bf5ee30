"""The seeds of a study: a count, a list or a range."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

from situated.core.component import Component, parse
from situated.core.errors import InputError
from situated.core.fields import numeric
from situated.core.limits import LARGEST_SEED, MOST_EPISODES
from situated.core.text import format_value, truncate

DEFAULT_SEEDS = range(100)


class SeedRange(Component):
    """A number of consecutive seeds, from `start`."""

    start: Annotated[int, numeric(whole=True, least=0, most=LARGEST_SEED - MOST_EPISODES)] = 0
    count: Annotated[int, numeric(whole=True, least=1, most=MOST_EPISODES)]


def parse_seeds(value: Any) -> Sequence[int]:
    """Validate a study's `seeds`, and give them in rising order."""
    if isinstance(value, dict):
        seed_range = parse(SeedRange, value, "seeds")
        return range(seed_range.start, seed_range.start + seed_range.count)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) is int and 1 <= value <= MOST_EPISODES:
        return range(value)
    if not (isinstance(value, list) and value and all(map(_is_seed, value))):
        raise InputError(
            f"seeds = {truncate(format_value(value))}: must be a count from 1 to {MOST_EPISODES:,}, a list of whole "
            "numbers "
            "that are 0 or more, or { start = 1000, count = 500 }."
        )
    seed, repeats = Counter(value).most_common(1)[0]
    if repeats > 1:
        raise InputError(f"seeds lists {seed} more than once, which would count one episode twice. List it once.")
    return sorted(value)


def _is_seed(value: Any) -> bool:
    return type(value) is int and 0 <= value <= LARGEST_SEED
