"""The words of a scan's report, above all its first sentence, in each way that a scan can come out."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from known_scans import BIAS, scan_one_step
from support import ANY_RETURN, Clock, tracker_study

import situated
from situated.commands.scan.answer import Scan
from situated.commands.scan.ways import Ways

TESTS = Path(__file__).parents[1]
LATE = {"path": "sensor.delay.steps", "from": 0, "to": 4}
COUNTS = r"[\d,]+ of [\d,]+ episodes succeeded"


def scan(only=("sensor-delay",), folder=None, at_least=0.95, **keys):
    """Scan a tracker that stands one step of delay, and not two."""
    return situated.scan(tracker_study(horizon=20, **keys), folder, only=list(only), at_least=at_least)


def prose(report):
    return " ".join(str(report).split())


def first_sentence(report):
    _, _, after_title = prose(report).partition(": scan ")
    return after_title.partition(". ")[0]


def restate(answer, **changes):
    """Give an answer with other findings, for a case that only dear episodes reach."""
    restated = answer.with_keys(replace(answer.findings, **changes).to_json())
    assert isinstance(restated, Scan)
    return restated


def refuse(reading):
    raise ValueError("no")


@pytest.fixture(scope="module")
def passing():
    return scan()


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    return scan(folder=tmp_path_factory.mktemp("scan") / "out", scan={"sensor-delay": {"expected": 4}})


def test_a_pass_under_one_fault_says_so(passing):
    assert first_sentence(passing).startswith("The controller is fit for service under sensor-delay alone: ")


def test_a_pass_that_leaves_nothing_out_is_not_qualified(passing):
    assert first_sentence(restate(passing, untried={})).startswith("The controller is fit for service: ")


def test_a_pass_names_its_rule_of_thumb(passing):
    assert "That level is a built-in rule of thumb." in prose(passing)


def test_each_fault_that_was_left_out_is_named(passing):
    left_out = prose(passing).partition("What was left out")[2]
    assert passing["untried"]
    assert [name for name in passing["untried"] if name not in left_out] == []


def test_a_fault_that_could_not_be_tried_is_the_reason_for_no_pass(passing):
    answer = restate(passing, verdict="inconclusive", unexamined=["jitter"])
    assert first_sentence(answer).endswith("fit for service: it could not be tried with jitter, which may matter")


def test_a_failure_has_its_counts(failing):
    service = failing["service"]
    counts = f"{service['successes']:,} of {service['episodes']:,} episodes succeeded"
    assert first_sentence(failing).startswith(f"The controller is not fit for service: {counts}")


def test_a_cause_says_how_many_of_the_failures_were_run_again(failing):
    service = failing["service"]
    failures = service["episodes"] - service["successes"]
    assert f"Of the {failures:,} failed episodes, {service['causes'][0]['of']:,} were run again" in prose(failing)


def test_show_gives_the_path_of_the_service(failing, cli):
    assert f"Service: {failing['service_file']}" in prose(cli("show", failing.folder).out)


def test_the_page_names_the_service_without_its_path(failing):
    text = situated.report(failing).read_text()
    assert "service.toml" in text
    assert "/service.toml" not in text


def test_a_scan_without_a_folder_names_no_file(passing):
    assert ".toml" not in str(passing)


def test_an_estimate_is_never_shown_as_a_pass(passing):
    delay = replace(passing.findings.faults["sensor-delay"], last_pass=None, estimate=1)
    answer = restate(passing, faults={"sensor-delay": delay})
    assert "Its margin is estimated at 1 step, and is not proved." in prose(answer)
    assert "Proved margins" not in str(answer)


@pytest.mark.parametrize(
    ("share", "level", "words"),
    [
        (0, 0, "In no part of the service range is the controller shown to pass."),
        (0.2, 0, "In no part of the service range is the controller shown to pass."),
        (0.25, 1, "With the service range cut to 25%, the controller is shown to pass."),
        (1, 4, "With the service range, but with nothing wider, the controller is shown to pass."),
        (4, 4, "made 4 times as wide, the controller is shown to pass. That takes sensor-delay only up to 4 steps."),
    ],
)
def test_the_budget_says_what_it_holds(share, level, words, failing):
    budget = replace(failing.findings.budget, share=share, values={"sensor-delay": level})
    assert words in prose(restate(failing, budget=budget))


@pytest.mark.parametrize(
    ("keys", "sentence"),
    [
        pytest.param(
            {"only": ["late"], "scan": {"late": LATE}},
            "No scanned fault has an expected level, so this is neither a pass nor a fail",
            id="no expected level",
        ),
        pytest.param(
            {"controller": {"kind": "proportional", "gain": 0.01}},
            r"The controller is not fit for service: with no fault added, 0 of \d+ episodes succeeded, .*",
            id="a hopeless reference",
        ),
        pytest.param(
            {"controller": refuse},
            "The controller is not shown to be fit for service: even with no fault added, its episodes do not show .*",
            id="errors",
        ),
        pytest.param(
            {"world": Clock, "controller": lambda reading: 0.0, "success": ANY_RETURN},
            "The controller is not shown to be fit for service: even with no fault added, its episodes do not show .*",
            id="repeats",
        ),
        pytest.param(
            {"stack": {"sensor.noise.std": 0.12}},
            f"The controller is not fit for service: with no fault added, {COUNTS}, and at least 95% must",
            id="a weak reference",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"at_least": 1},
            f"The controller is not shown to be fit for service: {COUNTS} .100%., which does not show whether 100% do",
            id="undecided",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"controller": {"kind": "proportional", "gain": 0}, "success": {"kind": "final", "tolerance": 100}},
            "The controller is fit for service, but no fault in it had any effect: .*",
            id="no effect",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_first_sentence(keys, sentence):
    assert re.fullmatch(sentence, first_sentence(scan(**keys)))


def test_a_robot_that_stays_up_without_moving_is_told_that_it_does_not_follow(passing):
    answer = restate(passing, verdict="fail", service=None, stopped_because="It stands still.")
    assert first_sentence(answer) == "The controller is not fit for service: the robot does not follow its commands"


def test_a_robots_falls_are_counted_even_if_it_has_none():
    ways = Ways({"terminated": "fell", "miss": "missed a command"}, can_fall=True)
    assert ways.count({"miss": 3}, 10) == "Of the 3 that failed, none fell and 3 missed a command."


def test_a_scan_of_release_0_2_says_nothing_of_fitness(cli):
    shutil.copytree(TESTS / "commands/noisy-scan-0.2", "old")
    assert "tolerate" in first_sentence(cli("show", "old").out)


@pytest.mark.slow
def test_a_budget_that_rounds_a_fault_away_says_so_before_its_share():
    faults = {"late": LATE | {"expected": 1}, "bias": BIAS}
    answer = scan_one_step(faults, horizon=2, controller={"kind": "proportional", "gain": 1.4}, is_dear=False)
    assert re.search(r"Without late, and with the rest cut to [\d.]+% of the service ranges", prose(answer))


@pytest.mark.slow
def test_errors_that_hide_a_first_failure_are_named():
    def act(reading):
        if abs(reading[0]) > 1.5:
            raise ValueError("out of range")
        return -reading

    answer = scan(
        ["offset"],
        controller=act,
        scan={"offset": {"path": "sensor.bias.offset", "from": 0, "to": 1}},
        success={"kind": "final", "tolerance": 2},
    )
    assert "No first failure is shown for offset, but no episode succeeded at 1." in prose(answer)


@pytest.mark.slow
def test_a_fault_that_comes_on_top_of_the_stacks_own_says_so():
    answer = scan(["sensor-delay", "sensor-bias-high"], stack={"sensor.bias.offset": 0.02})
    assert "The levels of sensor-bias-high come on top of what [stack] has already." in prose(answer)


@pytest.mark.slow
def test_an_interval_that_holds_the_figure_of_a_pass_is_explained():
    answer = scan_one_step({"bias": BIAS})
    assert answer["service"]["interval"][0] < 0.95
    assert "That still holds 95%, since its test is more cautious than the verdict's." in prose(answer)


def test_a_scan_that_is_scored_again_draws_no_trend_from_picked_seeds(failing):
    rescored = prose(situated.score(failing["folder"], set={"success.tolerance": 0.2}))
    assert "a search chose the seeds, so the rates there need be no fair sample" in rescored
    assert "service without" not in rescored.partition("An episode succeeds")[0]
