"""A log with a world: the paths of the study that the log's commands and states settle."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from situated.commands.identify.figures import fit_of, interval_of, value_of
from situated.core.errors import InputError, format_list, prefix_errors
from situated.engine.plan.plan import Plan
from situated.identification.slack import slack_of
from situated.identification.world.estimates import Finding, Residual
from situated.identification.world.replay import Replay
from situated.identification.world.rivals import WorldFit, fit_world
from situated.identification.world.unknowns import Unknown, describe_unknown
from situated.logs.segments import Signals
from situated.study.changes import Parts
from situated.worlds.abilities import Tunable

_RANDOM_KEYS = ("std", "rate", "jitter")


class Model(NamedTuple):
    """What a log was replayed through."""

    world: Mapping[str, Any]
    physics: Mapping[str, float]
    stack: Parts


class Fitted(NamedTuple):
    findings: dict[str, Finding]
    """By path."""
    delays: list[str]
    """The paths among them that are delays."""
    residuals: list[tuple[str, Residual]]
    """With the name of each state."""
    model: Model
    warnings: list[str]

    def as_json(self) -> dict[str, Any]:
        fitted = {
            path: {"value": value_of(estimate), "interval": interval_of(estimate), "cannot_tell": why}
            for path, (estimate, why) in self.findings.items()
        }
        residuals = [
            {
                "state": state,
                "noise_std": value_of(residual.noise_std),
                "interval": interval_of(residual.noise_std),
                "fit": fit_of(residual.quality),
            }
            for state, residual in self.residuals
        ]
        return {"fitted": fitted, "residuals": residuals}


def _unknown(path: str, plan: Plan, replay: Replay) -> Unknown:
    if path.startswith("sensor.") and not replay.is_sensed:
        raise InputError(
            "log.state is taken for the world's true state, which no sensor changes. Name only its output, or fit the "
            "actuator's delay, which then stands for the whole way."
        )
    unknown = describe_unknown(path, plan)
    stages = replay.bind_arm({path: unknown.list_scan_values(unknown.start, 1)[0]}).stages
    is_physical = any(
        path.startswith(f"{bound.site.path}.") and bound.stage.kind in ("set", "scale") for bound in stages
    )
    if path.rpartition(".")[2] in _RANDOM_KEYS and not is_physical:
        raise InputError("what is random cannot be replayed. Leave it out: the noise is given anyway.")
    return unknown


def _of_the_replay(replay: Replay, fit: WorldFit) -> Iterator[str]:
    if replay.is_cut_short:
        yield f"Only the log's first {len(replay.logged):,} rows were replayed."
    pairs = zip(replay.signals.states, fit.offsets, strict=True)
    if offsets := [f"{state} by {offset:.3g}" for state, offset in pairs if offset]:
        yield (
            f"The log is offset from the study's world throughout: {format_list(offsets, 4)}. The fit allows for that."
        )


def fit_paths(plan: Plan, signals: Signals, paths: Sequence[str]) -> Fitted:
    replay = Replay(plan, signals)
    if not replay.logged.std(axis=0).any():
        raise InputError("the state never changes, so nothing can be fitted. Record it while the robot moves.")
    unknowns = []
    for path in paths:
        with prefix_errors(f"--fit {path}"):
            unknowns.append(_unknown(path, plan, replay))
    fit = fit_world(replay, unknowns)
    slack = slack_of(signals, replay.dt)
    findings = dict(fit.findings)
    delays = [unknown for unknown in unknowns if unknown.is_delay]
    for delay in delays:
        if (estimate := findings[delay.path].estimate) and delay.world_step:
            units_in_a_ms = delay.world_step / (1000 * replay.dt)
            findings[delay.path] = Finding(estimate.widened(*(units_in_a_ms * shift for shift in slack.shifts_ms)))
    world = plan.worlds[0]
    physics = dict(world.physics) if isinstance(world, Tunable) else {}
    return Fitted(
        findings=findings,
        delays=[delay.path for delay in delays],
        residuals=list(zip(signals.states, fit.residuals, strict=True)),
        model=Model(plan.study.world.to_table(), physics, plan.study.arms[0].parts),
        warnings=[*_of_the_replay(replay, fit), *slack.warnings],
    )
