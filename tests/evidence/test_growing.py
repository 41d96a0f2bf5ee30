"""A run that grows round by round, in which each arm has any seeds of its own."""

import json
import os
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pytest
from growing_runs import grow, playing
from support import ANY_RETURN, batched, scripted, tracker_study

import situated
from situated.analysis.scans.reading import OutcomeBook
from situated.analysis.summary import summarise
from situated.analysis.untried import why_idle
from situated.engine.plan.values import explain_refusal
from situated.evidence.reader import Evidence
from situated.evidence.writer import Writer
from situated.executors import automatic
from situated.runs import growing
from situated.runs.growing import Wanted

NOISY = {"stack": {"sensor.noise.std": 0.1}, "horizon": 8}
CHANGES = {
    "reference": {},
    "late": {"sensor.delay.steps": 2},
    "biased": {"sensor.bias.offset": 0.08},
    "weak": {"actuator.gain.factor": 0.4},
}


def want(arm, seeds):
    return Wanted(arm, CHANGES[arm], seeds)


SCRIPT = [
    [want("reference", range(10, 16))],
    [want("late", range(20, 23)), want("biased", range(20, 28)), want("late", range(20, 25))],
    [want("weak", [11, 21, 27]), want("late", [13, 21, 40])],
]


def read_records(folder):
    return pl.read_parquet(Path(folder, "episodes", "*.parquet")).sort("arm", "task", "seed")


def read_files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def list_chunks(folder):
    return [line for line in Evidence(Path(folder)).history if "holds" in line]


def run_plainly(study_keys, changes, seeds):
    arms = {name: table for name, table in changes.items() if table}
    return read_records(situated.run(tracker_study(**study_keys, arms=arms, seeds=seeds), "plain").folder)


def assert_among(records, plain):
    assert records.equals(plain.join(records, on=["arm", "task", "seed"], how="semi", maintain_order="left"))


def test_each_episode_is_the_one_that_a_plain_run_records():
    grow(tracker_study(**NOISY), playing(SCRIPT))
    records = read_records("out")
    assert records.height == 6 + 5 + 8 + 3 + 2
    assert_among(records, run_plainly(NOISY, CHANGES, 41))


def test_outcomes_are_those_of_the_seeds_that_were_asked_for():
    late = grow(tracker_study(**NOISY), playing(SCRIPT))[2][1]
    plain = run_plainly(NOISY, CHANGES, [13, 21, 40]).filter(arm="late")
    assert late.traces[0].tolist() == plain["physical_digest"].to_list()
    assert late.won[0].tolist() == (plain["outcome"] == "autonomous").to_list()


def test_a_book_reads_what_the_run_gave():
    given = grow(tracker_study(**NOISY), playing(SCRIPT))[2][0]
    read = OutcomeBook(Evidence(Path("out")), assisted=False).read("weak", [11, 21, 27])
    assert read.traces.tolist() == given.traces.tolist()
    assert read.ways.tolist() == given.ways.tolist()


@pytest.mark.parametrize("arm, seeds", [("weak", [11, 12]), ("weak", [28]), ("unknown", [11])])
def test_a_book_refuses_an_episode_that_was_not_run(arm, seeds):
    grow(tracker_study(**NOISY), playing([[want("weak", [11, 27])]]))
    with pytest.raises(LookupError):
        OutcomeBook(Evidence(Path("out")), assisted=False).read(arm, seeds)


def test_a_round_of_unlike_arms_on_nested_seeds_is_one_chunk():
    grow(tracker_study(**NOISY), playing(SCRIPT))
    assert [line["episodes"] for line in list_chunks("out")] == [6, 13, 5]


def test_slow_episodes_in_several_tasks_are_shared_evenly_between_chunks():
    keys = NOISY | {"controller": lambda error: -0.5 * error, "tasks": {"near": {"start": 0.5}, "far": {"start": 2.0}}}
    script = [[want("late", range(10, 15)), want("biased", range(10, 52)), want("weak", [12, 30, 31])]]
    (_, biased, _), *_ = grow(tracker_study(**keys), playing(script))
    plain = run_plainly(keys, CHANGES, list(range(10, 52)))
    assert [line["episodes"] for line in list_chunks("out")] == [50, 50]
    assert_among(read_records("out"), plain)
    assert biased.traces.ravel().tolist() == plain.filter(arm="biased")["physical_digest"].to_list()


def test_each_failure_has_its_way():
    def step(seed, time):
        if seed == 13:
            raise ValueError("broken")
        return {11: 5.0, 12: -1.0}.get(seed, 0.5), seed == 14, False, {}

    study = situated.Study(
        world=scripted(step),
        controller=lambda reading: 0,
        horizon=2,
        metrics={"earned": {"kind": "mean", "of": "reward"}},
        success={"kind": "return", "at_least": 0.9, "limits": {"earned": {"max": 3}}},
    )
    ((outcomes,),) = grow(study, playing([[want("reference", range(10, 15))]]))
    assert outcomes.ways.tolist() == [["", "earned", "return", "error", "terminated"]]


def test_drawn_values_are_those_that_acted():
    drawn = Wanted("drawn", {"sensor.bias.offset": {"uniform": [0.1, 0.2]}}, [11, 14, 19])
    ((outcomes, _),) = grow(tracker_study(horizon=1), playing([[drawn, want("weak", [11])]]))
    readings = read_records("out").filter(arm="drawn")["last_observed"].list.first()
    assert outcomes.drawn["sensor.bias.offset"][0] == pytest.approx(readings.to_numpy() - 1)


def test_an_arm_may_have_a_world_of_its_own():
    keys = {"world": "Pendulum-v1", "controller": {"kind": "linear", "gains": [[0, 1, 0.1]]}, "success": ANY_RETURN}
    changes = {"light": {"world.kwargs.g": 2.0}}
    script = [[want("reference", [10])], [Wanted("light", changes["light"], [12, 15])]]
    grow(tracker_study(**keys, horizon=5), playing(script))
    assert_among(read_records("out"), run_plainly(keys | {"horizon": 5}, changes, [10, 12, 15]))


@pytest.mark.parametrize("commits", [2, 4, 5])
def test_an_interrupted_experiment_ends_with_the_same_records(commits, monkeypatch):
    experiment = playing(SCRIPT, ["late"])
    grow(tracker_study(**NOISY), experiment, "unbroken")
    commit = Writer.commit
    made = []

    def commit_until_stopped(writer, part, **contents):
        if len(made) == commits:
            raise KeyboardInterrupt
        made.append(part)
        commit(writer, part, **contents)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Writer, "commit", commit_until_stopped)
        grow(tracker_study(**NOISY), experiment)
    grow(tracker_study(**NOISY), experiment)
    assert Evidence(Path("out")).checksums.keys() == Evidence(Path("unbroken")).checksums.keys()


def test_an_experiment_that_is_played_again_sees_only_what_it_has_asked_for():
    def look_at_baseline(run, rounds):
        run.run(SCRIPT[0])
        row = summarise(run.evidence).rows["controller", "reference"]
        run.run([want("reference", [30, 50])])
        run.close([])
        return row

    first = grow(tracker_study(**NOISY), look_at_baseline)
    assert grow(tracker_study(**NOISY), look_at_baseline) == first


def test_another_experiment_adds_only_what_the_folder_lacks():
    grow(tracker_study(**NOISY), playing(SCRIPT))
    grow(tracker_study(**NOISY), playing([[want("late", range(22, 27))]]))
    assert list_chunks("out")[-1]["episodes"] == 2


def test_a_name_with_other_changes_is_refused():
    grow(tracker_study(**NOISY), playing(SCRIPT))
    with pytest.raises(situated.InputError, match=r'differs in the arm "late".*--overwrite'):
        grow(tracker_study(**NOISY), playing([[Wanted("late", {"sensor.delay.steps": 3}, [20])]]))


def test_another_study_is_refused():
    grow(tracker_study(**NOISY), playing(SCRIPT))
    with pytest.raises(situated.InputError, match=r"differs in horizon.*--overwrite"):
        grow(tracker_study(**NOISY | {"horizon": 9}), playing(SCRIPT))


def test_evidence_that_did_not_grow_is_refused():
    situated.run(tracker_study(**NOISY, seeds=2), "out")
    with pytest.raises(situated.InputError, match=r"cannot add to.*--overwrite"):
        grow(tracker_study(**NOISY), playing(SCRIPT))


def test_a_first_round_that_cannot_run_leaves_old_evidence_whole_under_overwrite():
    situated.run(tracker_study(**NOISY, seeds=2), "out")
    before = read_files("out")
    with pytest.raises(situated.InputError, match="dealy"):
        grow(tracker_study(**NOISY), playing([[Wanted("typo", {"sensor.dealy.steps": 1}, [10])]]), overwrite=True)
    assert read_files("out") == before


def test_the_limit_counts_the_episodes_that_are_run(monkeypatch):
    monkeypatch.setattr(growing, "MOST_EPISODES", 3)
    with pytest.raises(situated.InputError, match="takes 4 episodes"):
        grow(tracker_study(**NOISY), playing([[want("late", [10, 10**6, 10**7])], [want("weak", [10])]]))


def test_a_trial_on_the_plan_leaves_nothing_in_the_manifest():
    def try_then_run(run, rounds):
        explain_refusal(run.plan, {"actuator.delay.steps": 2})
        run.run([want("weak", [10])])
        return run.evidence.manifest.conditions

    assert "delay_fill" not in grow(tracker_study(**NOISY), try_then_run)


def test_an_idle_fault_of_the_reference_is_found():
    grow(tracker_study(stack={"sensor.bias.offset": 1e-300}, horizon=4), playing(SCRIPT[:1]))
    assert "sensor.bias" in why_idle(Evidence(Path("out")), "controller", "reference")


def test_an_experiment_starts_again_if_its_episodes_turn_out_to_mix():
    class MixingLate:
        """It mixes its episodes only after the steps that a first trial takes."""

        steps = 0

        def __call__(self, errors):
            self.steps += 1
            return -0.5 * errors + (self.steps > 55) * errors.mean()

    keys = NOISY | {"controller": batched(MixingLate), "horizon": 60}
    script = [[want("reference", range(10, 14))]]
    ((outcomes,),) = grow(tracker_study(**keys), playing(script))
    alone = run_plainly(keys | {"lanes": 1}, {}, list(range(10, 14)))
    assert outcomes.traces[0].tolist() == alone["physical_digest"].to_list()


def test_code_that_rounds_by_its_batch_keeps_its_steps():
    def act(errors):
        return -0.5 * errors * (1 + 1e-12 * len(errors))

    study = tracker_study(**NOISY, controller=batched(act))
    grow(study, playing(SCRIPT, ["late", "weak"]))
    assert set(pl.read_parquet("out/steps/*.parquet")["arm"]) == {"reference", "late", "weak"}


def test_an_added_arm_keeps_a_private_path_out_of_the_manifest(write):
    stage = write("parts/stages.py", "def halve(values):\n    return values / 2")
    changes = {"sensor.mine.kind": "python", "sensor.mine.entry": f"{stage}:halve"}
    study = tracker_study(**NOISY, scan={"mine": {"path": "sensor.bias.offset", "from": 0, "to": 1, "with": changes}})
    grow(study, playing([SCRIPT[0], [Wanted("mine", changes, [12])]]))
    assert str(stage.parent) not in json.dumps(json.loads(Path("out/manifest.json").read_text()))


@pytest.mark.slow
def test_workers_start_once_after_some_rounds_and_record_what_one_process_does(monkeypatch, tmp_path):
    def act(error):
        Path(tmp_path, f"{os.getpid()}.seen").touch()
        return -0.5 * error

    # Each job seems to take four seconds, so no round is worth two workers by itself.
    monkeypatch.setattr(automatic, "time", SimpleNamespace(monotonic=count(step=4).__next__))
    monkeypatch.setattr(automatic, "_room_for_workers", lambda: 2)
    script = [[want(arm, range(10, 110))] for arm in CHANGES]
    study = tracker_study(controller=act, stack=NOISY["stack"], horizon=2)
    grow(study, playing(script, ["late"]), "here")
    grow(study, playing(script, ["late"]), "there", workers=None)
    assert len(list(tmp_path.glob("*.seen"))) == 3
    assert read_records("there").equals(read_records("here"))
