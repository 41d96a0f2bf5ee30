"""The bundled populations, `transfer` and `predict`, through the engine."""

import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from support import tracker

import situated

pytestmark = pytest.mark.slow

BUNDLED = Path(situated.__file__).parent / "study" / "bundled"
NINE = tomllib.loads((BUNDLED / "nine-cells.toml").read_text())
SMALL = {"sample.count": 240, "transfer": {"probes": [[-4, 2], [4, -2]]}}


def nine_cells(**keys):
    return situated.Study(**{key: NINE[key] for key in NINE.keys() - {"sample", "transfer"}} | keys)


def test_the_nine_cell_check_value_is_met():
    stack = {"sensor.corrupt.rate": 0.12, "body.corrupt": {"rate": 0.2, "to": 0}}
    odd = situated.run(nine_cells(stack=stack, seeds=4000)).episodes.filter(pl.col("task") // 8 % 2 == 0)
    assert odd.height == 32 * 4000
    assert (odd["outcome"] == "autonomous").mean() == pytest.approx(0.869126, abs=3 * np.sqrt(0.87 * 0.13 / odd.height))


def test_a_code_tables_entries_are_redrawn_as_often_as_declared():
    sample = {"count": 2000, "sensor.recode.map": {"symbols": [-2, -1, 0, 1, 2], "redraw": 0.15}}
    arms = situated.run(nine_cells(sample=sample, horizon=1)).to_dict()["arms"][1:]
    moved = [int(key) != value for arm in arms for key, value in arm["changes"]["sensor.recode.map"].items()]
    assert np.mean(moved) == pytest.approx(0.15 * 4 / 5, abs=0.01)


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("population")
    return folder, situated.transfer("nine-cells", folder, set=SMALL)


def test_transfer_leaves_ordinary_evidence_and_states_each_verdict(fitted):
    folder, answer = fitted
    assert situated.verify(folder)["problems"] == []
    assert sum(answer["folds"].values()) == answer["classes"] < 240
    assert all(
        f"{name} {'SUPPORTED' if holds else 'NOT SUPPORTED'}" in repr(answer)
        for name, holds in answer["verdicts"].items()
    )
    assert answer.table.select((pl.col("charge") + pl.col("loss") - pl.col("net")).abs().max()).item() < 1e-9
    assert {path.suffix for path in folder.rglob("*.*")} <= {".json", ".jsonl", ".parquet", ".html", ""}


def test_a_stored_answer_reads_back_as_it_was_written(fitted):
    _, answer = fitted
    keys = answer.findings.to_json()
    assert [*keys, "undecided_episodes", "folder"] == list(answer)
    assert keys == {key: answer[key] for key in keys}


def test_a_void_run_names_no_best_predictor(fitted):
    void = fitted[1].with_keys({"void": True})
    assert void.findings.random_split.verdict_on("H1") == "void"
    assert "VOID: shuffled labels" in repr(void)
    assert "best predicted" not in repr(void)


def test_an_unusual_arm_gets_no_rate_and_reads_back_from_json(fitted):
    probes = situated.run(nine_cells(arms={"strong": {"actuator.gain.factor": 2}}, record="steps"))
    answer = situated.predict(fitted[0], probes)
    assert answer.findings.predictions[1].verdict == "unusual"
    assert answer["predictions"][1]["rate"] is None
    assert situated.Prediction(answer).findings == answer.findings


def test_a_log_and_evidence_of_the_same_probes_get_the_same_prediction(fitted, cli, write):
    arms = {"mirrored": {"goal.gain.factor": -1}}
    probes = situated.run(nine_cells(arms=arms, record="steps"), "new")
    found = situated.predict(fitted[0], probes)
    sound, mirrored = found["predictions"]
    assert sound["interval"][0] <= 1 == pytest.approx(sound["interval"][1])
    assert mirrored["rate"] < 0.5 < sound["rate"]
    situated.export(probes, "steps.csv", steps=True)
    ran = cli("predict", fitted[0], "steps.csv", "--study", write("s.toml", "success.kind = 'final'\n[log]"), "--json")
    assert ran.json["predictions"] == found["predictions"]
    assert "does not say which controller" in ran.err


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: situated.run(nine_cells(controller={"kind": "proportional", "gain": 1})), "another controller"),
        (lambda: situated.run(nine_cells(horizon=5)), "another task family"),
        (lambda: tracker(success="final"), "another task family"),
        (lambda: situated.run(nine_cells(success={"kind": "final", "tolerance": 1})), "another success rule"),
    ],
)
def test_probes_that_answer_another_question_are_refused(fitted, make, words):
    with pytest.raises(situated.InputError, match=words):
        situated.predict(fitted[0], make())


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"sample": {"count": 10}}, "have 10 stacks"),
        ({"sample": {"count": 40, "sensor.corrupt.rate": {"uniform": [0, 0.1]}}}, "fall into 1 class "),
        ({"transfer": {"probes": [[-4, 2]], "held_out": [[0, 2]]}}, "share the target 2"),
        ({"transfer": {"probes": [[2, 2]]}}, "must list different tasks"),
        ({"transfer": {"shifts": {"none": {"path": "sensor.delay"}}}}, "holds out 0 of"),
    ],
)
def test_a_population_that_cannot_be_split_is_refused(keys, words):
    with pytest.raises(situated.InputError, match=words):
        situated.transfer(nine_cells(**{"sample": NINE["sample"] | {"count": 100}} | keys))
