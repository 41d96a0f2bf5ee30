"""Estimates and fits, as the answer's JSON has them."""

from typing import Any

from situated.identification.uncertainty import Estimate, Quality


def value_of(estimate: Estimate | None) -> float | None:
    return estimate.value if estimate else None


def interval_of(estimate: Estimate | None) -> list[float] | None:
    return [float(end) for end in estimate.interval] if estimate else None


def fit_of(quality: Quality | None) -> dict[str, Any] | None:
    return {"explained": quality.explained, "held_out": quality.held_out._asdict()} if quality else None
