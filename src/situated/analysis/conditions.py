"""What a report's numbers are conditional on, and what they do not establish."""

from dataclasses import dataclass

from situated.core.errors import format_list
from situated.core.records import Record
from situated.core.text import format_count
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import read_rule

_MOST_LISTED = 6
_AGGREGATE_LENS = "aggregate: outcomes are counted, and traces are not compared"
_STOPPING = "an arm stops once it is decided. Its bounds are those of a betting test, which hold wherever it stops"
_STOPPING_OF_A_SEARCH = (
    "each level is run only until its test decides or gives up. The tests allow for that, and for the choice of levels"
)
_LIMITS_OF_A_LOG = (
    "These figures are only as true as the log. They do not show that it holds every trial that was run, that its "
    "states were measured rightly, or that its trials were independent, as the intervals assume."
)
_LIMITS_OF_A_SIMULATION = (
    "These figures belong to the whole simulated loop, not to the controller. They do not show how it would "
    "do on other tasks, under another success rule, in a setup that was not run, or on real hardware."
)


@dataclass(frozen=True, kw_only=True)
class StatedConditions(Record):
    """The two keys with which an answer closes. An answer's record holds them with `inline()`."""

    conditions: dict[str, str]
    """Each condition in words, by name. Stages add names of their own."""
    does_not_establish: str

    @property
    def task_family(self) -> str:
        return self.conditions["task_family"]

    @property
    def success_rule(self) -> str:
        return self.conditions["success_rule"]


def state_conditions(evidence: Evidence, lens: str = _AGGREGATE_LENS) -> StatedConditions:
    """State the conditions of an answer. `lens` says in words how the answer compares episodes."""
    world = evidence.world
    rule = read_rule(evidence)
    conditions = {
        "task_family": world.task_family,
        "world": world.implementation,
        "episodes": _describe_episodes(evidence),
        "success_rule": f"{rule.kind}: an episode succeeds if {rule.describe_in_full()}",
    }
    if rule.named_metrics:
        definitions = (f"{name}: {metric.sentence(world.dt)}" for name, metric in rule.named_metrics.items())
        conditions["metrics"] = "; ".join(definitions)
    if rescored := evidence.manifest.rescored:
        conditions["rescored"] = f"it was first scored by whether {rescored.success}"
    if evidence.is_grown:
        conditions["stopping"] = _STOPPING_OF_A_SEARCH
    elif evidence.stops_early:
        conditions["stopping"] = _STOPPING
    conditions["lens"] = lens

    of_stages = evidence.manifest.conditions
    conditions["delay_fill"] = format_list(of_stages.get("delay_fill", ["no delay"]), _MOST_LISTED)
    for name, texts in of_stages.items():
        if name != "delay_fill":
            conditions[name] = format_list(texts, _MOST_LISTED, "; ")
    if images := world.signals["reading"].left_out:
        conditions["not_stored"] = f"the reading's images ({format_list(images)}); images = true keeps them"

    limits = _LIMITS_OF_A_LOG if evidence.log else _LIMITS_OF_A_SIMULATION
    return StatedConditions(conditions=conditions, does_not_establish=limits)


def _describe_episodes(evidence: Evidence) -> str:
    """Say how many episodes there are and how long, as in "20 seeds (0 to 19), at most 50 steps of 10 ms"."""
    seeds = evidence.seeds
    if evidence.log:
        words = f"{evidence.planned_episodes:,}, of"
    elif isinstance(seeds, range) and len(seeds) > 1:
        words = f"{format_count(len(seeds), 'seed')} ({seeds[0]} to {seeds[-1]}),"
    else:
        words = f"{format_count(len(seeds), 'seed')} ({format_list(seeds, _MOST_LISTED)}),"
    if evidence.is_grown:
        words = f"as many at each level as the search needed, from {words} each of"
    elif evidence.stops_early:
        words = f"up to {words}"
    words += f" at most {format_count(evidence.world.horizon, 'step')}"
    if evidence.world.dt:
        words += f" of {1000 * evidence.world.dt:g} ms"
    return words
