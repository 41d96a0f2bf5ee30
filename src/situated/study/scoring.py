"""A study for `score`: a success rule, requirements and perhaps a `[log]`, and nothing to run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from situated.analysis.requirements import Requirement, parse_requirements
from situated.core.component import Component, Table, parse
from situated.core.errors import InputError, prefix_errors
from situated.core.times import Clock, ProvisionalClock, is_time
from situated.logs.describing import LogStudy
from situated.logs.layout import Layout
from situated.scoring.rule import Rule
from situated.scoring.rules import RULES, parse_rule
from situated.study import files
from situated.study.declaration import StudyKeys
from situated.study.model import expand_shorthands
from situated.study.overrides import apply_overrides
from situated.study.sections import require_section


class ScoringKeys(Component):
    """The top-level keys of a study that only scores."""

    name: str | None = None
    reference: str | None = None
    """The arm that others are set against. Default: the first by name."""
    log: dict[str, Any] | None = None
    success: Any = None
    metrics: dict[str, Any] = Field(default_factory=dict)
    require: Any = Field(default_factory=list)


_RESCORED_KEYS = ("success", "metrics", "require")
"""All that scoring evidence again can change."""


class Scoring:
    """A validated study for scoring a log, or for scoring evidence again.

    Args:
        source: A study's file, a bundled name or its keys. With None, evidence keeps its own rule but for `changes`.
        changes: Values to set, by dotted path.
        stored: The study of the evidence that is to be scored again, or None for a log.
    """

    def __init__(
        self,
        source: str | Path | Mapping[str, Any] | None,
        changes: Mapping[str, Any],
        stored: Mapping[str, Any] | None,
    ) -> None:
        self.folder = Path.cwd()
        """What paths in the study are relative to."""
        if not isinstance(source, str | Path):
            self._parse(source, changes, stored)
            return
        path = files.find_study(source)
        self.folder = path.absolute().parent
        with prefix_errors(source):
            self._parse({"name": path.stem} | files.read_toml(path), changes, stored)

    def _parse(
        self, study: Mapping[str, Any] | None, changes: Mapping[str, Any], stored: Mapping[str, Any] | None
    ) -> None:
        table = _keys_for_log(study, changes) if stored is None else _keys_for_evidence(study, changes, stored)
        keys = parse(ScoringKeys, table, "")
        if stored is None and keys.log is None:
            raise InputError("[log] is missing. Add it, to say which column is which.")
        if stored is not None and keys.log is not None:
            raise InputError("[log] is for a log's files, and this is evidence. Leave it out.")
        self._keys = keys
        self.name = keys.name if keys.name else "log"
        self.reference = keys.reference
        self.requirements: list[Requirement] = parse_requirements(keys.require)
        self.settles_by_time = isinstance(keys.success, dict) and is_time(keys.success.get("steps"))
        """Whether the rule gives its `steps` as a time."""
        self.rule = self.rule_by(ProvisionalClock())
        """The rule with placeholders for its times, since the period is not known yet."""
        if keys.log is not None:
            self.for_log(ProvisionalClock())  # This refuses a wrong [log] before any file is read.

    def rule_by(self, clock: Clock) -> Rule:
        """Give the success rule, with its times as steps of the `clock`."""
        return parse_rule(require_section("success", self._keys.success, RULES), self._keys.metrics, clock)

    def for_log(self, clock: Clock) -> LogStudy:
        """Give all that importing a log needs, with its times as steps of the `clock`."""
        layout = parse(Layout, clock.convert_to_steps(Layout, self._keys.log or {}, "log"), "log")
        return LogStudy(self.name, self.reference, layout, self.rule_by(clock), self.requirements, self.settles_by_time)


def _keys_for_log(study: Mapping[str, Any] | None, changes: Mapping[str, Any]) -> Table:
    """Give the keys by which a log is scored. In a study with a world, the keys for running it are dropped."""
    if study is None:
        raise InputError("a log needs a study, with [log] and [success]. Name one with --study.")
    keys = study if isinstance(study, Mapping) else {}
    table = apply_overrides(expand_shorthands(keys), expand_shorthands(changes))
    if "world" not in table:
        return table
    # One study may describe both the simulation and the real robot's log.
    keys_for_running = StudyKeys.model_fields.keys() - ScoringKeys.model_fields.keys()
    return {key: value for key, value in table.items() if key not in keys_for_running}


def _keys_for_evidence(study: Mapping[str, Any] | None, changes: Mapping[str, Any], stored: Mapping[str, Any]) -> Table:
    """Give the keys by which evidence is scored again. A new `study` inherits only the `stored` one's metrics."""
    if isinstance(study, Mapping):
        keys = {key: value for key, value in stored.items() if key == "metrics"}
        keys.update(study)
    else:
        keys = {key: value for key, value in stored.items() if key in _RESCORED_KEYS}
    table = apply_overrides(expand_shorthands(keys), expand_shorthands(changes))
    for path in changes:
        if path.partition(".")[0] not in _RESCORED_KEYS:
            raise InputError(
                f"--set {path}: scoring again can change only success, metrics and require. Use run for the rest."
            )
    # The study that was run may be given whole, with its rule edited.
    keys_for_running = {"controller", *stored} - {*_RESCORED_KEYS, "log"}
    return {key: value for key, value in table.items() if key not in keys_for_running}
