"""The `gymnasium` world as a study declares it, and the choice of a simulator for it.

Gymnasium and MuJoCo are slow to import, so this module imports them, and all that uses them, only when it needs them.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from situated.core.errors import InputError, prefix_errors
from situated.core.fields import Entry, Period
from situated.core.text import format_value
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting, Simulator, Task, World

if TYPE_CHECKING:
    from situated.worlds.gymnasium.envs import Environments
    from situated.worlds.gymnasium.vector import VectorEnvironments


class GymnasiumTask(Task):
    """One task of a Gymnasium world: how its environment is made and reset."""

    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for making the environment, on top of the world's."""
    options: dict[str, Any] | None = None
    """The `options` that the environment's `reset` is given."""
    prompt: str | None = None
    """The prompt for a policy server, in place of the controller's."""


class Gymnasium(World):
    """A Gymnasium environment, reset once per episode with the episode's seed."""

    TASK = GymnasiumTask
    ALTERNATIVES: ClassVar = ({"id"}, {"entry"})

    kind: Literal["gymnasium"] = "gymnasium"
    id: str | None = None
    """A registered id, such as "CartPole-v1"."""
    entry: Entry | None = None
    """A factory or an Env class. It may give Gymnasium's `VectorEnv` or Stable-Baselines3's `VecEnv`."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments for making the environment."""
    dt: Period | None = None
    """The seconds that one `step()` lasts. Default: as measured, or failing that as the environment says."""
    compiled: bool = True
    """Run a compiled port where there is one. It is checked against the installed Gymnasium on every run."""
    deterministic: bool = False
    """Declares that the seed changes nothing, so that one episode is an exact result."""
    as_wrapped: bool | None = None
    """Declares that normalising wrappers are meant to stay as they are, with their units and their rewards."""

    @model_validator(mode="after")
    def _names_one_environment(self) -> Self:
        if (self.id is None) == (self.entry is None):
            raise ValueError('give either id (such as "CartPole-v1") or entry (such as "env.py:make"), and not both')
        return self

    def open(self, setting: Setting) -> Simulator:
        from situated.worlds.gymnasium.envs import Environments
        from situated.worlds.ports.choosing import choose_simulator

        setting = replace(setting, as_wrapped=bool(self.as_wrapped))
        tasks = {name: task for name, task in setting.tasks.items() if isinstance(task, GymnasiumTask)}
        are_made_alike = not any(task.kwargs or task.options is not None for task in tasks.values())
        if are_made_alike:
            simulator = self._open_task(setting, GymnasiumTask(), allows_vector=not tasks)
        else:
            simulator = self._open_each_task(setting, tasks)
        simulator.spec = replace(simulator.spec, deterministic=self.deterministic)
        if not isinstance(simulator, Environments):
            return simulator
        prompts = tuple(task.prompt for task in tasks.values())
        simulator.spec = replace(simulator.spec, tasks=max(len(tasks), 1), prompts=prompts)
        may_use_port = self.compiled and are_made_alike and not setting.renders and not setting.reads_info
        if self.id and may_use_port:
            return choose_simulator(simulator, self.id, self.kwargs)
        return simulator

    def _open_each_task(self, setting: Setting, tasks: dict[str, GymnasiumTask]) -> "Environments":
        """Open tasks whose environments are made in different ways, as one simulator."""
        from situated.worlds.gymnasium.envs import Environments

        combined = None
        for name, task in tasks.items():
            place = f"tasks.{name}" if name else ""
            with prefix_errors(place):
                simulator = self._open_task(setting, task, allows_vector=False)
                assert isinstance(simulator, Environments)
                if combined is None:
                    combined = simulator
                else:
                    combined.add_task(simulator)
        assert combined is not None
        return combined

    def _open_task(
        self, setting: Setting, task: GymnasiumTask, *, allows_vector: bool
    ) -> "Environments | VectorEnvironments":
        """Make and try a task's first environment, and give the simulator that suits it."""
        from situated.worlds.gymnasium.making import make_first
        from situated.worlds.gymnasium.training_wrappers import check_statistics
        from situated.worlds.gymnasium.vector import VectorEnvironments
        from situated.worlds.gymnasium.vector_apis import find_vector_class

        factory = self._make_factory(setting, task)
        first = make_first(factory)
        if not self.as_wrapped:
            check_statistics(first)
        vector_class = find_vector_class(first)
        if vector_class is None:
            return open_environments(first, factory, self.id, setting, self.dt)
        if not allows_vector:
            first.close()
            raise InputError("a vector environment takes no [tasks]. Give each task a study of its own.")
        return VectorEnvironments(vector_class(first), factory, setting, self.dt)

    def _make_factory(self, setting: Setting, task: GymnasiumTask) -> Callable[[], Any]:
        """Give a function that makes one environment of a task, set up for the study."""
        import gymnasium

        from situated.worlds.gymnasium.making import enable_drawing, set_reset_options
        from situated.worlds.gymnasium.training_wrappers import stop_training

        if self.id is None:
            construct = setting.code.load(self.entry)
        else:
            if ":" in self.id:  # Gymnasium will import the module that the id names.
                setting.code.enter_folder()
            construct = partial(gymnasium.make, self.id)

        def make() -> Any:
            env = construct(**(self.kwargs | task.kwargs))
            if not self.as_wrapped:
                stop_training(env)
            if task.options is not None:
                set_reset_options(env, task.options)
            if setting.renders:
                enable_drawing(env)
            return env

        return make

    def registration(self) -> str:
        import gymnasium

        if self.id is None:
            return ""
        _, _, registered_id = self.id.rpartition(":")
        spec = gymnasium.registry.get(registered_id)
        if spec is None:
            return ""
        return format_value([spec.entry_point, spec.kwargs, spec.max_episode_steps])

    def names_code(self) -> bool:
        return self.id is None or ":" in self.id

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        if not self.names_code():
            return {}
        entry = self.entry if self.id is None else self.id
        return code.fingerprint(entry)


def open_environments(
    first: Any, factory: Callable[[], Any], name: str | None, setting: Setting, dt: float | None
) -> "Environments":
    """Try an environment, and give a simulator of it, which knows of MuJoCo if the environment holds a simulation.

    Args:
        first: An environment that is made already, and is no vector.
        factory: Makes another like it.
        name: Its registered id, if the study gives one.
        setting: What the study asks of the world.
        dt: The seconds that a step lasts, if the study declares them.
    """
    from situated.worlds.gymnasium.envs import Environments
    from situated.worlds.gymnasium.trial import try_environment

    trial = try_environment(first, setting.seeds)
    if not trial.routes:
        return Environments(first, factory, name, setting, trial, dt)
    from situated.worlds.gymnasium.mujoco_envs import MujocoEnvironments

    return MujocoEnvironments(first, factory, name, setting, trial, dt)
