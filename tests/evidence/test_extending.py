import polars as pl
import pytest
from support import batched, stored_facts, tracker

import situated
from situated.evidence import writer

NOISY = {"stack": {"sensor.noise.std": 0.1}, "horizon": 5}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after"),
    [(3, 7), ({"start": 2, "count": 2}, 7), ([1, 5], 7), (2, [0, 1, 9]), ([4], [2, 4, 6]), (3, 3)],
)
def test_added_seeds_and_arms_run_only_what_is_new_and_give_the_records_of_one_run(before, after):
    first = tracker("out", seeds=before, sweep={"sensor.delay.steps": [2]}, **NOISY)
    files = {path: path.read_bytes() for path in first.folder.rglob("*.parquet")}
    keys = {
        "seeds": after,
        "arms": {"weak": {"body.gain.factor": 0.5}},
        "sweep": {"sensor.delay.steps": [1, 2]},
    } | NOISY
    extended, whole = tracker("out", **keys), tracker(**keys)
    assert all(path.read_bytes() == data for path, data in files.items())
    assert stored_facts(extended).equals(stored_facts(whole))
    assert extended.steps().equals(whole.steps())
    assert extended.arms.equals(whole.arms)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"seeds": 2}, "seeds"),
        ({"seeds": [0, 1, 5, 6]}, "seeds"),
        ({"arms": {}}, 'the arm "a"'),
        ({"arms": {"a": {"body.bias.offset": 2}}}, 'the arm "a"'),
    ],
)
def test_taking_anything_away_is_another_study(change, words):
    keys = {"seeds": 3, "arms": {"a": {"body.bias.offset": 1}}} | NOISY
    ledger = (tracker("out", **keys).folder / "ledger.jsonl").read_bytes()
    with pytest.raises(situated.InputError, match=f"differs in {words}"):
        tracker("out", **keys | change)
    assert (situated.load("out").folder / "ledger.jsonl").read_bytes() == ledger


@pytest.mark.slow
def test_a_run_that_outgrows_keeping_all_steps_stores_each_step_once():
    keys = {"stack": {"sensor.noise.std": 0.1}, "horizon": 400}
    tracker("out", seeds=2, **keys)
    for seeds in (1400, 1500):
        tracker("out", seeds=seeds, **keys)
    situated.export("out", "steps.parquet", steps=True)
    steps = pl.read_parquet("out/steps/*.parquet")
    assert steps.height == pl.read_parquet("steps.parquet").height == steps.n_unique(["seed", "step"]) == 3 * 400


def test_an_extension_that_stops_between_its_two_writes_leaves_the_old_evidence(monkeypatch):
    tracker("out", seeds=2, **NOISY)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(writer, "_write_atomically", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        tracker("out", seeds=4, **NOISY)
    assert situated.load("out").to_dict()["complete"]
    assert tracker("out", seeds=2, **NOISY).episodes.height == 2
    assert tracker("out", seeds=5, **NOISY).episodes.equals(tracker(seeds=5, **NOISY).episodes)


@pytest.mark.slow
def test_an_episode_that_depends_on_its_batch_replays_in_the_batch_that_ran_it():
    keys = {"controller": batched(lambda x: -0.5 * x + 1e-9 * len(x)), "record": "episodes"} | NOISY
    tracker("out", seeds=3, **keys)
    result = tracker("out", seeds=8, **keys)
    first = [result.steps(seed=seed).select("observed", "command").row(0) for seed in (1, 6)]
    assert [round((command[0] + 0.5 * seen[0]) * 1e9) for seen, command in first] == [3, 5]
