"""`[[require]]`: what a study can ask of an arm."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from situated.analysis.stats.goals import Goal
from situated.analysis.stats.mean_tests import MeanTest, choose_test
from situated.core.component import Component, parse
from situated.core.errors import InputError, prefix_errors, unknown_name_error
from situated.core.fields import FieldCheck, Number, numeric
from situated.core.text import format_count
from situated.evidence.manifest import Manifest
from situated.scoring.limits import Bounds
from situated.scoring.rule import Rule

Share = Annotated[float, numeric(least=0, most=1)]

Measure = Literal["success", "return", "alarms", "nuisance", "metric"]
"""What a requirement is about."""

_MEASURES: dict[str, Measure] = {
    "success_at_least": "success",
    "return_at_least": "return",
    "alarms_at_most": "alarms",
    "nuisance_at_most": "nuisance",
    "metric": "metric",
}
"""Each measure, by the key that asks for it."""
_DEFAULT_SHARE = 0.95
_MOST_TASKS_SUGGESTED = 99


def _check_task(value: Any) -> Any:
    if type(value) not in (int, str):
        raise ValueError("must be a task's name or number")
    return value


_Task = Annotated[int | str, FieldCheck(_check_task, "a task's name or number", {"type": ["integer", "string"]})]


class Requirement(Component):
    """One thing that an arm must be shown to do, with a stated confidence."""

    arm: str
    controller: str | None = None
    """The controller that it is about. Default: each of them."""
    success_at_least: Share | None = None
    """The least share of episodes that must succeed."""
    return_at_least: Number | None = None
    """The least mean return."""
    return_range: Annotated[tuple[float, ...], numeric(many=True, infinite=True)] | None = None
    """The lowest and the highest return that an episode could have."""
    alarms_at_most: Share | None = None
    """The largest share of episodes that may have any alarm."""
    nuisance_at_most: Share | None = None
    """The largest share of episodes that may have a nuisance alarm."""
    metric: str | None = None
    """The metric that must keep `at_most` and `at_least`."""
    at_most: Number | None = None
    at_least: Number | None = None
    share: Share | None = None
    """The least share of episodes in which the metric must keep those bounds. Default: 0.95."""
    task: _Task | None = None
    """The task that it is about. Default: all of them together."""
    assisted: bool = False
    """Whether a success after an intervention counts."""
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
        if not self._has_fitting_range():
            raise ValueError(
                "return_at_least goes with return_range, the lowest and the highest return that an episode could "
                "have, such as [0, 500] or [0, inf]. No bound on a mean holds without a limit on the episodes not seen"
            )
        return self

    def _has_fitting_range(self) -> bool:
        """Say whether `return_range` is a range with a finite low end if the measure needs one, and absent if not."""
        ends = self.return_range
        if self.measure != "return":
            return ends is None
        return isinstance(ends, tuple) and len(ends) == 2 and ends[0] < ends[1] and math.isfinite(ends[0])

    def check(self, controllers: Collection[str], is_watched: Mapping[str, bool], metrics: Collection[str]) -> None:
        """Refuse a requirement that names what the study lacks. `is_watched` says whether each arm has a monitor."""
        with prefix_errors("[[require]]"):
            if self.arm not in is_watched:
                raise unknown_name_error("arm", self.arm, is_watched)
            if self.controller not in (None, *controllers):
                raise unknown_name_error("controller", self.controller, controllers)
            if self.measure in ("alarms", "nuisance") and not is_watched[self.arm]:
                raise InputError(f'the arm "{self.arm}" has no monitor, so it could never alarm. Give it one.')
            if self.metric not in (None, *metrics):
                raise InputError(f"{unknown_name_error('metric', self.metric, metrics)} Declare it under [metrics].")

    def task_number(self, names: Sequence[str], count: int) -> int | None:
        """Give the number of its task among `count` tasks, which may have `names`. None if it is about them all.

        Raises:
            InputError: If there is no such task.
        """
        if self.task is None:
            return None
        if isinstance(self.task, int) and self.task in range(count):
            return self.task
        if self.task in names:
            return names.index(self.task)
        if not names:
            names = [str(number) for number in range(min(count, _MOST_TASKS_SUGGESTED))]
        raise InputError(f"[[require]]: {unknown_name_error('task', self.task, names)}")

    @property
    def bounds(self) -> Bounds:
        """What the metric must keep."""
        return Bounds(min=self.at_least, max=self.at_most)

    @property
    def measure(self) -> Measure:
        return _MEASURES[self._asking_key]

    @property
    def _asking_key(self) -> str:
        return next(key for key in _MEASURES if getattr(self, key) is not None)

    @property
    def figure(self) -> float:
        """The mean return, or the share of episodes, that is asked for."""
        if self.metric is None:
            return float(getattr(self, self._asking_key))
        if self.share is None:
            return _DEFAULT_SHARE
        return self.share

    @property
    def goal(self) -> Goal:
        """The figure, with the scale on which episodes are scored for it."""
        if self.measure in ("alarms", "nuisance"):
            return Goal(self.figure, worst=1.0, best=0.0)
        if self.return_range is None:
            return Goal(self.figure)
        least, most = self.return_range
        if math.isfinite(most):
            return Goal(self.figure, worst=least, best=most)
        # With no highest return, a bet earns nothing past twice what is asked.
        width = 1 if self.figure == least else 2 * abs(self.figure - least)
        return Goal(self.figure, worst=least, best=least + width, is_unbounded=True)

    def at_level(self, level: float) -> Self:
        """Give the same requirement with that chance of a wrong verdict."""
        return self.model_copy(update={"confidence": 1 - level})

    def choose_test(self, *, stops_early: bool) -> MeanTest:
        """Pick the test by which it is judged in a run whose arms do, or do not, stop once they are decided."""
        return choose_test(1 - self.confidence, stops_early=stops_early)

    def fewest_seeds(self, per_seed: int, *, stops_early: bool) -> float:
        """Count the seeds that a new run takes to pass if nothing goes wrong. It is infinite if no run can.

        All the tasks of one seed give `per_seed` independent observations.
        """
        if self.task is not None:
            per_seed = 1
        goal = self.goal
        share = goal.score
        if goal.is_unbounded:  # However high the figure is, one episode could earn enough to show it.
            share = 0.0
        return self.choose_test(stops_early=stops_early).fewest_to_pass(share, per_seed)

    def sentence(self) -> str:
        """Say what is asked and of which arm, as in "success of at least 95% on late"."""
        words = f"{self.demand()} on {self.arm}"
        if self.task is not None:
            words += f", task {self.task}"
        return words

    def demand(self) -> str:
        """Say what is asked, as in "success of at least 95%"."""
        share = f"{100 * self.figure:.10g}%"
        match self.measure:
            case "metric":
                return f"{self.metric} of {self.bounds.describe()} in {share} of episodes"
            case "return":
                return f"a mean return of at least {self.figure:g}"
            case "alarms":
                return f"an alarm in at most {share} of episodes"
            case "nuisance":
                return f"a nuisance alarm in at most {share} of episodes"
            case "success":
                kind = "success" if self.assisted else "autonomous success"
                return f"{kind} of at least {share}"


def parse_requirements(declared: Any) -> list[Requirement]:
    """Validate a study's `require`, which is one table or a list of them."""
    tables = declared if isinstance(declared, list) else [declared]
    requirements = []
    for number, table in enumerate(tables, 1):
        with prefix_errors(f"[[require]] number {number}"):
            requirements.append(parse(Requirement, table, "require"))
    return requirements


def warn_of_too_few_seeds(requirement: Requirement, per_seed: int, seeds: int, *, stops_early: bool) -> Iterator[str]:
    """Warn if `seeds` are too few to pass a requirement. `per_seed` is as for `Requirement.fewest_seeds`."""
    fewest = requirement.fewest_seeds(per_seed, stops_early=stops_early)
    if fewest <= seeds:
        return
    remedy = f"A new run needs at least {fewest:,}"
    if math.isinf(fewest):
        remedy = "No sample shows that: ask for a little less"
    yield f"With {format_count(seeds, 'seed')}, {requirement.sentence()} cannot pass, however well they go. {remedy}."


def why_tasks_are_pooled(manifest: Manifest) -> str | None:
    """Say why no task can be judged alone, if a log's episodes were all numbered anew as those of task 0."""
    trials = manifest.imported.trials if manifest.imported else None
    if trials is None or not any(trials.tasks):
        return None
    return (
        "a log's task can be judged alone only if the tasks count from 0, and every side has each task and seed once. "
        "Leave task out, or score a log of that task's trials"
    )


def check_requirements(requirements: Iterable[Requirement], manifest: Manifest, rule: Rule) -> None:
    """Refuse any requirement that names an arm, controller, metric or task which some evidence lacks."""
    is_watched = {arm["name"]: "monitor" in arm["stack"] for arm in manifest.arms}
    for requirement in requirements:
        requirement.check(manifest.controllers, is_watched, rule.named_metrics)
        if requirement.task is not None and (reason := why_tasks_are_pooled(manifest)):
            raise InputError(f"[[require]]: {reason}.")
        requirement.task_number(list(manifest.study.tasks), manifest.world.tasks)
