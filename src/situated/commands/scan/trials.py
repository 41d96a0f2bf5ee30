"""Looks at stacks, each on as many seeds as it is worth, in one evidence folder."""

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, TypeVar

from situated.analysis.scans.looks import Look, read_looks
from situated.commands.scan.lines import Span
from situated.runs.rounds import Rounds
from situated.runs.stopping import Quotas
from situated.study.declaration import Declaration

K = TypeVar("K")
R = TypeVar("R")
FEWEST_SEEDS = 2


Inquiry = Generator[dict[float, int], dict[float, Look], R]
"""It asks for values, each on so many seeds, is sent what they showed, and returns its finding."""


class Trials:
    def __init__(self, study: Declaration, rounds: Rounds, *, assisted: bool, **keys: Any) -> None:
        """`keys` replace the study's."""
        self._study, self.rounds, self._assisted, self._keys = study, rounds, assisted, keys
        stored = rounds.open_stored()
        self._arms = {arm["name"]: arm["changes"] for arm in stored.manifest.arms[1:]} if stored else {}
        self._seeds = {arm: stored.count_seeds(arm) for arm in stored.arms} if stored else {}
        self.reference, self.has_run = study.arms[0].name, False

    def run(self, quotas: Quotas, *, closes: bool = False) -> None:
        study = self._study.variant(None, arms=self._arms, stop_early=True, separate_draws=False, **self._keys)
        first = dict.fromkeys([self.reference, *self._arms], FEWEST_SEEDS) | dict(quotas.first)
        evidence = self.rounds.run(study, closes=closes, quotas=Quotas(first, quotas.more, quotas.featured))
        self._seeds, self.has_run = {arm: evidence.count_seeds(arm) for arm in evidence.arms}, True

    def look(self, stacks: Mapping[str, dict[str, Any]], seeds: Mapping[str, int]) -> dict[str, Look]:
        self._arms |= stacks
        if not self.has_run or any(count > self._seeds.get(arm, 0) for arm, count in seeds.items()):
            self.run(Quotas(seeds))
        return read_looks(self.rounds.evidence, seeds, assisted=self._assisted)

    def pursue(
        self, inquiries: Mapping[K, tuple[Span, Inquiry[R]]], told: Callable[[Sequence[K]], None] = lambda _: None
    ) -> dict[K, R]:
        """All of them together, so that each round runs what every one asks for. `told` hears which are finished."""
        found: dict[K, R] = {}
        answers: dict[K, Any] = dict.fromkeys(inquiries)
        while answers:
            asked = {}
            for key, answer in answers.items():
                try:
                    asked[key] = inquiries[key][1].send(answer)
                except StopIteration as end:
                    found[key] = end.value
            told(list(found))
            wanted = [(inquiries[key][0], value, count) for key, own in asked.items() for value, count in own.items()]
            stacks = {line.arm(value): line.changes(value) for line, value, _ in wanted}
            looks = self.look(stacks, {line.arm(value): count for line, value, count in wanted}) if wanted else {}
            answers = {key: {value: looks[inquiries[key][0].arm(value)] for value in own} for key, own in asked.items()}
        return {key: found[key] for key in inquiries}
