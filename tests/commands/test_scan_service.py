"""Whole scans: the verdict on fitness, its causes, the budget, the stack files and the exit code."""

import tomllib

import gymnasium
import numpy as np
import polars as pl
import pytest
from known_scans import BIAS, GAIN, NOISY, copy_scan, one_step, scan_once, scan_one_step
from scipy.stats import norm
from support import stored_facts

import situated
from situated.core.notices import diverted

HARMLESS = {"path": "actuator.noise.std", "from": 0, "to": 0.001, "expected": 0.001}
UNFIT = {"bias": BIAS | {"expected": 2}, "harmless": HARMLESS}
WEAK = {"sensor.noise.std": 1}


def rate_at(bias, noise=0.1):
    return norm.cdf((1 - bias) / noise) - norm.cdf((-1 - bias) / noise)


def rate_up_to(bias, noise=0.1):
    return rate_at(np.linspace(0, bias, 1000), noise).mean()


@pytest.fixture(scope="module")
def unfit(tmp_path_factory):
    """The bias is drawn up to 2, and the half of it that is over 1 fails."""
    return scan_once(tmp_path_factory, UNFIT, NOISY)


def test_a_controller_that_fails_half_of_its_service_is_unfit(unfit):
    assert (unfit["baseline"]["verdict"], unfit["verdict"], unfit["standard"]) == ("pass", "fail", "rate")


def test_the_interval_is_narrow_and_holds_the_true_rate(unfit):
    low, high = unfit["service"]["interval"]
    assert low < rate_up_to(2) < high <= low + 0.2


def test_the_counts_are_those_of_the_services_episodes(unfit):
    service = unfit["service"]
    facts = stored_facts(situated.load(unfit["folder"])).filter(
        arm="service", seed=pl.col("seed").clip(0, service["episodes"] - 1)
    )
    assert (facts.height, (facts["final_error"] <= 1).sum()) == (service["episodes"], service["successes"])


def test_only_the_harmful_fault_is_a_cause_and_every_failure_is_rescued_without_it(unfit):
    (cause,) = unfit["service"]["causes"]
    assert (cause["fault"], cause["rescued"]) == ("bias", cause["of"])


def test_the_budget_passes_and_its_first_failure_does_not(unfit):
    budget = unfit["budget"]
    assert budget["share"] > 0.2
    assert rate_up_to(2 * budget["first_fail"]) < 0.95 <= rate_up_to(2 * budget["share"])


def test_a_margin_passes_and_its_first_failure_does_not(unfit):
    bias = unfit["faults"]["bias"]
    assert rate_at(bias["first_fail"]) < 0.95 <= rate_at(bias["last_pass"])
    assert (bias["at_expected"], bias["fails_by"], bias["falls_at"]) == ("fail", "final", None)


def test_claims_rest_on_seeds_that_their_line_had_not_seen(unfit):
    """The first attempt at the budget is the service, whose level nothing chose."""
    facts = stored_facts(situated.load(unfit["folder"]))
    bias = unfit["faults"]["bias"]
    for attempt in (*bias["confirmation"]["pass"], *bias["confirmation"]["fail"]):
        seeds = [seed for first, stop in attempt["on"] for seed in range(first, stop)]
        on_those_seeds = facts.filter(pl.col("seed").is_in(seeds), pl.col("arm").str.starts_with("bias="))
        assert on_those_seeds["arm"].to_list() == [f"bias={attempt['value']:g}"] * attempt["seeds"]


@pytest.mark.parametrize("name", ["service", "budget"])
def test_a_stack_file_has_the_drawn_ranges_and_the_studys_own_stack(name, unfit):
    stack = tomllib.loads((unfit["folder"] / f"{name}.toml").read_text())["stack"]
    share = 1 if name == "service" else unfit["budget"]["share"]
    assert stack["sensor"] == {"noise": {"std": 0.1}}
    assert stack["actuator"]["bias"]["offset"]["uniform"] == pytest.approx([0, 2 * share])


def test_a_study_that_uses_the_service_file_has_the_services_episodes(unfit):
    copy_scan(unfit)
    result = situated.run(one_step({}, "out/service.toml", seeds=unfit["service"]["episodes"]))
    assert result.arms["autonomous"].item() == unfit["service"]["successes"]


def test_an_environment_can_be_wrapped_in_the_budget_file(unfit):
    wrapped = situated.wrap(gymnasium.make("Pendulum-v1"), unfit["folder"] / "budget.toml")
    assert not np.array_equal(wrapped.reset(seed=0)[0], gymnasium.make("Pendulum-v1").reset(seed=0)[0])


@pytest.mark.slow
def test_the_verdict_is_told_before_any_margin_is_sought():
    commands = []
    told_after = []

    def act(reading):
        commands.append(reading)
        return -reading

    with diverted(lambda message: message.at_once and told_after.append(len(commands))):
        answer = scan_one_step({"bias": UNFIT["bias"]}, controller=act)
    (count,) = told_after
    assert count < answer["service"]["episodes"]


@pytest.mark.slow
def test_a_weak_reference_gets_its_margins_as_a_loss():
    answer = scan_one_step({"bias": BIAS}, WEAK, "out", is_dear=False, options={"loss": 0.2})
    assert (answer["verdict"], answer["standard"], answer["loss"], answer.exit_code()) == ("fail", "loss", 0.2, 1)
    bias = answer["faults"]["bias"]
    assert rate_at(bias["first_fail"], 1) < 0.8 * rate_at(0, 1) <= rate_at(bias["last_pass"], 1)
    assert bias["last_pass"] > 0.5
    assert situated.verify("out")["ok"]


def test_a_reference_that_seldom_succeeds_stops_the_scan(cli):
    ran = cli("scan", "tracker-settle", "--set", "sensor.delay.steps=4", "--json")
    assert (ran.code, ran.json["verdict"], ran.json["service"], ran.json["faults"]) == (1, "fail", None, {})
    assert ran.json["baseline"]["worst"]["outcome"] == "failure"
    assert "[stack]" in str(ran.json["baseline"]["causes"])


@pytest.mark.parametrize(
    ("keys", "codes"),
    [
        ({"verdict": "pass"}, [0, 0]),
        ({"verdict": "fail"}, [0, 1]),
        ({"verdict": "inconclusive"}, [0, 3]),
        ({"verdict": None}, [0, 3]),
    ],
)
def test_the_exit_code_is_the_references_unless_the_verdict_is_asked_for(keys, codes, unfit):
    assert [unfit.with_keys(keys | asked).exit_code() for asked in ({}, {"fail_if": "unfit"})] == codes


@pytest.mark.slow
@pytest.mark.parametrize(("expected", "verdict", "code"), [("2", "fail", 1), (None, None, 3)])
def test_the_command_line_can_fail_if_it_is_unfit(expected, verdict, code, cli, write):
    write(
        "study.toml",
        f"""
        world = "tracker"
        controller = {{ kind = "proportional", gain = 1 }}
        success = {{ kind = "final", tolerance = 1 }}
        horizon = 1
        [scan.bias]
        path = "actuator.bias.offset"
        from = 0
        to = 4
        {f"expected = {expected}" if expected else ""}
        """,
    )
    ran = cli("scan", "study.toml", "--only", "bias", "--fail-if", "unfit", "--json")
    assert (ran.json["verdict"], ran.code) == (verdict, code)


@pytest.mark.slow
def test_a_fault_that_cannot_be_drawn_with_the_others_withholds_a_pass():
    answer = scan_one_step({"bias": BIAS, "rival": BIAS | {"expected": 3}})
    assert (answer["service"]["verdict"], answer["verdict"]) == ("pass", "inconclusive")
    assert answer["service"]["without"] == ["rival"]


@pytest.mark.slow
def test_a_fault_that_never_begins_is_neither_robustness_nor_a_pass():
    answer = scan_one_step({"idle": BIAS | {"with": {"start": 1000}}})
    assert (answer["faults"]["idle"]["has_effect"], answer["faults"]["idle"]["last_pass"]) == (False, None)
    assert (answer["verdict"], answer["weakest"], answer["budget"]["share"]) == ("inconclusive", [], 0)


@pytest.mark.slow
def test_the_budget_stops_before_two_limits_cross():
    faults = {
        "floor": {"path": "actuator.limit.min", "from": -3, "to": 0, "expected": -2.5},
        "ceiling": {"path": "actuator.limit.max", "from": 0, "to": -3, "expected": -0.5},
    }
    assert scan_one_step(faults, {"actuator.limit": {"min": -3, "max": 0}})["budget"]["share"] == 3


@pytest.mark.slow
def test_a_rate_is_of_all_tasks_together():
    """A gain fails the task from 4 above 1.25, and the task from 1 only above 2."""
    tasks = {"near": {"start": 1}, "far": {"start": 4}}
    answer = scan_one_step({"gain": GAIN | {"expected": 1.5}}, folder="out", tasks=tasks)
    low, high = answer["service"]["interval"]
    assert low < 0.75 < high
    assert answer["faults"]["gain"]["last_pass"] == pytest.approx(1.25, abs=0.003)
    assert [cause["fault"] for cause in answer["service"]["causes"]] == ["gain"]
    assert situated.verify("out")["ok"]
