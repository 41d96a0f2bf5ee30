"""A search's verdicts, put to fresh seeds. Among many values, some pass or fail by chance alone."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np

from situated.analysis.stats.repeated_looks import SPARE_SHARE, later_share
from situated.analysis.stats.shares import Tally, unspent
from situated.analysis.stats.terms import Verdict
from situated.commands.margin.edges import count_leading_passes
from situated.commands.margin.findings import Confirmation, Point, TriedValue
from situated.commands.margin.judging import Search
from situated.evidence.format import encode_seeds
from situated.runs.rounds import choose_fresh_seeds

_PAST: dict[Verdict, str] = {"pass": "passed", "fail": "failed"}


def _withdraw(judgements: list[TriedValue], place: int, *, was_repeated: bool = False) -> None:
    how = "too narrowly among so many values" if was_repeated else "and not again on fresh seeds"
    reason = f"it {_PAST[judgements[place].verdict]} in the search, {how}"
    judgements[place] = replace(judgements[place], verdict="inconclusive", reason=reason)


class _Claims:
    """Random values with one verdict. The chance that any is upheld falsely is at most that of one test.

    The doubtful ones are tested on fresh seeds in an order that the search fixed, strongest first, up to the first that
    does not repeat. That costs nothing for their number. What one test leaves unspent is shared among all values, for
    those that are clear from the search alone, or from both sets of seeds together.
    """

    def __init__(
        self, verdict: Verdict, judgements: Sequence[TriedValue], shape: Sequence[int], search: Search, first: int
    ) -> None:
        """The values before `first` are left out."""
        from scipy.ndimage import uniform_filter

        self._verdict, self._search, self._figure = verdict, search, search.requirement.figure
        tallies = (search.tally(judgement) if judgement.arm else Tally(0, 0, 1) for judgement in judgements)
        support = np.array(
            [tally.support(verdict) / (tally.episodes if search.stops_early else 1) for tally in tallies]
        )
        around = uniform_filter(support.reshape(shape).astype(float), 3, mode="nearest").ravel().round(6)
        order = np.lexsort((-around, -support)).tolist()
        places = [place for place in order if place >= first]
        places = [place for place in places if judgements[place].verdict == verdict and judgements[place].is_random]
        episodes, level = (
            search.tally(judgements[places[0]]).episodes if places else 0,
            1 - search.requirement.confidence,
        )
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
            place for place in places if search.tally(judgements[place]).p_value(verdict, self._figure) > self._clear
        ]
        """The places of the values that need fresh seeds, strongest first."""

    def settle(self, judgements: list[TriedValue], again: Sequence[TriedValue], fresh: Search) -> None:
        """`again` has the doubtful values as the fresh seeds judged them."""
        is_unbroken = True
        for place, other in zip(self.doubtful, again, strict=True):
            repeats = other.verdict == self._verdict
            is_unbroken &= repeats and (self._later_level is None or fresh.upholds(other, self._later_level))
            pooled = self._search.tally(judgements[place]).pooled(fresh.tally(other))
            if not (is_unbroken or (repeats and pooled.p_value(self._verdict, self._figure) <= self._clear)):
                _withdraw(judgements, place, was_repeated=repeats)


class _Fresh:
    """Values on the fresh seeds, each judged once."""

    def __init__(self, search: Search, used: Sequence[int]) -> None:
        self.search, self.seeds = search, encode_seeds(choose_fresh_seeds(used, len(used)))
        self.judged: dict[Point, TriedValue] = {}

    def judge(self, judgements: Sequence[TriedValue], places: Sequence[int]) -> list[TriedValue]:
        points = [judgements[place].point for place in places]
        if new := [point for point in dict.fromkeys(points) if point not in self.judged]:
            self.judged |= zip(new, self.search.judge(new, seeds=self.seeds), strict=True)
        return [self.judged[point] for point in points]

    def until_one_repeats(self, judgements: list[TriedValue], places: Sequence[int]) -> list[TriedValue]:
        """Try the values at `places` in turn, withdraw those before one that repeats, and give what was tried."""
        tried: list[TriedValue] = []
        for turn, place in enumerate(places):
            judgement = judgements[place]
            if judgement.point not in self.judged:
                self.judge(judgements, places[turn : 4 * turn + 1])
            tried.append(self.judged[judgement.point])
            if tried[-1].verdict == judgement.verdict:
                break
            _withdraw(judgements, place)
        return tried

    def close(self) -> None:
        self.search.judge(list(self.judged), seeds=self.seeds, closes=True)


def confirm(
    judgements: list[TriedValue], shape: Sequence[int], search: Search, second_search: Search
) -> Confirmation | None:
    """Make inconclusive, in place, each verdict that may be chance. `shape` is the number of values along each path.

    Along one path, the passes from the start are one claim. One bad value breaks it, so their number costs nothing.
    """
    fresh, is_line = _Fresh(second_search, search.rounds.evidence.seeds), len(shape) == 1
    start = count_leading_passes(judgements) if is_line else 0
    passes = range(start)[::-1] if start and judgements[start - 1].is_random else range(0)

    def failures() -> list[int]:
        return [place for place, judgement in enumerate(judgements) if is_line and judgement.verdict == "fail"]

    def random_failures() -> list[int]:
        """Give the places of the failures that come before any exact one."""
        return list(takewhile(lambda place: judgements[place].is_random, failures()))

    claims = [_Claims(verdict, judgements, shape, search, start) for verdict in _PAST]
    first_failure = next(iter(failures()), None)
    doubtful = [place for claim in claims for place in claim.doubtful]
    if not fresh.judge(judgements, [*passes[:1], *random_failures()[:1], *doubtful]):
        return None
    for claim in claims:
        claim.settle(judgements, fresh.judge(judgements, claim.doubtful), second_search)
    tried = fresh.until_one_repeats(judgements, passes)
    fresh.until_one_repeats(judgements, random_failures())
    fresh.close()

    stepped_back_from = None
    if passes and judgements[passes[0]].verdict != "pass":
        stepped_back_from = judgements[passes[0]].level
    stepped_on_from = None
    if first_failure is not None and judgements[first_failure].verdict != "fail":
        stepped_on_from = judgements[first_failure].level
    return Confirmation(
        seeds=fresh.seeds,
        values=tried,
        stepped_back_from=stepped_back_from,
        stepped_on_from=stepped_on_from,
        others=[fresh.judged[judgement.point] for judgement in judgements[start:] if judgement.point in fresh.judged],
    )
