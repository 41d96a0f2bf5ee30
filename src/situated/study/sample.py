"""`[sample]`: arms drawn from distributions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import model_validator

from situated.core.component import Component, PerChannel, Sizes, numeric, parse
from situated.core.errors import InputError
from situated.core.keyed import stream_keys
from situated.core.limits import MOST_ARMS
from situated.core.text import brief, spell
from situated.core.times import is_time
from situated.study.changes import Parts, check_path, distinct, is_whole

_FORMS = (
    "{ uniform = [a, b] }, { log_uniform = [a, b] }, { choice = [...], weights = [...] } or { symbols = [...], "
    "redraw = p }"
)


class SampleSize(Component):
    count: Annotated[int, numeric(whole=True, least=1, most=MOST_ARMS)]
    seed: Annotated[int, numeric(whole=True, least=0, most=2**40)] = 0


class Distribution(Component):
    uniform: PerChannel | None = None
    log_uniform: PerChannel | None = None
    choice: list[Any] | None = None
    weights: Sizes | None = None
    symbols: list[Any] | None = None
    redraw: Annotated[float, numeric(least=0, most=1)] | None = None
    """With `symbols`, a code table: each maps to itself, or with this chance to one drawn uniformly."""

    @model_validator(mode="after")
    def _is_one_distribution(self) -> Self:
        if self.model_fields_set not in (
            {"uniform"},
            {"log_uniform"},
            {"choice"},
            {"choice", "weights"},
            {"symbols", "redraw"},
        ):
            raise ValueError(f"give one of {_FORMS}")
        if self.redraw is not None:
            if not self.symbols or not all(type(symbol) in (int, str) for symbol in self.symbols):
                raise ValueError("symbols must list the signal's symbols, by name or number")
            return self
        if self.choice is not None:
            weights = (1,) * len(self.choice) if self.weights is None else self.weights
            if not (isinstance(weights, tuple) and len(weights) == len(self.choice) and any(weights)):
                raise ValueError("choice needs some values, and weights one number for each, not all zero")
            return self
        ends = self.uniform if self.log_uniform is None else self.log_uniform
        if not (isinstance(ends, tuple) and len(ends) == 2 and ends[0] <= ends[1]):
            raise ValueError("a range is its lower and its upper end, such as [0.5, 2]")
        if self.log_uniform is not None and ends[0] <= 0:
            raise ValueError("log_uniform needs a range above 0")
        return self

    def values(self, path: str, draw: Callable[[str], Any], *, whole: bool) -> list[Any]:
        """`draw` gives a uniform number for each arm, from the stream of that name."""
        if self.symbols and self.redraw is not None:
            picks = [
                np.where(
                    draw(f"{path} {own} whether") < self.redraw, draw(f"{path} {own} which") * len(self.symbols), place
                ).astype(int)
                for place, own in enumerate(self.symbols)
            ]
            return [
                {str(own): self.symbols[pick] for own, pick in zip(self.symbols, row, strict=True)}
                for row in zip(*picks, strict=True)
            ]
        shares = draw(path)
        if self.choice is not None:
            edges = np.cumsum(self.weights or (1,) * len(self.choice))
            return [self.choice[place] for place in np.searchsorted(edges, shares * edges[-1], side="right")]
        low, high = np.array(self.uniform or self.log_uniform)
        if whole and (low % 1 or high % 1):
            raise InputError(f"{path} takes whole numbers, so its range must have whole ends.")
        end = high + whole
        drawn = low + shares * (end - low) if self.log_uniform is None else low * (end / low) ** shares
        drawn = np.minimum(drawn, high)
        return [int(value) if whole else value for value in drawn.tolist()]


@dataclass(frozen=True)
class Sample:
    count: int
    seed: int
    paths: dict[str, Distribution]

    def declared(self) -> dict[str, Any]:
        return {"count": self.count, "seed": self.seed} | {
            path: distribution.declared() for path, distribution in self.paths.items()
        }

    def own_draws(self, number: int) -> int:
        return self.seed * MOST_ARMS + number + 1

    def extremes(self, stack: Parts) -> list[dict[str, Any]]:
        """Each path at its lowest and at its highest, or at each of its choices, with the others as first drawn."""
        first, found = self.changes(stack)[0], []
        for path, own in self.paths.items():
            ends: Any = own.choice or own.uniform or own.log_uniform or ()
            found += [first | {path: int(end) if is_whole(path, stack) and not own.choice else end} for end in ends]
        return found

    def changes(self, stack: Parts) -> list[dict[str, Any]]:
        """A value depends on the seed, its path and its arm's number alone, so more arms or paths change no other."""

        def draw(stream: str) -> Any:
            bits = stream_keys(f"sample {stream}", np.full(self.count, self.seed), np.arange(self.count))
            return (bits >> np.uint64(11)) * 2.0**-53

        columns = {
            path: distribution.values(path, draw, whole=is_whole(path, stack))
            for path, distribution in self.paths.items()
        }
        return [{path: values[number] for path, values in columns.items()} for number in range(self.count)]


def sampled_paths(table: Mapping[str, Any]) -> dict[str, Any]:
    """`table` with one dotted key for each distribution."""
    return dict(distinct(_distributions(table, "")))


def _distributions(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping) and value and not value.keys() & Distribution.study_keys():
            yield from _distributions(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def parse_sample(table: Mapping[str, Any]) -> Sample:
    paths = sampled_paths(table)
    size = parse(SampleSize, {key: paths.pop(key) for key in SampleSize.study_keys() if key in paths}, "")
    for path, value in paths.items():
        if not isinstance(value, Mapping):
            raise InputError(f"{path} = {brief(spell(value))}: each path takes {_FORMS}.")
        check_path(path)
        ends = value.get("uniform", value.get("log_uniform"))
        if isinstance(ends, list) and any(map(is_time, ends)):
            raise InputError(f"{path}: a range takes no units. Give it in steps, or list the times under choice.")
    return Sample(size.count, size.seed, {path: parse(Distribution, value, path) for path, value in paths.items()})
