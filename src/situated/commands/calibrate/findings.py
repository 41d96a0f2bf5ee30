"""What `calibrate` finds, as typed records, and the names of the arms that they come from."""

from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from situated.analysis.calibration import NuisanceRate, Threshold
from situated.analysis.conditions import StatedConditions
from situated.core.component import Table
from situated.core.records import Record, inline, optional

UNDISTURBED = "undisturbed"
"""The name of the reference on the fresh seeds."""
WATCHED = ", watched"
"""Ends the name of an arm that was run only to count its alarms."""

EncodedSeeds = dict[str, int] | list[int]
"""Seeds as a study gives them: a `start` and a `count`, or a list."""

CalibrationVerdict = Literal["fail", "none"]
"""Whether the fresh seeds show clearly more false alarms than were allowed. They cannot show that the promise holds."""


def name_curve_arm(arm: str, threshold: float) -> str:
    """Name the arm on which one point of the operating curve is run."""
    return f"{arm} at {threshold!r}"


@dataclass(frozen=True, kw_only=True)
class SeedSets(Record):
    """The seeds of each phase of a calibration. No two phases share a seed."""

    fitting: EncodedSeeds | None
    """None if the monitor needed no fit."""
    calibration: EncodedSeeds
    held_out: EncodedSeeds


@dataclass(frozen=True, kw_only=True)
class WatchedArm(Record):
    """One of the study's arms at the calibrated threshold, with its alarms recorded and not acted on."""

    arm: str
    nuisance: NuisanceRate = inline()


@dataclass(frozen=True, kw_only=True)
class CurvePoint(Record):
    """One arm at one threshold, with the operator acting on alarms. Its figures are those of `ArmFigures`."""

    arm: str
    threshold: float
    nominal: float | None
    """The false-alarm share that the threshold stands for. None if it is a multiple of the largest score."""
    nuisance: NuisanceRate = inline()
    nuisance_per_episode: float | None
    nuisance_per_hour: float | None
    disturbances: int | None
    caught: int | None
    mean_detection_steps: float | None
    autonomous_rate: float
    success_rate: float
    rescued: int | None = optional()
    """The four counts of twins, from this one on, are there only if the study runs each episode again unmonitored."""
    needless: int | None = optional()
    harmed: int | None = optional()
    futile: int | None = optional()

    @property
    def share_caught(self) -> float | None:
        """The share of the disturbances that were caught. None if there were none."""
        if not self.disturbances or self.caught is None:
            return None
        return self.caught / self.disturbances

    @property
    def has_twins(self) -> bool:
        return self.rescued is not None


@dataclass(frozen=True, kw_only=True)
class HeldOutCheck(Record):
    """What the monitor did on seeds on which its threshold was not set."""

    held_out: NuisanceRate
    """The undisturbed episodes, at the calibrated threshold."""
    other_arms: list[WatchedArm]
    curve: list[CurvePoint]
    """Arm by arm, from the lowest threshold up. The undisturbed arm comes first."""
    dt: float | None
    """The length of a step in seconds, if the world has one."""

    @property
    def curves(self) -> dict[str, list[CurvePoint]]:
        """The curve's points, by arm."""
        return {arm: list(points) for arm, points in groupby(self.curve, lambda point: point.arm)}

    @property
    def episodes(self) -> int:
        """How many episodes were run on the fresh seeds in all."""
        of_other_arms = sum(arm.nuisance.episodes for arm in self.other_arms)
        of_curve = sum(point.nuisance.episodes for point in self.curve)
        return self.held_out.episodes + of_other_arms + of_curve


@dataclass(frozen=True, kw_only=True)
class CalibrationFindings(Record):
    """The answer of `calibrate`."""

    name: str
    """The study's name."""
    controller: str
    false_alarms: float
    """The share of undisturbed episodes that may alarm."""
    chosen: Threshold = inline()
    monitor: Table
    """The monitor's keys, with the threshold and any model that was fitted."""
    seeds: SeedSets
    check: HeldOutCheck = inline()
    warnings: list[str]
    stated: StatedConditions = inline()
    file: str | None = optional()
    """Where the monitor's keys were written. It is added once the answer is stored, so evidence does not have it."""

    @property
    def threshold(self) -> float:
        return self.chosen.threshold

    @property
    def verdict(self) -> CalibrationVerdict:
        interval = self.check.held_out.interval
        if interval and interval[0] > self.false_alarms:
            return "fail"
        return "none"
