"""Evidence that is written out by hand and kept in memory, so that the right answer can be worked out beside it."""

from functools import cached_property
from pathlib import Path

import polars as pl

from situated.analysis.comparison import Question, compare_pairs
from situated.analysis.sides import Side
from situated.analysis.summary import summarise
from situated.evidence.format import CLOSING, FACTS, STEPS, encode_seeds
from situated.evidence.lines import MANIFEST_PART
from situated.evidence.manifest import Manifest
from situated.evidence.origin import EDITION
from situated.evidence.reader import Evidence

HORIZON = 10
LETTERS = {
    "w": {},  # won
    "h": {"interventions": 1},  # won with help
    "u": {"steps": 2},  # won before a LATE_FAULT began
    "l": {"end": "terminated", "steps": 3},  # lost
    "a": {"end": "aborted", "steps": 3},
    "e": {"end": "error", "reason": "it broke"},
    "t": {"truncated_early": True, "steps": 3},
    "b": {"end": "diverged", "blow_up": "unstable"},
    "?": {"undecided": "rows are missing"},
}
LATE_FAULT = {"stack": {"sensor.bias": {"offset": 1, "start": 5}}}
SHARED_SEEDS = {"seeded": True}
"""A world in which the tasks of one seed may go alike."""

_EPISODE = {"end": "horizon", "steps": HORIZON, "return": 1.0, "token_digest": 1}
_EPISODE |= dict.fromkeys(["alarms", "explained_alarms", "nuisance_alarms", "interventions", "retries"], 0)
_STUDY = {"name": "made up", "world": {}, "success": {"kind": "survive"}, "require": [], "twins": False, "sweep": {}}
_WORLD = {"implementation": "", "task_family": "", "horizon": HORIZON, "dt": 0.1, "target_width": 0, "output": None}
_WORLD |= {"angles": [], "seeded": False, "deterministic": False, "signals": {}, "fingerprint": {}}
_ARM = {"section": "arms", "changes": {}, "stack": {}, "own_draws": None, "sensor_delay": 0, "quantities": []}
_ARM |= {"repeats_reference": False}
_MANIFEST = {"created": "", "edition": EDITION, "platform": "", "processor": "", "libraries": {}, "conditions": {}}
_MANIFEST |= {"success": {"fingerprint": {}}, "warnings": [], "all_steps": False}


class MadeUp(Evidence):
    """A run with one of the `LETTERS` for each episode, and a space between tasks.

    Args:
        letters: The reference's, or a table of them by "arm" or by "controller/arm".
        exact: Whether nothing is random.
        seeds: By default they count from 0.
        first_seeds: How many seeds it had before it was topped up.
        study, world, log: Keys of those parts of the manifest. With a `log`, it is one.
        arms, habits: Keys of the manifest, by arm and by controller.
        effort: The values of a metric that is a sum over the steps.
        facts: Other columns, with a value for every episode in the order of results. `returns` is "return".
    """

    def __init__(
        self,
        letters,
        *,
        exact=False,
        seeds=None,
        first_seeds=None,
        study=None,
        world=None,
        log=None,
        arms=None,
        habits=None,
        effort=None,
        **facts,
    ):
        letters = {"reference": letters} if isinstance(letters, str) else letters
        sides = {tuple(f"controller/{name}".split("/")[-2:]): text.split(" ") for name, text in letters.items()}
        counts = {arm: len(tasks[0]) for (_, arm), tasks in sides.items()}
        seeds = seeds or range(max(len(tasks[0]) for tasks in sides.values()))
        study = _STUDY | {"seeds": encode_seeds(seeds)} | (study or {})
        if effort is not None:
            study = {"metrics": {"effort": {"kind": "integral", "of": "state"}}} | study
            facts["metric_values"] = [[value] for value in effort]
        if log is not None:
            sizes = [sum(map(len, tasks)) for tasks in sides.values()]
            log = {"files": [], "paired": "trials" not in log, "gives_errors": False, "episodes": sizes} | log
            study = {"log": {"task": "task"}} | study

        blocks = [(list(counts), seeds)]
        if first_seeds:
            blocks = [(list(counts), seeds[:first_seeds]), (list(counts), seeds[first_seeds:])]
        elif study.get("stop_early"):
            blocks = [([arm], seeds[:count]) for arm, count in counts.items()]
        self.manifest = Manifest(
            **_MANIFEST,
            study=study,
            world=_WORLD | {"tasks": max(map(len, sides.values()))} | (world or {}),
            controllers={name: {"fingerprint": {}} | (habits or {}).get(name, {}) for name, _ in sides},
            arms=[_ARM | {"name": arm} | (arms or {}).get(arm, {}) for arm in counts],
            blocks=[{"arms": names, "seeds": encode_seeds(some), "all_steps": False} for names, some in blocks],
            imported=log,
        )

        rows = [
            _EPISODE
            | {"controller": controller, "arm": arm, "task": task, "seed": seed}
            | {"random": not exact, "physical_digest": 1 if exact else 1 + seed}
            | LETTERS[letter]
            for (controller, arm), tasks in sides.items()
            for task, text in enumerate(tasks)
            for seed, letter in zip(seeds, text, strict=False)
        ]
        for name, values in facts.items():
            for row, value in zip(rows, values, strict=True):
                row["return" if name == "returns" else name] = value
        self._episodes = pl.from_dicts(rows, FACTS)
        self.recorded_episodes = len(rows)
        self.folder = Path("made-up")
        self._in_rounds = False
        self._take_lines([{"part": MANIFEST_PART}, {"part": CLOSING}])
        self._read_plan()

    def read_files(self, table, columns, spans=None):
        yield (self._episodes if table == "episodes" else pl.DataFrame(schema=STEPS)).select(columns)

    @cached_property
    def summary(self):
        return summarise(self)

    def row(self, arm="reference"):
        return self.summary.rows["controller", arm]

    def side(self, arm="reference"):
        return Side(self, self.summary, "controller", arm)


def compare_letters(first, second, confidence=0.95):
    """The difference in success between two arms of one run, each with one of the `LETTERS` for each seed."""
    run = MadeUp({"reference": first, "other": second})
    (comparison,) = compare_pairs([(run.side(), run.side("other"))], Question(confidence, None))
    return comparison.success
