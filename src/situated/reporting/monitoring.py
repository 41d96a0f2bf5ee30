"""A run's monitor in words: when it alarms, what happens then, and whether that helped."""

from collections.abc import Iterator, Sequence

from situated.analysis.alarms import TWINS
from situated.analysis.overview import ArmResult
from situated.analysis.stacks import StageTable, list_extreme_tables
from situated.core.text import format_count
from situated.evidence.reader import Evidence
from situated.reporting.distributions import is_drawn
from situated.reporting.numbers import format_number
from situated.reporting.phrases import format_briefly, format_duration

_MOST_RESPONSES = 3


def describe_monitor(evidence: Evidence, arms: Sequence[ArmResult]) -> Iterator[str]:
    """Give up to two paragraphs on the monitor, over all of one controller's arms. Without a monitor there are none."""
    monitored = [arm for arm in arms if arm.has_monitor]
    if not monitored:
        return
    sentences = [*_describe_setup(evidence, monitored), *_describe_alarms(monitored)]
    reference = arms[0]
    if reference.has_monitor and reference.nuisance_per_hour:
        rate = format_number(reference.nuisance_per_hour, 3)
        sentences.append(f"In the reference setup, such false alarms come {rate} times an hour.")
    yield " ".join(sentences)

    if any(arm.has_twins for arm in monitored):
        yield _describe_twins(monitored)
    elif any(arm.interventions for arm in monitored) and evidence.origin == "run":
        yield "Whether the interventions were needed is not known. To find out, add twins = true to the study."


def _describe_setup(evidence: Evidence, arms: Sequence[ArmResult]) -> Iterator[str]:
    """Say at what score the monitor alarms and what happens then, if any arm declares a threshold."""
    stacks = [evidence.declared_arms[arm.arm]["stack"] for arm in arms]
    monitors = [monitor for stack in stacks for monitor in list_extreme_tables(stack["monitor"])]
    thresholds = {monitor["threshold"] for monitor in monitors if monitor.get("threshold") is not None}
    if not thresholds:
        return
    threshold = format_number(min(thresholds))
    if len(thresholds) > 1:
        threshold = f"its threshold, which ranges from {threshold} to {format_number(max(thresholds))} here"
    yield f"The monitor raises an alarm when its score passes {threshold}."

    responses = [_describe_response(stack.get("operator", {}), evidence.world.dt) for stack in stacks]
    distinct_responses = list(dict.fromkeys(responses))
    yield f"On an alarm, {'; or, in other setups, '.join(distinct_responses[:_MOST_RESPONSES])}."


def _describe_response(operator: StageTable, dt: float | None) -> str:
    """Say what an operator does, in a clause that follows "On an alarm,"."""
    kind = operator.get("kind", "neutral")
    if kind == "none":
        return "nobody is there, so the episode is aborted"
    if kind == "watch":
        return "it is only recorded"
    if kind != "takeover":
        words = f"{_describe_neutral_command(operator)} is sent for one step, in place of the controller's command"
    elif operator.get("steps"):
        words = f"a fallback controller takes over for {format_duration(operator['steps'], dt)}"
    else:
        words = "a fallback controller takes over to the end of the episode"
    if operator.get("delay"):
        words += f", starting {format_duration(operator['delay'], dt)} later"
    if is_drawn(operator.get("budget")):
        words += f", at most {format_briefly(operator['budget'])} times an episode"
    elif "budget" in operator:
        words += f", at most {format_count(operator['budget'], 'time')} an episode"
    return words


def _describe_neutral_command(operator: StageTable) -> str:
    command = operator.get("command")
    if command is None:
        return "zero"
    if command == "last":
        return "the previous command"
    return "a fixed command"


def _describe_alarms(arms: Sequence[ArmResult]) -> Iterator[str]:
    """Say how many disturbances were caught, and how many alarms were false."""
    if disturbances := sum(arm.disturbances or 0 for arm in arms):
        caught = sum(arm.caught or 0 for arm in arms)
        yield f"The monitor caught {caught:,} of {format_count(disturbances, 'disturbance')}."

    count = sum(arm.alarms for arm in arms)
    alarms = format_count(count, "alarm")
    if any(arm.nuisance_alarms is None for arm in arms):
        yield f"The log has {alarms}, and does not say which were false."
    elif count:
        nuisances = sum(arm.nuisance_alarms or 0 for arm in arms)
        yield f"Counting every step that alarmed, {nuisances:,} of {alarms} came with no disturbance."
    else:
        yield "There was no alarm."


def _describe_twins(arms: Sequence[ArmResult]) -> str:
    """Say what the interventions achieved, going by each episode's twin, which ran with no monitor."""
    counts = {kind: sum(arm.count_twins(kind) for arm in arms) for kind in TWINS}
    episodes = format_count(sum(counts.values()), "episode")
    return (
        f"There was an intervention in {episodes}, and each was run again without the monitor. "
        f"The intervention rescued {counts['rescued']:,}, was not needed in {counts['needless']:,}, "
        f"made {counts['harmed']:,} fail, and did not save {counts['futile']:,}."
    )
