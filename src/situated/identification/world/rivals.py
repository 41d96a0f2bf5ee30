"""Which reading of a log is fitted to a world: its angles, its offsets, its start, its noise, and which repeat."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from situated.core.arrays import Floats
from situated.core.errors import InputError, listing
from situated.core.text import counted
from situated.identification.angles import possible_turns, unwrapped
from situated.identification.channel.channel import Channel
from situated.identification.channel.repeats import ALIKE, PLAUSIBLE_SECONDS, repeat_shifts
from situated.identification.excitation import MANY_SINES, sines_in
from situated.identification.feedback import is_fed_back
from situated.identification.uncertainty import (
    CHANCE,
    CLEARLY_NEARER,
    EVIDENCE,
    Estimate,
    correlation_length,
    is_within_chance,
)
from situated.identification.world.estimates import LIKE_NOISE, Estimates, Finding, Residual
from situated.identification.world.fitting import Assumptions, Fit
from situated.identification.world.replay import Replay
from situated.identification.world.symptoms import offsets_of
from situated.identification.world.unknowns import Unknown
from situated.logs.segments import Signals

_LEAST_EXPLAINED = 0.995
"""Of a motion, unless what is left is plain noise."""
_ROWS_THAT_SHOW_A_START = 10
_FURTHER_LAG = "actuator.lag"
_MOSTLY = 4
"""A rival accounts for what a fit has missed if it misses so many times less."""
_SELDOM = 0.05
"""The share of rows at which a command of steps changes."""


class WorldFit(NamedTuple):
    findings: dict[str, Finding]
    """By path."""
    residuals: list[Residual]
    offsets: list[float]
    """By how much each channel of the log lies above the replay, if that is allowed for and beyond its noise."""


def _unwrappings(signals: Signals) -> Iterator[Signals]:
    """With each state that may be an angle unwrapped, and then with the commands too."""
    states = np.vstack([segment.states for segment in signals.segments])
    edges = np.cumsum([0, *(len(segment.states) for segment in signals.segments)])
    turns = [next(iter(possible_turns(values, edges)), None) for values in states.T]
    if not any(turns):
        return
    turn = max(filter(None, turns))
    segments = []
    for segment in signals.segments:
        whole = np.array([0, len(segment.states)])
        columns = [unwrapped(values, whole, size) for values, size in zip(segment.states.T, turns, strict=True)]
        segments.append(segment._replace(states=np.column_stack(columns)))
    yield signals._replace(segments=segments)
    both = []
    for segment in segments:
        commands = np.unwrap(segment.commands, period=turn, axis=0)
        if commands.shape[1] == len(turns):  # a state starts within half a turn of the command that it follows
            apart = np.round((segment.states[0] - commands[0]) / turn)
            commands = commands + turn * apart * np.array([size is not None for size in turns])
        both.append(segment._replace(commands=commands))
    yield signals._replace(segments=both)


def _relative_variance(fit: Fit, other: Fit) -> float:
    return float(np.exp(np.mean(np.log(fit.variances() / other.variances()))))


def _least_variances(fit: Fit) -> Floats:
    return np.minimum(fit.variances(), fit.plain_variances)


def _may_have_offsets(fit: Fit) -> bool:
    """Whether constants would clearly lessen the residuals themselves, in which a model of the noise hides nothing."""
    plain = fit.weighting.without_taps()
    columns = fit.without_starts([fit.residuals, *fit.by_value, *offsets_of(fit.residuals)], plain).errors
    errors, *causes = columns.reshape(len(columns), -1)
    helped = errors - np.transpose(causes) @ np.linalg.lstsq(np.transpose(causes), errors, rcond=1e-9)[0]
    rows = plain.count / correlation_length(helped.reshape(fit.residuals.shape).T.ravel())
    gained = rows * np.log((errors @ errors + 1e-300) / (helped @ helped + 1e-300))
    return bool(gained > EVIDENCE + 2 * fit.residuals.shape[1])


def _with_offsets_if_shown(replay: Replay, unknowns: Sequence[Unknown], assumptions: Assumptions) -> Fit:
    fit = Fit(replay, unknowns, assumptions)
    is_poor = (fit.variances() > 0.05**2 * replay.logged.var(axis=0).max()).any()
    if not (is_poor or _may_have_offsets(fit)):
        return fit
    centred = Fit(replay, unknowns, assumptions._replace(has_offsets=True))
    # An offset also takes up some of any slow error that the world has.
    is_noise = max(map(correlation_length, centred.residuals[centred.weighting.used].T)) < LIKE_NOISE
    factor = CLEARLY_NEARER if is_noise else _MOSTLY
    return centred if (factor * _least_variances(centred) < _least_variances(fit)).any() else fit


def _is_of_steps(signals: Signals) -> bool:
    changes = sum(len(segment.change_times()) for segment in signals.segments)
    return bool(changes <= _SELDOM * sum(len(segment.times) for segment in signals.segments))


def _plain_fit(fit: Fit) -> Fit | None:
    """A model of the noise can take a slow error for noise. Without feedback, the plain fit is then another reading."""
    used = fit.weighting.used
    errors = fit.weighting.whitened(fit.residuals)[used]
    commands = fit.replay.commands_at_rows()[used]
    if any(is_fed_back(command, error) for command in commands.T for error in errors.T):
        return None
    return Fit(fit.replay, fit.unknowns, fit.assumptions._replace(is_plain=True), fit.values.tolist())


def _holding(finding: Finding, others: Sequence[float]) -> Finding:
    """With an interval that also holds what another reading gives."""
    if finding.estimate is None:
        return finding
    ends = (*finding.estimate.interval, *others)
    return Finding(Estimate(finding.estimate.value, (min(ends), max(ends))))


def _shared_repeats(signals: Signals) -> list[float]:
    """In seconds, the first times after which every command that moves is itself again, or its opposite."""
    channels = (Channel.of(signals, 0, command) for command in range(len(signals.commands)))
    first, *others = [repeat_shifts(channel) for channel in channels if channel.command_range] or [[]]
    shared = [shift for shift in first if all(np.isclose(shift, other, atol=1.5).any() for other in others)]
    return [signals.period * shift for shift in shared]


def _too_few_sines(fit: Fit) -> str | None:
    """A sine settles two numbers. Unless one is left over, nothing checks that the world is right."""
    signals = fit.replay.signals
    counts = [sines_in(signals, command) for command in range(len(signals.commands))]
    if MANY_SINES in counts or not 0 < 2 * sum(counts) <= len(fit.unknowns):
        return None
    return (
        f"the command is only {counted(sum(counts), 'steady sine')}, under which the fitted values trade off against "
        "any fault in the world. Record steps or a sweep, or fit fewer paths"
    )


def _alias(fit: Fit) -> str | None:
    """Why nothing can be told, if a delay to another repeat of the command fits as well."""
    for place, unknown in enumerate(fit.unknowns):
        if not (unknown.is_delay and unknown.period):
            continue
        second = unknown.period / fit.replay.dt
        value = float(fit.values[place])
        for shift in _shared_repeats(fit.replay.signals):
            others = [value - shift * second, value + shift * second]
            for other in (delay for delay in others if 0 <= delay < max(value, PLAUSIBLE_SECONDS * second)):
                ours, *theirs = fit.compared(place, [value, other], refits=True, is_far=True)
                if theirs and theirs[0].misfit < (1 + ALIKE) * ours.misfit + CHANCE:
                    return (
                        f"{unknown.path} fits as well at {other:.3g} as at {value:.3g}, because the command repeats. "
                        "Record steps of uneven lengths, or begin the log with a rest"
                    )
    return None


def _with_a_further_lag(fit: Fit) -> Fit | None:
    """It starts with half of each delay given over to that lag."""
    replay = fit.replay
    is_taken = any(bound.site.path == _FURTHER_LAG for bound in replay.arm(fit.changes(fit.values)).stages)
    if not replay.is_linear or is_taken:
        return None
    step_ms = 1000 * replay.dt
    lag_ms = 0.0
    values = fit.values.tolist()
    for place, unknown in enumerate(fit.unknowns):
        if unknown.is_delay and unknown.period:
            values[place] = unknown.given(values[place] / 2)
            lag_ms += step_ms * values[place] / unknown.period
    lag = Unknown(f"{_FURTHER_LAG}.ms", max(lag_ms, step_ms), step=None, period=step_ms, is_delay=False)
    try:
        return Fit(replay, [*fit.unknowns, lag], fit.assumptions, [*values, lag.start])
    except InputError:  # as for a discrete command, which cannot lag
        return None


def _held_values(fit: Fit, estimates: Estimates) -> dict[str, list[float]]:
    """By path, what an interval must hold to allow for that fit."""
    values = {path: [value] for path, value in fit.changes(fit.values).items()}
    findings = estimates.findings()
    return values | {path: list(finding.estimate.interval) for path, finding in findings.items() if finding.estimate}


class _Reading(NamedTuple):
    fit: Fit
    estimates: Estimates
    others: dict[str, list[float]]
    """By path, what another reading gives."""


def _reading(fit: Fit) -> _Reading:
    """Where the study's world falls short for a known reason, its figures are those of plain least squares."""
    estimates = Estimates(fit)
    lagged = _with_a_further_lag(fit) if estimates.missed > CHANCE else None
    if lagged and (of_lagged := Estimates(lagged)).missed < estimates.missed / _MOSTLY:
        plain = _plain_fit(fit) or fit
        return _Reading(plain, Estimates(plain, of_lagged.missed), _held_values(lagged, of_lagged))
    nearer = _plain_fit(fit) if (CLEARLY_NEARER * fit.plain_variances < fit.variances()).any() else None
    if nearer and CLEARLY_NEARER * _relative_variance(nearer, fit) < 1:
        return _Reading(nearer, Estimates(nearer), _held_values(fit, estimates))
    return _Reading(fit, estimates, {})


def _described(fit: Fit) -> WorldFit:
    fit, estimates, others = _reading(fit)
    findings = {path: _holding(finding, others.get(path, ())) for path, finding in estimates.findings().items()}
    residuals = estimates.residuals()
    shares = []
    why = _too_few_sines(fit) or _alias(fit)
    for place, (state, residual) in enumerate(zip(fit.replay.signals.states, residuals, strict=True)):
        is_noise = not residual.is_systematic and estimates.missed < CHANCE
        if not is_noise and (residual.quality.explained or 0.0) < _LEAST_EXPLAINED:
            shares.append(f"{residual.quality.share} of {state}")
            residuals[place] = residual._replace(noise_std=None)
    if shares:
        why = (
            f"the study's world explains only {listing(shares, 4)}, and what is left is no plain noise. Check it, or "
            "fit its parameters too"
        )
    offsets = fit.offsets() * fit.assumptions.has_offsets
    offsets[np.abs(offsets) < np.sqrt(fit.variances())] = 0.0
    return WorldFit(dict.fromkeys(findings, Finding(None, why)) if why else findings, residuals, offsets.tolist())


def _moves_only_at_once(signals: Signals) -> bool:
    """Whether all that the commands do is over before the log shows where the state was going."""
    latest = max(segment.change_times().max(initial=0.0) for segment in signals.segments)
    return bool(latest <= _ROWS_THAT_SHOW_A_START * signals.period)


def _fits_as_well(resting: Fit, moving: Fit) -> bool:
    """Whether a start in motion gains no more than its freedom explains."""
    rows = moving.weighting.used
    freedom = moving.replay.begins_blind.sum() * moving.replay.order
    worth = rows.sum() / max(map(correlation_length, moving.residuals[rows].T))
    gained = worth * np.log(np.mean(resting.residuals[rows] ** 2, axis=0) / moving.variances() + 1e-300).clip(0).sum()
    return is_within_chance(gained, freedom)


def _resting(replay: Replay) -> Assumptions:
    return Assumptions(was_held=True, is_at_rest=replay.is_linear)


def _from_a_standstill(fit: Fit) -> WorldFit:
    """A start in motion can pass for an offset, and hides what a step at the very start would tell.

    The figures are those of a start at rest if the log allows one, and the intervals also hold those in motion.
    """
    replay = fit.replay
    moving = _described(fit)
    is_told = all(finding.estimate for finding in moving.findings.values())
    is_in_doubt = fit.assumptions.has_offsets or (_is_of_steps(replay.signals) and not is_told)
    if not is_in_doubt or _shared_repeats(replay.signals):
        return moving
    resting = _with_offsets_if_shown(replay, fit.unknowns, _resting(replay)._replace(is_slow=fit.assumptions.is_slow))
    if not _fits_as_well(resting, fit):
        return moving
    described = _described(resting)
    findings = {}
    for path, finding in described.findings.items():
        other = moving.findings[path]
        findings[path] = _holding(finding, other.estimate.interval) if other.estimate else finding
    return described._replace(findings=findings)


@np.errstate(all="ignore")  # a value that is tried may make the world unstable
def fit_world(replay: Replay, unknowns: Sequence[Unknown]) -> WorldFit:
    is_sudden = _moves_only_at_once(replay.signals)
    assumptions = _resting(replay) if is_sudden else Assumptions()
    fit = _with_offsets_if_shown(replay, unknowns, assumptions)
    if replay.is_linear and fit.settles_slowly and not replay.begins_blind.all():
        assumptions = assumptions._replace(is_slow=True)
        fit = _with_offsets_if_shown(replay, unknowns, assumptions)
    for signals in _unwrappings(replay.signals):
        rival = _with_offsets_if_shown(replay.of(signals), unknowns, assumptions)
        if CLEARLY_NEARER * _relative_variance(rival, fit) < 1:
            fit = rival
    return _described(fit) if is_sudden else _from_a_standstill(fit)
