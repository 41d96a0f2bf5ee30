"""The values along a line: each is within its range, and has a name of its own."""

import numpy as np
import pytest
from simulated_scans import fault_line

from situated.search.lines import Span


@pytest.mark.parametrize(
    ("span", "distance", "value"),
    [
        (Span("up", 1, 6, None), 0.12345, 1.123),
        (Span("down", 1, 0, None), 0.9, 0.1),
        (Span("past its end", 1, 6, None), 7, 6),
        (Span("rounded past its end", 0.1236, 0, None), 0.12355, 0),
        (Span("a long start", 1 / 3, 1, None), 0, 1 / 3),
        (Span("steps", 0, 100, 20), 59, 40),
        (Span("steps down", 8, 0, 1), 2.5, 6),
        (Span("an end between steps", 0, 50, 20), 50, 40),
        (Span("a long start in steps", 100 / 3, 200, 100 / 3), 1, 100 / 3),
    ],
)
def test_the_value_at_a_distance(span, distance, value):
    assert span.at(distance) == value


@pytest.mark.parametrize(
    ("span", "distance", "value"),
    [
        (Span("between steps", 0, 100, 20), 25, 40),
        (Span("a step but for rounding", 0, 1, 0.1), 0.1 * 3, 0.3),
        (Span("beyond the end", 1, 0.5, None), 0.75, 0.25),
        (Span("beyond the last step", 0, 50, 20), 45, 60),
        (Span("a long end", 0, 2 / 3, None), 2 / 3, 2 / 3),
        (Span("down to nothing", 2 / 3, 0, None), 2 / 3, 0),
    ],
)
def test_the_first_value_that_reaches_a_distance(span, distance, value):
    assert span.reaching(distance) == value


@pytest.mark.parametrize(("first", "last"), [(0, 2 / 3), (100, 101), (1e6, 1e6 - 1), (1 / 3, 0), (-2 / 3, 2 / 3)])
def test_no_two_values_have_one_name(first, last):
    span = Span("fault", first, last, None)
    distances = span.length * np.append(np.geomspace(1e-12, 1, 400), 1 + np.linspace(-1e-8, 1e-8, 41))
    values = {first, last, *map(span.at, distances), *map(span.reaching, distances)}
    assert len({span.arm(value) for value in values}) == len(values)


@pytest.mark.parametrize("span", [Span("far from zero", 1e6, 1e6 + 1, None), Span("steps", 0, 5, 1)])
def test_the_nearest_value_is_never_the_start(span):
    assert span.nearest(0) != span.first


@pytest.mark.parametrize("keys", [{"last": 1 + 1e-12}, {"last": 2, "expected": 1 + 1e-12}])
def test_a_level_that_cannot_be_told_from_the_start_is_refused(keys):
    with pytest.raises(ValueError, match=r"two different ends|must lie beyond"):
        fault_line("fault", first=1, **keys)
