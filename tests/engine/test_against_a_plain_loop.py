"""Random stacks on the tracker, against the manual's step order written out one episode and one number at a time."""

import math
import random

import pytest
from support import tracker

HORIZON, GAIN, TOLERANCE = 25, 0.55, 0.08
SEEDS = [0, 7, 2**32 + 5]
ORDER = ["gain", "bias", "noise", "limit", "delay"]


def mulberry_uniform(seed, n):
    a = (seed + n * 0x6D2B79F5) % 2**32
    b = (a ^ a >> 15) * (a | 1) % 2**32
    c = b ^ (b + (b ^ b >> 7) * (b | 61)) % 2**32
    return (c ^ c >> 14) / 2**32


def mulberry_normal(seed, t):
    u, v = mulberry_uniform(seed, 2 * t + 1), mulberry_uniform(seed, 2 * t + 2)
    return math.sqrt(-2 * math.log(max(u, 2**-52))) * math.cos(2 * math.pi * v)


def test_the_plain_generator_gives_the_published_values():
    assert (mulberry_uniform(7, 1), mulberry_uniform(7, 2)) == (0.011704753153026104, 0.06195825757458806)
    assert mulberry_normal(7, 0) == pytest.approx(2.759372987028844, abs=1e-15)


def random_stack(rng):
    makers = {
        "gain": lambda: {"factor": rng.choice([-1, 0.5, 1.3])},
        "bias": lambda: {"offset": rng.choice([-0.1, 0.04, 0.6])},
        "noise": lambda: {"std": rng.choice([0.02, 0.1]), "generator": "mulberry32"},
        "limit": lambda: {"min": -rng.choice([0.2, 0.7]), "max": rng.choice([0.3, 1.0])},
        "delay": lambda: {
            "steps": rng.choice([1, 2, 4, 40]),
            **rng.choice([{}, {"fill": "zero"}, {"fill": "first"}, {"fill": 0.3}]),
        },
    }
    stack = {}
    for slot in ("goal", "sensor", "actuator", "body"):
        for kind in rng.sample(ORDER, len(ORDER)):
            if rng.random() < (0.4 if slot == "sensor" else 0.12):
                start = rng.randrange(6)
                window = rng.choice([{}, {}, {"start": start}, {"start": start, "stop": start + 2}, {"stop": 3}])
                stack[f"{slot}.{kind}"] = makers[kind]() | window
    if rng.random() < 0.4:
        stack["environment.push"] = {"start": rng.randrange(5), "size": rng.choice([-1.0, 0.7])}
    if rng.random() < 0.7:
        stack["monitor"] = {"threshold": rng.choice([0.1, 0.3, 0.6]), "window": rng.randrange(3)}
        stack["monitor"] |= rng.choice([{}, {"initial": 1.0}]) | rng.choice([{}, {"reads": "observed"}])
        stack["operator"] = rng.choice(
            [{"kind": "neutral"}, {"command": "last"}, {"command": -0.1}, {"kind": "watch"}, {"kind": "none"}]
        )
    return stack


def plain_episode(stack, seed, rule):
    history = {}

    def through(slot, kinds, x, t):
        for kind in kinds:
            stage = stack.get(f"{slot}.{kind}")
            if stage is None:
                continue
            past = history.setdefault((slot, kind), [])
            past.append(x)
            if not stage.get("start", 0) <= t < stage.get("stop", math.inf):
                continue
            if kind == "gain":
                x = stage["factor"] * x
            elif kind == "bias":
                x = x + stage["offset"]
            elif kind == "noise":
                x = x + stage["std"] * mulberry_normal(seed, t)
            elif kind == "limit":
                x = min(max(x, stage["min"]), stage["max"])
            elif t >= stage["steps"]:
                x = past[t - stage["steps"]]
            else:
                fill = stage.get("fill", "first" if slot in ("goal", "sensor") else "zero")
                x = {"first": past[0], "zero": 0.0}.get(fill, fill)
        return x

    monitor, operator, push = stack.get("monitor"), stack.get("operator", {}), stack.get("environment.push")
    delay = stack.get("sensor.delay", {}).get("steps", 0)
    spans = [
        (stage["start"], stage["start"] if stage is push else stage.get("stop", math.inf) - 1)
        for stage in stack.values()
        if "start" in stage
    ]
    x, sent, previous, end = 1.0, 0.0, None, "horizon"
    rows, counts = [], {"alarms": 0, "explained_alarms": 0, "interventions": 0}
    for t in range(HORIZON):
        if push and push["start"] == t:
            x += push["size"]
        measured = through("sensor", ORDER[:-1], x - through("goal", ORDER, 0.0, t), t)
        observed = through("sensor", ["delay"], measured, t)
        command = -GAIN * observed
        alarm = False
        if monitor:
            late = monitor.get("reads") == "observed"
            signal = observed if late else measured
            alarm = abs(signal - (monitor.get("initial", signal) if t == 0 else previous)) > monitor["threshold"]
            previous = signal
            grace = monitor["window"] + (delay if late else 0)
            counts["alarms"] += alarm
            counts["explained_alarms"] += alarm and any(first <= t <= last + grace for first, last in spans)
        helped = alarm and operator.get("kind", "neutral") == "neutral"
        counts["interventions"] += helped
        if alarm and operator.get("kind") == "none":
            rows.append((x, measured, observed, command, 0.0, x))
            end = "aborted"
            break
        fallback = operator.get("command", 0.0)
        sent = (sent if fallback == "last" else fallback) if helped else command
        applied = through("body", ORDER, through("actuator", ["delay", *ORDER[:-1]], sent, t), t)
        rows.append((x, measured, observed, command, applied, x + applied))
        x += applied
        if rule["kind"] == "arrive" and abs(x) <= TOLERANCE and not helped and t >= delay:
            end = "arrived"
            break
    judged = rule.get("steps", 1)
    succeeded = len(rows) >= judged and all(abs(row[-1]) <= TOLERANCE for row in rows[-judged:])
    outcome = "assisted" if counts["interventions"] else "autonomous"
    outcome = "aborted" if end == "aborted" else outcome if succeeded else "failure"
    return {"outcome": outcome, "end": end, "steps": len(rows), **counts}, rows


@pytest.mark.slow
@pytest.mark.parametrize(
    "rule", [{"kind": "final"}, {"kind": "arrive"}, {"kind": "settle", "steps": 4}], ids=lambda rule: rule["kind"]
)
def test_every_signal_and_count_equals_the_plain_loops(rule):
    rng = random.Random(rule["kind"])
    stacks = {f"arm-{number}": random_stack(rng) for number in range(80)}
    result = tracker(arms=stacks, seeds=SEEDS, horizon=HORIZON, record="steps", success=rule | {"tolerance": TOLERANCE})
    steps = result.steps().partition_by("arm", "seed", as_dict=True)
    for episode in result.episodes.to_dicts():
        expected, rows = plain_episode(stacks.get(episode["arm"], {}), episode["seed"], rule)
        assert {name: episode[name] for name in expected} == expected, stacks[episode["arm"]]
        assert episode["nuisance_alarms"] == expected["alarms"] - expected["explained_alarms"]
        assert episode["final_error"] == pytest.approx(abs(rows[-1][-1]), abs=1e-12)
        assert episode["last_observed"] + episode["last_command"] == pytest.approx(rows[-1][2:4], abs=1e-12)
        signals = steps[episode["arm"], episode["seed"]].select(
            "state", "measured", "observed", "command", "applied", "next_state"
        )
        found = [value for row in signals.rows() for (value,) in row]
        assert found == pytest.approx([value for row in rows for value in row], abs=1e-12)
    assert set(result.episodes["outcome"]) == {"autonomous", "assisted", "failure", "aborted"}
