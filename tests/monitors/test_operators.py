"""Random monitors, operators and pushes on the tracker, against their definitions written out for one episode."""

import math
import random

import numpy as np
import pytest
from scipy import stats
from support import Counter, channel, clock, mentions, stored_facts, tracker, tracker_study

import situated

HORIZON = 30


def random_arm(rng):
    monitor = {"threshold": rng.choice([0.15, 0.3, 0.7]), "window": rng.randrange(3)}
    model = {"a": 1, "b": 0.9, "offset": 0.01, "scale": 0.8}
    monitor |= rng.choice([{}, {"kind": "innovation", **model}, {"kind": "cusum", "slack": 0.05, **model}])
    helper = rng.choice([{}, {"delay": 2}]) | rng.choice([{}, {}, {"budget": 0}, {"budget": 2}])
    fallback = {
        "kind": "takeover",
        "controller": {"kind": "proportional", "gain": 0.2},
        "reads": rng.choice(["observed", "clean"]),
    }
    operator = rng.choice(
        [helper, helper | fallback, helper | fallback | {"steps": 3}, {"kind": "watch"}, {"kind": "none"}]
    )
    push = {"start": rng.choice([3, 12, HORIZON - 1, HORIZON + 5]), "size": rng.choice([0.1, 1.0])}
    return {
        "monitor": monitor,
        "operator": operator,
        "environment.push": push,
        "sensor.delay.steps": rng.choice([0, 0, 3]),
    }


def plain_episode(arm, noise, watched=True):
    monitor, operator, push = arm["monitor"], arm["operator"], arm["environment.push"]
    kind, late = operator.get("kind", "neutral"), operator.get("delay", 0)
    x, sent, up, down, driving, end = 1.0, 0.0, 0.0, 0.0, range(0), "horizon"
    measured, scores, alarms, helped, interventions = [], [], [], [], 0
    for t in range(HORIZON):
        x += push["size"] * (t == push["start"])
        measured.append(x + noise[t])
        observed = measured[max(0, t - arm["sensor.delay.steps"])]
        surprise = (measured[t] - (measured[t - 1] + 0.9 * sent + 0.01)) / 0.8 if t else 0
        up, down = max(0, up + surprise - 0.05), max(0, down - surprise - 0.05)
        scores.append(
            {"innovation": abs(surprise), "cusum": max(up, down), None: abs(measured[t] - measured[t - 1])}[
                monitor.get("kind")
            ]
        )
        if watched and scores[t] > monitor["threshold"]:
            alarms.append(t)
            up = down = 0
            if kind == "takeover" and t >= driving.stop:
                driving = range(t + late, t + late + operator.get("steps", 999))
        responds = t - late in alarms if kind in ("neutral", "none") else bool(driving) and t == driving.start
        if responds and (kind == "none" or interventions == operator.get("budget")):
            end = "aborted"
            break
        interventions += responds
        sent = -0.55 * observed
        if responds or t in driving:
            sent = 0 if kind == "neutral" else -0.2 * (x if operator["reads"] == "clean" else observed)
            helped.append(t)
        x += sent
    explained = [t for t in alarms if push["start"] <= t <= push["start"] + monitor["window"]]
    nuisance = [t for t in alarms if t not in explained]
    outcome = (
        "aborted" if end == "aborted" else "failure" if abs(x) > 0.1 else "assisted" if interventions else "autonomous"
    )
    return {
        "outcome": outcome,
        "steps": t + 1,
        "interventions": interventions,
        "helped_steps": len(helped),
        "explained_alarms": len(explained),
        "nuisance_alarms": len(nuisance),
        "peak_score": pytest.approx(max(scores)),
        "first_alarm": min(alarms, default=None),
        "first_nuisance": min(nuisance, default=None),
        "disturbances": int(push["start"] <= t),
        "caught": int(bool(explained)),
        "detection_steps": explained[0] - push["start"] if explained else 0,
    }


@pytest.mark.slow
def test_every_count_equals_the_plain_loops_and_the_counts_add_up():
    rng = random.Random(5)
    arms = {f"arm-{number}": random_arm(rng) for number in range(120)}
    result = tracker(stack={"sensor.noise.std": 0.06}, arms=arms, seeds=4, horizon=HORIZON, twins=True)
    steps = result.steps("reference")
    noise = np.subtract(channel(steps, "measured"), channel(steps, "state")).reshape(4, HORIZON)
    facts = {(row["arm"], row["seed"]): row for row in stored_facts(result).to_dicts()}
    for arm in result.arms[1:].to_dicts():
        own = [plain_episode(arms[arm["arm"]], each) for each in noise]
        alone = [plain_episode(arms[arm["arm"]], each, watched=False)["outcome"] == "autonomous" for each in noise]
        for seed, expected in enumerate(own):
            assert {key: facts[arm["arm"], seed][key] for key in expected} == expected, arms[arm["arm"]]
        pairs = [
            (each["outcome"] == "assisted", twin)
            for each, twin in zip(own, alone, strict=True)
            if each["interventions"]
        ]
        assert [arm[key] for key in ("rescued", "needless", "harmed", "futile")] == [
            pairs.count(pair) for pair in ((True, False), (True, True), (False, True), (False, False))
        ]
        failed = [
            each
            for each, twin in zip(own, alone, strict=True)
            if not twin and (each["interventions"] or each["outcome"] == "failure")
        ]
        notices = [HORIZON - each["first_alarm"] for each in failed if each["first_alarm"] is not None]
        assert (arm["failures_watched"], arm["failures_warned"]) == (len(failed), len(notices))
        assert arm["mean_warning_steps"] == (pytest.approx(np.mean(notices)) if notices else None)
        assert arm["nuisance_before_failure"] == sum(each["first_nuisance"] is not None for each in failed)
        assert sum(arm[key] for key in ("autonomous", "assisted", "failure", "aborted", "error", "unscored")) == 4
        assert (arm["caught"] + arm["missed"], arm["explained_alarms"] + arm["nuisance_alarms"]) == (
            arm["disturbances"],
            arm["alarms"],
        )
    episodes = result.episodes
    assert (
        episodes.filter(outcome="autonomous")["interventions"].sum()
        == 0
        < episodes.filter(outcome="assisted")["interventions"].min()
    )
    assert set(episodes.filter(end="aborted")["outcome"]) == {"aborted"}
    assert all(
        result.arms[key].sum()
        for key in ("rescued", "needless", "harmed", "futile", "missed", "nuisance_before_failure")
    )
    assert result.arms["caught"][0] is None


def test_nuisances_per_hour_count_the_time_that_was_run():
    world = {"kind": "linear", "a": 1, "b": 0, "c": 1, "continuous": False, "dt": 0.5, "start": 0}
    result = tracker(world=world, stack={"monitor": {"threshold": 0.5, "initial": 1}}, horizon=72)
    assert result.arms.select("nuisance_per_episode", "nuisance_per_hour").row(0) == (1, pytest.approx(100))


@pytest.mark.slow
def test_a_disturbance_can_start_at_a_seeded_step_which_all_arms_share():
    start = {"uniform": [2, 6]}
    arms = {"frozen": {"sensor.bias": False, "sensor.fault": {"kind": "stuck", "start": start, "duration": 3}}}
    arms["drift"] = {"sensor.fault": {"kind": "drift", "rate": 10, "start": start, "stop": 8}}
    stack = {
        "sensor.bias.offset": 0,
        "sensor.fault": {"kind": "bias", "offset": 10, "start": start, "duration": 2},
        "monitor.threshold": 5,
        "operator.kind": "watch",
    }
    result = clock(stack=stack, arms=arms, seeds=300, horizon=10)
    off = {
        arm: np.reshape(channel(result.steps(arm), "observed"), (300, 10)) - np.arange(10)
        for arm in ("reference", *arms)
    }
    starts = off["reference"].argmax(axis=1)
    assert stats.chisquare(np.bincount(starts)[2:]).pvalue > 0.01
    assert (starts.min(), starts.max()) == (2, 6)
    since = np.arange(10) - starts[:, None]
    assert np.array_equal(off["reference"], 10 * ((since >= 0) & (since < 2)))
    assert np.array_equal(off["frozen"], -since * ((since >= 0) & (since < 3)))
    assert np.array_equal(off["drift"], 10 * since * ((since >= 0) & (np.arange(10) < 8)))
    assert result.arms.select("caught", "nuisance_alarms", "mean_detection_steps").row(0) == (300, 0, 0)
    assert result.to_dict()["arms"][0]["realised"] == {"sensor.fault": {"start": pytest.approx(starts.mean())}}


def test_a_push_at_a_random_step_makes_a_study_random():
    result = tracker(stack={"environment.push": {"size": 1, "start": {"uniform": [30, 45]}}, "monitor.threshold": 0.9})
    starts = stored_facts(result)["realised"].list.first()
    assert result.arms.select("episodes", "basis", "disturbances").row(0) == (100, "sampled", (starts < 40).sum())


def test_a_fallback_of_any_kind_follows_the_episode_and_drives_when_called():
    alarm = {
        "environment.push": {"start": 2, "size": 9},
        "monitor.threshold": 5,
        "operator": {"kind": "takeover", "steps": 2},
    }
    chunked = {"kind": "python", "entry": lambda reading: [7, 8], "chunk": 2}
    arms = {"counting": {"operator.controller": Counter}, "chunked": {"operator.controller": chunked}}
    result = tracker(
        controller=lambda reading: 0, stack=alarm | {"operator.controller": lambda reading: 1 / 0}, arms=arms, horizon=5
    )
    assert [channel(result.steps(arm), "sent")[:4] for arm in arms] == [[0, 0, 3, 4], [0, 0, 7, 8]]
    assert mentions(result, "in the operator's fallback, the controller raised ZeroDivisionError")
    assert "observed reading" in result.to_dict()["conditions"]["fallback_sees"]


def test_an_own_monitor_sees_only_what_it_declares():
    seen = []

    def score(signals, scale):
        seen.append(set(signals))
        return scale * (signals["command"][:, 0] + signals["sent"][:, 0])

    result = clock(
        stack={"monitor": {"kind": "python", "entry": score, "scale": 2, "sees": ["command", "sent"], "threshold": 9}},
        horizon=4,
    )
    assert result.steps()["score"].to_list() == [2, 6, 10, 8]
    assert {*map(frozenset, seen)} == {frozenset(["command", "sent"])}
    assert result.to_dict()["conditions"]["monitor_sees"] == "python: command, the previous sent"


class Total:
    def start(self, batch):
        return np.zeros(batch.size)

    def step(self, state, readings, batch):
        return state + readings[:, 0], state + readings[:, 0]


@pytest.mark.slow
def test_an_own_monitor_can_keep_state_and_may_not_give_nan():
    assert clock(stack={"monitor": {"kind": "python", "entry": Total, "threshold": 99}}, horizon=4).steps()[
        "score"
    ].to_list() == [0, 1, 3, 6]
    assert mentions(
        clock(stack={"monitor": {"kind": "python", "entry": lambda x: x[:, 0] * math.nan, "threshold": 1}}),
        "monitor gave NaN",
    )
    situated.testing.check_monitor(Total)
    with pytest.raises(AssertionError, match="each row alone"):
        situated.testing.check_monitor(lambda readings: readings[:, 0] - readings[:, 0].mean())


@pytest.mark.parametrize(
    ("stack", "words"),
    [
        ({"monitor": {"kind": "python", "entry": Total, "sees": ["state"]}}, "never sees the true state"),
        ({"monitor.kind": "innovation"}, "situated calibrate"),
        ({"monitor": {"kind": "cusum", "a": 1}}, "both a and b"),
        ({"monitor": {"kind": "innovation", "a": [[1, 0]], "b": 1}}, "a must be 1 by 1"),
        ({"operator": {"kind": "watch", "budget": 1}}, "unknown key"),
        ({"operator.kind": "takeover"}, "controller is missing"),
        ({"operator": {"kind": "takeover", "controller": {"kind": "pid", "kq": 1}}}, "operator.controller"),
        ({"sensor.bias": {"offset": 1, "start": {"uniform": [2, 9]}, "stop": 5}}, "must come after"),
        ({"sensor.bias": {"offset": 1, "start": {"uniform": [9, 2]}}}, "or a range"),
    ],
)
def test_what_does_not_fit_is_refused(stack, words):
    with pytest.raises(situated.InputError, match=words):
        situated.run(tracker_study(stack={"monitor.threshold": 1} | stack))
