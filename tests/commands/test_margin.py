import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from forging import ledger_of, write_ledger
from scipy import stats
from support import balance_all, batched, scripted, tracker_study

import situated

SETTLED = {"kind": "settle", "tolerance": 0.001, "steps": 100}


def linear(world, gain, horizon, success=SETTLED):
    controller = {"kind": "proportional", "gain": gain}
    return tracker_study(
        world={"kind": "linear", **world}, controller=controller, success=success, horizon=horizon, record="episodes"
    )


@pytest.mark.parametrize(("gain", "steps"), [(0.1, 15), (0.2, 7), (0.3, 4), (0.5, 2), (0.8, 1)])
@pytest.mark.slow
def test_the_delayed_integrators_margin_is_theorys(gain, steps):
    assert (
        2 * math.cos((steps + 1) * math.pi / (2 * steps + 3)) < gain < 2 * math.cos(steps * math.pi / (2 * steps + 1))
    )
    study = linear(
        {"a": 1, "b": 1, "c": 1, "continuous": False, "dt": 0.01, "start": 1}, gain, 25_000 if steps > 7 else 2000
    )
    found = situated.margin(study, {"sensor.delay.steps": (0, 17)})
    assert (found["last_pass"], found["first_fail"], found["last_pass_ms"]) == (steps, steps + 1, 10 * steps)
    assert (found["islands"], found["confirmation"]) == ([], None)


@pytest.mark.slow
def test_a_third_order_plants_margin_is_its_delay_margin_less_half_a_step():
    plant = {"a": [[0, 1, 0], [0, 0, 1], [-10, -10, -10]], "b": [[0], [0], [1]], "c": [25, 0, 0], "start": [0.04, 0, 0]}
    study = linear(plant | {"continuous": True, "dt": 0.01}, 1, 20_000, SETTLED | {"tolerance": 0.5, "steps": 400})
    found = situated.margin(study, {"actuator.delay.ms": (0, 400)})
    assert found["last_pass"] == pytest.approx(279.7, rel=0.02)
    assert 0 < found["first_fail"] - found["last_pass"] < 0.21


def test_more_is_not_taken_to_be_worse_and_a_range_may_run_downwards():
    """The error after two steps is (1 - 0.55 f) squared."""
    study = tracker_study(horizon=2, success={"kind": "final", "tolerance": 0.25})
    rising, falling = (situated.margin(study, {"body.gain.factor": ends}) for ends in ((0, 4), (2, 0)))
    assert (rising["last_pass"], rising["first_fail"], rising["islands"]) == (None, 0, [[1, 2.6]])
    assert falling["first_fail"] < 0.5 / 0.55 <= falling["last_pass"] < falling["first_fail"] + 0.0011
    assert "passes again at 1 to 2.6" in " ".join(repr(rising).split())


def test_no_failure_is_said_as_no_more_than_that(cli):
    arguments = "margin", "cartpole", "--vary", "sensor.delay.ms", "--from", "0", "--to", "50", "--set", "horizon=50"
    ran = cli(*arguments)
    assert ran.code == 0
    assert "No failure up to 40 ms; nothing is known beyond" in " ".join(ran.out.split())
    again = cli(*arguments, "--json").json
    assert (again["passing"], again["first_fail"]) == ([0, 20, 40], None)
    assert again["confirmation"]["seeds"]["start"] == 200
    assert situated.load("runs/cartpole-margin/confirmation").episodes["seed"].min() == 200


@pytest.mark.slow
def test_a_last_pass_that_fresh_seeds_do_not_confirm_is_given_up():
    def world(load=0):
        return scripted(lambda seed, t: (0.0, load > (5 if seed < 100 else 2), False, {}))()

    study = tracker_study(world=world, controller=lambda reading: 0, success="survive", horizon=1)
    found = situated.margin(study, {"world.kwargs.load": (0, 10)}, points=6)
    assert (found["last_pass"], found["confirmation"]["stepped_back_from"]) == (2, 4)
    assert found["passing"] == [0, 2]
    assert 4 in found["inconclusive"] + found["failing"]
    assert "stepped back" in repr(found)


def test_values_that_cannot_be_judged_are_inconclusive_and_not_failures(cli):
    def fussy(reading):
        return -0.5 * reading if reading[0] < 2.5 else 1 / 0

    found = situated.margin(tracker_study(controller=fussy), {"sensor.gain.factor": (1, 3)}, points=3)
    assert (found["last_pass"], found["first_fail"], found["inconclusive"][0]) == (2.499, None, 2.5)
    assert found["undecided_episodes"] > 0
    refused = situated.margin(tracker_study(), {"sensor.delay.steps": (1, -1)})
    assert (refused["passing"], refused["inconclusive"]) == ([1, 0], [-1])
    assert "whole number" in refused.table["reason"][2]


def test_too_few_seeds_and_a_path_without_effect_are_warnings():
    few = situated.margin(tracker_study(seeds=10), {"sensor.noise.std": (0.001, 0.002)}, points=2)
    assert (few["passing"], len(few["inconclusive"])) == ([], 2)
    assert "at least 59 seeds" in few["warnings"][0]
    assert "no effect" in situated.margin(tracker_study(), {"actuator.limit.max": (5, 9)}, points=2)["warnings"][0]


def test_help_counts_only_if_asked():
    study = tracker_study(stack={"monitor.threshold": 1.0})
    alone, helped = (situated.margin(study, {"monitor.threshold": (1, 0.4)}, assisted=each) for each in (False, True))
    assert (alone["last_pass"], helped["last_pass"]) == (pytest.approx(0.55, abs=4e-4), 0.4)


def test_two_paths_give_the_map_that_a_grid_gives():
    keys = {
        "world": "CartPole-v1",
        "controller": batched(balance_all),
        "success": "survive",
        "seeds": 30,
        "horizon": 200,
    }
    found = situated.margin(
        tracker_study(**keys), {"sensor.delay.steps": (2, 5), "body.scale.length": (0.5, 2)}, at_least=0.8, points=4
    )
    grid = situated.run(
        tracker_study(**keys, grid={"sensor.delay.steps": range(2, 6), "body.scale.length": np.linspace(0.5, 2, 4)})
    )
    assert found.table["rate"].to_list() == grid.arms["autonomous_rate"].to_list()[1:]
    assert found["passing"]
    assert found["failing"]
    assert "+ passes" in repr(found)


def test_the_same_search_resumes_and_another_range_reuses_it():
    study = tracker_study(stack={"sensor.noise.std": 0.01})
    first, again = (situated.margin(study, {"body.gain.factor": (1, 5)}, "out") for _ in range(2))
    assert first == again
    assert situated.margin(study, {"body.gain.factor": (1, 2)}, "out")["last_pass"] == 2
    with pytest.raises(situated.InputError, match="another study"):
        situated.margin(study, {"sensor.bias.offset": (0, 1)}, "out")


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ({"sensor.dealy.steps": (0, 3)}, 'Did you mean "delay"'),
        ({"sensor.delay": (0, 3)}, "one number of the stack"),
        ({"controller.gain": (0, 3)}, "cannot name or alter"),
        ({"sensor.delay.steps": (0, 10**9)}, "10,000"),
        ({"sensor.noise.std": (0, math.inf)}, "finite"),
        ({"sensor.noise.std": 1}, "two ends"),
        ({"sensor.delay.fill": (1, 1)}, "two different ends"),
    ],
)
def test_a_bad_range_is_refused(vary, words, tmp_path):
    with pytest.raises(situated.InputError, match=words):
        situated.margin(tracker_study(), vary, "out")
    assert not (tmp_path / "out").exists()


def test_a_range_that_is_far_too_wide_is_refined_until_the_margin_shows():
    assert situated.margin(tracker_study(), {"sensor.bias.offset": (0, 10**6)})["last_pass"] == pytest.approx(
        0.1, rel=0.01
    )


def test_a_step_gives_whole_numbers_and_errors_on_the_fresh_seeds_are_reported():
    def world(load=1):
        return scripted(lambda seed, t: (1 / (seed - 150), len("x" * load) > 2, False, {}))()

    study = tracker_study(world=world, controller=lambda reading: 0, success="survive", horizon=1)
    found = situated.margin(study, {"world.kwargs.load": (1, 4)}, step=1)
    assert (found["passing"], found["failing"]) == ([1, 2], [3, 4])
    assert found["undecided_episodes"]
    assert "ZeroDivisionError" in found["warnings"][0]
    assert "No value could be judged" in repr(situated.margin(study, {"world.kwargs.load": (1.5, 2.5)}, points=2))


def test_a_margin_that_is_topped_up_needs_the_seeds_of_the_betting_test():
    passing = [
        situated.margin(tracker_study(seeds=seeds), {"sensor.noise.std": (0.001, 0.002)}, "out", points=2)["passing"]
        for seeds in (30, 73, 74)
    ]
    assert passing == [[], [], [0.001, 0.002]]


def test_each_value_is_refused_or_run_on_its_own_merits():
    world = {"kind": "linear", "a": 0, "b": 1, "c": 1, "continuous": True, "dt": 0.1, "start": 1}
    study = tracker_study(world=world, horizon=60, stack={"sensor.bias.offset": 0.001})
    inside_a_step = situated.margin(study, {"actuator.delay.ms": (0, 90)}, step=3)
    assert inside_a_step["passing"] == list(range(0, 91, 3))
    between_steps = situated.margin(study, {"sensor.delay.ms": (0, 300)}, step=20)
    assert between_steps["passing"] == [0, 100, 200, 300]
    assert len(between_steps["inconclusive"]) == 12


def test_a_finer_search_reuses_one_in_whole_steps():
    coarse = situated.margin(tracker_study(), {"actuator.gain.factor": (1, 4)}, "out", step=1)
    fine = situated.margin(tracker_study(), {"actuator.gain.factor": (1, 4)}, "out")
    assert coarse["last_pass"] == 3
    assert fine["last_pass"] == pytest.approx((1 + 0.1 ** (1 / 40)) / 0.55, abs=0.01)


@pytest.mark.slow
def test_a_first_failure_that_fresh_seeds_do_not_confirm_is_given_up():
    def world(load=0):
        return scripted(lambda seed, t: (0.0, load > 6 or (load == 3 and seed < 12), False, {}))()

    study = tracker_study(world=world, controller=lambda reading: 0, success="survive", horizon=1)
    found = situated.margin(study, {"world.kwargs.load": (0, 10)}, "out", step=1)
    assert (found["last_pass"], found["first_fail"], found["confirmation"]["stepped_on_from"]) == (2, 7, 3)
    assert found["inconclusive"] == [3]
    assert situated.verify("out")


def test_both_edges_are_confirmed_on_seeds_that_the_search_did_not_use():
    """The search's seeds put the edge between 2 and 3. Every other seed fails at 2 and passes at 3."""

    def world(load=0):
        return scripted(lambda seed, t: (0.0, load >= 3 if seed < 20 else load in (2, 4), False, {}))()

    study = tracker_study(world=world, controller=lambda reading: 0, success="survive", horizon=1, seeds=20)
    found = situated.margin(study, {"world.kwargs.load": (1, 4)}, "out", step=1, at_least=0.8)
    assert (found["last_pass"], found["first_fail"]) == (1, 4)
    assert (found["confirmation"]["stepped_back_from"], found["confirmation"]["stepped_on_from"]) == (2, 3)
    searched, confirmed = (set(situated.load(folder).episodes["seed"]) for folder in ("out", "out/confirmation"))
    assert searched.isdisjoint(confirmed)


def one_draw(**keys):
    """The final error is one draw of the actuator's noise, plus its bias."""
    world = {"kind": "linear", "a": [[0]], "b": [[1]], "c": [[1]], "continuous": False, "start": 0}
    controller = {"kind": "proportional", "gain": 0}
    return tracker_study(world=world, controller=controller, horizon=1, record="episodes", **keys)


NOISE_EDGE = 0.1 / stats.norm.ppf(0.975)


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noisy") / "out"
    return situated.margin(one_draw(seeds=100), {"actuator.noise.std": (0, 0.2)}, folder, points=6)


def test_the_true_edge_lies_between_the_proved_ones(noisy):
    assert 0.7 * NOISE_EDGE < noisy["last_pass"] < NOISE_EDGE < noisy["first_fail"] < 1.4 * NOISE_EDGE


def test_the_estimate_is_near_the_true_edge_and_is_no_pass(noisy):
    assert noisy["estimate"] == pytest.approx(NOISE_EDGE, rel=0.12)
    assert noisy["estimate"] not in noisy["passing"]
    assert "is an estimate and is not shown to pass" in " ".join(repr(noisy).split())


def test_each_edge_has_an_arm_in_the_margins_own_folder(noisy):
    edges = [tried for tried in noisy["values"] if tried["value"] in (noisy["last_pass"], noisy["first_fail"])]
    assert len({tried["arm"] for tried in edges} & set(situated.load(noisy["folder"]).arms["arm"])) == 2


def edit_proof(key, change):
    def edit(answer):
        proof = next(tried for tried in reversed(answer["confirmation"]["values"]) if tried["verdict"] == "pass")
        proof[key] = change(proof[key])

    return edit


@pytest.mark.parametrize(
    ("edit", "key"),
    [
        (edit_proof("test", lambda test: test | {"level": 0.5}), "confirmation"),
        (edit_proof("test", lambda test: test | {"figure": 0.5}), "confirmation"),
        (lambda answer: answer["confirmation"].update(others=[]), "confirmation"),
        (lambda answer: answer.update(fails_by="terminated"), "fails_by"),
        (lambda answer: answer.update(estimate=0.19), "estimate"),
    ],
)
def test_a_forged_margin_does_not_verify(edit, key, noisy):
    lines = ledger_of(shutil.copytree(noisy["folder"], Path("out")))
    edit(lines[-1]["answer"])
    write_ledger("out", lines)
    assert key in situated.verify("out")["problems"][0]


def test_it_says_how_the_episodes_beyond_it_fail():
    def world(load=0):
        return scripted(lambda seed, t: (0.0, load > 1, False, {}))()

    study = tracker_study(world=world, controller=lambda reading: 0, success="survive", horizon=1, seeds=8)
    found = situated.margin(study, {"world.kwargs.load": (1, 2)}, step=1, at_least=0.5)
    assert found["fails_by"] == "terminated"
    assert "where the world terminates episodes" in " ".join(repr(found).split())


def test_a_stack_with_drawn_values_has_the_margin_of_theory():
    """A draw from -0.05 to 0.05 breaks the tolerance of 0.1 in a twentieth of the episodes at a bias of 0.055."""
    study = one_draw(seeds=100, stack={"actuator.bias.offset": {"uniform": [-0.05, 0.05]}})
    found = situated.margin(study, {"body.bias.offset": (0, 0.1)}, "out", points=5)
    assert 0.049 <= found["last_pass"] < 0.055 < found["first_fail"] < 0.063
    assert situated.verify("out")


def test_independent_tasks_each_count_on_the_fresh_seeds_too():
    study = tracker_study(seeds=6, horizon=12, tasks={f"task{number}": {"start": 1} for number in range(10)})
    found = situated.margin(study, {"sensor.noise.std": (0.001, 0.002)}, "out", step=0.001)
    assert found["last_pass"] == 0.002
    assert found["confirmation"]["seeds"]["count"] == 8  # It takes 79 episodes.
    assert situated.verify("out")


def test_a_margin_that_is_given_more_seeds_takes_less_chance_of_error():
    def ask(seeds):
        found = situated.margin(one_draw(seeds=seeds), {"actuator.noise.std": (0.01, 0.02)}, "out", step=0.01)
        return found["confirmation"]["values"][0]["test"]["level"]

    assert ask(60) > 50 * ask(80) > 0


def test_a_margin_of_an_earlier_release_still_verifies():
    """Release 0.1 stored it, with its last pass confirmed on all the seeds of its side folder. Never regenerate it."""
    shutil.copytree(Path(__file__).parents[1] / "evidence" / "release-0.1" / "margin", "out")
    assert situated.verify("out")["problems"] == []
