"""The steps by which the arms of runs are compared: as one pair, as many pairs, or as classes.

A side is one controller on one arm of one run. A lens is one sense in which two sides can count as the same.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from situated.analysis.comparison import Question, check_comparable, compare_pairs
from situated.analysis.conditions import StatedConditions, state_conditions
from situated.analysis.episodes import check_complete
from situated.analysis.gate import DEFAULT_RATE_MARGIN
from situated.analysis.lenses import (
    LENSES,
    TRACE_LENSES,
    compare_under_lenses,
    find_blind_lenses,
    group_by_lenses,
    read_lens_values,
)
from situated.analysis.pair_findings import PairComparison
from situated.analysis.sides import Side, Unpaired, why_not_twins
from situated.analysis.step_lenses import (
    EpisodeSteps,
    LensFinding,
    UserLens,
    compare_under_user_lens,
    digest_under_user_lens,
)
from situated.commands.compare.findings import Allowance, ClassFindings, ManyPairsFindings, OnePairFindings, Successes
from situated.commands.compare.request import DEFAULT_CONFIDENCE, Options
from situated.core.arrays import Ints
from situated.core.errors import InputError
from situated.evidence.reader import Evidence
from situated.runs.lens_steps import stream_episode_steps
from situated.study.declaration import Declaration
from situated.usercode.lenses import LensFault, wrap_lens

Pair = tuple[Side, Side]


class Comparer:
    """Compares sides of one run or of two, by the same options.

    Args:
        options: How to compare them.
        studies: For each run, its study if that is at hand, by which to run episodes again for their steps.
        lenses: The user's own lenses by name, each a function of an episode's steps.

    Raises:
        InputError: If a run is not complete, or a user's lens is not valid.
    """

    def __init__(
        self, options: Options, studies: Mapping[Evidence, Declaration | None], lenses: Mapping[str, Any]
    ) -> None:
        for evidence in studies:
            check_complete(evidence)
        self._options = options
        self._studies = studies
        self._user_lenses = {name: wrap_lens(name, function) for name, function in lenses.items()}
        margin = options.choose_margin(DEFAULT_RATE_MARGIN)
        self._allowance = Allowance(margin=margin, fail_if=options.fail_if)
        self._question = Question(options.confidence, margin, options.stop_early, is_gate=bool(options.fail_if))

    def compare_pair(self, first: Side, second: Side) -> OnePairFindings:
        """Compare two sides in their rates and means, and under every lens."""
        pair = (first, second)
        warnings = self._collect_warnings([pair])
        (comparison,) = compare_pairs([pair], self._question)
        episodes = first.evidence.per_arm
        if _has_uneven_arms(pair):
            episodes = min(first.row.episodes, second.row.episodes)
        return OnePairFindings(
            controller=first.controller,
            arms=[first.arm, second.arm],
            episodes=episodes,
            successes=[Successes(autonomous=side.autonomous, assisted=side.assisted) for side in comparison.sides],
            lenses=self._apply_lenses(pair),
            pair=comparison,
            confidence=self._options.confidence,
            allowance=self._allowance,
            warnings=[*warnings, *_warn_of_matching([comparison])],
            stated=_merge_conditions(self._state_lens_conditions(first), self._state_lens_conditions(second)),
        )

    def compare_many(self, pairs: Sequence[Pair]) -> ManyPairsFindings:
        """Compare the rates and means of several pairs, which share the chance of a false finding."""
        if self._user_lenses or self._options.tolerance is not None:
            raise InputError("a tolerance or a lens of your own looks at one pair. Name both of its arms.")
        if not pairs:
            raise InputError("there is nothing to compare: no other arm, or none that both runs have. Name two arms.")
        warnings = self._collect_warnings(pairs)
        comparisons = compare_pairs(pairs, self._question)
        first, second = pairs[0]
        return ManyPairsFindings(
            comparisons=comparisons,
            confidence=self._options.confidence,
            allowance=self._allowance,
            warnings=[*warnings, *_warn_of_matching(comparisons)],
            stated=_merge_conditions(state_conditions(first.evidence), state_conditions(second.evidence)),
        )

    def sort_into_classes(self, sides: Sequence[Side]) -> ClassFindings:
        """Sort the arms of one run and one controller into classes, under each lens whose signal the run has."""
        evidence = sides[0].evidence
        self._check_sortable(evidence)
        user_digests = {
            name: [digest_under_user_lens(lens, side, self._stream_steps) for side in sides]
            for name, lens in self._user_lenses.items()
        }
        classes = group_by_lenses(sides, read_lens_values(sides), user_digests)
        for lens in find_blind_lenses(evidence):
            del classes[lens]
        return ClassFindings(
            controller=sides[0].controller,
            classes=classes,
            warnings=self._collect_warnings([(side, side) for side in sides]),
            stated=self._state_lens_conditions(sides[0]),
        )

    def _check_sortable(self, evidence: Evidence) -> None:
        """Refuse options that mean nothing for classes, and a run whose arms do not have the same episodes."""
        options = self._options
        if options.tolerance is not None:
            raise InputError("closeness is not transitive, so a tolerance sorts arms into no classes. Name two arms.")
        if options.margin is not None or options.confidence != DEFAULT_CONFIDENCE:
            raise InputError(
                "a margin or a confidence is for a difference. Name one arm to set all others against, or two."
            )
        if options.fail_if or options.stop_early:
            raise InputError("--fail-if and --stop-early are for a difference. Name two runs, or one arm, or two.")
        if evidence.is_grown:
            raise InputError(
                "a search ran each of its arms on seeds of its own, so lenses cannot sort them. Name a second scan "
                "to compare their margins, or declare the arms in a study and run that."
            )
        if evidence.is_uneven:
            raise InputError("its arms stopped early, so lenses cannot sort them. Name an arm, or two.")
        if not evidence.is_paired:
            raise InputError("these arms do not share their seeds, so lenses cannot sort them. Name an arm, or two.")

    def _stream_steps(self, side: Side, places: Ints) -> Iterator[EpisodeSteps]:
        return stream_episode_steps(side, places, self._studies[side.evidence], may_import=self._options.replay)

    def _apply_lenses(self, pair: Pair) -> dict[str, LensFinding]:
        """Compare a pair under the built-in lenses and the user's. One that cannot be applied is unknown."""
        if obstacle := _why_lenses_cannot_apply(pair):
            return dict.fromkeys(self._name_lenses(), LensFinding.unknown(f"{obstacle}."))
        findings = compare_under_lenses(pair, self._stream_steps, self._options.tolerance)
        blind_lenses = {lens for side in pair for lens in find_blind_lenses(side.evidence)}
        for name in findings:
            if name.removeprefix("near_") in blind_lenses:
                findings[name] = LensFinding.unknown("the log does not have that signal.")
        for name, lens in self._user_lenses.items():
            findings[name] = self._apply_user_lens(lens, pair)
        return findings

    def _name_lenses(self) -> list[str]:
        names = list(LENSES)
        if self._options.tolerance is not None:
            names += [f"near_{lens}" for lens in TRACE_LENSES]
        return [*names, *self._user_lenses]

    def _apply_user_lens(self, lens: UserLens, pair: Pair) -> LensFinding:
        try:
            return compare_under_user_lens(lens, pair, self._stream_steps)
        except LensFault:
            raise
        except InputError as error:
            return LensFinding.unknown(str(error))

    def _state_lens_conditions(self, side: Side) -> StatedConditions:
        """State the conditions of a side's run, with what each built-in lens means."""
        meanings = [f"{name}: {meaning}" for name, meaning in LENSES.items()]
        if self._options.tolerance is not None:
            meanings.append(f"near: within {self._options.tolerance:g} on every channel and step")
        return state_conditions(side.evidence, "; ".join(meanings))

    def _collect_warnings(self, pairs: Sequence[Pair]) -> list[str]:
        """Gather the runs' own warnings, and warn of other differences between them and of undecided episodes.

        Raises:
            InputError: If the runs have different success rules.
        """
        warnings = [warning for evidence in self._studies for warning in evidence.warnings]
        for first, second in pairs:
            if first.evidence is not second.evidence:
                warnings += check_comparable(first, second)
        # A side that is in several pairs counts once.
        rows = {(side.evidence, side.controller, side.arm): side.row for pair in pairs for side in pair}
        if undecided := sum(row.open_episodes for row in rows.values()):
            warnings.append(
                f"Errors and unscored episodes, of which there are {undecided:,} here, are not counted as successes in "
                "a difference. Its interval and its verdict hold whichever of them would have succeeded."
            )
        return warnings


def _has_uneven_arms(pair: Pair) -> bool:
    return any(side.evidence.is_uneven for side in pair)


def _why_lenses_cannot_apply(pair: Pair) -> str | None:
    """Say why the two sides cannot be set against each other episode by episode, or give None if they can."""
    unpaired = why_not_twins(*pair)
    # Sides with the same tasks and seeds can be looked at, even if those do not give them the same draws.
    has_same_episodes = unpaired in (None, Unpaired.OWN_DRAWS, Unpaired.UNREPEATABLE)
    if has_same_episodes and not _has_uneven_arms(pair):
        return None
    if unpaired:
        return unpaired.value
    return "arms stopped early, and lenses need every seed"


def _merge_conditions(first: StatedConditions, second: StatedConditions) -> StatedConditions:
    """Add to the first side's conditions those in which the second differs, each as `second_NAME`."""
    conditions = dict(first.conditions)
    for name, words in second.conditions.items():
        if words != first.conditions.get(name):
            conditions[f"second_{name}"] = words
    return replace(first, conditions=conditions)


def _warn_of_matching(comparisons: Sequence[PairComparison]) -> Iterator[str]:
    """Warn of episodes that are not paired, and of those that are left out."""
    for reason in dict.fromkeys(pair.unpaired_because for pair in comparisons):
        if reason:
            yield f"The episodes are not paired, because {reason}. The tests allow for that."
    if left_out := sum(pair.left_out for pair in comparisons):
        yield f"The differences leave out {left_out:,} episodes, of tasks that only one side has."
