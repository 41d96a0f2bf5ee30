"""What a model's own actuators and sensors remember: filters, integrators, slew limits and delay buffers.

MuJoCo starts all of that at zero, whatever the pose. Here it starts as if the robot had been resting where it begins.
"""

import math
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from situated.core.arrays import Floats, Ints
from situated.core.errors import InputError
from situated.worlds.mujoco.actuators import actuators_of, gain_kind, has_own_controller, integrates

_SLACK = 1e-9
"""For rounding, in timesteps."""
_LINEAR = 1
"""The `interp` of a buffer that is read between its samples."""
_SLEW = {"PID": 1, "DCMOTOR": 7}
"""The place in `dynprm` of the limit on a set point's slew. Where there is one, the set point is the first state."""
_FOLLOW_THE_CONTROL = [int(getattr(mujoco.mjtDyn, f"mjDYN_{kind}")) for kind in ("FILTER", "FILTEREXACT", "INTEGRATOR")]


def fit_delays(spec: Any, *, is_timestep_replaced: bool) -> None:
    """Make each delay last as long as the model says. MuJoCo counts a buffer in timesteps, and cuts the delay to it."""
    timestep = spec.option.timestep
    for actuator in spec.actuators:
        _fit_delay(actuator, timestep, may_interpolate=is_timestep_replaced)
    for sensor in spec.sensors:
        period = sensor.interval[0]
        if period > timestep and sensor.delay:
            sensor.nsample = max(sensor.nsample, math.ceil(sensor.delay / period) + 1)
        else:
            is_continuous = sensor.datatype == mujoco.mjtDataType.mjDATATYPE_REAL
            _fit_delay(sensor, timestep, may_interpolate=is_timestep_replaced and is_continuous)


def _fit_delay(element: Any, timestep: float, *, may_interpolate: bool) -> None:
    """A delay that ends inside a physics step gives that step the time-weighted mean, as `actuator.delay` does."""
    steps = element.delay / timestep
    if not steps:
        return
    element.nsample = max(element.nsample, math.ceil(steps - _SLACK))
    if may_interpolate and abs(steps - round(steps)) > _SLACK:
        if steps < 1:
            raise InputError(
                f"the model has a delay of {element.delay:g} s, and MuJoCo would stretch it to a whole timestep. Use a "
                f"timestep of at most {element.delay:g}."
            )
        element.interp = element.interp or _LINEAR


def actuator_lengths(model: Any, data: Any, qpos: Floats) -> Floats:
    """Each actuator's length in that pose. It uses `data` as scratch."""
    data.qpos[:] = qpos
    for compute in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_transmission):
        compute(model, data)
    return np.array(data.actuator_length)


def _input_per_length(model: Any, actuator: int) -> float:
    """How far its input must move for its force to stay as it was, when its length grows by one."""
    if has_own_controller(model, actuator):
        return 1.0
    gain = model.actuator_gainprm[actuator, 0]
    is_affine = model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_AFFINE
    if is_affine and gain and gain_kind(model, actuator) == "FIXED":
        return float(-model.actuator_biasprm[actuator, 1] / gain)
    return 0.0


def _input_state(model: Any, actuator: int) -> int | None:
    """The place in `act` of the state that stands for its input, if it has one."""
    first = int(model.actuator_actadr[actuator])
    if model.actuator_dyntype[actuator] in _FOLLOW_THE_CONTROL:
        return first + int(model.actuator_actnum[actuator]) - 1
    slew = _SLEW.get(gain_kind(model, actuator))
    if first >= 0 and slew is not None and model.actuator_dynprm[actuator, slew] > 0:
        return first
    return None


class Memory:
    """Fills the memory of a batch's actuators and sensors at the start of its episodes."""

    def __init__(self, model: Any, qpos: Floats, controls: Floats, activations: Floats) -> None:
        """`controls` and `activations` are those of the nominal start, `qpos`. A zero counts as not given."""
        self._model = model
        self._data = mujoco.MjData(model)
        self._lengths = actuator_lengths(model, self._data, qpos)
        self._rates = np.array([_input_per_length(model, actuator) for actuator in actuators_of(model)])
        self._states = {
            actuator: state for actuator in actuators_of(model) if (state := _input_state(model, actuator)) is not None
        }
        self._buffered_actuators = np.flatnonzero(model.actuator_history[:, 0]).tolist()
        self._buffered_sensors = np.flatnonzero(model.sensor_history[:, 0]).tolist()
        self._activations = activations.copy()
        self._integrates = np.array([integrates(model, actuator) for actuator in actuators_of(model)])
        self._inputs = np.where((controls == 0) | self._integrates, self._rates * self._lengths, controls)
        """What holds each actuator at the nominal start: its control, or the state of its integrator."""
        for actuator, state in self._states.items():
            self._activations[state] = activations[state] or self._inputs[actuator]

    def settle_actuators(self, batch: Batch, indices: Ints) -> None:
        if not (self._model.na or self._buffered_actuators):
            return
        model, data = self._model, self._data
        poses, activations, histories = map(batch.bind, ("qpos", "act", "history"))
        for index in indices.tolist():
            shifts = self._rates * (actuator_lengths(model, data, poses[index]) - self._lengths)
            activations[index] = self._activations
            for actuator, state in self._states.items():
                activations[index, state] += shifts[actuator]
            controls = np.where(self._integrates, 0.0, self._inputs + shifts)
            data.history[:] = histories[index]
            for actuator in self._buffered_actuators:
                samples = np.full(model.actuator_history[actuator, 0], controls[actuator])
                mujoco.mj_initCtrlHistory(model, data, actuator, None, samples)
            histories[index] = data.history

    def settle_sensors(self, batch: Batch, indices: Ints) -> None:
        """Fill each buffer with what its sensor reads now."""
        if not self._buffered_sensors:
            return
        model, data = self._model, self._data
        readings, histories = map(batch.bind, ("sensordata", "history"))
        delays, intervals = map(batch.expand, ("sensor_delay", "sensor_interval"))
        delays[indices] = intervals[indices] = 0
        try:
            batch.forward(indices)
        finally:
            delays[indices] = model.sensor_delay
            intervals[indices] = model.sensor_interval
        for index in indices.tolist():
            data.history[:] = histories[index]
            for sensor in self._buffered_sensors:
                reading = readings[index, model.sensor_adr[sensor] :][: model.sensor_dim[sensor]]
                samples = np.tile(reading, (model.sensor_history[sensor, 0], 1))
                last_sampled = data.history[model.sensor_historyadr[sensor]]
                mujoco.mj_initSensorHistory(model, data, sensor, None, samples, last_sampled)
            histories[index] = data.history
