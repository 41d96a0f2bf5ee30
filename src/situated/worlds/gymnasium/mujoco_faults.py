"""What faults do to the MuJoCo simulations inside environments, and whether their physics can still be believed."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from situated.worlds.gymnasium.mujoco_data import Route, follow_route
from situated.worlds.mujoco.adjustments import Adjustments
from situated.worlds.mujoco.forces import BodyForce, Levelling, Stepping
from situated.worlds.mujoco.level import WorldSensors
from situated.worlds.mujoco.solver import SolverSettings, find_converging_options
from situated.worlds.mujoco.soundness import explain_error, explain_warnings


@dataclass
class _Episode:
    """What faults have done to one environment since its reset, beyond its parameters."""

    coming_pushes: list[BodyForce] = field(default_factory=list)
    pushes: list[BodyForce] = field(default_factory=list)
    """The pushes of the present step. They stay until the next one begins."""
    steady_forces: list[BodyForce] = field(default_factory=list)
    levelling: Levelling | None = None
    solver: SolverSettings | None = None
    """Set once the solver has been allowed to converge."""
    error_cause: str | None = None
    """The cause of the error that MuJoCo raised, if it raised one."""


class Simulations:
    """The MuJoCo simulations inside a world's environments. Methods take the environment that is meant.

    Args:
        routes: The route to each stepped `MjData`. Faults act on the first, and all are watched for warnings.
    """

    def __init__(self, routes: Sequence[Route]) -> None:
        self.stepping: Stepping | None = None
        """How the environments step. No force acts until it is set."""
        self._routes = routes
        self._episodes: dict[int, _Episode] = {}
        """By the `id` of the environment. One that no fault has touched has none."""

    def get_data(self, env: Any) -> Any:
        """Give the `MjData` that faults act on."""
        return follow_route(env, self._routes[0])

    def _open_episode(self, env: Any) -> _Episode:
        """Give the record of an environment's episode, which is begun if there is none."""
        return self._episodes.setdefault(id(env), _Episode())

    def forget(self, env: Any) -> None:
        """Take every force off an environment, and give it its own solver's settings back."""
        episode = self._episodes.pop(id(env), None)
        if episode and episode.solver:
            episode.solver.restore()

    def add_push(self, env: Any, force: BodyForce) -> None:
        """Let a force act during the coming step."""
        self._open_episode(env).coming_pushes.append(force)

    def begin_step(self) -> None:
        """Replace every environment's pushes with those that have been added since the last step."""
        for episode in self._episodes.values():
            episode.pushes = episode.coming_pushes
            episode.coming_pushes = []

    def follow_slope(self, env: Any, adjustments: Adjustments) -> None:
        """Take on what a slope asks of whoever steps the model: steady forces, and sensors in level axes."""
        episode = self._open_episode(env)
        data = self.get_data(env)
        wrenches = np.pad(adjustments.steady_forces(), [(0, 0), (0, 3)])  # There are no torques.
        loaded_bodies = np.flatnonzero(wrenches.any(axis=1)).tolist()
        episode.steady_forces = [BodyForce(body, wrenches[body]) for body in loaded_bodies]
        tilt = adjustments.tilt
        if tilt.sin and episode.levelling is None:
            sensors = WorldSensors(data.model)
            if sensors:
                episode.levelling = Levelling(sensors, data)
        if episode.levelling:
            episode.levelling.set_tilt(tilt)

    def disturbed(self, env: Any) -> AbstractContextManager[None]:
        """Give an environment's calls to MuJoCo the faults' forces, and level sensors, within a `with` block."""
        episode = self._episodes.get(id(env))
        if episode is None or self.stepping is None:
            return nullcontext()
        forces = [*episode.pushes, *episode.steady_forces]
        if not forces and episode.levelling is None:
            return nullcontext()
        return self.stepping.disturbed(self.get_data(env), forces, episode.levelling)

    def converge(self, env: Any) -> None:
        """Let an environment's solver converge, for the rest of its episode."""
        model = self.get_data(env).model
        if find_converging_options(model):
            solver = SolverSettings(model)
            self._open_episode(env).solver = solver
            solver.converge()

    @contextmanager
    def with_own_solvers(self) -> Iterator[None]:
        """Give every environment its own solver's settings for the length of the block."""
        solvers = [episode.solver for episode in self._episodes.values() if episode.solver]
        for solver in solvers:
            solver.restore()
        try:
            yield
        finally:
            for solver in solvers:
                solver.converge()

    def clear_warnings(self, env: Any, kinds: list[int]) -> None:
        """Set MuJoCo's counts of these kinds of warning back to zero."""
        for route in self._routes:
            follow_route(env, route).warning.number[kinds] = 0

    def note_error(self, env: Any, message: str) -> None:
        """Record an error that MuJoCo raised, which makes the episode unsound."""
        self._open_episode(env).error_cause = explain_error(message)

    def explain_unsoundness(self, env: Any) -> str | None:
        """Say why an environment's physics was wrong, or give None if it was sound.

        MuJoCo carries on after wrong physics, which would pass for a fine step.
        """
        for route in self._routes:
            counts = follow_route(env, route).warning.number.tolist()
            if any(counts):
                cause = explain_warnings(counts)
                if cause:
                    return cause
        episode = self._episodes.get(id(env))
        return episode.error_cause if episode else None
