"""An experiment's evidence folder, into which it runs a study that may grow round by round."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from situated.analysis.effects import without_effect
from situated.analysis.summary import Summary
from situated.analysis.warnings import topped_up, warnings_of
from situated.core.limits import LARGEST_SEED, MOST_EPISODES
from situated.core.paths import shown
from situated.evidence import writer
from situated.evidence.beside import Question, seal_of
from situated.evidence.folders import holds_evidence, locked
from situated.evidence.format import ANSWER
from situated.evidence.reader import Evidence
from situated.runs.running import RunOptions, run_study
from situated.study.declaration import Declaration


def fresh_seeds(used: Sequence[int], count: int) -> range:
    """Seeds that follow the `used` ones, unless those leave no room above them."""
    first = used[-1] + 1
    if first > LARGEST_SEED // 2:
        first = next(low + 1 for low, high in pairwise([-1, *used]) if high - low > 4 * MOST_EPISODES)
    return range(first, first + count)


class Rounds:
    evidence: Evidence
    summary: Summary

    def __init__(self, folder: Path, options: RunOptions, question: Question | None = None) -> None:
        """`question` is the one whose answer the folder is to hold. A side folder holds none."""
        self.folder, self._options, self._question, self._has_run = folder, options, question, False
        self.written: set[Path] = set()
        """Each folder and file that the experiment has written. Its answer seals those inside its own folder."""

    def beside(self, name: str) -> "Rounds":
        """A second folder inside this one, for other seeds. What it holds is never reused."""
        return self.elsewhere(self.folder / name)

    def elsewhere(self, folder: Path) -> "Rounds":
        other = Rounds(folder, replace(self._options, overwrite=True))
        other.written = self.written
        return other

    def swept(self, path: str) -> list[Any]:
        """The values of `path` that the folder holds already."""
        is_kept = holds_evidence(self.folder) and not self._options.overwrite
        return list(Evidence(self.folder).study.sweep.get(path, [])) if is_kept else []

    def run(self, study: Declaration, *, closes: bool = True) -> tuple[Evidence, Summary]:
        self.evidence, self.summary = run_study(
            study, self.folder, self._options, goes_on=self._has_run, closes=closes, question=self._question
        )
        self._options, self._has_run = replace(self._options, overwrite=False), True
        self.written.add(self.folder)
        return self.evidence, self.summary

    def warnings(self, *, effects: bool = True) -> list[str]:
        """Some of an experiment's arms may well change nothing, so that is a warning only if all do."""
        idle = without_effect(self.evidence, self.summary)
        differing = sum(not arm["repeats_reference"] for arm in self.evidence.manifest.arms)
        idle = idle if effects and idle.height >= differing else idle.clear()
        return [*warnings_of(self.evidence, self.summary, idle), *topped_up(self.evidence)]

    def keep(self, keys: Mapping[str, Any], *others: "Rounds") -> dict[str, Any]:
        """Store the answer with the evidence that it came from."""
        undecided = sum(
            int((rounds.summary.arms["error"] + rounds.summary.arms["unscored"]).sum()) for rounds in (self, *others)
        )
        answer = {**keys, "undecided_episodes": undecided}
        assert self._question
        with locked(self.folder):
            inside = sorted(path for path in self.written if self.folder in path.parents)
            beside = {path.relative_to(self.folder).as_posix(): seal_of(path) for path in inside}
            writer.commit(self.folder, ANSWER, command=self._question.command, answer=answer, beside=beside)
        return answer | {"folder": shown(self.folder)}
