"""A success rule, or a metric, that is the user's own function of an episode's steps."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import as_flag
from situated.core.errors import InputError, located
from situated.evidence.derived import split_steps
from situated.evidence.format import FACTS, METRIC_VALUES
from situated.scoring.metrics.named import NamedMetric
from situated.scoring.rescoring import OwnRule
from situated.scoring.rule import Rule
from situated.usercode.faults import describe, user_faults
from situated.usercode.loading import UserCode

RuleFunction = Callable[[pl.DataFrame], Any]


def load_rule(rule: Rule, code: UserCode) -> OwnRule:
    functions, fingerprint = {}, dict[str, str]()
    for path, entry in rule.entries().items():
        with located(path):
            functions[path] = code.load(entry)
            if not callable(functions[path]):
                raise InputError("entry must name a function of an episode's steps.")
        own = code.fingerprint(entry)
        fingerprint |= own if path == "success" else {f"{path}: {name}": value for name, value in own.items()}
    return OwnRule(partial(_ask, rule, functions) if functions else None, fingerprint)


def _ask(rule: Rule, functions: dict[str, RuleFunction], episodes: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """`episodes` with the functions' answers. `steps` has all of theirs, in order."""
    for index, (name, metric) in enumerate(rule.named_metrics.items()):
        if function := functions.get(f"metrics.{name}"):
            episodes = _ask_metric(function, name, index, metric, episodes, steps)
    return _ask_rule(functions["success"], episodes, steps) if "success" in functions else episodes


def _ask_metric(
    function: RuleFunction, name: str, index: int, metric: NamedMetric, episodes: pl.DataFrame, steps: pl.DataFrame
) -> pl.DataFrame:
    values, reasons = episodes[METRIC_VALUES].to_list(), episodes["reason"].to_list()
    for row, rows in enumerate(split_steps(episodes, steps)):
        if values[row][index] is None:  # it broke, or ended before the window
            continue
        try:
            answer = function(rows[metric.start : metric.stop])
            is_figure = isinstance(answer, Real | np.bool_ | np.ndarray) and np.asarray(answer).size == 1
            values[row][index] = float(np.asarray(answer).item()) if is_figure else None
        except user_faults() as error:
            reasons[row] = f"the metric {name} raised {describe(error)}"
            continue
        if answer is not None and not is_figure:
            reasons[row] = f"the metric {name} gave a {type(answer).__name__} where a number or None belonged"
    return episodes.with_columns(
        pl.Series(METRIC_VALUES, values, FACTS[METRIC_VALUES]), pl.Series("reason", reasons, dtype=pl.String)
    )


def _ask_rule(function: RuleFunction, episodes: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """It is asked about each episode whose outcome depends on it."""
    answers: list[bool | None] = [None] * episodes.height
    reasons = episodes["reason"].to_list()
    for index, (end, rows) in enumerate(zip(episodes["end"], split_steps(episodes, steps), strict=True)):
        if end in ("error", "aborted", "diverged"):
            continue
        try:
            answer = function(rows)
        except user_faults() as error:
            reasons[index] = f"the success rule raised {describe(error)}"
            continue
        answers[index] = as_flag(answer)
        if answer is not None and answers[index] is None:
            reasons[index] = f"the success rule gave a {type(answer).__name__} where True, False or None belonged"
    return episodes.with_columns(
        pl.Series("rule_answer", answers, dtype=pl.Boolean), pl.Series("reason", reasons, dtype=pl.String)
    )
