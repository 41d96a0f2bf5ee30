"""A study for `score`: a success rule, requirements and perhaps a `[log]`, and nothing to run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from situated.analysis.requirements import Requirement, parse_requirements
from situated.core.component import Component, parse
from situated.core.errors import InputError, located
from situated.core.times import Clock, ProvisionalClock, is_time
from situated.logs.describing import LogStudy
from situated.logs.layout import Layout
from situated.scoring.rule import Rule
from situated.scoring.rules import RULES, parse_rule
from situated.study import files
from situated.study.declaration import StudyKeys, required
from situated.study.model import as_in_a_file
from situated.study.overrides import overridden


class ScoringKeys(Component):
    name: str | None = None
    reference: str | None = None
    """The arm that others are set against. Default: the first by name."""
    log: dict[str, Any] | None = None
    success: Any = None
    metrics: dict[str, Any] = Field(default_factory=dict)
    require: Any = Field(default_factory=list)


_SCORING = ("success", "metrics", "require")


class Scoring:
    def __init__(
        self,
        source: str | Path | Mapping[str, Any] | None,
        changes: Mapping[str, Any],
        stored: Mapping[str, Any] | None,
    ) -> None:
        """`stored` is the study of the evidence that is to be scored again, if it is evidence and not a log."""
        path = files.find(source) if isinstance(source, str | Path) else None
        self.folder = path.absolute().parent if path else Path.cwd()
        with located(source if path else None):
            given = {"name": path.stem} | files.read(path) if path else source
            if given is None and stored is None:
                raise InputError("a log needs a study, with [log] and [success]. Name one with --study.")
            kept = {key: value for key, value in (stored or {}).items() if key in _SCORING}
            if isinstance(given, Mapping):
                kept = {key: kept[key] for key in kept.keys() & {"metrics"}} | dict(given)
            table = overridden(as_in_a_file(kept), as_in_a_file(changes))
            if stored is not None:  # the study that was run may be given whole, with its rule edited
                ignored = {key for key in table if key in ("controller", *stored) and key not in (*_SCORING, "log")}
                if moved := [path for path in changes if path.partition(".")[0] not in _SCORING]:
                    raise InputError(
                        f"--set {moved[0]}: scoring again can change only success, metrics and require. Use run for "
                        "the rest."
                    )
                table = {key: value for key, value in table.items() if key not in ignored}
            elif "world" in table:  # one study may describe both the simulation and the real robot's log
                table = {
                    key: value
                    for key, value in table.items()
                    if key in ScoringKeys.model_fields or key not in StudyKeys.model_fields
                }
            self._keys = keys = parse(ScoringKeys, table, "")
            if (keys.log is None) == (stored is None):
                raise InputError(
                    "[log] is missing. Add it, to say which column is which."
                    if stored is None
                    else "[log] is for a log's files, and this is evidence. Leave it out."
                )
            self.name, self.reference = keys.name or "log", keys.reference
            self.requirements: list[Requirement] = parse_requirements(keys.require)
            self.settles_by_time = isinstance(keys.success, dict) and is_time(keys.success.get("steps"))
            self.rule = self.rule_by(ProvisionalClock())
            """Its times are stand-ins, since the period is not known yet."""
            if keys.log is not None:
                self.for_log(ProvisionalClock())

    def rule_by(self, clock: Clock) -> Rule:
        return parse_rule(required("success", self._keys.success, RULES), self._keys.metrics, clock)

    def for_log(self, clock: Clock) -> LogStudy:
        layout = parse(Layout, clock.in_steps(Layout, self._keys.log or {}, "log"), "log")
        return LogStudy(self.name, self.reference, layout, self.rule_by(clock), self.requirements, self.settles_by_time)
