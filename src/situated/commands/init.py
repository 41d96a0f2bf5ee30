"""`init`: a starter study."""

import shutil
from contextlib import ExitStack
from pathlib import Path

from situated.core.errors import InputError, listing
from situated.core.paths import shown, user_path
from situated.core.writing import drafting, unwritten

_STARTER = Path(__file__).parents[1] / "study" / "starter"


def init(folder: str | Path = ".", *, overwrite: bool = False, plant: bool = False) -> list[Path]:
    """Write a starter study and its controller, and return their paths. A `plant` study needs no other file."""
    sources = {"study.toml": "plant.toml"} if plant else {name: name for name in ("study.toml", "controller.py")}
    targets = [user_path(folder) / name for name in sources]
    if (taken := [path for path in targets if path.exists()]) and not overwrite:
        raise InputError(
            f"there is already {listing(map(shown, taken))}. Name another folder, or replace with --overwrite."
        )
    try:
        targets[0].parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise unwritten(f"to {folder}", error, "Name another folder") from None
    with ExitStack() as drafts:  # neither takes its place until both are whole
        for target in targets:
            shutil.copyfile(_STARTER / sources[target.name], drafts.enter_context(drafting(target)))
    return targets
