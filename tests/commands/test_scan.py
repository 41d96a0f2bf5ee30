"""Scans of problems whose answers are known."""

import ast
import importlib
import math
import pkgutil
import shutil
import tomllib
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType

import gymnasium
import numpy as np
import pytest
from forging import ledger_of, write_ledger
from scipy.stats import norm
from situated.commands.scan.looks import Standard
from support import plant_study, stored_facts, tracker_study

import situated
from situated.analysis.scans.looks import Look
from situated.commands import scan as scan_package
from situated.commands.arguments import resolve_study
from situated.commands.scan import edges, trials
from situated.commands.scan.choosing import choose_faults
from situated.commands.scan.findings import find_confirmed
from situated.commands.stored import open_stored_answer
from situated.engine.plan.plan import planning
from situated.search.lines import FaultLine, JointLine, Span
from situated.study.faults import Fault

FROZEN = {
    "frozen-exact": Path(__file__).parents[1] / "evidence" / "release-0.2" / "truncated-scan",
    "frozen-sampled": Path(__file__).with_name("noisy-scan-0.2"),
}
"""Scans that release 0.2 stored, without their tests. Never regenerate them."""
LATE = {"path": "sensor.delay.steps", "from": 0, "to": 8, "expected": 1}
GAIN = {"path": "actuator.gain.factor", "from": 1, "to": 6, "expected": 2}


def pursued(inquiry, rate, draws):
    """Seed i succeeds at a value if its draw is below the true rate there, as paired seeds do."""
    answer = None
    try:
        while True:
            won = {value: np.float64(draws[:count] < rate(value)) for value, count in inquiry.send(answer).items()}
            answer = {value: Look(own, own, np.zeros((1, len(own))), False, own) for value, own in won.items()}
    except StopIteration as end:
        return end.value


def confirmed(claim, values, searched, standard, rate, draws):
    attempted = pursued(edges.confirm(claim, values, searched.looks, standard), rate, draws)
    return find_confirmed(claim, attempted.attempts)


def normal(std):
    """The tracker's final error, at a gain of 0.5."""
    return 2 * norm.cdf(0.1 / (std / math.sqrt(3))) - 1


@pytest.mark.parametrize(
    ("rate", "cap", "repeats"),
    [
        (normal, 200, 30),
        *(
            pytest.param(*case, 200, marks=pytest.mark.slow)
            for case in [(normal, 200), (normal, 2000), (lambda value: 1 if value < 0.02 else 0.949, 200)]
        ),
    ],
)
def test_a_last_pass_is_seldom_false_and_seldom_far_short(rate, cap, repeats):
    span, standard, draw = Span("noise", 0, 0.8, None), Standard(0.95, 0.05, cap), np.random.default_rng(0)
    reference, ends = Look(np.ones(74), np.ones(74), np.ones((1, 74)), False, np.ones(74)), []
    for _ in range(repeats):
        found = pursued(edges.search(span, reference, standard, None, from_start=False), rate, draw.random(cap))
        fresh = draw.random(cap)
        ends.append(
            [
                confirmed(verdict, values, found, standard, rate, fresh)
                for verdict, values in (("pass", found.passes), ("fail", found.failures))
            ]
        )
    false = [[last and rate(last) < 0.95, first and rate(first) >= 0.95] for last, first in ends]
    assert (np.array(false, bool).mean(axis=0) <= 0.05 + 0.02).all()
    if rate is normal:
        assert (
            np.quantile([last or 0 for last, _ in ends], 0.1) > {200: 0.45, 2000: 0.65}[cap] * 0.0884
        )  # the true edge


def stable(factor, delay, gain=0.55):
    """A plain loop."""
    past = [1.0] * (delay + 1)
    for _ in range(40):
        past.append(past[-1] - factor * gain * past[-1 - delay])
    return abs(past[-1]) <= 0.1


def exact(gain=0.55, **keys):
    controller = {"kind": "proportional", "gain": gain}
    return tracker_study(**{"controller": controller, "scan": {"late": LATE | {"to": 1}, "strong": GAIN}} | keys)


def copy_scan(answer, name="out"):
    """Copy a shared scan's folder into the test's own, where it may be changed."""
    return shutil.copytree(answer["folder"], Path(name))


def scan_once(folders, study, **keys):
    folder = folders.mktemp("scan") / "out"
    return situated.scan(study, folder, workers=0, **keys).with_keys({"folder": folder})


@pytest.fixture(scope="module")
def exact_scan(tmp_path_factory):
    """Two faults on which nothing is random, with their budget and its blame."""
    return scan_once(tmp_path_factory, exact(), only=["late", "strong"])


@pytest.fixture(scope="module")
def gentle_scan(tmp_path_factory):
    return scan_once(tmp_path_factory, exact(0.3, scan={"late": LATE}), only=["late"])


@pytest.fixture(scope="module")
def sampled_scan(tmp_path_factory):
    """A noisy loop. Its controller is not batched, so seeds are few, and both kinds of test are used."""
    study = tracker_study(
        controller=lambda reading: -0.55 * reading,
        stack={"sensor.noise.std": 0.01},
        scan={"strong": GAIN | {"to": 5}},
        horizon=6,
    )
    return scan_once(tmp_path_factory, study, only=["strong"], at_least=0.8)


def test_exact_margins_their_budget_and_its_blame(exact_scan, cli):
    found = exact_scan
    copy_scan(found)
    strong, budget = found["faults"]["strong"], found["budget"]
    assert stable(strong["last_pass"], 0)
    assert not stable(strong["first_fail"], 0)
    assert strong["first_fail"] < 1.01 * strong["last_pass"]
    assert strong["headroom"] == strong["last_pass"] - 1
    assert found["weakest"] == ["late", "strong"]
    assert found.table["fault"].to_list() == found["weakest"]
    assert 0.98 < budget["share"] < budget["first_fail"] == 1  # only the whole share has a step of delay
    assert [(row["gain"], row["shown"]) for row in budget["blame"]["faults"]] == [(1, True)] * 2
    assert "rounded down, so late is at only 0 steps" in " ".join(str(found).split())
    assert situated.run(tracker_study(stack="out/budget.toml")).arms["autonomous"].item() == 1
    assert (
        tomllib.loads(Path("out/budget.toml").read_text())["stack"]["actuator"]["gain"]["factor"]
        == budget["values"]["strong"]
    )
    situated.wrap(gymnasium.make("Pendulum-v1"), "out/budget.toml").reset()
    assert cli("verify", "out", "--rerun", 0.2).code == 0
    Path("out/budget.toml").write_text("[stack]")
    assert cli("verify", "out").code == 1


def test_an_answer_that_the_episodes_do_not_bear_out_is_refused(exact_scan):
    result = situated.load(copy_scan(exact_scan))
    result._evidence.stored_answer[1]["faults"]["late"] |= {"last_pass": 3, "headroom": 3.0}
    with pytest.raises(situated.InputError, match="does not follow"):
        open_stored_answer(result._evidence, result._summary)


def test_claims_are_confirmed_on_seeds_that_the_search_never_saw(sampled_scan):
    folder = sampled_scan["folder"]
    searched, confirming, joint = (
        stored_facts(situated.load(folder / side)) for side in ("", "confirmation", "budget")
    )
    assert set(searched["seed"]).isdisjoint(confirming["seed"])
    assert set(joint["seed"]).isdisjoint([*searched["seed"], *confirming["seed"]])
    strong = sampled_scan["faults"]["strong"]
    assert {f"strong={strong[end]:g}" for end in ("last_pass", "first_fail")} <= set(confirming["arm"])
    assert f"budget={sampled_scan['budget']['share']:g}" in set(joint["arm"])


def test_a_success_with_help_counts_only_if_that_is_asked_for():
    """The first step is 0.55 times the factor. Above 0.7 it raises the alarm, and the episode goes on to succeed."""
    study = exact(stack={"monitor.threshold": 0.7, "operator.kind": "neutral"}, scan={"strong": GAIN | {"to": 1.5}})
    alone, helped = (situated.scan(study, only=["strong"], assisted=assisted) for assisted in (False, True))
    assert alone["faults"]["strong"]["last_pass"] == pytest.approx(0.7 / 0.55, abs=0.01)
    assert helped["faults"]["strong"]["last_pass"] == 1.5


def test_the_budget_file_keeps_the_stack_of_the_study(sampled_scan):
    stack = tomllib.loads((sampled_scan["folder"] / "budget.toml").read_text())["stack"]
    gain = {"factor": sampled_scan["budget"]["values"]["strong"]}
    assert stack == {"sensor": {"noise": {"std": 0.01}}, "actuator": {"gain": gain}}


@pytest.mark.parametrize(
    ("expected", "verdict"), [(2, "pass"), (3.525, "inconclusive"), (3.55, "fail"), (5, "fail"), (None, None)]
)
def test_the_verdict_follows_from_the_expected_level(expected, verdict, exact_scan):
    headroom = None if expected is None else 2.5 / (expected - 1)
    margin = {"last_pass": 3.5, "first_fail": 3.55, "expected": expected, "headroom": headroom}
    faults = {"strong": exact_scan["faults"]["strong"] | margin}
    findings = exact_scan.with_keys({"faults": faults, "weakest": ["strong"]}).findings
    assert findings.faults["strong"].expected_verdict == verdict
    assert findings.verdict == verdict


def test_a_fault_that_does_nothing_is_not_called_robustness():
    idle = {"path": "sensor.bias.offset", "from": 0, "to": 5, "with": {"start": 1000}}
    found = situated.scan(exact(scan={"idle": idle}), only=["idle"])
    assert (found["faults"]["idle"]["last_pass"], found["weakest"], found["budget"]) == (None, [], None)
    assert "no effect: idle" in str(found)


def test_the_budget_takes_the_side_that_fails():
    harmless = GAIN | {"to": 0.8, "expected": 0.9}
    found = situated.scan(exact(scan={"weak": harmless, "strong": GAIN | {"expected": 1.1}}), only=["weak", "strong"])
    assert found["weakest"] == ["weak", "strong"]
    assert list(found["budget"]["values"]) == ["strong"]
    assert str(found).index("strong:") < str(found).index("weak:")


def test_the_expected_level_itself_is_tried():
    coarse = {"path": "sensor.quantise.size", "from": 0, "to": 3, "expected": 0.123456}
    looks = situated.scan(exact(scan={"coarse": coarse}), only=["coarse"])["faults"]["coarse"]["looks"]
    assert 0.123456 in [look["value"] for look in looks]


def integrator(dt=0.1, **keys):
    """Its loop gain is a fifth a step, so it is stable with up to 7 steps of delay."""
    world = {"num": [0.2 / dt], "den": [1, 0], "dt": dt}
    settles = {"kind": "settle", "tolerance": 0.9, "steps": 100}
    return plant_study(world, **{"controller": {"kind": "pid", "kp": 1}, "success": settles, "horizon": 400} | keys)


@pytest.mark.parametrize(
    "dt", [1 / 30_000, *(pytest.param(dt, marks=pytest.mark.slow) for dt in (1 / 12_000, 1 / 15, 900))]
)
def test_a_delay_in_whole_steps_is_found_whatever_their_length(dt):
    scanned = situated.scan(integrator(dt), only=["sensor-delay"])["faults"]["sensor-delay"]
    margin = situated.margin(integrator(dt), {"sensor.delay.ms": (0, 12_000 * dt)})
    assert [scanned["last_pass"], margin["last_pass"]] == pytest.approx([7000 * dt] * 2)


@pytest.mark.parametrize(("delay", "steps"), [({"steps": 2, "stop": 20}, 7), ({"steps": [2]}, 5)])
def test_a_delay_is_added_to_one_that_is_no_plain_number(delay, steps):
    found = situated.scan(integrator(stack={"sensor.delay": delay}), only=["sensor-delay"])
    assert found["faults"]["sensor-delay"]["last_pass"] == 100 * steps
    assert "more sensor delay" in str(found)


def test_a_fault_that_the_stack_is_in_the_way_of_is_named():
    study = integrator(stack={"actuator.loop-gain": {"kind": "gain", "factor": 1.1}})
    with planning(resolve_study(study, None)) as plan:
        assert "leaves out gain-low, gain-high" in choose_faults(plan, [])[1][0]


def test_expected_levels_do_not_depend_on_the_order_of_tasks():
    tasks, levels = {"small": {"target": 0.0}, "large": {"target": 50.0}}, []
    for order in (tasks, dict(reversed(tasks.items()))):
        with planning(resolve_study(integrator(tasks=order), None)) as plan:
            levels.append(choose_faults(plan, [])[0]["sensor-noise"].fault.expected)
    assert levels == [0.5, 0.5]


def test_a_built_in_fault_can_be_changed_key_by_key():
    found = situated.scan(integrator(), only=["sensor-delay"], set={"scan.sensor-delay.from": 300})
    assert [found["faults"]["sensor-delay"][key] for key in ("from", "last_pass", "expected")] == [300, 700, None]


def test_a_gate_that_compared_nothing_does_not_pass(gentle_scan, cli):
    copy_scan(gentle_scan, "late")
    situated.scan(exact(0.3, scan={"strong": GAIN | {"to": 2}}), "strong", only=["strong"])
    situated.scan(exact(3), "bad", only=["late"])
    pairs = (("late", "strong"), ("bad", "bad"), ("late", "bad"), ("bad", "late"))
    assert [cli("compare", *pair, "--fail-if", "worse").code for pair in pairs] == [3, 3, 1, 0]


def test_a_failing_baseline_stops_at_once(cli):
    ran = cli("scan", "tracker-settle", "--set", "sensor.delay.steps=4", "--json")
    assert (ran.code, ran.json["baseline"]["verdict"], ran.json["episodes"], ran.json["faults"]) == (1, "fail", 8, {})
    assert ran.json["baseline"]["worst"]["outcome"] == "failure"
    assert "[stack]" in str(ran.json["baseline"]["causes"])


def test_a_policy_that_lost_margin_fails_the_gate(gentle_scan, cli):
    copy_scan(gentle_scan, "old")
    situated.scan(exact(0.55, scan={"late": LATE}), "new", only=["late"])
    worse = cli("compare", "old", "new", "--fail-if", "worse", "--json")
    lasts = [next(delay for delay in range(9) if not stable(1, delay, gain)) - 1 for gain in (0.3, 0.55)]
    assert (worse.code, worse.json["faults"]["late"]["last_pass"]) == (1, lasts)
    assert [cli("compare", "new", other, "--fail-if", "worse").code for other in ("old", "new")] == [0, 0]


@pytest.mark.parametrize(
    ("scan", "only", "words"),
    [
        ({}, ["actuator-dealy"], "actuator-delay"),
        ({"mine": {"to": 3}}, [], "needs path, from and to"),
        ({"mine": LATE | {"expected": -1}}, [], "expected must lie"),
        ({"mine": LATE | {"unit": "s"}}, [], "unit only labels"),
        ({"mine": {"path": "sensor.noise.std", "from": 0, "to": -1}}, ["mine"], "-1 cannot be run"),
    ],
)
def test_a_bad_fault_is_refused(scan, only, words):
    with pytest.raises(situated.InputError, match=words):
        situated.scan(exact(scan=scan), only=only)


@pytest.mark.slow
def test_a_scan_that_is_cut_off_resumes_to_the_same_answer(monkeypatch):
    study = tracker_study(stack={"sensor.noise.std": 0.005}, scan={"sensor-delay": {"expected": 2}, "jitter": False})
    only = ["sensor-delay", "sensor-noise"]
    whole, run, rounds = situated.scan(study, "whole", only=only), trials.Trials.run, iter(range(9))
    with monkeypatch.context() as patch, pytest.raises(IndexError):
        patch.setattr(trials.Trials, "run", lambda *given, **keys: [0][next(rounds) // 8] or run(*given, **keys))
        situated.scan(study, "cut", only=only)
    resumed = situated.scan(study, "cut", only=only)
    assert [resumed[key] for key in ("faults", "budget", "episodes")] == [
        whole[key] for key in ("faults", "budget", "episodes")
    ]
    assert stored_facts(situated.load("cut")).equals(stored_facts(situated.load("whole")))
    assert situated.verify("cut")["ok"]
    assert whole["faults"]["sensor-delay"]["expected"] == 2


@pytest.mark.parametrize(
    ("study", "some"),
    [
        ("line", {"misreading", "sensor-delay"}),
        ("cartpole", {"actuator-delay", "masspole-high", "sensor-noise"}),
        ("servo", {"gain-low", "J-high"}),
    ],
)
def test_each_world_gets_faults_that_suit_it(study, some):
    with planning(resolve_study(study)) as plan:
        assert some <= choose_faults(plan, [])[0].keys()


@pytest.mark.slow
def test_workers_and_a_cluster_give_the_same_scan_and_start_only_once(dask, write):
    marks = f"pathlib.Path({str(Path.cwd())!r}, str(os.getpid()) + '.seen').touch()"
    write("policy.py", f"import os, pathlib\ndef act(x):\n    {marks}\n    return -x / 2")
    study = exact(controller={"kind": "python", "entry": "policy.py:act", "batched": True})
    answers = [
        situated.scan(study, only=["late", "strong"], **where)
        for where in ({"workers": 0}, {"workers": 1}, {"cluster": dask.address})
    ]
    assert answers[0]["budget"]["blame"]
    assert all(answer[key] == answers[0][key] for answer in answers for key in ("faults", "budget", "episodes"))
    assert 4 <= len(list(Path().glob("*.seen"))) <= 5  # this process, a worker, and the cluster's two or three


@pytest.mark.slow
def test_a_budget_is_seldom_false():
    """Two noises add up in the tracker's final error, which is normal, so the budget's true rate is known."""
    margins = {
        name: (FaultLine(name, 0, 1, None, Fault.model_validate({"path": path, "from": 0, "to": 1}), None, True), 0.08)
        for name, path in (("a", "sensor.noise.std"), ("b", "goal.noise.std"))
    }
    line, standard, draw = JointLine("budget", 0, 1, None, margins), Standard(0.95, 0.05, 200), np.random.default_rng(1)
    reference, shares = Look(np.ones(74), np.ones(74), np.ones((1, 74)), False, np.ones(74)), []

    def rate(share):
        return normal(math.hypot(*line.values(share).values()) or 1e-9)

    for _ in range(400):
        found = pursued(edges.search(line, reference, standard, None, from_start=False), rate, draw.random(200))
        shares.append(confirmed("pass", found.passes, found, standard, rate, draw.random(200)) or 0)
    assert np.mean([rate(share) < 0.95 for share in shares]) <= 0.05
    assert np.median(shares) > 0.45


@pytest.mark.slow
def test_a_band_of_failures_inside_the_margin_is_found():
    """The first looks, at 2 and 3, both pass."""

    def notch(x, level):
        return x * (not 2.2 < level < 2.8 and level < 3.9)

    stage = {"kind": "python", "entry": notch, "level": 0}
    fault = {"path": "actuator.notch.level", "from": 0, "to": 8}
    study = tracker_study(stack={"actuator.notch": stage, "sensor.noise.std": 0.001}, scan={"notch": fault})
    found = situated.scan(study, only=["notch"])["faults"]["notch"]
    assert 1.8 < found["last_pass"] <= 2.2 < found["first_fail"] < 2.8
    assert 3 in found["islands"]


class Reach(gymnasium.Env):
    """A point that is to follow its goal. The goal leaves 0 only on every fifth seed, unless it is `always` away."""

    dt, action_space = 0.01, gymnasium.spaces.Box(-9, 9, (1,), np.float64)
    observation_space = gymnasium.spaces.Dict(dict.fromkeys(("at", "desired_goal", "other"), action_space))

    def __init__(self, always=True, other=0.0):
        self.always, self._other, self.drag, self.max_steps, self.x = always, other, 1.0, 20, 0.1

    def _reading(self):
        return {"at": np.array([self.x]), "desired_goal": np.array([self._goal]), "other": np.array([self._other])}

    def reset(self, *, seed=None, options=None):
        self.x, self._goal, self._steps = 0.0, float(self.always or seed % 5 == 4), 0
        self.x += 1e-9 * self._goal * np.random.default_rng(seed).random()
        return self._reading(), {}

    def step(self, action):
        self.x, self._steps = self.x + action[0] / self.drag, self._steps + 1
        return self._reading(), 0.0, False, self._steps >= self.max_steps, {"near": abs(self.x - self._goal) < 0.03}


def reaching(kwargs=(), **world):
    return situated.Study(
        world={"kind": "gymnasium", "entry": Reach, "kwargs": dict(kwargs)} | world,
        controller=lambda reading: 0.5 * (reading["desired_goal"] - reading["at"]),
        success={"kind": "info", "key": "near"},
        horizon=20,
    )


def built_in_faults(study):
    with planning(resolve_study(study, None)) as plan:
        return choose_faults(plan, [])


@pytest.mark.slow
def test_a_fault_that_shows_only_on_some_seeds_has_an_effect():
    found = situated.scan(reaching({"always": False}), only=["gain-low"])["faults"]["gain-low"]
    edge = 2 * (1 - 0.03 ** (1 / 20))
    assert found["has_effect"]
    assert found["first_fail"] < edge < found["last_pass"] < 0.6


@pytest.mark.slow
def test_a_bias_leaves_the_goal_alone_and_the_budget_says_how_to_wrap():
    found = situated.scan(reaching(dt=0.04, not_sensors=["other"]), "out", only=["sensor-bias-high"])
    bias = found["faults"]["sensor-bias-high"]
    assert 0.025 < bias["last_pass"] < 0.03 <= bias["first_fail"]
    text = Path("out/budget.toml").read_text()
    assert "dt=0.04" in text
    assert "not_sensors=['other']" in text


def test_only_sensors_set_the_scale_of_noise_and_unlike_ones_are_warned_of():
    spared, mixed = (built_in_faults(reaching({"other": 1e5}, **keys)) for keys in ({"not_sensors": ["other"]}, {}))
    assert (spared[0]["sensor-noise"].fault.expected, spared[1]) == (0.01, [])
    assert "1 to 1e+05" in mixed[1][0]


def test_counts_and_states_are_not_scanned_as_parameters():
    assert [name for name, own in built_in_faults(reaching())[0].items() if "body." in own.fault.path] == [
        "drag-low",
        "drag-high",
    ]


# A stored scan does not depend on the search that made it.

SOURCE = Path(situated.__file__).parent
PACKAGE = scan_package.__name__


def list_scan_imports(file):
    """The modules of the scan's package that a file imports, with any names that it takes from them."""
    text = file.read_text()
    names = set()
    for node in ast.walk(ast.parse(text)) if PACKAGE in text else ():
        if isinstance(node, ast.ImportFrom):
            names |= {node.module or "", *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
    return {name for name in names if name.startswith(f"{PACKAGE}.")}


def find_search_modules():
    """Every module of the scan's package that the rest of the product does not import, even by way of others."""
    names = [module.name for module in pkgutil.walk_packages(scan_package.__path__, f"{PACKAGE}.")]
    modules = {name: importlib.import_module(name) for name in names}
    readers = [file for file in SOURCE.rglob("*.py") if not file.is_relative_to(scan_package.__path__[0])]
    while readers:
        imported = list_scan_imports(readers.pop()) & modules.keys()
        readers += [Path(modules.pop(name).__file__) for name in imported]
    return modules


def disturbed(value, factor):
    """A copy in which every number has changed, down to those in the code of a function."""
    if type(value) in (int, float):
        changed = type(value)(value * factor)
        return changed + 1 if changed == value else changed
    if type(value) in (tuple, list, frozenset):
        return type(value)(disturbed(item, factor) for item in value)
    if type(value) is dict:
        return {key: disturbed(item, factor) for key, item in value.items()}
    if isinstance(value, CodeType):
        return value.replace(co_consts=disturbed(value.co_consts, factor))
    return value


def disturb_constants(owner, module, factor, patch):
    """Change every number of a module or of one of its classes, whether it has a name or stands bare in a function."""
    for name, value in list(vars(owner).items()):
        if isinstance(value, property):
            value = value.fget
        elif isinstance(value, cached_property):
            value = value.func
        if isinstance(value, FunctionType) and value.__module__ == module.__name__:
            for part in ("__code__", "__defaults__", "__kwdefaults__"):
                patch.setattr(value, part, disturbed(getattr(value, part), factor))
        elif isinstance(value, type) and value.__module__ == module.__name__:
            disturb_constants(value, module, factor, patch)
        elif type(value) in (int, float, tuple, list, frozenset, dict) and not name.startswith("__"):
            patch.setattr(owner, name, disturbed(value, factor))


@pytest.fixture(scope="module")
def search_modules():
    return find_search_modules()


def disturb_search(modules, factor, patch):
    for module in modules.values():
        disturb_constants(module, module, factor, patch)


def test_nothing_that_reads_a_scan_imports_its_search(search_modules):
    assert {f"{PACKAGE}.{name}" for name in ("edges", "looks", "trials", "scanner", "seeds")} <= search_modules.keys()


def show(folder):
    return str(situated.load(folder))


def open_every_way(folder):
    assert situated.verify(folder)["problems"] == []
    result = situated.load(folder)
    return {
        "text": str(result),
        "comparison": str(result.compare(against=result)),
        "page": situated.report(result, "page.html").read_text(),
    }


@pytest.mark.parametrize(
    ("read", "factor"),
    [(show, 1 / 4), *(pytest.param(open_every_way, factor, marks=pytest.mark.slow) for factor in (1 / 4, 4))],
)
@pytest.mark.parametrize("name", ["exact_scan", "sampled_scan", *FROZEN])
def test_a_stored_scan_opens_alike_whatever_the_constants_of_the_search(name, read, factor, search_modules, request):
    folder = FROZEN.get(name) or request.getfixturevalue(name)["folder"]
    shutil.copytree(folder, "out")
    before = read("out")
    with pytest.MonkeyPatch.context() as patch:
        disturb_search(search_modules, factor, patch)
        assert Standard(0.95, 0.05, 200).depth != 25
        assert read("out") == before


def test_the_tests_are_stored_and_not_shown(sampled_scan, cli):
    stored = ledger_of(sampled_scan["folder"])[-1]["answer"]
    tests = stored["tests"]["faults"]["strong"]
    level = pytest.approx(0.035)
    assert tests["pass"][0] == {"kind": "zero-failure", "figure": 0.8, "level": level, "seeds": 16}
    assert tests["fail"][0] == {"kind": "sequential", "figure": 0.8, "level": level}
    assert "tests" not in sampled_scan
    assert cli("show", sampled_scan["folder"], "--json").json["answer"].keys() == stored.keys() - {"tests"}


def test_a_scan_is_checked_by_the_tests_that_it_stored(sampled_scan):
    """Its passes rest on too few seeds for the sequential test."""
    lines = ledger_of(copy_scan(sampled_scan))
    for test in lines[-1]["answer"]["tests"]["faults"]["strong"]["pass"]:
        test["kind"] = "sequential"
    write_ledger("out", lines)
    assert "does not follow" in situated.verify("out")["problems"][0]


def first_test(answer):
    return answer["tests"]["faults"]["strong"]["pass"][0]


def raise_the_level(answer):
    first_test(answer)["level"] = 0.5
    answer["faults"]["strong"]["confirmation"]["pass"][0]["level"] = 0.5


def call_the_failure_a_pass(answer):
    strong = answer["faults"]["strong"]
    strong["confirmation"]["pass"] = [strong["confirmation"]["fail"][-1] | {"verdict": "pass"}]
    strong |= {"last_pass": strong["first_fail"], "headroom": strong["first_fail"] - 1}
    del answer["tests"]["faults"]["strong"]["pass"][1:]


def call_the_failure_a_pass_without_tests(answer):
    call_the_failure_a_pass(answer)
    del answer["tests"]


FORGERIES = {
    "a shorter run": lambda answer: first_test(answer).update(seeds=2),
    "a lower figure": lambda answer: first_test(answer).update(figure=0.5),
    "another level than its attempt's": lambda answer: first_test(answer).update(level=0.5),
    "more chance of error than there is": raise_the_level,
    "an unknown test": lambda answer: first_test(answer).update(kind="lenient"),
    "an attempt without a test": lambda answer: answer["tests"]["faults"]["strong"]["pass"].pop(),
    "a budget without tests": lambda answer: answer["tests"].update(budget=None),
    "a failure called a pass": call_the_failure_a_pass,
    "the same in an older scan": call_the_failure_a_pass_without_tests,
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forged_claim_or_test_is_refused(forgery, sampled_scan, search_modules, monkeypatch):
    lines = ledger_of(copy_scan(sampled_scan))
    FORGERIES[forgery](lines[-1]["answer"])
    write_ledger("out", lines)
    disturb_search(search_modules, 1 / 4, monkeypatch)
    with pytest.raises(situated.InputError, match="the stored answer does not"):
        str(situated.load("out"))


def test_a_blame_with_more_chance_of_error_than_was_asked_is_refused(exact_scan):
    lines = ledger_of(copy_scan(exact_scan))
    lines[-1]["answer"]["tests"]["blame_level"] = 0.5
    write_ledger("out", lines)
    with pytest.raises(situated.InputError, match="does not follow from the episodes in its budget"):
        str(situated.load("out"))
