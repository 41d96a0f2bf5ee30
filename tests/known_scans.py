"""Studies of one step whose true rates are known in closed form, for whole scans."""

import shutil
from pathlib import Path

import situated

BIAS = {"path": "actuator.bias.offset", "from": 0, "to": 4, "expected": 0.5}
GAIN = {"path": "actuator.gain.factor", "from": 1, "to": 5, "expected": 1.2}
NOISY = {"sensor.noise.std": 0.1}
DEAR_LANES = 1000
"""Episodes are dear for a scan if no more than this many run at once."""


def one_step(faults, stack=None, *, is_dear=True, **keys):
    """A tracker that must land within 1 of its target, and lands at 1 + bias - gain (1 + noise)."""
    defaults = {
        "world": "tracker",
        "controller": {"kind": "proportional", "gain": 1},
        "success": {"kind": "final", "tolerance": 1},
        "horizon": 1,
        "scan": faults,
        "stack": stack or {},
    }
    if is_dear:
        defaults["lanes"] = DEAR_LANES
    return situated.Study(**defaults | keys)


def scan_one_step(faults, stack=None, folder=None, *, options=None, **keys):
    """Scan such a study for just those faults."""
    options = {"only": list(faults), "workers": 0} | (options or {})
    return situated.scan(one_step(faults, stack, **keys), folder, **options)


def scan_once(folders, faults, stack=None, **keys):
    """Make a scan that a module's tests share."""
    folder = folders.mktemp("scan") / "out"
    return scan_one_step(faults, stack, folder, **keys).with_keys({"folder": folder})


def copy_scan(answer, name="out"):
    """Copy a shared scan's folder into the test's own, where it may be changed."""
    return shutil.copytree(answer["folder"], Path(name))
