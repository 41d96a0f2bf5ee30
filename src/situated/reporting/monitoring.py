"""A run's monitor in words: when it alarms, what happens then, and whether that helped."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.analysis.alarms import TWINS
from situated.analysis.overview import ArmResult
from situated.core.text import format_count
from situated.evidence.reader import Evidence
from situated.reporting.numbers import number
from situated.reporting.phrases import format_duration


def response(operator: Mapping[str, Any], dt: float | None) -> str:
    kind, later = operator.get("kind", "neutral"), operator.get("delay")
    if kind in ("none", "watch"):
        return "nobody is there, so the episode is aborted" if kind == "none" else "it is only recorded"
    if kind == "takeover":
        lasting = (
            f"for {format_duration(operator['steps'], dt)}" if operator.get("steps") else "to the end of the episode"
        )
        words = f"a fallback controller takes over {lasting}"
    else:
        sent = {"None": "zero", "last": "the previous command"}.get(str(operator.get("command")), "a fixed command")
        words = f"{sent} is sent for one step, in place of the controller's command"
    words += f", starting {format_duration(later, dt)} later" if later else ""
    return words + (f", at most {format_count(operator['budget'], 'time')} an episode" if "budget" in operator else "")


def monitor_sentences(evidence: Evidence, arms: Sequence[ArmResult]) -> Iterator[str]:
    watched = [arm for arm in arms if arm.has_monitor]
    stacks = [evidence.declared_arms[arm.arm]["stack"] for arm in watched]
    if not watched:
        return
    disturbances = sum(arm.disturbances or 0 for arm in watched)
    caught = sum(arm.caught or 0 for arm in watched)
    alarms = sum(arm.alarms for arm in watched)
    nuisance_alarms = sum(arm.nuisance_alarms or 0 for arm in watched)
    interventions = sum(arm.interventions for arm in watched)
    twins = [sum(arm.count_twins(kind) for arm in watched) for kind in TWINS]
    words = []
    if levels := sorted({level for stack in stacks if (level := stack["monitor"].get("threshold")) is not None}):
        level = f"its threshold, which ranges from {number(levels[0])} to {number(levels[-1])} here"
        words.append(f"The monitor raises an alarm when its score passes {level if levels[1:] else number(levels[0])}.")
        responses = list(dict.fromkeys(response(stack.get("operator", {}), evidence.world.dt) for stack in stacks))
        words.append(f"On an alarm, {'; or, in other setups, '.join(responses[:3])}.")
    if disturbances:
        words.append(f"The monitor caught {caught:,} of {format_count(disturbances, 'disturbance')}.")
    nuisance = f"Counting every step that alarmed, {nuisance_alarms:,} of {format_count(alarms, 'alarm')}"
    if any(arm.nuisance_alarms is None for arm in watched):
        words.append(f"The log has {format_count(alarms, 'alarm')}, and does not say which were false.")
    else:
        words.append(f"{nuisance} came with no disturbance." if alarms else "There was no alarm.")
    if watched[0] is arms[0] and arms[0].nuisance_per_hour:
        words.append(
            f"In the reference setup, such false alarms come {number(arms[0].nuisance_per_hour, 3)} times an hour."
        )
    yield " ".join(words)
    if helped := sum(twins):
        rescued, needless, harmed, futile = (f"{count:,}" for count in twins)
        yield (
            f"There was an intervention in {format_count(helped, 'episode')}, and each was run again without the "
            f"monitor. The intervention rescued {rescued}, was not needed in {needless}, made {harmed} fail, and did "
            f"not save {futile}."
        )
    elif interventions and evidence.origin == "run":
        yield "Whether the interventions were needed is not known. To find out, add twins = true to the study."
