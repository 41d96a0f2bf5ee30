"""Lenses: four senses in which two arms can be the same."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from situated.analysis.conditions import conditions
from situated.analysis.intervals import mcnemar
from situated.analysis.overview import scored_pages
from situated.analysis.summary import Summary
from situated.core.arrays import Floats
from situated.core.errors import InputError
from situated.core.keyed import mix, stream_keys
from situated.evidence.format import SCALAR_FACTS, EpisodeKey
from situated.evidence.reader import Evidence
from situated.scoring.outcomes import SUCCEEDED, rule_of, score

LENSES = {
    "aggregate": "as many successes",
    "profile": "the same episodes succeed",
    "physical": "the same true states in every episode",
    "tokens": "the same commands in every episode",
}
_COLUMN = {"profile": "succeeded", "physical": "physical_digest", "tokens": "token_digest"}

StepsOf = Callable[[EpisodeKey], pl.DataFrame]
"""Gives an episode's steps, or raises `InputError` with the reason why it cannot."""


def _check_complete(evidence: Evidence, arms: pl.DataFrame) -> None:
    if (arms["basis"] == "partial").any():
        raise InputError(f"{evidence.folder} is a partial run, so its arms cannot be compared. Finish the run first.")


def _closing(evidence: Evidence, arms: pl.DataFrame) -> dict[str, Any]:
    undecided = int((arms["error"] + arms["unscored"]).sum())
    note = f"{undecided:,} of these episodes ended in error or are unscored. The lenses count them as not successes."
    lens = "; ".join(f"{name}: {meaning}" for name, meaning in LENSES.items())
    return {"warnings": [*evidence.warnings, *([note] if undecided else [])], **conditions(evidence, lens)}


def compare_arms(
    evidence: Evidence, summary: Summary, controller: str, first: str, second: str, steps_of: StepsOf
) -> dict[str, Any]:
    arms = summary.arms.filter(pl.col("arm").is_in([first, second]), controller=controller)
    _check_complete(evidence, arms)
    witnesses: dict[str, dict[str, int]] = {}
    only_first = only_second = 0
    pages = (
        (
            page.with_columns(succeeded=SUCCEEDED)
            for page in scored_pages(evidence, evidence.span(controller, arm), SCALAR_FACTS)
        )
        for arm in (first, second)
    )
    for a, b in zip(*pages, strict=True):
        only_first += int((a["succeeded"] & ~b["succeeded"]).sum())
        only_second += int((~a["succeeded"] & b["succeeded"]).sum())
        for lens, column in _COLUMN.items():
            if (differing := a.filter(a[column] != b[column])).height:
                witnesses.setdefault(lens, differing.select("task", "seed").row(0, named=True))
    if only_first != only_second:
        witnesses["aggregate"] = witnesses["profile"]
    lenses: dict[str, dict[str, Any]] = {
        lens: {"equal": lens not in witnesses, "witness": witnesses.get(lens)} for lens in LENSES
    }
    for lens in witnesses.keys() & {"physical", "tokens"}:
        keys = [EpisodeKey(controller, arm, **witnesses[lens]) for arm in (first, second)]
        try:
            lenses[lens]["witness"] = witnesses[lens] | {"step": _parting_step(lens, evidence, keys, steps_of)}
        except InputError as error:
            lenses[lens] |= {"witness": witnesses[lens] | {"step": None}, "reason": str(error)}
    return {
        "controller": controller,
        "arms": [first, second],
        "episodes": evidence.per_arm,
        "successes": [
            {outcome: arms.filter(arm=arm)[outcome].item() for outcome in ("autonomous", "assisted")}
            for arm in (first, second)
        ],
        "lenses": lenses,
        "difference": (only_second - only_first) / evidence.per_arm,
        "p_value": mcnemar(only_first, only_second) if (arms["basis"] == "sampled").any() else None,
        **_closing(evidence, arms),
    }


def _trace(lens: str, evidence: Evidence, key: EpisodeKey, steps_of: StepsOf) -> list[Floats]:
    if lens == "physical" and evidence.manifest["world"]["signals"]["state"]["left_out"]:
        raise InputError("the state holds images, which are not stored. Run the study with images = true.")
    steps = steps_of(key)
    if lens == "tokens":
        return [np.array(command) for command in steps["command"].to_list()]
    start = steps["state"] if steps.height else evidence.rows("episodes", evidence.span_of(key))["final_state"]
    states = start.head(1).drop_nulls().to_list() + steps.filter("stepped")["next_state"].to_list()
    return [np.array(state) for state in states]


def _parting_step(lens: str, evidence: Evidence, keys: list[EpisodeKey], steps_of: StepsOf) -> int:
    """The first step whose command, or whose move, differs or is taken on one side only."""
    first, second = (_trace(lens, evidence, key, steps_of) for key in keys)
    shared = 0
    while shared < min(len(first), len(second)) and np.array_equal(first[shared], second[shared], equal_nan=True):
        shared += 1
    return shared if lens == "tokens" else max(0, shared - 1)  # a physical trace opens with the first state


def classes(evidence: Evidence, summary: Summary, controller: str) -> dict[str, Any]:
    """Every arm's class under each lens. Classes and their arms come in the order of results."""
    arms = summary.arms.filter(controller=controller)
    _check_complete(evidence, arms)
    signatures = {lens: np.zeros(arms.height, dtype=np.uint64) for lens in _COLUMN}
    rule = rule_of(evidence)
    for facts in evidence.blocks(SCALAR_FACTS):
        episodes = score(facts.filter(controller=controller), rule).with_columns(succeeded=SUCCEEDED)
        arm = episodes["arm"].cast(pl.Enum(evidence.arms)).to_physical().to_numpy()
        keys = stream_keys("lens", episodes["seed"].to_numpy(), episodes["task"].to_numpy())
        for lens, column in _COLUMN.items():
            # A sum of keyed hashes does not depend on the order in which episodes are read.
            np.add.at(signatures[lens], arm, mix(keys ^ episodes[column].to_numpy().astype(np.uint64)))
    successes = (arms["autonomous"] + arms["assisted"]).to_numpy()
    grouped: dict[str, list[list[str]]] = {}
    for lens, signature in ({"aggregate": successes} | signatures).items():
        members: dict[int, list[str]] = {}
        for name, value in zip(evidence.arms, signature.tolist(), strict=True):
            members.setdefault(value, []).append(name)
        grouped[lens] = list(members.values())
    return {"controller": controller, "classes": grouped, **_closing(evidence, arms)}
