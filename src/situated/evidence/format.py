"""Evidence format 1: a manifest, a ledger of committed parts, and Parquet tables of episodes and steps.

A part is what one line of the ledger commits. An episode's twin is the same episode run again with no monitor.
"""

import hashlib
import json
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from situated.core.fingerprint import public_hash
from situated.core.text import format_value
from situated.evidence.manifest import BlockRecord

FORMAT = "situated evidence"
VERSION = 1
MANIFEST = "manifest.json"
LEDGER = "ledger.jsonl"
PAGE = "report.html"
CLOSING = "closing"
"""The part that ends a run, with its sampled steps and what its last checks found."""
QUESTION = "question"
"""The part that says that a command such as `margin` has begun."""
ANSWER = "answer"
"""The part that holds the answer of a command such as `margin`."""
LOST_WORKER_REASON = "the process that ran it"
"""How the reason begins for an episode that took its worker down."""
UNSTABLE = "the simulation became unstable"
"""An episode's `blow_up`, where the simulator gave no other cause."""
TABLES = ("episodes", "steps", "probes")

ENDS = ("error", "aborted", "diverged", "halted", "terminated", "arrived", "horizon", "logged")
"""How an episode may end. If several apply on one step, the first is recorded.

`logged` is where a log's rows end for no stated reason.
"""

_PLAIN = (str, int, type(None))
"""The types that JSON takes as they are."""
_VECTOR = pl.List(pl.Float64)
ARM_COLUMNS = ("controller", "arm")
"""The columns that identify an arm of one controller."""
KEY_COLUMNS = {"controller": pl.String(), "arm": pl.String(), "task": pl.Int64(), "seed": pl.Int64()}
"""The columns that identify an episode."""


class MetricFact(NamedTuple):
    """A column of the episodes that a metric or a simulator fills."""

    dtype: pl.DataType
    decides: bool = False
    """Whether a success rule reads it."""


START_DIGEST = "start_digest"
"""The digest of an episode's first state. Only code that does not repeat has it, and a file may lack the column."""
DRAWN_DELAY = "drawn_delay"
"""An episode's sensor delay in steps, on an arm that draws it. A file may lack the column."""
METRIC_VALUES = "metric_values"
"""The column with the values of the study's named metrics, as one list."""
METRIC_FACTS = {
    METRIC_VALUES: MetricFact(_VECTOR, decides=True),
    "last_move": MetricFact(pl.Float64()),
    "largest_move": MetricFact(pl.Float64()),
    "steps_within": MetricFact(pl.Int64(), decides=True),
    "info_end": MetricFact(pl.Boolean(), decides=True),
    "info_any": MetricFact(pl.Boolean(), decides=True),
    "info_keys": MetricFact(pl.List(pl.String)),
    "truncated_early": MetricFact(pl.Boolean(), decides=True),
    "blow_up": MetricFact(pl.String(), decides=True),
}
"""The columns that a file may lack, so that adding one needs no new version of the format.

`truncated_early` is true or null, and `blow_up` says how a simulator's physics went wrong.
"""

_OWN_FACTS = pl.Schema(
    {
        **KEY_COLUMNS,
        "end": pl.String(),
        "steps": pl.Int64(),
        "return": pl.Float64(),
        "final_error": pl.Float64(),
        "alarms": pl.Int64(),
        "explained_alarms": pl.Int64(),
        "nuisance_alarms": pl.Int64(),
        "interventions": pl.Int64(),
        "helped_steps": pl.Int64(),
        "peak_score": pl.Float64(),
        "first_alarm": pl.Int64(),
        "first_nuisance": pl.Int64(),
        "disturbances": pl.Int64(),
        "caught": pl.Int64(),
        "detection_steps": pl.Int64(),
        "last_observed": _VECTOR,
        "last_command": _VECTOR,
        "final_state": _VECTOR,
        "target": _VECTOR,
        "reason": pl.String(),
        "retries": pl.Int64(),
        "first_reason": pl.String(),
        "undecided": pl.String(),
        "episode": pl.String(),
        "claimed": pl.String(),
        "random": pl.Boolean(),
        "world_seed": pl.Int64(),
        "realised": _VECTOR,
        "physical_digest": pl.UInt64(),
        "token_digest": pl.UInt64(),
        START_DIGEST: pl.UInt64(),
        DRAWN_DELAY: pl.Int64(),
        **{name: fact.dtype for name, fact in METRIC_FACTS.items()},
        "rule_answer": pl.Boolean(),
    }
)
_DECIDING = [name for name, fact in METRIC_FACTS.items() if fact.decides]
TWIN_FACTS = ("end", "steps", "return", "final_error", *_DECIDING, "rule_answer", "reason")
"""What is kept of an episode's twin, under `twin_` and each name. It is all that any rule reads."""
FACTS = pl.Schema({**_OWN_FACTS, **{f"twin_{name}": _OWN_FACTS[name] for name in TWIN_FACTS}})
"""What the loop records about an episode. Files also hold a copy of `outcome`, which the reader never reads."""

SCALAR_FACTS = tuple(name for name, dtype in _OWN_FACTS.items() if not dtype.is_nested() or name in _DECIDING)
"""The columns that are enough to score an episode and to compare it. They are far quicker to read than all."""

SIGNALS = ("state", "target", "measured", "observed", "command", "sent", "applied", "next_state")
"""The columns of a step that hold a list with one number for each channel."""
STEPS = pl.Schema(
    {
        **KEY_COLUMNS,
        "step": pl.Int64(),
        "score": pl.Float64(),
        "alarm": pl.Boolean(),
        "intervened": pl.Boolean(),
        "reward": pl.Float64(),
        "terminated": pl.Boolean(),
        "stepped": pl.Boolean(),
        "explained": pl.Boolean(),
        "began": pl.Boolean(),
        "error": pl.Float64(),
        "info": pl.Boolean(),
        **dict.fromkeys(SIGNALS, _VECTOR),
    }
)
"""What is recorded about each step of an episode whose steps are stored."""
FRAMES = pl.Schema(
    {
        **KEY_COLUMNS,
        "step": pl.Int64(),
        "shape": pl.List(pl.Int64),
        "as_rendered": pl.Binary(),
        "as_observed": pl.Binary(),
    }
)
"""The `probes` of the closing part: small pictures, as bytes by row, column and colour."""
TIME = "time"
"""A further column of the steps of a log that has times: the seconds from the episode's first row to the step's end."""
GAP = "gap"
"""A further column of a log's steps, if present: the rows missing inside a step, or 0 if it holds a stale value."""
LOG_STEP_COLUMNS = {TIME: pl.Float64(), GAP: pl.Int64()}


class EpisodeKey(NamedTuple):
    """What identifies one episode, in the order of `KEY_COLUMNS`."""

    controller: str
    arm: str
    task: int
    seed: int


def encode_seeds(seeds: Sequence[int]) -> Any:
    """Write seeds as a study and a manifest give them: a table of `start` and `count` for a range, or else a list."""
    if isinstance(seeds, range):
        return {"start": seeds.start, "count": len(seeds)}
    return list(seeds)


def decode_seeds(declared: Any) -> Sequence[int]:
    """Read back the seeds that `encode_seeds` wrote."""
    if isinstance(declared, list):
        return declared
    return range(declared["start"], declared["start"] + declared["count"])


@dataclass(frozen=True)
class Block:
    """Episodes that were planned together: every controller and task, on some arms and seeds."""

    number: int
    """Its place among the manifest's blocks."""
    arms: tuple[str, ...]
    seeds: Sequence[int]
    all_steps: bool
    """Whether the steps of all of its episodes are stored."""
    seeds_by_arm: tuple[Sequence[int], ...] | None = None
    """Each arm's own seeds, in a grown run. `seeds` is then the range in which they all lie."""

    @classmethod
    def from_record(cls, number: int, record: BlockRecord) -> "Block":
        """Read a block as the manifest stores it."""
        seeds_by_arm = None
        if "seeds_by_arm" in record:
            seeds_by_arm = tuple(map(decode_seeds, record["seeds_by_arm"]))
        return cls(number, tuple(record["arms"]), decode_seeds(record["seeds"]), record["all_steps"], seeds_by_arm)

    @classmethod
    def of_own_seeds(cls, number: int, seeds_by_arm: Mapping[str, Collection[int]], *, all_steps: bool) -> "Block":
        """Make a block in which each arm has some distinct seeds of its own."""
        sorted_seeds = tuple(map(_sort_seeds, seeds_by_arm.values()))
        first = min(seeds[0] for seeds in sorted_seeds)
        last = max(seeds[-1] for seeds in sorted_seeds)
        return cls(number, tuple(seeds_by_arm), range(first, last + 1), all_steps, sorted_seeds)

    @cached_property
    def places(self) -> dict[str, int]:
        """Each arm's place in `arms`, by name."""
        return {name: place for place, name in enumerate(self.arms)}

    def seeds_of(self, arm: str) -> Sequence[int]:
        """Give the seeds that it has for one of its arms."""
        if self.seeds_by_arm is None:
            return self.seeds
        return self.seeds_by_arm[self.places[arm]]

    def count_runs(self) -> int:
        """Count its episodes for one controller in one task."""
        if self.seeds_by_arm is None:
            return len(self.arms) * len(self.seeds)
        return sum(map(len, self.seeds_by_arm))

    def declared(self) -> BlockRecord:
        """Give the block as the manifest stores it."""
        record: BlockRecord = {"arms": list(self.arms), "seeds": encode_seeds(self.seeds), "all_steps": self.all_steps}
        if self.seeds_by_arm is not None:
            record["seeds_by_arm"] = list(map(encode_seeds, self.seeds_by_arm))
        return record


def _sort_seeds(seeds: Collection[int]) -> Sequence[int]:
    """Put distinct seeds in order, as a range if they are consecutive."""
    covering = range(min(seeds), max(seeds) + 1)
    if len(covering) == len(seeds):
        return covering
    return sorted(seeds)


def count_seeds_by_arm(blocks: Iterable[Block]) -> Counter[str]:
    """Count the seeds that the `blocks` plan for each arm."""
    counts = Counter[str]()
    for block in blocks:
        if block.seeds_by_arm is None:
            counts.update(dict.fromkeys(block.arms, len(block.seeds)))
        else:
            counts.update(dict(zip(block.arms, map(len, block.seeds_by_arm), strict=True)))
    return counts


def fill_columns(rows: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Give `rows` exactly the columns and types of a `schema`. A column that it lacks is null."""
    present = set(rows.columns)
    columns = []
    for name, dtype in schema.items():
        values = pl.col(name) if name in present else pl.lit(None)
        columns.append(values.cast(dtype).alias(name))
    return rows.select(columns)


def to_stored_steps(steps: pl.DataFrame) -> pl.DataFrame:
    """Give steps the columns of `STEPS`, and keep those of a log's further columns that they have."""
    log_columns = {name: dtype for name, dtype in LOG_STEP_COLUMNS.items() if name in steps}
    return fill_columns(steps, pl.Schema({**STEPS, **log_columns}))


def checksum(data: bytes) -> str:
    """Give the SHA-256 of some bytes, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def text_checksum(path: Path) -> str:
    """Give a text file's checksum, whatever its line endings have become."""
    return checksum(path.read_bytes().replace(b"\r\n", b"\n"))


def encode(value: Any, known: dict[int, Any] | None = None) -> Any:
    """Make a value fit for strict JSON. Infinities and NaN are tagged, and a live object becomes its name and hash.

    Args:
        value: Any value of a study, a manifest or an answer.
        known: If given, where encoded tables are kept by id, so that one that many arms share is gone through once.
    """
    if known and id(value) in known:
        return known[id(value)]
    if type(value) is dict and set(map(type, value)) <= {str}:
        return _encode_table(value, known)
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, float):
        if math.isfinite(value):
            return value
        return {"$number": repr(float(value))}
    if isinstance(value, list):
        return _encode_list(value, known)
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: encode(item) for key, item in value.items()}
    return {"$object": format_value(value), "hash": public_hash(value)}


def _encode_table(table: dict[str, Any], known: dict[int, Any] | None) -> dict[str, Any]:
    encoded = dict(table)
    for key, item in table.items():
        if type(item) not in _PLAIN:
            encoded[key] = encode(item, known)
    if known is not None:
        known[id(table)] = encoded
    return encoded


def _encode_list(items: list[Any], known: dict[int, Any] | None) -> list[Any]:
    encoded = list(items)
    for place, item in enumerate(items):
        if type(item) not in _PLAIN:
            encoded[place] = encode(item, known)
    return encoded


def decode(text: bytes) -> Any:
    """Parse stored JSON, and turn the numbers that `encode` tagged back into floats."""
    if b'"$number"' not in text:
        return json.loads(text)
    return json.loads(text, object_hook=_untag_number)


def _untag_number(table: dict[str, Any]) -> Any:
    return float(table["$number"]) if "$number" in table else table


def holds_objects(value: Any) -> bool:
    """Whether decoded JSON stands for something that existed only in the Python process that wrote it."""
    if isinstance(value, dict):
        return "$object" in value or any(map(holds_objects, value.values()))
    return isinstance(value, list) and any(map(holds_objects, value))
