"""Trying to make it report a success that it did not achieve."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from forging import ledger_of, sha256, write_ledger
from support import cartpole, clock, play, tracker

import situated

KEYS = {"stack": {"sensor.noise.std": 0.12, "monitor.threshold": 0.7}, "seeds": 40, "horizon": 8, "twins": True}


def forge(change, table="episodes", *, checksums=True):
    """Edit a table, and cover the edit as well as a forger could."""
    (path,) = Path("out", table).iterdir()
    rows = change(pl.read_parquet(path))
    rows.write_parquet(path)
    lines = ledger_of("out")
    for line in lines:
        if checksums and f"{table}/{path.name}" in line["files"]:
            line["files"][f"{table}/{path.name}"] = sha256(path.read_bytes())
            line["episodes"] = rows.height if table == "episodes" else line["episodes"]
    write_ledger("out", lines)


def where(was, **values):
    def change(rows):
        chosen = pl.int_range(pl.len()) == (rows["outcome"] == was).arg_max()
        return rows.with_columns(
            pl.when(chosen).then(pl.lit(value, rows.schema[name])).otherwise(name).alias(name)
            for name, value in values.items()
        )

    return change


EDITS = {
    "an outcome": (where("failure", outcome="autonomous"), "outcome does not follow"),
    "a final state": (where("failure", final_state=[0.0]), "not that of the final state"),
    "a final error": (where("failure", final_error=0.0, outcome="autonomous"), "not that of the final state"),
    "a dropped failure": (
        lambda rows: rows.filter(
            ~(pl.col("outcome") == "failure").is_first_distinct() | (pl.col("outcome") != "failure")
        ),
        "not what was planned",
    ),
    "a repeated success": (
        lambda rows: pl.concat(
            [
                rows.filter(outcome="autonomous").head(1),
                rows.filter(pl.col("seed") != pl.col("seed").filter(outcome="failure").first()),
            ]
        ),
        "more than once",
    ),
    "an erased intervention": (
        where("assisted", interventions=0, helped_steps=0, outcome="autonomous"),
        "alarm has no intervention",
    ),
    "more caught than happened": (where("assisted", caught=5), "do not add up"),
    "a dropped twin": (where("assisted", twin_end=None), "twin is missing"),
    "a stranger": (where("failure", arm="other"), "no such episode"),
}


@pytest.mark.parametrize("record", ["steps", "episodes"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_caught_even_if_its_checksum_is_recomputed(edit, record, cli):
    change, words = EDITS[edit]
    tracker("out", record=record, **KEYS)
    forge(change, checksums=False)
    assert cli("show", "out")[:2] == (1, "")
    assert "checksum" in cli("verify", "out").out
    forge(lambda rows: rows)
    ran = cli("verify", "out", "--json")
    assert (ran.code, ran.json["ok"]) == (1, False)
    assert any(words in problem for problem in ran.json["problems"])


def test_a_truncated_file_or_a_copied_one_is_caught(cli):
    tracker("out", **KEYS)
    (path,) = Path("out/episodes").iterdir()
    shutil.copy(path, copy := path.with_name("more.parquet"))
    assert "more.parquet is not in the ledger" in situated.verify("out")["problems"][0]
    copy.unlink()
    path.write_bytes(path.read_bytes()[:-20])
    assert (cli("show", "out").code, cli("verify", "out").code) == (1, 1)


CONSISTENT = [
    where(
        "failure",
        final_state=[0.0],
        final_error=0.0,
        outcome="autonomous",
        interventions=0,
        helped_steps=0,
        alarms=0,
        nuisance_alarms=0,
    ),
    where("assisted", interventions=0, helped_steps=0, alarms=0, nuisance_alarms=0, outcome="autonomous"),
]


@pytest.mark.parametrize("change", CONSISTENT)
def test_a_consistent_edit_is_caught_by_the_steps_or_else_only_by_a_rerun(change):
    tracker("out", **KEYS | {"twins": False})
    forge(change)
    assert "does not agree with the stored steps" in situated.verify("out")["problems"][0]
    shutil.rmtree("out")
    tracker("out", record="episodes", **KEYS | {"twins": False})
    forge(change)
    alone, again = situated.verify("out"), situated.verify("out", rerun=1)
    assert (alone["ok"], alone["established"]) == (True, ["consistent"])
    assert "Only --rerun" in repr(alone)
    assert (again["ok"], again["established"], again["rerun"]["different"]) == (False, ["consistent"], 1)


def test_an_edited_or_dropped_step_is_caught():
    tracker("out", **KEYS)
    forge(
        lambda rows: rows.with_columns(
            pl.when(seed=3, step=2).then([9.0]).otherwise("next_state").alias("next_state")
        ).filter(pl.col("seed") != 5),
        "steps",
    )
    problems = " ".join(situated.verify("out")["problems"])
    assert "physical_digest does not agree" in problems
    assert "should be stored and are not" in problems


def test_a_steps_error_must_be_that_of_its_state():
    tracker("out", **KEYS)
    forge(lambda rows: rows.with_columns(error=pl.when(step=2).then(0.0).otherwise("error")), "steps")
    assert "error is not that of its state" in situated.verify("out")["problems"][0]


@pytest.mark.parametrize(
    ("was", "now", "rerun", "words"),
    [
        ('"changes": {"sensor.delay.steps": 1}', '"changes": {"sensor.delay.steps": 9}', None, "its stack has another"),
        ('"sensor.delay": {"steps": 1}', '"sensor.delay": {"steps": 1, "fill": 3}', 1, "as the study declares"),
        ('"horizon": 8, "dt"', '"dt"', None, "lacks a part"),
        ('"stack": {"sensor.noise": {', '"other": {"sensor.noise": {', None, "lacks a part"),
    ],
)
def test_an_edited_manifest_is_caught(was, now, rerun, words):
    tracker("out", sweep={"sensor.delay.steps": [1]}, **KEYS)
    manifest, lines = Path("out/manifest.json"), ledger_of("out")
    manifest.write_text(manifest.read_text().replace(was, now))
    lines[0]["files"]["manifest.json"] = sha256(manifest.read_bytes())
    write_ledger("out", lines)
    assert words in situated.verify("out", rerun=rerun)["problems"][0]


def test_rounding_on_another_platform_is_told_from_a_mismatch(monkeypatch):
    from situated.evidence import origin

    tracker("out", record="episodes", **KEYS)
    forge(
        lambda rows: rows.with_columns(
            pl.col("final_state", "final_error") * (1 + 1e-13), physical_digest=pl.col("token_digest")
        )
    )
    assert situated.verify("out", rerun=0.5)["rerun"]["different"] == 20
    monkeypatch.setattr(origin, "_processor", lambda: "another")
    found = situated.verify("out", rerun=0.5)
    assert (found["ok"], found["rerun"]["within_rounding"]) == (True, 20)
    assert "another platform" in repr(found)
    forge(CONSISTENT[1])
    assert not situated.verify("out", rerun=1)


@pytest.mark.slow
def test_only_a_rerun_imports_what_the_evidence_names_and_says_so(write, cli):
    write("here/own.py", "open('imported', 'a').close()\ndef act(x):\n    return -x / 2")
    write(
        "here/s.toml",
        'world.kind = "tracker"\nsuccess.kind = "final"\ncontroller = { kind = "python", entry = "own.py:act" }',
    )
    cli("run", "here/s.toml", "-o", "out")
    Path("imported").unlink()
    Path("here").rename("there")
    assert [cli(*command, "out").code for command in (["verify"], ["show"], ["export"], ["compare"], ["score"])] == [
        0
    ] * 5
    assert not Path("imported").exists()
    assert "--study" in cli("verify", "out", "--rerun", "1").err
    ran = cli("verify", "out", "--rerun", "1", "--study", "there/s.toml")
    assert (ran.code, "imports and runs" in ran.err, "Reproduced" in ran.out) == (0, True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        *(
            lambda name=name: situated.run(name, set={"seeds": 8})
            for name in ("line", "tracker", "tracker-settle", "cartpole-monitor")
        ),
        lambda: tracker(
            controller={"kind": "proportional", "gain": -1e30},
            stack={"monitor.threshold": 1e100, "operator.kind": "watch"},
        ),
        lambda: tracker(stack={"sensor.noise.std": 0.2, "monitor.threshold": 0.8, "operator.kind": "none"}, seeds=30),
        lambda: tracker(
            controller=lambda x: -x / int(x[0] > -0.3),
            stack={"sensor.noise.std": 0.2, "monitor.threshold": 0.3},
            seeds=30,
        ),
        lambda: tracker(stack={"sensor.noise.std": 0.1}, seeds=1500, horizon=400),
        lambda: tracker(success=lambda steps: len(steps) > 3),
        lambda: play(
            lambda seed, t: (0.1, seed == 1, seed == 2, {"won": t == seed} if seed else {}),
            success={"kind": "info", "key": "won"},
        ),
        lambda: clock(
            world="Pendulum-v1",
            controller=lambda x: 0.0,
            success={"kind": "settle", "tolerance": 2, "steps": 2, "target": 0, "channels": [0], "angles": [0]},
        ),
        lambda: cartpole(sample={"count": 2}, horizon=9),
    ],
)
def test_honest_evidence_verifies(make):
    found = situated.verify(make(), rerun=0.2)
    assert (found["problems"], found["established"]) == ([], ["consistent", "reproduced"])
