"""The results of the methods in `identification/`, as the records of the answer."""

from situated.commands.identify.cautions import explain_doubt
from situated.commands.identify.findings import (
    ChannelFigures,
    ChannelFindings,
    ChannelIntervals,
    FitQuality,
    FittedValue,
    HeldOutRows,
    JudgedValue,
    StateResidual,
    WorldFindings,
)
from situated.identification.against.margins import MarginStudy
from situated.identification.against.verdicts import MarginJudgement
from situated.identification.by_channel import MeasuredChannel, MeasuredChannels
from situated.identification.by_replay import FittedPaths
from situated.identification.uncertainty import Estimate, Interval, Quality
from situated.logs.segments import Signals


def _value_of(estimate: Estimate | None) -> float | None:
    if estimate is None:
        return None
    return estimate.value


def _as_floats(interval: Interval | None) -> Interval | None:
    """Give an interval's ends as plain floats, where they may be integers or NumPy's."""
    if interval is None:
        return None
    low, high = interval
    return float(low), float(high)


def _interval_of(estimate: Estimate | None) -> Interval | None:
    if estimate is None:
        return None
    return _as_floats(estimate.interval)


def _describe_quality(quality: Quality) -> FitQuality:
    return FitQuality(explained=quality.explained, held_out=HeldOutRows(**quality.held_out._asdict()))


def _in_state_units(size: float, gain: Estimate | None) -> float | None:
    """Convert a top speed or a backlash from the command's units to the state's.

    It gives None if the log shows no such effect, or does not identify the gain.
    """
    if not (size and gain and gain.value):
        return None
    return abs(gain.value) * size


def _describe_channel(channel: MeasuredChannel) -> ChannelFigures:
    measurement = channel.measurement
    parts = measurement.parts
    peak = parts.ringing.peak if measurement.lag_ms else None
    fit = _describe_quality(measurement.quality) if measurement.quality else None
    return ChannelFigures(
        state=channel.state,
        command=channel.command,
        delay_ms=_value_of(measurement.delay_ms),
        lag_ms=_value_of(measurement.lag_ms),
        total_ms=_value_of(measurement.total_ms),
        gain=_value_of(measurement.gain),
        noise_std=_value_of(measurement.noise_std),
        intervals=ChannelIntervals(
            delay_ms=_interval_of(measurement.delay_ms),
            lag_ms=_interval_of(measurement.lag_ms),
            total_ms=_interval_of(measurement.total_ms),
            gain=_interval_of(measurement.gain),
            noise_std=_interval_of(measurement.noise_std),
        ),
        top_speed=_in_state_units(parts.top_speed, measurement.gain),
        backlash=_in_state_units(parts.backlash, measurement.gain),
        peak=peak,
        cannot_tell=measurement.cannot_tell,
        fit=fit,
    )


def _describe_fit(fit: FittedPaths, signals: Signals) -> WorldFindings:
    fitted = {
        path: FittedValue(
            value=_value_of(finding.estimate),
            interval=_interval_of(finding.estimate),
            cannot_tell=finding.cannot_tell,
        )
        for path, finding in fit.findings.items()
    }
    residuals = [
        StateResidual(
            state=state,
            noise_std=_value_of(residual.noise_std),
            interval=_interval_of(residual.noise_std),
            fit=_describe_quality(residual.quality),
        )
        for state, residual in zip(signals.states, fit.residuals, strict=True)
    ]
    return WorldFindings(fitted=fitted, residuals=residuals)


def describe_measured(measured: MeasuredChannels | FittedPaths, signals: Signals) -> ChannelFindings | WorldFindings:
    """Describe what either method measured in a log's signals."""
    if isinstance(measured, FittedPaths):
        return _describe_fit(measured, signals)
    channels = [_describe_channel(channel) for channel in measured.channels]
    return ChannelFindings(channels=channels, paired_by=measured.pairing.basis)


def describe_judgement(path: str, judgement: MarginJudgement, study: MarginStudy) -> JudgedValue:
    """Describe the verdict against the margin that was found at a path of a study."""
    measured = judgement.measured
    doubt = None
    if judgement.doubt is not None:
        doubt = explain_doubt(judgement.doubt)
    return JudgedValue(
        verdict=judgement.verdict,
        value=_value_of(measured.estimate),
        interval=_interval_of(measured.estimate),
        judged=_as_floats(measured.judged_interval),
        of=measured.state,
        doubt=doubt,
        besides=[part for part in study.stack if not path.startswith(f"{part}.")],
        ways=list(judgement.ways),
    )
