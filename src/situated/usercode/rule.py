"""A success rule that is the user's own function of an episode's steps."""

from collections.abc import Callable
from typing import Any

import polars as pl

from situated.core.arrays import as_flag
from situated.core.errors import InputError, located
from situated.evidence.derived import split_steps
from situated.usercode.faults import describe, user_faults
from situated.usercode.loading import UserCode

RuleFunction = Callable[[pl.DataFrame], Any]


def load_rule(entry: Any, code: UserCode) -> tuple[RuleFunction | None, dict[str, str]]:
    """The function, if there is an entry, and its fingerprint."""
    if entry is None:
        return None, {}
    with located("success"):
        if not callable(function := code.load(entry)):
            raise InputError("entry must name a function of an episode's steps.")
    return function, code.fingerprint(entry)


def ask_rule(function: RuleFunction, episodes: pl.DataFrame, steps: pl.DataFrame) -> pl.DataFrame:
    """`episodes` with its answer about each whose outcome depends on it. `steps` has all of theirs, in order."""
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
