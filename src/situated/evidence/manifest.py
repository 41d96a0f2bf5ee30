"""The manifest: what was planned. A run, a log and a new scoring all build one. What a log lacks is None."""

from typing import Any, NotRequired

import numpy as np
from pydantic import BaseModel, ConfigDict
from typing_extensions import TypedDict

from situated.core.signals import Signal, vector
from situated.core.spec import WorldSpec

Table = dict[str, Any]
Fingerprint = dict[str, str]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    def stored(self) -> Table:
        """The keys that it was given. Pydantic's own dump would take users' objects apart."""
        return {name: _stored(value) for name, value in self if name in self.model_fields_set}


def _stored(value: Any) -> Any:
    if isinstance(value, dict) and any(isinstance(item, Record) for item in value.values()):
        return {name: item.stored() for name, item in value.items()}
    return value.stored() if isinstance(value, Record) else value


class SignalRecord(Record):
    width: int
    names: list[str]
    symbols: dict[str, int]
    parts: dict[str, int]
    left_out: list[str]
    """The images, which are not stored."""

    def signal(self) -> Signal:
        parts = {key: vector(size).structure for key, size in self.parts.items()}
        return Signal(parts.get("", parts), tuple(self.names))


class WorldRecord(Record):
    implementation: str
    task_family: str
    tasks: int
    horizon: int
    dt: float | None
    target_width: int
    output: list[list[float]] | None
    angles: list[int]
    seeded: bool
    deterministic: bool
    signals: dict[str, SignalRecord]
    """The state, the reading and the command."""
    fingerprint: Fingerprint
    never_terminates: bool | None = None
    """The first release did not record it."""
    never_ends: bool = False
    carried_outputs: int = 0
    free_base: list[int] | None = None
    outputs: list[str] = []
    """Their names."""
    skeleton: Table | None = None

    @property
    def is_robot(self) -> bool:
        """Whether it is a robot from a model file."""
        return self.skeleton is not None

    def spec(self) -> WorldSpec:
        """Enough of the world to measure its stored states."""
        state, reading, command = (self.signals[name].signal() for name in ("state", "reading", "command"))
        return WorldSpec(
            state, reading, command, self.horizon, self.task_family, self.tasks, self.dt, seeded=self.seeded,
            carried_outputs=self.carried_outputs, angles=tuple(self.angles), has_target=bool(self.target_width),
            free_base=(self.free_base[0], self.free_base[1]) if self.free_base else None,
            goal=vector(self.target_width, tuple(self.outputs)) if self.target_width else None,
            output_matrix=None if self.output is None else np.array(self.output),
        )  # fmt: skip


class StudyRecord(Record, extra="allow"):
    """The study with its defaults filled in. Its other keys are needed only to declare it again."""

    name: str
    seeds: Any
    world: Table
    success: Table
    require: list[Table]
    twins: bool
    sweep: dict[str, list[Any]]
    grid: dict[str, list[Any]] = {}
    controllers: dict[str, Table] = {}
    transfer: Table = {}
    metrics: dict[str, Table] = {}
    tasks: dict[str, Table] = {}
    stop_early: bool = False
    record: str | None = None
    log: Table | None = None


class CodeRecord(Record, extra="allow"):
    """A controller's has the fields of its `Repeatability` too."""

    fingerprint: Fingerprint


class ArmRecord(TypedDict):
    """A plain dict, since there can be 200,000."""

    name: str
    section: str
    changes: Table
    stack: Table
    own_draws: int | None
    sensor_delay: int
    quantities: list[list[str]]
    repeats_reference: bool
    horizon: NotRequired[int]


class BlockRecord(TypedDict):
    arms: list[str]
    seeds: Any
    all_steps: bool


class StudySource(Record):
    """Where the study is. As it is stored, a file has only its name, and each folder is a route from the evidence."""

    file: str | None
    folder: str | None
    """None for a bundled study."""
    folders: dict[str, str] = {}
    """Those for which the study has a stand-in, by that."""
    has_secrets_on_file: bool = True
    """False if one came from `--set`."""


class Trials(Record):
    """The log's own task and seed of each episode, in the order of results."""

    tasks: list[int]
    seeds: list[int]
    """Empty if it gave none."""


class LogSource(Record):
    files: list[list[str]]
    """Each one's name and hash."""
    paired: bool
    gives_errors: bool
    episodes: list[int]
    """How many there are for each controller and arm."""
    trials: Trials | None = None
    """Where its episodes had to be numbered anew, because not every side has each task and seed once."""
    timed: bool = False
    """Whether its steps have the column `time`."""
    settles_by_time: bool = False
    """Whether `steps_within` counts the usual period, and not rows."""
    averages_by_time: bool = False
    """Whether a mean weighs each step by how long it lasts."""
    has_one_rate: bool = True
    """Whether a number of steps stands for a time in every episode."""
    short: list[list[str]] = []
    """The controller, arm and name of each episode that is too short to show a success, by any rule."""


class Lineage(Record):
    manifest: str
    """The checksum of the manifest that was scored again."""
    success: str
    """Its rule, in words."""


class Manifest(Record):
    created: str
    edition: int = 1
    """Of the rules that made it. Releases 0.1 and 0.2 did not record it."""
    platform: str
    processor: str
    libraries: dict[str, str]
    study: StudyRecord
    world: WorldRecord
    controllers: dict[str, CodeRecord]
    success: CodeRecord
    conditions: dict[str, list[str]]
    warnings: list[str]
    arms: list[ArmRecord]
    all_steps: bool
    blocks: list[BlockRecord]
    stack: CodeRecord | None = None
    source: StudySource | None = None
    imported: LogSource | None = None
    rescored: Lineage | None = None

    def fingerprints(self) -> dict[str, Fingerprint]:
        """By owner."""
        owners: dict[str, CodeRecord | WorldRecord | None] = {
            **self.controllers,
            "world": self.world,
            "stack": self.stack,
            "success": self.success,
        }
        return {name: owner.fingerprint for name, owner in owners.items() if owner}
