"""What MuJoCo's counts of warnings say of whether its physics can be believed."""

from collections.abc import Sequence

import mujoco

UNSTABLE = [int(getattr(mujoco.mjtWarning, f"mjWARN_BAD{what}")) for what in ("QPOS", "QVEL", "QACC", "CTRL")]
"""The places in `MjData.warning` that count a blow-up. MuJoCo then goes back to the first pose, and carries on."""
FULL = [int(mujoco.mjtWarning.mjWARN_CONTACTFULL), int(mujoco.mjtWarning.mjWARN_CNSTRFULL)]
"""Those that count a full buffer. MuJoCo then leaves contacts or constraints out, and carries on."""
UNSOUND = UNSTABLE + FULL

_BLEW_UP = "MuJoCo's simulation became unstable (a shorter timestep may settle it)"
_WAS_FULL = "MuJoCo's buffer for contacts and constraints was full (give the model more <size memory>)"


def cause_of_warnings(counts: Sequence[int]) -> str | None:
    """Why the physics was wrong, or None if it was sound. `counts` has a number for each kind of warning."""
    if any(counts[kind] for kind in FULL):
        return _WAS_FULL
    if any(counts[kind] for kind in UNSTABLE):
        return _BLEW_UP
    return None


def cause_of_error(message: str) -> str:
    """The same for an error that MuJoCo raised. Its details are left out, so that one fault is one cause."""
    if "out of memory" in message:
        return _WAS_FULL
    first_line = message.strip().partition("\n")[0]
    return f"MuJoCo stopped with an error ({first_line})"
