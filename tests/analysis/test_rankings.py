"""How controllers rank, and which of their leads the episodes support."""

import pytest
from made_up import SHARED_SEEDS, MadeUp

from situated.analysis.ranking import Reversal, rank_controllers

UNPAIRED = {"old": {"unseeded": True}}


def rank(letters, **keys):
    run = MadeUp(letters, **keys)
    return rank_controllers(run, run.summary)


def beaten(old, new, **keys):
    (arm,), _ = rank({"old/reference": old, "new/reference": new}, **keys)
    return [loser for placing in arm.ranking for loser in placing.beats]


@pytest.mark.parametrize("habits", [{}, UNPAIRED])
def test_equal_rates_share_a_rank_and_every_exact_lead_counts(habits):
    letters = {"old/reference": "w l l l", "new/reference": "w w w l", "third/reference": "l w w w"}
    (arm,), reversals = rank(letters, exact=True, habits=habits)
    assert [(each.controller, each.rank, each.autonomous_rate, each.beats) for each in arm.ranking] == [
        ("new", 1, 0.75, ["old"]),
        ("third", 1, 0.75, ["old"]),
        ("old", 3, 0.25, []),
    ]
    assert reversals == []


@pytest.mark.parametrize("habits", [{}, UNPAIRED])
def test_a_reversal_names_the_arms_on_which_each_is_shown_to_lead(habits):
    good, bad, fair = "w" * 9 + "l", "l" * 10, "w" * 8 + "ll"
    letters = {"old/calm": good, "old/late": bad, "old/noisy": good}
    letters |= {"new/calm": bad, "new/late": good, "new/noisy": fair}
    _, reversals = rank(letters, habits=habits)
    assert reversals == [Reversal(controllers=["old", "new"], first_wins=["calm"], second_wins=["late"])]


@pytest.mark.parametrize(("old", "losers"), [("llllllwwl", ["old"]), ("lllllwwwl", []), ("lllll?wwl", [])])
def test_a_paired_lead_takes_six_sure_wins_and_no_loss(old, losers):
    """2 / 2**6 is below 5%, and 2 / 2**5 is not."""
    assert beaten(old, "wwwwwwwwl") == losers


def test_three_unlucky_seeds_are_no_lead_however_many_tasks_have_them():
    assert beaten("lllw lllw lllw", "wwww wwww wwww", world=SHARED_SEEDS) == []


def test_a_lead_that_only_added_seeds_tip_over_does_not_count():
    assert beaten("llllll", "wwwwww", first_seeds=4) == []


@pytest.mark.parametrize(
    ("letters", "keys"),
    [
        ("ww", {}),
        ({"old/reference": "ww", "new/reference": "w"}, {}),
        ({"old/reference": "ww", "new/reference": ""}, {"log": {}}),
        ({"old/calm": "ww", "old/late": "w", "new/calm": "ww", "new/late": "w"}, {"study": {"stop_early": True}}),
    ],
    ids=["one controller", "partial", "an empty side", "stopped early"],
)
def test_there_is_no_ranking_without_a_fair_contest(letters, keys):
    assert rank(letters, **keys) == ([], [])
