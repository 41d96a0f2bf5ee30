"""Where each arm stands on the paths that a study changes."""

import polars as pl
import pytest
from written_episodes import arm_of, declaring

from situated.analysis.paths import path_columns, value_at
from situated.analysis.sweeps import Line, find_grid_lines, find_sweep_lines


def swept(path, values, stack, *, implied=True):
    arms = [arm_of(str(value), changes={path: value}, section="sweep") for value in values]
    aside = arm_of("aside", changes={path: 99})
    (line,) = find_sweep_lines(declaring(arm_of("reference", stack), aside, *arms), implied=implied)
    return list(zip(line.values, line.arms, strict=True))


@pytest.mark.parametrize(
    ("path", "stack", "implied", "reference"),
    [
        ("sensor.delay.steps", {}, True, [(0, "reference")]),
        ("sensor.delay.steps", {}, False, []),
        ("sensor.delay.steps", {"sensor.delay": {"steps": 1}}, True, [(1, "reference")]),
        ("sensor.delay.steps", {"sensor.delay": {"steps": 2}}, True, []),
        ("sensor.gain.factor", {}, True, []),
    ],
)
def test_a_sweep_rises_and_takes_in_the_reference_at_a_value_that_it_lacks(path, stack, implied, reference):
    assert swept(path, [10, 2], stack, implied=implied) == [*reference, (2, "2"), (10, "10")]


def test_a_sweep_of_words_begins_with_the_reference():
    points = swept("operator.kind", ["none"], {"operator": {"kind": "watch"}})
    assert points == [("watch", "reference"), ("none", "none")]


def test_a_line_through_a_grid_varies_one_path_and_holds_the_other():
    arms = [arm_of(f"{x}{y}", changes={"x": x, "y": y}, section="grid") for x in (1, 2) for y in (3, 4)]
    evidence = declaring(arm_of("reference"), *arms)
    lines = sorted((line.path, *line.arms) for line in find_grid_lines(evidence, evidence.arms))
    assert lines == [("x", "13", "23"), ("x", "14", "24"), ("y", "13", "14"), ("y", "23", "24")]


@pytest.mark.parametrize(("value", "is_numeric"), [(2.5, True), (float("inf"), False), ("watch", False)])
def test_only_finite_numbers_lie_on_an_axis(value, is_numeric):
    assert Line("x", [1, value], ["a", "b"]).is_numeric == is_numeric


def test_a_time_stands_at_its_number_of_steps():
    arm = arm_of("late", {"sensor.delay": {"steps": 2}}, changes={"sensor.delay.steps": "40 ms"})
    assert value_at(arm, "sensor.delay.steps") == 2


@pytest.mark.parametrize(("value", "dtype"), [(2**63 - 1, pl.Int64), (2**63, pl.Float64), ("watch", pl.String)])
def test_a_paths_column_has_the_narrowest_type_that_holds_its_values(value, dtype):
    column = path_columns(declaring(arm_of("reference"), arm_of("a", changes={"x": value})))["x"]
    assert (column.dtype, column.to_list()) == (dtype, [None, value])
