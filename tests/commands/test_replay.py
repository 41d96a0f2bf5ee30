import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import tracker, tracker_study

import situated

POLICY = "open('imported', 'w').close()\ndef act(reading): return -0.5 * reading"
STUDY = """
    seeds = 4
    record = "episodes"
    world.kind = "tracker"
    controller = { kind = "python", entry = "policy.py:act" }
    success = { kind = "final", tolerance = 0.1 }
    stack.sensor.noise.std = 0.1
    arms.late.sensor.delay = { steps = 2, start = 3 }
"""


@pytest.fixture
def evidence(write):
    write("project/policy.py", POLICY)
    situated.run(write("project/study.toml", STUDY), "out")
    Path("imported").unlink()
    return "out"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["line", "tracker", "cartpole"])
def test_a_replay_equals_the_steps_that_would_have_been_stored(name):
    changes = {"seeds": [7, 11], "sensor.limit.max": float("inf")}
    stored = situated.run(name, set=changes | {"record": "steps"})
    situated.run(name, "out", set=changes | {"record": "episodes"})
    _, arm, task, seed = stored.episodes.select("controller", "arm", "task", "seed").row(-1)
    replay = situated.replay("out", arm, seed, task=task)
    assert replay.source == "rerun"
    assert_frame_equal(replay.steps, stored.steps(arm, seed, task=task), check_exact=True)


@pytest.mark.slow
def test_steps_fills_in_what_is_not_stored_in_the_order_of_results():
    keys = {
        "controllers": {"b": lambda reading: -reading, "a": lambda reading: -0.3 * reading},
        "seeds": 3,
        "horizon": 4,
    }
    keys |= {"sweep": {"sensor.noise.std": [0.1, 0.2]}}
    stored, unstored = tracker(record="steps", **keys), tracker(record="episodes", **keys)
    assert_frame_equal(unstored.steps(), stored.steps(), check_exact=True)
    assert_frame_equal(unstored.steps(seed=1), stored.steps().filter(seed=1), check_exact=True)


def test_a_large_study_keeps_the_first_and_the_worst_episode_of_each_arm():
    result = tracker(stack={"sensor.noise.std": 0.1}, arms={"late": {"sensor.delay.steps": 2}}, seeds=10_000)
    kept = pl.read_parquet(result.folder / "steps" / "*.parquet").group_by("arm", "seed").len()
    worst = result.episodes.filter(pl.col("final_error") == pl.col("final_error").max().over("arm"))
    partners = [("reference", seed, 40) for seed in worst["seed"]]
    assert set(kept.rows()) == {("reference", 0, 40), ("late", 0, 40), *worst["arm", "seed", "steps"].rows(), *partners}


@pytest.mark.slow
def test_only_a_replay_imports_what_the_evidence_names(evidence):
    result = situated.load(evidence)
    repr(result)
    situated.export(result, "rows.csv")
    lens = result.compare("reference", "late")["lenses"]["tokens"]
    assert (lens["equal"], lens["witness"]["step"]) == (False, None)
    assert "--replay" in lens["reason"]
    with pytest.raises(situated.InputError, match="would import"):
        result.steps(seed=0)
    assert not Path("imported").exists()
    assert result.compare("reference", "late", replay=True)["lenses"]["tokens"]["witness"]["step"] == 3
    assert Path("imported").exists()


def test_a_changed_controller_is_named_and_its_steps_are_not_shown(evidence, write):
    write("project/policy.py", POLICY + "  # only a comment")
    assert situated.replay(evidence).steps.height == 40
    write("project/policy.py", POLICY.replace("0.5", "0.6"))
    with pytest.raises(situated.InputError, match=r"policy\.py has changed"):
        situated.replay(evidence)


def test_a_study_that_has_moved_can_be_named(evidence):
    shutil.move("project", "moved")
    with pytest.raises(situated.InputError, match="--study"):
        situated.replay(evidence)
    assert situated.replay(evidence, "late", 2, study="moved/study.toml").episode["seed"] == 2
    with pytest.raises(situated.InputError, match="has no late"):
        situated.replay(evidence, "late", study="line")


def test_a_study_of_python_objects_must_be_given_again():
    study = tracker_study(controller=lambda reading: -0.5 * reading, record="episodes")
    situated.run(study, "out")
    with pytest.raises(situated.InputError, match="study=study"):
        situated.replay("out")
    assert situated.replay("out", study=study).steps["command"][0].to_list() == [-0.5]


@pytest.mark.parametrize(
    ("episode", "words"), [({"seed": 4}, "seed 4 was not run"), ({"task": 1}, "no task 1"), ({"arm": "lat"}, '"late"')]
)
def test_an_episode_that_was_not_run_is_refused(evidence, episode, words):
    with pytest.raises(situated.InputError, match=words):
        situated.replay(evidence, **episode)
