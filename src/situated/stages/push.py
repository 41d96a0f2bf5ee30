from collections.abc import Hashable, Iterator
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from situated.core.arrays import Mask, State
from situated.core.component import FieldCheck, PerChannel, is_number
from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.stages.base import Site, WorldStage
from situated.worlds.abilities import Forceable, Pushable


def _in_space(value: Any) -> tuple[float, ...]:
    if not (isinstance(value, list) and len(value) == 3 and all(is_number(x) and abs(x) < 1e300 for x in value)):
        raise ValueError("must be three finite numbers, along the world's x, y and z, such as [10, 0, 0]")
    return tuple(map(float, value))


_InSpace = Annotated[tuple[float, ...], FieldCheck(_in_space, "three numbers", {"type": "array"})]


class Push(WorldStage):
    """Adds `size` to the true state once, before the reading of step `start`. Or, in MuJoCo, acts as a force."""

    ALTERNATIVES: ClassVar = ({"size", "channels"}, {"force", "torque", "body"})

    kind: Literal["push"] = "push"
    size: PerChannel | None = None
    force: _InSpace | None = None
    """In newtons, at the body's centre of mass, from step `start` until `stop`. Default: for one step."""
    torque: _InSpace | None = None
    body: str | None = None
    """Default: the first that can move."""

    def parameters(self, site: Site) -> State:
        is_force = self.force is not None or self.torque is not None
        if is_force == (self.size is not None) or (self.channels if is_force else self.body):
            raise InputError("give either size (with any channels), or force or torque (with any body).")
        if self.size is None:
            if not isinstance(site.world, Forceable):
                raise InputError(
                    "only a MuJoCo world takes a force or a torque. Give size, which is added to the state."
                )
            wrench = [*(self.force or (0.0,) * 3), *(self.torque or (0.0,) * 3)]
            return {"change": np.array(wrench), "body": np.array(site.world.body(self.body))}
        if not isinstance(site.world, Pushable):
            raise InputError("this world's state cannot be pushed. Disturb it with actuator.bias, start and stop.")
        change = np.zeros(site.signal.width)
        change[site.channels] = site.spread("size", self.size)
        site.world.check_push(change)
        return {"change": change}

    def has_zero_strength(self, parameters: State) -> bool:
        return not parameters["change"].any()

    def structure(self, parameters: State) -> Hashable:
        return self.size is None

    def length(self) -> int | None:
        return 1 if self.size is not None else None if self.stop else self.duration or 1

    def is_disturbance(self) -> bool:
        return True

    def warnings(self, site: Site) -> Iterator[str]:
        yield from super().warnings(site)
        if self.size is not None and (self.stop not in (None, self.window()[1]) or self.duration not in (None, 1)):
            given = f"stop = {self.stop}" if self.stop else f"duration = {self.duration}"
            yield f"{site.path} is added to the state once, so {given} does not prolong it."

    def before_reading(self, state: State, world: State, acting: Mask, site: Site, lanes: Lanes) -> None:
        pushed = acting & state["change"].any(axis=0)
        if self.size is None and isinstance(site.world, Forceable):
            site.world.exert(state["body"], state["change"], pushed, lanes)
        elif isinstance(site.world, Pushable):
            site.world.push(world, state["change"], pushed, lanes)
