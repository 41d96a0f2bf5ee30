"""The answer of `check`."""

from rich.filesize import decimal

from situated.commands.check.controller_report import WORDS_OF_REPEATABILITY, lay_out_controller
from situated.commands.check.findings import CheckFindings, ExpectedRun, SignalArray, WorldWiring
from situated.core.errors import FAILED, UNDECIDED_EPISODES, format_list
from situated.core.text import format_count
from situated.reporting.answer import Answer
from situated.reporting.elements import Element, Heading, Paragraph, tabulate_pairs
from situated.reporting.realised import realised_section

_MOST_ARRAYS_LISTED = 12
_MOST_CHANNELS_LISTED = 12
_CHANNELS_OF_A_WIDE_ARRAY = 4
"""How many channels are listed where there are too many to list all."""
_LEAST_BYTES_STATED = 10_000
_SECONDS_OF_UNIT = {"day": 86400, "hour": 3600, "minute": 60}


class Check(Answer[CheckFindings]):
    """How a study is wired, how a few of its episodes went, and what its run would cost.

    `check` returns it. It prints as `situated check` does, and is a dict with the keys of that command's JSON.

    `ok` is true if every episode could be scored, no simulation `blew_up`, and no robot fails to track its commands. An
    episode that merely fails does not make it false. `wiring` has the world's `horizon`, `dt`, `signals` and
    `parameters`, and the `stages`.

    Each of the `controllers` says whether it is `repeatable`. A controller with a wiring has the `terms` of its input,
    and a robot's controller has its `motors` and any `tracking`. `tried` has each arm's outcomes, and `without_effect`
    the arms that changed nothing. `expected` has the whole run's `arms`, `episodes`, `seconds` on one core, and `bytes`
    on disk.

    Example:
        >>> import situated
        >>> checked = situated.check("tracker")
        >>> checked["ok"], checked["controllers"][0]["repeatable"]
        (True, True)
        >>> list(checked["wiring"]["signals"])
        ['state', 'goal', 'reading', 'command']
    """

    findings_type = CheckFindings

    def exit_code(self) -> int:
        if self.findings.has_failed:
            return FAILED
        if not self.findings.ok:
            return UNDECIDED_EPISODES
        return 0

    def elements(self, everything: bool = False) -> list[Element]:
        findings = self.findings
        elements: list[Element] = [[Heading(f"{findings.name}: wiring"), _tabulate_wiring(findings.wiring)]]
        for controller in findings.controllers:
            elements += lay_out_controller(controller, is_one_of_several=len(findings.controllers) > 1)
        return [
            *elements,
            _describe_trial(findings),
            realised_section(findings.tried),
            _describe_cost(findings.expected),
        ]


def _tabulate_wiring(wiring: WorldWiring) -> Element:
    horizon = format_count(wiring.horizon, "step")
    if wiring.dt:
        horizon += f" of {1000 * wiring.dt:g} ms"
    rows = {"world": wiring.world, "horizon": horizon}
    for signal, arrays in wiring.signals.items():
        rows[signal] = format_list(map(_describe_array, arrays), _MOST_ARRAYS_LISTED, "; ")
    rows["stages"] = format_list(wiring.stages) if wiring.stages else "none"
    return tabulate_pairs(rows)


def _describe_array(array: SignalArray) -> str:
    """Give an array's key, shape and type, and its channels' names unless they all begin with that key."""
    shape = " x ".join(map(str, array.shape)) if array.shape else "1"
    words = f"{array.key} {shape} {array.dtype}".strip()
    if all(name.startswith(f"{array.key}.") for name in array.names):
        return words
    most = _MOST_CHANNELS_LISTED
    if len(array.names) > most:
        most = _CHANNELS_OF_A_WIDE_ARRAY
    return f"{words} ({format_list(array.names, most)})"


def _describe_trial(findings: CheckFindings) -> Element:
    """Say how much was tried, and what was amiss."""
    rows = {"errors": "none"}
    if undecided := sum(arm.open_episodes for arm in findings.tried):
        rows["errors"] = f"{format_count(undecided, 'episode')} ended in error or could not be scored"
    if findings.blew_up:
        rows["physics"] = f"WRONG in {format_count(findings.blew_up, 'episode')}, which blew up or ran out of memory"
    rows["no effect"] = _list_idle_arms(findings)
    for controller in findings.controllers:
        rows[controller.controller] = WORDS_OF_REPEATABILITY[controller.repeatability]

    episodes = format_count(sum(arm.episodes for arm in findings.tried), "episode")
    tried_arms = len(findings.tried) // len(findings.controllers)
    all_arms = format_count(findings.expected.arms, "arm")
    return [Heading(f"Tried {episodes} on {tried_arms:,} of {all_arms}"), tabulate_pairs(rows)]


def _list_idle_arms(findings: CheckFindings) -> str:
    if not findings.without_effect:
        return "none of the changes that were tried"
    if len(findings.controllers) > 1:
        return format_list(f"{idle.controller} on {idle.arm}" for idle in findings.without_effect)
    return format_list(idle.arm for idle in findings.without_effect)


def _describe_cost(expected: ExpectedRun) -> Element:
    space = decimal(max(expected.bytes, _LEAST_BYTES_STATED), precision=0)
    return Paragraph(
        f"The run has {format_count(expected.episodes, 'episode')}. Expect about "
        f"{_format_duration(expected.seconds)} on one core after start-up, and {space} on disk."
    )


def _format_duration(seconds: float) -> str:
    """Round a time to the largest unit of which it has at least two, and to no less than a second."""
    for unit, unit_seconds in _SECONDS_OF_UNIT.items():
        if seconds >= 2 * unit_seconds:
            return format_count(round(seconds / unit_seconds), unit)
    return format_count(max(1, round(seconds)), "second")
