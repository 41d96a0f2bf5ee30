"""What the report of `check` says of one controller: its wiring, its repeatability, and whether its robot tracks."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from situated.commands.check.findings import ControllerCheck, RepeatabilityVerdict, WiredMotor
from situated.core.component import Table as TermTable
from situated.core.errors import format_list
from situated.reporting.elements import Element, Heading, Paragraph, Spans, Table, Verdict
from situated.reporting.numbers import format_vector
from situated.reporting.tracking import describe_worst_command, state_tracking

WORDS_OF_REPEATABILITY: dict[RepeatabilityVerdict, str] = {
    "unchecked": "a server, so it is not checked for repeatability",
    "unrepeatable": "NOT repeatable",
    "one at a time": "repeatable if episodes run one at a time, as they will",
    "batch dependent": "repeatable, but DEPENDS on its batch",
    "independent": "repeatable, and independent of its batch",
}
_MOST_IN_A_CELL = 3
"""The most numbers, or ranges of positions, that one cell of a table lists."""


def lay_out_controller(controller: ControllerCheck, *, is_one_of_several: bool) -> Iterator[Element]:
    """Yield a controller's table of inputs, its table of motors and its verdict on tracking, where it has each."""
    of_whom = ""
    under_whom = ""
    if is_one_of_several:
        of_whom = f" of {controller.controller}"
        under_whom = f" under {controller.controller}"
    wiring = controller.wiring
    if wiring.terms:
        yield [Heading(f"The input{of_whom}"), _tabulate_terms(wiring.terms)]
    if wiring.motors:
        yield [Heading(f"The command{of_whom}"), _tabulate_motors(wiring.motors)]
    if tracking := wiring.tracking:
        verdict = "pass" if tracking.tracks else "fail"
        sentence = f"The robot {state_tracking(tracking)}{under_whom}. "
        yield Spans([Verdict(sentence, verdict), Paragraph(describe_worst_command(tracking))])


def warn_of_missed_commands(controller: str) -> str:
    """Give the warning for a robot that does not track under the named controller."""
    under_whom = "" if controller == "controller" else f" under {controller}"
    return (
        f"The robot does not track its command{under_whom}, with nothing disturbing it. Suspect the wiring before the "
        "policy: the order and scale of its terms, its history, the joints' order, the pose and the gains. A "
        "command below the speeds of training can also leave it standing. No margin means anything until it tracks."
    )


def warn_of_slack_rule(metric: str) -> str:
    """Give the warning for a study whose metric a robot can meet by standing still."""
    return (
        f'Standing still would meet the metric "{metric}" under every command that was tried, so it cannot show that '
        "the robot tracks. Lower its floor, or ask for faster speeds."
    )


def _format_numbers(values: ArrayLike | None) -> str:
    if values is None:
        return "-"
    return format_vector(np.ravel(values).tolist(), {}, most=_MOST_IN_A_CELL)


def _tabulate_terms(terms: Sequence[TermTable]) -> Table:
    rows = []
    for term in terms:
        name = term["of"]
        if "input" in term:
            name = f"{term['input']}: {name}"
        positions = format_list((f"{first}-{last}" for first, last in term["positions"]), _MOST_IN_A_CELL)
        frames = max(1, term["history"])
        rows.append([name, positions, _format_numbers(term["scale"]), _format_numbers(term.get("clip")), str(frames)])
    return Table(["term", "positions", "scale", "clip", "frames"], rows, left=2)


def _tabulate_motors(motors: Sequence[WiredMotor]) -> Table:
    """Give a row for each motor, without the columns in which none has a value."""
    columns: dict[str, Sequence[float | None]] = {
        "output": [motor.output for motor in motors],
        "scale": [motor.action_scale for motor in motors],
        "pose": [motor.pose for motor in motors],
        "kp": [motor.kp for motor in motors],
        "kd": [motor.kd for motor in motors],
        "limit": [motor.limit for motor in motors],
    }
    headers = ["joint"]
    rows = [[motor.name] for motor in motors]
    for header, values in columns.items():
        if all(value is None for value in values):
            continue
        headers.append(header)
        for row, value in zip(rows, values, strict=True):
            row.append(_format_numbers(value).replace("inf", "none"))
    return Table(headers, rows)
