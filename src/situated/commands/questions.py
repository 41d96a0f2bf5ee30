"""The functions that run an experiment of their own to answer one question."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from situated.analysis.requirements import Share
from situated.commands.answers import Blame, Calibration, Margin, Prediction, Transfer
from situated.commands.arguments import as_result, as_study, run_options, warn
from situated.commands.blame.sharing import find_blame
from situated.commands.calibrate.threshold import calibrate_monitor
from situated.commands.margin.search import Span, find_margin
from situated.commands.predict.prediction import predict_rates
from situated.commands.result import Result
from situated.commands.transfer.experiment import run_transfer
from situated.core.component import Component, numeric, parse
from situated.core.errors import InputError
from situated.core.paths import user_path
from situated.core.writing import scratch_folder
from situated.runs.rounds import Rounds
from situated.study.model import Study, declaration_of
from situated.study.values import plain

log = logging.getLogger("situated")


class _Asked(Component):
    at_least: Share
    assisted: bool
    confidence: Annotated[float, numeric(least=0.5, most=0.999999999)] = 0.95
    orders: Annotated[int, numeric(whole=True, least=4, most=4096)] = 128

    def requirement(self) -> dict[str, Any]:
        return {"success_at_least": self.at_least, "assisted": self.assisted, "confidence": self.confidence}


@contextmanager
def _rounds(
    command: str, folder: str | Path | None, overwrite: bool, workers: int | None, cluster: Any
) -> Iterator[Rounds]:
    with scratch_folder() as scratch, run_options(workers, None, cluster) as options:
        yield Rounds(
            Path(scratch) if folder is None else user_path(folder),
            overwrite=overwrite,
            options=options,
            command=command,
        )


def _finished(answer: dict[str, Any], folder: str | Path | None) -> dict[str, Any]:
    warn(answer["warnings"])
    return answer if folder is not None else answer | {"folder": None}


def margin(
    study: Study | str | Path,
    vary: Mapping[str, Sequence[float]],
    folder: str | Path | None = None,
    *,
    at_least: float = 0.95,
    assisted: bool = False,
    confidence: float = 0.95,
    points: int | None = None,
    step: float | None = None,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Margin:
    """How far the stack can go and still pass. `vary` maps one path, or two, to its ends (from, to)."""
    asked = parse(_Asked, plain({"at_least": at_least, "assisted": assisted, "confidence": confidence}), "")
    ends = plain(vary)
    if not isinstance(ends, dict) or not all(isinstance(pair, list) and len(pair) == 2 for pair in ends.values()):
        raise InputError('vary maps a path to its two ends, as in {"sensor.delay.steps": (0, 8)}.')
    spans = [
        parse(Span, {"path": path, "from": a, "to": b, "points": plain(points), "step": plain(step)}, "")
        for path, (a, b) in ends.items()
    ]
    declared = declaration_of(as_study(study, set))
    if len(declared.arms) > 1 or declared.requirements:
        log.info("A margin starts from [stack]. The study's other arms and its requirements are left out.")
    with _rounds("margin", folder, overwrite, workers, cluster) as rounds:
        return Margin(_finished(find_margin(declared.variant(controller), spans, asked.requirement(), rounds), folder))


def blame(
    study: Study | str | Path,
    arm: str,
    folder: str | Path | None = None,
    *,
    at_least: float = 0.95,
    assisted: bool = False,
    orders: int = 128,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Blame:
    """Share an arm's loss against the reference among its changes, by running sets of them on the same seeds."""
    asked = parse(_Asked, plain({"at_least": at_least, "assisted": assisted, "orders": orders}), "")
    declared = declaration_of(as_study(study, set))
    with _rounds("blame", folder, overwrite, workers, cluster) as rounds:
        answer = find_blame(declared.variant(controller), declared.arm(arm), asked.requirement(), asked.orders, rounds)
        return Blame(_finished(answer, folder))


class _FalseAlarms(Component):
    false_alarms: Annotated[float, numeric(least=1e-9, most=0.999999)]


def calibrate(
    study: Study | str | Path,
    false_alarms: float,
    folder: str | Path | None = None,
    *,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Calibration:
    """The threshold at which the stack's monitor alarms in at most that share of undisturbed episodes."""
    share = parse(_FalseAlarms, plain({"false_alarms": false_alarms}), "").false_alarms
    with _rounds("calibrate", folder, overwrite, workers, cluster) as rounds:
        answer = calibrate_monitor(declaration_of(as_study(study, set)), controller, share, rounds)
        return Calibration(_finished(answer | ({"file": None} if folder is None else {}), folder))


def transfer(
    study: Study | str | Path,
    folder: str | Path | None = None,
    *,
    controller: str | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    overwrite: bool = False,
) -> Transfer:
    """Whether a code learned on some stacks predicts success on others, once its bits are paid for."""
    with _rounds("transfer", folder, overwrite, workers, cluster) as rounds:
        return Transfer(_finished(run_transfer(declaration_of(as_study(study, set)), controller, rounds), folder))


class _Confidence(Component):
    confidence: Annotated[float, numeric(least=0.5, most=0.999)]


def predict(
    population: Result | str | Path,
    probes: Result | str | Path,
    *,
    arm: str | None = None,
    controller: str | None = None,
    confidence: float = 0.9,
) -> Prediction:
    """The held-out success rate of each arm of the evidence `probes`. For a log, pass what `score` made of it."""
    level = parse(_Confidence, plain({"confidence": confidence}), "").confidence
    known, new = as_result(population), as_result(probes)
    answer = predict_rates(known._evidence, new._evidence, controller, arm, level, (known._study, new._study))
    warn(answer["warnings"])
    return Prediction(answer)
