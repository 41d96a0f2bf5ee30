"""What each lens finds of two arms whose episodes are written out."""

import math
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from written_episodes import BROKEN, LOST, WON, declaring, holding

from situated import InputError
from situated.analysis.lenses import compare_under_lenses, find_blind_lenses, group_by_lenses, read_lens_values
from situated.analysis.sides import Side
from situated.analysis.step_lenses import EpisodeSteps, compare_under_user_lens, find_parting

VECTOR = pl.List(pl.Float64)


def sides_of(first, second):
    digests = {"physical_digest": 0, "token_digest": 0}
    evidence = holding({"a": [digests | each for each in first], "b": [digests | each for each in second]})
    return Side(evidence, None, "c", "a"), Side(evidence, None, "c", "b")


def steps_with(first, second):
    """Each side's episodes are given by their commands. A step leads to the state that it commands."""

    def steps_of(side, places):
        for place in places:
            commands = pl.Series({"a": first, "b": second}[side.arm][place], dtype=VECTOR)
            steps = pl.DataFrame({"command": commands, "next_state": commands})
            yield EpisodeSteps(steps.with_columns(state=pl.lit([0.0], VECTOR), stepped=True))

    return steps_of


def parting(first, second, lens="tokens", tolerance=0.25):
    return find_parting(lens, sides_of([WON], [WON]), np.arange(1), steps_with([first], [second]), tolerance)


def test_traces_within_the_tolerance_are_equal_and_give_their_largest_distance():
    found = parting([[1, math.inf], [math.nan, 2]], [[1.125, math.inf], [math.nan, 2.25]])
    assert (found.equal, found.largest_distance) == (True, 0.25)


@pytest.mark.parametrize(
    ("first", "second", "lens", "step"),
    [
        ([[1], [2]], [[1], [math.nan]], "tokens", 1),
        ([[1]], [[2]], "physical", 0),
        ([], [[1], [2]], "tokens", 0),
        ([], [[], []], "tokens", 0),
    ],
)
def test_traces_part_at_the_first_step_that_is_far_off_or_on_one_side_only(first, second, lens, step):
    assert parting(first, second, lens).witness.step == step


def test_states_that_are_not_stored_cannot_be_compared():
    pair = sides_of([WON], [WON])
    pair[0].evidence.world.signals["state"].left_out = ["camera"]
    with pytest.raises(InputError, match="not stored"):
        find_parting("physical", pair, np.arange(1), steps_with([[]], [[]]), 0.1)


@pytest.mark.parametrize(("second", "equal"), [([[5]], True), ([[1], [1]], False)])
def test_an_own_lens_sees_only_what_it_returns(second, equal):
    found = compare_under_user_lens(len, sides_of([WON], [WON]), steps_with([[[1]]], [second]))
    assert found.equal is equal


def test_arms_with_the_same_episodes_are_equal_under_every_lens():
    findings = compare_under_lenses(sides_of([WON, LOST], [WON, LOST]), None, None)
    assert {finding.equal for finding in findings.values()} == {True}


@pytest.mark.parametrize(
    ("first", "second", "equal"),
    [
        ([LOST, LOST], [WON, LOST], False),
        ([LOST, BROKEN], [WON, LOST], None),
        ([WON, LOST], [LOST, BROKEN], None),
    ],
)
def test_counts_of_successes_differ_only_if_open_episodes_cannot_level_them(first, second, equal):
    assert compare_under_lenses(sides_of(first, second), None, None)["aggregate"].equal is equal


@pytest.mark.parametrize(("first_commands", "step"), [([[0], [1e-9]], 1), ([[0], [0]], None)])
def test_the_digests_name_the_episode_and_its_steps_say_only_where_it_parts(first_commands, step):
    pair = sides_of([WON | {"token_digest": 1}] * 2, [WON] * 2)
    steps_of = steps_with([first_commands, [[9]]], [[[0], [0]], [[0]]])
    witness = compare_under_lenses(pair, steps_of, None)["tokens"].witness
    assert (witness.seed, witness.step) == (0, step)


def test_an_arm_alone_is_a_class_of_its_own():
    sides = sides_of([WON], [WON])[:1]
    assert group_by_lenses(sides, read_lens_values(sides), {})["profile"] == [["a"]]


def test_a_log_without_commands_blinds_the_lens_on_them():
    evidence = declaring(log=SimpleNamespace())
    evidence.world.signals["command"].width = 0
    assert find_blind_lenses(evidence) == ["tokens"]
