"""Each check of the audit, against a record that breaks it and one that only just keeps it."""

import math
import shutil
from pathlib import Path

import polars as pl
import pytest
from forging import ledger_of, sha256, write_ledger
from support import tracker
from written_episodes import arm_of, declaring, facts_of

import situated
from situated.analysis.audit import Audit, _contradicts_stack
from situated.analysis.audit_episodes import EpisodeAudit
from situated.analysis.problems import ROUNDING, Problems, differs
from situated.analysis.reproduction import Reproduction, compare_with_records
from situated.evidence.derived import number_steps
from situated.evidence.reader import Evidence


@pytest.fixture(scope="module")
def two_parts(tmp_path_factory):
    """Two controllers on three seeds, with one step in each episode."""
    controllers = {name: {"kind": "proportional", "gain": gain} for name, gain in (("a", 0.5), ("b", 1))}
    folder = tmp_path_factory.mktemp("parts") / "out"
    return tracker(folder, controllers=controllers, seeds=3, horizon=1, record="steps").folder


@pytest.fixture
def out(two_parts):
    return Path(shutil.copytree(two_parts, "out"))


def rewrite(folder, table, change):
    lines = ledger_of(folder)
    for line in lines:
        for name in line["files"]:
            if name.startswith(table):
                change(pl.read_parquet(folder / name)).write_parquet(folder / name)
                line["files"][name] = sha256((folder / name).read_bytes())
    write_ledger(folder, lines)


def audited(folder):
    return " ".join(Audit(Evidence(folder)).problems)


def test_every_part_is_counted_and_an_honest_one_has_no_problem(two_parts):
    audit = Audit(Evidence(two_parts))
    assert (audit.episodes, audit.with_steps, list(audit.problems)) == (6, 6, [])


@pytest.mark.parametrize(
    ("table", "edit", "words"),
    [
        ("episodes", pl.col("task") + 1, "In 6 episodes, the study planned no such episode"),
        ("episodes", pl.col("seed").replace(2, None), "In 2 episodes, the study planned no such episode"),
        ("episodes", pl.col("seed").replace(2, 1), "In 2 episodes, the episode is there more than once"),
        ("episodes", pl.col("controller").replace({"a": "b", "b": "a"}), "In 6 episodes, the ledger does not say"),
        ("steps", pl.col("seed").replace(2, 9), "In 2 episodes, there are steps and no episode row"),
        ("steps", pl.col("seed").replace(2, 9), "In 2 episodes, the steps should be stored and are not"),
    ],
)
def test_rows_that_are_out_of_place_are_counted(table, edit, words, out):
    rewrite(out, table, lambda rows: rows.with_columns(edit))
    assert words in audited(out)


def test_an_episode_that_took_no_step_need_store_none(out):
    rewrite(out, "episodes", lambda rows: rows.with_columns(pl.col("steps") * 0))
    rewrite(out, "steps", pl.DataFrame.clear)
    assert "should be stored" not in audited(out)


def test_a_run_that_stopped_between_parts_is_called_partial(out):
    lines = ledger_of(out)
    first_part = next(number for number, line in enumerate(lines) if "holds" in line)
    write_ledger(out, lines[: first_part + 1])
    assert audited(out).startswith("3 of the 6 planned episodes are not there. The run is partial")


def test_a_finished_run_that_lacks_episodes_is_not_called_partial(out):
    rewrite(out, "episodes", lambda rows: rows.with_columns(pl.col("seed").replace(2, 1)))
    assert "partial" not in audited(out)


def test_a_page_that_was_not_made_from_the_evidence_is_found(out):
    (out / "report.html").write_text("Everything passed.")
    assert "report.html is not the report of this evidence" in audited(out)


def test_a_time_does_not_contradict_the_steps_that_it_became():
    assert not _contradicts_stack(arm_of("late", {"sensor.delay": {"steps": 2}}), "sensor.delay.steps", "40 ms")


@pytest.mark.parametrize(
    ("clock", "steps"), [({"time": "t", "state": "x", "target": 0}, "0.2 s"), ({"step": "tick", "error": "x"}, 2)]
)
def test_a_log_is_audited_by_the_clock_and_the_errors_that_it_was_scored_by(clock, steps):
    """Its last three rows are within the tolerance, and they take up four periods."""
    rows = pl.DataFrame(
        {"t": [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.64, 0.78, 0.92], "tick": range(9), "x": [1.0] * 6 + [0.0] * 3}
    )
    study = {"log": clock | {"unattended": True}, "success": {"kind": "settle", "tolerance": 0.1, "steps": steps}}
    assert audited(situated.score(rows, study, "out").folder) == ""


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """One episode of 8 steps on each arm, in which the distance halves on each step and no alarm comes."""
    monitor = {"monitor.threshold": 9}
    arms = {"answered": monitor | {"operator.command": 0}, "ignored": monitor | {"operator.kind": "watch"}}
    metrics = {"rise": {"kind": "rise_time"}, "worst": {"kind": "max", "of": "error"}}
    metrics["own"] = {"kind": "python", "entry": lambda steps: 7.0}
    keys = {"controller": {"kind": "proportional", "gain": 0.5}, "seeds": 1, "horizon": 8, "record": "steps"}
    return Evidence(tracker(tmp_path_factory.mktemp("watched") / "out", arms=arms, metrics=metrics, **keys).folder)


def edited(rows, values):
    return rows.with_columns(pl.lit(value, rows.schema[name]).alias(name) for name, value in values.items())


def faults_in_facts(evidence, **facts):
    problems = Problems()
    episode = evidence.read_rows("episodes").head(1).with_columns(outcome=pl.lit("autonomous"))
    EpisodeAudit(evidence, problems).check_facts(edited(episode, facts))
    return " ".join(problems)


def faults_in_steps(evidence, every_step=(), **facts):
    problems = Problems()
    episode = edited(evidence.read_rows("episodes").head(1), facts)
    steps = number_steps(edited(evidence.read_rows("steps"), dict(every_step)), episode)
    EpisodeAudit(evidence, problems).check_against_steps(episode, steps)
    return " ".join(problems)


ALARM = {"alarms": 1, "explained_alarms": 1}


@pytest.mark.parametrize(
    "facts",
    [
        {},
        {"end": "terminated", "steps": 0},
        {"arm": "ignored", "disturbances": 1, "caught": 0},
        {"arm": "answered", **ALARM, "interventions": 1, "helped_steps": 1, "outcome": "assisted"},
        {"arm": "ignored", **ALARM, "disturbances": 1, "caught": 1},
    ],
)
def test_facts_that_are_possible_together_pass(facts, watched):
    assert faults_in_facts(watched, **facts) == ""


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"end": "vanished"}, "has no meaning"),
        ({"final_error": 0.5**8 + 1e-9}, "not that of the final state"),
        ({"steps": 7}, "reached the horizon, in fewer steps"),
        ({"arm": "answered", **ALARM}, "an alarm has no intervention"),
        ({"steps": 9}, "do not add up"),
        ({"alarms": 1}, "do not add up"),
        ({"interventions": 2, "helped_steps": 1}, "do not add up"),
        ({"helped_steps": 1}, "do not add up"),
        ({"disturbances": 1, "caught": 1}, "do not add up"),
        ({**ALARM, "disturbances": 1, "caught": 2}, "do not add up"),
    ],
)
def test_facts_that_are_impossible_are_found(facts, words, watched):
    assert words in faults_in_facts(watched, **facts)


# A tenth of the way is passed on step 1 and nine tenths on step 4. The largest error after a step is a half.
RISE, WORST, OWN = 3.0, 0.5, 7.0
LAST_COMMAND = -(0.5**8)


@pytest.mark.parametrize(
    ("every_step", "facts"),
    [
        ({}, {"metric_values": [RISE, WORST, OWN]}),
        ({"reward": 0.1}, {"return": 0.8}),  # Added in order, they come to 0.7999999999999999.
        ({}, {"end": "error", "last_command": [5.0], "metric_values": [None] * 3}),
        ({"terminated": True}, {"end": "diverged", "metric_values": [None] * 3}),
        ({"terminated": True}, {"end": "terminated", "metric_values": [None, WORST, OWN]}),
    ],
)
def test_facts_that_the_steps_allow_pass(every_step, facts, watched):
    assert faults_in_steps(watched, every_step, **facts) == ""


@pytest.mark.parametrize(
    ("facts", "name"),
    [
        ({"last_command": [math.nextafter(LAST_COMMAND, 0)]}, "last_command"),
        ({"end": "error", "alarms": 1}, "alarms"),
        ({"metric_values": [RISE, WORST + 1e-6, OWN]}, "the metric worst"),
        ({"metric_values": [None, WORST, OWN]}, "the metric rise"),
        ({"end": "terminated"}, "end"),
        ({"end": "aborted"}, "end"),
    ],
)
def test_a_fact_that_the_steps_contradict_is_found(facts, name, watched):
    assert f", {name} does not agree with the stored steps" in faults_in_steps(watched, **facts)


def test_rounding_is_allowed_for_in_proportion_and_hardly_at_all_near_zero():
    found = differs(pl.Series([1.0, 1.0, 0.0]), pl.Series([1 + 1e-14, 1 + 1e-9, 1e-13]), ROUNDING)
    assert found.to_list() == [False, True, True]


@pytest.mark.parametrize(("allows_rounding", "counts"), [(False, (3, 0, 6)), (True, (3, 2, 4))])
def test_episodes_that_ran_again_are_sorted_into_identical_rounded_and_different(allows_rounding, counts):
    record = {"return": 1.0, "steps": 5, "physical_digest": 1}
    same = [{}, {}, {"retries": 1}]
    rounded = [{"return": 1 + 1e-9}, {"physical_digest": 2}]
    different = [{"return": 1.001}, {"steps": 6}, {"return": None}, {"reason": "it raised"}]
    again = facts_of([record | change for change in same + rounded + different])
    tally = compare_with_records(declaring(), facts_of([record] * 9), again, allows_rounding=allows_rounding).tally([])
    assert (tally.identical, tally.within_rounding, tally.different) == counts


def test_the_counts_of_two_reproductions_add():
    first = Reproduction(episodes=6, identical=1, within_rounding=2, different=3, platform_differences=[])
    both = first.plus(first)
    assert (both.episodes, both.identical, both.within_rounding, both.different) == (12, 2, 4, 6)
