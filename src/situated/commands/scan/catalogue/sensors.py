"""Noise and bias on each sensor that a robot's controller reads. They follow from the robot's description."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from situated.commands.scan.catalogue.entry import Entry, Family, ready_made, two_sided
from situated.commands.scan.catalogue.sized_errors import Sensed, SizedErrors
from situated.commands.scan.catalogue.sizes import ReadingSizes
from situated.core.robot import STOCK_QUANTITIES, ErrorLevels, Sensor
from situated.engine.plan.plan import Plan


class _Kind(NamedTuple):
    """The sensors that measure one quantity. They share their faults."""

    name: str
    sensors: Sequence[Sensor]

    @property
    def unit(self) -> str:
        return " or ".join(dict.fromkeys(unit for sensor in self.sensors for unit in sensor.unit.split(" or ")))

    @property
    def keys(self) -> list[str]:
        return [sensor.key for sensor in self.sensors]

    @property
    def biased_channels(self) -> list[str]:
        channels = []
        for sensor in self.sensors:
            if sensor.biased_channels is None:
                channels.append(sensor.key)
            else:
                channels += [f"{sensor.key}.{channel}" for channel in sensor.biased_channels]
        return channels


def _kinds_that_are_read(plan: Plan) -> list[_Kind]:
    """Group the sensors by quantity. Unless wirings say which the controllers read, they may read any."""
    assert plan.spec.robot
    keys_read = plan.study.used_reading_keys()
    sensors_by_name: dict[str, list[Sensor]] = {quantity.name: [] for quantity in STOCK_QUANTITIES.values()}
    for sensor in plan.spec.robot.sensors:
        if keys_read is None or sensor.key in keys_read:
            sensors_by_name.setdefault(sensor.quantity.name, []).append(sensor)
    return [_Kind(name, sensors) for name, sensors in sensors_by_name.items() if sensors]


def robot_sensor_faults(sizes: ReadingSizes) -> Iterator[Family]:
    """Give noise, and any bias, for each kind of sensor that is read."""
    plan = sizes.trials.plan
    for kind in _kinds_that_are_read(plan):
        errors = kind.sensors[0].quantity.errors
        if errors:
            yield ready_made(
                _make_noise(kind, errors, is_bolted_down=plan.spec.free_base is None), *_list_biases(kind, errors)
            )
        else:
            find_sensed = partial(_find_sensed, kind, plan)
            sized = SizedErrors(
                sizes=sizes, name=kind.name, stage_name=kind.name, unit=kind.unit, find_sensed=find_sensed
            )
            yield sized.as_family()


def _find_sensed(kind: _Kind, plan: Plan) -> Sensed:
    return Sensed(list(plan.spec.reading.select_channels(kind.keys)), {"channels": kind.keys})


def _make_noise(kind: _Kind, errors: ErrorLevels, *, is_bolted_down: bool) -> Entry:
    expected = errors.noise
    if is_bolted_down and errors.noise_on_a_fixed_base:
        expected = errors.noise_on_a_fixed_base
    return Entry(
        name=f"{kind.name}-noise",
        path=f"sensor.{kind.name}-noise.std",
        ends=(0, errors.largest),
        unit=kind.unit,
        expected=expected.value,
        reason=expected.reason,
        others={"kind": "noise", "channels": kind.keys},
    )


def _list_biases(kind: _Kind, errors: ErrorLevels) -> Iterator[Entry]:
    if errors.bias is None:
        return
    yield from two_sided(
        f"{kind.name}-bias",
        f"sensor.{kind.name}-bias.offset",
        harmless=0,
        furthest=(-errors.largest / 2, errors.largest / 2),
        expected=(-errors.bias.value, errors.bias.value),
        unit=kind.unit,
        reason=errors.bias.reason,
        kind="bias",
        channels=kind.biased_channels,
    )
