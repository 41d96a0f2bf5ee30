import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import batched, mentions, stored_facts, tracker, tracker_study

import situated
from situated.evidence import reader

FROZEN = Path(__file__).parent / "format-1"
NOISY = {"stack": {"sensor.noise.std": 0.1}, "seeds": 100, "lanes": 40}


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.slow
def test_the_frozen_sample_of_format_1_opens_whole():
    result = situated.load(FROZEN)
    assert result.episodes.select("arm", "outcome", "steps", "nuisance_alarms").rows() == [
        ("no-delay", "autonomous", 4, 0),
        ("three-steps-late", "failure", 40, 0),
        ("tight-monitor", "assisted", 18, 14),
        ("pushed", "assisted", 11, 2),
    ]
    assert result.failures["final_error"].item() == 5.004155654865122
    assert result.steps().height == 73
    assert result.compare("no-delay", "pushed")["lenses"]["physical"]["witness"] == {"task": 0, "seed": 7, "step": 1}
    assert situated.replay(FROZEN, "pushed").source == "stored"
    assert "three-steps-late" in repr(result)


def test_the_manifest_holds_the_resolved_study_and_the_versions():
    result = tracker(stack={"sensor.limit.max": float("inf")}, arms={"a": {"sensor.limit.min": 0}})
    manifest = json.loads((result.folder / "manifest.json").read_text(), parse_constant=pytest.fail)
    assert (manifest["version"], manifest["libraries"]["polars"]) == (1, pl.__version__)
    assert manifest["study"]["world"] == {"kind": "tracker", "start": 1.0, "target": 0.0}
    assert manifest["study"]["seeds"] == {"start": 0, "count": 1}
    assert manifest["arms"][1]["stack"] == {"sensor.limit": {"max": {"$number": "inf"}, "min": 0}}


def test_moved_evidence_gives_the_same_answers():
    before = tracker("out", **NOISY)
    episodes, steps = before.episodes, before.steps()
    shutil.move("out", "else [where] *")
    after = situated.load("else [where] *")
    assert_frame_equal(after.episodes, episodes)
    assert_frame_equal(after.steps(), steps)


def test_an_edited_outcome_is_never_reported():
    tracker("out", **NOISY)
    path = next(Path("out/episodes").glob("0-000001.*"))
    pl.read_parquet(path).with_columns(outcome=pl.lit("autonomous")).write_parquet(path)
    with pytest.raises(situated.InputError, match=r"000001\.\w+\.parquet does not match its checksum"):
        situated.load("out").to_dict()


@pytest.mark.parametrize(
    ("name", "damage", "words"),
    [
        ("episodes/0-000000.*", None, "is missing"),
        ("episodes/0-000002.*", lambda data: data[:-9], "checksum"),
        ("manifest.json", lambda data: data.replace(b'"tolerance": 0.1', b'"tolerance": 9.1'), "checksum"),
        ("manifest.json", lambda data: data[:300], "cannot be read"),
        ("manifest.json", lambda data: data.replace(b'"version": 1', b'"version": 2'), "format 2"),
        ("ledger.jsonl", None, "cannot be read"),
        ("ledger.jsonl", lambda data: b"[]\n" + data, "cannot be read"),
    ],
)
def test_damaged_evidence_gives_no_figure(name, damage, words):
    (path,) = tracker("out", **NOISY).folder.glob(name)
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    with pytest.raises(situated.InputError, match=words):
        situated.load("out").to_dict()


def test_an_interrupted_run_is_partial_and_resumes_to_the_same_records(write):
    write(
        "policy.py",
        """
        import os
        def act(readings):
            if len(readings) == 20 and os.path.exists("stop"):
                raise KeyboardInterrupt
            return -0.55 * readings
        """,
    )
    study, stop = tracker_study(controller=batched("policy.py:act"), **NOISY), write("stop", "")
    with pytest.raises(KeyboardInterrupt):
        situated.run(study, "out")
    with Path("out/ledger.jsonl").open("a") as ledger:
        ledger.write('{"part": "0000')
    partial = situated.load("out")
    assert partial.arms.select("episodes", "basis", "interval").row(0) == (80, "partial", None)
    assert mentions(partial, "partial", "80 of 100")
    assert "PARTIAL" in repr(partial)
    with pytest.raises(situated.InputError, match="partial"):
        partial.compare()
    stop.unlink()
    resumed = situated.run(study, "out")
    assert_frame_equal(stored_facts(resumed), stored_facts(situated.run(study)), check_exact=True)
    assert resumed.to_dict()["complete"]


def test_the_same_study_again_changes_nothing_and_another_is_refused():
    tracker("out", **NOISY)
    before = snapshot("out")
    tracker("out", **NOISY)
    with pytest.raises(situated.InputError, match="differs in stack"):
        tracker("out", **NOISY | {"stack": {"sensor.noise.std": 0.2}})
    assert snapshot("out") == before


def test_weights_that_changed_behind_the_fingerprint_are_caught(write):
    write(
        "policy.py", "import pathlib\ndef act(reading): return -float(pathlib.Path('gain.txt').read_text()) * reading"
    )
    write("gain.txt", "0.5")
    keys = {"controller": {"kind": "python", "entry": "policy.py:act"}}
    tracker("out", **keys)
    write("gain.txt", "0.6")
    with pytest.raises(situated.InputError, match="no longer come out as recorded"):
        tracker("out", **keys)


def test_overwrite_replaces_only_evidence_and_only_once_the_new_study_can_run(write):
    tracker("out", **NOISY)
    notes, before = write("out/notes.txt", "mine"), snapshot("out")
    with pytest.raises(situated.InputError):
        situated.run(tracker_study(controller={"kind": "python", "entry": "absent.py:act"}), "out", overwrite=True)
    assert snapshot("out") == before
    assert stored_facts(situated.run(tracker_study(), "out", overwrite=True)).height == 1
    assert notes.read_text() == "mine"


@pytest.mark.parametrize("place", ["mine", "mine/manifest.json", "mine/manifest.json/below"])
def test_a_place_that_is_not_ours_is_left_untouched(write, place):
    write("mine/manifest.json", '{"name": "an app"}')
    write("mine/steps/precious.txt", "")
    before = snapshot("mine")
    with pytest.raises(situated.InputError):
        situated.run(tracker_study(), place, overwrite=True)
    assert snapshot("mine") == before


def test_temporary_evidence_lasts_as_long_as_its_result():
    result = tracker()
    folder = result.folder
    assert folder.is_dir()
    del result
    assert not folder.exists()


@pytest.mark.slow
def test_the_loops_memory_is_bounded_by_a_chunk():
    def peak(seeds):
        tracemalloc.start()
        tracker(stack={"sensor.noise.std": 0.1}, seeds=seeds, horizon=5, lanes=8192, record="episodes")
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)
    assert peak(20 * 8192) < 1.5 * peak(2 * 8192)


def test_blocks_of_wide_episodes_are_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(reader, "_BYTES_AT_ONCE", 2000)
    assert [len(block) for block in reader.Evidence(tracker("out", **NOISY).folder).stream_episodes()] == [40, 40, 20]


@pytest.mark.parametrize("place", [None, "x" * 300, "~nobody-by-this-name/out", "a\0b/" + "x" * 300])
def test_an_impossible_path_is_bad_input(place):
    for call in (situated.load, situated.Study.load, situated.init):
        with pytest.raises(situated.InputError):
            call(place)


@pytest.mark.parametrize(("horizon", "kept"), [(300, True), (6000, False)])
@pytest.mark.slow
def test_the_automatic_sample_stays_within_its_size_at_any_horizon(horizon, kept, caplog):
    size = 200
    world = {"kind": "linear", "a": np.eye(size).tolist(), "continuous": False}
    world |= dict.fromkeys("bc", world["a"])
    with caplog.at_level("INFO", "situated"):
        tracker(
            "out", world=world | {"start": 1}, stack={"sensor.noise.std": 0.1}, seeds=30 if kept else 2, horizon=horizon
        )
    stored = sum(pl.read_parquet(path).estimated_size() for path in Path("out").glob("steps/*"))
    assert (0 < stored <= 32 * 2**20, "are not stored" in caplog.text) == (kept, not kept)
    assert kept or stored == 0
    assert situated.verify("out")
