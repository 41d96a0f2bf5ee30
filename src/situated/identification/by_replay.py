"""Identification of a whole log with a world: the stack's parameters are fitted by replaying the commands."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from situated.core.component import Table
from situated.core.errors import InputError, prefix_errors
from situated.engine.plan.plan import Plan
from situated.identification.slack import Slack, find_slack
from situated.identification.world.estimates import Finding, Residual
from situated.identification.world.replay import Replay
from situated.identification.world.rivals import fit_world
from situated.identification.world.unknowns import Unknown, describe_unknown
from situated.logs.segments import Signals
from situated.study.changes import Parts
from situated.worlds.abilities import Tunable

_RANDOM_KEYS = ("std", "rate", "jitter")
"""The keys that set a stage's random draws."""


class ReplayedStudy(NamedTuple):
    """What a log was replayed through, as its study declares it."""

    world: Table
    physics: Mapping[str, float]
    """The world's own value of each parameter that a stack can set or scale."""
    stack: Parts


class FittedPaths(NamedTuple):
    """What a log shows of some paths of a study's stack."""

    findings: dict[str, Finding]
    """By path."""
    delay_paths: list[str]
    """The fitted paths that belong to delay stages."""
    residuals: list[Residual]
    """One for each state of the log."""
    offsets: list[float]
    """By how much each state of the log lies above the replay, or 0 if the fit needed no offset there."""
    row_limit: int | None
    """How many of the log's rows were replayed, if not all of them were."""
    slack: Slack
    study: ReplayedStudy

    @property
    def untold_delays(self) -> list[str]:
        """The paths of the fitted delays that the log cannot identify."""
        return [path for path in self.delay_paths if self.findings[path].estimate is None]


def _prepare_unknown(path: str, plan: Plan, replay: Replay) -> Unknown:
    """Describe the parameter at a path, and refuse one that a replay cannot show."""
    if path.startswith("sensor.") and not replay.is_sensed:
        raise InputError(
            "log.state is taken for the world's true state, which no sensor changes. Name only its output, or fit the "
            "actuator's delay, which then stands for the whole way."
        )
    unknown = describe_unknown(path, plan)
    first_value = unknown.list_scan_values(unknown.start, most_steps=1)[0]
    arm = replay.bind_arm({path: first_value})
    # A world may have a parameter of its own with the name of a random key.
    is_world_parameter = any(
        path.startswith(f"{bound.site.path}.") and bound.stage.kind in ("set", "scale") for bound in arm.stages
    )
    if path.rpartition(".")[2] in _RANDOM_KEYS and not is_world_parameter:
        raise InputError("what is random cannot be replayed. Leave it out: the noise is given anyway.")
    return unknown


def _allow_for_slack(finding: Finding, delay: Unknown, slack: Slack, dt: float) -> Finding:
    """Widen a delay's interval by the uncertainty of the log's timestamps. `dt` is the world's step, in seconds."""
    if not (finding.estimate and delay.world_step):
        return finding
    units_in_a_ms = delay.world_step / (1000 * dt)
    shifts = [units_in_a_ms * shift_ms for shift_ms in slack.shifts_ms]
    return Finding(finding.estimate.widened(*shifts))


def _describe_study(plan: Plan) -> ReplayedStudy:
    world = plan.worlds[0]
    physics = dict(world.physics) if isinstance(world, Tunable) else {}
    return ReplayedStudy(world=plan.study.world.to_table(), physics=physics, stack=plan.study.arms[0].parts)


def fit_paths(plan: Plan, signals: Signals, paths: Sequence[str]) -> FittedPaths:
    """Fit some parameters of a study's stack to a log, all at once.

    Raises:
        InputError: If the log cannot be replayed through the world, or a path cannot be fitted.
    """
    replay = Replay(plan, signals)
    if not replay.logged.std(axis=0).any():
        raise InputError("the state never changes, so nothing can be fitted. Record it while the robot moves.")
    unknowns = []
    for path in paths:
        with prefix_errors(f"--fit {path}"):
            unknowns.append(_prepare_unknown(path, plan, replay))

    fit = fit_world(replay, unknowns)
    slack = find_slack(signals, replay.dt)
    findings = dict(fit.findings)
    delays = [unknown for unknown in unknowns if unknown.is_delay]
    for delay in delays:
        findings[delay.path] = _allow_for_slack(findings[delay.path], delay, slack, replay.dt)
    row_limit = len(replay.logged) if replay.is_cut_short else None
    return FittedPaths(
        findings=findings,
        delay_paths=[delay.path for delay in delays],
        residuals=fit.residuals,
        offsets=fit.offsets,
        row_limit=row_limit,
        slack=slack,
        study=_describe_study(plan),
    )
