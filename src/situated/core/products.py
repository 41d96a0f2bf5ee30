"""A matrix product whose bits do not depend on the batch, as those of NumPy's `@` do."""

import numpy as np

from situated.core.arrays import Floats
from situated.core.jit import kernel


@kernel
def times(matrix: Floats, x: Floats) -> Floats:
    """`matrix` times each lane's column of `x`, summed from the first column to the last."""
    out = np.zeros((matrix.shape[0], x.shape[1]))
    for row in range(matrix.shape[0]):
        total = out[row]
        for column in range(matrix.shape[1]):
            weight, values = matrix[row, column], x[column]
            for lane in range(len(total) if weight else 0):
                total[lane] += weight * values[lane]
    return out
