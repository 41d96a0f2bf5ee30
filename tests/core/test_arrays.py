"""The shared helpers for arrays."""

import numpy as np
import pytest

from situated.core.arrays import make_index


@pytest.mark.parametrize("rows", [[], [2], [1, 2, 3], [3, 2, 1], [0, 2, 1, 3], [0, 2, 4], [1, 1]])
def test_an_index_picks_what_the_list_of_rows_picks(rows):
    values = np.arange(10).reshape(5, 2)
    assert values[make_index(rows)].tolist() == [values[row].tolist() for row in rows]
