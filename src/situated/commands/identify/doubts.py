"""Reasons to doubt a fit, beyond what its own intervals allow for, and the figures that are withheld for them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from situated.commands.identify.channels import QUANTITIES
from situated.commands.identify.fitting import Fit
from situated.commands.identify.grid import commands_fall_between_steps
from situated.commands.identify.replay import Replay
from situated.commands.identify.uncertainty import widened
from situated.core.errors import listing
from situated.logs.segments import Signals

_SOUND, _OF_A_CHANNEL, _OF_A_WORLD = 0.8, 0.95, 0.999
"""Shares of a motion that a fit must explain, unless what it leaves is plain noise."""


def _is_misfit(fit: Mapping[str, Any]) -> bool:
    """A channel is also tried as a spring and damper. A world has no such rival, so less is let pass."""
    explained = fit["explained"] or 0
    if fit.get("rival_delays_ms") and explained >= _SOUND:  # the rival accounts for it, and the interval for the rival
        return False
    enough = _OF_A_CHANNEL if "rival_delays_ms" in fit else _OF_A_WORLD
    return bool(
        (fit["is_systematic"] and explained < enough) or (fit["follows_the_motion"] and explained < _OF_A_WORLD)
    )


def _share(fit: Mapping[str, Any]) -> str:
    return f"{np.floor(1000 * (fit['explained'] or 0)) / 10:g}%"


def _withhold_channel(channel: dict[str, Any], why: str) -> None:
    channel.update(dict.fromkeys(QUANTITIES), intervals=dict.fromkeys(QUANTITIES), cannot_tell=why)


def withhold_misfits(found: Mapping[str, Any]) -> None:
    """The figures of a model that does not fit only mimic the motion, so none of them is given."""
    for channel in found.get("channels", ()):
        if not (fit := channel["fit"]):
            continue
        if (other := fit["rival_delays_ms"].get("in_one_stretch")) is not None:
            _withhold_channel(
                channel,
                f"the delay does not stay the same. It is {channel['delay_ms']:.3g} ms over most of the log, and "
                f"{other:.3g} ms in one part. Measure each part on its own",
            )
        elif _is_misfit(fit):
            _withhold_channel(
                channel,
                f"a delay and a lag explain only {_share(fit)} of the motion, and what is left is no plain noise. "
                "Record a motion within the robot's limits, or fit a model of your own",
            )
    poor = [residual for residual in found.get("residuals", ()) if _is_misfit(residual["fit"])]
    if not poor:
        return
    shares = listing((f"{_share(residual['fit'])} of {residual['state']}" for residual in poor), 4)
    why = (
        f"the study's world explains only {shares}, and what is left is no plain noise. Check it, or fit its "
        "parameters too"
    )
    for fitted in found["fitted"].values():
        fitted.update(value=None, interval=None, cannot_tell=why)
    for residual in poor:
        residual.update(noise_std=None, interval=None)


def rivals(found: Mapping[str, Any]) -> Iterator[str]:
    delays = {
        channel["state"]: f"{channel['fit']['rival_delays_ms']['second_order']:.3g}"
        for channel in found.get("channels", ())
        if channel["delay_ms"] is not None and "second_order" in channel["fit"]["rival_delays_ms"]
    }
    if delays:
        yield (
            f"A spring and damper fit {listing(delays, 4)} better than a lag does, with a delay of only "
            f"{listing(delays.values(), 4)} ms. The interval allows for that. To settle it, fit a model of your own "
            "that has them."
        )


def of_a_replay(replay: Replay, fit: Fit, signals: Signals) -> Iterator[str]:
    if replay.is_cut_short:
        yield f"Only the log's first {len(replay.logged):,} rows were replayed."
    if fit.centres:
        offsets = zip(signals.states, fit.offsets(), fit.sizes(), strict=True)
        if large := [f"{name} by {offset:.3g}" for name, offset, size in offsets if abs(offset) >= size]:
            yield f"The log is offset from the study's world throughout: {listing(large, 4)}. The fit allows for that."


def _widen(found: Mapping[str, Any], dt: float, *shifts_ms: float) -> None:
    for own in found.get("channels", ()):
        if own["delay_ms"] is not None:
            own["intervals"]["delay_ms"] = list(widened(own["intervals"]["delay_ms"], *shifts_ms))
    for path, own in found.get("fitted", {}).items():
        if own["interval"] and path.endswith(("delay.ms", "delay.steps")):
            unit = 1 if path.endswith("ms") else 1000 * dt
            own["interval"] = list(widened(own["interval"], *(shift / unit for shift in shifts_ms)))


def allow_for_timing(found: Mapping[str, Any], signals: Signals, dt: float) -> Iterator[str]:
    """Widen each delay's interval by what the log's times leave open, and say why. `dt` is the world's, if any."""
    if ms := 1000 * max((segment.skew for segment in signals.segments), key=abs):
        _widen(found, dt, ms)
        yield (
            "The state and the command may be timed by different clocks. By their times of receipt, the delay would "
            f"be {abs(ms):.3g} ms {'longer' if ms > 0 else 'shorter'}, and its interval allows for that. If the "
            'recorder ran beside the controller, set log.clock = "receipt".'
        )
    if dt and commands_fall_between_steps(signals, dt):
        _widen(found, dt, -125 * dt, 125 * dt)
        yield (
            f"The command changes between the world's steps of {1000 * dt:g} ms, and the intervals allow for that. A "
            "shorter world.dt narrows them."
        )
