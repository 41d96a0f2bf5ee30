"""`init` on each kind of export. The study that it writes must give the joint targets of a plain loop."""

import tomllib
from pathlib import Path

import mujoco
import numpy as np
import onnx
import pytest
import torch
import yaml
from robots import (
    JOINTS,
    KD,
    KP,
    POSE,
    PUBLISHED,
    QUADRUPED,
    deploy_yaml,
    network,
    onboard,
    plain_loop,
    random_policy,
    rows,
    trot_terms,
    with_servos,
)

import situated

SCENE, GOAL = QUADRUPED / "scene.xml", [0.4, 0.1, 0.2]
IN_ORDER, BREADTH_FIRST = list(range(12)), deploy_yaml()["joint_ids_map"]
STOCK = "base_lin_vel,base_ang_vel,projected_gravity,joint_pos,joint_vel,actions,command"
published = pytest.mark.skipif(not PUBLISHED.is_dir(), reason="the published robots are not here")


def started(config=None, model=SCENE, policy="policy.onnx"):
    if isinstance(config, dict):
        Path("config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        config = "config.yaml"
    return situated.init("mine", model=model, policy=policy, config=config, overwrite=True)[0]


def turning(study, steps=25, seeds=1):
    keys = {"horizon": steps, "seeds": seeds, "record": "steps", "world.heading": "random", "world.target": GOAL}
    return situated.run(study, set=keys | {"metrics.miss.settle": 0})


def gap(result, model, control, seed=0):
    commands = rows(result, "command", seed=seed)
    targets, _ = plain_loop(model, rows(result, "state", seed=seed)[0], len(commands), control)
    return np.abs(commands - targets).max()


def stock_terms(step, now, last):
    return [now["lin"], now["ang"], now["down"], now["q"], now["dq"], last, GOAL]


def mjlab(**more):
    lists = {"joint_names": JOINTS, "joint_stiffness": KP, "joint_damping": KD, "default_joint_pos": POSE}
    texts = {key: ",".join(map(str, values)) for key, values in lists.items()}
    return texts | {"observation_names": STOCK, "command_names": "twist", "action_scale": "0.1"} | more


def descriptors(*more_terms, stiffness=KP):
    names, pose = [JOINTS[joint] for joint in BREADTH_FIRST], POSE[BREADTH_FIRST].tolist()
    terms = [{"name": name} for name in ("base_lin_vel", "base_ang_vel", "projected_gravity")]
    terms += [
        {"name": "angles", "full_path": "mdp.joint_pos_rel", "joint_names": names, "joint_pos_offsets": pose},
        {"name": "joint_vel_rel", "joint_names": names, "overloads": {"scale": 0.5, "clip": [-1, 1]}},
        {"name": "last_action"},
        {"name": "generated_commands", "shape": [3]},
    ]
    gains = {"stiffness": stiffness[BREADTH_FIRST].tolist(), "damping": KD[BREADTH_FIRST].tolist(), "pos": pose}
    return {
        "actions": [{"name": "joint_position_action", "joint_names": names, "scale": 0.1, "offset": pose}],
        "scene": {"physics_dt": 0.005, "dt": 0.02, "decimation": 4},
        "articulations": {"robot": {"joint_names": names} | {f"default_joint_{key}": v for key, v in gains.items()}},
        "observations": {"policy": [*terms, *more_terms]},
    }


@published
def test_the_published_anymal_turns_as_in_a_plain_loop():
    scene, policy = PUBLISHED / "anymal-c-mjlab/scene.xml", PUBLISHED / "anymal-c-mjlab/policy.onnx"
    metadata = {entry.key: entry.value for entry in onnx.load(policy).metadata_props}
    kp, kd, pose, scale = (
        np.float64(metadata[key].split(","))
        for key in ("joint_stiffness", "joint_damping", "default_joint_pos", "action_scale")
    )
    result = turning(started(None, scene, policy), 150, seeds=3)
    assert result.episodes["steps"].min() == 150
    for seed in range(3):
        control = onboard(network(policy), stock_terms, IN_ORDER, pose, scale)
        assert gap(result, with_servos(scene, kp, kd), control, seed) < 1e-4


@published
def test_the_published_g1_turns_as_in_a_plain_loop():
    folder = PUBLISHED / "g1-unitree-rl-lab"
    keys = yaml.safe_load((folder / "deploy.yaml").read_text().replace("!!python/object/apply:builtins.slice", ""))
    order, model = keys["joint_ids_map"], with_servos(folder / "scene.xml", keys["stiffness"], keys["damping"])
    pose = np.array(keys["default_joint_pos"])[np.argsort(order)]

    def terms(step, now, last):
        return [0.2 * now["ang"], now["down"], GOAL, now["q"], 0.05 * now["dq"], last]

    result = turning(started(folder / "deploy.yaml", folder / "scene.xml", folder / "policy.onnx"), 150, seeds=3)
    assert result.episodes["steps"].min() == 150
    for seed in range(3):
        assert gap(result, model, onboard(network(folder / "policy.onnx"), terms, order, pose, 0.25, 5), seed) < 1e-4


def test_none_of_the_known_traps_is_in_a_deployed_wiring():
    keys, policy = deploy_yaml(), random_policy(150)
    for term in keys["observations"].values():
        term["history_length"] = 3
    result, model = turning(started(keys)), with_servos(SCENE, KP, KD)

    def control(trap=None):
        return onboard(policy, trot_terms(GOAL), BREADTH_FIRST, POSE, 0.25, 3, trap)

    assert gap(result, model, control()) < 1e-5
    for trap in [
        *("scaled last action", "clipped actions", "frame by frame", "newest first", "history filled with zeros"),
        *("gyro in world axes", "linear velocity in world axes"),
    ]:
        assert gap(result, model, control(trap)) > 1e-2, trap
    in_policy_order = np.argsort(BREADTH_FIRST)
    assert gap(result, with_servos(SCENE, KP[in_policy_order], KD[in_policy_order]), control()) > 1e-2


def test_unitrees_flags_lay_out_frames_and_scale_before_clipping():
    keys, policy = deploy_yaml(), random_policy(100)
    for term in keys["observations"].values():
        term["history_length"] = 2
    keys["observations"]["joint_vel_rel"]["clip"] = [-0.1, 0.1]
    keys["observations"] |= {"use_gym_history": True, "scale_first": True}

    def terms(step, now, last):
        return trot_terms(GOAL)(step, now | {"dq": np.clip(now["dq"], -2, 2)}, last)

    control = onboard(policy, terms, BREADTH_FIRST, POSE, 0.25, 2, "frame by frame")
    assert gap(turning(started(keys)), with_servos(SCENE, KP, KD), control) < 1e-5


def test_mjlabs_newer_metadata_with_an_imu_off_the_origin():
    imu = '<site name="imu" pos="0.1 0 0.05"/>'
    sensors = '<sensor><velocimeter name="imu_lin_vel" site="imu"/><gyro name="imu_ang_vel" site="imu"/></sensor>'
    text = SCENE.read_text().replace("<freejoint", f"{imu}<freejoint").replace("<actuator>", f"{sensors}<actuator>")
    Path("imu.xml").write_text(text)
    metadata = mjlab(
        observation_terms_scale="1.000,0.500;0.250;1.000,1.000,1.000,0.100,1.000,1.000",
        observation_terms_clip=",".join(["-inf;inf"] * 4 + ["-1.000;2.000"] + ["-inf;inf"] * 2),
        observation_terms_history_length=",".join(["2.000"] * 7),
    )

    def terms(step, now, last):
        at_imu, speeds = now["lin"] + np.cross(now["ang"], [0.1, 0, 0.05]), 0.1 * np.clip(now["dq"], -1, 2)
        return stock_terms(step, now | {"lin": at_imu, "ang": now["ang"] * [0.5, 0.25, 1], "dq": speeds}, last)

    control = onboard(random_policy(96, metadata=metadata), terms, IN_ORDER, POSE, 0.1, 2)
    assert gap(turning(started(model="imu.xml")), with_servos(SCENE, KP, KD), control) < 1e-5


def test_isaac_labs_joints_go_by_name_and_its_velocity_is_the_centres():
    Path("shifted.xml").write_text(SCENE.read_text().replace('type="box"', 'type="box" pos="0.03 0 0.02"'))

    def terms(step, now, last):
        centre = now["lin"] + np.cross(now["ang"], [0.03, 0, 0.02])
        return stock_terms(step, now | {"lin": centre, "dq": 0.5 * np.clip(now["dq"], -1, 1)}, last)

    control = onboard(random_policy(48), terms, BREADTH_FIRST, POSE, 0.1)
    assert gap(turning(started(descriptors(), "shifted.xml")), with_servos("shifted.xml", KP, KD), control) < 1e-5


class Remembering(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.memory, self.head = torch.nn.LSTM(47, 8), torch.nn.Linear(8, 12)
        self.register_buffer("hidden", torch.zeros(1, 1, 8))
        self.register_buffer("cell", torch.zeros(1, 1, 8))

    def forward(self, x):
        out, (hidden, cell) = self.memory(x.unsqueeze(0), (self.hidden, self.cell))
        self.hidden[:], self.cell[:] = hidden, cell
        return self.head(out.squeeze(0))


def test_each_episode_of_a_torchscript_lstm_has_its_own_memory():
    torch.manual_seed(0)
    torch.jit.script(Remembering()).save("policy.pt")
    keys = {"simulation_dt": 0.005, "control_decimation": 4, "kps": KP.tolist(), "kds": KD.tolist()}
    keys |= {"default_angles": POSE.tolist(), "ang_vel_scale": 0.25, "dof_pos_scale": 1.0, "dof_vel_scale": 0.05}
    keys |= {"action_scale": 0.25, "cmd_scale": [2, 2, 0.25], "cmd_init": [0.5, 0, 0], "num_obs": 47}
    result = turning(started(keys, policy="policy.pt"), seeds=3)

    def terms(step, now, last):
        clock = [np.sin(2 * np.pi * step * 0.02 / 0.8), np.cos(2 * np.pi * step * 0.02 / 0.8)]
        return [
            0.25 * now["ang"],
            now["down"],
            np.multiply(GOAL, [2, 2, 0.25]),
            now["q"],
            0.05 * now["dq"],
            last,
            clock,
        ]

    def held_at_first(module):
        control = onboard(lambda x: module(torch.Tensor(x)[None])[0].detach().numpy(), terms, IN_ORDER, POSE, 0.25)
        return lambda step, now: control(step, now) if step else POSE

    for seed in range(3):
        assert gap(result, with_servos(SCENE, KP, KD), held_at_first(torch.jit.load("policy.pt")), seed) < 1e-5


def test_a_model_with_no_floor_armature_or_actuators_stands_on_servos():
    spec = mujoco.MjSpec.from_file(str(SCENE))
    for part in [spec.geom("floor"), *spec.actuators]:
        spec.delete(part)
    for joint in spec.joints:
        joint.armature = 0
    for geom in spec.geoms:
        geom.conaffinity = 1
    spec.body("trunk").pos, spec.option.timestep, spec.option.integrator = [0, 0, 0], 0.002, 0
    Path("bare.xml").write_text(spec.to_xml())
    random_policy(48, metadata=mjlab(action_scale="0.0"))
    study = started(model="bare.xml")
    assert "no armature" in study.read_text()
    assert "no torque limit" in study.read_text()
    heights = rows(turning(study, 100), "next_state")[:, 2]
    assert 0.2 < heights.min() < heights.max() < 0.27


def test_a_guessed_wiring_cannot_run_until_its_mark_is_removed(cli):
    random_policy(45)
    assert cli("init", "mine", "--model", SCENE, "--policy", "policy.onnx").code == 2
    study = Path("mine/study.toml")
    with pytest.raises(situated.InputError, match=r"remove wiring\.guessed"):
        situated.run(study)
    study.write_text(study.read_text().replace("guessed = true", ""))
    assert situated.run(study, set={"seeds": 1, "horizon": 110}).episodes.height == 1


@pytest.mark.parametrize(
    ("inputs", "metadata", "config", "words"),
    [
        (50, {}, None, "takes 50 numbers.*48.*--config"),
        (47, mjlab(), None, "wiring gives: base_lin_vel 3.*Add or remove terms"),
        (48, mjlab(joint_names=",".join(["tail", *JOINTS[1:]])), None, "tail.*lacks.*Use the model"),
        (48, mjlab(anchor_body_name="trunk"), None, "motion-tracking"),
        (48, mjlab(observation_names=f"{STOCK},height_scan"), None, "height scan"),
        (48, {}, descriptors({"name": "foot_air_time"}), '"foot_air_time" is not known'),
        (48, {}, descriptors(stiffness=0 * KP), "zero gains"),
        (48, {}, {"learning_rate": 0.1}, "none of the known formats"),
        (50, {}, {key: value for key, value in deploy_yaml().items() if key != "step_dt"}, "no 'step_dt'"),
    ],
    ids=lambda value: value[:16] if isinstance(value, str) else "",
)
def test_what_cannot_be_run_is_refused_by_name(inputs, metadata, config, words):
    random_policy(inputs, metadata=metadata)
    with pytest.raises(situated.InputError, match=words):
        started(config)
    assert not Path("mine").exists()


def test_yaml_builds_no_object(write):
    random_policy(48)
    with pytest.raises(situated.InputError, match="not plain YAML"):
        started(write("config.yaml", "joint_ids_map: !!python/object/apply:os.mkdir [made]"))
    assert not Path("made").exists()


def test_check_tells_a_wrong_wiring_from_a_right_one(cli):
    study = started(QUADRUPED / "deploy.yaml", policy=QUADRUPED / "policy.onnx")
    short = ("--set", "horizon=150", "--set", "seeds=1", "--set", "world.target=[0.5, 0, 0]")
    (right,) = cli("check", study, *short, "--json").json["controllers"]
    assert right["tracking"]["tracks"]
    assert right["tracking"]["output"] == pytest.approx([0.5, 0, 0], abs=0.05)
    assert [term["positions"] for term in right["terms"]][3:5] == [[[9, 11]], [[12, 23]]]
    assert [(motor["output"], motor["kp"], motor["limit"]) for motor in right["motors"][:2]] == [(0, 20, 8), (4, 30, 8)]
    standing = cli("check", study, *short, "--set", "controller.wiring.action_scale=0")
    assert "DOES NOT TRACK" in standing.out
    assert "Suspect the wiring" in " ".join(standing.err.split())


@pytest.mark.parametrize(
    ("commands", "ranges", "comment"),
    [
        ({}, [[-0.3, -0.2, -0.6], [0.7, 0.2, 0.6]], "the file's ranges"),
        ({"commands": None}, [[-0.5, -0.3, -0.2], [1.0, 0.3, 0.2]], "so they are assumed"),
    ],
)
def test_commands_are_drawn_from_the_exports_ranges_or_from_stated_ones(commands, ranges, comment):
    text = started(deploy_yaml() | commands, policy=QUADRUPED / "policy.onnx").read_text()
    assert tomllib.loads(text)["world"]["target"] == {"uniform": ranges, "every": "5 s", "rest": 0.1}
    assert comment in text


def test_the_written_rule_fails_a_robot_that_stands_still():
    study = started(QUADRUPED / "deploy.yaml", policy=QUADRUPED / "policy.onnx")
    for scale, outcome in [(0.25, "autonomous"), (0, "failure")]:
        result = situated.run(study, set={"horizon": 200, "seeds": 1, "controller.wiring.action_scale": scale})
        assert result.episodes.select("outcome", "end").rows() == [(outcome, "horizon")]


def test_a_slow_command_is_not_met_by_standing_and_a_door_is_no_motor():
    door = (
        '<body pos="0 5 1"><joint name="door"/><geom size="0.1" type="sphere"/></body><body name="trunk" euler="0 0 2"'
    )
    Path("door.xml").write_text(SCENE.read_text().replace('<body name="trunk"', door))
    keys = deploy_yaml()
    keys["commands"]["base_velocity"]["ranges"] = {"lin_vel_x": [0.08, 0.1]}
    study = started(keys, "door.xml", QUADRUPED / "policy.onnx")
    standing = {"horizon": 150, "seeds": 1, "controller.wiring.action_scale": 0}
    assert not situated.check(study, set=standing)["controllers"][0]["tracking"]["tracks"]
    result = situated.run(study, set=standing)
    assert result.arms["failure"].item() == 1
    assert rows(result, "state")[0, 4:8] == pytest.approx([1, 0, 0, 0], abs=1e-6)


STANDING = {"controller.wiring.action_scale": 0}
THERE_AND_BACK = {"times": [0, 2], "values": [[0.5, 0, 0], [-0.5, 0, 0]]}


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({}, 0),
        (STANDING, 1),
        (STANDING | {"world.target": THERE_AND_BACK, "horizon": 200}, 1),
        (STANDING | {"tasks": {"rest": {"target": [0, 0, 0]}, "walk": {}}}, 1),
        ({"tasks": {"sprint": {"target": [9, 0, 0]}, "walk": {}, "slower": {"target": [0.4, 0, 0]}}}, 0),
        ({"arms": {"blast": {"environment.push.force": [1e15, 0, 0]}}}, 1),
    ],
    ids=["walks", "stands", "errors would cancel", "only rests", "misses a few", "blows up"],
)
def test_check_fails_a_robot_that_misses_most_commands_or_blows_up(changes, code):
    study = started(QUADRUPED / "deploy.yaml", policy=QUADRUPED / "policy.onnx")
    answer = situated.check(study, set={"horizon": 150, "seeds": 1, "world.target": [0.5, 0, 0]} | changes)
    assert (answer.exit_code(), answer["ok"]) == (code, code == 0)
