"""Every reader of evidence, on arms whose seeds are not the study's first."""

from pathlib import Path

import polars as pl
import pytest
from growing_runs import grow, playing
from support import tracker_study

import situated
from situated.analysis.episodes import gather_episodes
from situated.analysis.sampling import sampling_of
from situated.evidence.reader import Evidence
from situated.runs.growing import Wanted

STUDY = {"stack": {"sensor.noise.std": 0.05}, "horizon": 8}
LATE = {"sensor.delay.steps": 3}
BIASED = {"sensor.bias.offset": 0.5}
SCRIPT = [
    [Wanted("reference", {}, range(10, 18)), Wanted("biased", BIASED, range(10, 16))],
    [Wanted("late", LATE, [10**9, 10**9 + 1])],
    [Wanted("late", LATE, [12, 15]), Wanted("once", {"actuator.gain.factor": 0.9}, [30])],
]
LATE_SEEDS = [12, 15, 10**9, 10**9 + 1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The reference and `biased` have the first seeds, and the other two arms do not."""
    place = tmp_path_factory.mktemp("grown") / "out"
    grow(tracker_study(**STUDY), playing(SCRIPT), place, command=None)
    return place


@pytest.fixture(scope="module")
def result(folder):
    return situated.load(folder)


def test_only_arms_on_the_first_seeds_get_an_interval(result):
    rows = result.arms.select("arm", "basis", pl.col("interval").is_not_null()).rows()
    assert rows == [
        ("reference", "sampled", True),
        ("biased", "sampled", True),
        ("late", "picked", False),
        ("once", "picked", False),
    ]


def test_an_arm_of_one_seed_draws_no_warning():
    study = situated.Study(world="CartPole-v1", controller=lambda reading: 0, success="survive", horizon=3)
    grow(study, playing([[Wanted("reference", {}, [10, 11]), Wanted("late", LATE, [20])]]), command=None)
    assert situated.load("out").warnings == []


def test_gathered_episodes_come_with_their_own_seeds(folder):
    evidence = Evidence(folder)
    (seeds,) = gather_episodes(evidence, [("controller", "late")], "seed")
    assert seeds[0, :4].tolist() == LATE_SEEDS
    assert sampling_of(evidence, "controller", "late").seeds.tolist() == LATE_SEEDS


def test_an_export_has_every_episode_in_order(folder):
    situated.export(folder, "episodes.csv")
    rows = pl.read_csv("episodes.csv")
    assert rows["seed"].to_list() == [*range(10, 18), *range(10, 16), *LATE_SEEDS, 30]


def test_it_verifies_and_is_reproduced(folder):
    verification = situated.verify(folder, rerun=1)
    assert verification["established"] == ["consistent", "reproduced"]
    assert verification["rerun"]["identical"] == 19


def test_a_replay_defaults_to_the_first_seed_of_its_arm(folder):
    assert situated.replay(folder, "once").episode["seed"] == 30


def test_a_replay_of_a_seed_that_its_arm_lacks_names_those_that_it_has(folder):
    with pytest.raises(situated.InputError, match=r'seed 13 was not run on the arm "late".*12, 15'):
        situated.replay(folder, "late", seed=13)


def test_an_arm_on_picked_seeds_is_not_compared(result):
    with pytest.raises(situated.InputError, match=r'"late" cannot be compared, because a search chose its seeds'):
        result.compare("reference", "late")


def test_arms_on_the_first_seeds_are_paired_by_seed(result):
    won = result.episodes.filter(outcome="autonomous", arm="reference")["seed"]
    discordant = result.compare("reference", "biased").findings.pair.discordant.episodes
    assert [episode.seed for episode in discordant] == [seed for seed in won if seed < 16]


def test_lenses_do_not_sort_arms_of_unlike_seeds(result):
    with pytest.raises(situated.InputError, match="lenses cannot sort"):
        result.compare()


def test_a_new_scoring_gives_no_verdict_on_picked_seeds(folder, write):
    rule = write(
        "rule.toml", '[success]\nkind = "final"\ntolerance = 9\n[[require]]\narm = "late"\nsuccess_at_least = 0.1'
    )
    (judgement,) = situated.score(folder, rule).requirements
    assert judgement["verdict"] == "inconclusive"
    assert "a search chose its seeds" in judgement["reason"]


def test_a_plain_run_is_not_added_to_it(folder):
    with pytest.raises(situated.InputError, match=r"seeds of their own.*--overwrite"):
        situated.run(tracker_study(**STUDY, stop_early=True), folder)


def test_its_page_says_why_an_arm_has_no_interval(folder):
    situated.report(folder, "page.html")
    assert "picked" in Path("page.html").read_text()


def test_a_featured_failure_has_its_steps_beside_those_of_the_reference():
    script = [SCRIPT[0], [Wanted("late", LATE, [40]), Wanted("unseen", BIASED, [41])]]
    grow(tracker_study(**STUDY), playing(script, ["late"]))
    stored = pl.read_parquet("out/steps/*.parquet").filter(pl.col("seed") >= 40)
    assert set(stored.select("arm", "seed").rows()) == {("late", 40), ("reference", 40)}


@pytest.mark.parametrize("record, episodes", [("steps", 14), ("episodes", 0)])
def test_the_study_says_which_steps_are_kept(record, episodes):
    grow(tracker_study(**STUDY, record=record), playing(SCRIPT[:1], ["biased"]))
    assert Evidence(Path("out")).read_rows("steps").n_unique(["arm", "seed"]) == episodes
