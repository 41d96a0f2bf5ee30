"""A scan's second step: the controller in service, and the causes of its failures there."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import chain, count

from situated.analysis.scans.causes import measure_strength, name_arm_without
from situated.analysis.scans.edges import to_stretches
from situated.analysis.scans.outcomes import Outcomes
from situated.analysis.scans.service import Counts, find_drawn
from situated.analysis.stats.terms import Verdict
from situated.commands.scan.findings import Service, ServiceRange
from situated.commands.scan.progress import Progress
from situated.commands.scan.trainers import DrawnNumber, convert_for_training
from situated.commands.scan.training import TrainingRange
from situated.engine.plan.plan import Plan
from situated.engine.plan.values import explain_refusal
from situated.runs.growing import GrowingRun, Wanted
from situated.search.causes import find_causes
from situated.search.lines import FaultLine
from situated.search.ranges import MOST_MULTIPLE, DrawnRange, ServiceRanges, find_service_level, gather_ranges
from situated.search.service import Served, serve
from situated.search.standard import Standard

_SHORTER_MULTIPLES = (3, 2, 1.5)
"""Where the budget ends if the world refuses the widest ranges together, as it does two limits that have crossed."""


def choose_ranges(run: GrowingRun, lines: Mapping[str, FaultLine]) -> ServiceRanges:
    """Give what is drawn in service, under a name that no other service in the same folder has."""
    ranges = _gather_drawable(run.plan, lines)
    if ranges.ranges:
        ranges = ranges._replace(most_multiple=_find_most_multiple(run.plan, ranges))
    changes = run.plan.study.privacy.hide(ranges.changes())
    taken = {name for name, arm in run.evidence.declared_arms.items() if arm["changes"] != changes}
    names = (f"{ranges.arm}-{number}" for number in count(2))
    return ranges._replace(arm=next(name for name in chain([ranges.arm], names) if name not in taken))


def _gather_drawable(plan: Plan, lines: Mapping[str, FaultLine]) -> ServiceRanges:
    """Give the service range of each fault that has an expected level, and that the world lets be drawn."""
    ranges = gather_ranges(lines, refusals={})
    if not ranges.ranges or not explain_refusal(plan, ranges.changes()):
        return ranges
    refusals: dict[str, str] = {}
    accepted: list[DrawnRange] = []
    for drawn in ranges.ranges:
        if cause := explain_refusal(plan, ranges._replace(ranges=[*accepted, drawn]).changes()):
            refusals |= {side.name: f"it cannot be drawn: {cause}" for side in drawn.sides}
        else:
            accepted.append(drawn)
    return gather_ranges(lines, refusals)


def _find_most_multiple(plan: Plan, ranges: ServiceRanges) -> float:
    for multiple in (MOST_MULTIPLE, *_SHORTER_MULTIPLES):
        if not explain_refusal(plan, ranges.changes(multiple)):
            return multiple
    return 1


def describe_ranges(ranges: ServiceRanges) -> Service:
    """Describe a service that has not been run."""
    described = []
    for drawn in ranges.ranges:
        low, high = drawn.ends()
        names = [side.name for side in drawn.sides]
        described.append(
            ServiceRange(path=drawn.line.fault.path, faults=names, unit=drawn.line.unit, low=low, high=high)
        )
    return Service(
        counts=Counts(failed_by={}),
        causes=[],
        fall_causes=[],
        suspects=[],
        ranges=described,
        changes=ranges.changes(),
        without=[*ranges.without, *ranges.left_out],
        left_out=ranges.left_out,
        verdict=None,
        test=None,
        interval_level=None,
        arm=ranges.arm,
        on=[],
    )


def run_service(
    run: GrowingRun,
    ranges: ServiceRanges,
    first_seed: int,
    standard: Standard,
    progress: Progress,
    announce: Callable[[Verdict, Outcomes], None] = lambda verdict, outcomes: None,
) -> tuple[Service, Served | None]:
    """Run the service, if anything is drawn in it, and find the causes of its failures unless it passes.

    Args:
        run: The run that keeps the episodes.
        ranges: What is drawn.
        first_seed: The first of its seeds, which is the reference's too.
        standard: What it must achieve.
        progress: What is told how far this has come.
        announce: Is called once, as soon as the verdict is known.
    """
    if not ranges.ranges:
        return describe_ranges(ranges), None

    def run_seeds(seeds: int) -> Outcomes:
        (outcomes,) = run.run([Wanted(ranges.arm, ranges.changes(), range(first_seed, first_seed + seeds))])
        return outcomes

    progress.reach("service")
    served = serve(run_seeds, standard.criterion.at_least, standard.level, standard.effort, announce)
    service = replace(
        describe_ranges(ranges),
        counts=served.counts,
        verdict=served.verdict,
        test=served.test,
        interval_level=served.interval_level,
        on=to_stretches(served.outcomes.seeds),
    )
    if served.verdict != "pass":
        progress.reach("causes")
        service = _add_causes(service, run, ranges, served, standard)
    return service, served


def _add_causes(
    service: Service, run: GrowingRun, ranges: ServiceRanges, served: Served, standard: Standard
) -> Service:
    """Find the faults that cause a service's failures, by running its episodes again without them."""
    strengths = {}
    for drawn in ranges.ranges:
        values = find_drawn(served.outcomes, drawn.line.fault.path)
        for side in drawn.sides:
            strengths[side.name] = measure_strength(values, side.first, find_service_level(side))

    def run_without(seeds: Mapping[str, list[int]]) -> dict[str, Outcomes]:
        wanted = [
            Wanted(name_arm_without(ranges.arm, fault), ranges.changes_without(fault), seeds[fault]) for fault in seeds
        ]
        return dict(zip(seeds, run.run(wanted), strict=True))

    blamed = find_causes(served.outcomes, strengths, run_without, standard.level, standard.effort)
    service = replace(service, causes=blamed["failures"].causes, suspects=blamed["failures"].suspects)
    if "falls" in blamed:
        return replace(service, fall_causes=blamed["falls"].causes)
    return service


def convert_ranges(plan: Plan, ranges: ServiceRanges) -> list[TrainingRange] | None:
    """Give a robot's service ranges in the units of its trainer, or None for another world."""
    drawn_numbers = []
    for drawn in ranges.ranges:
        fault = drawn.line.fault
        names = [side.name for side in drawn.sides]
        drawn_numbers.append(DrawnNumber(fault.path, fault.others, names, *drawn.ends()))
    return convert_for_training(plan, drawn_numbers)
