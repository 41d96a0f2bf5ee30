"""unitree_rl_gym's YAML for MuJoCo. It names no joint and no term, so both are taken from that project's script."""

from situated.core.errors import InputError
from situated.core.robot import BASE_ANGULAR_VELOCITY, GOAL, GRAVITY, JOINT_POSITIONS, JOINT_SPEEDS
from situated.exports.export import Config, ConfigReader, Export, Setting
from situated.exports.robot_model import RobotModel
from situated.exports.terms import Term
from situated.exports.values import read_gains, read_numbers, read_per_joint

_CLOCK_PERIOD = 0.8
"""The period of the script's gait clock, in seconds."""
_FIXED_INPUTS = 11
"""The inputs that are not per joint: three each for the angular velocity, gravity and the goal, two for the clock."""
_INPUTS_PER_JOINT = 3
"""Each joint gives a position, a velocity and a last action."""
_DT_DECIMALS = 12


def _read(config: Config, robot: RobotModel) -> Export:
    joints = list(robot.joints)
    timestep = float(config["simulation_dt"])
    pose = read_per_joint("default_angles", joints, config["default_angles"])
    terms = [
        Term(of=BASE_ANGULAR_VELOCITY).processed(scale=config["ang_vel_scale"]),
        Term(of=GRAVITY),
        Term(of=GOAL).processed(scale=config["cmd_scale"]),
        Term(of=JOINT_POSITIONS).processed(scale=config["dof_pos_scale"]),
        Term(of=JOINT_SPEEDS).processed(scale=config["dof_vel_scale"]),
        Term(of="last_action"),
        Term(of="clock", period=_CLOCK_PERIOD),
    ]
    _check_input_size(config, len(joints))

    world_settings = {}
    if timestep != robot.model.opt.timestep:
        world_settings["timestep"] = Setting(timestep, "the file's simulation_dt")

    return Export(
        source="unitree_rl_gym's YAML",
        joints=joints,
        pose=pose,
        gains=read_gains(joints, config["kps"], config["kds"]),
        dt=round(timestep * config["control_decimation"], _DT_DECIMALS),
        terms=terms,
        action_scale=read_numbers(config["action_scale"]),
        warm_up=1,
        world_settings=world_settings,
        assumptions=[
            "The terms, their order and the clock of 0.8 s are those of unitree_rl_gym's script. The file does not "
            "say.",
            "As in that script, the joints are in the model's order, and the pose is held for the first step.",
        ],
    )


def _check_input_size(config: Config, joint_count: int) -> None:
    """Refuse a file whose `num_obs` shows that its script lays out other terms."""
    size = _FIXED_INPUTS + _INPUTS_PER_JOINT * joint_count
    if config.get("num_obs", size) != size:
        raise InputError(
            f"its num_obs is {config['num_obs']}, and unitree_rl_gym's layout has {size} numbers for {joint_count} "
            "joints. Its script must differ, so write the wiring from that."
        )


READER = ConfigReader(title="unitree_rl_gym's YAML for MuJoCo", marker_key="control_decimation", read=_read)
