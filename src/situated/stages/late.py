"""What a delay and an inference latency share: a length in steps or milliseconds, and what fills the wait."""

import math
from collections.abc import Iterator
from typing import Annotated, ClassVar

import numpy as np

from situated.core.arrays import Floats, Ints, State
from situated.core.draws import Keys
from situated.core.errors import InputError, unknown_name_error
from situated.core.fields import SignalValue, Sizes, numeric
from situated.core.limits import MOST_DELAY
from situated.core.text import format_value
from situated.core.times import round_time
from situated.stages.base import Stage
from situated.stages.site import Site
from situated.worlds.abilities import AtRest

_ROUNDING = 1e-9
"""A length is a whole number of steps if it is within this share of one."""

_Steps = Annotated[int | tuple[int, ...], numeric(whole=True, least=0, most=MOST_DELAY, many=True, timed=True)]


class Late(Stage):
    """A stage that makes its signal late, and so must give something else until the first sample arrives."""

    ALTERNATIVES: ClassVar = ({"steps"}, {"ms"})

    steps: _Steps | None = None
    """How late the signal is."""
    ms: Sizes | None = None
    """In place of `steps`, in a world whose step period is known."""
    fill: SignalValue | None = None
    """"first", "zero" or a value. Default: what the signal is taken to have been before step 0."""

    def _fill_at(self, site: Site) -> SignalValue:
        """Give `fill`, or its default at this site. "the output at rest" is only a description, for reports."""
        if self.fill is not None:
            return self.fill
        if site.slot == "goal" and isinstance(site.world, AtRest):
            return "the output at rest"
        if site.slot in ("goal", "sensor") or site.zero_is_a_kick:
            return "first"
        return "zero"

    def _step_in_own_unit(self, site: Site) -> float:
        """Give the length of a step in the unit that the stage is given in: milliseconds or steps."""
        if self.ms is None:
            return 1.0
        spec = site.world.spec
        if spec.dt is None:
            raise InputError(f"ms needs the world's step period, which is not known: {spec.why_no_dt}.")
        return 1000 * spec.dt

    def _may_split(self, key: str | int, site: Site) -> bool:
        """Say whether the length that a key gives may end inside a step."""
        return False

    def spacing(self, keys: Keys, site: Site) -> float | None:
        is_a_length = keys[0] in ("ms", "jitter") and "weights" not in keys
        if is_a_length and not self._may_split(keys[0], site):
            return round_time(self._step_in_own_unit(site))
        return None

    def _to_steps(self, key: str, lengths: Floats, site: Site) -> Floats:
        """Turn the `lengths` that a key gives, in the stage's own unit, into steps."""
        period = self._step_in_own_unit(site)
        exact = lengths / period
        nearest = np.rint(exact)
        if nearest.max() > MOST_DELAY:
            raise InputError(f"{key} is more than {MOST_DELAY:,} steps, the limit for a delay. Shorten it.")
        is_whole = np.abs(nearest - exact) <= _ROUNDING * exact
        if not is_whole.all() and not self._may_split(key, site):
            length = lengths[~is_whole][0]
            below = period * math.floor(length / period)
            raise InputError(f"{key}: {length:g} is not a whole number of steps. Use {below:g} or {below + period:g}.")
        return np.where(is_whole, nearest, exact)

    def _lateness(self, site: Site, *, is_optional: bool = False) -> Floats:
        """Give each channel's `steps` or `ms`, in steps. If that `is_optional`, giving neither means zero."""
        lengths: float | tuple[float, ...]
        if self.ms is not None and self.steps is None:
            key = "ms"
            lengths = self.ms
        elif self.ms is None and self.steps is not None:
            key = "steps"
            lengths = self.steps
        elif self.ms is None and is_optional:
            key = "steps"
            lengths = 0
        else:
            raise InputError("give either steps or ms, and not both.")
        return self._to_steps(key, site.spread(key, lengths), site)

    def _shared_parameters(self, site: Site, lateness: Floats, *, is_ever_late: bool) -> State:
        """Give the parameters that every such stage has, for each channel's `lateness` in steps."""
        fill = self._fill_at(site)
        if self.fill is None and fill == "zero" and is_ever_late and not site.signal.has_neutral:
            raise InputError(
                "fill is missing. A discrete action has no neutral value, so say what the world gets until the "
                'first command arrives: an action such as fill = 0, or fill = "first".'
            )
        words = ("first", "zero", *site.signal.symbols)
        if isinstance(self.fill, str) and fill not in words:
            raise InputError(f"{unknown_name_error('fill', fill, words)} A number will do too.")
        if self.fill in (None, "first", "zero"):
            fill_values = site.signal.neutral[site.channels]
        else:
            fill_values = site.signal.parse_values("fill", fill, site.channels.tolist())
        return {
            "steps": np.minimum(lateness, site.world.spec.horizon).astype(np.int32),
            "fraction": lateness % 1,
            "fill": fill_values,
            "fill_with_first": np.array(fill == "first"),
            "fill_at_rest": np.array(self.fill is None),
        }

    def stays_in_range(self) -> bool:
        return self.fill in (None, "first")

    def conditions(self, site: Site) -> dict[str, str]:
        fill = self._fill_at(site)
        if fill == "zero" and site.world.spec.commands_positions:
            description = "the start pose"
        else:
            description = format_value(fill, quote=False)
        return {"delay_fill": f"{site.path}: {description}"}

    def warnings(self, site: Site) -> Iterator[str]:
        yield from super().warnings(site)
        if not site.on_command or self.fill in (None, "first"):
            return
        earliest_start, _ = self.starts
        is_filled = self.timing(site).lateness > earliest_start
        fill_values = self.parameters(site)["fill"]
        if missed_range := site.signal.describe_missed_range(fill_values[is_filled], site.channels[is_filled]):
            fill = format_value(self.fill, quote=False)
            yield (
                f"Until the first command arrives, {site.path} sends the fill of {fill} that you gave it, which is "
                f"outside {missed_range}. To measure the delay without that kick, leave fill out."
            )

    def quantities(self) -> tuple[str, ...]:
        return ("steps",)

    def tally(self, state: State, ended: Ints, steps: int) -> Floats:
        """Give the total age of the samples that got through, and their number.

        A fixed wait needs no counting, since every such sample had the same age.
        """
        whole_steps = state["steps"].take(ended, axis=1)
        fraction = state["fraction"].take(ended, axis=1)
        first, stop = state["window"].take(ended, axis=1)
        delivered = np.maximum(np.minimum(steps, stop) - np.maximum(first, whole_steps), 0)
        total_age = (delivered * (whole_steps + fraction)).sum(axis=0)
        return np.array([total_age, delivered.sum(axis=0)])
