"""The one reader of evidence. It checks every file that it reads, and imports nothing that the evidence names."""

import logging
from collections.abc import Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from situated.core.arrays import Ints
from situated.core.errors import InputError, listing, unknown
from situated.evidence.format import (
    CLOSING,
    FACTS,
    GAP,
    KEY,
    LEDGER,
    MANIFEST,
    METRIC_FACTS,
    OF_A_LOG,
    START_DIGEST,
    STEPS,
    TIME,
    Block,
    EpisodeKey,
    seeds_by_arm,
    stored_seeds,
)
from situated.evidence.ledger import miscounts, part_of
from situated.evidence.older import (
    ENDING_FACTS,
    ENDING_SOURCES,
    ending_fact,
    predates_corrections,
)
from situated.evidence.public import public_rows
from situated.evidence.repeatability import Repeatability
from situated.evidence.store import Store

log = logging.getLogger("situated")

_ROWS_AT_ONCE = 250_000
_BYTES_AT_ONCE = 128 * 2**20
_DTYPES = {**FACTS, **STEPS, **OF_A_LOG}
_OPTIONAL = {*METRIC_FACTS, GAP, START_DIGEST}


class Evidence(Store):
    def __init__(self, folder: Path, earlier: Store | None = None, *, in_rounds: bool = False) -> None:
        """An experiment that is still `in_rounds` judges what it has so far, and makes its last checks afterwards."""
        super().__init__(folder, earlier)
        self._in_rounds = in_rounds
        self._completes_facts = predates_corrections(self.manifest) and not self.manifest.imported
        try:
            self._read_manifest()
        except (LookupError, TypeError, AttributeError):
            raise self.damaged(f"{MANIFEST} lacks a part of the format") from None
        try:
            fault = next(self._miscounts(), None)
        except (LookupError, TypeError, ValueError):
            fault = f"{LEDGER} lacks a part of the format"
        if fault:
            raise self.damaged(fault)

    def _miscounts(self) -> Iterator[str]:
        yield from miscounts(self.parts, None if self.log else self.blocks, self.tasks)
        if self.recorded > self.planned:
            yield f"{LEDGER} counts {self.recorded:,} episodes, and {self.planned:,} were planned"

    def _read_manifest(self) -> None:
        manifest = self.manifest
        self.study, self.world, self.reference = manifest.study, manifest.world, manifest.arms[0]
        self.declared_arms = {arm["name"]: arm for arm in manifest.arms}
        stages = (keys for arm in manifest.arms for keys in arm["stack"].values())
        self.draws_by_seed_alone = any(keys.get("generator") == "mulberry32" for keys in stages)
        self.controllers, self.arms = list(manifest.controllers), list(self.declared_arms)
        self.tasks, self.seeds = self.world.tasks, stored_seeds(self.study.seeds)
        self.blocks = [
            Block(number, tuple(block["arms"]), stored_seeds(block["seeds"]), block["all_steps"])
            for number, block in enumerate(manifest.blocks)
        ]
        self._known_extents: dict[str, tuple[Ints, Ints]] = {}
        self._arm_places = {name: place for place, name in enumerate(self.arms)}
        self.per_arm = self.tasks * len(self.seeds)
        self.log = manifest.imported
        """What is known of the log that it was scored from, if it was."""
        self.stops_early = self.study.stop_early
        """Whether an arm may have only the first seeds, because looks at its episodes decided how many it got."""
        every = [self.per_arm] * (len(self.controllers) * len(self.arms))
        if self.stops_early:
            counts = seeds_by_arm(self.blocks)
            every = [self.tasks * counts[arm] for arm in self.arms] * len(self.controllers)
        self.sizes: list[int] = self.log.episodes if self.log else every
        """How many episodes are planned for each controller and arm. In a log, some may have only the first seeds."""
        self.planned = sum(self.sizes)

    def as_first_judged(self) -> "Evidence":
        """Without the facts that an earlier release lacked, so that its outcomes are those that it stored."""
        if not self._completes_facts:
            return self
        unchanged = copy(self)
        unchanged._completes_facts = False
        return unchanged

    def read(self, name: str, columns: Sequence[str]) -> pl.DataFrame:
        data, optional = self.checked(name), {key for key in columns if key.removeprefix("twin_") in _OPTIONAL}
        try:
            absent = optional and optional - pl.read_parquet_schema(data).keys()
            rows = pl.read_parquet(data, columns=[key for key in columns if key not in absent])
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise self.damaged(f"{name} is not a table of this format") from None
        if any(dtype != _DTYPES.get(column, dtype) for column, dtype in rows.schema.items()):
            raise self.damaged(f"{name} has a column of the wrong type")
        if name.startswith("episodes/") and rows.height != (count := self.parts[part_of(name)]["episodes"]):
            raise self.damaged(f"{name} has {rows.height:,} episodes, and {LEDGER} says {count:,}")
        if self.privacy:
            rows = public_rows(rows, self.privacy)
        if not absent:
            return rows
        rows = rows.with_columns(pl.lit(None, _DTYPES[key]).alias(key) for key in absent)
        lacking = absent.intersection(ENDING_FACTS)
        if lacking and self._completes_facts and not self.keeps_its_old_answer:
            facts = self.read(name, ENDING_SOURCES).select(ending_fact(key, self.manifest) for key in lacking)
            rows = rows.with_columns(facts)
        return rows.select(columns)

    @property
    def has_steps(self) -> bool:
        return bool(self.names("steps"))

    @property
    def input_hashes(self) -> set[str]:
        """Those of the logs, code and data from which it was made."""
        logs = (digest for _, digest in self.log.files) if self.log else ()
        return {*logs, *(digest for code in self.manifest.fingerprints().values() for digest in code.values())}

    @property
    def warnings(self) -> list[str]:
        """What the run itself noticed."""
        return list(dict.fromkeys([*self.manifest.warnings, *self.parts.get(CLOSING, {}).get("warnings", ())]))

    @property
    def repeatability(self) -> dict[str, Repeatability]:
        """What was found of each controller, by the end of the run."""
        at_first = {name: record.stored() for name, record in self.manifest.controllers.items()}
        found = self.parts.get(CLOSING, {}).get("habits", at_first)
        return {name: Repeatability.of(stored) for name, stored in found.items()}

    @property
    def origin(self) -> Literal["run", "log", "rescored"]:
        """A log stays a log however often it is scored."""
        return "log" if self.log else "rescored" if self.manifest.rescored else "run"

    @property
    def is_complete(self) -> bool:
        """It has every episode, and the last checks, which may yet find that its records cannot be trusted."""
        return self.recorded >= self.planned and (self.is_closed or self._in_rounds)

    @property
    def gives_errors(self) -> bool:
        """Whether it is of a log that gave each error itself, in place of a state and a target."""
        return self.log is not None and self.log.gives_errors

    @property
    def is_paired(self) -> bool:
        """False for a log whose arms do not have the same seeds, and for a world that ignores its seeds."""
        return self.log.paired if self.log else not any(found.unseeded for found in self.repeatability.values())

    def was_topped_up(self, arm: str) -> bool:
        """Whether seeds were added to the arm after it had first been run."""
        return not self.stops_early and sum(arm in block.places for block in self.blocks) > 1

    def seeds_of(self, arm: str) -> int:
        """How many of the first seeds it has."""
        return self.sizes[self._arm_places[arm]] // self.tasks

    @property
    def is_uneven(self) -> bool:
        """Whether some arm stopped before the last seed."""
        return self.stops_early and min(self.sizes) < self.per_arm

    def controller(self, name: str | None) -> str:
        """The controller meant by `name`, which may be left out if there is only one."""
        if name is None and len(self.controllers) > 1:
            raise InputError(
                f"there are several controllers. Pick one (--controller, controller=): {listing(self.controllers)}."
            )
        if name is not None and name not in self.controllers:
            raise unknown("controller", name, self.controllers)
        return self.controllers[0] if name is None else name

    def arm(self, name: str | None) -> str:
        """The arm meant by `name`: the reference if it is left out."""
        if name is not None and name not in self.declared_arms:
            raise unknown("arm", name, self.arms)
        return self.arms[0] if name is None else name

    def key(self, controller: str | None, arm: str | None, task: int | str | None, seed: int | None) -> EpisodeKey:
        """One episode of the study. The task and seed default to the first."""
        if isinstance(task, str) and (names := list(self.study.tasks)) and not (task.isdecimal() and task not in names):
            if task not in names:
                raise unknown("task", task, names)
            task = names.index(task)
        task = int(task) if isinstance(task, str) and task.isdecimal() else task
        if task is not None and task not in range(self.tasks):
            raise InputError(f"there is no task {task!r}. The tasks run from 0 to {self.tasks - 1}.")
        if seed is not None and (isinstance(seed, str | float) or int(seed) not in self.seeds):
            raise InputError(f"seed {seed!r} was not run. The seeds lie from {self.seeds[0]} to {self.seeds[-1]}.")
        chosen = self.seeds[0] if seed is None else int(seed)
        return EpisodeKey(self.controller(controller), self.arm(arm), int(task or 0), chosen)

    def _episodes_at_once(self, table: str) -> int:
        world = self.world
        row_bytes = 8 * (16 + 3 * sum(signal.width for signal in world.signals.values()))
        return max(1, min(_ROWS_AT_ONCE, _BYTES_AT_ONCE // (row_bytes * (world.horizon if table == "steps" else 1))))

    def scan(
        self, columns: Sequence[str] = tuple(FACTS), spans: Sequence[range] | None = None
    ) -> Iterator[pl.DataFrame]:
        """Episodes' facts, a bounded number at a time and in no stated order. There is at least one block."""
        block: list[pl.DataFrame] = []
        for rows in self.files("episodes", columns, spans):
            if sum(map(len, block)) >= self._episodes_at_once("episodes"):
                yield pl.concat(block)
                block = []
            block.append(rows)
        yield pl.concat(block)

    def files(self, table: str, columns: Sequence[str], spans: Sequence[range] | None = None) -> Iterator[pl.DataFrame]:
        """An empty frame, and then each file of `table` as it is stored, or each that has rows in the `spans`."""
        yield pl.DataFrame(schema={name: _DTYPES[name] for name in columns})
        starts, stops = np.array(sorted((span.start, span.stop) for span in spans or [self.span()])).T
        for name in self.names(table):
            if spans is not None:
                lows, highs = self._extents(name)
                if (np.searchsorted(starts, highs, side="right") <= np.searchsorted(stops, lows, side="right")).all():
                    continue
            yield self.read(name, columns)

    def part(self, name: str, table: str) -> pl.DataFrame:
        """The rows that one part has in `table`, as they are stored."""
        schema = FACTS if table == "episodes" else STEPS
        files = [file for file in self.parts.get(name, {}).get("files", ()) if file.startswith(f"{table}/")]
        if not files:
            return pl.DataFrame(schema=schema)
        more = [*([TIME] if self.log.timed else []), GAP] if table == "steps" and self.log else []
        return self.read(files[0], [*schema, *more])

    def position(self) -> pl.Expr:
        """An episode's place in the order of results: by controller, arm, task and seed."""
        controller, arm = (
            pl.col(column).cast(pl.Enum(names)).to_physical().cast(pl.Int64)
            for column, names in (("controller", self.controllers), ("arm", self.arms))
        )
        if isinstance(self.seeds, range):
            seed = pl.col("seed") - self.seeds.start
        else:
            seed = pl.lit(pl.Series(self.seeds, dtype=pl.Int64)).search_sorted(pl.col("seed")).cast(pl.Int64)
        first: pl.Expr = (controller * len(self.arms) + arm) * self.per_arm
        return first + pl.col("task") * len(self.seeds) + seed

    def span(self, controller: str | None = None, arm: str | None = None) -> range:
        """The positions of one controller's episodes, of one arm's among them, or of all."""
        if controller is None:
            return range(len(self.sizes) * self.per_arm)
        first = self.controllers.index(controller) * len(self.arms)
        if arm is None:
            return range(first * self.per_arm, (first + len(self.arms)) * self.per_arm)
        first += self._arm_places[arm]
        return range(first * self.per_arm, (first + 1) * self.per_arm)

    def span_of(self, key: EpisodeKey) -> range:
        first = self.span(key.controller, key.arm).start + key.task * len(self.seeds) + self.seeds.index(key.seed)
        return range(first, first + 1)

    def extents_of(self, holds: dict[str, Any]) -> tuple[Ints, Ints]:
        """The first and last position on each arm of a chunk."""
        block = self.blocks[holds["block"]]
        ends = (divmod(episode, len(block.seeds)) for episode in (holds["episodes"][0], holds["episodes"][1] - 1))
        low, high = (task * len(self.seeds) + self.seeds.index(block.seeds[place]) for task, place in ends)
        firsts = np.array([self.span(holds["controller"], block.arms[arm]).start for arm in holds["arms"]])
        return firsts + low, firsts + high

    def _extents(self, name: str) -> tuple[Ints, Ints]:
        """The first and last position of each run of episodes that a file may hold."""
        if name not in self._known_extents:
            if self.seal and (holds := self.parts[part_of(name)].get("holds")):  # unsealed, it may have been edited
                self._known_extents[name] = self.extents_of(holds)
            else:
                own = self.parts[part_of(name)]["files"] if self.log else ()  # a log's episodes are far quicker to read
                keyed = next((file for file in own if file.startswith("episodes/")), name)
                positions = self.read(keyed, tuple(KEY)).select(self.position().unique()).to_series().to_numpy()
                self._known_extents[name] = positions, positions
        return self._known_extents[name]

    def pages(self, table: str, span: range | None = None, columns: Sequence[str] = ()) -> Iterator[pl.DataFrame]:
        """The rows of `table` in the order of results, a bounded number at a time. There is at least one page."""
        schema, order = (FACTS, ["position"]) if table == "episodes" else (STEPS, ["position", "step"])
        schema = pl.Schema({name: schema[name] for name in columns or schema})
        span = self.span() if span is None else span
        size = self._episodes_at_once(table)
        yield pl.DataFrame(schema=schema)
        for first in range(span.start, span.stop, size):
            page = range(first, min(first + size, span.stop))
            wanted = pl.col("position").is_between(page[0], page[-1])
            files = self.files(table, tuple(schema), [page])
            rows = pl.concat(file.with_columns(position=self.position()).filter(wanted) for file in files)
            if rows.height:
                yield rows.sort(order).drop("position")

    def rows(self, table: str, span: range | None = None) -> pl.DataFrame:
        return pl.concat(self.pages(table, span))
