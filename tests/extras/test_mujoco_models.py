"""Other people's MuJoCo environments, against plain loops on models that were edited as XML."""

from types import SimpleNamespace

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.mujoco import MujocoEnv
from mujoco import mj_step
from support import clock, mentions

import situated

XML = """
<mujoco>
  <option timestep="0.002" cone="elliptic" gravity="0 0 -9"/>
  <worldbody>
    <geom name="floor" type="plane" size="9 9 1" friction="{f}"/>
    <body name="marker" mocap="true" pos="0 0 3"><geom size=".1" contype="0" conaffinity="0"/></body>
    <body name="box" pos="0 0 .1">
      <freejoint name="root"/><site name="top"/>
      <geom name="skid" type="box" size=".2 .1 .1" mass="{m2}" friction="{f}"/>
    </body>
    <body name="arm" pos="2 0 1">
      <joint name="elbow" axis="0 1 0" damping="0 {d} {d2}" range="-20 20"/>
      <geom type="capsule" fromto="0 0 0 .3 0 0" size=".03" mass="{m}"/>
      <body name="head" pos=".3 0 0">
        <joint name="neck" type="ball" damping="{d} {d2}"/><geom size=".1" pos=".1 .1 0" mass="{m}"/>
      </body>
    </body>
    <body name="bob" pos="-2 0 1"><freejoint/><geom size=".05" mass="{m}"/></body>
  </worldbody>
  <contact><pair geom1="floor" geom2="skid" friction="{f} {f2} .005 .0001 .0001"/></contact>
  <equality><connect body1="bob" anchor="0 0 .5"/></equality>
  <actuator>
    <orientation name="look" joint="neck" kp="1"/>
    <motor name="lift" joint="elbow" gear="{g2}" damping="{d}" armature=".01"/>
    <motor name="rotor" site="top" gear="{g8} {g8} 0 0 0 {g}"/>
  </actuator>
</mujoco>"""


def model_with(mass=1.0, friction=1.0, damping=1.0, gear=1.0):
    values = {"m": mass, "m2": 2 * mass, "f": 0.125 * friction, "f2": 0.25 * friction, "d": 0.125 * damping}
    return mujoco.MjModel.from_xml_string(XML.format(**values, d2=0.25 * damping, g=gear, g2=2 * gear, g8=8 * gear))


class Rig(gymnasium.Env):
    """It keeps its simulation two objects down, beside a copy for kinematics, and moves an anchor at reset."""

    observation_space = spaces.Box(-np.inf, np.inf, (35,), np.float64)
    action_space = spaces.Box(-2, 2, (5,), np.float64)

    def __init__(self, **factors):
        model = model_with(**factors)
        self.spare, self.robots = mujoco.MjData(model), [SimpleNamespace(model=model, state=mujoco.MjData(model))]
        self.extra = np.zeros(6)

    def parts(self):
        return self.robots[0].model, self.robots[0].state

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        model, data = self.parts()
        mujoco.mj_resetData(model, data)
        model.eq_data[0, 3] = self.np_random.uniform(-2.2, -1.8)
        data.qvel[:] = self.np_random.uniform(-1, 1, model.nv)
        mujoco.mj_forward(model, data)
        return self.step_result()[0], {}

    def advance(self, model, data):
        mujoco.mj_step(model, data, 10)

    def step(self, action):
        model, data = self.parts()
        data.ctrl[:] = action
        self.advance(model, data)
        return self.step_result()

    def step_result(self):
        data = self.parts()[1]
        return np.r_[data.qpos, data.qvel], 0.0, False, False, {}


def drive(reading):
    return np.array([0.1, 0.2, 0.3, 1.0, 0.5])


def plain(env, horizon=15, seed=0, before_step=lambda t: None, act=drive):
    reading, readings = env.reset(seed=seed)[0], []
    for t in range(horizon):
        before_step(t)
        readings.append(reading := env.step(act(reading))[0])
    return np.array(readings)


def states(result, arm="reference", seed=0):
    return np.array(result.steps(arm, seed)["next_state"].to_list())


def test_scale_equals_a_model_written_with_every_term_multiplied():
    factors = {"mass": 1.5, "friction": 0.5, "damping": 4.0, "gear": 0.5}
    arms = {name: {f"body.scale.{name}": factor} for name, factor in factors.items()}
    arms |= {"all": {"body.scale": factors}, "last": {"body.scale.mass": 1}}
    result = clock(world=Rig, controller=drive, arms=arms, seeds=2, horizon=15, lanes=1)
    nominal = plain(Rig(), seed=1)
    for arm, own in (*((name, {name: factors[name]}) for name in factors), ("all", factors), ("last", {})):
        expected = plain(Rig(**own), seed=1)
        assert states(result, arm, 1) == pytest.approx(expected, abs=1e-8), arm
        assert np.abs(expected - nominal).max() > 1e-3 or not own, arm
    assert result.to_dict()["dt"] == 0.02


def test_mujoco_ignores_the_gear_of_an_actuator_with_several_outputs():
    env = Rig()
    env.parts()[0].actuator_gear[:3] *= 0.5
    assert np.array_equal(plain(env), plain(Rig()))


def test_set_gives_both_directions_of_friction_and_the_linear_damping_their_value():
    env = Rig()
    model = env.parts()[0]
    model.geom_friction[:, 0], model.pair_friction[0, :2], model.dof_damping[6] = 0.3, 0.3, 0.3
    result = clock(world=Rig, controller=drive, stack={"body.set": {"friction": 0.3, "damping_elbow": 0.3}}, horizon=15)
    assert np.array_equal(states(result), plain(env))


def test_constants_that_reset_left_out_of_date_do_not_jump_with_a_small_change():
    class Heavy(Rig):
        def reset(self, **arguments):
            self.parts()[0].body_mass[2] = 20
            return super().reset(**arguments)

    result = clock(world=Heavy, controller=drive, stack={"body.scale.mass": 1 + 1e-9}, horizon=15)
    assert states(result) == pytest.approx(plain(Heavy()), abs=1e-6)


class Thrusting(Rig):
    def advance(self, model, data):
        for tick in range(10):
            data.xfrc_applied[2, :3] = np.array([tick, 0, 3]) + self.extra[:3]
            mj_step(model, data)


class Accumulating(Rig):
    def advance(self, model, data):
        data.xfrc_applied[2, 1] += 0.5
        data.xfrc_applied[2] += self.extra
        mujoco.mj_step(model, data, nstep=10)
        data.xfrc_applied[2] -= self.extra


class LookingAhead(Rig):
    def advance(self, model, data):
        data.xfrc_applied[2] = self.extra
        for _ in range(10):
            mujoco.mj_step2(model, data)
            mujoco.mj_step1(model, data)


@pytest.mark.parametrize("kind", [Thrusting, Accumulating, LookingAhead])
def test_a_push_adds_to_the_environments_forces_on_the_first_body_that_can_move(kind):
    env = kind()
    expected = plain(env, before_step=lambda t: env.extra.put(0, 8.0 * (3 <= t < 6)))
    stack = {"environment.push": {"force": [8, 0, 0], "start": 3, "stop": 6}}
    assert np.array_equal(states(clock(world=kind, controller=drive, stack=stack, horizon=15)), expected)
    assert not np.array_equal(expected, plain(kind()))
    assert mujoco.mj_step is mj_step


def test_a_push_that_is_overwritten_out_of_sight_is_an_error():
    class Hidden(Rig):
        def advance(self, model, data, step=mj_step):
            data.xfrc_applied[2, 0] = 1
            step(model, data)

    result = clock(world=Hidden, controller=drive, stack={"environment.push.force": [8, 0, 0]})
    assert result.episodes["outcome"].to_list() == ["error"]


def test_a_change_counts_at_once_where_a_step_has_begun_the_next():
    result = clock(world=LookingAhead, controller=drive, stack={"body.scale.mass": 2}, horizon=15)
    assert states(result) == pytest.approx(plain(LookingAhead(mass=2)), abs=1e-8)


@pytest.mark.parametrize(
    ("stack", "words"),
    [
        ({"environment.push": {"force": [1, 0, 0], "body": "marker"}}, "Choose from: box, arm, head, bob"),
        ({"body.scale.mass_marker": 2}, "unknown parameter"),
        ({"body.scale.gear_look": 2}, "unknown parameter"),
        ({"body.set.gear_rotor": 2}, "Use scale"),
    ],
)
def test_a_change_that_could_not_act_is_refused(stack, words):
    with pytest.raises(situated.InputError, match=words):
        clock(world=Rig, controller=drive, stack=stack)


def test_an_attribute_of_the_environment_keeps_its_name():
    class Own(Rig):
        damping = 1.0

        def step(self, action):
            return super().step(action * self.damping)

    result = clock(world=Own, controller=drive, stack={"body.scale": {"damping": 0.5, "mass": 2}}, horizon=15)
    assert states(result) == pytest.approx(plain(Rig(mass=2), act=lambda reading: drive(reading) / 2), abs=1e-8)


def test_a_blow_up_ends_its_own_episode_even_if_reset_clears_nothing():
    class Fragile(Rig):
        def reset(self, *, seed=None, options=None):
            self.is_doomed, data = seed % 2, self.parts()[1]
            data.qpos[:], data.qvel[:], data.qacc_warmstart[:] = self.parts()[0].qpos0, 0, 0
            return self.step_result()[0], {}

        def advance(self, model, data):
            data.qfrc_applied[0] = 1e14 * self.is_doomed
            mj_step(model, data)

    result = clock(world=Fragile, controller=drive, seeds=4, lanes=1)
    assert result.episodes["end"].to_list() == ["horizon", "diverged"] * 2
    assert mentions(result, "unstable", "2 episodes")


@pytest.fixture
def slider(tmp_path):
    path = tmp_path / "slider.xml"
    path.write_text(
        '<mujoco><option timestep="0.002"/><worldbody><body><joint name="x" type="slide" axis="1 0 0"/>'
        '<geom size=".1" mass="1"/></body></worldbody><actuator><position joint="x" kp="50"/></actuator></mujoco>'
    )

    class Slider(MujocoEnv):
        def __init__(self, loops=(1,)):
            super().__init__(str(path), 5, spaces.Box(-np.inf, np.inf, (2,), np.float64))
            self.action_space, self.loops = spaces.Box(-1, 1, (1,), np.float64), loops

        def reset_model(self):
            self.steps = 0
            return np.zeros(2)

        def step(self, action):
            self.steps += 1
            for _ in range(self.loops[self.steps % len(self.loops)]):
                self.do_simulation(action, 5)
            return self.state_vector(), 0.0, False, False, {}

    return Slider


def sway(reading):
    return np.array([0.5 - reading[1] / 4])


def test_mujocos_clock_beats_dt(slider):
    result = clock(world=lambda: slider((3,)), controller=sway)
    assert result.to_dict()["dt"] == 0.03
    assert mentions(result, "30 ms by MuJoCo's clock", "10 ms")


def test_steps_of_uneven_length_have_no_period(slider):
    with pytest.raises(situated.InputError, match="do not all last as long"):
        clock(world=lambda: slider((1, 2)), controller=sway, stack={"sensor.delay.ms": 10})


def test_a_declared_period_that_the_clock_contradicts_is_refused(slider):
    with pytest.raises(situated.InputError, match=r"dt is 100 ms.*10 ms"):
        clock(world={"kind": "gymnasium", "entry": slider, "dt": 0.1}, controller=sway)


def test_the_gear_of_a_servo_is_a_warning(slider):
    assert mentions(clock(world=slider, controller=sway, stack={"body.scale.gear": 0.7}), "set point")


class Smoothing(gymnasium.ActionWrapper):
    def reset(self, **arguments):
        self.level = 0.0
        return super().reset(**arguments)

    def action(self, action):
        self.level = 0.5 * self.level + 0.5 * action + 0.01 * self.np_random.normal()
        return self.level


@pytest.mark.parametrize("ms", [4, 14])
def test_a_wrapper_with_memory_sees_one_action_a_step(slider, ms):
    env, commands, expected = Smoothing(slider()), [np.zeros(1)] * (ms // 10), []
    inner = env.unwrapped
    reading, _ = env.reset(seed=0)
    held = 0.01 * np.random.default_rng(0).normal()  # what the wrapper would make of the fill
    for t in range(10):
        commands.append(sway(reading))
        control = env.action(commands[t])
        for tick in range(5):
            inner.data.ctrl[:] = held if tick < 2 else control
            mj_step(inner.model, inner.data)
        held, reading = control, inner.state_vector()
        expected.append(reading)
    result = clock(world=lambda: Smoothing(slider()), controller=sway, stack={"actuator.delay.ms": ms}, horizon=10)
    assert np.array_equal(states(result), expected)


def test_a_wrapper_with_memory_takes_only_a_plain_delay_inside_a_step(slider):
    stack = {"actuator.delay.ms": 4, "actuator.noise.std": 0.1}
    with pytest.raises(situated.InputError, match="only one action a step"):
        clock(world=lambda: Smoothing(slider()), controller=sway, stack=stack)


def test_a_wrapper_that_reworks_an_action_only_late_makes_a_split_step_an_error(slider):
    class Tiring(gymnasium.Wrapper):
        def step(self, action):
            return self.env.step(action / (1 + (self.unwrapped.steps >= 45)))

    result = clock(world=lambda: Tiring(slider()), controller=sway, stack={"actuator.delay.ms": 4}, horizon=50)
    assert result.episodes.select("outcome", "steps").rows() == [("error", 45)]
