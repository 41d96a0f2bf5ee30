"""A search's verdicts, put to fresh seeds. Among many values, some pass or fail by chance alone."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from situated.analysis.stats.repeated_looks import SPARE_SHARE, later_share
from situated.analysis.stats.shares import Tally, unspent
from situated.analysis.stats.terms import Verdict
from situated.commands.margin.judging import Judgement, Search, unbroken
from situated.evidence.format import encode_seeds
from situated.runs.rounds import fresh_seeds

_PAST: dict[Verdict, str] = {"pass": "passed", "fail": "failed"}


def _point(judgement: Judgement) -> tuple[float, ...]:
    value = judgement["value"]
    return tuple(value) if isinstance(value, list) else (value,)


def _is_random(judgement: Judgement) -> bool:
    return judgement["bounds"] is not None


def _withdraw(judgement: Judgement, *, was_repeated: bool = False) -> None:
    how = "too narrowly among so many values" if was_repeated else "and not again on fresh seeds"
    judgement |= {"verdict": "inconclusive", "reason": f"it {_PAST[judgement['verdict']]} in the search, {how}"}


class _Claims:
    """Random values with one verdict. The chance that any is upheld falsely is at most that of one test.

    The doubtful ones are tested on fresh seeds in an order that the search fixed, strongest first, up to the first that
    does not repeat. That costs nothing for their number. What one test leaves unspent is shared among all values, for
    those that are clear from the search alone, or from both sets of seeds together.
    """

    def __init__(
        self, verdict: Verdict, judgements: Sequence[Judgement], shape: Sequence[int], search: Search, first: int
    ) -> None:
        """The values before `first` are left out."""
        from scipy.ndimage import uniform_filter

        self._verdict, self._search, self._figure = verdict, search, search.requirement.figure
        tallies = (search.tally(judgement) if judgement["arm"] else Tally(0, 0, 1) for judgement in judgements)
        support = np.array(
            [tally.support(verdict) / (tally.episodes if search.stops_early else 1) for tally in tallies]
        )
        around = uniform_filter(support.reshape(shape).astype(float), 3, mode="nearest").ravel().round(6)
        order = np.lexsort((-around, -support)).tolist()
        own = [judgements[place] for place in order if place >= first]
        own = [judgement for judgement in own if judgement["verdict"] == verdict and _is_random(judgement)]
        episodes, level = search.tally(own[0]).episodes if own else 0, 1 - search.requirement.confidence
        self._clear = unspent(level, episodes, verdict, self._figure) / (2 * len(judgements))
        if not search.has_binomial_counts:  # then no value is clear without fresh seeds
            self._clear = -1.0
        # A search that was topped up has had its test on fresh seeds before, so this one gets only a spare chance.
        evidence = search.rounds.evidence
        added = sum(evidence.arms[0] in block.places for block in evidence.blocks) - 1
        self._later_level = (
            level * SPARE_SHARE * later_share(added) if evidence.was_topped_up(evidence.arms[0]) else None
        )
        self.doubtful = [
            judgement for judgement in own if search.tally(judgement).p_value(verdict, self._figure) > self._clear
        ]

    def settle(self, again: Sequence[Judgement], fresh: Search) -> None:
        """`again` has the doubtful values as the fresh seeds judged them."""
        is_unbroken = True
        for judgement, other in zip(self.doubtful, again, strict=True):
            repeats = other["verdict"] == self._verdict
            is_unbroken &= repeats and (self._later_level is None or fresh.upholds(other, self._later_level))
            pooled = self._search.tally(judgement).pooled(fresh.tally(other))
            if not (is_unbroken or (repeats and pooled.p_value(self._verdict, self._figure) <= self._clear)):
                _withdraw(judgement, was_repeated=repeats)


class _Fresh:
    """Values on the fresh seeds, each judged once."""

    def __init__(self, search: Search, used: Sequence[int]) -> None:
        self.search, self.seeds = search, encode_seeds(fresh_seeds(used, len(used)))
        self.judged: dict[tuple[float, ...], Judgement] = {}

    def judge(self, judgements: Sequence[Judgement]) -> list[Judgement]:
        points = [_point(judgement) for judgement in judgements]
        if new := [point for point in dict.fromkeys(points) if point not in self.judged]:
            self.judged |= zip(new, self.search.judge(new, seeds=self.seeds), strict=True)
        return [self.judged[point] for point in points]

    def until_one_repeats(self, judgements: Sequence[Judgement]) -> list[Judgement]:
        """Withdraws those before it, and gives what was tried."""
        tried: list[Judgement] = []
        for place, judgement in enumerate(judgements):
            if _point(judgement) not in self.judged:
                self.judge(judgements[place : 4 * place + 1])
            tried.append(self.judged[_point(judgement)])
            if tried[-1]["verdict"] == judgement["verdict"]:
                break
            _withdraw(judgement)
        return tried

    def close(self) -> None:
        self.search.judge(list(self.judged), seeds=self.seeds, closes=True)


def confirm(
    judgements: Sequence[Judgement], shape: Sequence[int], search: Search, second_search: Search
) -> dict[str, Any] | None:
    """Make inconclusive each verdict that may be chance. `shape` is the number of values along each path.

    Along one path, the passes from the start are one claim. One bad value breaks it, so their number costs nothing.
    """
    fresh, is_line = _Fresh(second_search, search.rounds.evidence.seeds), len(shape) == 1
    start = unbroken(judgements) if is_line else 0
    passes = judgements[:start][::-1] if start and _is_random(judgements[start - 1]) else []

    def failures() -> list[Judgement]:
        """Those that come before any exact one."""
        return list(
            takewhile(_is_random, (judgement for judgement in judgements if is_line and judgement["verdict"] == "fail"))
        )

    claims = [_Claims(verdict, judgements, shape, search, start) for verdict in _PAST]
    first_failure = next((judgement for judgement in judgements if is_line and judgement["verdict"] == "fail"), None)
    if not fresh.judge([*passes[:1], *failures()[:1], *(judgement for own in claims for judgement in own.doubtful)]):
        return None
    for own in claims:
        own.settle(fresh.judge(own.doubtful), second_search)
    tried = fresh.until_one_repeats(passes)
    fresh.until_one_repeats(failures())
    fresh.close()
    return {
        "seeds": fresh.seeds,
        "values": tried,
        "stepped_back_from": passes[0]["value"] if passes and passes[0]["verdict"] != "pass" else None,
        "stepped_on_from": first_failure["value"] if first_failure and first_failure["verdict"] != "fail" else None,
        "others": [fresh.judged[point] for point in map(_point, judgements[start:]) if point in fresh.judged],
    }
