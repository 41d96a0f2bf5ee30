"""A plant given by the user's own differential equations."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from situated.core.arrays import Floats, Ints, Mask, State, repeat_for_lanes
from situated.core.errors import InputError
from situated.core.flattening import WrongShape
from situated.core.lanes import Lanes
from situated.core.signals import vector_signal
from situated.core.systems import is_system
from situated.usercode.batched import as_channels, call_isolating_faults
from situated.usercode.faults import describe_fault, user_faults
from situated.usercode.loading import check_call
from situated.worlds.base import Drive
from situated.worlds.plant.dynamics import Dynamics
from situated.worlds.plant.integrator import TOLERANCE, Derivative, solve

_WHO = "the plant"
"""What a message calls the user's code."""

_EXTRA_TRIAL_EPISODES = 5
"""A trial has this many more episodes than states and commands, so that a mix-up of axes shows."""

# The arrays that the integrator needs from one step to the next, in the world's state.
_STEP_SIZE = "step size"
_PEAK = "peak"

_cached_vector = cache(vector_signal)

Equation = Callable[[Floats, Floats, Floats, dict[str, Floats]], Any]
"""A function of times, states, commands and parameters, each with the episode axis first."""


class _Hold(NamedTuple):
    """A part of a step in which the command is constant. Its ends are each lane's shares of the step."""

    command: Floats
    start: Floats
    end: Floats


def is_nonlinear_system(value: Any) -> bool:
    """Whether a value is a system of python-control that has no matrices."""
    return all(hasattr(value, name) for name in ("updfcn", "dynamics", "nstates")) and not is_system(value)


def _find_accepted_parameters(function: Any, names: Sequence[str]) -> list[str]:
    """List the parameters that a function has an argument for. One whose signature cannot be read gets all."""
    try:
        arguments = inspect.signature(function).parameters
    except ValueError:
        return list(names)
    if any(argument.kind is argument.VAR_KEYWORD for argument in arguments.values()):
        return list(names)
    return [name for name in names if name in arguments]


def _adapt_function(
    key: str, function: Any, arguments: tuple[str, ...], names: Sequence[str]
) -> tuple[Equation, list[str]]:
    """Make an `Equation` of a user's batched function.

    Args:
        key: The study's key that names the function.
        function: What that key names.
        arguments: What the function takes by position: "state", and perhaps then "applied".
        names: The plant's parameters.

    Returns:
        The equation, and the parameters that it uses.
    """
    if not callable(function):
        raise InputError(f"{key} must name a function of ({', '.join(arguments)}) and the parameters.")
    accepted = _find_accepted_parameters(function, names)
    check_call(function, arguments, dict.fromkeys(accepted))
    takes_command = "applied" in arguments

    def equation(time: Floats, state: Floats, applied: Floats, parameters: dict[str, Floats]) -> Any:
        keywords = {name: parameters[name] for name in accepted}
        if takes_command:
            return function(state, applied, **keywords)
        return function(state, **keywords)

    return equation, accepted


def _adapt_method(method: Callable[..., Any]) -> Equation:
    """Make an `Equation` of a method of python-control's nonlinear systems, which takes one episode."""

    def equation(time: Floats, state: Floats, applied: Floats, parameters: dict[str, Floats]) -> Any:
        results = []
        for row in range(len(time)):
            episode_parameters = {name: float(values[row]) for name, values in parameters.items()}
            result = method(time[row], state[row], applied[row], episode_parameters)
            results.append(np.ravel(result))
        return np.array(results)

    return equation


def _split_step(drive: Drive, lane_count: int) -> list[_Hold]:
    """List the holds of one step, in order."""
    holds = []
    start: Floats = np.zeros(lane_count)
    if drive.earlier is not None and drive.until is not None:
        for command, end in zip(drive.earlier, drive.until, strict=True):
            holds.append(_Hold(command, start, end))
            start = end
    holds.append(_Hold(drive.applied, start, np.ones(lane_count)))
    return holds


class Equations(Dynamics):
    """The dynamics of the user's own functions, which are integrated numerically."""

    runs_user_code = True
    method = "the equations are integrated on each side of a command's arrival"

    def __init__(
        self, *, derivative: Any, output: Any, start: Floats, commands: int, parameters: Mapping[str, float], dt: float
    ) -> None:
        """Take the user's functions, and try them once.

        Args:
            derivative: A batched function, or a nonlinear system of python-control.
            output: A batched function, a matrix, or None for the whole state.
            start: A state to try them on, whose length is the plant's order.
            commands: How many channels the command has.
            parameters: The nominal value of each parameter.
            dt: The step period, in seconds.
        """
        self.order = len(start)
        self.commands = commands
        self.description = f"your own equations of order {self.order}, integrated to a tolerance of {TOLERANCE:g}"
        self._dt = dt
        self._parameter_names = list(parameters)

        self._output: Equation | None = None
        self.output_matrix = None
        if output is None:
            self.output_matrix = np.eye(self.order)
        elif isinstance(output, np.ndarray):
            self.output_matrix = output
        if is_nonlinear_system(derivative):
            self._take_system(derivative)
        else:
            self._take_functions(derivative, output)

        nominal = np.array(list(parameters.values()))
        try:
            self.outputs = self._run_trial(start, nominal)
        except user_faults() as error:
            raise InputError(
                f"on a trial, {describe_fault(_WHO, error)}. The state and the command are (episodes, channels), and "
                "each parameter is (episodes,). Mend it and run again."
            ) from error

    def _take_system(self, system: Any) -> None:
        """Use the equations of a python-control system, which does not say which parameters they read."""
        self._derivative = _adapt_method(system.dynamics)
        self.used_parameters = set(self._parameter_names)
        if system.outfcn is not None:
            self._output = _adapt_method(system.output)
            self.output_matrix = None

    def _take_functions(self, derivative: Any, output: Any) -> None:
        """Use the user's batched derivative, and also their output function unless a matrix gives the output."""
        self._derivative, accepted = _adapt_function("entry", derivative, ("state", "applied"), self._parameter_names)
        self.used_parameters = set(accepted)
        if self.output_matrix is None:
            self._output, accepted = _adapt_function("output", output, ("state",), self._parameter_names)
            self.used_parameters.update(accepted)

    @np.errstate(all="ignore")
    def _run_trial(self, start: Floats, nominal: Floats) -> int:
        """Call each equation once, and check the shape of its result. Returns how many outputs there are."""
        episodes = self.order + self.commands + _EXTRA_TRIAL_EPISODES
        state = repeat_for_lanes(start, episodes)
        applied = np.zeros((self.commands, episodes))
        physics = repeat_for_lanes(nominal, episodes)
        self._evaluate(self._derivative, self.order, np.zeros(episodes), state, applied, physics)
        if self._output is None:
            assert self.output_matrix is not None
            return len(self.output_matrix)

        parameters = dict(zip(self._parameter_names, physics, strict=True))
        shape = np.shape(self._output(np.zeros(episodes), state.T, applied.T, parameters))
        # An output of the shape (episodes, episodes) comes of broadcasting a parameter along the wrong axis.
        if len(shape) not in (1, 2) or shape[0] != episodes or shape == (episodes, episodes):
            raise WrongShape("an output whose shape is not (episodes, channels)")
        return math.prod(shape[1:])

    def _evaluate(
        self, equation: Equation, width: int, time: Floats, state: Floats, applied: Floats, physics: Floats
    ) -> Floats:
        """Call an equation on copies that have the episode axis first, and give its result as (width, lanes)."""
        parameters = dict(zip(self._parameter_names, physics.copy(), strict=True))
        result = equation(time, state.T.copy(), applied.T.copy(), parameters)
        return as_channels(_cached_vector(width), result, len(time))

    def _hold_command(self, applied: Floats, physics: Floats, start_time: Floats) -> Derivative:
        """Give the equations under a constant command, whose hold begins at each lane's `start_time` in seconds."""

        def derivative(time: Floats, state: Floats, rows: Ints) -> Floats:
            episode_time = start_time[rows] + time
            return self._evaluate(self._derivative, self.order, episode_time, state, applied[:, rows], physics[:, rows])

        return derivative

    def advance(self, world: State, state: Floats, drive: Drive, moving: Mask, lanes: Lanes) -> Floats:
        if _STEP_SIZE not in world:
            world[_STEP_SIZE] = np.full(len(lanes), self._dt)
        world[_PEAK] = np.maximum(world.get(_PEAK, 0.0), np.abs(state))
        holds = _split_step(drive, len(lanes))
        commands = np.vstack([hold.command for hold in holds])
        has_finite_commands = np.isfinite(commands).all(axis=0)

        def attempt(rows: Ints) -> Floats:
            return self._integrate(world, state[:, rows], holds, rows, lanes)

        result = call_isolating_faults(attempt, self.order + 1, lanes, _WHO, moving & has_finite_commands)
        world[_STEP_SIZE] = result[-1]
        return result[:-1]

    def _integrate(self, world: State, state: Floats, holds: list[_Hold], rows: Ints, lanes: Lanes) -> Floats:
        """Integrate the lanes `rows` over a step. Returns their next state, with one more row for their step size."""
        step_size = world[_STEP_SIZE][rows]
        physics = world["physics"][:, rows]
        peak = world[_PEAK][:, rows]
        for hold in holds:
            start_time = (lanes.step + hold.start[rows]) * self._dt
            derivative = self._hold_command(hold.command[:, rows], physics, start_time)
            # A lane that has diverged or failed in an earlier hold gets no time, and so stays as it is.
            can_go_on = np.isfinite(state).all(axis=0) & lanes.live[rows]
            seconds = (hold.end - hold.start)[rows] * self._dt * can_go_on
            state, step_size, failures = solve(derivative, state, seconds=seconds, step_size=step_size, peak=peak)
            for index, reason in failures.items():
                lanes.fail(int(rows[index]), reason)
        return np.vstack([state, step_size])

    def compute_output(self, world: State, state: Floats, applied: Floats, step: int, lanes: Lanes) -> Floats:
        def attempt(rows: Ints) -> Floats:
            assert self._output is not None
            time = np.full(len(rows), step * self._dt)
            physics = world["physics"][:, rows]
            return self._evaluate(self._output, self.outputs, time, state[:, rows], applied[:, rows], physics)

        has_state = lanes.live & np.isfinite(state).all(axis=0)
        output = call_isolating_faults(attempt, self.outputs, lanes, _WHO, has_state)
        gave_nan = has_state & np.isnan(output).any(axis=0)
        for lane in np.flatnonzero(gave_nan).tolist():
            lanes.fail(lane, "the plant's output gave NaN")
        return output
