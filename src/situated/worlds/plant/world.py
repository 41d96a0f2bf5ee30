"""The keys of the `plant` world."""

import keyword
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from situated.core.errors import InputError, prefix_errors
from situated.core.fields import Entry, FieldCheck, PerChannel, Period, is_number, numeric, schema_of_one_or_more
from situated.core.signals import vector_signal
from situated.core.systems import coefficients_of, is_continuous, replace_system_by_keys
from situated.core.times import Clock, convert_to_seconds
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting, Simulator, World
from situated.worlds.courses import DeclaredCourse, MovingCourse, list_courses
from situated.worlds.plant.dynamics import Dynamics
from situated.worlds.plant.equations import Equations, is_nonlinear_system
from situated.worlds.plant.linear import LinearDynamics
from situated.worlds.plant.simulator import PlantSimulator
from situated.worlds.targets import Target, schedule_of, target_files

_LINEAR_KEYS = ("num", "den", "a", "b", "c", "d")
_EQUATION_KEYS = ("entry", "commands", "output")
_FORMS = ({"num", "den"}, {"a", "b", "c"}, {"a", "b", "c", "d"}, {"entry", "commands"}, {"entry", "commands", "output"})
"""The combinations of keys that give a plant."""

_KEYS_OF_A_STAGE = ("kind", "channels", "start", "stop", "duration")
"""No parameter may have one of these names, because `set` and `scale` take parameters as keys beside them."""

_LARGEST_NUMBER = 1e300
_MOST_COMMANDS = 10_000


def _is_finite_number(value: Any) -> bool:
    return is_number(value) and abs(value) < _LARGEST_NUMBER


def _is_coefficient(value: Any) -> bool:
    """Whether a value is a number, or text that may be arithmetic."""
    return isinstance(value, str) or _is_finite_number(value)


def _check_coefficients(value: Any) -> list[Any]:
    """Validate a polynomial, or one row of a matrix. One coefficient may stand alone."""
    coefficients = value if isinstance(value, list) else [value]
    if not coefficients or not all(map(_is_coefficient, coefficients)):
        raise ValueError('must be numbers or arithmetic, from the highest power of s down, such as ["m", "2 * b", 0]')
    return coefficients


def _check_rows(value: Any) -> list[list[Any]]:
    """Validate a matrix. One row, or one coefficient, may stand alone."""
    refusal = 'must be rows of numbers or arithmetic, all of one length, such as [[0, 1], [0, "-b / m"]]'
    is_list_of_rows = isinstance(value, list) and all(isinstance(row, list) for row in value)
    if not is_list_of_rows:
        value = [value]
    try:
        rows = [_check_coefficients(row) for row in value]
    except ValueError:
        raise ValueError(refusal) from None
    lengths = {len(row) for row in rows}
    if len(lengths) != 1:
        raise ValueError(refusal)
    return rows


def _check_parameters(value: Any) -> dict[str, float]:
    if not isinstance(value, dict) or not all(map(_is_finite_number, value.values())):
        raise ValueError("must be a finite number for each name, such as { m = 1000, b = 50 }")
    for name in value:
        if not name.isidentifier() or keyword.iskeyword(name) or name in _KEYS_OF_A_STAGE:
            raise ValueError(f'"{name}" cannot name a parameter. Use another word of letters, digits and _')
    return {name: float(number) for name, number in value.items()}


def _check_output(value: Any) -> Any:
    is_channels = isinstance(value, list) and len(value) > 0 and all(type(channel) is int for channel in value)
    names_a_function = isinstance(value, str) and all(value.rpartition(":"))
    if not (is_channels or names_a_function or callable(value)):
        raise ValueError('must be a function, as in "plant.py:output", or the channels of the state, as in [0]')
    return value


Coefficients = Annotated[
    list[Any], FieldCheck(_check_coefficients, "numbers or arithmetic", schema_of_one_or_more("number", "string"))
]
Rows = Annotated[
    list[list[Any]], FieldCheck(_check_rows, "rows of numbers or arithmetic", {"type": ["array", "number", "string"]})
]
Parameters = Annotated[dict[str, float], FieldCheck(_check_parameters, "a number for each name", {"type": "object"})]
Output = Annotated[
    Any, FieldCheck(_check_output, "a function, or channels of the state", schema_of_one_or_more("string", "integer"))
]


def _with_defaults_of(system: Any, table: dict[str, Any]) -> dict[str, Any]:
    """Fill in a world's table from a nonlinear system of python-control: its parameters, and a start at zero."""
    parameters = {name: float(value) for name, value in system.params.items() if is_number(value)}
    parameters = parameters | table.get("parameters", {})
    order = system.nstates or 0
    return {"start": [0.0] * order, **table, "parameters": parameters}


class PlantWorld(World):
    """A continuous system under a zero-order hold: a transfer function, matrices, or your own equations."""

    TASK = MovingCourse
    ALTERNATIVES: ClassVar = ({"num", "den"}, {"a", "b", "c", "d"}, {"entry", "commands", "output"})

    kind: Literal["plant"] = "plant"
    dt: Period
    parameters: Parameters = Field(default_factory=dict)
    """The nominal value of each name that the coefficients or the functions use."""
    num: Coefficients | None = None
    den: Coefficients | None = None
    a: Rows | None = None
    b: Rows | None = None
    c: Rows | None = None
    d: Rows | None = None
    entry: Entry | None = None
    """A batched function `derivative(state, applied, **parameters)`."""
    commands: Annotated[int, numeric(whole=True, least=1, most=_MOST_COMMANDS)] | None = None
    """How many channels the command has, with `entry`."""
    output: Output | None = None
    """A batched function of the state, or some of its channels, with `entry`. Default: the whole state."""
    start: PerChannel | None = None
    """The first state. Default: at rest."""
    target: Target = 0.0

    @classmethod
    def gather_keys(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        """Let the period have a unit and, from Python, let `system` stand for the plant."""
        table = convert_to_seconds(table, path, "dt")
        system = table.get("system")
        if system is None:
            return table
        with prefix_errors(f"{path}.system"):
            if is_nonlinear_system(system):
                keys = {"entry": system, "commands": system.ninputs}
                table = _with_defaults_of(system, table)
            else:
                keys = coefficients_of(system)
            if is_continuous(system) is False:
                raise InputError(
                    'it is discrete, and a plant is continuous. Give the continuous one, or use kind = "linear".'
                )
            return replace_system_by_keys(table, keys)

    @model_validator(mode="after")
    def _check_form(self) -> Self:
        declared_keys = {key for key in (*_LINEAR_KEYS, *_EQUATION_KEYS) if getattr(self, key) is not None}
        if declared_keys not in _FORMS:
            raise ValueError("give the plant in one form: num and den; a, b and c; or entry, start and commands")
        return self

    def names_code(self) -> bool:
        return self.entry is not None

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        hashes = code.file_hashes(target_files(self.target))
        for function in (self.output, self.entry):
            is_channels = isinstance(function, tuple | list)
            if function is not None and not is_channels:
                hashes |= code.fingerprint(function)
        return hashes

    def open(self, setting: Setting) -> Simulator:
        horizon = setting.horizon_in_steps(Clock(self.dt))
        if horizon is None:
            raise InputError(
                'a plant has no time limit of its own. Add one, such as horizon = "10 s", at the top of the study.'
            )
        courses = list_courses(setting, self.start, self.target)
        dynamics = self._make_dynamics(courses, setting.code)
        starts = []
        schedules = []
        for course in courses:
            with prefix_errors(course.path):
                starts.append(dynamics.make_initial_state(course.start))
                schedules.append(schedule_of(course.target, dynamics.outputs, self.dt, setting.code))
        return PlantSimulator(
            dynamics,
            physics=self.parameters,
            starts=starts,
            schedules=schedules,
            dt=self.dt,
            horizon=horizon,
            task_words=setting.describe_tasks(),
        )

    def _make_dynamics(self, courses: list[DeclaredCourse], code: UserCode) -> Dynamics:
        if self.entry is None:
            tables = {key: getattr(self, key) for key in _LINEAR_KEYS if getattr(self, key) is not None}
            return LinearDynamics(tables, self.parameters, self.dt)

        start = np.array(self._find_any_start(courses), np.float64, ndmin=1)
        output = code.load(self.output)
        if isinstance(output, list):
            with prefix_errors("output"):
                channels = vector_signal(len(start)).select_channels(output)
            output = np.eye(len(start))[list(channels)]
        return Equations(
            derivative=code.load(self.entry),
            output=output,
            start=start,
            commands=self.commands or 1,
            parameters=self.parameters,
            dt=self.dt,
        )

    def _find_any_start(self, courses: list[DeclaredCourse]) -> Any:
        """Give the world's start, or else the first of a task. Only a start says how many states the equations have."""
        if self.start is not None:
            return self.start
        for course in courses:
            if course.start is not None:
                return course.start
        raise InputError("start is missing. Your own equations need it, with a number for each state.")
