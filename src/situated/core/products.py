"""A matrix product whose bits do not depend on the batch, as those of NumPy's `@` do."""

import numpy as np

from situated.core.arrays import Floats
from situated.core.jit import kernel


@kernel
def multiply_lanes(matrix: Floats, x: Floats) -> Floats:
    """Multiply each lane's column of `x` by `matrix`, summing from the first column to the last.

    Args:
        matrix: An array of shape (rows, columns). Its zeros are skipped, so that they pass on no NaN from `x`.
        x: An array of shape (columns, lanes).

    Returns:
        An array of shape (rows, lanes).
    """
    out = np.zeros((matrix.shape[0], x.shape[1]))
    for row in range(matrix.shape[0]):
        total = out[row]
        for column in range(matrix.shape[1]):
            weight = matrix[row, column]
            if weight == 0:
                continue
            values = x[column]
            for lane in range(len(total)):
                total[lane] += weight * values[lane]
    return out
