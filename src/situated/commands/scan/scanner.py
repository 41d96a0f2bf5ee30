"""The running of a scan: each line is searched in the scan's own folder, and confirmed on fresh seeds beside it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from situated.analysis.requirements import Requirement
from situated.analysis.scans.looks import Look
from situated.commands.scan.budget import run_blame
from situated.commands.scan.edges import Searched, confirm, describe_edge, search
from situated.commands.scan.findings import Budget, Claim, Confirmation, FaultMargin, find_confirmed, measure_headroom
from situated.commands.scan.lines import FaultLine, JointLine, Span
from situated.commands.scan.looks import Standard
from situated.commands.scan.progress import Progress
from situated.commands.scan.seeds import ScanSeeds, choose_level
from situated.commands.scan.stored_tests import LineTests, ScanTests
from situated.commands.scan.trials import Trials
from situated.evidence.format import encode_seeds
from situated.evidence.layout import BUDGET_FOLDER, CONFIRMATION
from situated.runs.rounds import Rounds
from situated.runs.stopping import Quotas
from situated.study.declaration import Declaration


class _Confirmed(NamedTuple):
    """A line's attempts, and the test that judged each."""

    confirmation: Confirmation
    tests: LineTests


_NOT_ATTEMPTED = _Confirmed(Confirmation(passes=[], failures=[]), LineTests(passes=[], failures=[]))


class Scanner:
    """Finds the margins and the budget of one study, and keeps the test behind each claim.

    Attributes:
        standard: What a value must show, and how many seeds it may take.
        main: The trials of the scan's own folder, which has the baseline and the search.
    """

    def __init__(
        self, study: Declaration, requirement: Requirement, seeds: ScanSeeds, rounds: Rounds, progress: Progress
    ) -> None:
        assisted = requirement.assisted

        def open_side_folder(name: str, side_seeds: range) -> Trials:
            side = rounds.make_side(name, resumes=True)
            return Trials(study, side, assisted=assisted, seeds=encode_seeds(side_seeds), record="episodes")

        self.standard = Standard(
            requirement.figure, choose_level(requirement, rounds.open_stored(), seeds.cap), seeds.cap
        )
        self.main = Trials(study, rounds, assisted=assisted, seeds=encode_seeds(seeds.search))
        self._fresh = open_side_folder(CONFIRMATION, seeds.confirmation)
        self._joint = open_side_folder(BUDGET_FOLDER, seeds.budget)
        self._progress = progress
        self._fault_tests: dict[str, LineTests] = {}
        self._budget_tests: LineTests | None = None

    @property
    def tests(self) -> ScanTests:
        """The test behind each claim that it has made."""
        return ScanTests(faults=self._fault_tests, budget=self._budget_tests, blame_level=self.standard.level)

    def find_margins(self, lines: Mapping[str, FaultLine]) -> dict[str, FaultMargin]:
        """Search every fault's line, and confirm the ends of those that have an effect."""
        reference = self._look_at_reference()
        searches = {
            name: (line, search(line, reference, self.standard, line.fault.expected, from_start=not line.is_built_in))
            for name, line in lines.items()
        }
        searched = self.main.pursue(searches, lambda finished: self._progress.reach("searched", len(finished)))
        acting = {name: result for name, result in searched.items() if _has_effect(result, reference)}
        confirmed = self._confirm(
            lines, acting, self._fresh, lambda undecided: self._progress.reach("decided", len(lines) - undecided)
        )

        margins = {}
        for name, line in lines.items():
            confirmation, self._fault_tests[name] = confirmed.get(name, _NOT_ATTEMPTED)
            margins[name] = self._describe_margin(line, searched[name], confirmation, has_effect=name in acting)
        return margins

    def find_budget(self, line: JointLine) -> Budget:
        """Search and confirm the line of all faults together, and find which are to blame where it fails."""
        self._progress.reach("budget", 0)
        inquiry = search(line, self._look_at_reference(), self.standard, None, from_start=False)
        searched = self.main.pursue({line.name: (line, inquiry)})
        looks = searched[line.name].looks
        confirmation, self._budget_tests = self._confirm({line.name: line}, searched, self._joint)[line.name]

        share = find_confirmed("pass", confirmation.passes)
        if share is None:
            share = 0
        edge = describe_edge(line, looks, confirmation, share)
        blame = None
        if edge.first_fail is not None:
            is_exact = looks[edge.first_fail].is_exact
            blame = run_blame(edge.first_fail, line, self._fresh, self.standard, is_exact=is_exact)
        return Budget(share=share, values=line.values(share), changes=line.changes(share), blame=blame, edge=edge)

    def close(self, failing_arms: Sequence[str]) -> list[Rounds]:
        """Make each folder's last checks, and give the side folders that were used.

        Of the sampled episodes, only those of the reference and of the search's `failing_arms` are worth keeping.
        """
        sides = [trials for trials in (self._fresh, self._joint) if trials.has_run]
        self.main.run(Quotas({}, featured=[self.main.reference, *failing_arms]), closes=True)
        for trials in sides:
            trials.run(Quotas({}, featured=[trials.reference]), closes=True)
        return [trials.rounds for trials in sides]

    def _look_at_reference(self) -> Look:
        """Read all the seeds that the reference has run."""
        arm = self.main.reference
        seeds = self.main.rounds.evidence.count_seeds(arm)
        return self.main.look({}, {arm: seeds})[arm]

    def _confirm(
        self,
        lines: Mapping[str, Span],
        searched: Mapping[str, Searched],
        trials: Trials,
        report: Callable[[int], None] = lambda undecided: None,
    ) -> dict[str, _Confirmed]:
        """Confirm a pass and a failure on each line that is in `searched`.

        Args:
            lines: Those lines by name, and any others.
            searched: What the search of each proposes.
            trials: A folder of fresh seeds.
            report: Is told in each round how many of the lines are still undecided.
        """
        inquiries = {}
        for name, result in searched.items():
            proposals: dict[Claim, list[float]] = {"pass": result.passes, "fail": result.failures}
            for claim, values in proposals.items():
                inquiries[name, claim] = (lines[name], confirm(claim, values, result.looks, self.standard))

        def report_undecided(finished: Sequence[tuple[str, Claim]]) -> None:
            report(len({name for name, _ in inquiries.keys() - set(finished)}))

        attempted = trials.pursue(inquiries, report_undecided)
        confirmed = {}
        for name in searched:
            at_pass = attempted[name, "pass"]
            at_failure = attempted[name, "fail"]
            confirmed[name] = _Confirmed(
                Confirmation(passes=at_pass.attempts, failures=at_failure.attempts),
                LineTests(passes=at_pass.tests, failures=at_failure.tests),
            )
        return confirmed

    def _describe_margin(
        self, line: FaultLine, searched: Searched, confirmation: Confirmation, *, has_effect: bool
    ) -> FaultMargin:
        fault = line.fault
        last_pass = find_confirmed("pass", confirmation.passes)
        if last_pass is None and has_effect and self._starts_at_reference(line):
            last_pass = line.first  # The baseline has shown that it passes there.
        return FaultMargin(
            path=fault.path,
            others=fault.others,
            unit=line.unit,
            start=line.first,
            end=line.at(line.length),
            step=line.step,
            expected=fault.expected,
            expected_because=line.reason,
            has_effect=has_effect,
            last_pass=last_pass,
            edge=describe_edge(line, searched.looks, confirmation, last_pass),
            headroom=measure_headroom(line.first, fault.expected, last_pass),
        )

    def _starts_at_reference(self, line: FaultLine) -> bool:
        if line.is_built_in:
            return True
        return self.main.rounds.evidence.declared_arms[line.arm(line.first)]["repeats_reference"]


def _has_effect(searched: Searched, reference: Look) -> bool:
    """Say whether a fault seemed to fail anywhere, or any of its episodes differs from the reference's."""
    return bool(searched.failures) or not all(look.moves_as(reference) for look in searched.looks.values())
