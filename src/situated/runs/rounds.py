"""An experiment's evidence folder, into which it runs a study that may grow round by round.

A side folder is a subfolder in which a command keeps further evidence, such as a confirmation on fresh seeds. To seal a
folder or a file is to store its checksum with the answer.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from situated.analysis.effects import find_arms_without_effect
from situated.analysis.summary import Summary
from situated.analysis.warnings import collect_warnings
from situated.core.limits import LARGEST_SEED, MOST_EPISODES
from situated.core.paths import format_path
from situated.core.records import Json, Record
from situated.evidence.beside import Question, seal_of
from situated.evidence.format import ANSWER
from situated.evidence.outputs import write_toml
from situated.evidence.reader import Evidence
from situated.evidence.table_cache import TableCache
from situated.evidence.writer import Writer, move_evidence_into
from situated.runs.running import RunOptions, RunOutput, open_kept_evidence, run_in_held_folder
from situated.runs.stopping import Quotas
from situated.study.declaration import Declaration

_ROOMY_GAP = 4 * MOST_EPISODES
"""A gap between used seeds that is wider than this has room for the fresh seeds of any experiment."""


def choose_fresh_seeds(used: Sequence[int], count: int) -> range:
    """Give `count` seeds that follow the sorted `used` ones, or that lie in a gap if those leave no room above them."""
    first = used[-1] + 1
    if first > LARGEST_SEED // 2:
        first = next(low + 1 for low, high in pairwise([-1, *used]) if high - low > _ROOMY_GAP)
    return range(first, first + count)


class Rounds:
    """The folder of an experiment such as `margin`, or one of its side folders. The caller holds the folder's lock.

    Each call of `run` is a round, which adds arms or seeds. `run_growing` fills the folder in its own way.
    `keep` then stores the answer.

    Args:
        folder: The folder.
        options: How the rounds are run. Only the first may overwrite.
        question: What the folder is to hold the answer to. A side folder has none.
        kept_in: The folder to which the evidence will be moved, if it is only built here.

    Attributes:
        writer: The writer of the latest round.
    """

    def __init__(
        self, folder: Path, options: RunOptions, question: Question | None = None, *, kept_in: Path | None = None
    ) -> None:
        self.folder = folder
        self.options = options
        self.question = question
        self._kept_in = kept_in
        self._has_run = False
        self._sides: dict[str, Rounds] = {}
        self.written: set[Path] = set()
        """Each folder and file that the experiment has written. Its answer seals those inside its own folder."""

    # Running.

    def run(self, study: Declaration, *, closes: bool = True, quotas: Quotas | None = None) -> Evidence:
        """Run whatever the study adds to the folder.

        Args:
            study: The whole study so far.
            closes: Whether to make the run's last checks, which only the last round needs.
            quotas: How many seeds each arm is to have, if the study stops early.
        """
        writer = self.make_writer(study)
        output = run_in_held_folder(
            study,
            writer,
            self.options,
            is_later_round=self._has_run,
            closes=closes,
            question=self.question,
            quotas=quotas,
        )
        self.take_over(writer, study, lambda: output)
        return self.evidence

    def make_writer(self, study: Declaration, tables: TableCache | None = None) -> Writer:
        """Make a writer of the folder. It keeps the episodes that it writes in any `tables`."""
        return Writer(self.folder, study.privacy, kept_in=self._kept_in, tables=tables)

    def take_over(self, writer: Writer, study: Declaration, read_output: Callable[[], RunOutput]) -> None:
        """Go on from a run that has written the folder. `read_output` gives that run's evidence as it stands."""
        self.writer = writer
        self._inputs = study.provenance.inputs
        self._read_output = read_output
        self.options = replace(self.options, overwrite=False)
        self._has_run = True
        self.written.add(self.folder)

    @property
    def evidence(self) -> Evidence:
        """The evidence as the latest round left it."""
        return self._read_output().evidence

    @property
    def summary(self) -> Summary:
        """The summary of that evidence."""
        return self._read_output().summary

    def collect_warnings(self, *, effects: bool = True) -> list[str]:
        """Collect the run's warnings.

        Some of an experiment's arms may well change nothing, so that is a warning only if all do. Without `effects`
        it never is.
        """
        without_effect = find_arms_without_effect(self.evidence, self.summary)
        should_differ = sum(not arm["repeats_reference"] for arm in self.evidence.manifest.arms)
        if not effects or without_effect.height < should_differ:
            without_effect = without_effect.clear()
        return collect_warnings(self.evidence, self.summary, without_effect)

    # What the folder holds already.

    def open_stored(self) -> Evidence | None:
        """Open the evidence that the folder holds, if it has any that is to be kept."""
        return open_kept_evidence(self.folder, self.options)

    def list_swept_values(self, path: str) -> list[Any]:
        """List the values that the stored study sweeps at a dotted path."""
        stored = self.open_stored()
        if stored is None:
            return []
        return list(stored.study.sweep.get(path, []))

    # Side folders.

    def make_side(self, name: str, *, resumes: bool = False) -> "Rounds":
        """Make a side folder inside this one, for other seeds. Unless it `resumes` with this one, it is overwritten."""
        side = self._make_side(self.folder / name)
        self._sides[name] = side
        if resumes and self._holds_a_question():
            side.options = self.options
        return side

    def make_early_side(self, name: str, scratch: Path) -> "Rounds":
        """Make a side folder whose episodes come before this folder's own, and wait in `scratch` for `take_in`."""
        return self._make_side(scratch, kept_in=self.folder / name)

    def take_in(self, side: "Rounds") -> None:
        """Move the evidence of a side folder that `make_early_side` made to its place inside this one."""
        assert side._kept_in
        move_evidence_into(side._kept_in, side.folder)
        self.written.add(side._kept_in)

    def side_evidence(self) -> dict[str, Evidence]:
        """Give the evidence of each side folder that `make_side` made and that has been run, by name."""
        return {name: side.evidence for name, side in self._sides.items() if side._has_run}

    def _make_side(self, folder: Path, kept_in: Path | None = None) -> "Rounds":
        side = Rounds(folder, replace(self.options, overwrite=True), kept_in=kept_in)
        side.written = self.written
        return side

    def _holds_a_question(self) -> bool:
        """Say whether an experiment has begun on the evidence that is kept."""
        stored = self.open_stored()
        return stored is not None and any(line.get("command") for line in stored.history)

    # The answer.

    def write_file(self, name: str, text: str) -> str:
        """Keep a TOML file with the answer, and give its path as a message would spell it."""
        file = self.folder / name
        write_toml(file, text, self._inputs, of=self.folder)
        self.written.add(file)
        return format_path(file)

    def keep(self, findings: Record, *others: "Rounds", grounds: Mapping[str, Record] | None = None) -> Json:
        """Store the answer with the evidence that it came from, and seal the side folders and files that it rests on.

        Args:
            findings: The answer.
            others: The side folders whose undecided episodes count with this folder's.
            grounds: What only the checking of the answer needs, such as the test behind each claim, by its key.

        Returns:
            The JSON as it is stored, which has `undecided_episodes` and no private value, and then its `folder`.
        """
        assert self.question
        undecided = sum(rounds.summary.undecided_episodes for rounds in (self, *others))
        keys = findings.to_json()
        if grounds:
            keys |= {key: record.to_json() for key, record in grounds.items()}
        keys["undecided_episodes"] = undecided
        answer: Json = self.writer.privacy.hide_in_answer(keys)
        inside = sorted(path for path in self.written if self.folder in path.parents)
        seals = {path.relative_to(self.folder).as_posix(): seal_of(path) for path in inside}
        self.writer.commit(ANSWER, command=self.question.command, answer=answer, beside=seals)
        return answer | {"folder": format_path(self.folder)}
