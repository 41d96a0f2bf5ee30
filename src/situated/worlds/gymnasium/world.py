from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from situated.core.component import Entry, numeric
from situated.core.text import spell
from situated.usercode.loading import UserCode
from situated.worlds.base import Setting, Simulator, World

if TYPE_CHECKING:
    from situated.worlds.gymnasium.envs import Environments


class Gymnasium(World):
    """A Gymnasium environment, reset once per episode with the episode's seed."""

    ALTERNATIVES: ClassVar = ({"id"}, {"entry"})

    kind: Literal["gymnasium"] = "gymnasium"
    id: str | None = None
    """A registered id, such as "CartPole-v1"."""
    entry: Entry | None = None
    """A factory or an Env class."""
    kwargs: dict[str, Any] = Field(default_factory=dict)
    dt: Annotated[float, numeric(least=1e-12)] | None = None
    """The seconds that one `step()` lasts. Default: as measured, or failing that as the environment says."""
    compiled: bool = True
    """Run a compiled port where there is one. It is checked against the installed Gymnasium on every run."""
    deterministic: bool = False
    """Declares that the seed changes nothing, so that one episode is an exact result."""

    @model_validator(mode="after")
    def _names_one_environment(self) -> Self:
        if (self.id is None) == (self.entry is None):
            raise ValueError('give either id (such as "CartPole-v1") or entry (such as "env.py:make"), and not both')
        return self

    def open(self, setting: Setting) -> Simulator:
        from situated.worlds.gymnasium.making import drawing, make_first
        from situated.worlds.ports.choosing import port_of

        plain = self._factory(setting.code)
        factory = (lambda: drawing(plain())) if setting.renders else plain
        own = environments_of(make_first(factory), factory, self.id, setting, self.dt)
        own.spec = replace(own.spec, deterministic=self.deterministic)
        may_port = self.compiled and not setting.renders and not setting.reads_info
        return port_of(own, self.id, self.kwargs) if self.id and may_port else own

    def _factory(self, code: UserCode) -> Any:
        import gymnasium

        if self.id is None:
            factory = code.load(self.entry)
            return lambda: factory(**self.kwargs)
        name = self.id
        if ":" in name:
            code.enter_folder()
        return lambda: gymnasium.make(name, **self.kwargs)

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
