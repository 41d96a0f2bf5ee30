"""The memory (internal state) of actuators and sensors: filters, integrators, slew limits and delay buffers.

MuJoCo starts all of that at zero, whatever the pose. Here it starts as if the robot had been resting where it begins.
"""

import math
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from situated.core.arrays import Floats, Ints
from situated.core.errors import InputError
from situated.worlds.mujoco.actuators import has_own_controller, integrates, list_actuators, name_gain_kind

_SLACK = 1e-9
"""How far, in timesteps, rounding may leave a delay from a whole number of them."""
_LINEAR = 1
"""The `interp` of a buffer that is read between its samples."""
_SLEW_PARAMETER = {"PID": 1, "DCMOTOR": 7}
"""By kind of gain, where `dynprm` has the limit on a set point's slew. With one, the set point is the first state."""
_FOLLOW_THE_CONTROL = (
    int(mujoco.mjtDyn.mjDYN_FILTER),
    int(mujoco.mjtDyn.mjDYN_FILTEREXACT),
    int(mujoco.mjtDyn.mjDYN_INTEGRATOR),
)
"""The kinds of dynamics whose last state takes the control's place in the force."""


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
            _fit_delay(sensor, timestep, may_interpolate=is_timestep_replaced)


def _fit_delay(element: Any, timestep: float, *, may_interpolate: bool) -> None:
    """Give an actuator or a sensor a buffer that holds its delay.

    If it `may_interpolate`, a delay that ends inside a physics step gives that step the time-weighted mean, as
    `actuator.delay` does.
    """
    steps = element.delay / timestep
    if steps == 0:
        return
    element.nsample = max(element.nsample, math.ceil(steps - _SLACK))
    if may_interpolate and abs(steps - round(steps)) > _SLACK:
        if steps < 1:
            raise InputError(
                f"the model has a delay of {element.delay:g} s, and MuJoCo would stretch it to a whole timestep. Use a "
                f"timestep of at most {element.delay:g}."
            )
        if not element.interp:
            element.interp = _LINEAR


def compute_transmissions(model: Any, data: Any) -> None:
    """Work out the actuators' lengths and moment arms in `data`, for its qpos."""
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_tendon(model, data)
    mujoco.mj_transmission(model, data)


def actuator_lengths(model: Any, scratch: Any, qpos: Floats) -> Floats:
    """Give each actuator's length in that pose. The `MjData` that is passed as `scratch` is overwritten."""
    scratch.qpos[:] = qpos
    compute_transmissions(model, scratch)
    return np.array(scratch.actuator_length)


def _input_per_length(model: Any, actuator: int) -> float:
    """Say how far an actuator's input must move for its force to stay as it was, when its length grows by one."""
    if has_own_controller(model, actuator):
        return 1.0
    gain = model.actuator_gainprm[actuator, 0]
    is_affine = model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_AFFINE
    if is_affine and gain != 0 and name_gain_kind(model, actuator) == "FIXED":
        stiffness = -model.actuator_biasprm[actuator, 1]
        return float(stiffness / gain)
    return 0.0


def _input_state(model: Any, actuator: int) -> int | None:
    """Find the place in `act` of the state that stands for an actuator's input, if it has one."""
    first_state = int(model.actuator_actadr[actuator])
    if model.actuator_dyntype[actuator] in _FOLLOW_THE_CONTROL:
        return first_state + int(model.actuator_actnum[actuator]) - 1
    has_states = first_state >= 0
    slew_parameter = _SLEW_PARAMETER.get(name_gain_kind(model, actuator))
    if has_states and slew_parameter is not None and model.actuator_dynprm[actuator, slew_parameter] > 0:
        return first_state
    return None


class Memory:
    """Fills the memory of a batch's actuators and sensors at the start of its episodes."""

    def __init__(self, model: Any, qpos: Floats, controls: Floats, activations: Floats) -> None:
        """Work out what holds the model at rest in its nominal start.

        Args:
            model: The compiled model.
            qpos: The nominal start.
            controls: The controls at that start. A zero counts as not given.
            activations: The actuators' states at that start. A zero counts as not given.
        """
        actuators = list_actuators(model)
        self._model = model
        self._scratch = mujoco.MjData(model)
        self._buffered_actuators = np.flatnonzero(model.actuator_history[:, 0]).tolist()
        self._buffered_sensors = np.flatnonzero(model.sensor_history[:, 0]).tolist()

        self._nominal_lengths = actuator_lengths(model, self._scratch, qpos)
        self._inputs_per_length = np.array([_input_per_length(model, actuator) for actuator in actuators])
        self._integrates = np.array([integrates(model, actuator) for actuator in actuators])
        forceless_inputs = self._inputs_per_length * self._nominal_lengths
        self._nominal_inputs = np.where((controls == 0) | self._integrates, forceless_inputs, controls)
        """What holds each actuator at the nominal start: its control, or the state of its integrator."""

        self._input_states: dict[int, int] = {}
        """By actuator, the place in `act` that stands for its input."""
        self._nominal_activations = activations.copy()
        for actuator in actuators:
            state = _input_state(model, actuator)
            if state is None:
                continue
            self._input_states[actuator] = state
            if activations[state] == 0:
                self._nominal_activations[state] = self._nominal_inputs[actuator]

    def settle_actuators(self, batch: Batch, indices: Ints) -> None:
        """Fill the actuators' states and buffers in those simulations, each for the pose that it is now in."""
        model = self._model
        if model.na == 0 and not self._buffered_actuators:
            return
        scratch = self._scratch
        poses = batch.bind("qpos")
        activations = batch.bind("act")
        histories = batch.bind("history")
        for index in indices.tolist():
            stretches = actuator_lengths(model, scratch, poses[index]) - self._nominal_lengths
            shifts = self._inputs_per_length * stretches
            activations[index] = self._nominal_activations
            for actuator, state in self._input_states.items():
                activations[index, state] += shifts[actuator]

            # An integrator's control is a speed, which is zero at rest.
            controls = np.where(self._integrates, 0.0, self._nominal_inputs + shifts)
            scratch.history[:] = histories[index]
            for actuator in self._buffered_actuators:
                samples = np.full(model.actuator_history[actuator, 0], controls[actuator])
                mujoco.mj_initCtrlHistory(model, scratch, actuator, None, samples)
            histories[index] = scratch.history

    def settle_sensors(self, batch: Batch, indices: Ints) -> None:
        """Fill each sensor's buffer in those simulations with what the sensor reads now."""
        if not self._buffered_sensors:
            return
        model = self._model
        scratch = self._scratch
        readings = batch.bind("sensordata")
        histories = batch.bind("history")
        self._read_without_delay(batch, indices)
        for index in indices.tolist():
            scratch.history[:] = histories[index]
            for sensor in self._buffered_sensors:
                first = model.sensor_adr[sensor]
                reading = readings[index, first : first + model.sensor_dim[sensor]]
                samples = np.tile(reading, (model.sensor_history[sensor, 0], 1))
                last_sampled = scratch.history[model.sensor_historyadr[sensor]]
                mujoco.mj_initSensorHistory(model, scratch, sensor, None, samples, last_sampled)
            histories[index] = scratch.history

    def _read_without_delay(self, batch: Batch, indices: Ints) -> None:
        """Put the present readings in `sensordata`. With their delays, the sensors would read their empty buffers."""
        delays = batch.expand("sensor_delay")
        intervals = batch.expand("sensor_interval")
        delays[indices] = 0
        intervals[indices] = 0
        try:
            batch.forward(indices)
        finally:
            delays[indices] = self._model.sensor_delay
            intervals[indices] = self._model.sensor_interval
