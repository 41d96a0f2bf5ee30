"""Rolling 64-bit digests of traces. They are part of the evidence format, so the arithmetic must not change."""

from typing import Any

import numpy as np

from situated.core.arrays import Bits, Floats, Ints, Mask
from situated.core.jit import interpretable_kernel, kernel_helper


@kernel_helper
def _fold_value(digest: Any, value: Any) -> Any:
    """Give the digest after one more number. -0.0 counts as 0.0, and every NaN as the same one.

    A round is one-to-one in the value, so traces that differ in a single number never share a digest.
    """
    is_number = value == value
    bits = np.float64(value + 0.0).view(np.uint64) if is_number else np.uint64(0x7FF8000000000000)
    bits ^= digest + np.uint64(0x9E3779B97F4A7C15)
    return (bits ^ (bits >> np.uint64(32))) * np.uint64(0xFF51AFD7ED558CCD)


@interpretable_kernel
def update_digests(digests: Bits, chosen: Mask, values: Floats) -> None:
    """Add one step's values to the digests of the chosen lanes, in place.

    Args:
        digests: An array of shape (lanes,).
        chosen: Which lanes to change, of the same shape.
        values: An array of shape (channels, lanes).
    """
    for channel in range(values.shape[0]):
        row = values[channel]
        for lane in range(len(row)):
            bits = _fold_value(digests[lane], row[lane])
            digests[lane] = bits if chosen[lane] else digests[lane]


@interpretable_kernel
def fold_rows(digests: Bits, owners: Ints, rows: Floats) -> None:
    """Add each stored step, in turn, to the digest of its episode, in place.

    Args:
        digests: An array of shape (episodes,).
        owners: Each step's index into `digests`, of shape (steps,).
        rows: An array of shape (steps, channels).
    """
    for place in range(len(owners)):
        for value in rows[place]:
            digests[owners[place]] = _fold_value(digests[owners[place]], value)
