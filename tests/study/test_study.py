import copy
import itertools
import random
from contextlib import suppress

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from support import stored_facts, tracker, tracker_study

import situated
from situated.engine.plan.plan import planning
from situated.study.changes import apply_changes
from situated.study.model import declaration_of

HEAD = """\
world.kind = "tracker"
controller = { kind = "proportional", gain = 0.55 }
success = { kind = "arrive", tolerance = 0.05 }
"""
FULL = f"""\
name = "caf\u00e9"
seeds = {{ start = 5, count = 3 }}
{HEAD}
[stack]
sensor.noise.std = 0.05
sensor.delay = {{ steps = 1, fill = 1.0 }}
monitor.threshold = 0.4

[grid]
sensor.noise.std = [0.1, 0.2]
body.limit = [false, {{ min = -0.5 }}]
sensor.delay.steps = [2]

[sweep]
sensor.delay.steps = [3, 2]
operator.kind = ["watch"]
sensor.delay.fill = ["zero"]

[arms.zulu]
monitor = false

[arms."alpha.1"]
sensor.delay.steps = 4
"""


def changes_of(study, **options):
    return {arm["arm"]: arm["changes"] for arm in situated.run(study, **options).to_dict()["arms"]}


def test_arms_come_in_the_documented_order_and_paths_as_in_the_file(write):
    assert list(changes_of(write("s.toml", FULL))) == [
        "reference",
        "zulu",
        "alpha.1",
        "sensor.delay.steps=3",
        "sensor.delay.steps=2",
        "operator.kind=watch",
        "sensor.delay.fill=zero",
        "sensor.noise.std=0.1,body.limit=false,sensor.delay.steps=2",
        "sensor.noise.std=0.1,body.limit={min=-0.5},sensor.delay.steps=2",
        "sensor.noise.std=0.2,body.limit=false,sensor.delay.steps=2",
        "sensor.noise.std=0.2,body.limit={min=-0.5},sensor.delay.steps=2",
    ]


def test_python_declares_the_same_study_as_the_file(write):
    study = tracker_study(
        seeds=range(5, 8),
        success={"kind": "arrive", "tolerance": np.float64(0.05)},
        stack={"sensor": {"noise.std": 0.05, "delay": {"steps": 1, "fill": 1}}, "monitor.threshold": 0.4},
        arms={"zulu": {"monitor": False}, "alpha.1": {"sensor.delay.steps": np.int64(4)}},
        sweep={"sensor.delay.steps": np.array([3, 2]), "operator": {"kind": ("watch",)}, "sensor.delay.fill": ["zero"]},
        grid={"sensor.noise.std": [0.1, 0.2], "body.limit": [False, {"min": -0.5}], "sensor.delay.steps": range(2, 3)},
    )
    assert_frame_equal(
        stored_facts(situated.run(study)), stored_facts(situated.run(write("s.toml", FULL))), check_exact=True
    )


def test_a_change_merges_down_to_the_parameter_and_paths_are_columns(write):
    result = situated.run(write("s.toml", FULL))
    columns = result.arms.select("sensor.delay.steps", "sensor.delay.fill", "sensor.noise.std")
    assert columns.rows()[:3] == [(1, "1.0", 0.05), (1, "1.0", 0.05), (4, "1.0", 0.05)]
    assert result.episodes.filter(arm="alpha.1")["sensor.delay.steps"].to_list() == [4] * 3
    assert result.steps(arm="alpha.1", seed=5)["observed"].to_list()[:4] == [[1.0]] * 4
    assert result.arms.filter(arm="zulu")["alarms"].item() == 0 < result.arms["alarms"][0]


def test_a_change_of_kind_leaves_behind_what_the_new_kind_lacks():
    result = tracker(
        stack={"monitor.threshold": 0.1, "operator.command": -0.1}, sweep={"operator.kind": ["watch", "none"]}
    )
    assert result.episodes["outcome"].to_list() == ["assisted", "autonomous", "aborted"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.strip().encode(),
    ],
    ids=["bom", "crlf", "cr", "utf-16", "no-final-newline"],
)
def test_a_file_as_people_save_it_gives_the_clean_files_result(tmp_path, saved):
    answers = []
    for data in (FULL.encode(), saved(FULL)):
        (tmp_path / "s.toml").write_bytes(data)
        answers.append(situated.run("s.toml").to_dict() | {"folder": None})
    assert answers[0] == answers[1]


def test_set_reaches_every_part_of_a_study(write):
    changes = {
        "seeds.count": 2,
        "controller.gain": 0.25,
        "success": {"kind": "settle", "steps": 3},
        "sensor.noise": False,
        "sensor.camera": {"kind": "bias", "offset": 1},
        "arms.alpha.1.sensor.delay.steps": 6,
        "sweep.sensor.delay.steps": [9],
        "grid": {},
        "world.start": 3,
    }
    result = situated.run(write("s.toml", FULL), set=changes)
    assert result.arms["sensor.delay.steps"].to_list() == [1, 1, 6, 9, 1, 1]
    assert result.episodes["seed"].unique().sort().to_list() == [5, 6]
    assert result.steps(arm="zulu", seed=5)["command"][1].to_list() == [-0.25 * (3 + 1)]
    assert "last 3 steps ends with the true state within 0.05" in result.to_dict()["conditions"]["success_rule"]


def test_with_changes_leaves_the_original_alone():
    study = tracker_study(stack={"sensor.camera": {"kind": "gain", "factor": 0}})
    assert situated.run(study.with_changes({"sensor.camera": False})).arms["autonomous"].item() == 1
    assert situated.run(study).arms["autonomous"].item() == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("seed = 3", ['"seed"', 'Did you mean "seeds"']),
        ("seeds = 0", ["seeds = 0"]),
        ("seeds = true", ["seeds = true"]),
        ("seeds = [1, 1]", ["more than once"]),
        ("seeds = [-1]", ["0 or more"]),
        ("seeds = { start = 1 }", ["seeds.count is missing"]),
        ('horizon = "40"', ['horizon = "40"', "whole number"]),
        ('record = "all"', ['"auto"']),
        ("sensor.delay.steps = 1", ["under [stack]"]),
        ("[arms.a]\nsensor.dealy.steps = 1", ["[arms.a]", "dealy", 'Did you mean "delay"']),
        ("[arms.a]\nsensor.dealy = false", ['Did you mean "delay"']),
        ("[arms.a]\nsensr.delay.steps = 1", ['Did you mean "sensor"']),
        ("[arms.a]\nsensor.delay.step = 1", ['Did you mean "steps"']),
        ("[arms.a]\nsensor.delay = 3", ["sensor.delay.steps = ..."]),
        ("[arms.a]\nsensor.delay.steps = 1.5", ["sensor.delay.steps = 1.5", "whole number"]),
        ("[arms.a]\nsensor.delay.steps = true", ["whole number"]),
        ("[arms.a]\nsensor.delay.steps = 1000000000", ["1,000,000"]),
        ("[arms.a]\nsensor.noise.std = nan", ["std = nan", "finite"]),
        ("[arms.a]\nsensor.noise.std = -1", ["0 or more"]),
        ("[arms.a]\nsensor.bias = { offset = 1, start = 3, stop = 3 }", ["never act"]),
        ('[arms.a]\nsensor.delay = { kind = "noise", std = 1 }', ["another name"]),
        ("[arms.a]\nsensor.push.size = 1", ["environment"]),
        ("[arms.a]\nmonitor.window = 1", ["monitor.threshold is missing"]),
        ("[arms.a]\ncontroller.gain = 1", ["cannot name or alter the controller"]),
        ("[arms.a]\nsuccess.tolerance = 1", ["cannot name or alter"]),
        ("[arms.a]\nseeds = 1", ["cannot name or alter"]),
        ("[arms.a]\nworld.start = 1", ["cannot name or alter"]),
        ("[arms.a]\nworld.kwargs.g = 1", ["kwargs"]),
        ("[arms.a]\nworld.kwargs.max_episode_steps = 1", ["the horizon"]),
        ('[stack]\n"sensor.gain.factor" = 1\nsensor.gain.factor = 2', ["given twice"]),
        ("[arms.reference]", ["name of its own"]),
        ("[sweep]\ncontroller.gain = [1]", ["[controllers.NAME]"]),
        ("[sweep]\nsensor.delay.steps = 1", ["list"]),
        ("[sweep]\nsensor.delay.steps = []", ["list"]),
        ("[sweep]\nsensor.delay.steps = [1, 1]", ["sensor.delay.steps=1"]),
        ('[sweep]\nsensor.recode.map.left = ["at"]', ["replaced whole"]),
        ('[grid]\n"body.limit" = [false]\n"body.limit.min" = [0]', ["lies inside"]),
        ("[grid]\n" + "\n".join(f"sensor.s{n}.std = {list(range(100))}" for n in range(6)), ["1,000,000,000,001 arms"]),
        ('[controllers.b]\nkind = "proportional"\ngain = 1', ["both"]),
        ('name = "x', ["not valid TOML", "line 4"]),
        ("name = \u201cx\u201d", ["curly quotes"]),
        ("[stack]\nmonitor = False", ["lower case"]),
        ("[stack]\nsensor.noise.std = 0,5", ["like 0.5"]),
        ("seeds = " + "[" * 5000, ["nests"]),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_bad_study_gets_one_message_with_the_file_the_cause_and_the_remedy(write, text, words):
    with pytest.raises(situated.InputError) as refusal:
        situated.run(write("bad.toml", f"{HEAD}{text}\n").name)
    message = str(refusal.value)
    assert message.startswith("bad.toml: ")
    assert "\n" not in message
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize("missing", ["world", "controller", "success"])
def test_nothing_essential_is_guessed(write, missing):
    text = "\n".join(line for line in HEAD.splitlines() if not line.startswith(missing))
    with pytest.raises(situated.InputError, match=rf"\[{missing}\] is missing"):
        situated.Study.load(write("s.toml", text))


def test_a_file_that_is_missing_or_is_not_text(tmp_path):
    with pytest.raises(situated.InputError, match=r"does not exist.*cartpole, .*line"):
        situated.Study.load("lien")
    (tmp_path / "s.toml").write_bytes(FULL.encode("cp1252"))
    with pytest.raises(situated.InputError, match="line 1 is not UTF-8"):
        situated.Study.load("s.toml")


VALID = {
    "name": "fuzz",
    "seeds": {"start": 1, "count": 2},
    "horizon": 3,
    "world": {"kind": "line", "cells": [-1, 1], "targets": [0]},
    "controllers": {"a": {"kind": "table", "map": {"left": -1, "at": 0, "right": 1}}},
    "success": {"kind": "settle", "tolerance": 0, "steps": 1},
    "stack": {
        "sensor": {"delay": {"steps": 1, "fill": "at", "channels": [0]}, "recode": {"map": {"at": "left"}}},
        "environment": {"barrier": {"between": [0, 1], "start": 1, "stop": 2}, "push": {"size": 1}},
        "monitor": {"kind": "residual", "threshold": 1, "initial": 0, "reads": "observed"},
        "operator": {"kind": "neutral", "command": "stay"},
    },
    "arms": {"a": {"body": {"limit": {"min": 0}}}},
    "sweep": {"goal": {"gain": {"factor": [2]}}},
    "grid": {"actuator": {"noise": [False, {"std": 1}]}},
}
CONTINUOUS = {
    "seeds": 1,
    "horizon": 3,
    "world": {"kind": "linear", "a": [[-1]], "b": [[1]], "c": [[1]], "dt": 0.01, "continuous": True, "start": [1]},
    "controllers": {"a": {"kind": "pid", "ki": 1, "dt": 0.01}, "b": {"kind": "linear", "gains": [[1]]}},
    "success": {"kind": "arrive", "tolerance": 1},
    "stack": {
        "sensor": {
            "delay": {"ms": 10, "jitter": {"values": [0, 10], "weights": [1, 1]}},
            "dropout": {"rate": 0.2, "burst": 2},
            "remap": {"matrix": [[1]]},
            "rate": {"every": 2},
        },
        "actuator": {"delay": {"jitter": [0, 1]}, "remap": {"order": [0]}, "lag": {"keep": 0.5}, "stuck": {"start": 1}},
    },
}
ODD = [
    None,
    True,
    False,
    0,
    -1,
    2,
    0.5,
    1e308,
    10**400,
    float("inf"),
    float("nan"),
    "",
    "x",
    "a.b",
    [],
    [[]],
    [1, "x"],
    [0, 1, 2],
    {},
    {"x": 1},
    {"": {}},
]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("valid", [VALID, CONTINUOUS], ids=["line", "linear"])
@pytest.mark.slow
def test_any_odd_value_anywhere_gives_a_result_or_an_input_error(valid):
    accepted, count = [], len(list(places(valid)))
    for place, odd in itertools.product(range(count), ODD):
        keys = copy.deepcopy(valid)
        parent, key = list(places(keys))[place]
        parent[key] = odd
        with suppress(situated.InputError), planning(declaration_of(study := situated.Study(**keys))):
            accepted.append(study)
    assert 40 < len(accepted) < count * len(ODD) / 2
    for study in random.Random(0).sample(accepted, 20):
        assert "Conditions" in repr(situated.run(study))


def test_a_removal_that_removes_nothing_is_a_warning():
    result = tracker(stack={"sensor.camera": {"kind": "delay", "steps": 1}}, arms={"prompt": {"sensor.delay": False}})
    assert (
        result.warnings[0] == "[arms.prompt] removes sensor.delay, which [stack] does not have. It has sensor.camera."
    )


def test_keywords_of_a_world_never_replace_one_another():
    parts = apply_changes(
        {"world.kwargs": {"steps": 1}, "body.set": {"mass": 2}}, [("world.kwargs.ms", 3), ("body.set.kind", "set")]
    )
    assert parts == {"world.kwargs": {"steps": 1, "ms": 3}, "body.set": {"mass": 2, "kind": "set"}}
