"""`compare`: which sides are meant, and the steps that lenses need, from the evidence or by running again."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import starmap
from typing import Annotated, Any, Literal

import numpy as np
import polars as pl

from situated.analysis.comparison import Question, check_comparable, compare_pairs
from situated.analysis.conditions import state_conditions
from situated.analysis.episodes import check_complete
from situated.analysis.lenses import LENSES, compare_under_lenses, find_blind_lenses, group_by_lenses, read_lens_values
from situated.analysis.pair_findings import PairComparison
from situated.analysis.sides import Side, Unpaired, why_not_twins
from situated.analysis.step_lenses import (
    EpisodeSteps,
    LensFinding,
    UserLens,
    compare_under_user_lens,
    digest_under_user_lens,
)
from situated.analysis.gate import RATE_MARGIN
from situated.core.arrays import Ints
from situated.core.component import Component
from situated.core.errors import InputError
from situated.core.fields import NonNegative, numeric
from situated.core.records import as_json
from situated.evidence.derived import split_steps
from situated.evidence.reader import Evidence
from situated.runs.rerun import completed
from situated.study.declaration import Declaration
from situated.usercode.faults import describe_error, user_faults

_STEPS_AT_ONCE = 250_000


class Options(Component):
    confidence: Annotated[float, numeric(least=0.5, most=0.999999)] = 0.95
    margin: Annotated[float, numeric(least=0, most=1)] | None = None
    tolerance: NonNegative | None = None
    replay: bool = False
    stop_early: bool = False
    fail_if: Literal["worse"] | None = None


class LensFault(InputError):
    """The user's lens itself is at fault, which is no reason to call its answer unknown."""


class Comparer:
    def __init__(
        self, options: Options, studies: Mapping[Evidence, Declaration | None], lenses: Mapping[str, Any]
    ) -> None:
        self._options, self._studies = options, studies
        margin = RATE_MARGIN if options.margin is None and options.fail_if else options.margin
        self._question = Question(options.confidence, margin, options.stop_early, is_gate=bool(options.fail_if))
        for evidence in studies:
            check_complete(evidence)
        for name, lens in lenses.items():
            if name.removeprefix("near_") in LENSES or not callable(lens):
                raise InputError(f'the lens "{name}" needs a name of its own, and a function of an episode\'s steps.')
        self._own = {name: _as_text(name, lens) for name, lens in lenses.items()}

    def _steps_of(self, side: Side, places: Ints) -> Iterator[EpisodeSteps]:
        evidence = side.evidence
        positions = evidence.span(side.controller, side.arm).start + places
        size = max(1, _STEPS_AT_ONCE // evidence.world.horizon)
        if len(places):
            for group in np.split(positions, np.flatnonzero(np.diff(places // size)) + 1):
                span, chosen = range(group[0], group[-1] + 1), evidence.position().is_in(group.tolist())
                episodes, stored = (evidence.read_rows(table, span).filter(chosen) for table in ("episodes", "steps"))
                steps = completed(evidence, episodes, stored, self._studies[evidence], may_import=self._options.replay)
                final_states = episodes["final_state"].to_list()
                yield from starmap(EpisodeSteps, zip(split_steps(episodes, steps), final_states, strict=True))

    def pair(self, first: Side, second: Side) -> dict[str, Any]:
        pair, options = (first, second), self._options
        closing = self._closing([pair], self._lens_words())
        (found,) = compare_pairs([pair], self._question)
        closing["warnings"] += _how_compared([found])
        is_cut = any(side.evidence.is_uneven for side in pair)
        apart = why_not_twins(*pair)
        if is_cut or apart not in (None, Unpaired.OWN_DRAWS, Unpaired.UNREPEATABLE):
            why = apart.value if apart else "arms stopped early, and lenses need every seed"
            names = [*LENSES, *(("near_physical", "near_tokens") if options.tolerance is not None else ()), *self._own]
            lenses = {name: LensFinding.unknown(f"{why}.") for name in names}
        else:
            lenses = compare_under_lenses(pair, self._steps_of, options.tolerance)
            for name in (
                name
                for name in lenses
                for side in pair
                if name.removeprefix("near_") in find_blind_lenses(side.evidence)
            ):
                lenses[name] = LensFinding.unknown("the log does not have that signal.")
            lenses |= {name: self._under_own(lens, pair) for name, lens in self._own.items()}
        return {
            "controller": first.controller,
            "arms": [first.arm, second.arm],
            "episodes": min(first.row.episodes, second.row.episodes) if is_cut else first.evidence.per_arm,
            "successes": [{"autonomous": side.autonomous, "assisted": side.assisted} for side in found.sides],
            "lenses": as_json(lenses),
            **found.to_json(),
            **self._stated(),
            **closing,
        }

    def _under_own(self, lens: UserLens, pair: tuple[Side, Side]) -> LensFinding:
        try:
            return compare_under_user_lens(lens, pair, self._steps_of)
        except LensFault:
            raise
        except InputError as error:
            return LensFinding.unknown(str(error))

    def many(self, pairs: Sequence[tuple[Side, Side]]) -> dict[str, Any]:
        if self._own or self._options.tolerance is not None:
            raise InputError("a tolerance or a lens of your own looks at one pair. Name both of its arms.")
        if not pairs:
            raise InputError("there is nothing to compare: no other arm, or none that both runs have. Name two arms.")
        closing = self._closing(pairs)
        found = compare_pairs(pairs, self._question)
        closing["warnings"] += _how_compared(found)
        return {"comparisons": as_json(found), **self._stated(), **closing}

    def classes(self, sides: list[Side]) -> dict[str, Any]:
        if self._options.tolerance is not None:
            raise InputError("closeness is not transitive, so a tolerance sorts arms into no classes. Name two arms.")
        if (self._options.margin, self._options.confidence) != (None, Options().confidence):
            raise InputError(
                "a margin or a confidence is for a difference. Name one arm to set all others against, or two."
            )
        if self._options.fail_if or self._options.stop_early:
            raise InputError("--fail-if and --stop-early are for a difference. Name two runs, or one arm, or two.")
        if sides[0].evidence.is_uneven:
            raise InputError("its arms stopped early, so lenses cannot sort them. Name an arm, or two.")
        if not sides[0].evidence.is_paired:
            raise InputError("these arms do not share their seeds, so lenses cannot sort them. Name an arm, or two.")
        own = {
            name: [digest_under_user_lens(lens, side, self._steps_of) for side in sides]
            for name, lens in self._own.items()
        }
        closing = self._closing([(side, side) for side in sides], self._lens_words())
        return {
            "controller": sides[0].controller,
            "classes": {
                lens: members
                for lens, members in group_by_lenses(sides, read_lens_values(sides), own).items()
                if lens not in find_blind_lenses(sides[0].evidence)
            },
            **closing,
        }

    def _stated(self) -> dict[str, Any]:
        return {"confidence": self._options.confidence, "margin": self._question.margin} | (
            {"fail_if": self._options.fail_if} if self._options.fail_if else {}
        )

    def _lens_words(self) -> str:
        near = (
            []
            if self._options.tolerance is None
            else [f"near: within {self._options.tolerance:g} on every channel and step"]
        )
        return "; ".join([*(f"{name}: {meaning}" for name, meaning in LENSES.items()), *near])

    def _closing(self, pairs: Sequence[tuple[Side, Side]], *lens: str) -> dict[str, Any]:
        warnings = [text for evidence in self._studies for text in evidence.warnings]
        warnings += [
            text
            for first, second in pairs
            if first.evidence is not second.evidence
            for text in check_comparable(first, second)
        ]
        rows = {(side.evidence, side.controller, side.arm): side.row for pair in pairs for side in pair}
        if undecided := sum(row.open_episodes for row in rows.values()):
            warnings.append(
                f"Errors and unscored episodes, of which there are {undecided:,} here, are not counted as successes in "
                "a difference. Its interval and its verdict hold whichever of them would have succeeded."
            )
        stated, other = (state_conditions(side.evidence, *lens) for side in pairs[0])
        second = {
            f"second_{key}": words for key, words in other.conditions.items() if words != stated.conditions.get(key)
        }
        return {"warnings": list(dict.fromkeys(warnings)), **stated.to_json(), "conditions": stated.conditions | second}


def _how_compared(comparisons: Sequence[PairComparison]) -> Iterator[str]:
    for reason in dict.fromkeys(pair.unpaired_because for pair in comparisons):
        if reason:
            yield f"The episodes are not paired, because {reason}. The tests allow for that."
    if left_out := sum(pair.left_out for pair in comparisons):
        yield f"The differences leave out {left_out:,} episodes, of tasks that only one side has."


def _as_text(name: str, lens: Callable[[pl.DataFrame], Any]) -> UserLens:
    def seen(steps: pl.DataFrame) -> str:
        try:
            value = _plain(lens(steps.drop("controller", "arm")))
        except user_faults() as error:
            raise LensFault(f'the lens "{name}" raised {describe_error(error)}. Mend it.') from error
        if value is None:
            raise LensFault(f'the lens "{name}" returned None. Return what it sees of the episode.')
        return repr(value)

    return seen


def _plain(value: Any) -> Any:
    """A form in which equal values are spelt alike: 1 as 1.0, -0.0 as 0.0, and an array as a list."""
    if isinstance(value, pl.DataFrame | pl.Series):
        return _plain(value.rows() if isinstance(value, pl.DataFrame) else value.to_list())
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, int | float):
        return float(value) + 0.0 if float(value) == value else value
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping | set | frozenset):
        return sorted(repr(_plain(item)) for item in (value.items() if isinstance(value, Mapping) else value))
    if value is None or isinstance(value, str):
        return value
    raise TypeError(f"a lens gives numbers, text, or lists or tables of them, and this is a {type(value).__name__}")
