"""No verdict goes beyond the evidence: what was not seen may have gone either way."""

import numpy as np
import pytest
from made_up import compare_letters
from support import play, scripted, tracker, tracker_study

import situated

WON = {"kind": "info", "key": "won"}


def told(answers):
    """A world whose episode under each seed wins, loses, or does not say: `answers[side]` has "w", "l" or "?"."""

    def world(side=0):
        def script(seed, t):
            answer = answers[side][seed]
            return 1.0 + seed % 2, False, False, {} if answer == "?" else {"won": answer == "w"}

        return scripted(script)()

    return {"world": world, "success": WON, "seeds": len(answers[0]), "horizon": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("second", "verdict"),
    [("l" * 30, "worse"), ("?" * 30, "undecided"), ("l" * 25 + "?" * 5, "worse"), ("l" * 3 + "?" * 27, "undecided")],
)
def test_unscored_episodes_do_not_make_an_arm_worse(second, verdict):
    result = play(None, **told(["w" * 30, second]), arms={"other": {"world.kwargs.side": 1}})
    assert result.compare("reference", "other")["verdict"] == verdict


@pytest.mark.parametrize("seed", range(12))
def test_a_verdict_with_open_episodes_holds_however_they_went(seed):
    rng = np.random.default_rng(seed)
    sides = ["".join(rng.choice(list("wl?"), 40, p=chances)) for chances in ([0.8, 0.1, 0.1], rng.dirichlet([3, 4, 1]))]
    still_open = compare_letters(*sides)
    for first, second in ("wl", "lw"):
        settled = compare_letters(sides[0].replace("?", first), sides[1].replace("?", second))
        assert still_open.verdict in ("undecided", settled.verdict)
        assert still_open.interval[0] <= settled.interval[0]
        assert settled.interval[1] <= still_open.interval[1]


@pytest.mark.slow
@pytest.mark.parametrize("reward", [-1.0, 1.0])
def test_an_aborted_episode_neither_passes_nor_fails_a_return(reward):
    def verdict(**keys):
        asked = {"arm": "reference", "return_at_least": 10 * reward, "return_range": sorted([0, 21 * reward])}
        result = play(lambda seed, t: (reward, False, False, {}), require=[asked], seeds=40, horizon=20, **keys)
        return result.to_dict()["requirements"][0]["verdict"]

    assert verdict() == ("pass" if reward > 0 else "fail")
    assert verdict(stack={"monitor.threshold": 0.5, "operator.kind": "none"}) == "inconclusive"


@pytest.mark.slow
def test_a_rare_draw_is_not_exact_because_no_seed_met_it():
    arm = tracker(stack={"sensor.dropout.rate": 1e-9}, seeds=10).arms.row(0, named=True)
    assert (arm["basis"], arm["interval"][0]) == ("sampled", pytest.approx(0.025**0.1))
    assert tracker(stack={"sensor.dropout.rate": 0}, seeds=10).arms["basis"].to_list() == ["exact"]


@pytest.mark.slow
def test_blame_does_not_name_an_interaction_that_is_only_noise():
    faults = {"sensor.noise.std": 0.11, "actuator.noise.std": 0.004}
    for start in range(0, 600, 60):
        study = tracker_study(arms={"both": faults}, seeds={"start": start, "count": 60}, horizon=20)
        (pair,) = situated.blame(study, "both")["interactions"]
        assert pair["kind"] not in ("offset", "cancel")


@pytest.mark.slow
def test_nuisance_alarms_per_hour_count_only_the_steps_that_could_hold_one():
    """Every step alarms. A disturbance explains its own steps and the two that follow."""
    world = {"kind": "gymnasium", "entry": scripted(lambda seed, t: (0.0, False, False, {})), "dt": 0.1}
    stack = {
        "monitor": {"kind": "python", "entry": lambda observed: np.ones(len(observed)), "threshold": 0.5},
        "operator.kind": "watch",
    }
    arms = {
        "once": {"sensor.bias": {"offset": 1, "start": 10, "duration": 8}},
        "to the end": {"sensor.bias": {"offset": 1, "start": 10}},
        "drawn": {"sensor.bias": {"offset": 1, "start": {"uniform": [5, 38]}, "duration": 4}},
    }
    result = play(None, world=world, stack=stack, arms=arms, horizon=40, seeds=20)
    assert result.arms["nuisance_alarms"].n_unique() == 4
    assert result.arms["nuisance_per_hour"].to_list() == pytest.approx([36_000] * 4)


@pytest.mark.slow
def test_a_logs_nuisance_alarms_per_hour_leave_its_disturbed_rows_out(write):
    rows = [f"{step},0,{int(step in (3, 12))},{int(10 <= step < 18)}" for step in range(41)]
    write("log.csv", "\n".join(["step,error,alarm,disturbed", *rows]))
    columns = "\n".join(f'{name} = "{name}"' for name in ("step", "error", "alarm", "disturbed"))
    write("study.toml", f'[success]\nkind = "final"\n[log]\ndt = 0.1\nunattended = true\n{columns}')
    arm = situated.score("log.csv", study="study.toml").arms.row(0, named=True)
    assert (arm["nuisance_alarms"], arm["nuisance_per_hour"]) == (1, pytest.approx(36_000 / 30))
