"""Metrics of a few steps of 0.5 s, against values worked out by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from handmade import episodes_of, rule_of, steps_along, world_of

from situated.core.errors import InputError
from situated.core.lanes import Lanes
from situated.core.signals import vector_signal
from situated.scoring.error import ErrorMeasure, Needs
from situated.scoring.metrics.base import MetricRecorder, as_series
from situated.scoring.metrics.named import clear_metrics_of_broken, fit_metrics
from situated.scoring.metrics.sources import Sources
from situated.scoring.metrics.steps import Steps
from situated.scoring.metrics.stored import make_stored_sources, measure_named


def sources_of(world=None, needs=None, **keys):
    world = world or world_of()
    return Sources(world, ErrorMeasure(needs or Needs(), world), **keys)


def named(metric):
    return rule_of("final", {"m": metric}).named_metrics


def measure(metric, *paths, sources=None, target=None, **columns):
    """Give the metric of each path. `target` is that of every step, or a list of each step's."""
    if target is not None:
        columns["target"] = [[float(value)] for value in np.broadcast_to(target, sum(len(path) - 1 for path in paths))]
    measured = measure_named(steps_along(*paths, **columns), named(metric), sources or sources_of())
    return measured["metric_values"].list.first().to_list()


@pytest.mark.parametrize(("kind", "expected"), [("mean", 2), ("max", 3), ("integral", 2)])
def test_an_aggregate_takes_in_every_step_and_not_the_start(kind, expected):
    assert measure({"kind": kind}, [9, 1, 3]) == [expected]


def test_an_offset_is_the_largest_size_of_a_channels_mean():
    assert measure({"kind": "offset"}, [[0, 0], [9, -1], [-7, -5]], sources=sources_of(world_of(2))) == [3]


@pytest.mark.parametrize(
    ("kind", "by_time", "expected"),
    [
        ("mean", True, (3 * 0.5 + 2 * 1.5) / 2),
        ("rms", True, math.sqrt((9 * 0.5 + 4 * 1.5) / 2)),
        ("offset", True, (-3 * 0.5 + 2 * 1.5) / 2),
        ("mean", False, (3 + 2) / 2),
    ],
)
def test_a_longer_step_counts_for_more_in_an_average_by_time(kind, by_time, expected):
    sources = sources_of(averages_by_time=by_time)
    assert measure({"kind": kind}, [9, -3, 2], time=[0.5, 2], sources=sources) == pytest.approx([expected])


@pytest.mark.parametrize(("window", "expected"), [({"start": 2}, 2 * 1 + 4 * 0.5), ({"stop": 2}, 1 * 0.5)])
def test_a_step_whose_middle_is_on_an_edge_belongs_to_the_later_window(window, expected):
    assert measure({"kind": "integral"} | window, [0, 1, 2, 4], time=[0.5, 1.5, 2]) == [expected]


def test_timed_episodes_are_measured_in_their_order():
    assert measure({"kind": "max"}, *([0, error] for error in range(40)), time=[0.5] * 40) == list(range(40))


def test_without_a_period_a_built_in_world_counts_time_in_steps():
    assert measure({"kind": "integral"}, [9, 1, 3], sources=sources_of(world_of(dt=None))) == [4]


@pytest.mark.parametrize(
    ("signal", "expected"),
    [
        ({"of": "error"}, 2),
        ({"of": "error", "channels": [0, 1]}, 5),
        ({"of": "goal"}, -1),
        ({"of": "output"}, -3),
        ({"of": "output", "channels": [1]}, 7),
        ({"of": "state"}, 7),
        ({"of": "state", "channels": [0]}, -3),
        ({"of": "command"}, 9),
        ({"of": "command", "channels": [2, 0]}, 4),
        ({"of": "applied", "channels": [2]}, -6),
    ],
)
def test_one_channel_keeps_its_sign_and_several_give_their_largest_size(signal, expected):
    sources = sources_of(world_of(2, command=vector_signal(3)), Needs(channels=(0,)))
    steps = steps_along([[0, 0], [-3, 7]], target=[[-1, 2]], command=[[-4, 9, 1]], applied=[[0, 0, -6]])
    assert measure_named(steps, named({"kind": "final"} | signal), sources)["metric_values"].to_list() == [[expected]]


def test_outputs_that_the_state_only_carries_are_no_part_of_it():
    sources = sources_of(world_of(2, carried_outputs=1))
    assert measure({"kind": "final", "of": "state"}, [[0, 0], [1, 9]], sources=sources) == [1]


@pytest.mark.parametrize(("kind", "expected"), [("final", 0.25), ("overshoot", 0.5)])
def test_an_angle_is_taken_at_the_turn_nearest_its_target(kind, expected):
    path = [2 + math.tau, 5, 3.75 - math.tau]
    values = measure({"kind": kind}, path, target=[3, 4], sources=sources_of(needs=Needs(angles=(0,))))
    assert values == pytest.approx([expected])


@pytest.mark.parametrize(
    ("path", "target", "expected"),
    [
        ([2, 7, 6], 6, 1 / 4),
        ([1, -2, -1], -1, 1 / 2),
        ([0, 1.5e-7], 1e-7, 1 / 2),
        ([0, 1, 0], 0, None),
        ([0.1 + 0.2, 1], 0.3, None),
    ],
)
def test_an_overshoot_is_a_share_of_any_way_that_is_more_than_rounding(path, target, expected):
    assert measure({"kind": "overshoot"}, path, target=target) == pytest.approx([expected])


def test_an_output_with_no_way_to_go_hides_no_other_overshoot():
    assert measure({"kind": "overshoot"}, [[0, 4], [9, -1]], sources=sources_of(world_of(2))) == [1 / 4]


def test_a_rise_is_timed_from_a_tenth_of_the_way_to_nine_tenths():
    # From 2 to 12, those levels are 3 and 11.
    paths = [2, 2.5, 3, 7, 10, 11, 12], [2, 3, 11, 12, 12, 12, 12]
    assert measure({"kind": "rise_time"}, *paths, target=12) == [3 * 0.5, 1 * 0.5]


def test_an_output_that_never_gets_there_has_no_rise_time():
    assert measure({"kind": "rise_time"}, [0, 0, 0], [0, 5, 8], target=10) == [None, None]


def test_a_rise_is_towards_the_last_target():
    assert measure({"kind": "rise_time"}, [0, 1, 5, 9], target=[4, 4, 10]) == [2 * 0.5]


def start_recording(metric, foreseen=0.0):
    lanes = Lanes(np.zeros(1, np.int64), np.zeros(1, np.int64))
    return MetricRecorder(fit_metrics(named(metric), sources_of()), lanes, lambda steps: np.array([[foreseen]]))


@pytest.mark.parametrize(("foreseen", "expected"), [(1.0, 0.5), (1.05, None)])
def test_an_episode_that_ends_before_its_last_target_has_no_rise_time(foreseen, expected):
    recorder = start_recording({"kind": "rise_time"}, foreseen)
    signals = {"state": np.array([[0, 0.5]]), "next_state": np.array([[0.5, 1]]), "target": np.ones((1, 2))}
    recorder.update(Steps(0, 2, signals, [], np.ones(1, bool)))
    recorder.finish(np.arange(1), 2)
    assert as_series(recorder.columns)["metric_values"].to_list() == [[expected]]


def test_an_episode_without_a_step_has_no_mean():
    assert as_series(start_recording({"kind": "mean"}).columns)["metric_values"].to_list() == [[None]]


SETTLING = {"kind": "settling_time", "tolerance": 1}


def test_settling_is_timed_to_the_first_sample_that_none_outside_follows():
    paths = [3, 2, 2, 2], [9, 3], [2, 9, 2], [2, 2, 9]
    assert measure(SETTLING, *paths, target=2) == [0, 0.5, 1, None]


@pytest.mark.parametrize(("path", "expected"), [([0, 0, 0], 0), ([9, 0, 0], 0.25), ([9, 9, 0], 2), ([9, 9, 9], None)])
def test_settling_goes_by_a_logs_own_times(path, expected):
    assert measure(SETTLING, path, time=[0.25, 2]) == [expected]


def test_a_log_of_errors_alone_settles_no_sooner_than_its_first_step_ends():
    assert measure(SETTLING, [0, 0, 0], error=[1, 1], sources=Sources(world_of(), None)) == [0.5]


@pytest.mark.parametrize(
    ("metric", "world", "is_log", "words"),
    [
        ({"kind": "integral"}, {"dt": None}, True, "Set log.dt"),
        ({"kind": "integral"}, {"dt": None, "seeded": True}, False, "Set world.dt"),
        ({"kind": "overshoot"}, {"has_target": False}, True, "needs the output and its target"),
        ({"of": "reward", "channels": [0]}, {"has_rewards": True}, False, "one number"),
        ({"of": "height", "channels": [1]}, {"own_signals": ("height",)}, False, "no channel 1"),
        ({"of": "command"}, {"command": vector_signal(0)}, True, "Name log.command"),
    ],
)
def test_a_metric_of_what_the_records_lack_is_refused(metric, world, is_log, words):
    with pytest.raises(InputError, match=words):
        fit_metrics(named({"kind": "max"} | metric), sources_of(world_of(**world), is_log=is_log))


def stored_log_sources():
    log = SimpleNamespace(settles_by_time=False, averages_by_time=True)
    return make_stored_sources(SimpleNamespace(world=SimpleNamespace(spec=world_of), log=log), None)


def test_stored_rewards_can_be_measured():
    assert measure({"kind": "max", "of": "reward"}, [0, 0], reward=[4], sources=stored_log_sources()) == [4]


def test_a_stored_log_has_no_applied_command():
    with pytest.raises(InputError, match='Use "command"'):
        stored_log_sources().sample("applied", None)


def test_a_broken_episode_of_a_study_without_metrics_has_no_list_of_them():
    assert clear_metrics_of_broken(episodes_of({"end": "error"}), 0)["metric_values"].to_list() == [None]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({}, "the mean of the error"),
        ({"of": "applied", "channels": [1]}, "the mean of the applied command on [1]"),
        ({"start": 1, "stop": 6}, "the mean of the error, from 0.5 s, until 3 s"),
    ],
)
def test_a_metric_states_its_signal_and_its_window(keys, words):
    assert named({"kind": "mean"} | keys)["m"].sentence(0.5) == words
