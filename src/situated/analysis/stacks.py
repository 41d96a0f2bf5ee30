"""What follows from an arm's stack as the manifest declares it: whether it draws, and when it disturbs."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from situated.analysis.drawn import list_draws
from situated.core.draws import Draw, find_distributions, join_path, list_corners, parse_source, put_values
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence

StageTable = Mapping[str, Any]
"""A stage's keys, as the study declares them, with times in steps."""

KEYS_OF_EVERY_STAGE = ("kind", "channels", "start", "stop", "duration")

_NEUTRAL: dict[str, dict[str, float]] = {
    "backlash": {"width": 0},
    "bias": {"offset": 0},
    "blur": {"sigma": 0},
    "brightness": {"factor": 1},
    "corrupt": {"rate": 0},
    "deadband": {"width": 0},
    "delay": {"steps": 0, "ms": 0},
    "drift": {"rate": 0},
    "dropout": {"rate": 0},
    "gain": {"factor": 1},
    "inference": {"steps": 0, "ms": 0},
    "lag": {"keep": 0, "ms": 0},
    "limit": {"min": -np.inf, "max": np.inf},
    "noise": {"std": 0},
    "occlude": {"share": 0},
    "push": {"size": 0, "force": 0, "torque": 0},
    "quantise": {"size": 0},
    "rate": {"every": 1},
    "shift": {"pixels": 0},
    "slew": {"per_second": np.inf},
}
"""By kind, the values at which a stage has zero strength."""
_CHANCE_KEYS = {"corrupt": "rate", "dropout": "rate", "occlude": "share"}
"""By kind, the key of a stage that surely draws unless that key is 0 or 1."""
_DEFAULT_WINDOW = 2
"""A monitor's `window`, in steps, where the study gives none."""


class ActingStage(NamedTuple):
    """A stage that is not known to have zero strength."""

    path: str
    kind: str
    table: StageTable


class Disturbance(NamedTuple):
    """A stage that begins to act during an episode. Its times are in steps."""

    path: str
    first: int
    """Its earliest start."""
    drawn: int | None
    """Where an episode's `realised` has its start, if that is drawn."""
    length: int | None
    stop: int | None
    """With neither this nor a length, it lasts to the end."""
    is_sure: bool
    """False if it may have zero strength, which only the world's own values could tell."""


def acting_stages(arm: ArmRecord) -> Iterator[ActingStage]:
    """Give each of an arm's stages that is not known to have zero strength."""
    for path, table in arm["stack"].items():
        if "." in path and path != "world.kwargs":
            kind = table.get("kind", path.partition(".")[2])
            if not is_idle(kind, table):
                yield ActingStage(path, kind, table)


def has_own_world(arm: ArmRecord) -> bool:
    """Say whether an arm changes how the world is built, so that its steps may not last as long as the reference's."""
    return any(path.startswith("world.kwargs") for path in arm["changes"])


def list_extreme_tables(stage: StageTable) -> list[StageTable]:
    """List a stage's table at the extremes of what it draws, or as it is if it draws nothing.

    What it passes on to the user's code is left as it is.
    """
    draws = {}
    for keys, distribution in find_distributions(stage).items():
        if "entry" not in stage or keys[0] in (*KEYS_OF_EVERY_STAGE, "threshold"):
            path = join_path("", keys)
            draws[keys] = Draw(path, parse_source(distribution, path))
    if not draws:
        return [stage]
    corners = list_corners(list(draws.values()))
    return [put_values(stage, {keys: values[draw.path] for keys, draw in draws.items()}) for values in corners]


def _start_range(stage: StageTable) -> tuple[int, int]:
    """Give the earliest and the latest step on which a stage may start. Only that range may be drawn in it."""
    start = stage.get("start") or 0
    if isinstance(start, Mapping):
        earliest, latest = start["uniform"]
        return int(earliest), int(latest)
    return int(start), int(start)


def _extra_delays(stage: StageTable) -> set[float]:
    """Give the values that a stage's jitter names, leaving out any that it gives no weight."""
    jitter = stage.get("jitter")
    if not jitter:
        return {0}
    if isinstance(jitter, Mapping):
        return {value for value, weight in zip(jitter["values"], jitter["weights"], strict=True) if weight}
    return set(jitter)


def is_idle(kind: str, stage: StageTable) -> bool:
    """Say whether a stage is known from its keys alone to have zero strength, whatever it draws."""
    return all(_has_zero_strength(kind, table) for table in list_extreme_tables(stage))


def _has_zero_strength(kind: str, stage: StageTable) -> bool:
    if kind == "stuck":  # On its first step it holds that step's own value.
        earliest, _ = _start_range(stage)
        return bool(stage.get("duration") == 1 or stage.get("stop") == earliest + 1)
    if kind == "scale":
        return all(value == 1 for key, value in stage.items() if key not in KEYS_OF_EVERY_STAGE)
    if kind == "remap":
        return _is_identity(stage)
    if kind not in _NEUTRAL or _extra_delays(stage) != {0}:
        return False
    for key, neutral in _NEUTRAL[kind].items():
        if stage.get(key) is not None and not np.all(np.equal(stage[key], neutral)):
            return False
    return True


def _is_identity(remap: StageTable) -> bool:
    key = "matrix" if remap.get("order") is None else "order"
    mapping = np.atleast_1d(remap[key])
    if mapping.ndim == 1:
        return np.array_equal(mapping, np.arange(len(mapping)))
    return np.array_equal(mapping, np.eye(len(mapping)))


def _is_random(arm: ArmRecord) -> bool:
    """Say whether an arm's stack is known to differ from one seed to the next."""
    if any(draw.varies for draw in list_draws(arm)):
        return True
    return any(_draws(stage._replace(table=list_extreme_tables(stage.table)[0])) for stage in acting_stages(arm))


def _draws(stage: ActingStage) -> bool:
    """Say whether a stage that holds no distribution is known to make random draws."""
    earliest, latest = _start_range(stage.table)
    if earliest < latest or stage.kind == "noise":
        return True
    if stage.kind == "push":
        return bool(stage.table.get("direction") == "random")
    if stage.kind in _CHANCE_KEYS:
        return bool(np.any(np.mod(stage.table[_CHANCE_KEYS[stage.kind]], 1)))
    return stage.kind == "delay" and len(_extra_delays(stage.table)) > 1


def _user_code(arm: ArmRecord) -> set[str]:
    """Give, as text, each table of an arm that names the user's code. An operator's fallback controller is one."""
    tables = [table for path, table in arm["stack"].items() if path != "world.kwargs"]
    if "operator" in arm["stack"]:
        tables.append(arm["stack"]["operator"].get("controller"))
    return {repr(table) for table in tables if isinstance(table, Mapping) and table.get("entry")}


def find_surely_random(evidence: Evidence, controller: str, arms: list[str]) -> list[str]:
    """Pick the arms on which something other than the world is known to draw.

    A draw from a global generator is no proof, since an environment may make one after seeding it with a constant.
    """
    code = {name: _user_code(arm) for name, arm in evidence.declared_arms.items()}
    all_code = set[str]().union(*code.values())
    # The run notes that some code asked for keyed draws, and not which. An arm that has all of the code has that too.
    draws_keyed = evidence.repeatability[controller].draws_keyed
    random_arms = []
    for name in arms:
        code_draws = draws_keyed and code[name] == all_code
        if code_draws or _is_random(evidence.declared_arms[name]):
            random_arms.append(name)
    return random_arms


def disturbances_of(arm: ArmRecord) -> Iterator[Disturbance]:
    """Give each of an arm's pushes, and each of its other stages that has a start.

    The length and the stop of one that draws them are only an example. `arms_as_drawn` gives each episode's own.
    """
    for stage in acting_stages(arm):
        if stage.kind != "push" and stage.table.get("start") is None:
            continue
        drawn = None
        if [stage.path, "start"] in arm["quantities"]:
            drawn = 2 * arm["quantities"].index([stage.path, "start"])  # Each quantity has a total and a count.
        table = min(list_extreme_tables(stage.table), key=_start_range)
        earliest, _ = _start_range(table)
        stop = table.get("stop")
        yield Disturbance(
            path=stage.path,
            first=earliest,
            drawn=drawn,
            length=_length_of(stage._replace(table=table)),
            stop=_as_steps(stop),
            is_sure=stage.kind not in ("set", "recode"),
        )


def _length_of(stage: ActingStage) -> int | None:
    """Give the steps for which a disturbance lasts, or None if it lasts to its stop or to the episode's end."""
    table = stage.table
    if stage.kind == "push":
        if table.get("every"):  # It lasts from its first push to its last.
            return None
        if table.get("size") is not None or not (table.get("duration") or table.get("stop")):
            return 1
    return _as_steps(table.get("duration"))


def _as_steps(declared: float | None) -> int | None:
    return int(declared) if declared else None


def grace_of(arm: ArmRecord) -> int:
    """Count the steps after its last for which a disturbance explains the alarms of the arm's monitor.

    If the arm draws any value, it must be given as one episode had it.
    """
    monitor = arm["stack"]["monitor"]
    grace = monitor.get("window", _DEFAULT_WINDOW)
    signals = monitor.get("sees") or [monitor.get("reads")]
    if "observed" in signals:  # That signal shows a disturbance only after the sensor's delay.
        grace += arm["sensor_delay"]
    return int(grace)
