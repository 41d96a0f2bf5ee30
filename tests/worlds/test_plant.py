"""The plant world, against SciPy's solvers and plain loops."""

import tracemalloc
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from scipy import signal as systems
from scipy.integrate import solve_ivp
from support import plant, signal, stored_facts

import situated

OPEN_LOOP = {"kind": "python", "entry": lambda reading: reading["goal"], "batched": True}
WAVE = {"sine": {"amplitude": 2, "period": 1.3, "offset": 0.5}}


def outputs(result, **which):
    """At the start of each step."""
    return signal(result, "measured", **which)


@pytest.mark.parametrize("seed", range(8))
def test_a_transfer_function_is_exact_under_a_hold(seed):
    """Against the sum of its first-order modes, with poles over five decades."""
    draw = np.random.default_rng(seed)
    poles = -(10.0 ** (np.linspace(-1, 4, draw.integers(2, 8)) + draw.uniform(-0.2, 0.2)))
    zeros = draw.choice([-1, 1], len(poles) - 1) * 10 ** draw.uniform(-1, 2, len(poles) - 1)
    zeros = zeros[: draw.integers(0, min(3, len(poles)))]
    num, den = np.atleast_1d(np.poly(zeros)) * np.prod(-poles), np.poly(poles)
    result = plant({"num": num, "den": den, "target": WAVE}, controller=OPEN_LOOP, horizon=60)
    residues = np.array([np.polyval(num, pole) / np.prod(pole - poles[poles != pole]) for pole in poles])
    modes, expected = np.zeros(len(poles)), []
    for command in signal(result, "applied"):
        expected.append(residues @ modes)
        modes = np.exp(poles * 0.05) * modes + np.expm1(poles * 0.05) / poles * command
    assert outputs(result) == pytest.approx(expected, abs=1e-9 * np.abs(expected).max())


def test_feedthrough_shows_the_command_that_was_held():
    result = plant({"num": [2, 1], "den": [1, 1], "target": 1}, controller=OPEN_LOOP, horizon=20)
    assert outputs(result) == pytest.approx([0, *(1 + np.exp(-0.05 * np.arange(1, 20)))])
    assert situated.verify(result)


def spring(state, force, m, k):
    return np.stack([state[:, 1], (force[:, 0] - k * state[:, 0] - state[:, 1]) / m], axis=1)


FORMS = {
    "ratio": {"num": [1], "den": ["m", 1, "k"], "start": 0.3},
    "matrices": {"a": [[0, 1], ["-k/m", "-1/m"]], "b": [[0], ["m^-1"]], "c": [1, 0], "start": [0.3, 0]},
    "equations": {"entry": spring, "commands": 1, "output": [0], "start": [0.3, 0]},
    "function": {"entry": spring, "commands": 1, "output": lambda state: state[:, 0], "start": [0.3, 0]},
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_every_form_equals_a_plain_loop_with_a_fine_delay_a_change_of_mass_and_a_load(form):
    stack = {
        "actuator.delay.ms": 70,
        "body.scale": {"m": 3, "start": "1 s"},
        "body.bias": {"offset": -1, "start": "2 s"},
    }
    stack["environment.push"] = {"size": 0.5, "channels": [1], "start": 10}
    result = plant({"parameters": {"m": 0.5, "k": 2}, **FORMS[form]}, stack=stack, horizon="3 s")
    x, total, commands, expected = np.array([0.3, 0]), 0.0, [0.0, 0.0], []
    for step in range(60):
        x[1] += 0.5 * (step == 10)
        expected.append(x[0])
        total += 0.05 * (1 - x[0])
        commands.append(1.5 * (1 - x[0]) + 1.2 * total)
        for command, seconds in ((commands[-3], 0.02), (commands[-2], 0.03)):
            given = np.array([[command - (step >= 40)]]), 1.5 if step >= 20 else 0.5, 2
            x = solve_ivp(
                lambda t, x, *given: spring(x[None], *given)[0], (0, seconds), x, args=given, rtol=1e-12, atol=1e-14
            ).y[:, -1]
    assert outputs(result) == pytest.approx(expected, abs=1e-8)
    assert situated.verify(result)


def test_a_parameter_of_the_output_acts():
    world = {"a": -1, "b": 1, "c": "gain", "parameters": {"gain": 2}}
    result = plant(
        world,
        controller=OPEN_LOOP,
        arms={"more": {"body.set.gain": 5}},
        metrics={"x": {"kind": "final", "of": "state"}},
    )
    assert result.episodes["final_error"].to_list() == pytest.approx([1, 4], abs=1e-3)
    assert result.episodes["metrics.x"].to_list() == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS)
def test_a_record_is_the_same_alone_and_in_a_batch(form):
    keys = {"stack": {"sensor.noise.std": 0.1}, "grid": {"body.scale.m": [1, 0.01], "actuator.delay.ms": [10, 35]}}
    runs = [
        plant({"parameters": {"m": 0.5, "k": 2}, **FORMS[form]}, **keys, seeds=2, horizon=12, lanes=lanes)
        for lanes in (1, 64)
    ]
    assert stored_facts(runs[0]).equals(stored_facts(runs[1]))


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_stiff_plant_is_right_in_any_unit(unit):
    def motor(state, volts):
        return np.stack([(volts[:, 0] - state[:, 0] - state[:, 1]) * 1e6, state[:, 0] - 0.1 * state[:, 1]], axis=1)

    own = {"entry": motor, "commands": 1, "start": [0, 0], "output": [1]}
    exact = {"a": [[-1e6, -1e6], [1, -0.1]], "b": [[1e6], [0]], "c": [0, 1]}
    ours, theirs = (outputs(plant(world | {"target": unit}, horizon=6)) for world in (own, exact))
    assert ours == pytest.approx(theirs, rel=1e-6, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("derivative", "outcome", "words"),
    [
        (lambda x, u: 30 * x**2, "failure", "no longer finite"),
        (lambda x, u: -30 * np.sign(x), "error", "Smooth any jump"),
        (lambda x, u: -30 - np.sqrt(x), "error", "gave NaN"),
    ],
)
def test_what_cannot_be_solved_gives_no_number(derivative, outcome, words):
    (report,) = plant({"entry": derivative, "commands": 1, "start": 1}, horizon=4).failures.to_dicts()
    assert report["outcome"] == outcome
    assert words in report["why"]


@pytest.mark.slow
def test_sensors_act_on_the_output_and_goal_stages_on_the_target():
    arms = {"sensor": {"sensor.gain.factor": 1.25}, "goal": {"goal.gain.factor": 1.25}}
    result = plant(arms=arms, horizon="40 s")
    assert result.episodes["final_error"].to_list() == pytest.approx([0, 0.2, 0.25], abs=1e-4)
    with pytest.raises(situated.InputError, match="under goal"):
        plant(stack={"sensor.noise": {"std": 1, "channels": ["goal"]}})


def test_stages_with_a_memory_start_from_rest():
    stages = {"delay": {"steps": 2}, "lag": {"ms": 50}, "slew": {"per_second": 4}, "backlash": {"width": 0.5}}
    arms = {f"{slot} {kind}": {f"{slot}.{kind}": keys} for kind, keys in stages.items() for slot in ("goal", "body")}
    result = plant(controller=OPEN_LOOP, arms=arms, horizon=3)
    expected = {"delay": [0, 0, 1], "lag": 1 - np.exp([-1, -2, -3]), "slew": [0.2, 0.4, 0.6], "backlash": [0.75] * 3}
    for arm in arms:
        assert signal(result, "applied", arm=arm) == pytest.approx(expected[arm.split()[1]])


def test_backlash_stands_still_through_its_width_on_each_reversal():
    target = {"times": [0, 0.5, 1.5], "values": [0, 1, -1], "between": "linear"}
    result = plant({"target": target}, controller=OPEN_LOOP, stack={"actuator.backlash.width": 0.4}, horizon=18)
    assert signal(result, "applied")[8:] == pytest.approx([0.6, 0.7, 0.8, 0.8, 0.8, 0.8, 0.8, 0.7, 0.6, 0.5])


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ({"times": [0, "150 ms"], "values": [1, 2]}, [1, 1, 1, 2, 2]),
        ({"times": [0, 0.1], "values": [0, 1], "between": "linear"}, [0, 0.5, 1, 1, 1]),
        ({"sine": {"amplitude": 2, "period": 0.2, "offset": 1}}, [1, 3, 1, -1, 1]),
    ],
)
def test_the_controller_gets_the_target_at_a_steps_start_and_is_judged_by_that_at_its_end(target, expected):
    result = plant({"target": target}, horizon=4)
    assert signal(result, "observed", 1) == pytest.approx(expected[:-1])
    assert signal(result, "target") == pytest.approx(expected[1:])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("0,1\n0.1,2.5\n", "utf-8"),
        ("time,speed\r\n0,1\r\n0.1,2.5\r\n,\r\n", "utf-8-sig"),
        ("# bench\nZeit (s);Soll\n0;1\n0,1;2,5;\n", "utf-16"),
        ('"t"\t"r"\n"0"\t1\n1e-1\t 2.5', "utf-8"),
        ("timeMs,r\n0,1\n100,2.5\n", "utf-8"),
        ("Bench,2\nt,angle\n[\u00b5s],[\u00b0]\n0,1\n100000,2.5\n", "cp1252"),
        (",time,r\n0,0,1\n1,0.1,2.5\n", "utf-8"),
        (",r\n0 days 00:00:00,1\n0 days 00:00:00.100000,2.5\n", "utf-8"),
        ("Time,r\n0 sec,1\n0.1 sec,2.5\n", "utf-8"),
        ("# t r\n0 1\n0.1 2.5\n", "utf-8"),
    ],
)
def test_a_profile_as_people_save_it(text, encoding):
    Path("profile.csv").write_bytes(text.encode(encoding))
    assert signal(plant({"target": {"file": "profile.csv"}}, horizon=3), "target").tolist() == [1, 2.5, 2.5]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("t,r\n0,1\n#N/A,2\n", "line 3 is not a time"),
        ("t,r\n#REF!,#REF!\n0,1\n", 'line 2 has t = "#REF!"'),
        ("#REF!,#REF!\n0,1\n1,2\n", 'line 1 has A = "#REF!"'),
        ("t;r\n0;1\n########;2\n", 'line 3 has t = "########"'),
        ("t,r\n0,1\n1,\n2,3\n", "line 3 is not a time"),
        ("step,r\n0,1\n100,2\n", "Make that the time in seconds"),
        (",r\n0,1\n1,2\n", "only counts the rows"),
        ("t,r,r\n0,1,2\n1,2,3\n", "2 values for 1 channel"),
        ("t,r\n1700000000,1\n1700000001,2\n", "Give a value at 0 s"),
    ],
)
def test_a_profile_loses_no_row_in_silence(text, words):
    Path("profile.csv").write_text(text)
    with pytest.raises(situated.InputError, match=words):
        plant({"target": {"file": "profile.csv"}})


def test_blank_lines_and_comments_do_not_count_towards_a_profiles_limit(monkeypatch):
    monkeypatch.setattr("situated.worlds.targets._MOST_POINTS", 3)
    Path("profile.csv").write_bytes(b"#####\r\r\nt,r\r\r\n0,1\r\r\n#0.05,9\r\r\n0.1,2\r\r\n0.2,3\r\r\n")
    assert signal(plant({"target": {"file": "profile.csv"}}, horizon=4), "target").tolist() == [1, 2, 2, 3]


def test_a_changed_profile_is_another_study():
    for value in (1, 2):
        Path("profile.csv").write_text(f"0,{value}\n")
        if value == 1:
            plant(folder="out", tasks={"one": {"target": {"file": "profile.csv"}}})
    with pytest.raises(situated.InputError, match="another study"):
        plant(folder="out", tasks={"one": {"target": {"file": "profile.csv"}}})


@pytest.mark.parametrize(
    ("world", "words"),
    [
        ({"num": [1, 0, 0], "den": [0, 1, 1]}, "improper: num has degree 2, and den only 1"),
        ({"num": 1, "den": ["mass", 1], "parameters": {"m": 1}}, 'parameter.*"mass"'),
        ({"num": 1, "den": ["1 / m", 1], "parameters": {"m": 0}}, "division by zero"),
        ({"num": 1, "den": ["m", 1], "parameters": {"m": 0}}, "lose a pole"),
        ({"num": 1, "den": ["open('ran', 'w')", 1]}, "not arithmetic"),
        ({"num": 1, "den": ["(1).__class__", 1]}, "not arithmetic"),
        ({"num": 1, "den": ["9^9^9^9", 1]}, "not a finite number"),
        ({"num": 1, "den": ["-" * 900 + "1", "(" * 400]}, "not arithmetic|not a finite"),
        ({"num": 1, "den": [2]}, "no pole"),
        ({"num": 1}, "in one form"),
        ({"a": [[0, 1], [0, 0]], "b": [0, 1], "c": [1, 0]}, "b must have n rows"),
        ({"parameters": {"start": 1}}, "cannot name a parameter"),
        ({"target": {"times": [0, 2, 2], "values": [0, 1, 2]}}, "must rise, and 2 follows 2"),
        ({"target": {"times": [0, 2], "values": [0]}}, "2 times and 1 values"),
        ({"target": {"times": [0, "2 fortnights"], "values": [0, 1]}}, 'unit "fortnights"'),
        ({"target": [1, 2]}, "2 values for 1 channel"),
        ({"target": {"sine": {"amplitude": 1, "period": 0.1}}}, "cannot be sampled"),
        ({"target": {"file": "thousands.csv"}}, "may group thousands"),
        ({"target": {"file": "days.csv"}}, "times in seconds"),
        ({"entry": lambda x, u, k: u - k * x, "parameters": {"k": 1}, "commands": 1, "start": 0}, r"is \(episodes,\)"),
        ({"entry": lambda x, u, k: u, "commands": 1, "start": 0}, "missing a required argument: 'k'"),
        ({"system": systems.dlti([1], [1, -0.5])}, "it is discrete"),
    ],
)
def test_bad_input_names_its_cause(world, words):
    Path("thousands.csv").write_text('0,"1,000"\n5,"2,000"\n')
    Path("days.csv").write_text("time (days),r\n0,1\n")
    with pytest.raises(situated.InputError, match=words):
        plant(world)
    assert not Path("ran").exists()


def test_a_parameter_that_the_equations_lack_cannot_be_changed():
    with pytest.raises(situated.InputError, match="do not use m"):
        plant({"parameters": {"m": 1}}, stack={"body.scale.m": 2})


def test_parameters_that_fail_only_together_are_an_error():
    world = {"num": 1, "den": ["p - q", 1], "parameters": {"p": 3, "q": 1}}
    assert "lose a pole" in plant(world, stack={"body.set": {"p": 2, "q": 2}}).episodes["reason"][0]


def test_memory_does_not_grow_with_the_horizon():
    metrics = {kind: {"kind": kind} for kind in ("overshoot", "rise_time", "rms", "offset")}
    peaks = []
    for horizon in (50, 50, 1500):
        tracemalloc.start()
        plant(
            {"target": {"times": [0, 1], "values": [1, 2]}},
            metrics=metrics,
            horizon=horizon,
            record="episodes",
            seeds=300,
            stack={"sensor.noise.std": 0.1},
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize(("order", "is_refused"), [(200, False), (201, True)])
def test_a_transfer_function_may_have_200_states(order, is_refused):
    world = {"kind": "plant", "dt": 0.1, "num": [1], "den": [1, *[0] * order]}
    study = situated.Study(world=world, controller={"kind": "pid", "kp": 1}, success="final", horizon=1)
    with pytest.raises(situated.InputError, match="more than 200 states") if is_refused else nullcontext():
        assert situated.run(study).episodes.height == 1
