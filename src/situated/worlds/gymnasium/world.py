from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from situated.core.component import Entry, Period
from situated.core.errors import InputError, located
from situated.core.text import spell
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting, Simulator, Task, World

if TYPE_CHECKING:
    from situated.worlds.gymnasium.envs import Environments


class GymnasiumTask(Task):
    kwargs: dict[str, Any] = Field(default_factory=dict)
    """On top of the world's."""
    options: dict[str, Any] | None = None
    """For `reset`."""
    prompt: str | None = None
    """For a policy server, in place of the controller's."""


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
        from situated.worlds.gymnasium.making import make_first
        from situated.worlds.gymnasium.training_wrappers import check_statistics
        from situated.worlds.gymnasium.vector import VectorEnvironments
        from situated.worlds.gymnasium.vector_apis import vector_kind
        from situated.worlds.ports.choosing import port_of

        setting = replace(setting, as_wrapped=bool(self.as_wrapped))
        tasks = {name: task for name, task in setting.tasks.items() if isinstance(task, GymnasiumTask)}
        are_made_alike = not any(task.kwargs or task.options is not None for task in tasks.values())
        worlds = []
        for name, task in [("", GymnasiumTask())] if are_made_alike else tasks.items():
            with located(name and f"tasks.{name}"):
                factory = self._factory(setting, task)
                first = make_first(factory)
                if not self.as_wrapped:
                    check_statistics(first)
                if kind := vector_kind(first):
                    if tasks:
                        first.close()
                        raise InputError("a vector environment takes no [tasks]. Give each task a study of its own.")
                    vector = VectorEnvironments(kind(first), factory, setting, self.dt)
                    vector.spec = replace(vector.spec, deterministic=self.deterministic)
                    return vector
                worlds.append(environments_of(first, factory, self.id, setting, self.dt))
                if len(worlds) > 1:
                    worlds[0].add_task(worlds[-1])
        own, prompts = worlds[0], tuple(task.prompt for task in tasks.values())
        own.spec = replace(own.spec, deterministic=self.deterministic, tasks=len(tasks) or 1, prompts=prompts)
        may_port = self.compiled and are_made_alike and not setting.renders and not setting.reads_info
        return port_of(own, self.id, self.kwargs) if self.id and may_port else own

    def _factory(self, setting: Setting, task: GymnasiumTask) -> Callable[[], Any]:
        import gymnasium

        from situated.worlds.gymnasium.making import drawing, with_options
        from situated.worlds.gymnasium.training_wrappers import stop_training

        if self.id is not None and ":" in self.id:
            setting.code.enter_folder()
        maker = setting.code.load(self.entry) if self.id is None else partial(gymnasium.make, self.id)

        def make() -> Any:
            env = maker(**self.kwargs | task.kwargs)
            if not self.as_wrapped:
                stop_training(env)
            env = env if task.options is None else with_options(env, task.options)
            return drawing(env) if setting.renders else env

        return make

    def registration(self) -> str:
        import gymnasium

        spec = gymnasium.registry.get((self.id or "").rpartition(":")[2])
        return spell([spec.entry_point, spec.kwargs, spec.max_episode_steps]) if spec else ""

    def names_code(self) -> bool:
        return self.id is None or ":" in self.id

    def fingerprint(self, code: UserCode) -> dict[str, str]:
        return code.fingerprint(self.id or self.entry) if self.names_code() else {}


def environments_of(
    first: Any, factory: Callable[[], Any], name: str | None, setting: Setting, dt: float | None
) -> "Environments":
    from situated.worlds.gymnasium.envs import Environments
    from situated.worlds.gymnasium.trial import try_environment

    trial = try_environment(first, setting.seeds)
    if not trial.routes:
        return Environments(first, factory, name, setting, trial, dt)
    from situated.worlds.gymnasium.mujoco_envs import MujocoEnvironments

    return MujocoEnvironments(first, factory, name, setting, trial, dt)
