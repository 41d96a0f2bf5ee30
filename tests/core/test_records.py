import math
from dataclasses import dataclass
from typing import Any, Literal

import pytest

from situated.core.records import Record, from_json, inline, keyed, optional


@dataclass(frozen=True, kw_only=True)
class Edge(Record):
    start: int | float = keyed("from")
    verdict: Literal["pass", "fail"]
    bounds: tuple[float, float] | None
    reason: str | None = optional()


@dataclass(frozen=True, kw_only=True)
class Stated(Record):
    conditions: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Findings(Record):
    name: str
    stated: Stated = inline()
    edges: dict[str, list[Edge]]
    added_later: int = 0


FINDINGS = Findings(
    name="rig",
    stated=Stated(conditions={"lens": "none"}),
    edges={
        "delay": [
            Edge(start=2, verdict="pass", bounds=(0.5, math.inf)),
            Edge(start=2.5, verdict="fail", bounds=None, reason="late"),
        ]
    },
)
KEYS = {
    "name": "rig",
    "conditions": {"lens": "none"},
    "edges": {
        "delay": [
            {"from": 2, "verdict": "pass", "bounds": [0.5, math.inf]},
            {"from": 2.5, "verdict": "fail", "bounds": None, "reason": "late"},
        ]
    },
    "added_later": 0,
}


def test_a_record_gives_its_keys_in_the_order_of_its_fields():
    assert repr(FINDINGS.to_json()) == repr(KEYS)


def test_a_record_is_read_back_with_whole_numbers_still_whole():
    assert repr(from_json(Findings, KEYS)) == repr(FINDINGS)


def test_the_keys_of_another_release_are_read():
    older = {key: value for key, value in KEYS.items() if key != "added_later"} | {"dropped_since": 1}
    assert from_json(Findings, older) == FINDINGS


def test_keys_that_describe_no_such_record_are_refused():
    with pytest.raises(ValueError, match="verdict"):
        from_json(Edge, {"from": 1, "verdict": "perhaps", "bounds": None})
