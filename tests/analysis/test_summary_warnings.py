"""When a summary's counts call for a warning, and the figures that the warning gives."""

from dataclasses import replace
from types import SimpleNamespace as Stub

import polars as pl
import pytest
from support import mentions, play

from situated.analysis.summary import summarise
from situated.analysis.warnings import collect_warnings
from situated.evidence.origin import EDITION
from situated.evidence.reader import Evidence

COUNTS = "failure error unscored cut_short broken_off returns untried undecided_twins retried fast_arrivals assisted"
HEALTHY = dict.fromkeys(COUNTS.split(), 0) | {
    "controller": "policy",
    "arm": "reference",
    "episodes": 4,
    "autonomous": 4,
    "random": 4,
    "basis": "sampled",
    "varies": True,
    "why_repeated": None,
}
EPISODE = {"controller": "policy", "arm": "reference", "task": 0, "seed": 0, "episode": None}
WIRED = {"policy": {"wiring": {}}}
ONE_TRACE = {"basis": "repeated", "varies": False}


def warnings(*rows, controllers=("policy",), tables=(), world=(), stops_early=False, disputes=0, undecided=0):
    """Each row is what sets an arm apart from a healthy one."""
    evidence = Stub(
        recorded_episodes=4,
        planned_episodes=4,
        is_complete=True,
        manifest=Stub(edition=EDITION),
        warnings=[],
        controllers=controllers,
        arms=["reference"],
        seeds=range(9),
        count_seeds={"reference": 4}.get,
        stops_early=stops_early,
        is_uneven=stops_early,
        study=Stub(controllers={"policy": {}} | dict(tables)),
        world=Stub(**{"is_robot": False, "deterministic": False, "seeded": True} | dict(world)),
    )
    reasons = pl.DataFrame([EPISODE | {"reason": "a gap", "count": undecided}])
    summary = Stub(
        arms=pl.DataFrame([HEALTHY | row for row in rows], schema_overrides={"why_repeated": pl.String}),
        reasons=reasons.clear(),
        undecided=reasons.filter(pl.col("count") > 0),
        disputed=pl.DataFrame([EPISODE | {"claimed": "success", "outcome": "failure"}] * disputes),
        unknown_metrics=["sway"],
    )
    return collect_warnings(evidence, summary, idle=pl.DataFrame())


@pytest.mark.parametrize(
    ("words", "row", "keys"),
    [
        ("no mean return on reference,", {"broken_off": 1, "returns": 1}, {}),
        ("On reference, 1 episode ended before", {"untried": 1}, {}),
        ("On policy on reference, 1 episode", {"untried": 1}, {"controllers": ["policy", "rival"]}),
        ("not ranked", {}, {"controllers": ["policy", "rival"], "stops_early": True}),
        ("wrong wiring", {"episodes": 1, "failure": 1}, {"world": {"is_robot": True}, "tables": WIRED}),
        ("one episode, not 9, so it gets no interval. Check that the environment uses the seed", ONE_TRACE, {}),
        ("one episode, not 4,", ONE_TRACE, {"stops_early": True}),
        ("Nothing is declared random", {"random": 0}, {}),
    ],
)
def test_an_arm_gets_the_one_warning_that_its_counts_call_for(words, row, keys):
    assert [words in warning for warning in warnings(row, **keys)] == [True]


@pytest.mark.parametrize(
    ("row", "keys"),
    [
        ({"returns": 4}, {"stops_early": True}),
        ({"broken_off": 1}, {}),
        ({"failure": 4}, {"tables": WIRED}),
        ({"failure": 4}, {"world": {"is_robot": True}}),
        ({"failure": 3}, {"world": {"is_robot": True}, "tables": WIRED}),
        ({"episodes": 0}, {"world": {"is_robot": True}, "tables": WIRED}),
        (ONE_TRACE | {"error": 4}, {}),
        ({"cut_short": 3}, {}),
    ],
)
def test_counts_that_only_come_near_a_warning_get_none(row, keys):
    assert warnings(row, **keys) == []


def test_unscored_episodes_are_counted_once_with_or_without_a_recorded_reason():
    counts = [warning.partition(" could not be scored")[0] for warning in warnings({"unscored": 3}, undecided=2)]
    assert counts == ["2 episodes", "1 episode"]


@pytest.mark.parametrize(("disputes", "rest"), [(20, []), (23, ["3"])])
def test_disputed_claims_beyond_the_first_twenty_are_counted(disputes, rest):
    assert [warning.split()[0] for warning in warnings({}, disputes=disputes)] == ["The"] * 20 + rest


def test_fast_arrivals_are_counted_among_all_successes_with_the_largest_share_first():
    many = {"arm": "many", "fast_arrivals": 3, "autonomous": 8, "assisted": 1}
    (warning,) = warnings(many, {"arm": "most", "fast_arrivals": 1, "autonomous": 2})
    assert "1 of 2 on most, 3 of 9 on many." in warning


@pytest.mark.parametrize(("meaning", "is_warned"), [({}, True), ({"truncation": "failure"}, False)])
def test_a_world_that_truncates_every_episode_is_pointed_out_unless_the_rule_expects_it(meaning, is_warned):
    result = play(lambda seed, step: (0, False, step == 1, {}), seeds=1, success={"kind": "survive"} | meaning)
    assert mentions(result, "truncated every episode", "the shortest after 2.") is is_warned


def test_the_shortest_truncated_episode_is_found_beside_an_arm_that_has_not_run_yet():
    result = play(lambda seed, step: (0, False, step == 1, {}), seeds=1)
    evidence = Evidence(result.folder)
    summary = summarise(evidence)
    partial = replace(summary, arms=pl.concat([summary.arms, summary.arms.clear(1)]))
    assert "the shortest after 2." in " ".join(collect_warnings(evidence, partial, idle=pl.DataFrame()))
