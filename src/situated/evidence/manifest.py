"""The manifest: what was planned. A run, a log and a new scoring all build one. What a log lacks is None."""

from functools import cached_property
from typing import Any, NotRequired

import numpy as np
from pydantic import BaseModel, ConfigDict
from typing_extensions import TypedDict

from situated.core.component import Table
from situated.core.outputs import BaseSpeeds, LinearOutput, OutputMap
from situated.core.records import from_json
from situated.core.robot import STOCK_QUANTITIES, Drawing, FreeBase, RobotSpec
from situated.core.signals import Signal, vector_signal
from situated.core.spec import WorldSpec

Fingerprint = dict[str, str]
"""The hash of each file or piece of code that something depends on, by its name."""


class Record(BaseModel):
    """A part of the manifest. A field has a default if some evidence lacks it."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    def stored(self) -> Table:
        """Give the keys that it was made with. Pydantic's own dump would take users' objects apart."""
        return {name: _stored(value) for name, value in self if name in self.model_fields_set}


def _stored(value: Any) -> Any:
    if isinstance(value, Record):
        return value.stored()
    if isinstance(value, dict) and any(isinstance(item, Record) for item in value.values()):
        return {name: item.stored() for name, item in value.items()}
    return value


class SignalRecord(Record):
    """The channels of a signal, as far as its values are stored."""

    width: int
    names: list[str]
    """The channels' names, if the world gives any."""
    symbols: dict[str, int]
    """The number that each symbol stands for, in a world whose values have names."""
    parts: dict[str, int]
    """The number of channels under each key. A signal without keys has one part, whose key is empty."""
    left_out: list[str]
    """The images, which are not stored."""

    def signal(self) -> Signal:
        """Give a signal of plain vectors that has these channels."""
        structures = {key: vector_signal(size).structure for key, size in self.parts.items()}
        if "" in structures:
            return Signal(structures[""], tuple(self.names))
        return Signal(structures, tuple(self.names))


class WorldRecord(Record):
    """What is stored of a world. Most fields are those of its `WorldSpec`."""

    implementation: str
    task_family: str
    tasks: int
    horizon: int
    """The longest horizon of any arm."""
    dt: float | None
    """The step period in seconds, or None if it is not known or differs by arm."""
    target_width: int
    output: list[list[float]] | None
    """The matrix that gives the output from the state, if one does."""
    angles: list[int]
    seeded: bool
    deterministic: bool
    signals: dict[str, SignalRecord]
    """The state, the reading and the command."""
    fingerprint: Fingerprint
    never_terminates: bool | None = None
    """None if it was not recorded."""
    never_ends: bool = False
    carried_outputs: int = 0
    free_base: list[int] | None = None
    """The fields of a robot's `FreeBase`."""
    outputs: list[str] = []
    """The names of the output's channels."""
    skeleton: Table | None = None
    """A robot's `Drawing`, as JSON."""
    units: dict[str, str] = {key: quantity.unit for key, quantity in STOCK_QUANTITIES.items()}
    """The unit of each of a robot's sensors, by its key in the reading."""

    @property
    def is_robot(self) -> bool:
        """Whether it is a robot from a model file."""
        return self.skeleton is not None

    @cached_property
    def drawing(self) -> Drawing | None:
        """A robot's shapes."""
        if self.skeleton is None:
            return None
        return from_json(Drawing, self.skeleton)

    def spec(self) -> WorldSpec:
        """Give enough of the world to measure its stored states. A robot's joints and sensors are not among that."""
        base = FreeBase(*self.free_base) if self.free_base else None
        robot = None
        if self.drawing:
            robot = RobotSpec(joints={}, base=base, sensors=(), drawing=self.drawing)
        output_map: OutputMap | None = None
        if self.output is not None:
            output_map = LinearOutput(np.array(self.output))
        elif base:
            output_map = BaseSpeeds(base)
        goal = vector_signal(self.target_width, tuple(self.outputs)) if self.target_width else None
        return WorldSpec(
            state=self.signals["state"].signal(),
            reading=self.signals["reading"].signal(),
            command=self.signals["command"].signal(),
            horizon=self.horizon,
            task_family=self.task_family,
            tasks=self.tasks,
            dt=self.dt,
            goal=goal,
            has_target=goal is not None,
            output_map=output_map,
            carried_outputs=self.carried_outputs,
            robot=robot,
            angles=tuple(self.angles),
            seeded=self.seeded,
        )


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
    """The user's code behind a controller, the rule or the stack. A controller's also has its `Repeatability`."""

    fingerprint: Fingerprint


class ArmRecord(TypedDict):
    """One arm. It is a plain dict, since there can be 200,000."""

    name: str
    section: str
    """The part of the study that declared it, such as `arms` or `sweep`."""
    changes: Table
    """How it differs from the reference, by path."""
    stack: Table
    """All of its stack, with a table for each part."""
    own_draws: int | None
    """The number that sets its draws apart from the reference's, or None if it is paired with the reference."""
    sensor_delay: int
    """The steps by which its readings are late. If they are drawn, it is the most."""
    quantities: list[list[str]]
    """The stage's path and the quantity's name for each entry in an episode's `realised`."""
    repeats_reference: bool
    """Whether it is the reference again, once the stages at zero strength are left out."""
    horizon: NotRequired[int]
    """Given only if the arms differ in it."""
    drawn: NotRequired[dict[str, float | None]]
    """By each path that it draws, the spacing of the values, or None if they can be any. Given only if there is one."""


class BlockRecord(TypedDict):
    """Some arms on some seeds, which were planned together."""

    arms: list[str]
    seeds: Any
    all_steps: bool
    seeds_by_arm: NotRequired[list[Any]]
    """Given if each arm has only some of those seeds, as in a round of a scan."""


class StudySource(Record):
    """Where the study is. As it is stored, a file has only its name, and each folder is a route from the evidence."""

    file: str | None
    folder: str | None
    """None for a bundled study."""
    folders: dict[str, str] = {}
    """The folders whose paths the stored study hides, by the stand-in that it has for each."""
    has_secrets_on_file: bool = True
    """Whether the study's file has each secret that was hidden. It is false if one came from `--set`."""


class Trials(Record):
    """The log's own task and seed of each episode, in the order of results."""

    tasks: list[int]
    seeds: list[int]
    """Empty if the log gave no seeds."""


class LogSource(Record):
    """The log that evidence was imported from."""

    files: list[list[str]]
    """Each file's name and hash."""
    paired: bool
    """Whether the sides' episodes can be matched by their tasks and seeds."""
    gives_errors: bool
    """Whether it has a column of errors, in place of states and targets."""
    episodes: list[int]
    """The number of episodes of each controller and arm."""
    trials: Trials | None = None
    """Given where its episodes had to be numbered anew, because not every side has each task and seed once."""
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
    """The evidence that this was scored again from."""

    manifest: str
    """The checksum of the manifest that was scored again."""
    success: str
    """The earlier success rule, in words."""


class Manifest(Record):
    """All that evidence says of itself before its episodes: who made it, and what was to be run."""

    created: str
    edition: int = 1
    """The edition of the rules that made it."""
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

    @property
    def is_grown(self) -> bool:
        """Whether it is of a run that grew round by round, so that each arm has any seeds of its own."""
        return any("seeds_by_arm" in block for block in self.blocks)

    def fingerprints(self) -> dict[str, Fingerprint]:
        """Give the fingerprint of each controller, and those of the world, the stack and the rule.

        Their keys are "world", "stack" and "success". Evidence that records no code of its stack has no "stack".
        """
        owners: dict[str, CodeRecord | WorldRecord | None] = {
            **self.controllers,
            "world": self.world,
            "stack": self.stack,
            "success": self.success,
        }
        return {name: owner.fingerprint for name, owner in owners.items() if owner}
