import itertools

import numpy as np
import pytest
from support import batched, channel, clock, mentions, play, tracker

import situated


def plan(reading):
    """Entry j of the chunk that was asked for at step t is 100 (t + 1) + j."""
    return 100 * (reading[0] + 1) + np.arange(8.0)


def commands(execute, latency, horizon=12, entry=plan, **stage):
    controller = {"kind": "python", "entry": entry, "chunk": 8, "execute": execute}
    result = clock(controller=controller, stack={"actuator.inference": {"steps": latency, **stage}}, horizon=horizon)
    return channel(result.steps(), "command")


def test_with_a_latency_of_two_two_old_commands_run_and_then_entries_two_and_three():
    assert commands(4, 2) == [0, 0, 102, 103, 104, 105, 502, 503, 504, 505, 902, 903]


def test_the_robot_can_wait_for_its_first_chunk():
    assert commands(4, 2, 7, fill="first") == [100, 101, 102, 103, 104, 105, 502]


@pytest.mark.slow
def test_chunks_agree_with_a_queue_of_answers_in_flight():
    latencies = list(range(11))
    for execute in (1, 3, 8, 10):
        controller = {"kind": "python", "entry": plan, "chunk": 8, "execute": execute}
        result = clock(controller=controller, sweep={"actuator.inference.steps": latencies}, horizon=30, seeds=2)
        steps = result.steps().partition_by("arm", "seed", as_dict=True)
        for latency, seed in itertools.product(latencies, range(2)):
            in_flight, queue, last, expected = {}, [], 0.0, []
            for t in range(30):
                if t % execute == 0:
                    in_flight[t + latency] = list(plan([t]))
                if t in in_flight:
                    queue = in_flight[t][latency:] or in_flight[t][-1:]
                last = queue.pop(0) if queue else last
                expected.append(last)
            assert channel(steps[f"actuator.inference.steps={latency}", seed], "command") == expected
        assert mentions(result, "runs out")


@pytest.mark.slow
def test_it_is_asked_only_every_so_many_steps_and_nothing_is_left_for_the_next_episode():
    class Planner:
        def reset(self):
            self.calls = 0

        def __call__(self, reading):
            self.calls += 1
            return np.full((3, 1), self.calls)

    result = clock(controller={"kind": "python", "entry": Planner, "chunk": 3}, seeds=3, lanes=1, horizon=4)
    assert channel(result.steps(), "command") == [1, 1, 1, 2] * 3


def test_latency_on_a_controller_without_chunks_is_a_delay():
    arms = {"thinking": {"actuator.inference.steps": 2}, "late": {"actuator.delay.steps": 2}}
    lenses = tracker(arms=arms, stack={"sensor.noise.std": 0.1}, seeds=5).compare("thinking", "late")["lenses"]
    assert lenses["physical"]["equal"]
    assert not lenses["tokens"]["equal"]


def test_batched_and_built_in_controllers_give_chunks_too():
    whole = batched(lambda readings: readings * [-0.5, -0.25]) | {"chunk": 2}
    gains = {"kind": "linear", "gains": [[0.5], [0.25]], "chunk": 2}
    result = tracker(controllers={"whole": whole, "gains": gains}, horizon=4)
    assert channel(result.steps(), "command") == [-0.5, -0.25, -0.125, -0.0625] * 2


def test_a_pid_that_is_asked_every_third_step_integrates_over_three():
    world = {"kind": "linear", "a": 1, "b": 0, "c": 1, "continuous": False, "dt": 0.5, "start": 1}
    result = tracker(world=world, controller={"kind": "pid", "ki": 1, "execute": 3}, horizon=4)
    assert channel(result.steps(), "command") == [-1.5, -1.5, -1.5, -3]


@pytest.mark.parametrize(("answer", "words"), [([0, 1], "shape (2,) where (3,)"), ([0, 1, 2], "not a whole number")])
def test_a_faulty_chunk_is_an_error(answer, words):
    controller = {"kind": "python", "entry": lambda reading: answer, "chunk": 3}
    assert mentions(play(lambda seed, t: (0.0, False, False, {}), controller=controller), "4 episodes", words)


@pytest.mark.parametrize(
    ("stack", "words"),
    [
        ({"actuator.inference": {"steps": 1, "channels": [0]}}, "arrives whole"),
        ({"actuator.inference.steps": 1, "actuator.more": {"kind": "inference", "steps": 1}}, "two inference"),
        ({"sensor.inference.steps": 1}, "Put it in actuator"),
    ],
)
def test_a_misplaced_latency_is_refused(stack, words):
    with pytest.raises(situated.InputError, match=words):
        tracker(stack=stack)


def frames_seen(term, wiring=(), **keys):
    """What a policy whose n-th answer is 10 n, 10 n + 1, ... is fed at each of its questions."""
    seen = []

    def answer(frames):
        seen.append(frames.tolist())
        return 10.0 * len(seen) + np.arange(keys.get("chunk", 1))[:, None]

    class Fresh:
        def __init__(self):
            seen.clear()

        def __call__(self, frames):
            return answer(frames) if "chunk" in keys else answer(frames)[0]

    controller = {"kind": "python", "entry": Fresh, "wiring": {"terms": [term | {"history": 3}], **dict(wiring)}}
    clock(controller=controller | keys, horizon=9, lanes=1)
    return seen


STEP = {"of": "reading", "channels": [0]}


def test_a_chunked_policys_history_holds_consecutive_steps():
    assert frames_seen(STEP, chunk=6, execute=4) == [[0, 0, 0], [2, 3, 4], [6, 7, 8]]


def test_its_history_of_actions_holds_the_entries_that_were_played():
    assert frames_seen({"of": "last_action"}, chunk=6, execute=4) == [[0, 0, 0], [11, 12, 13], [21, 22, 23]]


def test_a_history_may_be_declared_to_hold_a_frame_for_each_answer():
    assert frames_seen(STEP, {"history_of": "answers"}, chunk=4) == [[0, 0, 0], [0, 0, 4], [0, 4, 8]]


def test_a_slow_controller_without_chunks_has_a_frame_for_each_answer():
    assert frames_seen(STEP, execute=4) == [[0, 0, 0], [0, 0, 4], [0, 4, 8]]
