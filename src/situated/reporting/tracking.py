"""Whether a robot follows its commands, in words. `check` and `scan` both say it."""

from collections.abc import Sequence

from situated.analysis.tracking import Tracking

_WORDS_OF_EARLY_END = {"terminated": "fell", "diverged": "blew up"}


def state_tracking(tracking: Tracking) -> str:
    """Give the verdict, as what follows "The robot"."""
    if tracking.tracks and tracking.lets_it_stand and tracking.metric:
        return "meets the study's rule for tracking, but so would standing still"
    if tracking.commands == 1:
        return "tracks its command" if tracking.tracks else "DOES NOT TRACK its command"
    if not tracking.tracks:
        return f"DOES NOT TRACK {tracking.missed} of its {tracking.commands} commands"
    if tracking.missed:
        return f"tracks {tracking.commands - tracking.missed} of its {tracking.commands} commands"
    return "tracks its commands"


def describe_worst_command(tracking: Tracking) -> str:
    """Say what the robot made of the command that it followed worst, and by which rule it was judged."""
    if tracking.target is None or tracking.output is None:
        ending = _WORDS_OF_EARLY_END.get(tracking.end, "ended in error")
        return f"With no disturbance, it {ending} after {tracking.seconds:.3g} s."
    asked = "Asked"
    if tracking.commands > 1:
        asked = f"In the worst of {tracking.commands}, asked"
    rule = "the default rule for tracking"
    if tracking.metric is not None:
        rule = f'the study\'s metric "{tracking.metric}"'
    return (
        f"{asked} for {_format_speeds(tracking.target)}, it made {_format_speeds(tracking.output)}, on average once it "
        f"had settled. It is judged by {rule}."
    )


def _format_speeds(speeds: Sequence[float]) -> str:
    forward, sideways, turn = speeds
    return f"{forward:z.2f} m/s forward, {sideways:z.2f} sideways and {turn:z.2f} rad/s of turn"
