"""What a report's numbers are conditional on, and what they do not establish."""

from typing import TypedDict

from situated.core.errors import listing
from situated.core.text import counted
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import rule_of

_OF_A_LOG = (
    "These figures are only as true as the log. They do not show that it holds every trial that was run, that its "
    "states were measured rightly, or that its trials were independent, as the intervals assume."
)
_STOPPING = "an arm stops once it is decided. Its bounds are those of a betting test, which hold wherever it stops"


class Stated(TypedDict):
    conditions: dict[str, str]
    does_not_establish: str


def conditions(
    evidence: Evidence, lens: str = "aggregate: outcomes are counted, and traces are not compared"
) -> Stated:
    """The `conditions` and `does_not_establish` of an answer that looks through `lens`."""
    world, rule, seeds = evidence.world, rule_of(evidence), evidence.seeds
    is_run = isinstance(seeds, range) and len(seeds) > 1
    which = f"{seeds[0]} to {seeds[-1]}" if is_run else listing(seeds, 6)
    images = world.signals["reading"].left_out
    period = f" of {1000 * world.dt:g} ms" if world.dt else ""
    episodes = f"{evidence.planned:,}, of" if evidence.log else f"{counted(len(seeds), 'seed')} ({which}),"
    episodes = f"up to {episodes}" if evidence.stops_early else episodes
    metrics = "; ".join(f"{name}: {metric.sentence(world.dt)}" for name, metric in rule.named_metrics.items())
    rescored = evidence.manifest.rescored
    return {
        "conditions": {
            "task_family": world.task_family,
            "world": world.implementation,
            "episodes": f"{episodes} at most {counted(world.horizon, 'step')}{period}",
            "success_rule": f"{rule.kind}: an episode succeeds if {rule.whole_sentence()}",
            **({"metrics": metrics} if metrics else {}),
            **({"rescored": f"it was first scored by whether {rescored.success}"} if rescored else {}),
            **({"stopping": _STOPPING} if evidence.stops_early else {}),
            "lens": lens,
            "delay_fill": listing(evidence.manifest.conditions.get("delay_fill", ["no delay"]), 6),
            **{
                name: listing(texts, 6, "; ")
                for name, texts in evidence.manifest.conditions.items()
                if name != "delay_fill"
            },
            **({"not_stored": f"the reading's images ({listing(images)}); images = true keeps them"} if images else {}),
        },
        "does_not_establish": _OF_A_LOG
        if evidence.log
        else (
            "These figures belong to the whole simulated loop, not to the controller. They do not show how it would "
            "do on other tasks, under another success rule, in a setup that was not run, or on real hardware."
        ),
    }
