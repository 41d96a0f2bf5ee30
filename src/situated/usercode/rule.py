"""A success rule, or a metric, that is the user's own function of an episode's steps."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from situated.core.arrays import as_flag
from situated.core.errors import InputError, prefix_errors
from situated.evidence.derived import split_steps
from situated.evidence.format import FACTS, METRIC_VALUES
from situated.scoring.metrics.named import NamedMetric
from situated.scoring.rescoring import UserFunctions
from situated.scoring.rule import Rule
from situated.usercode.faults import describe_error, user_faults
from situated.usercode.loading import UserCode

RuleFunction = Callable[[pl.DataFrame], Any]
"""The user's function of one episode's steps."""

_DECIDED_ENDS = ("error", "aborted", "diverged")
"""The ends that decide an episode's outcome whatever the rule would say."""


def load_rule(rule: Rule, code: UserCode) -> UserFunctions:
    """Load and fingerprint the user's functions that a success rule and its metrics name."""
    functions: dict[str, RuleFunction] = {}
    fingerprint: dict[str, str] = {}
    for path, entry in rule.entries().items():
        with prefix_errors(path):
            functions[path] = code.load(entry)
            if not callable(functions[path]):
                raise InputError("entry must name a function of an episode's steps.")
        prefix = "" if path == "success" else f"{path}: "
        for name, digest in code.fingerprint(entry).items():
            fingerprint[prefix + name] = digest
    ask = partial(_ask_all, rule, functions) if functions else None
    return UserFunctions(ask, fingerprint)


def _ask_all(
    rule: Rule, functions: dict[str, RuleFunction], episodes: pl.DataFrame, steps: pl.DataFrame
) -> pl.DataFrame:
    """Give `episodes` with the functions' answers. `steps` has all of their steps, in order."""
    for index, (name, metric) in enumerate(rule.named_metrics.items()):
        if function := functions.get(f"metrics.{name}"):
            episodes = _ask_metric(function, name, index, metric, episodes, steps)
    if "success" in functions:
        episodes = _ask_rule(functions["success"], episodes, steps)
    return episodes


def _ask_metric(
    function: RuleFunction, name: str, index: int, metric: NamedMetric, episodes: pl.DataFrame, steps: pl.DataFrame
) -> pl.DataFrame:
    """Fill in one metric, which is at `index` among each episode's values. A fault becomes the episode's reason."""
    values = episodes[METRIC_VALUES].to_list()
    reasons = episodes["reason"].to_list()
    for row, episode_steps in enumerate(split_steps(episodes, steps)):
        if values[row][index] is None:  # The episode broke, or ended before the metric's window.
            continue
        try:
            answer = function(episode_steps[metric.start : metric.stop])
            is_number = isinstance(answer, Real | np.bool_ | np.ndarray) and np.asarray(answer).size == 1
            if is_number:
                values[row][index] = float(np.asarray(answer).item())
            else:
                values[row][index] = None
        except user_faults() as error:
            reasons[row] = f"the metric {name} raised {describe_error(error)}"
            continue
        if answer is not None and not is_number:
            reasons[row] = f"the metric {name} gave a {type(answer).__name__} where a number or None belonged"
    return episodes.with_columns(
        pl.Series(METRIC_VALUES, values, FACTS[METRIC_VALUES]), pl.Series("reason", reasons, dtype=pl.String)
    )


def _ask_rule(function: RuleFunction, episodes: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """Ask the success rule about each episode whose outcome depends on it. A fault becomes the episode's reason."""
    answers: list[bool | None] = [None] * episodes.height
    reasons = episodes["reason"].to_list()
    for row, (end, episode_steps) in enumerate(zip(episodes["end"], split_steps(episodes, steps), strict=True)):
        if end in _DECIDED_ENDS:
            continue
        try:
            answer = function(episode_steps)
        except user_faults() as error:
            reasons[row] = f"the success rule raised {describe_error(error)}"
            continue
        answers[row] = as_flag(answer)
        if answer is not None and answers[row] is None:
            reasons[row] = f"the success rule gave a {type(answer).__name__} where True, False or None belonged"
    return episodes.with_columns(
        pl.Series("rule_answer", answers, dtype=pl.Boolean), pl.Series("reason", reasons, dtype=pl.String)
    )
