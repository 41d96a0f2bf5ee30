"""An experiment's evidence folder, into which it runs a study that may grow round by round."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from situated.analysis.effects import without_effect
from situated.analysis.summary import Summary
from situated.analysis.warnings import topped_up
from situated.analysis.warnings import warnings_of
from situated.core.limits import LARGEST_SEED
from situated.core.limits import MOST_EPISODES
from situated.core.paths import shown
from situated.evidence import writer
from situated.evidence.beside import seal_of
from situated.evidence.folders import holds_evidence
from situated.evidence.folders import locked
from situated.evidence.format import ANSWER
from situated.evidence.reader import Evidence
from situated.runs.running import RunOptions
from situated.runs.running import run_study
from situated.study.model import Declaration


def fresh_seeds(used: Sequence[int], count: int) -> range:
    """Seeds that follow the `used` ones, unless those leave no room above them."""
    first = used[-1] + 1
    if first > LARGEST_SEED // 2:
        first = next(low + 1 for low, high in pairwise([-1, *used]) if high - low > 4 * MOST_EPISODES)
    return range(first, first + count)


class Rounds:
    evidence: Evidence
    summary: Summary

    def __init__(self, folder: Path, *, overwrite: bool, options: RunOptions, command: str | None = None) -> None:
        """`command` is the one whose answer the folder is to hold. A side folder holds none."""
        self.folder, self._overwrite, self._options, self._has_run = folder, overwrite, options, False
        self._command = command
        self.written: set[Path] = set()
        """Each folder and file that the experiment has written. Its answer seals those inside its own folder."""

    def beside(self, name: str) -> "Rounds":
        """A second folder inside this one, for other seeds. What it holds is never reused."""
        return self.elsewhere(self.folder / name)

    def elsewhere(self, folder: Path) -> "Rounds":
        other = Rounds(folder, overwrite=True, options=self._options)
        other.written = self.written
        return other

    def swept(self, path: str) -> list[Any]:
        """The values of `path` that the folder holds already."""
        is_kept = holds_evidence(self.folder) and (self._has_run or not self._overwrite)
        return list(Evidence(self.folder).study.sweep.get(path, [])) if is_kept else []

    def run(self, study: Declaration, *, closes: bool = True) -> tuple[Evidence, Summary]:
        overwrite, goes_on, self._has_run = self._overwrite and not self._has_run, self._has_run, True
        self.evidence, self.summary = run_study(
            study, self.folder, self._options, overwrite=overwrite, goes_on=goes_on, closes=closes, command=self._command
        )
        self.written.add(self.folder)
        return self.evidence, self.summary

    def warnings(self, *, effects: bool = True) -> list[str]:
        """Some of an experiment's arms may well change nothing, so that is a warning only if all do."""
        idle = without_effect(self.evidence, self.summary)
        differing = sum(not arm["repeats_reference"] for arm in self.evidence.manifest.arms)
        idle = idle if effects and idle.height >= differing else idle.clear()
        return [*warnings_of(self.evidence, self.summary, idle), *topped_up(self.evidence)]

    def keep(self, name: str, answer: dict[str, Any], *others: "Rounds") -> dict[str, Any]:
        """Store the answer with the evidence that it came from."""
        undecided = sum(
            int((each.summary.arms["error"] + each.summary.arms["unscored"]).sum()) for each in (self, *others)
        )
        answer |= {"undecided_episodes": undecided}
        with locked(self.folder):
            inside = sorted(path for path in self.written if self.folder in path.parents)
            beside = {path.relative_to(self.folder).as_posix(): seal_of(path) for path in inside}
            writer.commit(self.folder, ANSWER, command=name, answer=answer, beside=beside)
        return answer | {"folder": shown(self.folder)}
