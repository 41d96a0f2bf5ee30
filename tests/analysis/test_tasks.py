"""Tasks that share a seed are one observation, and comparisons are made within tasks."""

import gymnasium
import numpy as np
import polars as pl
import pytest
from scipy import stats
from support import tracker

import situated
from situated.analysis.stats.contrasts import Contrast, Sample
from situated.analysis.stats.intervals import share_bounds

TASKS = {name: {"kwargs": {"shelf": place}} for place, name in enumerate("abcdef")}

WATCHED = {"monitor.threshold": 99, "operator.kind": "watch"}


class Grasp(gymnasium.Env):
    """The seed alone decides the grip, in every task. A command of 1 drops the object."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float64)
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, shelf=0):
        self.shelf = shelf

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.reading = np.array([seed, self.np_random.uniform()])
        return self.reading, {}

    def step(self, action):
        return self.reading, 1.0 - action, bool(action), False, {"grip": self.reading[1]}


def holds(reading):
    return 0


def drops_three(reading):
    return int(reading[0] < 3)


def grasping(**keys):
    defaults = {"world": Grasp, "success": "survive", "horizon": 2, "seeds": 10, "tasks": TASKS}
    return situated.Study(**defaults | ({} if "controllers" in keys else {"controller": holds}) | keys)


def test_tasks_that_go_alike_get_the_interval_of_their_seeds():
    interval = situated.run(grasping(controller=drops_three)).arms["interval"][0].to_list()
    assert interval == pytest.approx(list(stats.binomtest(7, 10).proportion_ci()))


@pytest.mark.slow
@pytest.mark.parametrize(
    "asked",
    [
        {"success_at_least": 0.95},
        {"return_at_least": 1.9, "return_range": [0, 2]},
        {"metric": "grip", "at_most": 1},
        {"alarms_at_most": 0.05},
    ],
)
def test_a_requirement_of_any_measure_counts_seeds(asked):
    keys = {"metrics": {"grip": {"kind": "max", "of": "info.grip"}}, "stack": WATCHED}
    (found,) = situated.run(grasping(require=[{"arm": "reference"} | asked], **keys)).requirements
    assert (found["verdict"], found["seeds_needed"]) == ("inconclusive", 59)


@pytest.mark.slow
def test_tasks_with_draws_of_their_own_keep_their_power():
    tasks = {name: {"start": 1 + place / 10} for place, name in enumerate("abcdef")}
    require = [{"arm": "reference", "success_at_least": 0.95}]
    result = tracker(tasks=tasks, seeds=10, stack={"sensor.noise.std": 0.01}, require=require)
    assert result.requirements[0]["verdict"] == "pass"


def test_three_unlucky_seeds_decide_no_comparison_however_many_tasks_have_them():
    result = situated.run(grasping(controllers={"old": holds, "new": drops_three}))
    found = result.compare("reference", controller="old", versus="new")
    assert found["p_value"] == pytest.approx(stats.binomtest(0, 3).pvalue, rel=0.05)
    assert found["return"]["p_value"] == pytest.approx(stats.ttest_1samp([2] * 3 + [0] * 7, 0).pvalue)
    assert result.to_dict()["rankings"][0]["ranking"][0]["beats"] == []


def test_three_unlucky_seeds_are_no_loss_to_blame():
    study = grasping(controller=drops_three, seeds={"start": 3, "count": 10}, arms={"low": {"sensor.bias.offset": -3}})
    answer = situated.blame(study, "low", at_least=0.85)
    assert (answer["changes"][0]["share"], answer["smallest_failing"]) == (None, [])


@pytest.mark.slow
def test_a_margin_counts_seeds():
    assert situated.margin(grasping(), {"sensor.bias.offset": (0, 1)}, points=2)["passing"] == []


@pytest.mark.slow
def test_a_threshold_allows_for_a_whole_new_seed():
    stack = {
        "monitor": {
            "kind": "python",
            "entry": lambda seen: seen["measured"][:, 1],
            "sees": ["measured"],
            "threshold": 1,
        }
    }
    answer = situated.calibrate(grasping(stack=stack | {"operator.kind": "watch"}, seeds=30), 0.1, "out")
    grips = [np.random.default_rng(seed).uniform() for seed in range(30)]
    assert answer["threshold"] == np.sort(grips)[27]  # the ceil(31 * 0.9)-th of 30
    alarmed_seeds = answer["held_out"]["alarmed"] // len(TASKS)
    assert answer["held_out"]["interval"] == pytest.approx(list(stats.binomtest(alarmed_seeds, 30).proportion_ci()))
    assert situated.verify("out")["ok"]


def test_too_few_seeds_for_a_threshold_are_refused_whatever_the_tasks():
    with pytest.raises(situated.InputError, match="seeds = 19 or more"):
        situated.calibrate(grasping(stack=WATCHED), 0.05)


@pytest.mark.slow
@pytest.mark.parametrize("tied", [0.0, 0.5, 1.0])
def test_the_bound_on_seeds_covers_however_tightly_their_tasks_are_tied(tied):
    rng = np.random.default_rng(3)
    shared, apart = rng.random((500, 30, 1)) < 0.9, rng.random((500, 30, 6)) < 0.9
    shares = np.where(rng.random((500, 30, 1)) < tied, shared, apart).mean(axis=2)
    low, high = np.array([share_bounds(sample, 0.05) for sample in shares]).T
    assert max(np.mean(low > 0.9), np.mean(high < 0.9)) <= 0.06


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first_sizes", "second_sizes", "rates"),
    [
        ((100, 10, 5), (5, 10, 100), (0.95, 0.6, 0.3)),
        ((200, 4), (6, 50), (1.0, 0.5)),
        ((3,) * 8, (2, 9) * 4, (0.8,) * 8),
    ],
)
def test_the_interval_within_unequal_tasks_covers(first_sizes, second_sizes, rates):
    tasks = [np.repeat(np.arange(len(rates)), sizes) for sizes in (first_sizes, second_sizes)]
    contrast = Contrast(Sample(tasks[0], np.arange(len(tasks[0]))), Sample(tasks[1], 1000 + np.arange(len(tasks[1]))))
    rng = np.random.default_rng(4)
    draws = ([rng.random(len(own)) < np.array(rates)[own] for own in tasks] for _ in range(150))
    assert np.mean([contrast.rates(*sides, 0.025).p_value <= 0.05 for sides in draws]) <= 0.05


def scored(trials, **layout):
    """From rows of policy, task, seed and whether it succeeded, which is also what it earned."""
    rows = [
        (number, tick, policy, task, seed, won and tick, float(won and tick))
        for number, (policy, task, seed, won) in enumerate(trials)
        for tick in (0, 1)
    ]
    names = ["trial", "tick", "policy", "task", "seed", "success", "reward"]
    pl.DataFrame(rows, names, orient="row").cast({"success": pl.Int64}).write_csv("trials.csv")
    log = {"episode": "trial", "step": "tick", "controller": "policy", "task": "task", "seed": "seed"}
    log |= {"info": "success", "unattended": True} | layout
    study = {"log": {key: value for key, value in log.items() if value}, "success": {"kind": "info", "key": "success"}}
    return situated.score("trials.csv", study)


def unequal_trials():
    counts = [((320, 400), (38, 40)), ((40, 100), (75, 100)), ((2, 40), (135, 300))]
    trials = [
        (policy, task, int(place < successes))
        for task, sides in enumerate(counts)
        for policy, (successes, count) in zip(("old", "new"), sides, strict=True)
        for place in range(count)
    ]
    return [(policy, task, number, won) for number, (policy, task, won) in enumerate(trials)]


@pytest.mark.slow
def test_a_side_that_leads_on_every_task_is_better_although_it_ran_the_hard_one_more():
    found = scored(unequal_trials()).compare("reference", controller="old", versus="new")
    assert found["difference"] == pytest.approx((0.15 + 0.35 + 0.4) / 3)
    assert found["verdict"] == "better"
    assert found["interval"] == pytest.approx([0.24, 0.36], abs=0.04)  # two standard errors are 0.06


def test_a_ranking_weighs_tasks_alike():
    leader = scored(unequal_trials()).to_dict()["rankings"][0]["ranking"][0]
    assert (leader["controller"], leader["beats"]) == ("new", ["old"])
    assert leader["autonomous_rate"] == pytest.approx((0.95 + 0.75 + 0.45) / 3)


def test_trials_with_seeds_of_their_own_keep_their_power():
    interval = scored(unequal_trials()).arms.filter(controller="old")["interval"][0].to_list()
    assert interval == pytest.approx(list(stats.binomtest(362, 540).proportion_ci()))


def test_trials_without_a_partner_do_not_cost_the_pairing():
    trials = [
        (policy, task, 50 * task + place, int(place < wins + 6 * (policy == "new")))
        for task, wins in enumerate((20, 25))
        for place in range(50)
        for policy in ("old", "new")
    ]
    found = scored([*trials, ("old", 0, 900, 1), ("old", 1, 901, 0)]).compare(
        "reference", controller="old", versus="new"
    )
    assert (found["verdict"], found["paired"], found["discordant"]["only_second"]) == ("better", True, 12)


def test_sides_without_a_common_task_get_no_verdict():
    trials = [(policy, task, place, task) for task, policy in enumerate(("old", "new")) for place in range(30)]
    found = scored(trials).compare("reference", controller="old", versus="new")
    assert found["verdict"] == "undecided"
    assert "no task in common" in " ".join(repr(found).split())


def test_a_log_whose_tasks_repeat_its_seeds_counts_seeds():
    trials = [("old", task, seed, 1) for task in range(6) for seed in range(10)]
    assert scored(trials).arms["interval"][0][0] == pytest.approx(0.025 ** (1 / 10))


def test_named_tasks_are_matched_by_name_across_runs():
    easy, hard, other = {"start": 0.1}, {"start": 9}, {"start": 0.2}
    first = tracker(tasks={"easy": easy, "hard": hard}, horizon=2)
    second = tracker(tasks={"other": other, "hard": hard, "easy": easy}, horizon=2)
    found = first.compare("reference", against=second, fail_if="worse")
    assert (found["difference"], found["left_out"], found["gate"]) == (0, 1, "inconclusive")


def test_runs_on_overlapping_seeds_are_paired_where_they_overlap():
    first, second = (tracker(stack={"sensor.noise.std": 0.15}, seeds=seeds) for seeds in (200, 220))
    found = first.compare("reference", against=second)
    assert found["paired"]
    assert np.ptp(found["interval"]) < 0.12  # independent samples of this size would give 0.19


def test_a_log_can_state_that_equal_seeds_share_nothing():
    trials = [("old", task, seed, 1) for task in range(6) for seed in range(10)]
    assert scored(trials, independent=True).arms["interval"][0][0] == pytest.approx(0.025 ** (1 / 60))


@pytest.mark.slow
def test_a_log_needs_no_seeds_to_be_compared_within_tasks():
    found = scored(unequal_trials(), seed=None).compare("reference", controller="old", versus="new")
    assert (found["difference"], found["verdict"]) == (pytest.approx(0.3), "better")


@pytest.mark.parametrize("task", [0, 1])
def test_a_requirement_on_a_task_of_a_log_with_unequal_tasks_is_refused(task):
    log = scored([("old", 0, 0, 0), ("old", 1, 0, 1), ("old", 1, 1, 1)])
    with pytest.raises(situated.InputError, match="judged alone only if"):
        situated.score(log, set={"require": [{"arm": "reference", "success_at_least": 0.5, "task": task}]})
