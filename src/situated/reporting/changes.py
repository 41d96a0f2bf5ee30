"""What an arm changes, in a reader's words and in physical units."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from situated.analysis.stacks import has_own_world, is_idle
from situated.core.text import format_count, truncate
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence
from situated.reporting.phrases import Phrases, Table

_MOST_PHRASES = 4
_FEW_PARTS = 2
"""Among more changed parts than this, as on a sampled arm, those that do nothing would hide the others."""


def _does_nothing(path: str, stage: Table | None) -> bool:
    """Say whether a stage's keys alone show that it has no effect.

    A removal, a monitor and an operator always count as having one.
    """
    if stage is None or "." not in path:
        return False
    kind = stage.get("kind", path.partition(".")[2])
    if kind == "recode":
        return all(str(old) == str(new) for old, new in stage["map"].items())
    return is_idle(kind, stage)


def _changed_keys_by_part(edits: Table, stack: Table) -> dict[str, list[str]]:
    """Group some edits by the part of the stack that each is in. An edit is of one key, or of a whole part."""
    changed_keys: dict[str, list[str]] = {}
    for path, value in edits.items():
        part, _, key = path.rpartition(".")
        if part in stack and path not in stack:
            changed_keys.setdefault(part, []).append(key)
        elif isinstance(value, Mapping):
            changed_keys.setdefault(path, []).extend(value)
        else:
            changed_keys.setdefault(path, [])
    return changed_keys


def _spells_out_values(arm: str) -> bool:
    """Say whether an arm's name is made of its values, as in a sweep or a grid."""
    return "=" in arm


@dataclass(frozen=True)
class Changes:
    """Puts the arms of some evidence into words. Call it with an arm's name."""

    arms: Mapping[str, ArmRecord] = field(default_factory=dict)
    dt: float | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    """The units of a robot's sensors, by the key of the reading."""
    _descriptions: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        world = evidence.world
        units = world.units if world.is_robot else {}
        return cls(evidence.declared_arms, world.dt, units)

    def __call__(self, arm: str) -> str:
        """Say what an arm changes. The text is empty for the reference, for an arm of a log and for an unknown name."""
        if arm not in self.arms:
            return ""
        if arm not in self._descriptions:
            record = self.arms[arm]
            # An arm with its own world may have another step length, so its times stay in steps.
            changes = replace(self, dt=None) if has_own_world(record) else self
            in_full = _spells_out_values(arm)
            self._descriptions[arm] = changes.describe_edits(record["changes"], record["stack"], in_full=in_full)
        return self._descriptions[arm]

    def describe_edits(self, edits: Table, stack: Table, *, in_full: bool = False) -> str:
        """Say what some edits do, as phrases joined by "plus".

        Args:
            edits: The new values, by path.
            stack: The stack that they lead to.
            in_full: Whether to give a stage's secondary keys even where a key that its phrase covers has changed too.
        """
        changed_keys = _changed_keys_by_part(edits, stack)
        parts = list(changed_keys)
        if len(parts) > _FEW_PARTS:
            acting_parts = [part for part in parts if not _does_nothing(part, stack.get(part))]
            if acting_parts:
                parts = acting_parts

        wording = Phrases(self.dt, self.units)
        phrases: list[str] = []
        for part in parts:
            phrases += wording.of_part(part, stack, changed_keys[part], in_full=in_full)
        left_over = len(phrases) - _MOST_PHRASES
        if left_over > 1:  # "1 more change" would be no shorter than its phrase
            phrases = [*phrases[:_MOST_PHRASES], format_count(left_over, "more change")]
        return " plus ".join(phrases)

    def open_sentence(self, arm: str) -> str:
        """Give the start of a sentence about an arm, such as 'With 20 ms of sensor delay ("late")'."""
        description = self(arm)
        if not description:
            return f'In "{truncate(arm)}"'
        if _spells_out_values(arm):
            return f"With {description}"
        return f'With {description} ("{truncate(arm)}")'
