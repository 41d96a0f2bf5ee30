import math
from pathlib import Path
from xml.etree import ElementTree

import pytest
from scipy import stats
from support import line, mentions, play, tracker, tracker_study

import situated


def with_failures(failures, seeds, *requirements, **keys):
    """The first seeds terminate at once and earn nothing, and the others earn 2."""
    require = [{"arm": "reference", **each} for each in requirements]
    keys = {"seeds": seeds, "horizon": 2, "require": require} | keys
    return play(lambda seed, t: (1.0 * (seed >= failures), seed < failures, False, {}), **keys)


@pytest.mark.parametrize(
    ("failures", "seeds", "confidence"), [(0, 58, 0.95), (0, 59, 0.95), (3, 40, 0.9), (12, 60, 0.99)]
)
def test_verdicts_follow_scipys_one_sided_bounds(failures, seeds, confidence):
    figures = [0.5, 0.8, 0.9, 0.95, 0.99, 1.0]
    result = with_failures(failures, seeds, *({"success_at_least": each, "confidence": confidence} for each in figures))
    low, high = (
        getattr(stats.binomtest(seeds - failures, seeds, alternative=side).proportion_ci(confidence), end)
        for side, end in (("greater", "low"), ("less", "high"))
    )
    expected = ["pass" if low >= each else "fail" if high < each else "inconclusive" for each in figures]
    assert [each["verdict"] for each in result.requirements] == expected
    assert result.requirements[0]["bounds"] == pytest.approx([low, high])


def test_the_seeds_that_it_asks_for_would_settle_it_about_four_times_in_five():
    perfect, near = (
        with_failures(failures, 100, {"success_at_least": figure}).requirements[0]
        for failures, figure in ((0, 0.99), (7, 0.9))
    )
    assert perfect["seeds_needed"] == 299
    count = near["seeds_needed"]
    fewest_to_pass = stats.binom.isf(0.05, count, 0.9) + 1
    assert 0.75 < stats.binom.sf(fewest_to_pass - 1, count, 0.93) < 0.88


def test_an_exact_rate_is_judged_as_it_is_and_needs_no_seeds():
    require = [{"arm": "half", "success_at_least": figure} for figure in (0.5, 0.51)]
    result = line(arms={"half": {"body.limit.min": 0}}, require=[*require, {"arm": "reference", "success_at_least": 1}])
    assert [(each["verdict"], each["bounds"]) for each in result.requirements] == [
        ("pass", None),
        ("fail", None),
        ("pass", None),
    ]
    assert result.warnings == []


def test_equal_returns_do_not_show_their_mean_beyond_doubt():
    asked = [{"return_at_least": each, "return_range": [0, 2]} for each in (1.9, 1.99, 2.5)]
    asked += [{"return_at_least": 2.5, "return_range": [0, math.inf]}, {"return_at_least": 1, "return_range": [0, 1]}]
    result = with_failures(0, 100, *asked)
    found = result.requirements
    assert mentions(result, "at least 1.99", "cannot pass", "598")
    assert "cannot fail" in " ".join(repr(result).split())
    assert [each["verdict"] for each in found] == ["pass", "inconclusive", "fail", "inconclusive", "inconclusive"]
    assert found[0]["bounds"] == pytest.approx([2 * 0.05**0.01, 2], abs=1e-3)
    assert "outside return_range" in found[4]["reason"]
    assert (
        "no rewards"
        in tracker(require={"arm": "reference", "return_at_least": 0, "return_range": [0, 1]}).requirements[0]["reason"]
    )


def test_alarm_rates_count_episodes_and_tell_nuisances_from_explained_alarms():
    stack = {
        "sensor.noise.std": 0.01,
        "monitor.threshold": 1.5,
        "operator.kind": "watch",
        "environment.push": {"start": 5, "size": 2},
    }
    require = [{"arm": "reference", key: 0.05} for key in ("alarms_at_most", "nuisance_at_most")]
    found = tracker(stack=stack, require=require).requirements
    assert [(each["verdict"], each["value"]) for each in found] == [("fail", 1), ("pass", 0)]


def test_what_was_not_recorded_neither_passes_nor_fails():
    unscored = with_failures(0, 100, {"success_at_least": 0.5}, success={"kind": "info", "key": "absent"})
    require = [{"arm": "reference", "alarms_at_most": 0.1}, {"arm": "reference", "success_at_least": 0.5}]
    crashed = tracker(
        controller=lambda reading: 1 / 0, stack={"monitor.threshold": 9, "sensor.noise.std": 1}, require=require
    )
    assert [each["verdict"] for each in unscored.requirements + crashed.requirements] == [
        "inconclusive",
        "inconclusive",
        "fail",
    ]


NOISY = {"stack": {"sensor.noise.std": 0.01}, "require": {"arm": "reference", "success_at_least": 0.95}}


def test_topping_up_is_allowed_and_is_said():
    first, second = (tracker("out", seeds=seeds, **NOISY) for seeds in (30, 74))
    assert [(each.requirements[0]["verdict"], each.requirements[0]["extended"]) for each in (first, second)] == [
        ("inconclusive", False),
        ("pass", True),
    ]
    assert "Seeds were added" in " ".join(repr(situated.load("out")).split())
    with pytest.raises(situated.InputError, match="differs in require"):
        tracker("out", seeds=60, **NOISY | {"require": {"arm": "reference", "success_at_least": 0.5}})


def test_too_few_seeds_is_a_warning_before_any_episode_is_stored(caplog, tmp_path):
    stored_by_then = []
    caplog.handler.addFilter(lambda record: stored_by_then.append((tmp_path / "out" / "episodes").exists()) or True)
    result = tracker("out", seeds=58, **NOISY)
    caplog.handler.filters.clear()
    assert mentions(result, "cannot pass", "at least 59")
    assert stored_by_then == [False]


@pytest.mark.slow
def test_the_exit_code_and_junit_follow_the_verdicts(cli):
    for figures, code in (([0.01], 0), ([0.01, 0.33], 3), ([0.33, 0.9], 1)):
        tables = ",".join(f"{{arm='no-delay',controller='low-gain',success_at_least={each}}}" for each in figures)
        ran = cli(
            "run",
            "tracker-gains",
            "--set",
            f"require=[{tables}]",
            "--set",
            'name="<a>\\u0001"',
            "-o",
            "out",
            "--overwrite",
            "--junit",
            "a.xml",
        )
        assert ran.code == cli("show", "out").code == code
    suite = ElementTree.parse("a.xml").getroot()[0]
    assert [suite.get(key) for key in ("name", "tests", "failures", "errors")] == ["<a>\\x01", "3", "1", "1"]
    assert [case[0].get("type") for case in suite] == ["inconclusive", "fail", None]
    assert cli("run", "absent.toml", "--junit", "a.xml").code == 2
    assert not Path("a.xml").exists()


def test_a_requirement_without_a_controller_is_asked_of_each():
    result = situated.run("tracker-gains", set={"require": [{"arm": "no-delay", "success_at_least": 0.9}]})
    assert [(each["controller"], each["verdict"]) for each in result.requirements] == [
        ("high-gain", "pass"),
        ("low-gain", "fail"),
    ]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"arm": "refrence", "success_at_least": 0.9}, 'Did you mean "reference"'),
        ({"success_at_least": 95}, "from 0 to 1"),
        ({}, "exactly one of"),
        ({"success_at_least": 0.9, "controller": "other"}, "unknown controller"),
        ({"alarms_at_most": 0.1}, "no monitor"),
        ({"return_at_least": 1, "assisted": True}, "assisted goes with"),
        ({"return_at_least": -11}, "goes with return_range"),
    ],
)
def test_a_bad_requirement_is_refused(table, words):
    with pytest.raises(situated.InputError, match=words):
        tracker_study(require=[{"arm": "reference"} | table])
