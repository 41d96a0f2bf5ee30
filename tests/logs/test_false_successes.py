"""Logs that tempt the scorer into a success that they do not show."""

from pathlib import Path

import pytest
from support import mentions, tracker

import situated

FINAL, ARRIVE = ({"kind": kind, "tolerance": 0.05} for kind in ("final", "arrive"))


def scored(rows, success=FINAL, name="log.csv", **log):
    Path(name).write_text(rows.replace(" / ", "\n"))
    layout = {"episode": "ep", "step": "t", "state": "x", "target": 0, "intervened": "h"} | log
    return situated.score(name, {"log": {k: v for k, v in layout.items() if v is not None}, "success": success})


def outcomes(result):
    assert situated.verify(result)["problems"] == []
    return result.episodes["outcome"].to_list()


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{"intervened": None}, {}])
def test_scoring_again_does_not_forget_that_help_is_unknown(keys):
    first = scored("ep,t,x,h / A,0,1, / A,1,0.5, / A,2,0.08,", **keys)
    wider = situated.score(first, set={"success.tolerance": 0.1})
    again = situated.score(wider, set={"success.tolerance": 0.01})
    assert [outcomes(each) for each in (first, wider, again)] == [["failure"], ["unscored"], ["failure"]]


def test_scoring_again_keeps_the_errors_that_the_log_gave():
    first = scored("ep,t,x,e,h / A,0,1,1,0 / A,1,0,0.9,0 / B,0,1,1,0 / B,1,5,0.01,0", error="e")
    assert outcomes(situated.score(first, set={"success.tolerance": 0.04})) == ["failure", "autonomous"]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_what_is_unscored_stays_so_through_an_export(ending):
    first = scored("ep,t,x,h / A,0,1,0 / A,1,1,0 / A,9,0,0 / B,0,1, / B,1,0, / C,0,1,0 / C,1,0,0")
    situated.export(first, f"steps.{ending}", steps=True)
    back = situated.score(f"steps.{ending}", {"log": {}, "success": FINAL})
    assert outcomes(back) == outcomes(first) == ["unscored", "unscored", "autonomous"]


def test_an_exported_sample_is_not_taken_for_the_run():
    situated.export(tracker(stack={"sensor.noise.std": 0.1}, seeds=1500, horizon=400), "steps.parquet", steps=True)
    with pytest.raises(situated.InputError, match="favours the worst"):
        situated.score("steps.parquet", {"log": {}, "success": FINAL})


@pytest.mark.slow
def test_a_blank_before_arrival_is_not_hidden_by_help_after_it():
    rows = "ep,t,x,h / A,0,1, / A,1,.5, / A,2,0.01,0 / A,3,0.3,1 / A,4,0.01,0"
    again = situated.score(first := scored(rows), {"success": ARRIVE})
    assert [outcomes(each) for each in (first, scored(rows, ARRIVE), again)] == [["assisted"], *[["unscored"]] * 2]


@pytest.mark.parametrize("rule", [FINAL, ARRIVE])
def test_nothing_counts_after_a_crash(rule):
    rows = "ep,t,x,h,d / A,0,1,0,0 / A,1,3,0,1 / A,2,0,0,0 / A,3,0,0,0 / B,0,1,0,0 / B,1,inf,0,0 / B,2,0,0,0"
    result = scored(rows, rule, terminated="d")
    assert (outcomes(result), result.episodes["end"].to_list()) == (["failure"] * 2, ["terminated", "diverged"])


def test_an_abort_stays_however_the_rule_arrive_is_reached():
    rows = "ep,t,x,h,a / A,0,1,0,0 / A,1,0,0,0 / A,2,1,0,1"
    again = situated.score(scored(rows, aborted="a"), {"success": ARRIVE})
    assert outcomes(again) == outcomes(scored(rows, ARRIVE, aborted="a")) == ["aborted"]


@pytest.mark.parametrize(
    ("rows", "keys", "words"),
    [
        ("ep,t,x,h,b / A,0,1,0,1 / A,1,0,0,0", {"began": "b"}, "line 2 has an intervention that began"),
        ("ep,t,x,h,d,e / A,0,1,0,1, / A,1,0,0,1,horizon", {"terminated": "d", "end": "e"}, "line 3 has another end"),
        ("ep,t,x,h,r / A,0,1,1,Fast / A,1,0,0,fast", {"arm": "r"}, "Spell them alike"),
        ("ep,t,x,h / A,13:99:58,1,0", {"step": None, "time": "t"}, "line 2 has t"),
        ("ep,t,x,h / A,0,1,0", {"info": "h"}, "log.info is for"),
    ],
)
def test_columns_that_disagree_are_refused(rows, keys, words):
    with pytest.raises(situated.InputError, match=words):
        scored(rows, **keys)


def test_a_key_in_another_letter_case_is_read():
    rows = '{"ep":1,"t":0,"x":1,"h":0} / {"ep":1,"t":1,"x":0,"H":1}'
    assert outcomes(scored(rows, name="log.jsonl", blank_is_no=True)) == ["assisted"]


def test_trials_of_another_rate_are_named():
    slow = scored("ep,t,x,h / A,0,0,0 / A,60,0,0 / B,0,0,0 / B,60,0,0 / C,0,0,0 / C,0.1,0,0", step=None, time="t")
    assert mentions(slow, "another rate")


def test_an_alarm_is_not_explained_by_a_disturbance_on_the_last_row():
    result = scored("ep,t,x,h,a,d / A,0,1,0,0,0 / A,1,1,0,1,0 / A,2,0,0,0,1", alarm="a", disturbed="d")
    assert result.arms.select("explained_alarms", "nuisance_alarms", "caught").row(0) == (0, 1, 0)


def test_a_users_rule_sees_the_errors_of_a_log():
    rule = {"kind": "python", "entry": lambda steps: steps["error"].max() < 0.6}
    assert outcomes(scored("ep,t,x,h / A,0,1,0 / A,1,.5,0 / B,0,1,0 / B,1,.7,0", rule)) == ["autonomous", "failure"]
