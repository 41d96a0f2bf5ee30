"""The `set` and `scale` stages: changes to a world's physical parameters."""

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from typing import Annotated, Any, Literal

import numpy as np

from situated.core.arrays import Floats, Mask, State
from situated.core.errors import InputError, format_list, unknown_name_error
from situated.core.fields import FieldCheck, is_number
from situated.core.text import format_value, truncate
from situated.stages.base import WorldStage
from situated.stages.site import Site
from situated.worlds.abilities import Tunable

OPERANDS = "operands"
"""The key, in a stage's `parameters`, of the new values or factors: one for each name in `tunes`."""
NOMINAL = "nominal"
"""The key, in a stage's `parameters`, of the world's unchanged values: one for each name in `tunes`."""

_LARGEST = 1e300
"""The bound on an operand's magnitude. A much larger integer would not fit in a float."""


class _Physics(WorldStage):
    """A stage that changes the world's parameters by name. A name may stand for several, as `mass` does."""

    named: Annotated[dict[str, float], FieldCheck(dict, "a number for each name", {"type": "object"})]
    """A number for each name. In a study these stand among the stage's keys, as in `body.set.masscart = 2.0`."""

    @classmethod
    def gather_keys(cls, table: dict[str, Any], path: str) -> dict[str, Any]:
        stage_keys = set(cls.study_keys()) - {"named"}
        named = {}
        for name in sorted(table.keys() - stage_keys):
            value = table[name]
            if not (is_number(value) and abs(value) < _LARGEST):
                raise InputError(f"{path}.{name} = {truncate(format_value(value))}: must be a finite number.")
            named[name] = float(value)
        other_keys = {key: value for key, value in table.items() if key in stage_keys}
        return other_keys | {"named": named}

    @abstractmethod
    def changed(self, old: Floats, operand: Floats) -> Floats:
        """Give the new values of parameters, from their `old` ones and the values or factors that the study gives."""

    def parameters(self, site: Site) -> State:
        if self.channels is not None or not self.named:
            raise InputError(f"name the parameters to change, and no channels: {site.path}.NAME = 2.0")
        world = self._tunable_world(site)
        if self.kind == "set" and "mass" in self.named:
            self._check_one_mass(site)
        names = self.tunes(site)
        operands = np.array([value for name, value in self.named.items() for _ in self._members(name, site)])
        nominal = np.array([world.physics[name] for name in names])
        for name, value in zip(names, self.changed(nominal, operands).tolist(), strict=True):
            world.check_parameter(name, value)
        return {OPERANDS: operands, NOMINAL: nominal}

    def _check_one_mass(self, site: Site) -> None:
        """Refuse to set `mass` where it stands for several bodies."""
        bodies = self._members("mass", site)
        if len(bodies) > 1:
            physics = self._tunable_world(site).physics
            total_mass = sum(physics[body] for body in bodies)
            raise InputError(
                f"mass stands for {len(bodies)} bodies, of {total_mass:.4g} kg in all. "
                f"Multiply them with scale.mass, or set one of {format_list(bodies)}."
            )

    def has_zero_strength(self, parameters: State) -> bool:
        nominal = parameters[NOMINAL]
        return np.array_equal(self.changed(nominal, parameters[OPERANDS]), nominal)

    def structure(self, parameters: State) -> Hashable:
        return tuple(self.named)

    def _tunable_world(self, site: Site) -> Tunable:
        """Give the site's world. In one that has no parameters, the first name is refused as unknown."""
        if not isinstance(site.world, Tunable):
            raise unknown_name_error("parameter", next(iter(self.named)), ())
        return site.world

    def _members(self, name: str, site: Site) -> tuple[str, ...]:
        """Find the world's parameters that a name stands for."""
        return self._tunable_world(site).members(name, to_set=self.kind == "set")

    def tunes(self, site: Site) -> tuple[str, ...]:
        return tuple(member for name in self.named for member in self._members(name, site))

    def tune(self, state: State, physics: State, acting: Mask, site: Site) -> None:
        for name, operand in zip(self.tunes(site), state[OPERANDS], strict=True):
            physics[name] = np.where(acting, self.changed(physics[name], operand), physics[name])

    def warnings(self, site: Site) -> Iterator[str]:
        yield from super().warnings(site)
        world = self._tunable_world(site)
        side_effects = [world.side_effect(name) for name in self.tunes(site)]
        for side_effect in dict.fromkeys(side_effects):
            if side_effect:
                yield f"{site.path} {side_effect}"


class Set(_Physics):
    """Gives each named parameter a new value."""

    kind: Literal["set"] = "set"

    def changed(self, old: Floats, operand: Floats) -> Floats:
        return operand


class Scale(_Physics):
    """Multiplies each named parameter."""

    kind: Literal["scale"] = "scale"

    def changed(self, old: Floats, operand: Floats) -> Floats:
        return old * operand
