"""What was fitted to a study's world, in the terms of a margin.

Two studies are involved: the fit's, through which the log was replayed, and the margin's.
"""

from collections.abc import Collection, Iterable
from pathlib import PurePath
from typing import Any

from situated.core.component import Table
from situated.core.fields import is_number
from situated.evidence.format import encode
from situated.identification.against.doubts import Obstacle, UnsimulatedPaths
from situated.identification.against.margins import MarginSide, MarginStudy, kind_of
from situated.identification.against.measured import MeasuredValue
from situated.identification.by_replay import FittedPaths
from situated.study.changes import Parts

_SYSTEM_KEYS = ("kind", "id", "num", "den", "a", "b", "c", "d", "continuous", "kwargs", "joints", "servo")
"""The keys of `[world]` that say which system it is, besides its parameters and its files."""
_SYSTEM_FILE_KEYS = ("model", "entry")
_KINDS_NOT_REPLAYED = ("noise", "dropout", "jitter", "stuck", "corrupt", "monitor", "operator")
_DELAYING_KINDS = ("delay", "inference")
_TIME_KEYS = ("ms", "steps")
_SAME_VALUE = 0.02
"""The share by which a fitted value may miss the margin's own, beyond its interval."""

_Equivalents = dict[str, float]
"""The paths at which one parameter may have been fitted, each with the factor that converts a value from there."""


def _is_world_parameter(path: str) -> bool:
    """Whether a path sets or scales a parameter of the world."""
    return ".set." in path or ".scale." in path


def _file_name(path: object) -> str | None:
    """Give a file's name without its folder, which may differ between studies of one system."""
    if isinstance(path, str):
        return PurePath(path).name
    return None


class FitConverter:
    """Expresses a fit's values in the terms of the margins that were found in a study."""

    def __init__(self, fit: FittedPaths, margin_study: MarginStudy) -> None:
        self._estimates = {path: finding.estimate for path, finding in fit.findings.items()}
        self._fit_study = fit.study
        self._margin_study = margin_study

    def is_measured(self, side: MarginSide) -> bool:
        """Whether the parameter that a margin varies was fitted, at its own path or at an equivalent one."""
        fitted_stage = self._fit_study.stack.get(side.path.rpartition(".")[0], {})
        if self._margin_study.find_scale(side) != fitted_stage.get("scale"):  # The two values are in different units.
            return False
        return self._find_fitted_value(side.path) is not None

    def convert(self, side: MarginSide, judged_sides: Collection[MarginSide]) -> list[MeasuredValue]:
        """Give the one fitted value at a margin's path. `judged_sides` has one side of each path that is judged."""
        value = self._find_fitted_value(side.path)
        assert value is not None
        if paths := self._list_unsimulated(side.path, [judged.path for judged in judged_sides]):
            value = value._replace(bars_inside=UnsimulatedPaths(paths))
        return [value._replace(bars_any_verdict=self._find_obstacle(side.path))]

    def _find_fitted_value(self, path: str) -> MeasuredValue | None:
        """Give what was fitted as a value at a path of the margin's study. None if no fitted path is equivalent."""
        for equivalent, factor in self._find_equivalents(path).items():
            if equivalent in self._estimates:
                return MeasuredValue(self._estimates[equivalent]).scaled(factor)
        return None

    def _find_equivalents(self, path: str) -> _Equivalents:
        """Give the equivalents of a path of the margin's study. The path itself comes first."""
        part, _, key = path.rpartition(".")
        step_ms = self._margin_study.step_ms
        if step_ms and key == "steps":
            return {path: 1.0, f"{part}.ms": 1 / step_ms}
        if step_ms and key == "ms":
            return {path: 1.0, f"{part}.steps": step_ms}
        if part.endswith((".set", ".scale")):
            return self._find_parameter_equivalents(part, key)
        return {path: 1.0}

    def _find_parameter_equivalents(self, part: str, parameter: str) -> _Equivalents:
        """Give the equivalents of a path that sets or scales one of the world's parameters.

        The parameter is what is set times what is scaled, and each study may declare its own of the two.
        """
        slot = part.partition(".")[0]
        other_part = f"{slot}.scale" if part.endswith(".set") else f"{slot}.set"
        divisor = self._value_in_margin_study(other_part, parameter)
        if not divisor:
            return {}
        return {
            f"{part}.{parameter}": self._value_in_fit(other_part, parameter) / divisor,
            f"{other_part}.{parameter}": self._value_in_fit(part, parameter) / divisor,
        }

    def _collect_equivalents(self, paths: Iterable[str]) -> set[str]:
        return {equivalent for path in paths for equivalent in self._find_equivalents(path)}

    def _value_in_fit(self, part: str, parameter: str) -> Any:
        """Give what a `set` or a `scale` part holds in the fit: as fitted, or else as declared, or else by default."""
        path = f"{part}.{parameter}"
        if path in self._estimates:
            return MeasuredValue(self._estimates[path]).value_or_zero
        declared = self._fit_study.stack.get(part, {})
        if parameter in declared:
            return declared[parameter]
        if part.endswith(".set"):
            return self._fit_study.physics.get(parameter, 1.0)
        return 1.0

    def _value_in_margin_study(self, part: str, key: str) -> Any:
        """Give what the margin's study declares at a key of a part, or else the value that changes nothing there."""
        declared = self._margin_study.stack.get(part, {})
        if key in declared:
            return declared[key]
        if part.endswith(".set"):
            nominal = self._fit_study.physics.get(key, 1.0)
            return self._margin_study.world.get("parameters", {}).get(key, nominal)
        if part.endswith(".scale") or key == "factor":
            return 1.0
        return 0.0

    def _find_obstacle(self, path: str) -> Obstacle | None:
        """Find a difference between the two studies by which the margin in a path says nothing of the fit."""
        if self._describe_system(self._fit_study.world) != self._describe_system(self._margin_study.world):
            return Obstacle.OTHER_WORLD
        if path.rpartition(".")[2] in _TIME_KEYS:
            fit_delays = self._select_other_delays(self._fit_study.stack, path)
            margin_delays = self._select_other_delays(self._margin_study.stack, path)
            if fit_delays != margin_delays:
                return Obstacle.OTHER_DELAYS
        return None

    def _describe_system(self, world: Table) -> object:
        """Give a value that is equal for two worlds if they are the same system.

        A parameter that was fitted is left out, since its declared value is only where the fit began.
        """
        fitted_names = {path.rpartition(".")[2] for path in self._estimates if _is_world_parameter(path)}
        parameters = {name: value for name, value in world.get("parameters", {}).items() if name not in fitted_names}
        structure = [world.get(key) for key in _SYSTEM_KEYS]
        files = [_file_name(world.get(key)) for key in _SYSTEM_FILE_KEYS]
        return encode([structure, parameters, files])

    def _select_other_delays(self, stack: Parts, varied_path: str) -> Parts:
        """Pick a stack's delays that are neither fitted nor varied."""
        free_paths = [varied_path, *self._estimates]
        delays = {}
        for part, keys in stack.items():
            is_free = any(path.startswith(f"{part}.") for path in free_paths)
            if kind_of(part, keys) in _DELAYING_KINDS and not is_free:
                delays[part] = keys
        return delays

    def _list_unsimulated(self, varied_path: str, judged_paths: Iterable[str]) -> list[str]:
        """List the paths, fitted or declared, at which the robot differs from the margin's study and has no margin."""
        paths_with_a_margin = self._collect_equivalents(judged_paths)
        fitted_paths = [
            path for path in self._estimates if path not in paths_with_a_margin and not self._is_simulated(path)
        ]
        fit_values = self._select_fixed_values(self._fit_study.stack, varied_path)
        margin_values = self._select_fixed_values(self._margin_study.stack, varied_path)
        declared_paths = [path for path, value in fit_values.items() if margin_values.get(path) != value]
        return fitted_paths + declared_paths

    def _is_simulated(self, fitted_path: str) -> bool:
        """Whether the margin's own study has the value that was fitted at a path."""
        part, _, key = fitted_path.rpartition(".")
        if key in _TIME_KEYS:  # That study may give the time in the other unit.
            declared = self._margin_study.stack.get(part, {})
            key = next((unit for unit in _TIME_KEYS if unit in declared), key)
        simulated = self._value_in_margin_study(part, key)
        fitted = self._find_fitted_value(f"{part}.{key}")
        if fitted is None or fitted.estimate is None or not is_number(simulated):
            return False
        tolerance = _SAME_VALUE * abs(simulated)
        low, high = fitted.estimate.interval
        return bool(low - tolerance <= simulated <= high + tolerance)

    def _select_fixed_values(self, stack: Parts, varied_path: str) -> Table:
        """Pick, by path, the values by which a stack changes a replay, apart from what is fitted or varied."""
        free_paths = self._collect_equivalents([varied_path, *self._estimates])
        # One free key frees its whole stage, but each of the world's parameters stands alone.
        free_parts = {path.rpartition(".")[0] for path in free_paths if not _is_world_parameter(path)}
        values = {}
        for part, keys in stack.items():
            if part in free_parts or kind_of(part, keys) in _KINDS_NOT_REPLAYED:
                continue
            for key, value in keys.items():
                if f"{part}.{key}" not in free_paths:
                    values[f"{part}.{key}"] = value
        return values
