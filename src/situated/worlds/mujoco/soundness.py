"""What MuJoCo's warnings and errors say of whether its physics can be believed."""

from collections.abc import Sequence

import mujoco

UNSTABLE_WARNINGS = [
    int(mujoco.mjtWarning.mjWARN_BADQPOS),
    int(mujoco.mjtWarning.mjWARN_BADQVEL),
    int(mujoco.mjtWarning.mjWARN_BADQACC),
    int(mujoco.mjtWarning.mjWARN_BADCTRL),
]
"""The places in `MjData.warning` that count a blow-up. MuJoCo then goes back to the first pose, and carries on."""
FULL_BUFFER_WARNINGS = [int(mujoco.mjtWarning.mjWARN_CONTACTFULL), int(mujoco.mjtWarning.mjWARN_CNSTRFULL)]
"""The places in `MjData.warning` that count a full buffer. MuJoCo drops contacts or constraints, and carries on."""
UNSOUND_WARNINGS = UNSTABLE_WARNINGS + FULL_BUFFER_WARNINGS

_BLEW_UP = "MuJoCo's simulation became unstable (a shorter timestep may settle it)"
_WAS_FULL = "MuJoCo's buffer for contacts and constraints was full (give the model more <size memory>)"


def explain_warnings(counts: Sequence[int]) -> str | None:
    """Say why the physics was wrong, or give None if it was sound. `counts` has a number for each kind of warning."""
    if any(counts[kind] for kind in FULL_BUFFER_WARNINGS):
        return _WAS_FULL
    if any(counts[kind] for kind in UNSTABLE_WARNINGS):
        return _BLEW_UP
    return None


def explain_error(message: str) -> str:
    """Say why MuJoCo raised an error. Its details are left out, so that one fault is one cause."""
    if "out of memory" in message:
        return _WAS_FULL
    first_line, _, _ = message.strip().partition("\n")
    return f"MuJoCo stopped with an error ({first_line})"
