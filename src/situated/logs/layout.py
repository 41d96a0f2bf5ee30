"""`[log]`: which of a log's columns is which."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from situated.core.component import Component, Count, FieldCheck, StepNumber, is_number, numeric, one_or_more, parse
from situated.core.errors import InputError
from situated.core.times import seconds
from situated.scoring.rule import Rule

FILE = "$file"
"""In place of a column: the name of the file that a row came from."""
SHEET = "$sheet"
SEGMENT = "$segment"
"""The number of a LabVIEW file's segment."""
TIME = "$time"
"""The seconds since the first row of a log with topics."""
STALE = "$stale"
"""The topic, if any, whose latest message is too old to stand for it on this row."""
GAP_IN_PERIODS = 1.75  # one lost row makes 2
PERIODS_BRIDGED = 4
"""Across so many periods without a message, a topic still shows the course of a state."""

Kind = Literal["text", "number", "vector", "flag", "time"]


def _names(value: Any) -> tuple[str, ...]:
    names = value if isinstance(value, list) else [value]
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise ValueError('must be a column\'s name, or a list of them, such as ["x", "y"]')
    return tuple(names)


def _names_or_numbers(value: Any) -> tuple[Any, ...]:
    items = value if isinstance(value, list) else [value]
    return (
        tuple(map(float, items))
        if items and all(is_number(item) and abs(item) < 1e300 for item in items)
        else _names(value)
    )


def _length(value: Any) -> float | str:
    if not 0 < (seconds(value) if isinstance(value, str) else value if is_number(value) else 0) < 1e300:
        raise ValueError('must be a time, such as "10 s", or a number of steps')
    return value  # type: ignore[no-any-return]


Columns = Annotated[tuple[str, ...], FieldCheck(_names, "column names", one_or_more("string"))]
Positive = Annotated[float, numeric(least=1e-12)]


class Split(Component):
    on: str | None = None
    """A new episode begins where this column changes."""
    flag: str | None = Field(None, alias="while")
    """Each run of rows with this flag is an episode, and other rows are in none."""
    every: (
        Annotated[float | str, FieldCheck(_length, "a time, or a number of steps", {"type": ["number", "string"]})]
        | None
    ) = None

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if len(self.declared()) != 1:
            raise ValueError('give one of on, while and every, as in { every = "10 s" }')
        return self


class Wanted(NamedTuple):
    """A column to read, and what it is for."""

    role: str
    column: str
    kind: Kind


_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("episode", "arm", "controller", "claimed", "end", "undecided"), "text"),
    **dict.fromkeys(("step", "seed", "task", "reward", "error"), "number"),
    **dict.fromkeys(("state", "next_state", "target", "observed", "command"), "vector"),
    **dict.fromkeys(
        ("intervened", "began", "alarm", "explained", "disturbed", "aborted", "terminated", "stepped", "sampled"),
        "flag",
    ),
    "time": "time",
}
_ORDER = "give either step or time, and not both, so that the rows have an order"
_EXPORTED = (
    "controller arm task seed step state next_state target observed command reward error end "
    "intervened began alarm explained terminated stepped undecided sampled"
)


class Layout(Component):
    episode: Columns | None = None
    """Default: each file is one episode, or each seed is."""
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
    target: (
        Annotated[
            tuple[Any, ...], FieldCheck(_names_or_numbers, "column names, or numbers", one_or_more("string", "number"))
        ]
        | None
    ) = None
    error: str | None = None
    observed: Columns | None = None
    command: Columns | None = None
    reward: str | None = None
    intervened: str | None = None
    began: str | None = None
    alarm: str | None = None
    explained: str | None = None
    disturbed: str | None = None
    aborted: str | None = None
    terminated: str | None = None
    stepped: str | None = None
    end: str | None = None
    undecided: str | None = None
    sampled: str | None = None
    claimed: str | None = None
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
    max_gap: Positive | None = None
    time_unit: Literal["s", "ms", "us", "ns", "min", "h"] = "s"
    window: StepNumber = 2
    decimal: Literal[".", ","] | None = None
    split: (
        Annotated[
            dict[str, Any],
            FieldCheck(
                lambda table: parse(Split, table, "").declared(), "a table with on, while or every", {"type": "object"}
            ),
        ]
        | None
    ) = None
    """How one recording is cut into episodes."""
    clock: Literal["stamp", "receipt", "wall"] | None = None
    """What times a message. Default: its header's stamp, where it has one."""
    publisher: Literal["busiest", "all"] | None = None
    """Whose messages are the state, where two nodes publish on its topic."""
    latched: Columns | None = None
    """The topics that are published only when they change, and so never go stale."""
    sheet: str | None = None

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """A table that names no column stands for those that `export --steps` writes."""
        return table if table.keys() & _KINDS.keys() else {name: name for name in (*_EXPORTED.split(), "info")} | table

    @model_validator(mode="after")
    def _orders_its_rows(self) -> Self:
        if self.step and self.time:
            raise ValueError(_ORDER)
        if self.unattended and self.intervened:
            raise ValueError("give intervened or unattended = true, and not both")
        if self.undisturbed and (self.disturbed or self.explained):
            raise ValueError("give disturbed or undisturbed = true, and not both")
        misplaced = self.model_fields_set & ({"max_gap", "time_unit"} if self.step else {"every"})
        if misplaced := misplaced or (self.model_fields_set & {"time_unit"} if not self.time else set()):
            raise ValueError(
                f"{(key := misplaced.pop())} goes with {'step' if key == 'every' else 'time'}. Leave it out"
            )
        return self

    def with_defaults(self, defaults: Mapping[str, str]) -> Self:
        """With what the log's format says of its order and its episodes, where the study does not."""
        more: dict[str, Any] = {} if self.step or self.time else {"time": defaults.get("time")}
        if "episode" in defaults and not (self.episode or self.seed):
            more["episode"] = (defaults["episode"],)
        if not (self.step or self.time or more["time"]):
            raise InputError(f"log: {_ORDER}.")
        return self.model_copy(update=more)

    def identifying_columns(self) -> set[str]:
        """Those without which a row belongs to no episode."""
        return {*(self.episode or ()), *filter(None, (self.arm, self.controller, self.seed, self.task))}

    @property
    def finds_trials_within_a_file(self) -> bool:
        return bool(self.split or self.identifying_columns() - {FILE})

    def naming_columns(self) -> set[str]:
        """Those that say something of a whole episode, and that may well be given only once."""
        marks = [column for key, column in (self.split or {}).items() if key != "every"]
        return self.identifying_columns() | {*marks, *filter(None, (self.claimed, self.end, self.undecided))}

    def event_columns(self) -> set[str]:
        """The flags that matter however briefly they are up."""
        return set(filter(None, (self.intervened, self.alarm, self.disturbed, self.aborted, self.terminated)))

    @property
    def fixed_target(self) -> tuple[float, ...] | None:
        return self.target if self.target and not isinstance(self.target[0], str) else None

    @property
    def quantities(self) -> list[list[str]]:
        """What the import tallies: the share of steps on which a disturbance would explain an alarm."""
        return [["log.disturbed", "covered"]] if self.alarm and self.disturbed and not self.explained else []

    def wanted(self, rule: Rule) -> list[Wanted]:
        needs = rule.needs()
        lacks = {
            "state (with a target) or error": needs.measures_error
            and not (self.error or ((self.state or self.next_state) and (self.target or needs.target is not None))),
            "terminated": needs.termination and not self.terminated,
            "reward": needs.rewards and not self.reward,
        }
        if lacking := next(filter(lacks.get, lacks), None):
            who = (
                "a metric"
                if lacking not in ("terminated", "reward") and not rule.measures_error
                else f'the rule "{rule.kind}"'
            )
            raise InputError(f"{who} needs {lacking}. Name the column under [log].")
        if self.info and not needs.info_key and not self.end:
            raise InputError(f'log.info is for the rule "info", and the rule is "{rule.kind}". Leave it out.')
        flag = [Wanted("info", self.info or needs.info_key, "flag")] if needs.info_key else []
        numbers = [Wanted(signal, signal.removeprefix("info."), "number") for signal in rule.info_signals()]
        return [*self.named(), *flag, *numbers]

    def named(self) -> list[Wanted]:
        """The columns that it names itself."""
        columns = {role: getattr(self, role) for role in _KINDS if role != "target" or not self.fixed_target}
        columns["episode"] = self.episode or (() if self.seed else (FILE,))
        named = [
            (role, name)
            for role, names in columns.items()
            for name in ([names] if isinstance(names, str) else names or ())
        ]
        kinds: dict[str, Kind] = {"on": "text", "while": "flag"}
        marks = [Wanted("mark", column, kinds[key]) for key, column in (self.split or {}).items() if key in kinds]
        return [*(Wanted(role, name, _KINDS[role]) for role, name in named), *marks]
