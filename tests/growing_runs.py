"""Running experiments that grow a run, as a scan does."""

from pathlib import Path

from situated.commands.arguments import resolve_study, run_options
from situated.evidence.beside import Question
from situated.evidence.folders import hold_folder
from situated.runs.growing import run_growing
from situated.runs.rounds import Rounds

FIRST_SEED = 10


def grow(study, experiment, folder="out", *, overwrite=False, workers=0, cluster=None, command="scan"):
    """Give what `experiment(run, rounds)` returns."""
    folder = Path(folder).absolute()
    with hold_folder(folder), run_options(workers, cluster, None, overwrite) as options:
        rounds = Rounds(folder, options, Question(command) if command else None)
        return run_growing(
            resolve_study(study), rounds, lambda run: experiment(run, rounds), assisted=False, first_seed=FIRST_SEED
        )


def playing(script, featured=()):
    """An experiment that runs each list of `Wanted` as a round, closes, and returns every round's outcomes."""

    def experiment(run, rounds):
        outcomes = [run.run(wanted) for wanted in script]
        run.close(featured)
        return outcomes

    return experiment
