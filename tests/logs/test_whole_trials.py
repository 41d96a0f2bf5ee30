"""Each trial counts once, and only a whole one can succeed."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import situated
from situated.logs import buckets
from situated.logs import text as text_files

FINAL = {"kind": "final", "tolerance": 0.05}
SURVIVE = {"kind": "survive"}


def scored(log, success=FINAL, more=(), **keys):
    layout = {"step": "t", "state": "x", "target": 0, "unattended": True} | keys
    if isinstance(log, pl.DataFrame) and "trial" in log.columns:
        layout["episode"] = "trial"
    layout = {key: value for key, value in layout.items() if value is not None}
    return situated.score(log, {"log": layout, "success": success, **dict(more)})


def outcomes(result):
    assert situated.verify(result)["problems"] == []
    return dict(result.episodes.select("episode", "outcome").rows())


def trial(name, rows, end=0.0, first=0):
    """It ends near `end`, with noise of its own."""
    noise = np.random.default_rng(list(name.encode())).normal(0, 0.003, rows)
    return pl.DataFrame({"trial": name, "t": first + np.arange(rows), "x": end + noise, "fell": False})


def write_trials(**ends):
    Path("logs").mkdir(exist_ok=True)
    for name, end in ends.items():
        trial(name, 30, end).drop("trial").write_csv(f"logs/{name}.csv")


@pytest.mark.slow
def test_a_copy_of_a_file_is_counted_once():
    write_trials(a=0, b=1)
    Path("logs/a (1).csv").write_bytes(Path("logs/a.csv").read_bytes())
    assert outcomes(scored("logs")) == {"a": "autonomous", "b": "failure"}


def test_a_link_to_a_file_is_counted_once():
    write_trials(a=0)
    Path("logs/latest.csv").symlink_to("a.csv")
    assert outcomes(scored("logs")) == {"a": "autonomous"}


@pytest.mark.slow
def test_a_copy_in_another_form_is_unscored():
    write_trials(a=0)
    pl.read_csv("logs/a.csv").write_parquet("logs/b.parquet")
    assert outcomes(scored("logs")) == {"a": "autonomous", "b": "unscored"}


@pytest.mark.slow
@pytest.mark.parametrize(("repeats", "second"), [(False, "unscored"), (True, "failure")])
def test_plain_files_that_are_alike_may_be_two_trials(write, repeats, second):
    for name in "ab":
        write(f"logs/{name}.csv", "t,x\n0,1\n1,1\n")
    assert outcomes(scored("logs", repeats=repeats)) == {"a": "failure", "b": second}


@pytest.mark.slow
def test_trials_in_which_nothing_moves_are_no_copies():
    rows = pl.concat(trial(name, 30).with_columns(x=1.0) for name in "ab")
    assert outcomes(scored(rows)) == {"a": "failure", "b": "failure"}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "text"), [("b.csv", "t,x,fell\n"), ("b.csv", ""), ("b.jsonl", "")])
@pytest.mark.parametrize("keys", [{}, {"state": None, "next_state": "x"}, {"split": {"every": 30}}])
def test_a_trial_that_crashed_before_its_first_row_stays_in_the_count(write, name, text, keys):
    write_trials(a=0)
    write(f"logs/{name}", text)
    result = scored("logs", more={"metrics": {"worst": {"kind": "max"}}} if not keys else {}, **keys)
    assert list(outcomes(result).values()) == ["autonomous", "unscored"]


def test_an_empty_trial_stays_in_the_count_beside_one_whose_name_ends_in_its_own(write):
    trial("a", 30).write_csv("a.csv")
    write("Copy of b.csv", "")
    write("b.csv", "")
    result = scored(["a.csv", "Copy of b.csv", "b.csv"])
    assert outcomes(result) == {"a": "autonomous", "Copy of b": "unscored", "b": "unscored"}


def test_a_trial_without_rows_takes_no_other_trials_seed(write):
    write("logs/a.csv", "t,x,seed\n0,1,0\n1,0,0\n")
    write("logs/b.csv", "t,x,seed\n")
    assert scored("logs", seed="seed").episodes.select("seed", "outcome").rows() == [(0, "autonomous"), (1, "unscored")]


@pytest.mark.slow
def test_a_trial_without_rows_is_not_lost_through_an_export(write):
    write_trials(a=0)
    write("logs/b.csv", "")
    situated.export(scored("logs"), "steps.csv", steps=True)
    with pytest.raises(situated.InputError, match="only some of their episodes"):
        situated.score("steps.csv", {"log": {}, "success": FINAL})


def test_a_trial_without_rows_is_not_given_to_one_of_several_arms(write):
    for name in "ab":
        write(f"logs/{name}.csv", f"t,x,rig\n0,1,{name}\n1,0,{name}\n")
    write("logs/c.csv", "t,x,rig\n")
    with pytest.raises(situated.InputError, match=r"c\.csv has no rows, so it cannot be counted under its arm"):
        scored("logs", arm="rig")


@pytest.mark.parametrize("name", ["b.txt", "b.csv.gz", "b.bag.active", "day2/b.csv"])
def test_a_trial_that_a_folder_holds_and_that_is_not_read_is_unscored(write, name):
    write_trials(a=0)
    write(f"logs/{name}", "t,x\n0,1\n1,1\n")
    assert list(outcomes(scored("logs")).values()) == ["autonomous", "unscored"]


def test_notes_and_other_forms_of_a_log_are_no_trials(write):
    write_trials(a=0)
    others = {"README.txt": "On t and x.", "a.txt": "t,x\n0,1\n", "rig.json": '{"mass": [1, 2]}', "plots/a.png": ""}
    for name, text in others.items():
        write(f"logs/{name}", text)
    assert outcomes(scored("logs")) == {"a": "autonomous"}


@pytest.mark.parametrize(
    "rule",
    [
        FINAL,
        {"kind": "arrive", "tolerance": 0.05},
        {"kind": "settle", "tolerance": 0.05, "steps": 1},
        {"kind": "info", "key": "fell"},
        {"kind": "terminate"},
    ],
)
def test_one_row_is_no_trial(rule):
    result = scored(
        trial("a", 1).with_columns(fell=True), rule, terminated="fell" if rule["kind"] == "terminate" else None
    )
    assert outcomes(result) == {"a": "unscored"}


def test_one_row_may_be_declared_a_trials_last():
    rows = pl.concat([trial("a", 1), trial("b", 1, end=1)])
    assert outcomes(scored(rows, complete=True)) == {"a": "autonomous", "b": "failure"}


@pytest.mark.slow
@pytest.mark.parametrize(("complete", "outcome"), [(False, "unscored"), (True, "autonomous")])
def test_a_trial_does_not_survive_by_being_short(complete, outcome):
    fall = trial("c", 10).with_columns(fell=pl.col("t") == 9)
    result = scored(pl.concat([trial("a", 50), trial("b", 20), fall]), SURVIVE, terminated="fell", complete=complete)
    assert outcomes(result) == {"a": "autonomous", "b": outcome, "c": "failure"}


@pytest.mark.slow
def test_a_short_trial_among_those_of_one_length_has_no_metrics():
    rows = pl.concat([*(trial(name, 50) for name in "abcd"), trial("e", 20)])
    result = scored(rows, {"kind": "limits", "limits": {"worst": {"max": 1}}}, {"metrics": {"worst": {"kind": "max"}}})
    assert outcomes(result)["e"] == "unscored"
    assert result.episodes["metrics.worst"].is_null().to_list() == [False] * 4 + [True]


@pytest.mark.slow
def test_a_short_trial_does_not_succeed_when_it_is_scored_again():
    first = scored(pl.concat([*(trial(name, 50) for name in "abc"), trial("d", 20, end=0.08)]))
    assert outcomes(first)["d"] == "failure"
    assert outcomes(situated.score(first, set={"success.tolerance": 0.1}))["d"] == "unscored"


def test_trials_may_end_as_they_succeed():
    rows = pl.concat([*(trial(name, 50, end=1) for name in "abcdefgh"), trial("i", 20), trial("j", 31)])
    assert list(outcomes(scored(rows)).values())[-2:] == ["autonomous", "autonomous"]


@pytest.mark.parametrize("keys", [{}, {"step": None, "time": "t"}])
def test_a_trial_that_lacks_its_first_rows_is_unscored(keys):
    rows = pl.concat([trial("a", 30), trial("b", 30), trial("c", 20, first=10)])
    assert outcomes(scored(rows, **keys)) == {"a": "autonomous", "b": "autonomous", "c": "unscored"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("trial,t,x\na,0,1.000\na,1,0.950\na,2,0.093\na,3,0.0", {"a": "unscored"}),
        ("trial,t,x,v\na,0,1.0,9\na,1,0.\nb,0,0.9,9\nb,1,0.9,9\n", {"a": "unscored", "b": "failure"}),
        ("trial,t,x\n#a,0,1\n#a,1,0\nb,0,1\nb,1,1\n", {"#a": "unscored", "b": "failure"}),
    ],
)
def test_a_number_that_may_be_cut_or_commented_out_is_no_success(text, expected):
    Path("log.csv").write_text(text)
    assert outcomes(scored("log.csv", episode="trial")) == expected


def flight(lost):
    """It is armed from step 20 to 59."""
    rows = trial("", 80).drop("trial").with_columns(armed=pl.col("t").is_between(20, 59))
    rows.filter(~pl.col("t").is_in(lost)).write_csv("flight.csv")
    return "flight.csv"


@pytest.mark.parametrize("piece", [2**23, 90])
@pytest.mark.parametrize(
    ("lost", "outcome"),
    [(range(40, 60), "unscored"), (range(15, 30), "unscored"), (range(65, 70), "autonomous"), ([], "autonomous")],
)
def test_a_gap_on_a_cut_is_a_gap_in_the_trial(monkeypatch, piece, lost, outcome):
    monkeypatch.setattr(text_files, "_BYTES_AT_ONCE", piece)
    assert list(outcomes(scored(flight(list(lost)), split={"while": "armed"})).values()) == [outcome]


def test_a_gap_where_a_column_changes_is_in_both_trials():
    result = scored(flight(list(range(55, 65))), split={"on": "armed"})
    assert list(outcomes(result).values()) == ["autonomous", "unscored", "unscored"]


def test_a_logger_may_be_declared_to_pause_between_trials():
    result = scored(flight(list(range(55, 65))), split={"on": "armed"}, complete=True)
    assert set(outcomes(result).values()) == {"autonomous"}


def test_trials_are_set_beside_each_other_across_the_pieces_that_are_read(monkeypatch):
    monkeypatch.setattr(buckets, "_CELLS_IN_A_BUCKET", 500)
    rows = pl.concat([trial("a", 20), trial("b", 50), trial("b", 50).with_columns(trial=pl.lit("c"))])
    assert outcomes(scored(rows, SURVIVE, terminated="fell")) == {"a": "unscored", "b": "autonomous", "c": "unscored"}


def with_alarms(more=(), **keys):
    rows = pl.concat(trial(str(name), 5).with_columns(alarm=pl.col("t") == 2, pushed=None) for name in range(10))
    return scored(rows, more=more, alarm="alarm", dt=1, **keys)


@pytest.mark.parametrize("keys", [{}, {"disturbed": "pushed"}])
def test_an_alarm_is_no_nuisance_unless_the_log_says_so(keys):
    result = with_alarms({"require": {"arm": "reference", "nuisance_at_most": 0.5}}, **keys)
    assert result.arms.select("alarms", "nuisance_alarms", "nuisance_per_hour").row(0) == (10, None, None)
    assert (result.requirements[0]["verdict"], result.requirements[0]["value"]) == ("inconclusive", None)
    assert "does not say which were false" in " ".join(repr(result).split())
    assert situated.verify(result)["problems"] == []


@pytest.mark.parametrize("keys", [{"undisturbed": True}, {"disturbed": "pushed", "blank_is_no": True}])
def test_a_log_may_be_declared_undisturbed(keys):
    assert with_alarms(**keys).arms.select("nuisance_alarms", "nuisance_per_hour").row(0) == (10, 900)


def test_alarms_an_hour_are_not_given_for_trials_of_two_rates():
    rows = pl.concat(
        trial(name, 40).with_columns(pl.col("t") / rate, alarm=pl.col("t") == 2)
        for name, rate in {"a": 10, "b": 10, "c": 100}.items()
    )
    arms = scored(rows, step=None, time="t", alarm="alarm", undisturbed=True).arms
    assert arms.select("nuisance_alarms", "nuisance_per_hour").row(0) == (3, None)
