"""Checking a stored calibration against the episodes that it came from, and against its monitor.toml."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from situated.analysis.calibration import (
    NuisanceRate,
    choose_threshold,
    count_tasks_together,
    gather_peaks,
    measure_nuisance,
)
from situated.analysis.older.calibrations import matches_unsealed_monitor, took_episodes_for_independent
from situated.analysis.stats.intervals import clopper_pearson
from situated.analysis.summary import summarise
from situated.commands.calibrate.findings import WATCHED, CalibrationFindings, name_curve_arm
from situated.core.component import Table
from situated.evidence.beside import list_side_seals, seal_of
from situated.evidence.format import encode_seeds, holds_objects
from situated.evidence.layout import FITTING, HELD_OUT, MONITOR_FILE
from situated.evidence.reader import Evidence
from situated.reporting.answer import Claim, Claims


def list_claims(findings: CalibrationFindings, evidence: Evidence, sides: Mapping[str, Evidence]) -> Claims:
    """Set each claim of a stored calibration beside what its episodes say. `sides` has the side folders by name."""
    as_independent = took_episodes_for_independent(evidence)
    yield from _check_threshold(findings, evidence, as_independent=as_independent)

    held_out = sides[HELD_OUT]
    fitting_seeds = None
    if FITTING in sides:
        fitting_seeds = encode_seeds(sides[FITTING].seeds)
    yield Claim("seeds", findings.seeds.calibration, encode_seeds(evidence.seeds))
    yield Claim("seeds", findings.seeds.held_out, encode_seeds(held_out.seeds))
    yield Claim("seeds", findings.seeds.fitting, fitting_seeds)
    checked_monitor = held_out.reference["stack"]["monitor"]
    if not holds_objects(checked_monitor):
        yield Claim("monitor", findings.monitor, checked_monitor)
    yield from _check_held_out(findings, held_out, as_independent=as_independent)


def check_monitor_file(monitor: Table, evidence: Evidence) -> Iterator[str]:
    """Say what is amiss with the file that should hold a calibrated monitor's keys."""
    if holds_objects(monitor):
        return  # No file was written.
    file = evidence.folder / MONITOR_FILE
    seal = list_side_seals(evidence).get(MONITOR_FILE)
    try:
        is_same = _is_as_written(file, seal, monitor)
    except OSError:
        yield f"{MONITOR_FILE} is missing."
        return
    except ValueError:
        is_same = False
    if not is_same:
        yield f"{MONITOR_FILE} is not the monitor that was calibrated."


def _is_as_written(file: Path, seal: str | None, monitor: Table) -> bool:
    if seal:
        return seal_of(file) == seal
    return matches_unsealed_monitor(file, monitor)


def _check_threshold(findings: CalibrationFindings, evidence: Evidence, *, as_independent: bool) -> Claims:
    together = 1 if as_independent else count_tasks_together(evidence)
    expected = choose_threshold(gather_peaks(evidence, findings.controller), findings.false_alarms, together)
    stored = findings.chosen
    yield Claim("threshold", stored.threshold, expected.threshold)
    yield Claim("threshold", findings.monitor["threshold"], expected.threshold)
    yield Claim("rank", stored.episodes, expected.episodes)
    yield Claim("rank", stored.rank, expected.rank)
    yield Claim("expected_rate", stored.expected_rate, expected.expected_rate)


def _check_held_out(findings: CalibrationFindings, held_out: Evidence, *, as_independent: bool) -> Claims:
    """Check the figures of every arm that was run on the fresh seeds."""
    check = findings.check
    summary = summarise(held_out)
    nuisance = measure_nuisance(held_out, summary)

    def check_nuisance(key: str, stored: NuisanceRate, arm: str) -> Claims:
        expected = nuisance[arm]
        yield Claim(key, stored.episodes, expected.episodes)
        yield Claim(key, stored.alarmed, expected.alarmed)
        yield Claim(key, stored.rate, expected.rate)
        if stored.interval and as_independent:
            yield Claim(key, stored.interval, clopper_pearson(expected.alarmed, expected.episodes).tolist())
        elif stored.interval:
            yield Claim(key, stored.interval, expected.interval)

    # The 1 is the undisturbed reference.
    yield Claim("curve", 1 + len(check.other_arms) + len(check.curve), len(held_out.arms))
    yield from check_nuisance("held_out", check.held_out, held_out.arms[0])
    for other in check.other_arms:
        yield from check_nuisance("other_arms", other.nuisance, other.arm + WATCHED)
    for point in check.curve:
        row = summary.rows[findings.controller, name_curve_arm(point.arm, point.threshold)]
        yield from check_nuisance("curve", point.nuisance, row.arm)
        yield Claim("curve", point.disturbances, row.disturbances)
        yield Claim("curve", point.caught, row.caught)
        yield Claim("curve", point.autonomous_rate, row.autonomous_rate)
        yield Claim("curve", point.success_rate, row.success_rate)
