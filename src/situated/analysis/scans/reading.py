"""Reading how a scan's episodes went, on any arm and any of its seeds."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from situated.analysis.drawn import drawn_values
from situated.analysis.episodes import IS_OPEN
from situated.analysis.scans.outcomes import TERMINATED, Outcomes
from situated.analysis.untried import is_untried_on
from situated.core.arrays import Floats
from situated.evidence.format import SCALAR_FACTS, START_DIGEST
from situated.evidence.manifest import ArmRecord
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import SUCCEEDED, read_rule, score
from situated.scoring.rule import Rule

_EPISODE = np.dtype(
    [
        ("seed", np.int64),
        ("task", np.int64),
        ("world_seed", np.int64),
        ("won", np.bool_),
        ("is_open", np.bool_),
        ("is_untried", np.bool_),
        ("way", np.int16),
        ("trace", np.uint64),
        ("start", np.uint64),
        ("is_random", np.bool_),
    ]
)
"""What is kept of an episode. `way` is a place in the list that `_list_ways` gives."""

_RULES_MET_BY_TERMINATION = ("terminate", "info")
"""The rules under which the world may end an episode because its task is done."""


def _list_ways(rule: Rule, won: pl.Expr) -> list[tuple[str, pl.Expr]]:
    """List the words for how an episode went, each with its condition. The first that holds applies."""
    outcome = pl.col("outcome")
    end = pl.col("end")
    fell = end == "terminated"
    if rule.kind in _RULES_MET_BY_TERMINATION:
        fell &= ~rule.succeeded()
    return [
        ("", won),
        *((word, outcome == word) for word in ("error", "aborted", "unscored", "assisted")),
        ("diverged", end == "diverged"),
        (TERMINATED, fell),
        *((name, ~bounds.met_by(rule.value_of(name))) for name, bounds in rule.bounds.items()),
        ("truncated", pl.col("truncated_early").is_not_null() & rule.succeeded()),
        (rule.kind, pl.lit(True)),
    ]


class OutcomeTable:
    """What a scan needs of the episodes that it has been given, which are of one controller.

    Args:
        rule: The rule that they were scored by.
        tasks: How many tasks there are.
        assisted: Whether a success after an intervention counts.
    """

    def __init__(self, rule: Rule, tasks: int, *, assisted: bool) -> None:
        won = SUCCEEDED if assisted else pl.col("outcome") == "autonomous"
        words, conditions = zip(*_list_ways(rule, won), strict=True)
        self._tasks = tasks
        self._words = np.array(words, np.object_)
        self._columns = {
            "won": won,
            "is_open": IS_OPEN,
            "way": pl.coalesce(pl.when(condition).then(place) for place, condition in enumerate(conditions)),
            "trace": pl.col("physical_digest"),
            "start": pl.col(START_DIGEST).fill_null(0),
            "is_random": pl.col("random"),
        }
        self._episodes: dict[str, NDArray[np.void]] = {}
        """Each arm's episodes, by seed and then by task."""
        self._arms: dict[str, ArmRecord] = {}

    def add(self, episodes: pl.DataFrame, arms: Sequence[ArmRecord]) -> None:
        """Take in some scored episodes. `arms` must include those that they are of."""
        self._arms |= {arm["name"]: arm for arm in arms}
        columns = episodes.select("arm", "seed", "task", "world_seed", is_untried=is_untried_on(arms), **self._columns)
        rows = np.empty(columns.height, _EPISODE)
        for name in _EPISODE.names or ():
            rows[name] = columns[name].to_numpy()

        places_by_arm: dict[str, list[int]] = {}
        for place, arm in enumerate(columns["arm"].to_list()):
            places_by_arm.setdefault(arm, []).append(place)
        for arm, places in places_by_arm.items():
            arm_rows = rows[places]
            if arm in self._episodes:
                arm_rows = np.concatenate([self._episodes[arm], arm_rows])
            self._episodes[arm] = arm_rows[np.lexsort((arm_rows["task"], arm_rows["seed"]))]

    def read(self, arm: str, seeds: Sequence[int], *, may_replay: bool) -> Outcomes:
        """Give an arm's outcomes on some seeds, in their order. `may_replay` is as in `Outcomes`.

        Raises:
            LookupError: If one of those episodes is missing.
        """
        wanted = np.array(seeds, np.int64)
        episodes = self._episodes.get(arm, np.empty(0, _EPISODE))
        firsts = np.searchsorted(episodes["seed"], wanted)
        counts = np.searchsorted(episodes["seed"], wanted, side="right") - firsts
        if (counts != self._tasks).any():
            raise LookupError(f'the arm "{arm}" was not run on the seed {wanted[counts != self._tasks][0]}')
        rows = episodes[firsts + np.arange(self._tasks)[:, None]]
        return Outcomes(
            seeds=wanted,
            won=rows["won"].copy(),
            is_open=rows["is_open"].copy(),
            is_untried=rows["is_untried"].copy(),
            ways=self._words[rows["way"]],
            traces=rows["trace"].copy(),
            starts=rows["start"].copy(),
            is_random=rows["is_random"].copy(),
            drawn=self._find_drawn_values(arm, rows),
            may_replay=may_replay,
        )

    def _find_drawn_values(self, arm: str, rows: NDArray[np.void]) -> dict[str, Floats]:
        if not rows.size or "drawn" not in self._arms[arm]:
            return {}
        keys = pl.DataFrame({name: rows[name].ravel() for name in ("task", "world_seed")})
        return {path: values.reshape(rows.shape) for path, values in drawn_values(self._arms[arm], keys).items()}


def read_outcome_table(evidence: Evidence, *, assisted: bool) -> OutcomeTable:
    """Read and score all the episodes of a folder, which has one controller."""
    rule = read_rule(evidence)
    table = OutcomeTable(rule, evidence.tasks, assisted=assisted)
    for facts in evidence.stream_episodes([*SCALAR_FACTS, "realised"]):
        table.add(score(facts, rule), evidence.manifest.arms)
    return table


class OutcomeBook:
    """The outcomes in a scan's folder, which it reads once.

    Args:
        evidence: The folder, which has one controller.
        assisted: Whether a success after an intervention counts.
    """

    def __init__(self, evidence: Evidence, *, assisted: bool) -> None:
        self._table = read_outcome_table(evidence, assisted=assisted)
        self._may_replay = not evidence.repeatability[evidence.controllers[0]].repeatable

    def read(self, arm: str, seeds: Sequence[int]) -> Outcomes:
        """Give an arm's outcomes on some seeds, in their order.

        Raises:
            LookupError: If one of those episodes is missing.
        """
        return self._table.read(arm, seeds, may_replay=self._may_replay)
