"""What the facts that one rule recorded can tell another, when the steps are not there."""

import math
from collections import defaultdict
from itertools import product, takewhile

import polars as pl
import pytest
from handmade import episodes_of, outcomes_of, rule_of, steps_along

from situated.scoring import reasons
from situated.scoring.earlier_rule import EarlierScoring, find_same_metric
from situated.scoring.error import Needs
from situated.scoring.rescoring import after_an_early_stop, judge_without_steps

ERRORS = [errors for length in (1, 2, 3) for errors in product([1.0, 2.0, 3.0, 4.0], repeat=length)]
"""Every episode of up to three steps, as the error at the end of each."""
ARRIVED_WITHIN_2 = Needs(tolerance=2, stops_on_arrival=True)


def judge(rule, earlier, *rows, delay=0):
    episodes = judge_without_steps(episodes_of(*rows), pl.lit(True), rule, earlier, {"a": delay})
    return outcomes_of(episodes, rule)


def streak(errors, tolerance):
    return len(list(takewhile(lambda error: error <= tolerance, reversed(errors))))


def check_settling(records, earlier, tolerance, steps):
    """`records` pairs errors with a recorded count. Episodes with the same facts are decided if they all agree."""
    truths = defaultdict(set)
    for errors, count in records:
        truths[len(errors), errors[-1], count].add("autonomous" if streak(errors, tolerance) >= steps else "failure")
    rows = [{"steps": length, "final_error": last, "steps_within": count} for length, last, count in truths]
    expected = [outcomes.pop() if len(outcomes) == 1 else "unscored" for outcomes in truths.values()]
    assert judge(rule_of("settle", tolerance=tolerance, steps=steps), earlier, *rows) == expected


@pytest.mark.parametrize("steps", [1, 2])
@pytest.mark.parametrize("tolerance", [1, 2, 3])
def test_settling_is_decided_just_where_the_count_within_another_tolerance_decides_it(tolerance, steps):
    check_settling([(errors, streak(errors, 2)) for errors in ERRORS], Needs(tolerance=2), tolerance, steps)


@pytest.mark.parametrize("earlier", [Needs(), Needs(tolerance=2, channels=(1,))])
def test_a_count_that_is_not_of_the_same_error_says_nothing_of_settling(earlier):
    check_settling(product(ERRORS, [0, 3]), earlier, tolerance=2, steps=2)


def test_a_diverged_episode_has_not_settled():
    assert judge(rule_of("settle", tolerance=2, steps=2), Needs(), {"end": "diverged"}) == ["failure"]


@pytest.mark.parametrize(
    ("earlier", "tolerance", "facts", "outcome"),
    [
        (Needs(), 2, {"final_error": 2.0}, "autonomous"),
        # It may have passed through the target on its way.
        (Needs(), 2, {"final_error": 3.0}, "unscored"),
        (Needs(), 2, {"end": "diverged"}, "unscored"),
        (Needs(tolerance=2), 1, {"final_error": 3.0}, "unscored"),
        (ARRIVED_WITHIN_2, 3, {"final_error": 4.0}, "unscored"),
        # It never came within 2, so it never came within 1.
        (ARRIVED_WITHIN_2, 1, {"final_error": 3.0}, "failure"),
        # It was stopped, and might have come nearer.
        (ARRIVED_WITHIN_2, 1, {"final_error": 1.5, "end": "arrived"}, "unscored"),
        (Needs(), 2, {"final_error": 1.0, "end": "diverged"}, "unscored"),
        # The help may have come after an arrival.
        (Needs(), 2, {"final_error": 1.0, "interventions": 1}, "unscored"),
        (ARRIVED_WITHIN_2, 1, {"final_error": 0.5, "interventions": 1}, "unscored"),
        (ARRIVED_WITHIN_2, 2, {"final_error": 0.5, "interventions": 1, "end": "arrived"}, "assisted"),
    ],
)
def test_an_arrival_is_decided_only_where_no_missing_step_could_change_it(earlier, tolerance, facts, outcome):
    assert judge(rule_of("arrive", tolerance=tolerance), earlier, facts) == [outcome]


@pytest.mark.parametrize(("truncation", "outcome"), [("failure", "unscored"), ("end", "autonomous")])
def test_an_episode_that_was_truncated_on_its_target_is_not_said_to_have_failed_to_arrive(truncation, outcome):
    rule = rule_of("arrive", tolerance=1, truncation=truncation)
    assert judge(rule, Needs(), {"final_error": 0.0, "truncated_early": True}) == [outcome]


def test_no_arrival_is_inferred_within_the_sensors_delay():
    rows = [{"final_error": 0.0, "steps": steps} for steps in (2, 3)]
    assert judge(rule_of("arrive", tolerance=1), Needs(), *rows, delay=2) == ["unscored", "autonomous"]


def test_the_last_error_needs_no_steps():
    assert judge(rule_of("final", tolerance=1), Needs(), {"final_error": 2.0}) == ["failure"]


def test_a_function_needs_the_steps():
    assert judge(rule_of("python", entry=len), Needs(), {"rule_answer": True}) == ["unscored"]


PEAK = {"m": {"kind": "max"}}


@pytest.mark.parametrize(
    ("kind", "keys", "facts", "stands"),
    [
        ("final", {"tolerance": 1}, {"final_error": 0.0}, False),
        ("arrive", {"tolerance": 1, "metrics": PEAK}, {"final_error": 1.0}, True),
        ("arrive", {"tolerance": 1}, {"final_error": 2.0}, False),
        ("arrive", {"tolerance": 1}, {}, False),
        ("info", {"key": "won", "when": "any"}, {"info_any": True}, True),
        ("info", {"key": "won", "when": "any", "metrics": PEAK}, {"info_any": True}, False),
        ("info", {"key": "won", "when": "any"}, {"info_any": False}, False),
        ("info", {"key": "won", "when": "any"}, {}, False),
        ("info", {"key": "won"}, {"info_end": True}, False),
    ],
)
def test_after_an_early_stop_only_what_later_steps_could_not_undo_stands(kind, keys, facts, stands):
    episodes = after_an_early_stop(episodes_of(facts), rule_of(kind, **keys), pl.lit(True))
    assert episodes["undecided"].item() == (None if stands else reasons.STOPPED)


def scored_by(rule, has_same_code=True):
    return EarlierScoring(rule=rule, recorded_needs=rule.needs(), has_same_code=has_same_code, unstored_metrics=())


def clear(*rows):
    """Give the episodes as they are between a rule on one key of the info and a rule on another."""
    earlier = scored_by(rule_of("info", key="won"))
    return earlier.clear(episodes_of(*rows), steps_along([0, 0]), rule_of("info", key="lost"))[0]


def test_what_only_the_earlier_rule_could_say_is_cleared():
    facts = {"info_end": True, "rule_answer": True, "metric_values": [1.0], "twin_end": "horizon"}
    assert clear(facts).select(*facts).row(0) == (None, None, None, None)


def test_an_error_of_the_episode_is_kept_and_one_of_the_earlier_rule_is_not():
    episodes = clear({"end": "error", "reason": "the controller raised"}, {"reason": "the rule raised"})
    assert episodes["reason"].to_list() == ["the controller raised", None]


@pytest.mark.parametrize(
    ("facts", "is_kept"),
    [
        ({"undecided": reasons.GAP}, True),
        ({"undecided": reasons.MISSING, "episode": "trial", "steps": 1}, False),
        ({"undecided": reasons.MISSING, "episode": "trial", "steps": 0}, True),
        ({"undecided": reasons.NO_STEPS, "steps": 0}, False),
        ({"undecided": "unstable", "blow_up": "unstable"}, False),
    ],
)
def test_a_reason_to_be_unscored_is_kept_unless_the_new_rule_can_find_it_again(facts, is_kept):
    assert clear(facts)["undecided"].item() == (facts["undecided"] if is_kept else None)


def value_kept(earlier, new_rule, *, measured=math.nan, steps=3):
    """The metric was stored as 7, for an episode of three steps."""
    episodes = episodes_of({"metric_values": [measured], "steps": steps})
    kept = earlier.keep_known_metrics(episodes, episodes_of({"metric_values": [7.0]}), new_rule)
    return kept["metric_values"].list.first().fill_nan(None).item()


@pytest.mark.parametrize(
    ("earlier", "new", "expected"),
    [
        (("final", 1), ("final", 2), 7),
        (("arrive", 1), ("arrive", 1), 7),
        (("arrive", 1), ("arrive", 2), None),
        (("final", 1), ("arrive", 1), None),
    ],
)
def test_a_stored_metric_is_kept_unless_the_new_rule_might_have_stopped_sooner(earlier, new, expected):
    earlier_rule, new_rule = (rule_of(kind, PEAK, tolerance=tolerance) for kind, tolerance in (earlier, new))
    assert value_kept(scored_by(earlier_rule), new_rule) == expected


def test_a_stored_metric_is_not_kept_for_an_episode_that_lost_steps():
    rule = rule_of("final", PEAK)
    assert value_kept(scored_by(rule), rule, steps=2) is None


def test_a_stored_metric_gives_way_to_one_that_was_measured_again():
    rule = rule_of("final", PEAK)
    assert value_kept(scored_by(rule), rule, measured=5.0) == 5


@pytest.mark.parametrize(("metric", "expected"), [({"kind": "max"}, 7), ({"kind": "python", "entry": len}, None)])
def test_changed_code_costs_only_the_users_own_metrics(metric, expected):
    rule = rule_of("final", {"m": metric})
    assert value_kept(scored_by(rule, has_same_code=False), rule) == expected


@pytest.mark.parametrize(
    ("signal", "keys", "expected"),
    [
        ("error", {}, "old"),
        ("error", {"channels": [1]}, None),
        ("error", {"target": 1}, None),
        ("error", {"angles": [0]}, None),
        ("command", {"channels": [1]}, "old"),
    ],
)
def test_a_metric_is_the_same_under_any_name_while_its_signal_means_the_same(signal, keys, expected):
    metric = {"kind": "max", "of": signal}
    earlier = rule_of("final", {"other": {"kind": "min"}, "old": metric})
    assert find_same_metric("new", rule_of("final", {"new": metric}, **keys), earlier) == expected
