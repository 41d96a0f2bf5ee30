"""Rolling 64-bit digests of traces. They are part of the evidence format, so the arithmetic must not change."""

import numpy as np

from situated.core.arrays import Bits, Floats, Ints, Mask
from situated.core.jit import kernel


@kernel
def fold(digests: Bits, index: Ints, chosen: Mask, values: Floats) -> None:
    """Add each chosen lane's values to its digest. -0.0 counts as 0.0, and every NaN as the same one."""
    for channel in range(values.shape[0]):
        for lane in range(values.shape[1]):
            value = values[channel, lane] + 0.0
            place = np.uint64(index[lane])
            bits = np.float64(value).view(np.uint64) if value == value else np.uint64(0x7FF8000000000000)
            bits = (digests[place] + np.uint64(0x9E3779B97F4A7C15)) ^ bits
            bits = (bits ^ (bits >> np.uint64(33))) * np.uint64(0xFF51AFD7ED558CCD)
            bits = (bits ^ (bits >> np.uint64(33))) * np.uint64(0xC4CEB9FE1A85EC53)
            if chosen[lane]:
                digests[place] = bits ^ (bits >> np.uint64(33))
