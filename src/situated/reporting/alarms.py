"""The account of alarms, for the terminal."""

from collections.abc import Callable, Iterator, Sequence

from situated.analysis.alarms import TWINS
from situated.analysis.overview import ArmResult
from situated.reporting.arms import beside_names
from situated.reporting.elements import Element, Note, Paragraph
from situated.reporting.numbers import number

TWINS_EXPLAINED = (
    "Each episode with an intervention was also run with no monitor. It was rescued if it succeeded only with the "
    "intervention, and harmed if only without. The intervention was needless if both succeeded, and futile if neither."
)


def duration(steps: float | None, dt: float | None) -> str:
    return "-" if steps is None else f"{number(1000 * dt * steps)} ms" if dt else f"{number(steps, 3)} steps"


def alarm_tables(arms: Sequence[ArmResult], dt: float | None) -> Iterator[Element]:
    arms = [arm for arm in arms if arm.has_monitor]
    if not arms:
        return

    def counts(count: Callable[[ArmResult], int | None]) -> list[str]:
        return ["-" if value is None else f"{value:,}" for value in map(count, arms)]

    if any(arm.nuisance_per_hour is not None for arm in arms):
        rate = {"per hour": [number(arm.nuisance_per_hour, 3) for arm in arms]}
    else:
        rate = {"per episode": [number(arm.nuisance_per_episode, 3) for arm in arms]}
    help_given = {"interventions": counts(lambda arm: arm.interventions)}
    if any(arm.helped_steps != arm.interventions for arm in arms):
        help_given["steps helped"] = counts(lambda arm: arm.helped_steps)
    alarms = {
        "explained": counts(lambda arm: arm.explained_alarms),
        "nuisance": counts(lambda arm: arm.nuisance_alarms),
    }
    note = (
        "An alarm is explained if it comes during a disturbance or just after. The rate is that of the others, which "
        "are nuisances."
    )
    yield [beside_names(arms, alarms | rate | help_given, "alarms"), Note(note)]
    detection = {}
    if any(arm.disturbances for arm in arms):
        detection["happened"] = counts(lambda arm: arm.disturbances)
        detection["caught"] = counts(lambda arm: arm.caught)
        detection["missed"] = counts(lambda arm: arm.missed)
        detection["mean delay"] = [duration(arm.mean_detection_steps, dt) for arm in arms]
    has_twins = any(arm.has_twins for arm in arms)
    if any(arm.failures_watched for arm in arms):
        detection["warned"] = [f"{arm.failures_warned:,} of {arm.failures_watched:,}" for arm in arms]
        detection["mean notice"] = [duration(arm.mean_warning_steps, dt) for arm in arms]
    if detection:
        note = "A failure was warned of if an alarm came first, and the notice is how much earlier." + (
            " Where there was an intervention, that is judged on the run without it." if has_twins else ""
        )
        yield [
            beside_names(arms, detection, "disturbances" if "caught" in detection else "failures"),
            *([Note(note)] if "warned" in detection else []),
        ]
    if has_twins:
        twins = {kind: [f"{arm.count_twins(kind):,}" for arm in arms] for kind in TWINS}
        yield [beside_names(arms, twins, "interventions"), Note(TWINS_EXPLAINED)]
    for arm in arms:
        if count := arm.nuisance_before_failure:
            yield Paragraph(f"In {count:,} of the episodes of {arm.arm}, a nuisance alarm came before a real failure.")
