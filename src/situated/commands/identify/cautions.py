"""The sentences that the findings of `identify` hold: its warnings, and its reasons for withholding a verdict."""

from collections.abc import Iterator

from situated.core.errors import format_list
from situated.identification.against.doubts import Doubt, Obstacle, UnsimulatedPart, UnsimulatedPaths, UntoldResponse
from situated.identification.by_channel import MeasuredChannels
from situated.identification.by_replay import FittedPaths
from situated.identification.pairing import Pairing
from situated.identification.slack import Slack
from situated.identification.stack import MeasuredStack
from situated.logs.segments import Signals

UNKNOWN = "unknown"
"""What the stack's file has in place of a parameter that the log does not identify. A study refuses it."""

_MOST_NAMES_LISTED = 4
_MOST_PAIRS_LISTED = 6

_RINGS = (
    "A response that rings or leads is no plain lag. To measure it, give the study a [world] that does, and fit that."
)
_RESTS_ON_THE_DELAY = (
    "The other fitted values hold only beside the true delay, so the measured stack has none of them. Declare the "
    "delay in the study's stack, and fit them again."
)
_OBSTACLES = {
    Obstacle.OTHER_WORLD: (
        "The margin was found in another [world] than the one that was fitted. Give both studies the same."
    ),
    Obstacle.OTHER_DELAYS: "The two studies declare different delays besides this one. Give both the same.",
    Obstacle.UNFOLLOWED_COMMAND: (
        "Some commands have no state in the log, so they were not measured. Log their states, or leave them out."
    ),
    Obstacle.INSIDE_ONLY_ALONE: (
        "The delay alone would be inside the margin, but not with the lag and the gain that the log shows and the "
        "simulation is not known to have. Put them in the study's stack and find the margin again, or give the log's "
        "study a [world] to fit."
    ),
    Obstacle.TOO_MUCH_TOGETHER: (
        "Each fitted value is inside its own margin, but together they use more than one margin's worth. Run the study "
        "with the measured stack."
    ),
}
_PART_PHRASES = {
    "gain": ("a gain of {:.3g}", "{:.3g}"),
    "peak": ("ringing that amplifies a motion {:.3g} times", "{:.3g}"),
    "top_speed": ("a top speed of {:.3g} a second", "no such limit"),
    "backlash": ("a backlash of {:.3g}", "{:.3g}"),
    "delay": ("a delay of {:.3g} ms", "{:.3g} ms"),
    "lag": ("a lag of {:.3g} ms", "{:.3g} ms"),
}
"""For each part of a response, the templates for what the log shows, and for what the simulation has in its place."""


def explain_doubt(doubt: Doubt) -> str:
    """Say why a measured value gets no verdict, and what to do about it."""
    match doubt:
        case Obstacle():
            return _OBSTACLES[doubt]
        case UntoldResponse():
            return f"The log does not tell the whole response: {doubt.reason}."
        case UnsimulatedPart():
            in_log, in_simulation = _PART_PHRASES[doubt.part]
            return (
                f"It also shows {in_log.format(doubt.measured)}, where the simulation is known to have "
                f"{in_simulation.format(doubt.simulated)}. Put the difference in the study's stack and find the "
                "margin again, or give the log's study a [world] to fit."
            )
        case UnsimulatedPaths():
            return (
                f"The margin was not found with this robot's {format_list(doubt.paths, _MOST_NAMES_LISTED)}. Use the "
                "measured stack in that study, and find the margin again."
            )


def _warn_of_pairing(pairing: Pairing, signals: Signals) -> Iterator[str]:
    if pairing.basis == "fit":
        pairs = [f"{signals.states[pair.state]} follows {signals.commands[pair.command]}" for pair in pairing.pairs]
        yield (
            "The commands are not in the states' order, so the motion paired them: "
            f"{format_list(pairs, _MOST_PAIRS_LISTED)}."
        )
    paired_indices = {pair.state for pair in pairing.pairs}
    if unpaired_states := [state for index, state in enumerate(signals.states) if index not in paired_indices]:
        yield f"No command belongs to {format_list(unpaired_states, _MOST_NAMES_LISTED)}, so nothing is measured there."


def _warn_of_replay(fit: FittedPaths, signals: Signals) -> Iterator[str]:
    if fit.row_limit is not None:
        yield f"Only the log's first {fit.row_limit:,} rows were replayed."
    offsets = [f"{state} by {offset:.3g}" for state, offset in zip(signals.states, fit.offsets, strict=True) if offset]
    if offsets:
        yield (
            f"The log is offset from the study's world throughout: {format_list(offsets, _MOST_NAMES_LISTED)}. The fit "
            "allows for that."
        )


def _warn_of_slack(slack: Slack) -> Iterator[str]:
    """Warn of the timing errors for which the intervals were widened: clock skew, and a coarse step of the world."""
    if slack.skew_ms:
        direction = "longer" if slack.skew_ms > 0 else "shorter"
        yield (
            "The state and the command may be timed by different clocks. By their times of receipt, the delay would "
            f"be {abs(slack.skew_ms):.3g} ms {direction}, and its interval allows for that. If the recorder ran beside "
            'the controller, set log.clock = "receipt".'
        )
    if slack.coarse_dt:
        yield (
            f"The command changes between the world's steps of {1000 * slack.coarse_dt:g} ms, and the intervals allow "
            "for that. A shorter world.dt narrows them."
        )


def _is_unknown(value: object) -> bool:
    """Whether a value of a measured stack is or holds a parameter that the log does not identify."""
    return value is None or (isinstance(value, list) and None in value)


def _explain_gaps(measured: MeasuredChannels | FittedPaths) -> Iterator[str]:
    """Say why the stack lacks a figure that the answer gives, if it does."""
    if isinstance(measured, FittedPaths):
        if 0 < len(measured.untold_delays) < len(measured.findings):
            yield _RESTS_ON_THE_DELAY
        return
    measurements = [channel.measurement for channel in measured.channels]
    if any(measurement.lag_ms and measurement.parts.lags_ms is None for measurement in measurements):
        yield _RINGS


def warn_of_unknowns(stack: MeasuredStack, measured: MeasuredChannels | FittedPaths) -> str | None:
    """Give a warning if the measured stack is still to be finished by hand."""
    paths = [path for path, value in stack.items() if _is_unknown(value)]
    if not paths:
        return None
    warning = (
        f'The measured stack has "{UNKNOWN}" in {format_list(paths, _MOST_NAMES_LISTED)}. No study can use it until '
        "you put in numbers of your own, or remove those lines."
    )
    return " ".join([warning, *_explain_gaps(measured)])


def list_warnings(signals: Signals, measured: MeasuredChannels | FittedPaths, stack: MeasuredStack) -> list[str]:
    """List the warnings about a log, about how it was measured, and about the stack that came of it."""
    warnings = list(signals.warnings)
    if isinstance(measured, FittedPaths):
        warnings += _warn_of_replay(measured, signals)
    else:
        warnings += _warn_of_pairing(measured.pairing, signals)
    warnings += _warn_of_slack(measured.slack)
    if warning := warn_of_unknowns(stack, measured):
        warnings.append(warning)
    return warnings
