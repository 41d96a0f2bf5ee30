"""The keys of the `plant` world."""

import keyword
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from situated.core.component import Entry, FieldCheck, PerChannel, Period, is_number, numeric, one_or_more
from situated.core.errors import InputError, located
from situated.core.signals import vector
from situated.core.systems import coefficients_of, is_continuous, with_keys
from situated.core.times import Clock, in_seconds
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting, Simulator, World
from situated.worlds.courses import MovingCourse
from situated.worlds.plant.dynamics import Dynamics
from situated.worlds.plant.equations import Equations, is_nonlinear_system
from situated.worlds.plant.linear import LinearDynamics
from situated.worlds.plant.simulator import Plants
from situated.worlds.targets import Target, schedule_of, target_files

_FORMS = ({"num", "den"}, {"a", "b", "c"}, {"a", "b", "c", "d"}, {"entry", "commands"}, {"entry", "commands", "output"})
_KEYS_OF_A_STAGE = ("kind", "channels", "start", "stop", "duration")


def _is_entry(value: Any) -> bool:
    return isinstance(value, str) or (is_number(value) and abs(value) < 1e300)


def _coefficients(value: Any) -> list[Any]:
    items = value if isinstance(value, list) else [value]
    if not items or not all(map(_is_entry, items)):
        raise ValueError('must be numbers or arithmetic, from the highest power of s down, such as ["m", "2 * b", 0]')
    return items


def _rows(value: Any) -> list[list[Any]]:
    rows = value if isinstance(value, list) and value and all(isinstance(row, list) for row in value) else [value]
    try:
        entries = list(map(_coefficients, rows))
    except ValueError:
        entries = []
    if len(set(map(len, entries))) != 1:
        raise ValueError('must be rows of numbers or arithmetic, all of one length, such as [[0, 1], [0, "-b / m"]]')
    return entries


def _parameters(value: Any) -> dict[str, float]:
    if not isinstance(value, dict) or not all(is_number(number) and abs(number) < 1e300 for number in value.values()):
        raise ValueError("must be a finite number for each name, such as { m = 1000, b = 50 }")
    for name in value:
        if not name.isidentifier() or keyword.iskeyword(name) or name in _KEYS_OF_A_STAGE:
            raise ValueError(f'"{name}" cannot name a parameter. Use another word of letters, digits and _')
    return {name: float(number) for name, number in value.items()}


def _output(value: Any) -> Any:
    is_channels = isinstance(value, list) and value and all(type(channel) is int for channel in value)
    if not (is_channels or callable(value) or (isinstance(value, str) and all(value.rpartition(":")))):
        raise ValueError('must be a function, as in "plant.py:output", or the channels of the state, as in [0]')
    return value


Coefficients = Annotated[list[Any], FieldCheck(_coefficients, "numbers or arithmetic", one_or_more("number", "string"))]
Rows = Annotated[
    list[list[Any]], FieldCheck(_rows, "rows of numbers or arithmetic", {"type": ["array", "number", "string"]})
]


class PlantWorld(World):
    """A continuous system under a zero-order hold: a transfer function, matrices, or your own equations."""

    TASK = MovingCourse
    ALTERNATIVES: ClassVar = ({"num", "den"}, {"a", "b", "c", "d"}, {"entry", "commands", "output"})

    kind: Literal["plant"] = "plant"
    dt: Period
    parameters: Annotated[dict[str, float], FieldCheck(_parameters, "a number for each name", {"type": "object"})] = (
        Field(default_factory=dict)
    )
    num: Coefficients | None = None
    den: Coefficients | None = None
    a: Rows | None = None
    b: Rows | None = None
    c: Rows | None = None
    d: Rows | None = None
    entry: Entry | None = None
    """A batched function `derivative(state, applied, **parameters)`."""
    commands: Annotated[int, numeric(whole=True, least=1, most=10_000)] | None = None
    output: (
        Annotated[Any, FieldCheck(_output, "a function, or channels of the state", one_or_more("string", "integer"))]
        | None
    ) = None
    """Default: the whole state."""
    start: PerChannel | None = None
    """Default: at rest."""
    target: Target = 0.0

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """From Python, `system` may stand for the plant. A period may have a unit."""
        table = in_seconds(table, path, "dt")
        if (system := table.get("system")) is None:
            return table
        with located(f"{path}.system"):
            if is_nonlinear_system(system):
                own = {name: float(value) for name, value in system.params.items() if is_number(value)}
                keys = {"entry": system, "commands": system.ninputs}
                table = (
                    {"start": [0.0] * (system.nstates or 0)} | table | {"parameters": own | table.get("parameters", {})}
                )
            else:
                keys = coefficients_of(system)
            if is_continuous(system) is False:
                raise InputError(
                    'it is discrete, and a plant is continuous. Give the continuous one, or use kind = "linear".'
                )
            return with_keys(table, keys)

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if {key for form in _FORMS for key in form if getattr(self, key) is not None} not in _FORMS:
            raise ValueError("give the plant in one form: num and den; a, b and c; or entry, start and commands")
        return self

    def _functions(self) -> list[Any]:
        return [
            entry for entry in (self.entry, self.output) if entry is not None and not isinstance(entry, tuple | list)
        ]

    def names_code(self) -> bool:
        return self.entry is not None

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        hashes = code.file_hashes(target_files(self.target))
        for entry in self._functions()[::-1]:
            hashes |= code.fingerprint(entry)
        return hashes

    def _dynamics(self, setting: Setting) -> Dynamics:
        if self.entry is None:
            tables = {key: getattr(self, key) for key in ("num", "den", *"abcd") if getattr(self, key) is not None}
            return LinearDynamics(tables, self.parameters, self.dt)
        starts = [self.start, *(getattr(task, "start", None) for task in setting.tasks.values())]
        if (start := next((given for given in starts if given is not None), None)) is None:
            raise InputError("start is missing. Your own equations need it, with a number for each state.")
        state, output = np.array(start, np.float64, ndmin=1), setting.code.load(self.output)
        if isinstance(output, list):
            with located("output"):
                output = np.eye(len(state))[list(vector(len(state)).select(output))]
        return Equations(setting.code.load(self.entry), output, state, self.commands or 1, self.parameters, self.dt)

    def open(self, setting: Setting) -> Simulator:
        if (horizon := setting.horizon(Clock(self.dt))) is None:
            raise InputError(
                'a plant has no time limit of its own. Add one, such as horizon = "10 s", at the top of the study.'
            )
        dynamics, starts, schedules = self._dynamics(setting), [], []
        for name, task in setting.tasks.items() or [("", MovingCourse())]:
            assert isinstance(task, MovingCourse)
            with located(name and f"tasks.{name}"):
                starts.append(dynamics.initial(self.start if task.start is None else task.start))
                target = self.target if task.target is None else task.target
                schedules.append(schedule_of(target, dynamics.outputs, self.dt, setting.code))
        return Plants(dynamics, self.parameters, starts, schedules, self.dt, horizon, setting.family())
