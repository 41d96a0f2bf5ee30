import numpy as np
import pytest
from made_up import compare_letters
from scipy import stats
from support import batched, cartpole, line, play, tracker

import situated

NOISY = {"sensor.noise.std": 0.1}


def gain(value):
    return {"kind": "proportional", "gain": value}


@pytest.mark.slow
def test_arms_with_one_chance_of_success_are_called_different_no_more_often_than_the_level():
    pairs = np.random.default_rng(0).choice(["w", "l"], (100, 2, 60), p=[0.7, 0.3])
    differences = [compare_letters("".join(first), "".join(second), confidence=0.8) for first, second in pairs]
    assert 0 < np.mean([difference.verdict != "undecided" for difference in differences]) <= 0.2
    assert np.mean([difference.interval[0] <= 0 <= difference.interval[1] for difference in differences]) >= 0.8


@pytest.mark.slow
def test_no_difference_found_is_not_equivalence():
    keys = {"stack": {"sensor.noise.std": 0.01}, "arms": {"b": {"sensor.noise.std": 0.011}}}
    few, many = (tracker(seeds=seeds, **keys) for seeds in (20, 400))
    assert many.compare("reference", "b")["verdict"] == "undecided"
    assert [each.compare("reference", "b", margin=0.02)["verdict"] for each in (few, many)] == [
        "undecided",
        "equivalent",
    ]
    assert "Undecided is not equivalent" in " ".join(repr(many.compare("reference", "b")).split())


def test_the_discordant_seeds_and_the_return_are_paired():
    result = cartpole(stack={"sensor.noise.std": 0.15}, arms={"late": {"sensor.delay.steps": 2}}, seeds=40)
    first, second = (result.episodes.filter(arm=arm) for arm in ("reference", "late"))
    found = result.compare("reference", "late")
    differing = first.filter(first["outcome"] != second["outcome"])
    assert [(each["seed"], each["succeeded"]) for each in found["discordant"]["episodes"]] == [
        (seed, "first" if outcome == "autonomous" else "second")
        for seed, outcome in differing.select("seed", "outcome").rows()
    ]
    assert found["return"]["interval"] == pytest.approx(
        stats.ttest_rel(second["return"], first["return"]).confidence_interval()
    )
    assert (found["verdict"], result.compare("late", "reference")["verdict"]) == ("worse", "better")


def test_help_that_keeps_the_success_rate_shows_in_the_autonomous_rate():
    found = tracker(stack={"sensor.noise.std": 0.01}, arms={"helped": {"monitor.threshold": 0.3}}).compare(
        "reference", "helped"
    )
    assert (found["verdict"], found["autonomous"]["verdict"], found["autonomous"]["difference"]) == (
        "undecided",
        "worse",
        -1,
    )


def test_exact_results_need_no_test():
    result = line(arms={"half": {"body.limit.min": 0}, "other-half": {"body.limit.max": 0}})
    assert [(each["verdict"], each["interval"]) for each in result.compare("half")["comparisons"]] == [
        ("better", None),
        ("equivalent", None),
    ]


@pytest.mark.slow
def test_many_comparisons_get_holms_correction_and_wider_intervals():
    result = tracker(stack=NOISY, sweep={"sensor.noise.std": [0.101, 0.11, 0.12, 0.2]}, seeds=100)
    many = result.compare("reference")
    single = [result.compare("reference", arm) for arm in many.table["arm"]]
    ranked = np.sort([each["p_value"] for each in single])
    assert sorted(many.table["adjusted_p_value"]) == pytest.approx(
        np.minimum(1, np.maximum.accumulate(ranked * [4, 3, 2, 1]))
    )
    assert all(wide[0] < each["interval"][0] for wide, each in zip(many.table["interval"], single, strict=True))


@pytest.mark.slow
def test_two_folders_and_two_controllers_give_the_same_comparison(cli):
    keys = {"stack": NOISY, "sweep": {"sensor.delay.steps": [1]}}
    both = tracker(controllers={"old": gain(0.55), "new": gain(0.3)}, **keys)
    tracker("old", controller=gain(0.55), **keys)
    tracker("new", controller=gain(0.3), **keys)
    within = both.compare(controller="old", versus="new")
    assert within.table.equals(situated.compare("old", against="new").table)
    assert cli("compare", "old", "new", "--json").json["comparisons"][1]["verdict"] == "better"
    pair = cli("compare", "old", "reference", "--against", "new", "--json").json
    assert (pair["paired"], pair["lenses"]["tokens"]["witness"]["step"], pair["p_value"]) == (
        True,
        0,
        within.table["p_value"][0],
    )


@pytest.mark.slow
def test_runs_on_other_seeds_or_tasks_are_not_paired_and_say_so():
    first = tracker(stack=NOISY, seeds=50)
    others = {
        "seeds": tracker(stack=NOISY, seeds={"start": 50, "count": 70}),
        "tasks": tracker(stack=NOISY, seeds=50, world={"kind": "tracker", "start": 2}),
    }
    for what, other in others.items():
        found = first.compare("reference", against=other)
        assert (found["paired"], found["discordant"], found["lenses"]["profile"]["equal"]) == (False, None, None)
        assert any(f"not paired, because their {what} differ" in warning for warning in found["warnings"])
        assert "Not paired" in repr(found)
    assert not tracker(stack=NOISY, sample={"count": 1}).compare("reference", "sample-0")["paired"]
    with pytest.raises(situated.InputError, match="different success rules"):
        first.compare(against=tracker(success={"kind": "final", "tolerance": 1}))


def test_the_bundled_high_gain_wins_without_delay_and_loses_with_it():
    answer = situated.run("tracker-gains").to_dict()
    assert [[each["controller"] for each in arm["ranking"]] for arm in answer["rankings"][:2]] == [
        ["high-gain", "low-gain"],
        ["low-gain", "high-gain"],
    ]
    assert answer["reversals"] == [
        {
            "controllers": ["high-gain", "low-gain"],
            "first_wins": ["no-delay"],
            "second_wins": ["sensor.delay.steps=1", "sensor.delay.steps=2"],
        }
    ]


def test_a_ranking_that_only_chance_turns_round_is_no_reversal():
    def second(readings, batch):
        batch.normal()
        return first(readings, batch)

    def first(readings, batch):
        return -0.55 * readings[:, 0] + 0.08 * batch.normal()

    result = tracker(controllers={"a": batched(first), "b": batched(second)}, sample={"count": 30}, seeds=40, horizon=8)
    answer = result.to_dict()
    assert {arm["ranking"][0]["controller"] for arm in answer["rankings"]} == {"a", "b"}
    assert answer["reversals"] == []
    assert "no reversal" in repr(result)


def test_an_exact_side_is_known_and_not_a_sample_of_one():
    exact, noisy = tracker(), tracker(stack={"sensor.noise.std": 0.3})
    expected = stats.binomtest(noisy.arms["autonomous"].item(), 100).proportion_ci()
    forth, back = exact.compare("reference", against=noisy), noisy.compare("reference", against=exact)
    assert (forth["verdict"], back["verdict"], forth["p_value"]) == ("worse", "better", 0)
    assert forth["interval"] == pytest.approx([expected.low - 1, expected.high - 1])
    assert back["interval"] == pytest.approx([1 - expected.high, 1 - expected.low])
    assert "100 seeds" in forth["conditions"]["second_episodes"]


@pytest.mark.parametrize("shift", [-40, -0.1])
def test_a_return_that_is_lower_by_the_same_amount_everywhere_is_worse_and_is_shown(shift):
    first, second = (play(lambda seed, t, by=by: (seed / 7 + by, False, False, {}), seeds=20) for by in (0, shift))
    found = first.compare(against=second, margin=0.3)
    assert [found["comparisons"][0]["return"][key] for key in ("verdict", "interval", "p_value")] == [
        "worse",
        None,
        2 / 2**20,
    ]
    assert "Mean return" in repr(found)
