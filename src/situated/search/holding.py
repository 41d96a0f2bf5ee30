"""Holding a new controller to one margin of an old scan. It runs no more than `judge_margin` needs for a verdict."""

from collections.abc import Sequence
from dataclasses import replace

from situated.analysis.scans.criterion import Trial
from situated.analysis.scans.edges import Aim
from situated.analysis.scans.keeping import PAIRS_SHARE, MarginTrials, Terms, judge_margin
from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.scans.pairs import PairedLook, PairTest, weigh_pairs
from situated.analysis.scans.rate_tests import SequentialTest
from situated.search.attempts import prove_value
from situated.search.inquiry import Ask, Inquiry, LineSearch, Tried
from situated.search.locating import measure_excess
from situated.search.recalling import OldLine
from situated.search.survey import PAIRED_SEEDS, survey

_SUSPECT_LOSS = 0.05
"""A look inside the margin is followed up if it loses this share of the successes that must not be lost."""
_FOLLOW_UP = 4
"""The follow-up has this many times the seeds."""


class Holding:
    """One fault in a gate, while it runs.

    Args:
        search: A new search of the old scan's line, under the old scan's criterion.
        old: What the old scan showed along it.
        terms: What the gate allows.
    """

    def __init__(self, search: LineSearch, old: OldLine, terms: Terms) -> None:
        self._search = search
        self._span = search.span
        self._old = old
        self._terms = terms
        self._repeated: list[PairedLook] | None = None
        self._is_idle = False
        self._nearer: PairTest | None = None
        self._alike: PairTest | None = None

    def describe(self) -> MarginTrials:
        """Sum up what has been run."""
        return MarginTrials(
            old=self._old.margin,
            repeated=self._repeated,
            is_idle=self._is_idle,
            nearer=self._nearer,
            alike=self._alike,
            probes=self._search.describe_edge(None).probes,
            confirmation=self._search.confirmation,
        )

    def _is_undecided(self) -> bool:
        return judge_margin(self.describe(), self._terms).verdict == "undecided"

    def hold(self, reference: Outcomes, *, may_repeat: bool) -> Inquiry[MarginTrials]:
        """Find whether the margin is kept. It `may_repeat` the old episodes only if the new `reference` has."""
        if self._is_undecided() and may_repeat:
            yield from self._replay()
        if self._is_undecided() and not self._old.margin.has_effect:
            surveyed = yield from survey(self._search, reference, is_built_in=True)  # Its start needs no look.
            self._is_idle = not surveyed.has_effect
        if self._is_undecided():
            yield from self._show_kept()
        if self._is_undecided() and not self._only_lacked_seeds():
            yield from self._show_worse()
        return self.describe()

    def _only_lacked_seeds(self) -> bool:
        """Say whether the last attempt met the figure on many seeds. Any loss is then likely to be an allowed one."""
        search = self._search
        trial = search.find_trial(search.confirmation.passes[-1])
        return search.standard.effort.is_cheap and measure_excess(search, trial) <= 0

    def _run(self, looks: Sequence[PairedLook]) -> Inquiry[list[Outcomes]]:
        """Run the new controller on the seeds of some old looks."""
        if not looks:
            return []
        trials = yield [Ask(look.value, look.old.seeds) for look in looks]
        return [trial.outcomes for trial in trials]

    def _replay(self) -> Inquiry[None]:
        """Run the old episodes again, round by round, for as long as each goes as it did."""
        replays = self._old.replays
        for looks in replays:
            outcomes = yield from self._run(looks)
            if not all(look.old.is_repeated_by(new) for look, new in zip(looks, outcomes, strict=True)):
                return
        if replays:
            self._repeated = replays[-1]  # The last round takes in the earlier ones.

    def _show_kept(self) -> Inquiry[None]:
        """Prove a pass at what must be kept of the likeliest margin, and then rule out that the margin was wider.

        Each attempt is made only if those before it have passed, so each may have the whole chance of error.
        """
        margin = self._old.margin
        likeliest = self._span.reaching(self._terms.shorten(margin.likeliest))
        weak_spot = yield from self._find_weak_spot(self._span.distance(likeliest))
        values = [likeliest] if weak_spot is None else [weak_spot, likeliest]
        for value in values:
            has_passed = yield from self._try(value, "pass", self._terms.level)
            if not has_passed:
                return
        if self._is_undecided():
            looks = [replace(look, value=self._bring_nearer(look.value)) for look in self._list_acting_probes()]
            outcomes = yield from self._run(looks)
            self._nearer = weigh_pairs(looks, outcomes, "new")
        if self._is_undecided():
            yield from self._try(self._span.reaching(self._terms.shorten(margin.most)), "pass", self._terms.level)

    def _list_acting_probes(self) -> list[PairedLook]:
        """List the old looks that can be paired, but for any at the start, where the fault does nothing."""
        return [look for look in self._old.probes if look.value != self._span.first]

    def _bring_nearer(self, value: float) -> float:
        span = self._span
        return span.at(self._terms.bring_nearer(span.distance(value), span.step), digits=None)

    def _find_weak_spot(self, reach: float) -> Inquiry[float | None]:
        """Look short of a distance for a band of failures, and give the value that does worst if any does badly."""
        search = self._search
        span = self._span
        effort = search.standard.effort

        def list_inside(values: Sequence[float]) -> list[float]:
            return sorted({value for value in values if span.distance(value) < reach}, key=span.distance)

        # The old scan's own levels come first, since a band that it never looked into may have been there before.
        yield from search.look(list_inside([look.value for look in self._old.probes]), effort.inside_seeds)
        unseen = search.list_unseen(self._old.margin.likeliest, effort.inside_pieces)
        yield from search.look(list_inside(unseen), effort.inside_seeds)

        suspects = list_inside([value for value, trial in search.probes if self._is_suspect(trial)])
        trials = yield from search.look(suspects, _FOLLOW_UP * effort.inside_seeds)
        weak = [Tried(value, trial) for value, trial in zip(suspects, trials, strict=True) if self._is_suspect(trial)]
        if not weak:
            return None
        return max(weak, key=lambda tried: measure_excess(search, tried.trial)).value

    def _is_suspect(self, trial: Trial) -> bool:
        allowed = 0 if trial.outcomes.look.is_exact else _SUSPECT_LOSS
        return measure_excess(self._search, trial) > allowed

    def _show_worse(self) -> Inquiry[None]:
        """Show a failure where the old controller was proved to pass, or else that it does worse at the same levels."""
        margin = self._old.margin
        trials = self.describe()
        values = [attempt.value for attempt in trials.confirmation.passes if attempt.verdict != "pass"]
        if margin.last_pass is not None and margin.least and not trials.passes_at(margin.least):
            values = [*(value for value in values if margin.distance(value) < margin.least), margin.last_pass]
            level = (1 - PAIRS_SHARE) * self._terms.worse_level / len(values)
            for value in values:
                has_failed = yield from self._try(value, "fail", level)
                if has_failed:
                    return
        if not margin.is_exact and not trials.passes_at(self._terms.shorten(margin.likeliest)):
            looks = self._list_acting_probes()
            outcomes = yield from self._run(looks)
            self._alike = weigh_pairs(looks, outcomes, "old")

    def _try(self, value: float, aim: Aim, level: float) -> Inquiry[bool]:
        """Make one attempt at a claim, and say whether it succeeded."""
        search = self._search
        criterion = search.standard.criterion
        if self._old.margin.is_exact:
            (trial,) = yield from search.look([value], PAIRED_SEEDS)
            if criterion.read(trial).is_exact:
                test = SequentialTest(figure=criterion.figure, level=level, must_agree=True)
                return search.judge(aim, Tried(value, trial), test, is_fresh=False).verdict == aim
        return (yield from prove_value(search, aim, value, level / search.level_left(aim)))
