"""`set` and `scale`: changes to a world's physical parameters."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from typing import Annotated, Any, Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.component import FieldCheck, is_number
from situated.core.errors import InputError, listing, unknown
from situated.core.text import brief, spell
from situated.stages.base import Site, WorldStage
from situated.worlds.abilities import Tunable


class _Physics(WorldStage):
    named: Annotated[dict[str, float], FieldCheck(dict, "a number for each name", {"type": "object"})]
    """In a study these stand beside the stage's other keys, as in `body.set.masscart = 2.0`."""

    @classmethod
    def gathered(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        own = set(cls.study_keys()) - {"named"}
        named = {name: table[name] for name in sorted(table.keys() - own)}
        for name, value in named.items():
            if not is_number(value) or not abs(value) < 1e300:
                raise InputError(f"{path}.{name} = {brief(spell(value))}: must be a finite number.")
        return {key: table[key] for key in table.keys() & own} | {"named": {name: float(named[name]) for name in named}}

    @abstractmethod
    def changed(self, old: Floats, given: Floats) -> Floats: ...

    def parameters(self, site: Site) -> State:
        if self.channels is not None or not self.named:
            raise InputError(f"name the parameters to change, and no channels: {site.path}.NAME = 2.0")
        world = self._world(site)
        if self.kind == "set" and "mass" in self.named and len(bodies := self._members("mass", site)) > 1:
            raise InputError(
                f"mass stands for {len(bodies)} bodies, of {sum(map(world.physics.__getitem__, bodies)):.4g} kg in "
                f"all. Multiply them with scale.mass, or set one of {listing(bodies)}."
            )
        given = np.array([value for name, value in self.named.items() for _ in self._members(name, site)])
        nominal = np.array([world.physics[name] for name in self.tunes(site)])
        for name, value in zip(self.tunes(site), self.changed(nominal, given).tolist(), strict=True):
            world.check_parameter(name, value)
        return {"given": given, "nominal": nominal}

    def has_zero_strength(self, parameters: State) -> bool:
        return np.array_equal(self.changed(parameters["nominal"], parameters["given"]), parameters["nominal"])

    def structure(self, parameters: State) -> Hashable:
        return tuple(self.named)

    def _world(self, site: Site) -> Tunable:
        if not isinstance(site.world, Tunable):
            raise unknown("parameter", next(iter(self.named)), ())
        return site.world

    def _members(self, name: str, site: Site) -> tuple[str, ...]:
        return self._world(site).members(name, to_set=self.kind == "set")

    def tunes(self, site: Site) -> tuple[str, ...]:
        return tuple(member for name in self.named for member in self._members(name, site))

    def tune(self, state: State, physics: State, acting: Mask, site: Site) -> None:
        for name, given in zip(self.tunes(site), state["given"], strict=True):
            physics[name] = np.where(acting, self.changed(physics[name], given), physics[name])

    def warnings(self, site: Site) -> Iterator[str]:
        yield from super().warnings(site)
        for effect in dict.fromkeys(filter(None, map(self._world(site).side_effect, self.tunes(site)))):
            yield f"{site.path} {effect}"


class Set(_Physics):
    """Gives each named parameter a new value."""

    kind: Literal["set"] = "set"

    def changed(self, old: Floats, given: Floats) -> Floats:
        return given


class Scale(_Physics):
    """Multiplies each named parameter."""

    kind: Literal["scale"] = "scale"

    def changed(self, old: Floats, given: Floats) -> Floats:
        return old * given
