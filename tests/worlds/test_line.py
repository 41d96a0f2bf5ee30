import itertools

from support import line

SIDES, MOVES = ["left", "at", "right"], ["step-left", "stay", "step-right"]


def plain_episode(start, target, sensor, actuator, mirror):
    position, states, tokens = start, [start], []
    for _ in range(4):
        goal = mirror * target
        tokens.append(sensor[(goal > position) - (goal < position) + 1])
        if tokens[-1] == 1:
            break
        position = max(-2, min(2, position + actuator[tokens[-1]] - 1))
        states.append(position)
    return position == target, tuple(states), tuple(tokens)


def test_the_classes_of_1459_stacks_equal_a_plain_simulations():
    codes = list(itertools.product(range(3), repeat=3))
    grid = {
        "sensor.recode.map": [{SIDES[old]: SIDES[new] for old, new in enumerate(code)} for code in codes],
        "actuator.recode.map": [{MOVES[old]: MOVES[new] for old, new in enumerate(code)} for code in codes],
        "goal.gain.factor": [1, -1],
    }
    result = line(grid=grid, record="episodes")
    tasks = [(start, target) for target in (-1, 0, 1) for start in range(-2, 3) if start != target]
    stacks = [((0, 1, 2), (0, 1, 2), 1), *itertools.product(codes, codes, (1, -1))]
    expected = {lens: {} for lens in ("aggregate", "profile", "physical", "tokens")}
    for arm, stack in zip(result.arms["arm"], stacks, strict=True):
        successes, states, tokens = zip(*(plain_episode(*task, *stack) for task in tasks), strict=True)
        for lens, seen in zip(expected, (sum(successes), successes, states, tokens), strict=True):
            expected[lens].setdefault(seen, []).append(arm)
    expected["outcome"] = expected["profile"]  # nobody helps here
    assert result.compare()["classes"] == {lens: list(classes.values()) for lens, classes in expected.items()}


def test_tasks_are_numbered_by_target_then_start():
    first_steps = line(world={"kind": "line", "cells": [3, 5], "targets": [5, 3]}).steps().filter(step=0)
    assert first_steps.select("task", "state", "target").rows() == [
        (0, [3], [5]),
        (1, [4], [5]),
        (2, [4], [3]),
        (3, [5], [3]),
    ]
