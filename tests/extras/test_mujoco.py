from pathlib import Path

import gymnasium
import mujoco
import numpy as np
import pytest
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
from stable_baselines3.common.monitor import Monitor
from support import clock, mentions

import situated


def kick(reading):
    return np.tanh(reading[:3]).astype(np.float32)


@pytest.mark.parametrize("size", [0.0, 0.5])
def test_the_state_is_qpos_and_qvel_and_a_push_is_added_to_it(size):
    stack = {"environment.push": {"start": 4, "size": size, "channels": [6]}}
    result = clock(world="Hopper-v5", controller=kick, stack=stack, seeds=2, horizon=8)
    env, states, readings = gymnasium.make("Hopper-v5"), [], []
    inner = env.unwrapped
    for seed in range(2):
        reading, _ = env.reset(seed=seed)
        for t in range(8):
            if t == 4 and size:
                inner.set_state(inner.data.qpos, inner.data.qvel + size * np.eye(6)[0])
                reading = inner._get_obs()
            readings.append(reading.tolist())
            reading = env.step(kick(reading))[0]
            states.append([*inner.data.qpos, *inner.data.qvel])
    assert result.steps()["observed"].to_list() == readings
    assert result.steps()["next_state"].to_list() == states
    assert (result.to_dict()["dt"], result.warnings) == (0.008, [])


def test_surviving_a_task_that_never_terminates_is_refused():
    with pytest.raises(situated.InputError, match="never terminates"):
        clock(world="Reacher-v5", controller=lambda reading: [0, 0], success="survive", horizon=2)


def plain_loop(name, seeds, horizon, edit=lambda model: None, before_step=lambda inner, t: None, act=kick):
    """Readings and states on a model that is edited once, before any reset."""
    env, rows = gymnasium.make(name), []
    inner = env.unwrapped
    edit(inner.model)
    mujoco.mj_setConst(inner.model, mujoco.MjData(inner.model))
    for seed in range(seeds):
        reading, _ = env.reset(seed=seed)
        for t in range(horizon):
            before_step(inner, t)
            seen, (reading, _, terminated, _, _) = reading, env.step(act(reading))
            rows.append((seen.tolist(), [*inner.data.qpos, *inner.data.qvel]))
            if terminated:
                break
    return rows


def rows_of(result, arm="reference"):
    return result.steps(arm).select("observed", "next_state").rows()


def heavier(model, bodies=slice(None), factor=2.0):
    model.body_mass[bodies] *= factor
    model.body_inertia[bodies] *= factor


EDITS = {
    "body.scale.mass": (2.0, heavier),
    "body.scale.mass_thigh": (2.0, lambda model: heavier(model, model.body("thigh").id)),
    "environment.scale.friction": (0.25, lambda model: np.multiply.at(model.geom_friction, (slice(None), 0), 0.25)),
    "body.set.damping": (3.0, lambda model: model.dof_damping.put([3, 4, 5], 3.0)),
    "body.scale.gear_leg_joint": (0.5, lambda model: model.actuator_gear.put(6, 100)),
    "environment.set.gravity": (3.7, lambda model: model.opt.gravity.put(2, -3.7)),
}


def test_each_parameter_agrees_with_an_edited_model_and_none_outlives_its_episode():
    arms = {path: {path: value} for path, (value, _) in EDITS.items()} | {"last": {"sensor.delay.steps": 0}}
    result = clock(world="Hopper-v5", controller=kick, arms=arms, seeds=3, horizon=25, lanes=2)
    nominal = plain_loop("Hopper-v5", 3, 25)
    for path, (_, edit) in EDITS.items():
        assert nominal != rows_of(result, path) == plain_loop("Hopper-v5", 3, 25, edit), path
    assert rows_of(result, "last") == nominal
    assert result.to_dict()["arms"][5]["realised"] == {"parameters": {"gear_leg_joint": {"before": 200, "after": 100}}}


def test_a_first_reading_that_depends_on_the_masses_shows_the_new_ones():
    def still(reading):
        return np.zeros(17, np.float32)

    result = clock(world="Humanoid-v5", controller=still, stack={"body.scale.mass": 2}, seeds=2, horizon=2)
    assert rows_of(result) == plain_loop("Humanoid-v5", 2, 2, heavier, act=still)


def test_a_change_of_mass_in_mid_episode_disturbs_nothing_else():
    def load(inner, t):
        if t in (3, 6):
            heavier(inner.model, factor=2.0 if t == 3 else 0.5)
            mujoco.mj_setConst(inner.model, mujoco.MjData(inner.model))

    result = clock(
        world="Hopper-v5", controller=kick, stack={"body.scale": {"mass": 2, "start": 3, "stop": 6}}, horizon=9
    )
    assert rows_of(result) == plain_loop("Hopper-v5", 1, 9, before_step=load)


def test_forces_act_during_their_steps_and_add_up():
    def shove(inner, t):
        inner.data.xfrc_applied[1] = [30.0 * (2 <= t < 5) + 5 * (t == 4), 0, 0, 0, 0, 0]
        inner.data.xfrc_applied[4] = [0, 0, 0, 0, 2.0 * (t == 0), 0]

    stack = {
        "environment.push": {"force": [30, 0, 0], "start": 2, "stop": 5},
        "environment.nudge": {"kind": "push", "force": [5, 0, 0], "body": "torso", "start": 4},
        "environment.twist": {"kind": "push", "torque": [0, 2, 0], "body": "foot"},
    }
    result = clock(world="Hopper-v5", controller=kick, stack=stack, seeds=2, horizon=8)
    assert rows_of(result) == plain_loop("Hopper-v5", 2, 8, before_step=shove)
    assert result.warnings == []


@pytest.mark.parametrize(
    ("stack", "words"),
    [
        ({"body.scale.mass_torzo": 2}, 'Did you mean "mass_torso"'),
        ({"environment.scale.friction_floor": 0.1}, "larger friction"),
        ({"body.set.mass": 20}, "scale.mass"),
        ({"body.scale.mass": 0}, "above 0"),
        ({"environment.push": {"force": [1, 0, 0], "body": "world"}}, "torso, thigh, leg, foot"),
        ({"environment.push": {"force": [1, 0, 0], "size": 1}}, "either size"),
        ({"sensor.delay.ms": 15}, "Use 8 or 16"),
    ],
)
def test_a_change_that_would_mislead_is_refused(stack, words):
    with pytest.raises(situated.InputError, match=words):
        clock(world="Hopper-v5", controller=kick, stack=stack)


def finely(name, ms, horizon, act, finer):
    """States under a delayed command, with the physics stepped `finer` times as often."""
    env = gymnasium.make(name)
    inner, sent, states = env.unwrapped, [], []
    inner.model.opt.timestep /= finer
    late, ticks = round(ms / 1000 / inner.model.opt.timestep), inner.frame_skip * finer
    env.reset(seed=0)
    for _ in range(horizon):
        for command in [act(inner._get_obs())] * ticks:
            sent.append(command)
            inner.data.ctrl[:] = sent[-1 - late] if len(sent) > late else 0
            mujoco.mj_step(inner.model, inner.data)
        states.append([*inner.data.qpos, *inner.data.qvel])
    return np.array(states)


@pytest.mark.parametrize("ms", [2, 6, 14])
def test_a_delay_of_whole_physics_steps_is_exact(ms):
    def rescaled():
        return gymnasium.wrappers.TransformAction(gymnasium.make("Hopper-v5"), lambda action: action / 2, None)

    for world, act in (("Hopper-v5", kick), (rescaled, lambda reading: 2 * kick(reading))):
        result = clock(world=world, controller=act, stack={"actuator.delay.ms": ms}, horizon=10)
        assert result.steps()["next_state"].to_list() == finely("Hopper-v5", ms, 10, kick, 1).tolist()


def test_a_delay_inside_a_physics_step_is_close_to_finer_physics():
    def swing(reading):
        return np.float32([0.3 + 2 * reading[1] + 0.3 * reading[3]])

    result = clock(world="InvertedPendulum-v5", controller=swing, stack={"actuator.delay.ms": 14}, horizon=4)
    ours = np.array(result.steps()["next_state"].to_list())
    errors = {ms: np.abs(ours - finely("InvertedPendulum-v5", ms, 4, swing, 10)).max() for ms in (12, 14, 16)}
    assert errors[14] < 0.2 * min(errors[12], errors[16])


def test_an_environment_that_reworks_its_action_cannot_split_a_step():
    class Halving(gymnasium.Wrapper):
        def step(self, action):
            return self.env.step(action / 2)

    with pytest.raises(situated.InputError, match="not a whole number of steps"):
        clock(world=lambda: Halving(gymnasium.make("Hopper-v5")), controller=kick, stack={"actuator.delay.ms": 2})


def test_the_wrapper_changes_the_model_pushes_and_delays_as_a_study_does():
    stack = {"body.scale.mass": 1.3, "actuator.delay.ms": 5, "environment.push": {"force": [9, 0, 0], "start": 1}}
    env = situated.wrap(gymnasium.make("Hopper-v5"), stack)
    for _ in range(2):
        readings = [env.reset(seed=0)[0]]
        for _ in range(4):
            readings.append(env.step(kick(readings[-1]))[0])
    steps = clock(world="Hopper-v5", controller=kick, stack=stack, horizon=5).steps()
    assert np.array_equal(readings, steps["observed"].to_list())


def test_the_example_runs(cli):
    study = Path(__file__).parents[2] / "examples" / "inverted-pendulum" / "study.toml"
    ran = cli("run", study, "--set", "seeds=6", "--set", "horizon=200", "--json")
    arms = {arm["arm"]: arm["autonomous"] for arm in ran.json["arms"]}
    assert (ran.code, ran.json["warnings"], arms["reference"], arms["lag"]) == (0, [], 6, 6)
    assert arms["bursty-link"] < 6


def test_a_simulation_that_blows_up_has_diverged_and_is_no_success():
    arms = {"blasted": {"environment.push": {"force": [1e12, 0, 0], "start": 1, "stop": 9}}}
    result = clock(
        world="InvertedPendulum-v5", controller=lambda reading: [0.0], arms=arms, seeds=2, horizon=4, lanes=1
    )
    assert result.episodes.select("end", "steps", "return").rows() == [("horizon", 4, 4)] * 2 + [("diverged", 2, 1)] * 2
    assert result.episodes["outcome"].to_list() == ["autonomous"] * 2 + ["unscored"] * 2
    assert mentions(result, "2 episodes could not be scored", "unstable")


@pytest.mark.parametrize(("blow_up", "first_fail"), [({}, None), ({"blow_up": "failure"}, 1e12)])
def test_a_blow_up_is_no_first_failure_unless_it_is_declared_one(blow_up, first_fail):
    push = {"force": 0, "direction": [1, 0, 0], "start": 1, "stop": 9}
    study = situated.Study(
        world="InvertedPendulum-v5",
        controller=lambda reading: [0.0],
        success={"kind": "survive"} | blow_up,
        stack={"environment.push": push},
        seeds=20,
        horizon=4,
    )
    margin = situated.margin(study, {"environment.push.force": (0, 1e12)}, step=1e12, at_least=0.5)
    assert (margin["last_pass"], margin["first_fail"]) == (0, first_fail)


class Restless(HopperEnv):
    """It draws its own masses at each reset, and meets ice at its third step."""

    def reset_model(self):
        self.masses, self.steps = getattr(self, "masses", self.model.body_mass.copy()), 0
        self.model.body_mass[:] = self.masses * self.np_random.uniform(0.5, 1.5)
        self.model.geom_friction[:, 0] = 1
        return super().reset_model()

    def step(self, action):
        self.steps += 1
        self.model.geom_friction[:, 0] *= 0.01 if self.steps == 3 else 1
        return super().step(action)


def test_an_environments_own_edits_are_left_alone_and_no_arm_leaks_into_the_next():
    arms = {
        "heavy": {"body.scale": {"mass": 2, "friction": 1, "gear": 1, "start": 0}},
        "idle": {"body.scale": {"mass": 1, "friction": 1, "gear": 1, "start": 5}},
    }
    result = clock(
        world=Restless, controller=lambda reading: 0.1 * kick(reading), arms=arms, seeds=2, horizon=30, lanes=1
    )
    assert rows_of(result, "heavy") != rows_of(result, "idle") == rows_of(result)


def test_the_wrapper_resets_once_and_sees_through_a_monitor():
    class Counting(gymnasium.Wrapper):
        resets = 0

        def reset(self, **arguments):
            self.resets += 1
            return super().reset(**arguments)

    inner = Counting(Monitor(gymnasium.make("Hopper-v5")))
    env = situated.wrap(inner, {"body.scale.mass": 2, "actuator.delay.ms": 3})
    before = inner.resets
    env.reset()
    assert inner.resets == before + 1
