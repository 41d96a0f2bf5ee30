"""A robot's simulator without the loop around it: its model, its description and one step."""

import mujoco
import numpy as np
import pytest
from tiny_robots import cart, lanes_of, robot

from situated import InputError
from situated.worlds.base import Drive
from situated.worlds.robot.efforts import EFFORTS

MOTOR = '<motor joint="a"/>'
CARTS = cart() + cart("b")
ROPE = '<tendon><fixed name="rope"><joint joint="a" coef="1"/></fixed></tendon>'
OFF = '<option actuatorgroupdisable="1"/>'


@pytest.mark.parametrize(
    ("more", "remedy"), [('<asset><mesh file="lost.stl"/></asset>', "Copy the model's"), ("<nonsense/>", "Mend it")]
)
def test_a_missing_file_has_another_remedy_than_a_broken_model(more, remedy):
    with pytest.raises(InputError, match=remedy):
        robot(cart(), MOTOR, more)


def test_an_actuator_with_two_controls_is_refused():
    with pytest.raises(InputError, match="several controls"):
        robot(cart(), '<pid joint="a" kp="5" input="pos vel"/>')


def test_a_period_between_one_timestep_and_two_is_offered_both():
    with pytest.raises(InputError, match=r"dt = 0\.002 or 0\.004, or keep it and set timestep = 0\.0015"):
        robot(cart(), MOTOR, dt=0.003)


@pytest.mark.parametrize("bit", [0, 1, 30])
def test_an_added_floor_meets_a_robot_on_any_contact_bit(bit):
    base = f'<body pos="0 0 1"><freejoint/><geom size=".1" contype="{1 << bit}" conaffinity="0"/>{cart()}</body>'
    assert robot(base, MOTOR, floor=True).hardware.ground


def test_a_rangefinder_sees_an_added_floor_far_from_the_origin():
    mast = '<body pos="50 50 2"><site name="eye" zaxis="0 0 -1"/></body>'
    robots = robot(cart() + mast, MOTOR, '<sensor><rangefinder name="r" site="eye"/></sensor>', floor=True)
    lanes = lanes_of(1)
    assert robots.read(robots.start(lanes), np.zeros((1, 1)), lanes)[2, 0] == pytest.approx(2)


@pytest.mark.parametrize(("iterations", "line_search"), [(4, 6), (5, 6), (6, 50)])
def test_the_line_search_is_lengthened_only_with_more_iterations_than_the_models(iterations, line_search):
    model = robot(cart(), MOTOR, '<option iterations="5" ls_iterations="6"/>', iterations=iterations).hardware.model
    assert (model.opt.iterations, model.opt.ls_iterations) == (iterations, line_search)


def test_only_the_flags_that_a_batch_cannot_work_with_are_reset():
    flags = '<flag sleep="enable" energy="enable" autoreset="disable" sensor="disable" gravity="disable"/>'
    options = robot(cart(), MOTOR, f"<option>{flags}</option>").hardware.model.opt
    assert options.enableflags == int(mujoco.mjtEnableBit.mjENBL_ENERGY)
    assert options.disableflags == int(mujoco.mjtDisableBit.mjDSBL_GRAVITY)


def test_a_warning_of_the_solver_does_not_replace_one_of_the_servos():
    robots = robot(cart(), '<motor tendon="rope"/>', ROPE + '<option iterations="1"/>', servo={"kp": 1, "kd": 1})
    assert len(robots.spec.warnings) == 2


def test_the_reading_names_each_channel_of_each_key():
    assert robot(cart(), MOTOR).spec.reading.names == ("joint_pos.a", "joint_vel.a", "goal.a")


def test_the_commands_bounds_are_the_ranges_of_the_controls():
    command = robot(CARTS, '<motor joint="a" ctrlrange="-2 3"/><motor joint="b"/>').spec.command
    assert (command.low.tolist(), command.high.tolist()) == ([-2, -np.inf], [3, np.inf])


@pytest.mark.parametrize(
    ("actuators", "names"),
    [
        ('<motor name="m" joint="a"/>', ("a",)),
        ('<motor name="a" joint="a"/><motor name="m" joint="a"/>', ("a", "m")),
        ('<motor name="a" joint="a" group="1"/><motor name="m" joint="a"/>', ("actuator0", "a")),
        ('<motor name="off" joint="a" group="1"/><motor name="m" joint="a"/>', ("off", "a")),
    ],
)
def test_a_command_is_named_for_a_joint_that_it_alone_drives(actuators, names):
    assert robot(cart(), actuators, OFF).spec.command.names == names


@pytest.mark.parametrize(
    ("actuators", "world", "are_positions"),
    [(MOTOR, {}, False), ('<position joint="a"/>', {}, True), (MOTOR, {"servo": {"kp": 1, "kd": 1}}, True)],
)
def test_commands_are_positions_under_either_kind_of_servo(actuators, world, are_positions):
    assert robot(cart(), actuators, **world).spec.commands_positions == are_positions


def test_a_robot_that_is_bolted_down_is_described_so():
    assert "on a fixed base with 2 joints" in robot(CARTS, MOTOR).spec.task_family


def test_a_slides_expected_bias_is_explained_in_millimetres():
    bias = robot(cart(), MOTOR).spec.robot.sensors[0].quantity.errors.bias
    assert (bias.value, bias.reason.split(" on ")[0]) == (0.015, "15 mm")


def test_the_target_is_that_of_the_time_which_the_state_has_reached():
    robots, lanes = robot(cart(), MOTOR, target={"times": [0, 0.01, 0.02], "values": [[1], [2], [3]]}), lanes_of(1)
    world = robots.start(lanes)
    first = world["target"].item()
    robots.step(world, Drive(np.zeros((1, 1))), lanes.live, lanes)
    assert (first, world["target"].item()) == (1, 2)


def at_rest(slot, actuators):
    """The world's pose is 0.1, and the task starts at 0.5."""
    robots = robot(cart(), actuators, ROPE, pose=0.1, starts=[[0.5]], target=9)
    return robots.rest(slot, robots.start(lanes_of(1)))[:, 0]


def test_the_goal_stood_where_the_task_starts():
    assert at_rest("goal", MOTOR) == [0.5]


@pytest.mark.parametrize(
    ("actuator", "command"),
    [
        ('motor joint="a"', 0),
        ('position joint="a" gear="2"', 2 * 0.5),
        ('position tendon="rope"', 0.5),
        ('dcmotor joint="a" motorconst="0.5" resistance="1" input="pos" controller="50 0 1"', 0.5),
        ('intvelocity joint="a" actrange="-3 3"', 0),
    ],
)
def test_the_command_stood_at_what_holds_the_tasks_start(actuator, command):
    assert at_rest("actuator", f"<{actuator}/>") == pytest.approx([command])


def efforts(actuators, commands, bodies=CARTS, moving=True):
    """Each effort as (channels, lanes), over one physics step of 10 ms from rest. A lane has a row of `commands`."""
    robots, lanes = robot(bodies, actuators, signals=EFFORTS, timestep=0.01), lanes_of(len(commands))
    world, drive = robots.start(lanes), Drive(np.array(commands, float).T)
    signals = robots.step(world, drive, lanes.live & moving, lanes).signals
    return {name: signals(name)[:, 0] for name in EFFORTS}


LIMITED = '<motor joint="a" ctrlrange="-3 3"/><motor joint="b" ctrlrange="-3 3"/>'


def test_power_is_summed_over_the_joints():
    """Forces of 1 and -2 N bring a kilogram to 0.01 and -0.02 m/s."""
    assert efforts(LIMITED, [[1, -2]])["power"] == pytest.approx(np.array([[0.01 + 0.04]]))


def test_saturation_is_the_share_of_joints_at_either_limit():
    assert efforts(LIMITED, [[2.9, -2.9], [-3, 1], [3, -9]])["saturation"].tolist() == [[0, 0.5, 1]]


@pytest.mark.parametrize("least", [0, 1])
def test_a_motor_that_acts_one_way_is_saturated_when_asked_for_the_other(least):
    one_way = f'<motor joint="a" ctrlrange="{least} 3"/><motor joint="b" ctrlrange="-3 {-least}"/>'
    assert efforts(one_way, [[-1, 1]])["saturation"].item() == 1


def test_gravity_compensation_does_not_saturate_an_actuator():
    lift = '<body gravcomp="1"><joint name="a" type="slide" actuatorgravcomp="true"/><geom size=".1" mass="1"/></body>'
    found = efforts('<motor joint="a" ctrlrange="-3 3"/>', [[1]], lift)
    assert (found["torque"].item(), found["saturation"].item()) == pytest.approx((1 + 9.81, 0))


def test_a_lane_that_has_stopped_exerts_no_torque():
    robots, lanes = robot(cart(), MOTOR, signals=EFFORTS, timestep=0.01), lanes_of(2)
    world, drive = robots.start(lanes), Drive(np.full((1, 2), 2.0))
    robots.step(world, drive, lanes.live, lanes)
    assert robots.step(world, drive, np.array([True, False]), lanes).signals("torque").ravel().tolist() == [2, 0]


def test_the_gear_of_plain_motors_can_be_changed_as_one():
    assert len(robot(CARTS, LIMITED).members("gear", to_set=False)) == 2


def test_the_gear_of_servos_cannot_be_changed_as_one():
    with pytest.raises(InputError, match="change strength"):
        robot(cart(), '<position joint="a"/>').members("gear", to_set=False)


def test_a_servos_gear_can_be_changed_by_name():
    assert robot(cart(), '<position name="a" joint="a"/>').members("gear_a", to_set=False) == ("gear_a",)


def test_a_push_acts_on_the_body_that_it_names_or_else_on_the_robots_first_link():
    robots = robot(CARTS, MOTOR, joints=["b"])
    assert (robots.body("a"), robots.body(None)) == (1, 2)


def test_each_lane_senses_its_own_slope():
    """The base is a metre up the slope, and so as high as the slope's sine."""
    drone = '<body pos="1 0 0"><freejoint/><geom size=".1"/><site name="s"/></body>'
    robots = robot(drone, '<motor site="s"/>', '<sensor><framepos name="at" objtype="site" objname="s"/></sensor>')
    lanes = lanes_of(3)
    world = robots.start(lanes)
    robots.tune(world, {"slope": np.array([0.0, 30, 90])}, lanes)
    reading = dict(zip(robots.spec.reading.names, robots.read(world, np.zeros((3, 3)), lanes), strict=True))
    assert reading["at.2"] == pytest.approx([0, 0.5, 1])
    assert reading["gravity.x"] == pytest.approx([0, -0.5, -1])


def test_a_slope_that_acts_as_a_force_is_not_drawn_as_a_push():
    robots, lanes = robot(cart().replace("<body", '<body gravcomp="1"'), MOTOR), lanes_of(1)
    world = robots.start(lanes)
    level = robots.render()
    robots.tune(world, {"slope": np.array([30.0])}, lanes)
    assert np.array_equal(robots.render(), level)
