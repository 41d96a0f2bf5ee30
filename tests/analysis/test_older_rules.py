"""Which corrections apply to evidence of an earlier release, and how its stored answers are checked."""

from pathlib import Path
from types import SimpleNamespace as Stub

import polars as pl
import pytest
from scipy.stats import beta

from situated.analysis.older import allowances, blames, calibrations, margins, reusing, scans
from situated.analysis.older.corrections import list_corrections, reasons_to_run_again
from situated.analysis.older.runs import list_run_faults, why_unreliable
from situated.analysis.requirements import Requirement
from situated.analysis.scans.rate_tests import SequentialTest, ZeroFailureTest
from situated.evidence.format import ANSWER
from situated.evidence.origin import EDITION
from situated.evidence.reader import Evidence

TIMED_LOG = Stub(timed=True, averages_by_time=False, trials=None)
MEAN = {"sway": {"kind": "mean"}}
EFFORT = {"effort": {"kind": "rms", "of": "torque"}}
SECRETS = Stub(secrets=["key"], has_hidden_names=False, originals={"stand-in": "key"})


def older(*, stack=(), times=(0.1, 0.2, 0.3), episode=(), topped_up=False, **facts):
    """Evidence of an earlier release to which no correction applies, but for the `facts` of it or of its parts."""
    arm = {"stack": dict(stack), "quantities": []}
    episodes = pl.DataFrame([{"steps": 1, "end": "logged", "undecided": None, "return": 1.0} | dict(episode)])
    steps = pl.DataFrame({"controller": "policy", "arm": "reference", "task": 0, "seed": 0, "time": times})
    evidence = Stub(
        manifest=Stub(edition=EDITION - 1, arms=[arm], imported=None),
        study=Stub(metrics={}, controllers={}, require=[], log=None),
        world=Stub(is_robot=False, horizon=10, seeded=False, deterministic=False, never_terminates=None),
        arms=["reference"],
        tasks=1,
        draws_by_seed_alone=True,
        repeatability={},
        warnings=[],
        **dict.fromkeys(["log", "privacy", "stored_answer", "unanswered_command"]),
        **dict.fromkeys(["stops_early", "keeps_its_old_answer"], False),
        was_topped_up=lambda arm: topped_up,
        stream_episodes=lambda columns: [episodes],
        read_files=lambda table, columns: [steps],
    )
    parts = evidence, evidence.manifest, evidence.study, evidence.world
    for name, value in facts.items():
        part = next(part for part in parts if name in vars(part))
        setattr(part, name, value)
    return evidence


def corrections(row=(), **facts):
    counts = dict.fromkeys(["cut_short", "blown_up", "untried", "broken_off", "returns"], 0)
    arms = pl.DataFrame([counts | {"basis": "sampled", "why_repeated": None} | dict(row)])
    return list(list_corrections(older(**facts), Stub(arms=arms)))


def chunked(term, **keys):
    return {"controllers": {"plain": {}, "chunked": keys | {"wiring": {"terms": [term]}}}}


@pytest.mark.parametrize(
    ("words", "facts"),
    [
        ("an angle was judged as a plain number", {"warnings": ["The angle is read as a plain number."]}),
        ("history skipped frames", chunked({"history": 2}, chunk=2)),
        ("each counted once in sway", {"log": TIMED_LOG, "metrics": MEAN, "times": [0.1, 0.2, 0.302]}),
        ("a trial of one row", {"log": TIMED_LOG, "episode": {"steps": 0}}),
        ("last physics step of each command counted in effort", {"is_robot": True, "metrics": EFFORT}),
        ("Tasks that share a seed", {"tasks": 2}),
        ("Seeds were added", {"topped_up": True, "require": [{}]}),
        ("Seeds were added", {"topped_up": True, "stored_answer": ("blame", {})}),
        ("before its fault began", {"row": {"untried": 1}}),
        ("before its fault began", {"stack": {"body.push": {"size": 1, "start": 10}}}),
        ("repeat one another's draws", {"repeatability": {"policy": Stub(same_draws=True)}}),
        ("repeat one another's draws", {"row": {"why_repeated": "it replays"}}),
        ("broken-off episodes", {"row": {"broken_off": 1, "returns": 1}}),
        ("holds a secret", {"privacy": SECRETS}),
    ],
)
def test_evidence_gets_the_one_correction_that_its_records_call_for(words, facts):
    assert [words in warning for warning in corrections(**facts)] == [True]


@pytest.mark.parametrize(
    "facts",
    [
        {"horizon": 1},
        {"edition": EDITION, "tasks": 2},
        chunked({"history": 2}, chunk=4, execute=1),
        chunked({}, chunk=4),
        {"log": TIMED_LOG, "metrics": MEAN},
        {"log": TIMED_LOG, "metrics": {"worst": {"kind": "peak"}}, "times": [0.1, 0.5]},
        {"log": Stub(timed=True, averages_by_time=True, trials=None), "metrics": MEAN, "times": [0.1, 0.5]},
        {"log": TIMED_LOG, "episode": {"steps": 0, "undecided": "it has one row"}},
        {"log": TIMED_LOG, "episode": {"steps": 0, "end": "aborted"}},
        {"log": TIMED_LOG, "warnings": ["The angle is read as a plain number."]},
        {"metrics": EFFORT},
        {"is_robot": True, "metrics": MEAN},
        {"tasks": 2, "stops_early": True},
        {"tasks": 2, "topped_up": True, "require": [{}], "row": {"basis": "exact"}},
        {"topped_up": True},
        {"require": [{}]},
        {"stack": {"body.push": {"size": 1, "start": 9}}},
        {"row": {"broken_off": 1}},
        {"row": {"returns": 1}},
        {"privacy": Stub(secrets=[])},
    ],
)
def test_evidence_that_an_old_rule_did_not_touch_gets_no_correction(facts):
    assert corrections(**facts) == []


def test_episodes_that_were_run_wrongly_are_unreliable_for_that_reason():
    assert "history skipped frames" in why_unreliable(older(**chunked({"history": 2}, chunk=2)))


def test_todays_episodes_are_not_faulted_for_an_old_rule():
    assert list_run_faults(older(edition=EDITION, **chunked({"history": 2}, chunk=2))) == []


@pytest.mark.parametrize(("stored_answer", "count"), [(None, 0), (("blame", {}), 1)])
def test_a_corrected_statistic_calls_for_a_new_run_only_if_the_answer_is_stored(stored_answer, count):
    warnings = [*corrections(tasks=2), "Another warning."]
    assert reasons_to_run_again(older(stored_answer=stored_answer), warnings) == warnings[:count]


def test_evidence_that_is_used_again_is_warned_of_its_corrections():
    stored = Path(__file__).parents[1] / "evidence" / "release-0.2" / "truncated"
    assert any("truncated early" in warning for warning in reusing.warn_of_corrections(Evidence(stored)))


@pytest.mark.parametrize("applies", [allowances.discounts_foregone_rules, blames.allows_for_added_seeds])
def test_a_newer_rule_is_not_applied_to_an_old_answer(applies):
    assert not applies(older(keeps_its_old_answer=True))


def test_a_secret_counts_as_stored_even_if_no_name_is_hidden():
    assert reusing.stores_secrets(older(privacy=SECRETS))


def test_stored_private_values_are_given_back_by_their_stand_ins():
    assert reusing.list_stored_private_values(older(privacy=SECRETS)) == {"stand-in": "key"}


def test_a_record_that_the_world_never_terminates_is_believed():
    assert reusing.infer_never_terminates(older(never_terminates=True), lambda name: False)


@pytest.mark.parametrize(("threshold", "matches"), [(1.5, True), (2.5, False)])
def test_an_unsealed_monitor_must_hold_the_calibrated_keys(write, threshold, matches):
    file = write("monitor.toml", "threshold = 1.5")
    assert calibrations.matches_unsealed_monitor(file, {"threshold": threshold}) is matches


@pytest.mark.parametrize(
    ("sentence", "share", "assisted"),
    [("autonomous success of at least 66.66666667%", 2 / 3, False), ("success of at least 99.999%", 0.99999, True)],
)
def test_an_old_margins_requirement_is_read_from_its_sentence(sentence, share, assisted):
    requirement = margins.read_requirement(sentence, "reference", 0.9)
    assert (requirement.figure, requirement.assisted) == (pytest.approx(share, abs=1e-14), assisted)


@pytest.mark.parametrize(
    ("facts", "expected"), [({}, True), ({"stops_early": True}, False), ({"edition": EDITION}, False)]
)
def test_only_old_margins_with_fixed_seeds_were_judged_on_counts(facts, expected):
    assert margins.was_judged_on_counts(older(**facts)) is expected


def recheck(verdict, figure, *, bounds=None, reason=None, varies=False, line=(), was_confirmed=False):
    """Of 20 episodes 10 succeeded and 2 are open. As a sample, their one-sided 95% bounds are 0.30 and 0.78."""
    row = Stub(count_successes=lambda assisted: 10, open_episodes=2, episodes=20, varies=varies)
    stored = margins.StoredVerdict(verdict, bounds, reason)
    requirement = Requirement(arm="reference", success_at_least=figure)
    answered = Stub(parts={ANSWER: dict(line)})
    return list(margins.recheck_on_counts(stored, row, requirement, answered, was_confirmed=was_confirmed))


def is_accepted(verdict, figure, **keys):
    found, expected = recheck(verdict, figure, **keys)[-1]
    return found == expected


def test_the_oldest_margins_bounds_are_clopper_pearsons_with_open_episodes_on_either_side():
    (_, expected), _ = recheck("pass", 0.2, bounds=[0, 1])
    assert expected == pytest.approx([beta.ppf(0.05, 10, 11), beta.ppf(0.95, 13, 8)])


@pytest.mark.parametrize(
    ("figure", "varies", "verdicts"),
    [
        (0.49, False, ["pass"]),
        (0.55, False, ["inconclusive"]),
        (0.61, False, ["fail"]),
        (0.5 + 1e-12, False, ["pass", "inconclusive"]),
        (0.6 + 1e-12, False, ["inconclusive", "fail"]),
        (0.29, True, ["pass"]),
        (0.49, True, ["inconclusive"]),
        (0.79, True, ["fail"]),
    ],
)
def test_an_old_verdict_must_follow_from_the_counts_but_for_rounding(figure, varies, verdicts):
    accepted = [verdict for verdict in ("pass", "inconclusive", "fail") if is_accepted(verdict, figure, varies=varies)]
    assert accepted == verdicts


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"reason": "one trace"}, True),
        ({"reason": "not confirmed", "bounds": [0.3, 0.8]}, False),
        ({"reason": "not confirmed", "bounds": [0.3, 0.8], "was_confirmed": True}, True),
        ({"line": {"beside": {}}}, True),
    ],
)
def test_an_old_margin_may_withhold_a_pass_for_a_reason_or_by_asking_more(keys, expected):
    assert is_accepted("inconclusive", 0.1, **keys) is expected


def inferred(seeds=799, figure=0.95, is_first_at_pass=True):
    return scans.infer_rate_test(Stub(seeds=range(seeds)), figure=figure, level=0.05, is_first_at_pass=is_first_at_pass)


@pytest.mark.parametrize(("figure", "seeds"), [(0.95, 59), (0.01, 2)])
def test_an_old_scan_of_under_800_seeds_first_tried_a_run_without_failures(figure, seeds):
    assert inferred(figure=figure) == ZeroFailureTest(figure=figure, level=0.05, seeds=seeds)


@pytest.mark.parametrize("keys", [{"seeds": 800}, {"is_first_at_pass": False}, {"figure": 0}, {"figure": 1}])
def test_every_other_attempt_of_an_old_scan_was_sequential(keys):
    assert isinstance(inferred(**keys), SequentialTest)


@pytest.mark.parametrize(("stored", "level"), [(0.01, 0.01), (None, 0.25)])
def test_an_old_scan_blamed_at_its_stored_level_or_else_at_its_confidence(stored, level):
    assert scans.infer_blame_level(stored, 0.75) == level
