"""The batched MuJoCo tasks against Gymnasium's own, in every stored number."""

import numpy as np
import pytest
from support import ANY_RETURN, batched, mentions, stored_facts

import situated

ACTUATORS = {"InvertedPendulum-v5": 1, "Hopper-v5": 3, "Walker2d-v5": 6, "HalfCheetah-v5": 6}
ARMS = {
    "pushed": {"environment.push": {"start": 3, "size": 0.4, "channels": [3]}},
    "shoved": {"environment.push": {"start": 2, "stop": 5, "force": [9, 0, 0]}},
    "heavy": {"body.scale.mass": 1.5, "body.scale.damping": 2},
    "lighter later": {"environment.scale": {"gravity": 0.5, "start": 4, "stop": 9}},
    "late": {"actuator.delay.ms": 11.3},
    "blown up": {"environment.push": {"start": 5, "size": 1e12, "channels": [3]}},
}


def run(name, compiled, kwargs=None, **keys):
    world = {"kind": "gymnasium", "id": name, "compiled": compiled, "kwargs": kwargs or {}}
    controller = batched(lambda x: 1.3 * np.sin(40 * x[:, : ACTUATORS[name]]))
    defaults = {"controller": controller, "success": ANY_RETURN, "seeds": 4, "horizon": 60, "record": "steps"}
    return situated.run(situated.Study(world=world, **defaults | keys))


def same(name, **keys):
    ours, theirs = run(name, True, **keys), run(name, False, **keys)
    assert "port" in ours.to_dict()["conditions"]["world"]
    assert "port" not in theirs.to_dict()["conditions"]["world"]
    assert stored_facts(ours).equals(stored_facts(theirs))
    assert ours.steps().equals(theirs.steps())
    return ours.episodes


@pytest.mark.parametrize("name", ACTUATORS)
def test_a_port_records_what_gymnasiums_own_environment_does(name):
    episodes = same(name, arms=ARMS)
    assert episodes.group_by("arm").agg("return").n_unique("return") > 3
    assert ("terminated" in episodes["end"]) == (name != "HalfCheetah-v5")
    assert "diverged" in episodes["end"]


def test_a_port_follows_the_tasks_options():
    kwargs = {
        "healthy_reward": 3,
        "terminate_when_unhealthy": False,
        "exclude_current_positions_from_observation": False,
    }
    assert set(same("Hopper-v5", kwargs=kwargs | {"frame_skip": 7, "ctrl_cost_weight": 0.3})["end"]) == {"horizon"}


def test_gymnasiums_own_runs_where_the_port_would_not_do():
    assert mentions(run("Hopper-v5", True, {"xml_file": "hopper.xml"}, horizon=2), "does not know the kwargs xml_file")
    flagged = run("InvertedPendulum-v5", True, success={"kind": "info", "key": "reward_survive"}, horizon=1)
    assert flagged.arms["autonomous"].item() == 4
