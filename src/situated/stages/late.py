"""What a delay and an inference latency share: a length in steps or milliseconds, and what fills the wait."""

import math
from collections.abc import Iterator
from typing import Annotated, ClassVar

import numpy as np

from situated.core.arrays import Floats, Ints, State
from situated.core.component import SignalValue, Sizes, numeric
from situated.core.errors import InputError, unknown
from situated.core.limits import MOST_DELAY
from situated.core.text import spell
from situated.stages.base import Site, Stage
from situated.worlds.abilities import AtRest, splitting_of


class Late(Stage):
    ALTERNATIVES: ClassVar = ({"steps"}, {"ms"})

    steps: (
        Annotated[int | tuple[int, ...], numeric(whole=True, least=0, most=MOST_DELAY, many=True, timed=True)] | None
    ) = None
    ms: Sizes | None = None
    """In place of `steps`, in a world whose step period is known."""
    fill: SignalValue | None = None
    """"first", "zero" or a value. Default: what the signal is taken to have been before step 0."""

    def _fill(self, site: Site) -> SignalValue:
        if self.fill is not None:
            return self.fill
        if site.slot == "goal" and isinstance(site.world, AtRest):
            return "the output at rest"
        return "first" if site.slot in ("goal", "sensor") or site.zero_kicks else "zero"

    def _in_steps(self, key: str, values: Floats, site: Site, *, may_split: bool = False) -> Floats:
        if self.ms is not None and site.world.spec.dt is None:
            raise InputError(f"ms needs the world's step period, which is not known: {site.world.spec.why_no_dt}.")
        period = 1.0 if self.ms is None or site.world.spec.dt is None else 1000 * site.world.spec.dt
        exact, steps = values / period, np.rint(values / period)
        if steps.max() > MOST_DELAY:
            raise InputError(f"{key} is more than {MOST_DELAY:,} steps, the limit for a delay. Shorten it.")
        whole = np.isclose(steps, exact, rtol=1e-9, atol=0)
        if not whole.all() and not (may_split and splitting_of(site.world)):
            value = values[~whole][0]
            below = period * math.floor(value / period)
            raise InputError(f"{key}: {value:g} is not a whole number of steps. Use {below:g} or {below + period:g}.")
        return np.where(whole, steps, exact)

    def _length(self, site: Site, *, may_split: bool = False, optional: bool = False) -> Floats:
        if (self.steps is None) == (self.ms is None) and not (self.steps is None and optional):
            raise InputError("give either steps or ms, and not both.")
        key, value = ("steps", self.steps or 0) if self.ms is None else ("ms", self.ms)
        return self._in_steps(key, site.spread(key, value), site, may_split=may_split)

    def _waiting(self, site: Site, length: Floats, *, waits: bool) -> State:
        """The parameters that every such stage has. `waits` says whether anything is ever late."""
        fill = self._fill(site)
        if self.fill is None and fill == "zero" and waits and not site.signal.has_neutral:
            raise InputError(
                "fill is missing. A discrete action has no neutral value, so say what the world gets until the "
                'first command arrives: an action such as fill = 0, or fill = "first".'
            )
        if isinstance(self.fill, str) and fill not in (words := ("first", "zero", *site.signal.symbols)):
            raise InputError(f"{unknown('fill', fill, words)} A number will do too.")
        named = self.fill in (None, "first", "zero")
        return {
            "steps": np.minimum(length, site.world.spec.horizon).astype(np.int32),
            "fraction": length % 1,
            "fill": site.signal.neutral[site.channels]
            if named
            else site.signal.values("fill", fill, site.channels.tolist()),
            "fill_with_first": np.array(fill == "first"),
            "fill_at_rest": np.array(self.fill is None),
        }

    def stays_in_range(self) -> bool:
        return self.fill in (None, "first")

    def conditions(self, site: Site) -> dict[str, str]:
        is_pose = self._fill(site) == "zero" and site.world.spec.commands_positions
        return {"delay_fill": f"{site.path}: {'the start pose' if is_pose else spell(self._fill(site), quote=False)}"}

    def warnings(self, site: Site) -> Iterator[str]:
        yield from super().warnings(site)
        fill, parameters = self._fill(site), self.parameters(site)
        if site.slot in ("actuator", "body") and self.fill not in (None, "first"):
            is_filled = self.timing(site).lateness > self.starts[0]
            if bounds := site.signal.range_missed(parameters["fill"][is_filled], site.channels[is_filled]):
                yield (
                    f"Until the first command arrives, {site.path} sends the fill of {spell(fill, quote=False)} that "
                    f"you gave it, which is outside {bounds}. To measure the delay without that kick, leave fill out."
                )

    def quantities(self) -> tuple[str, ...]:
        return ("steps",)

    def tally(self, state: State, ended: Ints, steps: int) -> Floats:
        """A fixed wait needs no counting: every sample that got through had that age."""
        late, fraction, (first, stop) = (state[key].take(ended, axis=1) for key in ("steps", "fraction", "window"))
        delivered = np.maximum(np.minimum(steps, stop) - np.maximum(first, late), 0)
        return np.array([(delivered * (late + fraction)).sum(axis=0), delivered.sum(axis=0)])
