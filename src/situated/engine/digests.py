"""Rolling 64-bit digests of traces. They are part of the evidence format, so the arithmetic must not change."""

import numpy as np

from situated.core.arrays import Bits, Floats, Mask
from situated.core.jit import kernel


@kernel
def fold(digests: Bits, chosen: Mask, values: Floats) -> None:
    """Add each chosen lane's values to its digest. -0.0 counts as 0.0, and every NaN as the same one.

    A round is one-to-one in the value, so traces that differ in a single number never share a digest.
    """
    for channel in range(values.shape[0]):
        row = values[channel]
        for lane in range(len(row)):
            value = row[lane] + 0.0
            bits = np.float64(value).view(np.uint64) if value == value else np.uint64(0x7FF8000000000000)
            bits ^= digests[lane] + np.uint64(0x9E3779B97F4A7C15)
            bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xFF51AFD7ED558CCD)
            digests[lane] = bits if chosen[lane] else digests[lane]
