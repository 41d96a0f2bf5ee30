"""Running what the searches of many lines ask for, round by round, so that they share each batch of episodes."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from situated.analysis.scans.criterion import Trial
from situated.runs.growing import GrowingRun, Wanted
from situated.search.inquiry import Ask, Inquiry
from situated.search.lines import Span

K = TypeVar("K")
R = TypeVar("R")


class Trials:
    """Runs the levels that searches ask for. Those of a round share fresh seeds that no earlier round has used.

    Args:
        run: The run that keeps the episodes.
        first_unused: The first seed that nothing has been run on.
        is_paired: Whether the reference is run on the same seeds too.
    """

    def __init__(self, run: GrowingRun, first_unused: int, *, is_paired: bool) -> None:
        self._run = run
        self._first_unused = first_unused
        self._is_paired = is_paired

    def pursue(
        self, inquiries: Mapping[K, tuple[Span, Inquiry[R]]], report: Callable[[int], None] = lambda finished: None
    ) -> dict[K, R]:
        """Take some inquiries, each with its line, to their ends. `report` hears in each round how many are over."""
        spans = {key: span for key, (span, _) in inquiries.items()}
        findings: dict[K, R] = {}
        answers: dict[K, list[Trial] | None] = dict.fromkeys(inquiries)
        while answers:
            asked: dict[K, list[Ask]] = {}
            for key, answer in answers.items():
                _, inquiry = inquiries[key]
                try:
                    asked[key] = next(inquiry) if answer is None else inquiry.send(answer)
                except StopIteration as end:
                    findings[key] = end.value
            report(len(findings))
            all_asks = [(spans[key], ask) for key, asks in asked.items() for ask in asks]
            trials = iter(self.run_round(all_asks))
            answers = {key: [next(trials) for _ in asks] for key, asks in asked.items()}
        return {key: findings[key] for key in inquiries}

    def run_round(self, asks: Sequence[tuple[Span, Ask]]) -> list[Trial]:
        """Run some levels of some lines together."""
        if not asks:
            return []
        first = self._first_unused
        wanted = []
        for span, (value, seeds) in asks:
            if isinstance(seeds, int):
                self._first_unused = max(self._first_unused, first + seeds)
                seeds = range(first, first + seeds)
            wanted.append(Wanted(span.arm(value), span.changes(value), seeds))
        if not self._is_paired:
            return [Trial(outcomes) for outcomes in self._run.run(wanted)]
        references = [Wanted(self._run.reference, {}, arm.seeds) for arm in wanted]
        outcomes = self._run.run([*wanted, *references])
        return list(map(Trial, outcomes[: len(wanted)], outcomes[len(wanted) :]))
