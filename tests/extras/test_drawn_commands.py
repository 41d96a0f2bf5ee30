"""A robot's drawn commands and their map, on a puck in free space whose speeds follow from its controller."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from robots import rows
from scipy import stats

import situated
from situated.commands.arguments import resolve_study
from situated.commands.scan.command_map import explain_missed_commands, run_command_map
from situated.commands.scan.command_rows import CommandRow, describe_commands, draw_commands, list_command_claims
from situated.runs.rounds import Rounds
from situated.runs.running import RunOptions

PUCK = """
<mujoco>
  <option timestep="0.1" gravity="0 0 0"/>
  <worldbody>
    <body pos="0 0 1"><freejoint/><site name="hub"/><inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
      <geom size="0.1"/>
    </body>
  </worldbody>
  <actuator>
    <motor site="hub" gear="1 0 0 0 0 0"/><motor site="hub" gear="0 1 0 0 0 0"/><motor site="hub" gear="0 0 0 0 0 1"/>
  </actuator>
</mujoco>
"""
CONTROLLER = """
import numpy as np

def follow(reading, gain=1.0, dead=0.0):
    speeds = np.column_stack([reading["base_lin_vel"][:, :2], reading["base_ang_vel"][:, 2]])
    wanted = gain * reading["goal"]
    wanted[:, 0] *= abs(wanted[:, 0]) > dead
    return 10 * (wanted - speeds)
"""
LOWS, HIGHS = [-0.5, -0.3, -0.2], [1.0, 0.3, 0.2]
DRAWN = {"uniform": [LOWS, HIGHS], "every": "2 s", "rest": 0.25}
ALWAYS = {"kind": "final", "tolerance": 1e9}


def puck(target=DRAWN, controller=(), **keys):
    Path("puck.xml").write_text(PUCK)
    Path("puck.py").write_text(CONTROLLER)
    defaults = {
        "world": {"kind": "mujoco", "model": "puck.xml", "dt": 0.1, "target": target},
        "controller": {"kind": "python", "entry": "puck.py:follow", "batched": True, "kwargs": dict(controller)},
        "success": ALWAYS,
        "horizon": "4 s",
        "seeds": 3,
    }
    return situated.Study(**defaults | keys)


def test_commands_are_uniform_apart_from_the_stops():
    result = situated.run(puck(DRAWN | {"every": 2}, horizon=8, seeds=150))
    commands = rows(result, "target")[::2]
    moves = commands[commands.any(axis=1)]
    assert stats.binomtest(600 - len(moves), 600, 0.25).pvalue > 1e-3
    assert stats.kstest(((moves - LOWS) / np.subtract(HIGHS, LOWS)).ravel(), "uniform").pvalue > 1e-3
    assert len(np.unique(moves)) == moves.size


def test_the_controller_gets_each_command_for_a_whole_hold_and_the_last_is_the_one_that_is_judged():
    result = situated.run(puck(DRAWN | {"rest": 0}, seeds=1))
    goals = rows(result, "observed")[:, -3:]
    assert np.flatnonzero(np.diff(goals, axis=0).any(axis=1)).tolist() == [19]
    assert rows(result, "target")[-1].tolist() == goals[-1].tolist()


def test_an_episode_has_its_commands_on_any_arm_and_in_any_batch():
    tasks = {"fixed": {"target": [0.5, 0, 0]}, "drawn": {}}
    together = situated.run(puck(tasks=tasks, arms={"late": {"sensor.delay.steps": 1}}))
    alone = situated.run(puck(tasks=tasks, seeds=[2], lanes=1))
    assert np.array_equal(rows(together, "target", arm="late", seed=2), rows(alone, "target"))
    assert np.unique(rows(together, "target", task=0), axis=0).tolist() == [[0.5, 0, 0]]


def test_drawn_commands_make_a_world_random_and_are_stated():
    result = situated.run(puck(seeds=None, horizon=21))
    assert result.episodes.height > 1
    assert "drawn every 2 s from [-0.5, -0.3, -0.2] to" in result.to_dict()["conditions"]["task_family"]


def test_scoring_again_ends_a_settling_time_before_the_next_command_as_a_run_does():
    """Seed 0 almost surely stands through both holds, so its own target shows no jump."""
    mostly_standing = DRAWN | {"rest": 0.9}
    metrics = {"settled": {"kind": "settling_time", "tolerance": 0.05, "stop": "2 s"}}
    run = situated.run(puck(mostly_standing, seeds=30, metrics=metrics))
    again = situated.score(situated.run(puck(mostly_standing, seeds=30)), set={"metrics": metrics})
    assert not run.episodes["metrics.settled"].has_nulls()
    assert again.episodes.equals(run.episodes)


@pytest.mark.parametrize(
    ("target", "keys", "words"),
    [
        ({"uniform": [-1, 1]}, {}, "the 3 lowest speeds"),
        ({"uniform": [HIGHS, LOWS]}, {}, "Swap them"),
        ({"normal": [LOWS, HIGHS]}, {}, "cannot be drawn by normal"),
        (DRAWN | {"every": "0.25 s"}, {}, "whole number of steps"),
        (DRAWN | {"rest": 10}, {}, "target.rest"),
        (DRAWN, {"metrics": {"over": {"kind": "overshoot"}}}, "a drawn target"),
        (DRAWN | {"rest": 0.99}, {"metrics": {"miss": {"kind": "tracking", "settle": "2 s"}}}, "never holds"),
        (DRAWN | {"rest": 0.99}, {"success": {"kind": "arrive", "tolerance": 0.1}}, "arrive"),
    ],
)
def test_what_drawn_commands_cannot_mean_is_refused(target, keys, words):
    with pytest.raises(situated.InputError, match=words):
        situated.run(puck(target, **keys))


@pytest.mark.parametrize("target", [DRAWN, {"sine": {"amplitude": [0.8, 0, 0], "period": 2}}], ids=["drawn", "sine"])
@pytest.mark.parametrize(("gain", "is_stopped"), [(1, False), (0, True)])
def test_a_robot_that_never_moves_has_no_margins_whatever_its_rule(target, gain, is_stopped):
    sentence = explain_missed_commands(resolve_study(puck(target, {"gain": gain}), None))
    assert ("DOES NOT TRACK" in (sentence or "")) is is_stopped


def test_a_scan_judges_the_commands_behind_the_studys_stack_and_check_without_it():
    weak = puck(stack={"actuator.gain.factor": {"uniform": [0, 0.001]}})
    assert explain_missed_commands(resolve_study(weak, None))
    assert situated.check(weak)["controllers"][0]["tracking"]["tracks"]


def test_check_warns_of_a_metric_that_standing_still_meets():
    checked = situated.check(puck(controller={"gain": 0}, metrics={"miss": {"kind": "tracking", "floor": 2}}))
    assert any("Standing still would meet" in warning for warning in checked["warnings"])
    assert "tracks its command" not in " ".join(str(checked).split())


def mapped(study):
    rounds = Rounds(Path("out"), RunOptions(overwrite=True))
    declared = resolve_study(study, None)
    rounds.run(declared)
    return run_command_map(declared, rounds), rounds.side_evidence()


def test_the_map_has_the_speeds_that_the_controller_makes_and_names_its_dead_zone():
    commands, _ = mapped(puck(controller={"dead": 0.22}))
    expected = [0 if row.axis == "forward" and abs(row.command) < 0.22 else row.command for row in commands]
    assert [row.achieved for row in commands] == pytest.approx(expected, abs=1e-9)
    assert describe_commands(commands).endswith("ignores forward commands from -0.2 to 0.2 m/s.")
    curves = draw_commands(commands).figure["data"][1:]
    assert [(curve["x"][0], curve["x"][-1]) for curve in curves] == list(zip(LOWS, HIGHS, strict=True))


def test_the_map_stays_within_the_ranges_and_its_claims_catch_an_edit():
    commands, sides = mapped(puck({"uniform": [[0.4, 0, 0], [0.8, 0, 0]]}))
    assert [(row.axis, row.command) for row in commands] == [("forward", speed) for speed in (0, 0.4, 0.6, 0.8)]
    for stated, agrees in [
        (commands, True),
        ([*commands[:-1], replace(commands[-1], achieved=0)], False),
        (None, False),
    ]:
        (claim,) = list_command_claims(stated, sides)
        assert (claim.stated == claim.recomputed) is agrees


def test_a_fall_has_no_speed():
    study = puck({"uniform": [[0, 0, 0], [0.04, 0, 0]]}, stack={"environment.push": {"torque": [10, 0, 0], "start": 1}})
    commands, _ = mapped(study.with_changes({"world.fall.tilt": 150}))
    assert {(row.achieved, row.falls) for row in commands} == {(None, 1)}
    assert "it fell when asked for a standstill" in describe_commands(commands)


def test_a_fixed_command_has_no_map():
    assert mapped(puck([0.5, 0, 0])) == (None, {})


@pytest.mark.parametrize("speeds", [(0.14, 0.19, 0.24), (0, 0.01, 0.1)], ids=["creeps", "one slow reading"])
def test_a_robot_that_responds_has_no_dead_zone(speeds):
    pairs = zip((0, 0.05, 0.1), speeds, strict=True)
    commands = [CommandRow(axis="forward", command=command, achieved=speed, falls=0) for command, speed in pairs]
    assert describe_commands(commands) is None
