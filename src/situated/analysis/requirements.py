"""`[[require]]`: what a study can ask of an arm."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import model_validator

from situated.analysis.stats.betting import fewest_to_pass
from situated.core.component import Component, FieldCheck, Number, numeric, parse
from situated.core.errors import InputError, located, unknown
from situated.core.text import counted
from situated.evidence.manifest import Manifest
from situated.scoring.limits import Bounds
from situated.scoring.rule import Rule

Share = Annotated[float, numeric(least=0, most=1)]

_MEASURES = {
    "success_at_least": "success",
    "return_at_least": "return",
    "alarms_at_most": "alarms",
    "nuisance_at_most": "nuisance",
    "metric": "metric",
}


def _task(value: Any) -> Any:
    if type(value) not in (int, str):
        raise ValueError("must be a task's name or number")
    return value


class Requirement(Component):
    arm: str
    controller: str | None = None
    """Default: each of them."""
    success_at_least: Share | None = None
    return_at_least: Number | None = None
    """On the mean return."""
    return_range: Annotated[tuple[float, ...], numeric(many=True, infinite=True)] | None = None
    """The lowest and the highest return that an episode could have."""
    alarms_at_most: Share | None = None
    """On the share of episodes with any alarm."""
    nuisance_at_most: Share | None = None
    """On the share of episodes with a nuisance alarm."""
    metric: str | None = None
    at_most: Number | None = None
    at_least: Number | None = None
    share: Share | None = None
    """Of the episodes in which the metric must keep those bounds. Default: 0.95."""
    task: Annotated[int | str, FieldCheck(_task, "a task's name or number", {"type": ["integer", "string"]})] | None = (
        None
    )
    """Default: all of them together."""
    assisted: bool = False
    confidence: Annotated[float, numeric(least=0.5, most=0.999999999)] = 0.95

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if sum(getattr(self, key) is not None for key in _MEASURES) != 1:
            raise ValueError(f"give exactly one of {', '.join(_MEASURES)}")
        if self.assisted and self.measure != "success":
            raise ValueError("assisted goes with success_at_least. Leave it out")
        if self.metric is None and (self.at_most, self.at_least, self.share) != (None, None, None):
            raise ValueError("at_most, at_least and share go with metric. Name one, or leave them out")
        if self.metric is not None and (self.at_most, self.at_least) == (None, None):
            raise ValueError("metric goes with at_most, at_least or both. Add one")
        if self.at_most is not None and self.at_least is not None and self.at_least > self.at_most:
            raise ValueError("no value lies between at_least and at_most. Swap them")
        ends = self.return_range
        is_range = isinstance(ends, tuple) and len(ends) == 2 and ends[0] < ends[1] and math.isfinite(ends[0])
        if not is_range if self.measure == "return" else ends is not None:
            raise ValueError(
                "return_at_least goes with return_range, the lowest and the highest return that an episode could "
                "have, such as [0, 500] or [0, inf]. No bound on a mean holds without a limit on the episodes not seen"
            )
        return self

    def check(self, controllers: Collection[str], is_watched: Mapping[str, bool], metrics: Collection[str]) -> None:
        """`is_watched` says for each arm whether it has a monitor."""
        with located("[[require]]"):
            if self.arm not in is_watched:
                raise unknown("arm", self.arm, is_watched)
            if self.controller not in (None, *controllers):
                raise unknown("controller", self.controller, controllers)
            if self.measure in ("alarms", "nuisance") and not is_watched[self.arm]:
                raise InputError(f'the arm "{self.arm}" has no monitor, so it could never alarm. Give it one.')
            if self.metric not in (None, *metrics):
                raise InputError(f"{unknown('metric', self.metric, metrics)} Declare it under [metrics].")

    def task_number(self, names: Sequence[str], count: int) -> int | None:
        """Among `count` tasks, which may have `names`."""
        if self.task is None or (isinstance(self.task, int) and self.task in range(count)):
            return self.task
        if self.task not in names:
            raise InputError(f"[[require]]: {unknown('task', self.task, names or map(str, range(min(count, 99))))}")
        return names.index(self.task)

    @property
    def bounds(self) -> Bounds:
        return Bounds(min=self.at_least, max=self.at_most)

    @property
    def measure(self) -> str:
        return next(measure for key, measure in _MEASURES.items() if getattr(self, key) is not None)

    @property
    def figure(self) -> float:
        if self.metric is not None:
            return 0.95 if self.share is None else self.share
        return next(float(getattr(self, key)) for key in _MEASURES if getattr(self, key) is not None)

    @property
    def good_share(self) -> float:
        """The share of episodes that must go well."""
        if self.return_range:
            least, most = self.return_range
            return min(1.0, max(0.0, (self.figure - least) / (most - least)))
        return self.figure if self.measure in ("success", "metric") else 1 - self.figure

    def at_level(self, level: float) -> Self:
        """The same, with that chance of a wrong verdict."""
        return self.model_copy(update={"confidence": 1 - level})

    def fewest_seeds(self, per_seed: int, *, stops_early: bool) -> float:
        """How many a new run takes to pass if nothing goes wrong. A seed's tasks give `per_seed` observations."""
        if stops_early:
            return fewest_to_pass([], self.good_share, 1 - self.confidence)
        fewest = self.fewest_episodes()
        if math.isinf(fewest) or self.task is not None:
            return fewest
        return math.ceil(fewest / per_seed)

    def fewest_episodes(self) -> float:
        """How many it takes to pass if none goes wrong."""
        if self.good_share == 0:
            return 1
        return (
            math.inf if self.good_share == 1 else math.ceil(math.log(1 - self.confidence) / math.log(self.good_share))
        )

    def sentence(self) -> str:
        return f"{self.demand()} on {self.arm}" + ("" if self.task is None else f", task {self.task}")

    def demand(self) -> str:
        share = f"{100 * self.figure:.10g}%"
        if self.metric is not None:
            return f"{self.metric} of {self.bounds.words()} in {share} of episodes"
        asked = {
            "success": f"{'success' if self.assisted else 'autonomous success'} of at least {share}",
            "return": f"a mean return of at least {self.figure:g}",
            "alarms": f"an alarm in at most {share} of episodes",
            "nuisance": f"a nuisance alarm in at most {share} of episodes",
        }
        return asked[self.measure]


def parse_requirements(given: Any) -> list[Requirement]:
    requirements = []
    for number, table in enumerate(given if isinstance(given, list) else [given], 1):
        with located(f"[[require]] number {number}"):
            requirements.append(parse(Requirement, table, "require"))
    return requirements


def too_few_seeds(requirement: Requirement, per_seed: int, seeds: int, *, stops_early: bool) -> Iterator[str]:
    if (fewest := requirement.fewest_seeds(per_seed, stops_early=stops_early)) > seeds:
        remedy = (
            "No sample shows that: ask for a little less"
            if math.isinf(fewest)
            else f"A new run needs at least {fewest:,}"
        )
        yield f"With {counted(seeds, 'seed')}, {requirement.sentence()} cannot pass, however well they go. {remedy}."


def check_requirements(requirements: Iterable[Requirement], manifest: Manifest, rule: Rule) -> None:
    is_watched = {arm["name"]: "monitor" in arm["stack"] for arm in manifest.arms}
    for requirement in requirements:
        requirement.check(manifest.controllers, is_watched, rule.named_metrics)
        requirement.task_number(list(manifest.study.tasks), manifest.world.tasks)
