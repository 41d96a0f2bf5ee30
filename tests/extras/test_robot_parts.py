"""A robot's sensors and goals: what a scan and a report make of each, and that a new one needs nothing else."""

import mujoco
import numpy as np
import pytest
from robots import ANYWHERE, quadruped, rows

import situated
from situated.core.outputs import LinearOutput
from situated.core.robot import ErrorLevels, Level, Quantity, Sensor
from situated.core.signals import vector_signal
from situated.worlds.robot import goals, sensors
from situated.worlds.robot.goals.goal import Goal
from situated.worlds.robot.sensors.part import SensorPart

ROTOR = """
<mujoco>
  <option timestep="0.005" gravity="0 0 0"/>
  <worldbody>
    <body>
      <joint name="spin" type="{kind}" axis="0 0 1"/>
      <inertial pos="0 0 0" mass="1" diaginertia="0.1 0.1 0.1"/>
      <site name="imu" pos="0.2 0 0"/>
    </body>
  </worldbody>
  <actuator><motor joint="spin"/></actuator>
  <sensor>
    <gyro name="imu_gyro" site="imu"/>
    <accelerometer name="imu_acc" site="imu"/>
    <framepos name="tip" objtype="site" objname="imu"/>
  </sensor>
</mujoco>
"""


def damped_by_the_gyro(inputs):
    position, speed, goal = inputs[:, 0], inputs[:, 1], inputs[:, -1]
    return (10 * (goal - position) - 2 * speed)[:, None]


def rotor(write, terms, kind="hinge", **keys):
    write("rotor.xml", ROTOR.format(kind=kind))
    wiring = {"terms": [{"of": "joint_pos"}, *terms, {"of": "goal"}]}
    return situated.Study(
        world={"kind": "mujoco", "model": "rotor.xml", "dt": 0.02, "target": [0.5]},
        controller={"kind": "python", "entry": damped_by_the_gyro, "batched": True, "wiring": wiring},
        **{"horizon": 50, "seeds": 10, "success": {"kind": "final", "tolerance": 0.003}} | keys,
    )


GYRO = {"of": "imu_gyro", "channels": [2]}


def fault(study, name):
    return situated.scan(study, only=[name], at_least=0.5, workers=0)["faults"][name]


def test_a_scan_adds_noise_to_a_gyro_of_the_models_own(write):
    noise = fault(rotor(write, [GYRO]), "gyro-noise")
    assert (noise["unit"], noise["expected"], noise["has_effect"]) == ("rad/s", 0.12, True)
    assert noise["first_fail"] is not None


def test_a_sensor_with_no_rule_of_thumb_is_scanned_on_the_scale_of_its_readings(write):
    study = rotor(write, [GYRO, {"of": "imu_acc"}], record="steps")
    accelerations = rows(situated.run(study), "measured", seed=0)[:, 5:8]
    bias = fault(study, "accelerometer-bias-high")
    assert bias["unit"] == "m/s^2"
    assert bias["expected"] == pytest.approx(0.01 * np.ptp(accelerations, axis=0).max(), rel=0.05)


def test_a_sensor_that_no_wiring_reads_is_not_scanned(write):
    with pytest.raises(situated.InputError, match='unknown fault "position-noise"'):
        fault(rotor(write, [GYRO]), "position-noise")


@pytest.mark.parametrize(
    ("kind", "channel", "words"),
    [
        ("hinge", "imu_gyro", "0.1 rad/s on imu_gyro"),
        ("hinge", "tip", "0.1 m on tip"),
        ("hinge", "joint_pos", "0.1 rad on joint_pos"),
        ("slide", "joint_pos", "0.1 m on joint_pos"),
        ("slide", "joint_vel", "0.1 m/s on joint_vel"),
    ],
)
def test_stored_evidence_gives_a_sensors_noise_in_its_unit(write, kind, channel, words):
    arms = {"noisy": {"sensor.noise": {"std": 0.1, "channels": [channel]}}}
    situated.run(rotor(write, [GYRO], kind, arms=arms, seeds=1, horizon=3), "out")
    assert f"sensor noise of {words}" in situated.report("out").read_text()


def test_a_model_with_nothing_to_aim_is_refused(write):
    with pytest.raises(situated.InputError, match="no free base, hinge or slide"):
        situated.run(rotor(write, [GYRO], "ball"))


def test_power_counts_braking_as_it_counts_driving(write):
    metrics = {"power": {"kind": "mean", "of": "power"}}
    result = situated.run(rotor(write, [GYRO], metrics=metrics, seeds=1, record="steps", success=ANYWHERE))
    model = mujoco.MjModel.from_xml_path("rotor.xml")
    data = mujoco.MjData(model)
    powers = []
    for torque in rows(result, "applied").repeat(4):
        data.ctrl[0] = torque
        mujoco.mj_step(model, data)
        powers.append(torque * data.qvel[0])
    assert abs(np.mean(powers)) < 0.1 * np.mean(np.abs(powers))  # it ends at rest, so the work cancels
    assert result.episodes["metrics.power"].item() == pytest.approx(np.mean(np.abs(powers)))


class Tachometer(SensorPart):
    def __init__(self, hardware, taken_keys):
        self._rows = hardware.speed_rows
        errors = ErrorLevels(largest=100, noise=Level(1, "its data sheet"))
        self.sensors = [Sensor("rpm", Quantity("tachometer", "rpm", errors), tuple(hardware.joint_names))]

    @staticmethod
    def suits(hardware):
        return True

    def read(self, state, vertical, lanes):
        return [state[self._rows] * 30 / np.pi]


def test_a_new_sensor_is_read_scanned_and_reported(write, monkeypatch):
    monkeypatch.setattr(sensors, "PARTS", [Tachometer, *sensors.PARTS])
    scan = situated.scan(
        rotor(write, [{"of": "rpm", "scale": np.pi / 30}]), "out", only=["tachometer-noise"], at_least=0.5, workers=0
    )
    assert scan["baseline"]["verdict"] == "pass"
    assert scan["faults"]["tachometer-noise"]["expected"] == 1
    assert " rpm on rpm" in situated.report("out").read_text()


class BaseHeight(Goal):
    def __init__(self, hardware, keys):
        super().__init__(hardware, keys)
        self.signal = vector_signal(1, ("height",))
        self.output = LinearOutput(np.eye(1, len(hardware.start), hardware.base.height))

    @staticmethod
    def suits(hardware, keys):
        return keys.target == 0.25

    def target(self, steps, lanes):
        return super().target(steps, lanes) + 0.01 * lanes.seeds


def test_a_new_goal_that_differs_by_seed_is_scored_and_scored_again(monkeypatch):
    monkeypatch.setattr(goals, "GOALS", [BaseHeight, *goals.GOALS])
    standing = {"kind": "python", "entry": lambda reading: reading["joint_pos"]}
    result = quadruped({"target": 0.25}, "out", controller=standing, seeds=2, horizon=5, success=ANYWHERE)
    heights = np.array([rows(result, "next_state", seed=seed)[-1, 2] for seed in (0, 1)])
    errors = np.abs(heights - [0.25, 0.26])
    assert result.episodes["final_error"].to_list() == pytest.approx(errors)
    again = situated.score("out", set={"success.kind": "final", "success.tolerance": 1.0})
    assert again.episodes["final_error"].to_list() == pytest.approx(errors)
    assert situated.report(result).exists()
