"""The figures of one controller on one arm, as typed rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

import polars as pl

from situated.analysis.metrics import Spread, read_spreads
from situated.analysis.stats.shares import Tally
from situated.analysis.stats.terms import Basis, Interval
from situated.core.records import Record, optional
from situated.evidence.format import ARM_COLUMNS

ArmKey = tuple[str, str]
"""A controller and an arm."""


@dataclass(frozen=True, kw_only=True)
class OutcomeCounts(Record):
    """How some episodes turned out. A rate is a share of all of them, and None if there are none."""

    episodes: int
    autonomous: int
    assisted: int
    failure: int
    aborted: int
    error: int
    unscored: int
    success_rate: float | None
    interval: Interval | None
    """The 95% interval of the success rate, if the episodes are sampled."""
    autonomous_rate: float | None
    autonomous_interval: Interval | None
    basis: Basis
    mean_return: float | None
    """None unless every episode has a whole return."""

    @property
    def open_episodes(self) -> int:
        """The episodes that ended in error or could not be scored, and so may or may not have been successes."""
        return self.error + self.unscored

    def count(self, outcome: str) -> int:
        """Count the episodes that have one of the `OUTCOMES`."""
        count: int = getattr(self, outcome)
        return count

    def count_successes(self, *, assisted: bool) -> int:
        """Count the autonomous successes, and the `assisted` ones if those are allowed."""
        if assisted:
            return self.autonomous + self.assisted
        return self.autonomous


@dataclass(frozen=True, kw_only=True)
class ArmFigures(OutcomeCounts):
    """The outcomes and the account of alarms that users get for an arm.

    The figures from `helped_steps` to `nuisance_before_failure` are None on an arm with no monitor. Any figure of
    alarms is None where a log does not say enough to work it out.
    """

    untried: int
    """The episodes that ran their course before one of the arm's faults began."""
    blown_up: int
    """The episodes that are unscored because the simulator's physics went wrong."""
    alarms: int
    explained_alarms: int | None
    nuisance_alarms: int | None
    interventions: int
    helped_steps: int | None
    nuisance_per_episode: float | None
    nuisance_per_hour: float | None
    """For each hour in which no disturbance would explain an alarm."""
    disturbances: int | None
    caught: int | None
    missed: int | None
    mean_detection_steps: float | None
    failures_watched: int | None
    """The episodes that failed, or whose twin did where there is one."""
    failures_warned: int | None
    """The watched failures before which an alarm came."""
    mean_warning_steps: float | None
    nuisance_before_failure: int | None
    rescued: int | None = optional()
    """This and the next three count the episodes that have a twin: a second run without the monitor.

    Users get them only if the study runs twins.
    """
    needless: int | None = optional()
    harmed: int | None = optional()
    futile: int | None = optional()

    @property
    def has_monitor(self) -> bool:
        return self.disturbances is not None

    @property
    def has_twins(self) -> bool:
        """Whether any episode was run again without its monitor."""
        return any((self.rescued, self.needless, self.harmed, self.futile))

    @property
    def undecided_episodes(self) -> int:
        """The episodes that point to a fault in the study or its code. A blow-up only leaves a verdict open."""
        return self.open_episodes - self.blown_up

    def count_twins(self, kind: str) -> int:
        """Count the episodes of one of the kinds in `TWINS`."""
        count: int | None = getattr(self, kind)
        return 0 if count is None else count


@dataclass(frozen=True, kw_only=True)
class ArmRow(ArmFigures):
    """A row of the summary: an arm's figures, and the further counts that verdicts rest on."""

    controller: str
    arm: str
    why_repeated: str | None
    """Why its basis is `repeated`, unless that is one trace on every seed."""
    varies: bool | None
    """Whether seeds gave different traces in some task. None if it has no episodes."""
    diverged: int
    """The episodes whose state stopped being finite."""
    returns: int
    """The episodes that have a return."""
    with_alarms: int
    """The episodes that have an alarm."""
    with_nuisance: int
    """The episodes that have a nuisance alarm."""
    with_unsorted_alarms: int
    """The episodes of which a log does not say which alarms were nuisances."""
    cut_without_alarms: int
    """The episodes that have no alarm, but lack a part in which one might have come."""
    cut_without_nuisance: int
    """The episodes that have no nuisance alarm but lack a part, and those counted in `with_unsorted_alarms`."""
    metrics: dict[str, Spread]
    """By name. It is empty if the study has none."""

    def tally(self, *, assisted: bool) -> Tally:
        """Count the episodes that speak for a requirement on success, and those that speak against it."""
        won = self.count_successes(assisted=assisted)
        lost = self.episodes - won - self.open_episodes
        return Tally(max(0, won - self.untried), lost, self.episodes)


class ArmRows(Mapping[ArmKey, ArmRow]):
    """The rows of a summary's frame of arms. There can be 200,000, so each is built when it is first asked for."""

    def __init__(self, arms: pl.DataFrame) -> None:
        self._columns = [field.name for field in fields(ArmRow) if field.name in arms.columns]
        keys = arms.select(ARM_COLUMNS).iter_rows()
        self._values = dict(zip(keys, arms.select(self._columns).iter_rows(), strict=True))
        self._rows: dict[ArmKey, ArmRow] = {}

    def __getitem__(self, key: ArmKey) -> ArmRow:
        if key not in self._rows:
            values = dict(zip(self._columns, self._values[key], strict=True))
            values["metrics"] = read_spreads(values.get("metrics", {}))
            self._rows[key] = ArmRow(**values)
        return self._rows[key]

    def __iter__(self) -> Iterator[ArmKey]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
