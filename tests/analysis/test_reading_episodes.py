"""How episodes are gathered, counted and put into words."""

from types import SimpleNamespace

import polars as pl
import pytest
from written_episodes import LOST, UNSCORED, WON, arm_of, declaring, facts_of, holding, row_of

from situated.analysis.conditions import state_conditions
from situated.analysis.episodes import gather_episodes
from situated.analysis.failures import add_why, sort_worst_first
from situated.analysis.realised import average_realised, tally_realised
from situated.analysis.replays import describe_episode, describe_steps
from situated.analysis.sampling import is_topped_up, sampling_of, shares_seeds
from situated.analysis.untried import is_untried
from situated.evidence.format import STEPS, fill_columns


@pytest.mark.parametrize(
    ("column", "episodes"),
    [
        ("is_unscored", [LOST, UNSCORED]),
        ("had_nuisance", [WON | {"nuisance_alarms": count} for count in (0, 1)]),
        ("has_part_missing", [LOST, UNSCORED]),
        ("has_part_missing", [LOST, {"end": "aborted"}]),
    ],
)
def test_a_gathered_flag_tells_two_episodes_apart(column, episodes):
    (flags,) = gather_episodes(holding({"a": episodes}), [("c", "a")], column)
    assert flags.tolist() == [[False, True]]


def test_a_missing_digest_is_the_zero_that_the_search_for_repeats_passes_over():
    (digests,) = gather_episodes(holding({"a": [WON, WON | {"start_digest": 7}]}), [("c", "a")], "start_digest")
    assert digests.tolist() == [[0, 7]]


def test_an_arm_that_stopped_early_has_its_episodes_first_and_then_zeros():
    episodes = [WON | {"steps": steps} for steps in range(1, 7)]
    evidence = holding({"whole": episodes, "stopped": episodes[:4]}, tasks=2)
    (steps,) = gather_episodes(evidence, [("c", "stopped")], "steps")
    assert steps.tolist() == [[1, 2, 3, 4, 0, 0]]


ROW = row_of(episodes=40, autonomous=11, assisted=7, failure=14, error=3, unscored=5, blown_up=2, untried=12)


@pytest.mark.parametrize(("assisted", "tally"), [(True, (11 + 7 - 12, 14, 40)), (False, (0, 14 + 7, 40))])
def test_untried_episodes_speak_for_no_pass_and_open_ones_for_nothing(assisted, tally):
    assert ROW.tally(assisted=assisted) == tally


def test_a_blow_up_points_to_no_fault_in_the_study():
    assert ROW.undecided_episodes == 3 + 5 - 2


def test_a_kind_of_twin_that_was_not_counted_has_none():
    assert [row_of(rescued=4).count_twins(kind) for kind in ("rescued", "harmed")] == [4, 0]


def untried(arms, *episodes):
    rows = [{"outcome": "autonomous", "end": "horizon", "realised": []} | episode for episode in episodes]
    return pl.DataFrame(rows).select(is_untried(declaring(*arms))).to_series().to_list()


def test_an_episode_that_ended_before_its_fault_is_untried_unless_it_fell():
    arm = arm_of("a", {"sensor.bias": {"offset": 1, "start": 5}})
    endings = [("autonomous", "arrived"), ("failure", "horizon"), ("failure", "terminated")]
    episodes = [{"arm": "a", "steps": 5, "outcome": outcome, "end": end} for outcome, end in endings]
    assert untried([arm], *episodes) == [True, True, False]


def test_a_fault_of_no_strength_leaves_no_episode_untried():
    assert untried([arm_of("a", {"sensor.bias": {"offset": 0, "start": 5}})], {"arm": "a", "steps": 1}) == [False]


def test_a_drawn_start_is_each_episodes_own():
    stack = {"sensor.bias": {"offset": 1, "start": {"uniform": [0, 9]}}}
    arms = [arm_of("plain"), arm_of("a", stack, quantities=[["sensor.bias", "start"]])]
    drawn = [{"arm": "a", "steps": 5, "realised": [start, 1.0]} for start in (4.0, 5.0)]
    undrawn = [{"arm": arm, "steps": 5} for arm in ("plain", "a")]
    assert untried(arms, *drawn, *undrawn) == [False, True, False, False]


def test_a_realised_delay_is_the_mean_over_the_steps_that_were_taken():
    """Delays of 3 and 12 steps in all, over 1 and 5 steps of 20 ms. The third episode took no step."""
    tallies = [(1, [3.0, 1.0]), (5, [12.0, 5.0]), (0, [9.0, 1.0])]
    episodes = facts_of([{"controller": "c", "arm": "a", "steps": steps, "realised": sums} for steps, sums in tallies])
    evidence = declaring(arm_of("a", quantities=[["sensor.delay", "steps"]]), world={"dt": 0.02})
    means = average_realised(evidence, [tally_realised(episodes)])["c", "a"].stages["sensor.delay"]
    assert means == pytest.approx({"steps": 2.5, "ms": 50})


@pytest.mark.parametrize(
    ("tasks", "world", "seed_matters", "by_seed_alone", "is_shared"),
    [
        (2, {"seeded": True}, False, False, True),
        (1, {"seeded": True}, False, False, False),
        (2, {}, False, False, False),
        (2, {}, False, True, True),
        (2, {"seeded": True, "deterministic": True}, False, False, False),
        (2, {"seeded": True, "deterministic": True}, True, False, True),
    ],
)
def test_tasks_go_alike_if_something_draws_from_the_bare_seed(tasks, world, seed_matters, by_seed_alone, is_shared):
    habits = {"c": SimpleNamespace(seed_matters=seed_matters)}
    evidence = declaring(world=world, tasks=tasks, repeatability=habits, draws_by_seed_alone=by_seed_alone)
    assert shares_seeds(evidence) == is_shared


@pytest.mark.parametrize(("tasks", "seeds", "is_shared"), [(1, [], False), (2, [], True), (1, [4, 4], True)])
def test_a_logs_trials_may_go_alike_if_it_has_tasks_or_gives_seeds(tasks, seeds, is_shared):
    assert shares_seeds(declaring(tasks=tasks, log=SimpleNamespace(trials=SimpleNamespace(seeds=seeds)))) == is_shared


@pytest.mark.parametrize(("command", "topped_up"), [("margin", True), ("blame", False)])
def test_a_value_that_a_search_adds_late_shares_the_references_first_look(command, topped_up):
    arms = arm_of("reference"), arm_of("late")
    evidence = declaring(*arms, stored_answer=(command, {}), was_topped_up=lambda arm: arm == "reference")
    assert is_topped_up(evidence, "late") == topped_up


def test_each_added_seed_joins_a_sample_that_is_one_larger():
    blocks = [SimpleNamespace(seeds=seeds, places={"a": 0}) for seeds in ([1, 2, 3, 4], [0, 5])]
    evidence = holding({"a": [WON] * 6}, blocks=blocks, was_topped_up=lambda arm: True)
    assert sampling_of(evidence, "c", "a").growth.tolist() == [5 / 4, 1, 1, 1, 1, 6 / 4]


@pytest.mark.parametrize(
    ("seeds", "words"),
    [
        (range(5, 9), "4 seeds (5 to 8)"),
        (range(2), "2 seeds (0 to 1)"),
        (range(1), "1 seed (0)"),
        ([3, 9], "2 seeds (3, 9)"),
    ],
)
def test_the_conditions_state_the_seeds_and_the_length_of_a_step(seeds, words):
    stated = state_conditions(declaring(seeds=seeds, world={"dt": 0.02}))
    assert stated.conditions["episodes"] == f"{words}, at most 10 steps of 20 ms"


@pytest.mark.parametrize(
    ("outcome", "end", "effort", "broken_limits"),
    [
        ("failure", "horizon", 3.0, ["effort was 3.0, not at most 2"]),
        ("failure", "terminated", 1.0, []),
        ("failure", "diverged", 3.0, []),
        ("aborted", "aborted", 3.0, []),
    ],
)
def test_a_limit_is_blamed_only_for_a_failure_that_broke_it(outcome, end, effort, broken_limits):
    success = {"kind": "survive", "limits": {"effort": {"max": 2}}}
    evidence = declaring(study={"success": success, "metrics": {"effort": {"kind": "max", "of": "command"}}})
    episode = facts_of([{"end": end, "steps": 4, "metric_values": [effort]}]).with_columns(outcome=pl.lit(outcome))
    assert add_why(episode, evidence)["why"].item().split("; ")[1:] == broken_limits


def test_a_replayed_episode_says_how_long_it_lasted():
    evidence = declaring(arm_of("a"), world={"dt": 0.25})
    episode = describe_episode(evidence, facts_of([LOST | {"arm": "a", "steps": 2}]))
    assert episode.why == "after 2 steps (0.5 s), the world terminated it"


def test_a_replayed_step_has_its_rows_values():
    (step,) = describe_steps(fill_columns(pl.DataFrame({"step": [3], "command": [[0.5]]}), STEPS))
    assert (step.step, step.command) == (3, [0.5])


def test_an_episode_without_a_return_ranks_as_having_earned_nothing():
    episodes = facts_of([{"return": value} for value in (0.5, None, -0.5)]).with_columns(outcome=pl.lit("failure"))
    assert sort_worst_first(episodes)["return"].to_list() == [-0.5, None, 0.5]
