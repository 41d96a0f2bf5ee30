"""Noise and bias on channels for which there is no rule of thumb, each on the scale of its own size.

Channels that are known to share a unit and a size have their faults in that unit. Otherwise a fault is a share of every
channel's size, and its stage has those sizes as its `scale`.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from situated.commands.scan.catalogue.entry import Entry, Family, Omission
from situated.commands.scan.catalogue.sizes import ReadingSizes
from situated.commands.scan.catalogue.traces import Traces
from situated.core.component import Table
from situated.core.errors import InputError, format_list, prefix_errors
from situated.core.fields import CHANNELS
from situated.core.rounding import round_to_digits
from situated.engine.plan.plan import Plan

SHARE_OF_RANGE = "of range"
"""The unit of a fault that is a share of each channel's size."""

_EXPECTED = 0.01
_FURTHEST = 2
"""How far a fault is expected to go, and how far it is taken, in multiples of a channel's size."""
_DIGITS = 4
"""The significant digits of a size. A search rounds its levels more coarsely, so no unit gains by this rounding."""
_KEYS_IN_OWN_UNITS = ("from", "to", "expected", "unit")
"""A study that changes one of these keys of a fault, and gives no `scale`, means the reading's own units."""
_PROBING_OFFSETS = (1, -1000)
"""The biases that show whether a controller reads a channel, in multiples of its magnitude or of 1."""
_PROBING_EPISODES = 3


class Sensed(NamedTuple):
    """The channels of the reading that a noise or a bias acts on."""

    channels: list[int]
    stage_keys: dict[str, Any]
    """What a stage needs, if anything, to act on just those."""


class _Side(NamedTuple):
    """A noise, or one direction of a bias."""

    name: str
    path: str
    kind: str
    sign: int


@dataclass(frozen=True, kw_only=True)
class SizedErrors:
    """The noise and the bias of some channels."""

    sizes: ReadingSizes
    name: str
    """The start of the faults' names, as `sensor` is of `sensor-noise`."""
    stage_name: str
    """The start of their stages' names."""
    unit: str
    """The unit that all the channels have, if that is known."""
    find_sensed: Callable[[], Sensed]

    def as_family(self) -> Family:
        return Family(tuple(side.name for side in self._sides), self._make, remainder=self._name_of_still)

    @property
    def _plan(self) -> Plan:
        return self.sizes.trials.plan

    @property
    def _name_of_still(self) -> str:
        return f"{self.name}-still-channels"

    @property
    def _sides(self) -> list[_Side]:
        bias_path = f"sensor.{self.stage_name}-bias.offset"
        return [
            _Side(f"{self.name}-noise", f"sensor.{self.stage_name}-noise.std", "noise", 1),
            _Side(f"{self.name}-bias-low", bias_path, "bias", -1),
            _Side(f"{self.name}-bias-high", bias_path, "bias", 1),
        ]

    def _make(self, wanted: Collection[str]) -> Iterator[Entry | Omission]:
        still: dict[int, None] = {}
        for side in self._sides:
            if side.name not in wanted:
                continue
            sensed = self._find_channels(side)
            if not sensed.channels:
                yield Omission(side.name, "no sensor gives a number for it to act on")
            elif "scale" in self._read_stage_keys(side):
                yield self._in_shares(side, sensed, reason="a hundredth of the scale that the study gives")
            elif self._has_own_levels(side):
                yield self._in_own_units(side, sensed)
            elif not self.sizes.sizes[sensed.channels].any():
                yield self._omit_still(side.name, sensed.channels)
            elif self._share_one_size(sensed):
                yield self._on_one_scale(side, sensed)
            else:
                still |= {channel: None for channel in sensed.channels if not self.sizes.sizes[channel]}
                scaled = sensed._replace(stage_keys=sensed.stage_keys | {"scale": self._list_scales(sensed)})
                yield self._in_shares(side, scaled, reason="a hundredth of each channel's range in trial episodes")
        if still:
            yield self._omit_still(self._name_of_still, list(still))

    def _read_changes(self, side: _Side) -> Table:
        """Give the keys by which the study changes a built-in fault."""
        table = self._plan.study.scan.get(side.name)
        if table is None or "path" in table:
            return {}
        return table

    def _read_stage_keys(self, side: _Side) -> Table:
        keys = self._read_changes(side).get("with")
        return keys if isinstance(keys, dict) else {}  # Anything else is refused later, as any wrong key is.

    def _find_channels(self, side: _Side) -> Sensed:
        chosen = self._read_stage_keys(side).get("channels")
        if chosen is None:
            return self.find_sensed()
        with prefix_errors(f"scan.{side.name}.with"):
            try:
                channels = CHANNELS.check(chosen)
            except ValueError as error:
                raise InputError(f"channels {error}.") from None
            return Sensed(list(self._plan.spec.reading.select_channels(channels)), {"channels": chosen})

    def _has_own_levels(self, side: _Side) -> bool:
        """Say whether the study gives levels in the reading's own units. Both sides of a bias must have one unit."""
        for other in self._sides:
            if other.path == side.path and "scale" not in self._read_stage_keys(other):
                changes = self._read_changes(other)
                if any(key in changes for key in _KEYS_IN_OWN_UNITS):
                    return True
        return False

    def _share_one_size(self, sensed: Sensed) -> bool:
        """Say whether the channels are a single one, or the axes of one of a robot's sensors."""
        spec = self._plan.spec
        if len(sensed.channels) == 1:
            return True
        sensors = spec.robot.sensors if spec.robot and self.unit else ()
        return any(set(sensed.channels) <= set(spec.reading.select_channels([sensor.key])) for sensor in sensors)

    def _list_scales(self, sensed: Sensed) -> list[float]:
        """Give the size of each channel of the stage. With a value for each, it spares a last action only by a zero."""
        spec = self._plan.spec
        channels = sensed.channels
        if "channels" not in sensed.stage_keys:
            channels = [channel for channel in range(spec.reading.width) if channel not in spec.not_sensors]
        sizes = np.where(np.isin(channels, sensed.channels), self.sizes.sizes[channels], 0)
        return [_round(size) for size in sizes]

    def _in_shares(self, side: _Side, sensed: Sensed, reason: str) -> Entry:
        return Entry(
            name=side.name,
            path=side.path,
            ends=(0, side.sign * _FURTHEST),
            unit=SHARE_OF_RANGE,
            expected=side.sign * _EXPECTED,
            reason=reason,
            others={"kind": side.kind, **sensed.stage_keys},
        )

    def _on_one_scale(self, side: _Side, sensed: Sensed) -> Entry:
        size = side.sign * self.sizes.sizes[sensed.channels].max()
        in_shares = self._in_shares(side, sensed, reason="a hundredth of the reading's range in trial episodes")
        return in_shares._replace(ends=(0, _round(_FURTHEST * size)), unit=self.unit, expected=_round(_EXPECTED * size))

    def _in_own_units(self, side: _Side, sensed: Sensed) -> Entry:
        """Give a fault that adds one amount to every channel, as the study's own levels mean it to."""
        sizes = self.sizes.sizes[sensed.channels]
        largest = max(sizes.max(), self.sizes.peaks[sensed.channels].max())
        if not largest:
            largest = 1
        entry = self._on_one_scale(side, sensed)._replace(ends=(0, _round(side.sign * _FURTHEST * largest)))
        if sizes.any() and self._share_one_size(sensed):
            return entry
        return entry._replace(
            expected=None,
            reason=None,
            why_none_expected="the study gives its levels in the reading's own units, in which no rule of thumb holds",
        )

    def _omit_still(self, name: str, channels: list[int]) -> Omission:
        """Leave out a fault on channels that nothing moved. That may matter if the controller reads them."""
        names = self._plan.spec.reading.names
        listed = format_list(names[channel] if names else channel for channel in channels)
        fact = f"nothing moved the reading's channels [{listed}] in trial episodes"
        if not self._is_read(channels):
            return Omission(name, f"{fact}, and the controller does not read them")
        return Omission(
            name,
            f"{fact}, so noise and bias have no scale there. Give each channel's range as with.scale under "
            f"[scan.{self.name}-noise] and both biases, or list those that are no sensors in world.not_sensors",
            may_matter=True,
        )

    def _is_read(self, channels: list[int]) -> bool:
        """Say whether a large bias on some channels changes any command."""
        trials = self.sizes.trials
        magnitudes = np.maximum(1, self.sizes.peaks[channels])
        episodes = trials.pick_episodes(trials.bind({}), _PROBING_EPISODES)
        unbiased = Traces(trials, episodes, self._plan.spec.horizon)
        for offset in _PROBING_OFFSETS:
            stage = {"kind": "bias", "channels": channels, "offset": (offset * magnitudes).tolist()}
            changes = {f"sensor.trial-bias.{key}": value for key, value in stage.items()}
            if not trials.accepts(changes):
                return True
            difference = unbiased.compare_with(trials.bind(changes))
            if difference.in_commands or difference.in_scoring:  # A controller that raises sends no command.
                return True
        return False


def _round(value: float) -> float:
    return round_to_digits(value, _DIGITS)
