"""A finished batch as rows of the evidence tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import Floats, Ints, Mask
from situated.core.lanes import Lanes
from situated.engine.batch import Batch, Rig
from situated.engine.loop import Finished
from situated.engine.recorder import ENDS, Step
from situated.evidence.format import FACTS, SIGNALS, STEPS

_SCALARS = ("position", "step", "score", "alarm", "intervened", "reward", "terminated", "stepped")


def _vectors(values: Floats, present: Mask | None = None) -> pl.Series:
    """One list per column of `values`, and null where it is not `present`."""
    width, count = values.shape
    if not width:
        return pl.Series([[]], dtype=pl.List(pl.Float64)).new_from_index(0, count)
    lists = pl.Series(values.T.ravel()).reshape((count, width)).arr.to_list()
    if present is None or present.all():
        return lists
    return lists.gather(pl.Series(np.arange(count)).scatter(np.flatnonzero(~present), None))


def _sparse(values: Mapping[int, Any], count: int, column: str) -> pl.Series | None:
    return pl.Series([values.get(place) for place in range(count)], dtype=FACTS[column]) if values else None


def _frame(batch: Batch, positions: Ints, columns: dict[str, Any], schema: pl.Schema) -> pl.DataFrame:
    """Rows for the episodes at `positions` of the batch. A column given as None is all null."""
    columns |= {
        "controller": pl.Series([batch.rig.controller]).new_from_index(0, len(positions)),
        "arm": pl.Series([wiring.name for wiring in batch.wirings]).gather(batch.wiring_of_lane[positions]),
        "task": batch.tasks[positions],
        "seed": batch.seeds[positions],
    }
    return pl.DataFrame(
        [
            pl.Series(name, dtype=dtype).clear(len(positions))
            if columns[name] is None
            else pl.Series(name, columns[name])
            for name, dtype in schema.items()
        ]
    )


@np.errstate(all="ignore")
def episode_rows(batch: Batch, finished: Finished, *, drew: bool) -> pl.DataFrame:
    """`drew` says that something random acted beyond what the world and the stack declare."""
    (recorder, gauge, reasons), rig, count = finished, batch.rig, len(batch)
    yardstick, started = rig.yardstick, recorder.started

    def distances(values: Floats) -> pl.Series:
        return pl.Series(np.where(np.isfinite(values) & started, values, np.nan), nan_to_null=True)

    judged = yardstick.has_target
    columns = {
        "end": pl.Series(ENDS).gather(recorder.end.astype(np.int64)),
        "steps": recorder.steps,
        "return": recorder.returns if rig.world.has_rewards else None,
        "final_error": distances(yardstick.error(recorder.final_state, gauge.target)) if judged else None,
        "alarms": recorder.alarms,
        "explained_alarms": recorder.explained,
        "nuisance_alarms": recorder.alarms - recorder.explained,
        "interventions": recorder.interventions,
        "last_observed": _vectors(recorder.last_observed, started),
        "last_command": _vectors(recorder.last_command, (recorder.steps > 0) | ~np.isnan(recorder.last_command[0])),
        "final_state": _vectors(recorder.final_state, started),
        "target": _vectors(gauge.target),
        "reason": _sparse(reasons, count, "reason"),
        "random": batch.values([wiring.random for wiring in batch.wirings]) | (drew or not rig.world.deterministic),
        "physical_digest": recorder.physical,
        "token_digest": recorder.tokens,
        "last_move": distances(yardstick.move(recorder.last_state, recorder.final_state)) if judged else None,
        "steps_within": None if yardstick.needs.tolerance is None else gauge.steps_within,
        "info_end": _sparse(gauge.info_end, count, "info_end"),
        "info_any": _sparse(gauge.info_any, count, "info_any"),
        "info_keys": _sparse(gauge.keys_given(), count, "info_keys"),
        "rule_answer": None,
    }
    return _frame(batch, np.arange(count), columns, FACTS)


def _widths(rig: Rig) -> list[int]:
    world = rig.world
    target = world.goal.width if world.goal else len(rig.yardstick.target)
    return [world.state.width, target, *[world.reading.width] * 2, *[world.command.width] * 3, world.state.width]


def step_bytes(rig: Rig) -> int:
    """The size of one step row in memory."""
    return 8 * (len(_SCALARS) + sum(_widths(rig)))


class StepLog:
    """Keeps the steps of the episodes that are `wanted`, by position in the batch."""

    def __init__(self, batch: Batch, wanted: Mask) -> None:
        self._batch, self._wanted = batch, wanted
        self._blocks = [np.empty((step_bytes(batch.rig) // 8, 0))]

    def __call__(self, step: Step, lanes: Lanes) -> None:
        supervision, transition = step.supervision, step.transition
        scalars = (
            lanes.index, lanes.step, supervision.score, supervision.alarm, supervision.intervened,
            transition.reward, transition.terminated, step.moving,
        )  # fmt: skip
        head = np.zeros((len(scalars), len(lanes)))
        for row, values in enumerate(scalars):
            if values is not None:
                head[row] = values
        applied = np.where(step.moving, step.applied, 0.0)
        signals = step.state, step.target, step.measured, step.observed, step.command, supervision.sent, applied
        block = np.concatenate((head, *signals, step.next_state))
        self._blocks.append(block.compress(lanes.live & self._wanted[lanes.index], axis=1))

    def rows(self) -> pl.DataFrame:
        """In the batch's order, and then by step."""
        batch = self._batch
        table = np.concatenate(self._blocks, axis=1)
        self._blocks.clear()
        table = table.take(np.argsort(table[0], kind="stable"), axis=1)
        head, *signals = np.split(table, np.cumsum([len(_SCALARS), *_widths(batch.rig)[:-1]]))
        columns: dict[str, Any] = {name: _vectors(values) for name, values in zip(SIGNALS, signals, strict=True)}
        for name, values in zip(_SCALARS[1:], head[1:], strict=True):
            columns[name] = values.astype(STEPS[name].to_python())
        if batch.wirings[0].monitor is None:
            columns["score"] = None
        if not batch.rig.world.has_rewards:
            columns["reward"] = None
        return _frame(batch, head[0].astype(np.int64), columns, STEPS) if table.size else pl.DataFrame(schema=STEPS)
