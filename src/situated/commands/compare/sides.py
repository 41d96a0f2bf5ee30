"""Which arms, controllers and runs a comparison is between."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from situated.analysis.sides import Side
from situated.analysis.summary import Summary
from situated.commands.compare.answer import Comparison
from situated.commands.compare.comparer import Comparer, Options
from situated.commands.compare.scans import compare_scans, is_scan
from situated.commands.stored import stored_answer
from situated.core.component import parse
from situated.core.errors import InputError, format_list
from situated.core.paths import resolve_user_path
from situated.core.text import format_value
from situated.evidence.folders import holds_evidence
from situated.evidence.reader import Evidence
from situated.study.declaration import Declaration
from situated.study.values import to_plain
from situated.usercode.loading import UserCode


class Source(NamedTuple):
    evidence: Evidence
    summary: Summary
    study: Declaration | None

    def side(self, controller: str, arm: str) -> Side:
        return Side(self.evidence, self.summary, controller, self.evidence.resolve_arm(arm))


def names_other_evidence(name: str | None, evidence: Evidence) -> bool:
    return name is not None and name not in evidence.declared_arms and holds_evidence(resolve_user_path(name))


def compare_sources(
    sources: Sequence[Source], arms: tuple[str | None, str | None], controllers: tuple[str | None, str | None],
    options: dict[str, Any], lenses: Mapping[str, Any] | Sequence[Any] | None, is_against_other: bool,
) -> Comparison:  # fmt: skip
    (one, other), (first, second), versus = sources, arms, controllers[1]
    ours = one.evidence.resolve_controller(controllers[0])
    theirs = other.evidence.resolve_controller(versus or (ours if ours in other.evidence.controllers else None))
    if first is None and second is not None:
        raise InputError("name the first arm as well as the second.")

    def pair(our_arm: str, their_arm: str) -> tuple[Side, Side]:
        return one.side(ours, our_arm), other.side(theirs, their_arm)

    if not isinstance(lenses, Mapping):
        lenses = {re.split("[:.]", format_value(lens, quote=False))[-1]: lens for lens in lenses or ()}
    with UserCode(Path.cwd()) as code:
        studies, parsed = {source.evidence: source.study for source in sources}, parse(Options, to_plain(options), "")
        if is_against_other and first is None and all(map(is_scan, (one.evidence, other.evidence))):
            scans = (stored_answer(source.evidence, source.summary)[0] for source in sources)
            return Comparison(compare_scans(list(filter(None, scans)), (one.evidence, other.evidence), parsed))
        comparer = Comparer(parsed, studies, {name: code.load(lens) for name, lens in lenses.items()})
        every, has_two_sources = one.evidence.arms, versus is not None or is_against_other
        if first is not None and (second is not None or has_two_sources):
            return Comparison(comparer.pair(*pair(first, second or first)))
        if has_two_sources:
            answer = comparer.many([pair(arm, arm) for arm in every if arm in other.evidence.declared_arms])
            lost = [arm for arm in every if arm not in other.evidence.declared_arms]
            added = [arm for arm in other.evidence.arms if arm not in one.evidence.declared_arms]
            answer["not_compared"] = [*lost, *added]
            for which, arms_lacked in (("second", lost), ("first", added)):
                if arms_lacked:
                    lack = f"The {which} run lacks {format_list(arms_lacked, 8)}, so that was not compared."
                    answer["warnings"].append(lack)
            return Comparison(answer)
        if first is not None:
            return Comparison(
                comparer.many([pair(first, arm) for arm in every if arm != one.evidence.resolve_arm(first)])
            )
        return Comparison(comparer.classes([one.side(ours, arm) for arm in every]))
