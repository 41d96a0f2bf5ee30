"""An experiment's evidence folder, into which it runs a study that may grow round by round."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from situated.analysis.effects import find_arms_without_effect
from situated.analysis.summary import Summary
from situated.analysis.warnings import collect_warnings
from situated.core.limits import LARGEST_SEED, MOST_EPISODES
from situated.core.paths import format_path
from situated.core.records import Json, Record, as_json
from situated.evidence.beside import Question, seal_of
from situated.evidence.folders import holds_evidence
from situated.evidence.format import ANSWER
from situated.evidence.outputs import write_toml
from situated.evidence.reader import Evidence
from situated.evidence.writer import Writer, move_evidence_into
from situated.runs.running import RunOptions, run_held
from situated.runs.stopping import Quotas
from situated.study.declaration import Declaration


def fresh_seeds(used: Sequence[int], count: int) -> range:
    """Seeds that follow the `used` ones, unless those leave no room above them."""
    first = used[-1] + 1
    if first > LARGEST_SEED // 2:
        first = next(low + 1 for low, high in pairwise([-1, *used]) if high - low > 4 * MOST_EPISODES)
    return range(first, first + count)


class Rounds:
    def __init__(
        self, folder: Path, options: RunOptions, question: Question | None = None, *, kept_in: Path | None = None
    ) -> None:
        """The caller holds the folder, which is to have the answer to the `question`. A side folder has none."""
        self._kept_in = kept_in
        self.folder, self.options, self._question, self._has_run = folder, options, question, False
        self._sides: dict[str, Rounds] = {}
        self.written: set[Path] = set()
        """Each folder and file that the experiment has written. Its answer seals those inside its own folder."""

    def beside(self, name: str, *, resumes: bool = False) -> "Rounds":
        """A second folder inside this one, for other seeds. Unless it `resumes` with this one, it is never reused."""
        other = self._sides[name] = self._other(self.folder / name)
        if resumes and (stored := self.stored()) and any(line.get("command") for line in stored.history):
            other.options = self.options
        return other

    def side_evidence(self) -> dict[str, Evidence]:
        return {name: side.evidence for name, side in self._sides.items() if side._has_run}

    def _other(self, folder: Path, kept_in: Path | None = None) -> "Rounds":
        other = Rounds(folder, replace(self.options, overwrite=True), kept_in=kept_in)
        other.written = self.written
        return other

    def ahead(self, name: str, scratch: Path) -> "Rounds":
        """A side folder whose episodes come before this folder's own, and wait in `scratch` to be taken in."""
        return self._other(scratch, self.folder / name)

    def take_in(self, side: "Rounds") -> None:
        assert side._kept_in
        move_evidence_into(side._kept_in, side.folder)
        self.written.add(side._kept_in)

    def write(self, name: str, text: str) -> str:
        """Keep a TOML file with the answer, and say where it is."""
        file = self.folder / name
        write_toml(file, text, self._inputs, of=self.folder)
        self.written.add(file)
        return format_path(file)

    def stored(self) -> Evidence | None:
        """What the folder holds already, if that is to be kept."""
        return Evidence(self.folder) if holds_evidence(self.folder) and not self.options.overwrite else None

    def swept(self, path: str) -> list[Any]:
        return list(stored.study.sweep.get(path, [])) if (stored := self.stored()) else []

    def run(self, study: Declaration, *, closes: bool = True, quotas: Quotas | None = None) -> Evidence:
        self.writer = Writer(self.folder, study.privacy, kept_in=self._kept_in)
        self._inputs = study.provenance.inputs
        self._ran = run_held(
            study,
            self.writer,
            self.options,
            goes_on=self._has_run,
            closes=closes,
            question=self._question,
            quotas=quotas,
        )
        self.options, self._has_run = replace(self.options, overwrite=False), True
        self.written.add(self.folder)
        return self.evidence

    @property
    def evidence(self) -> Evidence:
        return self._ran.evidence

    @property
    def summary(self) -> Summary:
        return self._ran.summary

    def warnings(self, *, effects: bool = True) -> list[str]:
        """Some of an experiment's arms may well change nothing, so that is a warning only if all do."""
        idle = find_arms_without_effect(self.evidence, self.summary)
        differing = sum(not arm["repeats_reference"] for arm in self.evidence.manifest.arms)
        idle = idle if effects and idle.height >= differing else idle.clear()
        return collect_warnings(self.evidence, self.summary, idle)

    def keep(self, findings: Record | Mapping[str, Any], *others: "Rounds") -> Json:
        """Store the answer with the evidence that it came from."""
        undecided = sum(rounds.summary.undecided_episodes for rounds in (self, *others))
        keys = as_json(findings) | {"undecided_episodes": undecided}
        answer: Json = self.writer.privacy.hide_in_answer(keys)
        assert self._question
        inside = sorted(path for path in self.written if self.folder in path.parents)
        beside = {path.relative_to(self.folder).as_posix(): seal_of(path) for path in inside}
        self.writer.commit(ANSWER, command=self._question.command, answer=answer, beside=beside)
        return answer | {"folder": format_path(self.folder)}
