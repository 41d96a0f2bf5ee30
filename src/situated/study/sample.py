"""`[sample]`: arms drawn from distributions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from situated.core.component import Component, Table, parse
from situated.core.distributions import FORMS, Distribution
from situated.core.draws import DISTRIBUTION_KEYS, Draw, Source, parse_source
from situated.core.errors import InputError
from situated.core.fields import numeric
from situated.core.limits import MOST_ARMS
from situated.core.text import format_value, truncate
from situated.core.times import is_time
from situated.study.changes import Parts, check_path, distinct, is_integer_parameter


class SampleSize(Component):
    """How many arms are drawn, and from which seed."""

    count: Annotated[int, numeric(whole=True, least=1, most=MOST_ARMS)]
    seed: Annotated[int, numeric(whole=True, least=0, most=2**40)] = 0


@dataclass(frozen=True)
class Sample:
    """A validated `[sample]`: `count` arms, each of which draws a value for every path."""

    count: int
    seed: int
    paths: dict[str, Source]

    def to_table(self) -> Table:
        """Give its table as a study would, with one dotted key for each path."""
        distributions = {path: distribution.to_table() for path, distribution in self.paths.items()}
        return {"count": self.count, "seed": self.seed, **distributions}

    def optional_parts(self) -> set[str]:
        """Give the paths of the parts that some choice adds, whether or not any arm happens to draw that choice."""
        return {
            path
            for path, distribution in self.paths.items()
            if isinstance(distribution, Distribution)
            and any(isinstance(value, Mapping) for value in distribution.choice or ())
        }

    def own_draws(self, number: int) -> int:
        """Give the `own_draws` of one of its arms. It is above 0, and no arm of a sample with another seed has it."""
        return self.seed * MOST_ARMS + number + 1

    def changes(self, stack: Parts) -> list[dict[str, Any]]:
        """Draw each arm's changes to the `stack`, by dotted path.

        A value depends on the seed, its path and its arm's number alone, so adding arms or paths changes no value.
        """
        seeds = np.full(self.count, self.seed)
        numbers = np.arange(self.count)
        columns = {}
        for path, source in self.paths.items():
            spacing = 1 if is_integer_parameter(path, stack) else None
            columns[path] = Draw(path, source, spacing).values(seeds, numbers)
        return [{path: values[number] for path, values in columns.items()} for number in range(self.count)]


def sampled_paths(table: Mapping[str, Any]) -> Table:
    """Flatten a `[sample]`, so that it has one dotted key for each distribution."""
    return dict(distinct(_distributions_in(table, "")))


def _distributions_in(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if _holds_paths(value):
            yield from _distributions_in(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _holds_paths(value: Any) -> bool:
    """Say whether a value is a table of further paths. A parameter may have the name of a distribution's key."""
    if not isinstance(value, Mapping) or not value:
        return False
    return all(isinstance(value[key], Mapping) for key in value.keys() & DISTRIBUTION_KEYS)


def parse_sample(table: Mapping[str, Any]) -> Sample:
    """Validate a `[sample]`."""
    paths = sampled_paths(table)
    size_keys = {key: paths.pop(key) for key in SampleSize.study_keys() if key in paths}
    size = parse(SampleSize, size_keys, "")
    for path, value in paths.items():
        if not isinstance(value, Mapping):
            raise InputError(f"{path} = {truncate(format_value(value))}: each path takes {FORMS}.")
        check_path(path)
        ends = value.get("uniform", value.get("log_uniform", value.get("normal")))
        if isinstance(ends, list) and any(map(is_time, ends)):
            raise InputError(f"{path}: a range takes no units. Give it in steps, or list the times under choice.")
    distributions = {path: parse_source(value, path) for path, value in paths.items()}
    return Sample(size.count, size.seed, distributions)
