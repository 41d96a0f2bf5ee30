"""Reasons to doubt a fit, beyond what its own intervals allow for."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from situated.commands.identify.fitting import Fit
from situated.commands.identify.replay import Replay
from situated.commands.identify.uncertainty import widened
from situated.core.errors import listing
from situated.logs.segments import Signals

_RIVALS = {
    "second_order": (
        "A spring and damper fit {names} better than a lag does, with a delay of only {delays} ms. The interval "
        "allows for that. To settle it, fit a model of your own that has them."
    ),
    "in_one_stretch": (
        "The delay of {names} does not stay the same. In one part of the log it is {delays} ms, and the interval "
        "allows for that."
    ),
}


def is_sound(fit: Mapping[str, Any] | None) -> bool:
    """Noise may hide much of a motion and leave its fit true, but only if it is not itself a part of that motion."""
    return not fit or (fit["explained"] or 0) >= 0.8 or not _is_misfit(fit)


def _is_misfit(fit: Mapping[str, Any]) -> bool:
    """A channel is also tried as a spring and damper. A world has no such rival, so less is let pass."""
    explained, enough = fit["explained"] or 0, 0.95 if "rival_delays_ms" in fit else 0.999
    return bool((fit["is_systematic"] and explained < enough) or (fit["follows_the_motion"] and explained < 0.999))


def misfits(found: Mapping[str, Any]) -> Iterator[str]:
    fits = {own["state"]: own["fit"] for own in found.get("channels") or found["residuals"] if own["fit"]}
    for kind, words in _RIVALS.items() if "channels" in found else ():
        if delays := {
            name: fit["rival_delays_ms"][kind] for name, fit in fits.items() if kind in fit["rival_delays_ms"]
        }:
            yield words.format(names=listing(delays, 4), delays=listing((f"{own:.3g}" for own in delays.values()), 4))
    shares = [
        f"{np.floor(1000 * (fit['explained'] or 0)) / 10:g}% of {name}"
        for name, fit in fits.items()
        if _is_misfit(fit) and not (fit.get("rival_delays_ms") and is_sound(fit))
    ]
    if shares:
        model, remedy = (
            ("The study's world", " Check it, or fit its parameters too.")
            if "fitted" in found
            else ("A delay and a lag", "")
        )
        yield (
            f"{model} can explain only {listing(shares, 4)} over the whole log, and what is left is no plain noise. "
            "The figures are then those that best mimic this motion, and the true ones may lie outside these "
            f"intervals.{remedy}"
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


def _is_off_the_grid(signals: Signals, dt: float) -> bool:
    changes = [own.command_times[1:][np.diff(own.commands, axis=0).any(axis=1)] / dt for own in signals.segments]
    steps = np.concatenate(changes)
    return bool(len(steps) and np.median(np.abs(steps - steps.round())) > 0.05)


def allow_for_timing(found: Mapping[str, Any], signals: Signals, dt: float) -> Iterator[str]:
    """Widen each delay's interval by what the log's times leave open, and say why. `dt` is the world's, if any."""
    if ms := 1000 * max((segment.skew for segment in signals.segments), key=abs):
        _widen(found, dt, ms)
        yield (
            "The state and the command may be timed by different clocks. By their times of receipt, the delay would "
            f"be {abs(ms):.3g} ms {'longer' if ms > 0 else 'shorter'}, and its interval allows for that. If the "
            'recorder ran beside the controller, set log.clock = "receipt".'
        )
    if dt and _is_off_the_grid(signals, dt):
        _widen(found, dt, -125 * dt, 125 * dt)
        yield (
            f"The command changes between the world's steps of {1000 * dt:g} ms, which biases the fit a little. A "
            "delay's interval allows an eighth of a step for that, and other intervals nothing. A shorter world.dt "
            "lessens it."
        )
