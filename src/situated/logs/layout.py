"""`[log]`: which of a log's columns is which."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from situated.core.component import Component, parse
from situated.core.errors import InputError
from situated.core.fields import Count, FieldCheck, StepNumber, is_number, numeric, schema_of_one_or_more
from situated.core.times import parse_seconds
from situated.logs.periods import GAP_IN_PERIODS
from situated.logs.roles import ENDING_ROLES, EVENT_ROLES, FILE, IDENTIFYING_ROLES, KIND_OF_ROLE, Kind, Wanted
from situated.scoring.rule import Rule

_LARGEST_NUMBER = 1e300
_NEEDS_AN_ORDER = "give either step or time, and not both, so that the rows have an order"
_EXPORTED_COLUMNS = (
    "controller arm task seed step state next_state target observed command reward error end "
    "intervened began alarm explained terminated stepped undecided sampled info"
)
"""The columns that `export --steps` writes, each under the name of its role."""

LogTable = dict[str, Any]
"""`[log]` or `log.split`, as a study writes it."""


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _check_names(value: Any) -> tuple[str, ...]:
    names = _as_list(value)
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError('must be a column\'s name, or a list of them, such as ["x", "y"]')
    return tuple(names)


def _check_names_or_numbers(value: Any) -> tuple[Any, ...]:
    items = _as_list(value)
    if items and all(is_number(item) and abs(item) < _LARGEST_NUMBER for item in items):
        return tuple(map(float, items))
    return _check_names(value)


def _check_length(value: Any) -> Any:
    length = parse_seconds(value) if isinstance(value, str) else value
    if not (is_number(length) and 0 < length < _LARGEST_NUMBER):
        raise ValueError('must be a time, such as "10 s", or a number of steps')
    return value


Columns = Annotated[tuple[str, ...], FieldCheck(_check_names, "column names", schema_of_one_or_more("string"))]
ColumnsOrNumbers = Annotated[
    tuple[Any, ...],
    FieldCheck(_check_names_or_numbers, "column names, or numbers", schema_of_one_or_more("string", "number")),
]
Length = Annotated[
    float | str, FieldCheck(_check_length, "a time, or a number of steps", {"type": ["number", "string"]})
]
Positive = Annotated[float, numeric(least=1e-12)]


class Split(Component):
    """How one recording is cut into episodes."""

    on: str | None = None
    """A new episode begins where this column changes."""
    flag: str | None = Field(None, alias="while")
    """Each run of rows with this flag is an episode, and other rows are in none."""
    every: Length | None = None
    """The length of each episode."""

    @model_validator(mode="after")
    def _check_one_way(self) -> Self:
        if len(self.to_table()) != 1:
            raise ValueError('give one of on, while and every, as in { every = "10 s" }')
        return self


def _check_split(table: Any) -> LogTable:
    return parse(Split, table, "").to_table()


SplitTable = Annotated[dict[str, Any], FieldCheck(_check_split, "a table with on, while or every", {"type": "object"})]


class Layout(Component):
    """Which of a log's columns is which, and what is declared about its trials."""

    episode: Columns | None = None
    """What names the trial. Default: each file is one episode, or each seed is."""
    step: str | None = None
    time: str | None = None
    arm: str | None = None
    controller: str | None = None
    seed: str | None = None
    """Episodes with the same seed and task are paired across arms and controllers."""
    task: str | None = None
    """Sides are compared within each task."""
    independent: bool | None = None
    """States that an arm's trials with the same seed share nothing, as when the seed only numbers repeats."""
    state: Columns | None = None
    next_state: Columns | None = None
    """The state after the step, in a log whose rows are whole steps."""
    target: ColumnsOrNumbers | None = None
    error: str | None = None
    """The distance from the target, in place of a state and a target."""
    observed: Columns | None = None
    command: Columns | None = None
    reward: str | None = None
    intervened: str | None = None
    """Flags that someone is helping."""
    began: str | None = None
    """Flags the step on which an intervention began."""
    alarm: str | None = None
    explained: str | None = None
    """Flags the alarms that followed a disturbance."""
    disturbed: str | None = None
    aborted: str | None = None
    terminated: str | None = None
    stepped: str | None = None
    end: str | None = None
    """How the episode ended, in the words of `export`."""
    undecided: str | None = None
    """Why the episode cannot be scored."""
    sampled: str | None = None
    """Flags steps that were kept for only some of the episodes."""
    claimed: str | None = None
    """The log's own verdict."""
    info: str | None = None
    """The flag that the rule `info` reads. Default: the column named as the rule's key."""
    unattended: bool = False
    """Declares that nobody could have intervened."""
    undisturbed: bool = False
    """Declares that nothing disturbed the robot, so that every alarm is a nuisance."""
    complete: bool = False
    """Declares that every trial is logged from its start to its end, however short it is."""
    repeats: bool = False
    """Declares that trials which are exactly alike were each really run."""
    joined: bool | None = None
    """Whether the files are the parts of one recording. Default: those are, that begin where another ends."""
    blank_is_no: bool = False
    every: Count = 1
    """By how much `step` grows from one row to the next."""
    dt: Positive | None = None
    """The seconds from one row to the next. Default: the median."""
    max_gap: Positive | None = None
    """The most seconds between two rows that is no gap."""
    time_unit: Literal["s", "ms", "us", "ns", "min", "h"] = "s"
    window: StepNumber = 2
    """For how many rows after a disturbed one an alarm is explained."""
    decimal: Literal[".", ","] | None = None
    split: SplitTable | None = None
    """How one recording is cut into episodes."""
    clock: Literal["stamp", "receipt", "wall"] | None = None
    """What times a message. Default: its header's stamp, where it has one."""
    publisher: Literal["busiest", "all"] | None = None
    """Whose messages are the state, where two nodes publish on its topic."""
    latched: Columns | None = None
    """The topics that are published only when they change, and so never go stale."""
    sheet: str | None = None

    @classmethod
    def gather_keys(cls, table: LogTable, path: str) -> LogTable:
        """Let a table that names no column stand for the columns that `export --steps` writes."""
        if table.keys() & KIND_OF_ROLE.keys():
            return table
        return {name: name for name in _EXPORTED_COLUMNS.split()} | table

    @model_validator(mode="after")
    def _check_keys_agree(self) -> Self:
        if self.step and self.time:
            raise ValueError(_NEEDS_AN_ORDER)
        if self.unattended and self.intervened:
            raise ValueError("give intervened or unattended = true, and not both")
        if self.undisturbed and (self.disturbed or self.explained):
            raise ValueError("give disturbed or undisturbed = true, and not both")
        written_keys = self.model_fields_set
        if "every" in written_keys and not self.step:
            raise ValueError("every goes with step. Leave it out")
        if "max_gap" in written_keys and self.step:
            raise ValueError("max_gap goes with time. Leave it out")
        if "time_unit" in written_keys and not self.time:
            raise ValueError("time_unit goes with time. Leave it out")
        return self

    def with_defaults(self, defaults: Mapping[str, str]) -> Self:
        """Fill in what the log's format says of its order and its episodes, where the study does not."""
        filled_in: LogTable = {}
        if not (self.step or self.time):
            if "time" not in defaults:
                raise InputError(f"log: {_NEEDS_AN_ORDER}.")
            filled_in["time"] = defaults["time"]
        if "episode" in defaults and not (self.episode or self.seed):
            filled_in["episode"] = (defaults["episode"],)
        return self.model_copy(update=filled_in)

    @property
    def state_columns(self) -> tuple[str, ...]:
        """The columns of `state`, or else those of `next_state`."""
        return self.state or self.next_state or ()

    @property
    def fixed_target(self) -> tuple[float, ...] | None:
        """The target, if it is given as numbers and not as columns."""
        if self.target and not isinstance(self.target[0], str):
            return self.target
        return None

    @property
    def splits_evenly(self) -> bool:
        """Whether `split` cuts the recording into pieces of one length."""
        return self.split is not None and "every" in self.split

    @property
    def split_mark(self) -> Wanted | None:
        """The column by which `split` cuts the recording, if it goes by one."""
        kinds: dict[str, Kind] = {"on": "text", "while": "flag"}
        for key, kind in kinds.items():
            if self.split and key in self.split:
                return Wanted("mark", self.split[key], kind)
        return None

    @property
    def finds_trials_within_a_file(self) -> bool:
        return bool(self.split or self.identifying_columns() - {FILE})

    @property
    def quantities(self) -> list[list[str]]:
        """What the import tallies: the share of steps on which a disturbance would explain an alarm."""
        if self.alarm and self.disturbed and not self.explained:
            return [["log.disturbed", "covered"]]
        return []

    def longest_gap(self, measured_period: float) -> float:
        """Give the most seconds between two rows that is no gap, for rows that come at this period in seconds."""
        if self.max_gap:
            return self.max_gap
        return GAP_IN_PERIODS * (self.dt or measured_period)

    def columns_of(self, role: str) -> tuple[str, ...]:
        """List the columns that are named for one role."""
        names: str | tuple[str, ...] | None = getattr(self, role)
        if names is None or (role == "target" and self.fixed_target):
            return ()
        if isinstance(names, str):
            return (names,)
        return names

    def _columns_among(self, roles: tuple[str, ...]) -> set[str]:
        return {column for role in roles for column in self.columns_of(role) if column}

    def identifying_columns(self) -> set[str]:
        """Give the columns without which a row belongs to no episode."""
        return self._columns_among(IDENTIFYING_ROLES)

    def event_columns(self) -> set[str]:
        """Give the flags that matter however briefly they are set."""
        return self._columns_among(EVENT_ROLES)

    def naming_columns(self) -> set[str]:
        """Give the columns that say something of a whole episode, and that may well be given only once."""
        columns = self.identifying_columns() | self._columns_among(ENDING_ROLES)
        if mark := self.split_mark:
            columns.add(mark.column)
        return columns

    def named_columns(self) -> list[Wanted]:
        """List the columns that it names itself, whatever the rule."""
        wanted = []
        if not (self.episode or self.seed):
            wanted.append(Wanted("episode", FILE, "text"))
        for role, kind in KIND_OF_ROLE.items():
            wanted += [Wanted(role, column, kind) for column in self.columns_of(role)]
        if mark := self.split_mark:
            wanted.append(mark)
        return wanted

    def wanted_columns(self, rule: Rule) -> list[Wanted]:
        """List every column that is read to score the log by this rule, and refuse a rule that it cannot serve."""
        self._check_serves(rule)
        wanted = self.named_columns()
        if info_key := rule.needs().info_key:
            wanted.append(Wanted("info", self.info or info_key, "flag"))
        wanted += [Wanted(signal, signal.removeprefix("info."), "number") for signal in rule.info_signals()]
        return wanted

    def _check_serves(self, rule: Rule) -> None:
        needs = rule.needs()
        the_rule = f'the rule "{rule.kind}"'
        has_target = self.target or needs.target is not None
        if needs.measures_error and not (self.error or (self.state_columns and has_target)):
            who = the_rule if rule.measures_error else "a metric"
            raise InputError(f"{who} needs state (with a target) or error. Name the column under [log].")
        if needs.termination and not self.terminated:
            raise InputError(f"{the_rule} needs terminated. Name the column under [log].")
        if needs.rewards and not self.reward:
            raise InputError(f"{the_rule} needs reward. Name the column under [log].")
        if self.info and not needs.info_key and not self.end:
            raise InputError(f'log.info is for the rule "info", and the rule is "{rule.kind}". Leave it out.')
