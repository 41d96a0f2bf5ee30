"""The account of alarms, for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from situated.analysis.alarms import TWINS
from situated.reporting.arms import beside_names
from situated.reporting.elements import Element, Note, Paragraph
from situated.reporting.numbers import number

TWINS_EXPLAINED = (
    "Each episode with an intervention was also run with no monitor. It was rescued if it succeeded only with the "
    "intervention, and harmed if only without. The intervention was needless if both succeeded, and futile if neither."
)


def duration(steps: float | None, dt: float | None) -> str:
    return "-" if steps is None else f"{number(1000 * dt * steps)} ms" if dt else f"{number(steps, 3)} steps"


def alarm_tables(arms: Sequence[Mapping[str, Any]], dt: float | None) -> Iterator[Element]:
    arms = [arm for arm in arms if arm["disturbances"] is not None]
    if not arms:
        return

    def counts(*keys: str, **renamed: str) -> dict[str, list[str]]:
        return {
            header.replace("_", " "): ["-" if arm[key] is None else f"{arm[key]:,}" for arm in arms]
            for header, key in (dict(zip(keys, keys, strict=True)) | renamed).items()
        }

    def any_of(*keys: str) -> bool:
        return any(arm.get(key) for arm in arms for key in keys)

    is_hourly = any(arm["nuisance_per_hour"] is not None for arm in arms)
    key = "nuisance_per_hour" if is_hourly else "nuisance_per_episode"
    rate = {"per hour" if is_hourly else "per episode": [number(arm[key], 3) for arm in arms]}
    help_given = counts(interventions="interventions") | (
        counts(steps_helped="helped_steps") if any(arm["helped_steps"] != arm["interventions"] for arm in arms) else {}
    )
    alarms = counts(explained="explained_alarms", nuisance="nuisance_alarms")
    note = (
        "An alarm is explained if it comes during a disturbance or just after. The rate is that of the others, which "
        "are nuisances."
    )
    yield [beside_names(arms, alarms | rate | help_given, "alarms"), Note(note)]
    detection = (
        counts(happened="disturbances", caught="caught", missed="missed")
        | {"mean delay": [duration(arm["mean_detection_steps"], dt) for arm in arms]}
        if any_of("disturbances")
        else {}
    )
    if any_of("failures_watched"):
        detection["warned"] = [f"{arm['failures_warned']:,} of {arm['failures_watched']:,}" for arm in arms]
        detection["mean notice"] = [duration(arm["mean_warning_steps"], dt) for arm in arms]
    if detection:
        note = "A failure was warned of if an alarm came first, and the notice is how much earlier." + (
            " Where there was an intervention, that is judged on the run without it." if any_of(*TWINS) else ""
        )
        yield [
            beside_names(arms, detection, "disturbances" if "caught" in detection else "failures"),
            *([Note(note)] if "warned" in detection else []),
        ]
    if any_of(*TWINS):
        yield [beside_names(arms, counts(*TWINS), "interventions"), Note(TWINS_EXPLAINED)]
    for arm in arms:
        if count := arm["nuisance_before_failure"]:
            yield Paragraph(
                f"In {count:,} of the episodes of {arm['arm']}, a nuisance alarm came before a real failure."
            )
