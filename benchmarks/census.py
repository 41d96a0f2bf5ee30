"""The census of the five-cell line in plain Python, keeping every trace."""

from itertools import product

TABLES = [dict(zip((-1, 0, 1), row, strict=True)) for row in product((-1, 0, 1), repeat=3)]
TASKS = [(start, target) for target in (-1, 0, 1) for start in range(-2, 3) if start != target]


def episode(sensor, actuator, body, barrier, mirror, position, target):
    trace = []
    for _ in range(4):
        command = sensor[(mirror * target > position) - (mirror * target < position)]
        after = max(-2, min(2, position + max(body[0], min(body[1], actuator[command])))) if command else position
        after = position if barrier and {position, after} == {-1, 0} else after
        trace.append((position, command, after))
        position = after
        if not command:
            break
    return trace, position == target


if __name__ == "__main__":
    stacks = product(TABLES, TABLES, [(-1, 1), (0, 1), (0, 0)], (False, True), (1, -1))
    traces = [[episode(*stack, *task) for task in TASKS] for stack in stacks]
    print(len(traces), sum(won for stack in traces for _, won in stack))
